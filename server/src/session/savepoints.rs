//! SAVEPOINT, RELEASE and ROLLBACK TO.

use std::sync::Arc;

use parking_lot::Mutex;
use tarn_types::{Error, Result, SqlState};

use super::settings::SavedSettings;
use super::{Session, Status, check_count};

pub(super) struct Savepoint {
    name: String,
    work: tarn_storage::Transaction,
    pub settings: SavedSettings,
}

impl Session {
    pub fn savepoint(&mut self, name: &str) -> Result<()> {
        self.check_in_block("SAVEPOINT")?;
        check_count(self.level(), 100_000, "savepoints")?;
        let work = self.current_work().lock().clone();
        let savepoint = Savepoint { name: name.to_owned(), work, settings: self.settings.save() };
        self.transaction().savepoints.push(savepoint);
        Ok(())
    }

    /// Keeps what was done since the savepoint, except to the transaction's modes.
    pub fn release(&mut self, name: &str) -> Result<()> {
        let index = self.find_savepoint("RELEASE SAVEPOINT", name)?;
        let released = self.transaction().savepoints.split_off(index);
        self.settings.restore_modes(&released[0].settings);
        self.leave_level(index + 1, true);
        Ok(())
    }

    pub fn rollback_to(&mut self, name: &str) -> Result<()> {
        let index = self.find_savepoint("ROLLBACK TO SAVEPOINT", name)?;
        let transaction = self.transaction();
        transaction.savepoints.truncate(index + 1);
        let Savepoint { work, settings, .. } = &transaction.savepoints[index];
        // A thread of a cancelled statement may still hold the old work, so that is left to it.
        (transaction.work, transaction.status) = (Some(Arc::new(Mutex::new(work.clone()))), Status::InBlock);
        let settings = settings.clone();
        self.settings.restore(&settings);
        self.leave_level(index + 1, false);
        Ok(())
    }

    /// How many savepoints there are.
    pub(super) fn level(&self) -> usize {
        self.transaction.as_ref().map_or(0, |transaction| transaction.savepoints.len())
    }

    /// Ends the portals and locks from when there were this many savepoints, or has them last with the level before.
    fn leave_level(&mut self, level: usize, keep: bool) {
        self.backend.portals.leave(level, keep);
        self.leave_locks(level, keep);
    }

    fn find_savepoint(&mut self, command: &str, name: &str) -> Result<usize> {
        self.check_in_block(command)?;
        self.transaction().savepoints.iter().rposition(|savepoint| savepoint.name == name).ok_or_else(|| {
            Error::new(SqlState::INVALID_SAVEPOINT_SPECIFICATION, format!("savepoint \"{name}\" does not exist"))
        })
    }
}
