//! LIMIT and OFFSET. The input streams in order, and is cancelled as soon as enough rows have come.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use futures::FutureExt;
use futures::future::{BoxFuture, Either, select};
use tarn_expr::Column;
use tarn_planner::physical::Node;
use tarn_storage::Watch;
use tarn_types::{Batch, Result};

use crate::ordered::Ordered;
use crate::pipeline::{Downstream, Reader};
use crate::query::Query;

pub async fn run(
    query: &Arc<Query>,
    input: &Node,
    (count, offset): (Option<u64>, u64),
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    if count == Some(0) {
        return Ok(());
    }
    let rows = Ordered::new();
    let upstream = Downstream::new(query, rows.sink(Watch::default()));
    let to_give = Arc::new(AtomicU64::new(count.unwrap_or(u64::MAX)));
    let reader =
        Limit { rows: Arc::clone(&rows), to_skip: offset, to_give: Arc::clone(&to_give), morsels: 0, batch: None };
    let consumer = pin!(downstream.drain(query, vec![Box::new(reader)]));
    match select(consumer, crate::run::run(query, input, wanted, &upstream)).await {
        Either::Left((consumed, _cancelled)) => consumed,
        Either::Right((produced, consumer)) => {
            rows.close();
            consumer.await?;
            // The input runs ahead, and a failure beyond the last row that is wanted does not count.
            if to_give.load(Relaxed) == 0 { Ok(()) } else { produced }
        }
    }
}

/// Makes a morsel of each batch that is within the limit.
struct Limit {
    rows: Arc<Ordered>,
    to_skip: u64,
    to_give: Arc<AtomicU64>,
    morsels: u64,
    batch: Option<Batch>,
}

impl Reader for Limit {
    fn next_morsel(&mut self) -> BoxFuture<'_, Result<Option<u64>>> {
        async {
            let to_give = self.to_give.load(Relaxed);
            if to_give == 0 {
                return Ok(None);
            }
            let Some(batch) = std::future::poll_fn(|context| self.rows.poll_next(context)).await else {
                return Ok(None);
            };
            let skipped = self.to_skip.min(batch.len as u64);
            let given = to_give.min(batch.len as u64 - skipped);
            self.to_skip -= skipped;
            self.to_give.store(to_give - given, Relaxed);
            self.batch = Some(batch.slice(skipped as usize, given as usize));
            self.morsels += 1;
            Ok(Some(self.morsels - 1))
        }
        .boxed()
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        Ok(self.batch.take())
    }
}
