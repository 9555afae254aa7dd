//! Portals: statements that have their parameters and may have begun to run. Bind and DECLARE both make them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tarn_planner::cursor::CursorOptions;
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::{Session, check_count};
use crate::statement::{Cursor, Formats, Prepared};

pub struct Portal {
    pub name: String,
    pub prepared: Arc<Prepared>,
    pub formats: Formats,
    pub options: CursorOptions,
    /// As a `timestamptz`.
    pub created: i64,
    /// Absent while the portal runs, so that dropping that work stops its query and leaves it spent.
    pub progress: Mutex<Option<Progress>>,
}

pub enum Progress {
    Bound(Vec<(Type, Value)>),
    Open(Box<Cursor>),
}

impl Portal {
    pub fn take(&self) -> Result<Progress> {
        let message = || format!("portal \"{}\" cannot be run", self.name);
        self.progress.lock().take().ok_or_else(|| Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message()))
    }

    pub fn suspend(&self, cursor: Box<Cursor>) {
        *self.progress.lock() = Some(Progress::Open(cursor));
    }
}

/// A session's portals by name.
#[derive(Default)]
pub struct Portals(Mutex<HashMap<String, Entry>>);

struct Entry {
    portal: Arc<Portal>,
    /// How many savepoints there were when it was made, or `None` once it has outlived its transaction.
    level: Option<usize>,
}

impl Portals {
    pub fn get(&self, name: &str) -> Option<Arc<Portal>> {
        self.0.lock().get(name).map(|entry| Arc::clone(&entry.portal))
    }

    pub fn all(&self) -> Vec<Arc<Portal>> {
        self.0.lock().values().map(|entry| Arc::clone(&entry.portal)).collect()
    }

    /// Tells whether there was such a portal.
    pub fn close(&self, name: &str) -> bool {
        self.0.lock().remove(name).is_some()
    }

    pub fn close_all(&self) {
        self.0.lock().clear();
    }

    /// Stops the portals of a level that has failed.
    pub(super) fn fail(&self, level: usize) {
        for entry in self.0.lock().values().filter(|entry| entry.level >= Some(level)) {
            *entry.portal.progress.lock() = None;
        }
    }

    /// Closes the portals of this level and deeper ones, or hands them to the level before.
    pub(super) fn leave(&self, level: usize, keep: bool) {
        self.0.lock().retain(|_, entry| {
            if entry.level < Some(level) {
                return true;
            }
            entry.level = level.checked_sub(1);
            keep && (level > 0 || entry.portal.options.hold)
        });
    }
}

impl Session {
    /// A portal with no name replaces the last such one.
    pub fn open_portal(&mut self, portal: Portal) -> Result<()> {
        let mut portals = self.backend.portals.0.lock();
        if !portal.name.is_empty() && portals.contains_key(&portal.name) {
            return Err(Error::new(SqlState::DUPLICATE_CURSOR, format!("cursor \"{}\" already exists", portal.name)));
        }
        if !portal.name.is_empty() {
            check_count(portals.len(), 10_000, "portals and cursors")?;
        }
        portals.insert(portal.name.clone(), Entry { portal: Arc::new(portal), level: Some(self.level()) });
        Ok(())
    }
}
