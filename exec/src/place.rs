//! Where and when a query runs, which the server decides.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tarn_types::Result;

use crate::memory::{Account, Pool};
use crate::scheduler::{Leash, Permit, Scheduler, Share, Workers};

pub struct Place {
    pub share: Share,
    pub pool: Arc<Pool>,
    /// What the query awaits before it does anything.
    pub admission: Option<BoxFuture<'static, Result<Permit>>>,
}

/// A query that has its place and has yet to start.
pub struct Launch {
    pub scheduler: Arc<Scheduler>,
    pub leash: Leash,
    admission: Option<BoxFuture<'static, Result<Permit>>>,
}

impl Place {
    /// `cap` is as for [`Account::new`].
    pub(crate) fn occupy(self, workers: &Arc<Workers>, cap: Option<usize>) -> (Launch, Account) {
        let (scheduler, leash) = Scheduler::new(workers, self.share);
        (Launch { scheduler, leash, admission: self.admission }, Account::new(&self.pool, cap))
    }
}

impl Launch {
    /// Does all of a query's `work` once it is admitted.
    pub fn admitted<T>(
        &mut self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        let (scheduler, admission) = (Arc::clone(&self.scheduler), self.admission.take());
        async move {
            if let Some(admission) = admission {
                scheduler.hold(admission.await?);
            }
            work.await
        }
        .boxed()
    }

    /// The same, on the workers. Dropping the future stops the query.
    pub async fn run<T: Send + 'static>(mut self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        let admitted = self.admitted(work);
        self.scheduler.spawn(admitted).await
    }
}
