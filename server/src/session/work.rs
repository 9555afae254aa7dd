//! What a session's transaction does in the lake, and its commit.

use std::sync::Arc;

use parking_lot::Mutex;
use tarn_storage::{Oid, StatementOptions, Transaction};
use tarn_types::Result;
use tokio::sync::watch;

use super::Session;
use crate::statement::blocking_to_the_end;

/// Shared with the blocking threads of the current statement.
pub type Work = Arc<Mutex<Transaction>>;

/// Holds off a cancel or a time-out from the start of a commit until its statement ends, so that a client is never
/// told that a statement was cancelled when it has committed.
#[derive(Clone, Default)]
pub struct Shield(watch::Sender<bool>);

impl Shield {
    fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn lower(&self) {
        self.0.send_if_modified(std::mem::take);
    }

    pub async fn lowered(&self) {
        self.0.subscribe().wait_for(|raised| !raised).await.expect("the shield is itself a sender");
    }
}

impl Session {
    pub fn start_statement(&mut self) {
        let transaction = self.transaction();
        transaction.in_statement &= std::mem::take(&mut transaction.shares_view);
    }

    /// Says whether the next statement arrived before this one, which was only described, first looked at the lake.
    /// If so it need not look again.
    pub fn share_view(&mut self, shares: bool) {
        if let Some(transaction) = &mut self.transaction {
            transaction.shares_view = shares;
        }
    }

    /// The transaction's view of the lake, and its changes. Most of its methods block.
    pub fn work(&mut self) -> Work {
        self.transaction().has_queried = true;
        self.statement_work()
    }

    /// The same, for a statement that does not fix the transaction's modes.
    pub(super) fn statement_work(&mut self) -> Work {
        let work = self.current_work();
        if !std::mem::replace(&mut self.transaction().in_statement, true) {
            let options = self.options();
            work.lock().start_statement(StatementOptions {
                actor: self.actor(),
                search_path: self.search_path(),
                max_staleness: options.max_staleness,
                repeatable_read: options.repeatable_read,
                read_only: options.read_only,
            });
        }
        work
    }

    pub(super) fn current_work(&mut self) -> Work {
        if let Some(work) = &self.transaction().work {
            return Arc::clone(work);
        }
        let work = Arc::new(Mutex::new(self.database.lake.begin(self.temporaries.clone())));
        Arc::clone(self.transaction().work.insert(work))
    }

    pub fn has_changes(&self) -> bool {
        let work = self.transaction.as_ref().and_then(|transaction| transaction.work.as_ref());
        work.is_some_and(|work| work.lock().has_changes())
    }

    pub fn written_table(&self) -> Option<Oid> {
        self.transaction.as_ref()?.work.as_ref()?.lock().written_table()
    }

    pub fn discard_work(&mut self) {
        self.transaction().work = None;
    }

    /// Commits on a thread of its own, which runs to the end even if the session does not.
    pub async fn commit_work(&mut self) -> Result<()> {
        let work = self.transaction.as_mut().and_then(|transaction| transaction.work.take());
        let Some(work) = work.filter(|work| work.lock().has_changes()) else { return Ok(()) };
        self.shield.raise();
        self.temporaries = blocking_to_the_end(move || work.lock().commit()).await?;
        Ok(())
    }
}
