//! The lake's relations, as one statement sees them.

use std::cell::RefCell;
use std::sync::Arc;

use tarn_planner::ddl::{Format, Name};
use tarn_planner::{Catalog, Content, Identifier, Lookup, QueryText, Relation, Source, Table, TableId, Usage};
use tarn_storage::{self as storage, Oid, TableFormat, TableHandle, TableName, TableReader};
use tarn_types::{AsOf, Error, Result, SqlState};

use crate::session::{Session, Work};
use crate::system::{Declared, Objects, PG_CATALOG, STANDARD_SCHEMA, TARN_SCHEMA};

/// Each lookup locks the transaction, so nothing may plan while it holds that lock.
pub struct LakeCatalog {
    work: Work,
    pub objects: Arc<Objects>,
    /// The tables given to the planner, by [`TableId`].
    used: RefCell<Vec<(Arc<Table>, TableHandle)>>,
    /// The files that a COPY INTO reads, which their name in quotes stands for.
    provided: RefCell<Option<TableHandle>>,
}

impl LakeCatalog {
    pub fn new(session: &mut Session) -> Self {
        Self::of(Objects::new(session.work(), Arc::new(session.link())))
    }

    pub fn of(objects: Arc<Objects>) -> Self {
        Self { work: Arc::clone(&objects.work), objects, used: RefCell::default(), provided: RefCell::default() }
    }

    /// A reader for each table that the planner asked for, by [`TableId`].
    pub fn readers(&self, use_cache: bool) -> Vec<TableReader> {
        self.used.borrow().iter().map(|(_, handle)| handle.snapshot.reader(use_cache)).collect()
    }

    pub fn provide(&self, files: TableHandle) {
        self.provided.replace(Some(files));
    }

    pub fn handles(&self) -> Vec<TableHandle> {
        self.used.borrow().iter().map(|(_, handle)| handle.clone()).collect()
    }

    pub fn handle(&self, table: TableId) -> TableHandle {
        self.used.borrow()[table.0].1.clone()
    }

    pub fn table_for(&self, handle: TableHandle) -> Arc<Table> {
        let mut used = self.used.borrow_mut();
        let is_same = |used: &TableHandle| used.oid == handle.oid && Arc::ptr_eq(&used.snapshot, &handle.snapshot);
        if let Some((table, _)) = used.iter().find(|(_, used)| is_same(used)) {
            return Arc::clone(table);
        }
        let table = Arc::new(Table {
            id: TableId(used.len()),
            schema: handle.schema.clone(),
            name: handle.name.clone(),
            fields: handle.snapshot.fields().to_vec(),
            source: Source::Snapshot,
            definition: Arc::new(handle.snapshot.definition().clone()),
            statistics: handle.snapshot.statistics(),
        });
        used.push((Arc::clone(&table), handle));
        table
    }

    /// Gets ready for binding a query, by reading the logs of all its tables at once.
    pub fn preload(&self, query: &QueryText) -> Result<()> {
        if query.is_trivial() || !self.work.lock().is_remote() {
            return Ok(());
        }
        let mentions = query.mentions();
        let is_in_lake =
            |it: &&Name| matches!(self.system_relation(Lookup::Name(it.schema.as_ref(), &it.name)), Ok(None));
        let in_lake = mentions.iter().filter(is_in_lake);
        let names: Vec<_> = in_lake.map(|it| (it.schema.as_ref().map(lake_name), lake_name(&it.name))).collect();
        if names.is_empty() { Ok(()) } else { self.work.lock().preload(&names) }
    }

    /// `pg_catalog` comes first on every search path.
    fn system_relation(&self, lookup: Lookup) -> Result<Option<&'static Declared>> {
        let is_standard_on_path = self.work.lock().listed_path().iter().any(|it| it == STANDARD_SCHEMA.name);
        Ok(match lookup {
            Lookup::Name(Some(schema), name) if schema.name == TARN_SCHEMA.name => {
                let is_taken = || self.objects.named(&schema.name, &name.name).is_ok_and(|own| own.is_some());
                Declared::named(&schema.name, &name.name).filter(|_| !is_taken())
            }
            Lookup::Name(Some(schema), name) => Declared::named(&schema.name, &name.name),
            Lookup::Name(None, name) if is_standard_on_path => {
                self.objects.resolve(None, &name.name)?.and_then(Declared::with_oid)
            }
            Lookup::Name(None, name) => Declared::named(PG_CATALOG.name, &name.name),
            Lookup::Oid(oid) => Declared::with_oid(oid),
            Lookup::Path(..) | Lookup::Rejected(_) => None,
        })
    }

    fn look_up(work: &mut storage::Transaction, lookup: Lookup, role: Oid) -> Result<Option<storage::Relation>> {
        match lookup {
            Lookup::Name(schema, name) => work.relation(schema.map(lake_name), lake_name(name)),
            Lookup::Oid(oid) => work.relation_by_oid(oid),
            Lookup::Rejected(name) => {
                match work.relation(name.schema.as_ref().map(lake_name), lake_name(&name.name))? {
                    Some(storage::Relation::Table(table)) => {
                        Ok(Some(storage::Relation::Table(work.rejected_rows(role, &table)?)))
                    }
                    _ => Ok(None),
                }
            }
            Lookup::Path(format, path, options) => {
                Ok(Some(storage::Relation::Table(work.files_as(role, table_format(format), path, options)?)))
            }
        }
    }
}

impl Catalog for LakeCatalog {
    fn find(&self, lookup: Lookup, as_of: Option<AsOf>, Usage { needs, view }: Usage) -> Result<Option<Relation>> {
        if let (Lookup::Name(None, name), Some(files), None) = (lookup, &*self.provided.borrow(), as_of)
            && name.quoted
            && name.name == files.name
        {
            return Ok(Some(self.table_for(files.clone()).into()));
        }
        if let Some(system) = self.system_relation(lookup)? {
            if as_of.is_some() {
                let message = format!("cannot read a past version of system relation \"{}\"", system.name);
                return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
            }
            if !needs.is_empty() {
                system.require_reader(&self.work, view)?;
            }
            return Ok(Some(system.relation(&self.objects)));
        }
        let mut work = self.work.lock();
        let role = work.reader(view);
        let found = Self::look_up(&mut work, lookup, role)?;
        if let Some(relation) = found.as_ref().filter(|_| !matches!(lookup, Lookup::Path(..) | Lookup::Rejected(_))) {
            work.require(role, relation.oid(), needs)?;
        }
        Ok(Some(match found {
            None => return Ok(None),
            Some(storage::Relation::Table(mut table)) => {
                if let Some(point) = as_of {
                    table.snapshot = table.snapshot.as_of(point)?;
                }
                if !needs.is_empty() {
                    work.require_outside_files(role, &table)?;
                }
                Relation { oid: table.oid, ..self.table_for(table).into() }
            }
            Some(storage::Relation::View(view)) if as_of.is_some() => {
                let message = format!("cannot read a past version of view \"{}\"", view.name);
                return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
            }
            Some(storage::Relation::View(view)) => {
                let content = Content::View(Arc::new(view.definition));
                Relation { oid: view.oid, schema: view.schema, name: view.name, content }
            }
        }))
    }
}

pub fn lake_name(identifier: &Identifier) -> TableName<'_> {
    TableName { name: &identifier.name, exact: identifier.quoted }
}

pub fn table_format(format: Format) -> TableFormat {
    match format {
        Format::Delta => TableFormat::Delta,
        Format::Parquet => TableFormat::Parquet,
        Format::Csv => TableFormat::Csv,
        Format::Json => TableFormat::Json,
    }
}
