//! `pg_catalog`, `information_schema` and `tarn`, computed for each statement from the lake's catalog.
//!
//! The files in `relations/` declare every relation's columns, and the SQL of the views that have any. A function in
//! [`rows`] gives the rows of a relation without SQL. One that has neither is empty.

mod access;
mod columns;
mod constraints;
mod lookups;
mod objects;
mod relations;
mod rows;
mod scan;

use std::sync::Arc;

use tarn_planner::{Content, Relation, RowCount, Source, Table, TableId};
use tarn_storage::SUPERUSER;

pub use self::objects::Objects;
pub use self::relations::{Declared, PG_CATALOG, STANDARD_SCHEMA, TARN_SCHEMA};
use self::scan::Rows;

/// Whatever is planned before a relation's rows are computed goes by this.
const GUESSED_ROWS: usize = 100;

impl Declared {
    /// The relation as the planner sees it in a statement that sees these `objects`.
    pub fn relation(&'static self, objects: &Arc<Objects>) -> Relation {
        let (schema, name) = (self.schema.name.to_owned(), self.name.to_owned());
        let content = match &self.view {
            Some(view) => Content::View(Arc::clone(view)),
            None => Content::Table(Arc::new(Table {
                // Far beyond the ids of snapshots.
                id: TableId(usize::MAX - self.oid as usize),
                schema: schema.clone(),
                name: name.clone(),
                fields: self.fields.clone(),
                definition: Arc::clone(&self.definition),
                statistics: Arc::new(RowCount(GUESSED_ROWS)),
                source: Source::Computed(Arc::new(Rows::new(self, objects))),
            })),
        };
        Relation { oid: self.oid, schema, name, content }
    }
}
