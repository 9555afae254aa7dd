//! Transactions. Every statement is in one: a block that BEGIN opened, or else an implicit one that ends when the
//! client is next told that the server is ready.

use tarn_planner::TransactionModes;
use tarn_types::{Error, Result, SqlState};

use super::savepoints::Savepoint;
use super::{Session, Work};

/// Where a session stands with respect to a transaction block.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Idle,
    InBlock,
    /// A statement in the block has failed, and only the block's end or a return to a savepoint is accepted.
    Failed,
}

#[derive(Default)]
pub struct Transaction {
    /// As a `timestamptz`.
    pub start: i64,
    pub(super) status: Status,
    /// Once it has, its modes are fixed.
    pub(super) has_queried: bool,
    /// Absent until a statement needs the lake.
    pub(super) work: Option<Work>,
    /// Whether `work` has been told of the current statement.
    pub(super) in_statement: bool,
    /// Whether the next statement may see what the last one saw. That was only described, after the next had arrived.
    pub(super) shares_view: bool,
    /// The oldest comes first.
    pub(super) savepoints: Vec<Savepoint>,
}

impl Session {
    pub fn status(&self) -> Status {
        self.transaction.as_ref().map_or(Status::Idle, |transaction| transaction.status)
    }

    /// Whether the current statement's transaction takes in other statements, by BEGIN or by sharing a request.
    pub fn in_block(&self) -> bool {
        self.several_statements || self.status() != Status::Idle
    }

    /// The current transaction, which starts here if there is none.
    pub fn transaction(&mut self) -> &mut Transaction {
        self.transaction.get_or_insert_with(|| {
            self.settings.begin();
            Transaction { start: self.request_start, ..Transaction::default() }
        })
    }

    pub fn begin(&mut self, modes: TransactionModes) -> Result<()> {
        if self.status() == Status::InBlock {
            self.warn(SqlState::ACTIVE_SQL_TRANSACTION, "there is already a transaction in progress");
        }
        self.set_modes(modes, "")?;
        self.transaction().status = Status::InBlock;
        Ok(())
    }

    /// COMMIT or ROLLBACK. Returns whether the transaction committed, which a failed one cannot.
    pub async fn end(&mut self, commit: bool, chain: bool) -> Result<bool> {
        if chain {
            self.check_in_block(if commit { "COMMIT AND CHAIN" } else { "ROLLBACK AND CHAIN" })?;
        } else if self.status() == Status::Idle {
            self.warn(SqlState::NO_ACTIVE_SQL_TRANSACTION, "there is no transaction in progress");
        }
        let (commit, modes) = (commit && self.status() != Status::Failed, self.settings.save());
        self.finish(commit).await?;
        if chain {
            self.transaction().status = Status::InBlock;
            self.settings.restore_modes(&modes);
        }
        Ok(commit)
    }

    /// Refuses a `command` whose effect would end with it.
    pub fn require_block(&self, command: &str) -> Result<()> {
        if self.several_statements { Ok(()) } else { self.check_in_block(command) }
    }

    pub(super) fn check_in_block(&self, command: &str) -> Result<()> {
        if self.status() == Status::Idle {
            let message = format!("{command} can only be used in transaction blocks");
            return Err(Error::new(SqlState::NO_ACTIVE_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    /// Commits an implicit transaction, since its last request has been handled.
    pub async fn end_requests(&mut self) -> Result<()> {
        if self.status() == Status::Idle { self.finish(true).await } else { Ok(()) }
    }

    /// After an error, undoes the transaction, or what followed its last savepoint. A block stays open, as failed.
    pub fn abort(&mut self) {
        self.database.backends.stop(&self.backend);
        self.backend.portals.fail(self.level());
        self.leave_locks(self.level(), false);
        let Some(transaction) = self.transaction.as_mut().filter(|it| it.status != Status::Idle) else {
            return self.close(false);
        };
        (transaction.status, transaction.work) = (Status::Failed, None);
        match transaction.savepoints.last() {
            Some(savepoint) => self.settings.restore(&savepoint.settings),
            None => {
                let modes = self.settings.save();
                self.settings.end(false);
                self.settings.restore_modes(&modes);
            }
        }
    }

    /// The transaction is over even if its commit fails.
    async fn finish(&mut self, commit: bool) -> Result<()> {
        let outcome = if commit { self.commit_work().await } else { Ok(()) };
        self.close(commit && outcome.is_ok());
        outcome
    }

    fn close(&mut self, commit: bool) {
        self.transaction = None;
        self.settings.end(commit);
        self.backend.portals.leave(0, commit);
        self.backend.activity.lock().transaction_id = None;
        self.leave_locks(0, false);
    }
}
