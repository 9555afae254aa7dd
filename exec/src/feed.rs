//! Rows that arrive while a query runs, as those of COPY FROM do.

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, TryStreamExt};
use tarn_expr::{Column, Expr};
use tarn_types::{Batch, Error, Result};

use crate::pipeline::{Downstream, Reader};
use crate::project::project;
use crate::query::Query;

/// What a plan reads as [`tarn_planner::physical::SharedId::FED`]. An error in the stream fails the query.
pub struct Feed {
    pub columns: Vec<Column>,
    pub batches: BoxStream<'static, Result<Batch>>,
}

/// One task takes all the rows, so they keep their order, and so do their errors.
pub async fn send(query: &Query, exprs: Vec<Expr>, downstream: &Downstream) -> Result<()> {
    let feed = query.feed.lock().take();
    let Feed { columns, batches } = feed.ok_or_else(|| Error::internal("a plan reads rows that it is not fed"))?;
    let reader = Box::new(Arrivals { batches, claimed: None, morsels: 0 });
    project(query, &columns, exprs, downstream).drain(query, vec![reader]).await
}

/// Each batch is a morsel.
struct Arrivals {
    batches: BoxStream<'static, Result<Batch>>,
    claimed: Option<Batch>,
    morsels: u64,
}

impl Reader for Arrivals {
    fn next_morsel(&mut self) -> BoxFuture<'_, Result<Option<u64>>> {
        async {
            self.claimed = self.batches.try_next().await?;
            self.morsels += 1;
            Ok(self.claimed.as_ref().map(|_| self.morsels - 1))
        }
        .boxed()
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        Ok(self.claimed.take())
    }
}
