//! Transactions. Every statement is in one: a block that BEGIN opened, or else an implicit one that ends when the
//! client is next told that the server is ready.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tarn_planner::{Identifier, Isolation, TransactionModes};
use tarn_storage::Snapshot;
use tarn_types::{Error, Result, SqlState};

use super::Session;

/// The versions of the tables that have been used, by the schema and name that were asked for.
pub type Pins = Arc<Mutex<HashMap<(Identifier, Identifier), Arc<Snapshot>>>>;

/// Where a session stands with respect to a transaction block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Idle,
    InBlock,
    /// A statement in the block has failed, and only the block's end is accepted.
    Failed,
}

pub struct Transaction {
    /// As a `timestamptz`.
    pub start: i64,
    status: Status,
    /// Present from the first query on, after which the isolation level is fixed.
    pins: Option<Pins>,
}

impl Session {
    pub fn status(&self) -> Status {
        self.transaction.as_ref().map_or(Status::Idle, |transaction| transaction.status)
    }

    pub fn has_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    /// Whether the current statement's transaction takes in other statements, by BEGIN or by sharing a request.
    pub fn in_block(&self) -> bool {
        self.several_statements || self.status() != Status::Idle
    }

    /// The current transaction, which starts here if there is none.
    pub fn transaction(&mut self) -> &mut Transaction {
        self.transaction.get_or_insert_with(|| {
            self.settings.begin();
            Transaction { start: self.request_start, status: Status::Idle, pins: None }
        })
    }

    /// The table versions that a query must keep to: those of its transaction under REPEATABLE READ, else none yet.
    pub fn pins(&mut self) -> Pins {
        let pins = Arc::clone(self.transaction().pins.get_or_insert_default());
        if self.options().repeatable_read { pins } else { Pins::default() }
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
    pub fn end(&mut self, commit: bool) -> bool {
        if self.status() == Status::Idle {
            self.warn(SqlState::NO_ACTIVE_SQL_TRANSACTION, "there is no transaction in progress");
        }
        let commit = commit && self.status() != Status::Failed;
        self.finish(commit);
        commit
    }

    /// Commits an implicit transaction, since its last request has been handled.
    pub fn end_requests(&mut self) {
        if self.status() == Status::Idle {
            self.finish(true);
        }
    }

    /// Undoes the transaction after an error. A block stays open, as failed.
    pub fn abort(&mut self) {
        let in_block = self.status() != Status::Idle;
        self.finish(false);
        if in_block {
            self.transaction().status = Status::Failed;
        }
    }

    fn finish(&mut self, commit: bool) {
        self.transaction = None;
        self.settings.end(commit);
    }

    /// SET, or with no value, RESET.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        if local {
            self.warn_outside_block("SET LOCAL");
        }
        let has_queried = self.transaction().pins.is_some();
        let was_repeatable = self.options().repeatable_read;
        self.settings.set(name, value, local)?;
        if has_queried && self.options().repeatable_read != was_repeatable {
            let message = "SET TRANSACTION ISOLATION LEVEL must be called before any query";
            return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    /// SET TRANSACTION, or if `session`, SET SESSION CHARACTERISTICS.
    pub fn set_transaction(&mut self, modes: TransactionModes, session: bool) -> Result<()> {
        if !session {
            self.warn_outside_block("SET TRANSACTION");
        }
        self.set_modes(modes, if session { "default_" } else { "" })
    }

    fn set_modes(&mut self, modes: TransactionModes, prefix: &str) -> Result<()> {
        let switch = |on| if on { "on" } else { "off" };
        let isolation = modes.isolation.map(|level| match level {
            Isolation::ReadUncommitted => "read uncommitted",
            Isolation::ReadCommitted => "read committed",
            Isolation::RepeatableRead => "repeatable read",
            Isolation::Serializable => "serializable",
        });
        let (read_only, deferrable) = (modes.read_only.map(switch), modes.deferrable.map(switch));
        for (mode, value) in [("isolation", isolation), ("read_only", read_only), ("deferrable", deferrable)] {
            if value.is_some() {
                self.set(&format!("{prefix}transaction_{mode}"), value, false)?;
            }
        }
        Ok(())
    }

    fn warn_outside_block(&mut self, command: &str) {
        if !self.in_block() {
            self.warn(SqlState::NO_ACTIVE_SQL_TRANSACTION, format!("{command} can only be used in transaction blocks"));
        }
    }
}
