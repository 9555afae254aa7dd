//! The lake's tables, as one statement sees them.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use tarn_planner::{Catalog, Identifier, Lookup, Relation, Table, TableId};
use tarn_storage::{Snapshot, TableName, TableReader};
use tarn_types::{AsOf, Error, Result};

use crate::database::Database;
use crate::session::{Pins, Session};

/// Every PostgreSQL has these, so a client that finds a table missing from one should hear that the fault is Tarn's.
const SYSTEM_SCHEMAS: [&str; 2] = ["pg_catalog", "information_schema"];

pub struct LakeCatalog {
    database: Arc<Database>,
    search_path: Vec<Identifier>,
    max_staleness: Duration,
    pins: Pins,
    /// The tables given to the planner, by [`TableId`].
    used: RefCell<Vec<(Arc<Table>, Arc<Snapshot>)>>,
}

impl LakeCatalog {
    pub fn new(session: &mut Session) -> Self {
        Self {
            database: Arc::clone(&session.database),
            search_path: session.search_path().into_iter().map(|name| Identifier { name, quoted: true }).collect(),
            max_staleness: session.options().max_staleness,
            pins: session.pins(),
            used: RefCell::default(),
        }
    }

    /// A reader for each table that the planner asked for, by [`TableId`].
    pub fn readers(&self, use_cache: bool) -> Vec<TableReader> {
        self.used.borrow().iter().map(|(_, snapshot)| snapshot.reader(use_cache)).collect()
    }

    /// The version that is pinned, or else the latest, which is then pinned.
    fn snapshot(&self, schema: &Identifier, name: &Identifier) -> Result<Option<Arc<Snapshot>>> {
        let key = (schema.clone(), name.clone());
        if let Some(pinned) = self.pins.lock().get(&key) {
            return Ok(Some(Arc::clone(pinned)));
        }
        let Some(latest) = self.database.lake.table(lake_name(schema), lake_name(name), self.max_staleness)? else {
            return Ok(None);
        };
        let mut pins = self.pins.lock();
        let respelled = pins.values().find(|pin| pin.location() == latest.location());
        let snapshot = respelled.cloned().unwrap_or(latest);
        pins.insert(key, Arc::clone(&snapshot));
        Ok(Some(snapshot))
    }

    fn table_for(&self, schema: &Identifier, name: &Identifier, snapshot: Arc<Snapshot>) -> Arc<Table> {
        let mut used = self.used.borrow_mut();
        if let Some((table, _)) = used.iter().find(|(_, used)| Arc::ptr_eq(used, &snapshot)) {
            return Arc::clone(table);
        }
        let table = Arc::new(Table {
            id: TableId(used.len()),
            schema: schema.name.clone(),
            name: name.name.clone(),
            fields: snapshot.fields().to_vec(),
            definition: Arc::default(),
            statistics: snapshot.statistics(),
        });
        used.push((Arc::clone(&table), snapshot));
        table
    }
}

impl Catalog for LakeCatalog {
    fn find(&self, lookup: Lookup, as_of: Option<AsOf>) -> Result<Option<Relation>> {
        let (Lookup::Name(schema, name), None) = (lookup, as_of) else {
            return Err(Error::unsupported("reading by path or version"));
        };
        for schema in schema.map_or(&self.search_path[..], std::slice::from_ref) {
            if let Some(snapshot) = self.snapshot(schema, name)? {
                return Ok(Some(self.table_for(schema, name, snapshot).into()));
            }
        }
        match schema.filter(|schema| SYSTEM_SCHEMAS.contains(&schema.name.as_str())) {
            Some(schema) => Err(Error::unsupported(format_args!("the system schema \"{}\"", schema.name))),
            None => Ok(None),
        }
    }
}

fn lake_name(identifier: &Identifier) -> TableName<'_> {
    TableName { name: &identifier.name, exact: identifier.quoted }
}
