//! Finds the files that a COPY INTO is to load, and which of their columns fills which of the table's. All of it blocks.

use std::collections::HashMap;

use tarn_planner::QueryText;
use tarn_planner::ddl::Format;
use tarn_planner::dml::{self, Change};
use tarn_planner::load::{CopyInto, FileChoice};
use tarn_planner::logical::Query;
use tarn_storage::{Candidate, Collector, Entry, Kind, Listing, LoadState, Relation, TableHandle, Transaction};
use tarn_types::{Alteration, ColumnDefinition, Declared, Error, FileOptions, Privileges, Result, SqlState, Type};

use super::notice;
use crate::statement::catalog::table_format;
use crate::statement::ddl::check_columns;
use crate::statement::ddl::step::{column_names, column_position, lake_names};
use crate::statement::query::Planner;

pub struct Plan {
    /// As the transaction has it.
    pub table: TableHandle,
    /// The same, with the columns that it gains.
    pub target: TableHandle,
    pub changes: Vec<Change>,
    pub files: Vec<Candidate>,
    pub skipped: u64,
    pub notices: Vec<Error>,
}

/// A statement that is being planned.
struct Load<'a> {
    planner: &'a Planner,
    work: Transaction,
    statement: &'a CopyInto,
    entry: Entry,
    /// The positions of the columns that the statement lists.
    listed: Vec<usize>,
    options: FileOptions,
    collector: Option<Collector>,
}

impl Plan {
    pub fn new(
        planner: &Planner,
        mut work: Transaction,
        statement: &CopyInto,
        collector: Option<Collector>,
    ) -> Result<Self> {
        let (entry, table) = writable_table(&mut work, statement)?;
        let listed =
            statement.columns.iter().map(|column| column_position(&table, column)).collect::<Result<Vec<_>>>()?;
        check_columns(listed.iter().map(|&column| table.snapshot.fields()[column].name.as_str()))?;
        let options = file_options(statement, &table, &listed)?;
        let mut plan = Self {
            target: table.clone(),
            table,
            changes: Vec::new(),
            files: Vec::new(),
            skipped: 0,
            notices: Vec::new(),
        };
        let listing = plan.new_files(&mut work, statement)?;
        if listing.files.is_empty() {
            return Ok(plan);
        }
        let load = Load { planner, work, statement, entry, listed, options, collector };
        let source = load.source(&listing)?;
        let query = load.query(source.clone())?;
        plan.target = load.widened(&plan.table, &query)?;
        let groups = load.groups(&plan.target, &source, &listing)?;
        let queries = match groups.len() {
            0 | 1 => vec![query],
            _ => groups.iter().map(|group| load.query(load.source(group)?)).collect::<Result<_>>()?,
        };
        for query in queries.into_iter().filter(|query| !query.output.is_empty()) {
            plan.changes.push(load.change(&plan.target, query)?);
        }
        Ok(plan)
    }

    fn new_files(&mut self, work: &mut Transaction, statement: &CopyInto) -> Result<Listing> {
        let mut listing = work.list_files(&statement.location)?;
        listing.check_exists()?;
        match &statement.choice {
            FileChoice::All => {}
            FileChoice::Named(names) => listing.keep_named(names)?,
            FileChoice::Matching(glob) => listing.keep_matching(glob)?,
        }
        // An empty file may be one that is about to be written.
        listing.files.retain(|file| file.size > 0);
        if listing.files.is_empty() {
            self.notices.push(notice(format!("there is no file to load at \"{}\"", statement.location)));
        }
        let candidates: Vec<_> = listing.files.iter().map(|file| work.candidate(file)).collect();
        let states = self.table.snapshot.load_states(&candidates)?;
        let mut modified = Vec::new();
        for ((file, candidate), state) in std::mem::take(&mut listing.files).into_iter().zip(candidates).zip(states) {
            if state == LoadState::New || statement.force {
                listing.files.push(file);
                self.files.push(candidate);
            } else {
                self.skipped += 1;
                modified.extend((state == LoadState::Modified).then(|| file.location()));
            }
        }
        if let Some(first) = modified.first() {
            let message = match modified.len() - 1 {
                0 => format!("file \"{first}\" has changed since it was loaded, skipping"),
                others => format!("file \"{first}\" and {others} more have changed since they were loaded, skipping"),
            };
            self.notices
                .push(notice(message).hint("COPY_OPTIONS ('force' = 'true') adds all the rows of a file again."));
        }
        Ok(listing)
    }
}

fn writable_table(work: &mut Transaction, statement: &CopyInto) -> Result<(Entry, TableHandle)> {
    let (schema, name) = lake_names(&statement.table);
    let missing = || Error::new(SqlState::UNDEFINED_TABLE, format!("relation \"{}\" does not exist", statement.table));
    let entry = work.lookup(schema, name)?.ok_or_else(missing)?;
    entry.expect(Kind::Table)?;
    work.require(work.role(), entry.oid, Privileges::INSERT)?;
    let Relation::Table(table) = work.open(entry.clone())? else { return Err(missing()) };
    if statement.validate.is_none() {
        work.check_can_write(&table, "COPY INTO")?;
    }
    table.snapshot.check_writable(false)?;
    if statement.reject_limit.is_some() && table.is_temporary() {
        return Err(Error::unsupported("setting rows aside for a temporary table"));
    }
    Ok((entry, table))
}

/// Text is read straight as the types of the columns that it fills, so that an error can give its line.
fn file_options(statement: &CopyInto, table: &TableHandle, listed: &[usize]) -> Result<FileOptions> {
    let mut options = tarn_planner::file_options(statement.format_options.clone())?;
    if options.columns.is_empty() && statement.query.is_none() && !statement.by_position {
        let fields = table.snapshot.fields();
        options.columns =
            if listed.is_empty() { fields.to_vec() } else { listed.iter().map(|&at| fields[at].clone()).collect() };
        options.declared = Declared::Target;
    }
    // Any row of JSON may be the first with some key.
    let has_sample_size = options.settings.iter().any(|(name, _)| FileOptions::plain_name(name) == "samplesize");
    if statement.format == Format::Json && !has_sample_size {
        options.settings.push(("sample_size".to_owned(), statement.validate.unwrap_or(u64::MAX).to_string()));
    }
    Ok(options)
}

impl Load<'_> {
    fn source(&self, listing: &Listing) -> Result<TableHandle> {
        self.work.listed_files(table_format(self.statement.format), listing, &self.options, self.collector.clone())
    }

    fn query(&self, source: TableHandle) -> Result<Query> {
        let all = || QueryText::parse(&format!("SELECT * FROM \"{}\"", source.name.replace('"', "\"\"")));
        let text = self.statement.query.clone().map_or_else(all, Ok)?;
        self.planner.catalog.provide(source);
        tarn_planner::bind(&text, &self.planner.environment(), &[])
    }

    fn goes_by_position(&self) -> bool {
        self.statement.by_position || (self.statement.query.is_some() && !self.listed.is_empty())
    }

    /// The table with a column for each of the query's.
    fn widened(&self, table: &TableHandle, query: &Query) -> Result<TableHandle> {
        let mut target = table.clone();
        if self.goes_by_position() || !self.listed.is_empty() {
            return Ok(target);
        }
        for (name, column) in query.output.iter() {
            if position(&column_names(&target), name).is_some() {
                continue;
            }
            if !self.statement.merge_schema {
                let message = format!("column \"{name}\" of relation \"{}\" does not exist", table.name);
                return Err(Error::new(SqlState::UNDEFINED_COLUMN, message)
                    .detail("The files have it.")
                    .hint("Add it with COPY_OPTIONS ('mergeSchema' = 'true'), or list the columns to load."));
            }
            self.work.require_owner(&self.entry)?;
            let is_detected = self.statement.format != Format::Parquet
                && self.statement.query.is_none()
                && self.options.columns.iter().all(|declared| declared.name != *name);
            let ty = match &column.ty {
                Type::Unknown => Type::Text,
                // Later files may have more decimal places, which a fixed scale would round away.
                Type::Decimal { scale: 1..=18, .. } if is_detected => Type::Numeric,
                ty => ty.clone(),
            };
            target.snapshot = target.snapshot.alter(&Alteration::AddColumn(ColumnDefinition::new(name, ty)))?;
            check_columns(column_names(&target).into_iter())?;
        }
        Ok(target)
    }

    /// Divides the files by the defaults and casts that they need, so that no value depends on what is loaded with it.
    fn groups(&self, target: &TableHandle, source: &TableHandle, listing: &Listing) -> Result<Vec<Listing>> {
        if self.statement.query.is_some() || self.statement.by_position {
            return Ok(Vec::new());
        }
        let with_default = target.snapshot.definition().columns.iter().filter(|column| column.default.is_some());
        let columns: Vec<_> = with_default.filter_map(|column| position(&column_names(source), &column.name)).collect();
        let (mut groups, mut places) = (Vec::new(), HashMap::new());
        for (file, kind) in listing.files.iter().zip(source.snapshot.file_kinds(&columns)?) {
            let place = *places.entry(kind).or_insert(groups.len());
            groups.extend((place == groups.len()).then(|| listing.emptied()));
            groups[place].files.push(file.clone());
        }
        Ok(groups)
    }

    fn change(&self, target: &TableHandle, mut query: Query) -> Result<Change> {
        let names = column_names(target);
        let columns = if self.goes_by_position() {
            let columns = if self.listed.is_empty() { (0..names.len()).collect() } else { self.listed.clone() };
            let (found, wanted) = (query.output.len(), columns.len());
            if found != wanted {
                let message = format!("COPY INTO has {found} source columns and {wanted} target columns");
                return Err(Error::new(SqlState::SYNTAX_ERROR, message));
            }
            columns
        } else {
            let filled =
                |name: &str| position(&names, name).filter(|at| self.listed.is_empty() || self.listed.contains(at));
            query.output.retain(|(name, _)| filled(name).is_some());
            let columns: Vec<_> = query.output.iter().filter_map(|(name, _)| filled(name)).collect();
            check_columns(columns.iter().map(|&column| names[column]))?;
            self.check_supplied(target, &columns)?;
            columns
        };
        dml::bind_load(self.planner.catalog.table_for(target.clone()), query, &columns, &self.planner.environment())
    }

    /// A column that is listed must be in the files, unless it has a default. JSON leaves out what is NULL.
    fn check_supplied(&self, target: &TableHandle, supplied: &[usize]) -> Result<()> {
        let columns = &target.snapshot.definition().columns;
        let is_optional = |at: usize| columns[at].default.is_some() || self.statement.format == Format::Json;
        let is_missing = |&&at: &&usize| supplied.is_empty() || !(supplied.contains(&at) || is_optional(at));
        self.listed.iter().find(is_missing).map_or(Ok(()), |&at| {
            Err(Error::new(SqlState::UNDEFINED_COLUMN, format!("the files have no column \"{}\"", columns[at].name)))
        })
    }
}

/// Delta ignores case in the names of columns.
fn position(names: &[&str], name: &str) -> Option<usize> {
    tarn_planner::Identifier { name: name.to_owned(), quoted: false }.position(names)
}
