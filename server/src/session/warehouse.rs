//! The warehouse in which a session's queries run.

use std::sync::Arc;

use futures::FutureExt;
use tarn_exec::Place;
use tarn_storage::Warehouse;
use tarn_types::Result;

use super::{Session, Work};
use crate::admission::{Needs, Ticket};
use crate::database::Database;
use crate::monitor::Trace;
use crate::monitor::advice::Ceiling;
use crate::statement::blocking;

/// What it takes to place one statement's queries, in a form that can move to a blocking thread.
pub struct Placer {
    database: Arc<Database>,
    work: Work,
    ticket: Arc<Ticket>,
    warehouse: String,
    trace: Option<Arc<Trace>>,
}

impl Session {
    pub fn placer(&mut self) -> Placer {
        Placer {
            database: Arc::clone(&self.database),
            work: self.statement_work(),
            ticket: Arc::clone(&self.backend.ticket),
            warehouse: self.options().warehouse.clone(),
            trace: self.trace().cloned(),
        }
    }

    /// Refuses a warehouse that does not exist.
    pub async fn check_warehouse(&mut self, name: &str) -> Result<()> {
        let (work, name) = (self.statement_work(), name.to_owned());
        blocking(move || work.lock().fresh_roles()?.warehouse(&name).map(drop)).await
    }
}

impl Placer {
    /// It may block.
    pub fn place(&self, needs: Needs) -> Place {
        let (place, trace) = (self.database.admission.place(&self.ticket, self.warehouse(), needs), self.trace.clone());
        let Some(trace) = trace else { return place };
        Place { admission: place.admission.map(|admission| trace.queued_until(admission).boxed()), ..place }
    }

    /// Which limit a query meets first, if its session's is `query_memory`.
    pub fn ceiling(&self, query_memory: Option<usize>) -> Ceiling {
        let warehouse = self.database.lake.last_seen_roles().warehouse(&self.warehouse).ok();
        match (query_memory, warehouse.and_then(|warehouse| warehouse.limits.memory)) {
            (Some(own), shared) if shared.is_none_or(|shared| (own as u64) < shared) => Ceiling::Setting,
            (_, Some(shared)) => Ceiling::Warehouse(self.warehouse.clone(), shared),
            (_, None) => Ceiling::Server,
        }
    }

    /// Limits count once they are committed. Until then, only the transaction that creates a warehouse can use it.
    fn warehouse(&self) -> Result<Warehouse> {
        let committed = self.database.lake.last_seen_roles().warehouse(&self.warehouse);
        committed.or_else(|_| {
            let latest = self.work.lock().fresh_roles()?.warehouse(&self.warehouse);
            latest.map_err(|error| error.hint("SET tarn.warehouse to one that the view tarn.warehouses lists."))
        })
    }
}
