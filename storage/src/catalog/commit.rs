//! Makes a transaction's changes durable, all or none.

use std::sync::Arc;

use tarn_types::{Result, SqlState};
use uuid::Uuid;

use super::create::OnCommit;
use super::format::{Condition, LogEntry};
use super::transaction::{Temporaries, Transaction};
use crate::store::before_commit;
use crate::table::Outcome;

impl Transaction {
    /// Returns what the session's next transaction starts from. Only after error `08007` may anything have changed.
    pub fn commit(&mut self) -> Result<Temporaries> {
        let id = Uuid::new_v4();
        self.end_temporaries()?;
        let is_recorded = self.written.as_ref().is_some_and(|table| self.discovered(table.oid).is_none());
        if is_recorded || !self.changed.is_empty() {
            self.rebase(self.lake.catalog.refresh(&self.lake, self.options.max_staleness)?)?;
            self.check_written_table_exists()?;
        }
        if self.changed.iter().any(|&oid| self.base.get(oid) != self.catalog.get(oid)) {
            self.commit_with_catalog(id)?;
        } else if let Some(table) = &self.written {
            self.lake.commit(&table.snapshot, id)?;
        }
        Ok(self.temporaries.clone())
    }

    fn end_temporaries(&mut self) -> Result<()> {
        let mut expired = Vec::new();
        for (&oid, (snapshot, on_commit)) in Arc::make_mut(&mut self.temporaries.tables) {
            match on_commit {
                OnCommit::Drop => expired.push(oid),
                OnCommit::PreserveRows => {}
                OnCommit::DeleteRows => *snapshot = self.lake.draft(None, snapshot.definition())?,
            }
        }
        self.drop_objects(expired, true).map(drop)
    }

    /// Rows must not be reported as written when another transaction has dropped their table.
    fn check_written_table_exists(&self) -> Result<()> {
        match &self.written {
            Some(table) if self.entry(table.oid).is_none() && !self.changed.contains(&table.oid) => {
                Err(super::conflict())
            }
            _ => Ok(()),
        }
    }

    /// New tables are written first. Nobody finds one in a managed folder until the catalog names it.
    fn commit_with_catalog(&mut self, id: Uuid) -> Result<()> {
        for snapshot in self.created.values() {
            let is_managed = self.new_folders.holds(snapshot);
            self.lake.commit(snapshot, id).map_err(|error| if is_managed { before_commit(error) } else { error })?;
        }
        let folders = self.new_folders.keep(&self.created);
        let outcome = self.publish(id);
        match &outcome {
            Ok(()) => self.lake.remove_expired_later(),
            Err(error) if error.state == SqlState::TRANSACTION_RESOLUTION_UNKNOWN => {}
            Err(_) => self.new_folders.extend(folders),
        }
        outcome
    }

    fn publish(&mut self, id: Uuid) -> Result<()> {
        let lake = Arc::clone(&self.lake);
        let _turn = lake.catalog.turn();
        let Some(table) = self.written.clone() else { return self.append(None) };
        // The entry goes first, and the table's commit decides both. An attempt that loses its version thereby
        // aborts its entry, so the next one needs another.
        let location = lake.relative(table.location());
        let mut tried = 0;
        let outcome = lake.commit_announced(&table.snapshot, id, &mut |version| {
            tried = version;
            self.append(Some(Condition { location: location.to_owned(), version, transaction: id.to_string() }))
        });
        lake.catalog.log_outcome(&lake, Some(&id.to_string()));
        match outcome {
            // To log the outcome was to take the version, if it was still free, so it may be known after all.
            Err(error) if error.state == SqlState::TRANSACTION_RESOLUTION_UNKNOWN => {
                match lake.outcome(table.location(), tried, id) {
                    Ok(Outcome::Committed) => Ok(()),
                    Ok(Outcome::Aborted) => Err(before_commit(error)),
                    Ok(Outcome::Undecided) | Err(_) => Err(error),
                }
            }
            outcome => outcome.map(drop),
        }
    }

    fn append(&mut self, condition: Option<Condition>) -> Result<()> {
        let lake = Arc::clone(&self.lake);
        lake.catalog.append(&lake, |latest| {
            self.rebase(Arc::clone(latest))?;
            self.check_written_table_exists()?;
            let mut entry = LogEntry::new();
            entry.condition = condition.clone();
            for &oid in self.changed.iter().filter(|&&oid| self.base.get(oid) != self.catalog.get(oid)) {
                match self.catalog.get(oid) {
                    Some(object) => entry.add(object.clone()),
                    None => entry.remove.push(oid),
                }
            }
            Ok(entry)
        })
    }
}
