//! SET, and the rules for when a transaction's modes may change.

use tarn_planner::{Isolation, TransactionModes};
use tarn_types::{Error, Result, SqlState};

use super::{Options, Session};

impl Session {
    /// SET, or with no value, RESET.
    pub fn set(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        if local {
            self.warn_outside_block("SET LOCAL");
        }
        self.assign(name, value, local)
    }

    pub(super) fn assign(&mut self, name: &str, value: Option<&str>, local: bool) -> Result<()> {
        self.transaction();
        let Options { repeatable_read, read_only, .. } = *self.options();
        self.settings.set(name, value, local)?;
        self.report_name();
        let changes_isolation = self.options().repeatable_read != repeatable_read;
        let allows_writes = read_only && !self.options().read_only;
        let transaction = self.transaction();
        let (has_queried, is_nested) = (transaction.has_queried, !transaction.savepoints.is_empty());
        let message = if changes_isolation && has_queried {
            "SET TRANSACTION ISOLATION LEVEL must be called before any query"
        } else if changes_isolation && is_nested {
            "SET TRANSACTION ISOLATION LEVEL must not be called in a subtransaction"
        } else if allows_writes && is_nested {
            "cannot set transaction read-write mode inside a read-only transaction"
        } else if allows_writes && has_queried {
            "transaction read-write mode must be set before any query"
        } else {
            return Ok(());
        };
        Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message))
    }

    /// SET TRANSACTION, or if `session`, SET SESSION CHARACTERISTICS.
    pub fn set_transaction(&mut self, modes: TransactionModes, session: bool) -> Result<()> {
        if !session {
            self.warn_outside_block("SET TRANSACTION");
        }
        self.set_modes(modes, if session { "default_" } else { "" })
    }

    pub(super) fn set_modes(&mut self, modes: TransactionModes, prefix: &str) -> Result<()> {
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

    pub(super) fn warn_outside_block(&mut self, command: &str) {
        if !self.in_block() {
            self.warn(SqlState::NO_ACTIVE_SQL_TRANSACTION, format!("{command} can only be used in transaction blocks"));
        }
    }
}
