//! Rows to data files, and deleted rows to deletion vectors. Nothing here touches the log.
//!
//! Invariants:
//! - Parquet is encoded on the thread that hands over the rows, and uploaded on the I/O runtime.
//! - A file is durable before anyone is told of it, unless it is held in memory. [`settle`] stores those.
//! - A value that its column's Delta type cannot hold is an error. The one loss, rounding a `numeric`, is reported.

mod deletions;
mod encoder;
mod export;
mod form;
mod groups;
mod held;
mod nested;
mod options;
mod packing;
mod part;
mod partition;
mod scalars;
mod settle;
mod stats;
mod texts;
mod upload;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tarn_types::{Result, Type};

pub use deletions::Deletions;
pub use export::{Export, ExportFormat, ExportPlan, RowEncoder, RowFormat};
use form::Form;
pub(crate) use options::Indexed;
use options::Options;
pub use packing::Bin;
pub use part::PartWriter;
pub(crate) use settle::settle;

use crate::delta::PLACEHOLDER;
use crate::scan::{DataFile, Layout, TableReader};

const MOST_MEMORY: usize = 128 << 20;
const LEAST_MEMORY: usize = 1 << 20;

/// A data file that no commit mentions yet. It is in the store, or else held in memory, and reads like any other.
#[derive(Clone)]
pub struct NewFile(pub(crate) Arc<DataFile>);

impl NewFile {
    pub fn rows(&self) -> u64 {
        self.0.stats().rows.unwrap_or(0)
    }

    pub fn size(&self) -> u64 {
        self.0.add.size
    }
}

/// What the log says about how a table is to be written.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    /// Gives the store and the cache.
    pub reader: &'a TableReader,
    pub layout: &'a Arc<Layout>,
    /// The `schemaString` of the table's metadata.
    pub schema: &'a str,
    /// The names of the partition columns, from the outermost folder in.
    pub partition_by: &'a [String],
    pub properties: &'a BTreeMap<String, String>,
    /// Whether every file stays in memory.
    pub is_temporary: bool,
}

/// Where a writer's files go.
#[derive(Clone, Copy, PartialEq)]
enum Placement {
    Memory,
    /// Small files wait in memory for others that they can be merged with.
    Deferred,
    Store,
    ChangeFeed,
}

/// Writes one statement's rows to a table, through any number of [`PartWriter`]s.
#[derive(Clone)]
pub struct TableWriter {
    plan: Arc<Plan>,
    placement: Placement,
    /// A file is closed once it has about this many bytes.
    file_limit: usize,
    /// What each part may hold. A quarter as much is for a row group, and as much again may be on its way to the store.
    memory: usize,
}

struct Plan {
    reader: TableReader,
    layout: Arc<Layout>,
    options: Options,
    /// One for each column of a batch.
    forms: Vec<Form>,
    partition_columns: Vec<usize>,
    /// The other columns, which are those in the files.
    data_columns: Vec<usize>,
    file_schema: SchemaRef,
    /// The size of the files that have been held in memory so far.
    held_bytes: AtomicUsize,
}

impl TableWriter {
    pub(crate) fn new(table: Destination) -> Result<Self> {
        let placement = if table.is_temporary { Placement::Memory } else { Placement::Deferred };
        Ok(Self::with_forms(table, Form::of_columns(table)?, placement))
    }

    /// A writer of change data files. Its batches have one more column, of text: the `_change_type`.
    pub(crate) fn for_changes(table: Destination) -> Result<Self> {
        let mut forms = Form::of_columns(table)?;
        forms.push(Form::change_type());
        let placement = if table.is_temporary { Placement::Memory } else { Placement::ChangeFeed };
        Ok(Self::with_forms(table, forms, placement))
    }

    fn with_forms(table: Destination, forms: Vec<Form>, placement: Placement) -> Self {
        let position = |name: &String| forms.iter().position(|form| form.name == *name);
        let partition_columns: Vec<usize> = table.partition_by.iter().filter_map(position).collect();
        let data_columns: Vec<usize> = (0..forms.len()).filter(|column| !partition_columns.contains(column)).collect();
        let mut fields: Vec<_> = data_columns.iter().map(|&column| Arc::clone(&forms[column].field)).collect();
        if fields.is_empty() {
            fields.push(Arc::new(Field::new(PLACEHOLDER, DataType::Boolean, true)));
        }
        let plan = Plan {
            reader: table.reader.with_files(Arc::new([])),
            layout: Arc::clone(table.layout),
            options: Options::of(table.properties),
            forms,
            partition_columns,
            data_columns,
            file_schema: Arc::new(Schema::new(fields)),
            held_bytes: AtomicUsize::new(0),
        };
        Self { file_limit: plan.options.target_size, memory: MOST_MEMORY, plan: Arc::new(plan), placement }
    }

    /// A writer for one task.
    pub fn part(&self) -> PartWriter {
        PartWriter::new(self.clone())
    }

    /// A writer whose parts each hold about so much memory at most.
    pub fn within(&self, memory: usize) -> Self {
        Self { memory: memory.clamp(LEAST_MEMORY, MOST_MEMORY), ..self.clone() }
    }

    /// Of the columns of a batch.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.plan.forms.iter().map(|form| &form.ty)
    }

    pub fn partition_columns(&self) -> &[usize] {
        &self.plan.partition_columns
    }

    /// The size in bytes that the table wants its files to have.
    pub fn target_size(&self) -> u64 {
        self.plan.options.target_size as u64
    }

    /// A writer for rows that have been shared out already, a file's worth to each part.
    ///
    /// A share that proves a little too large still makes one file, and a commit merges none of the files.
    pub fn for_shares(&self) -> Self {
        Self { file_limit: self.file_limit.saturating_mul(2), ..self.unmerged() }
    }

    /// A writer that stores even its small files at once.
    pub(crate) fn unmerged(&self) -> Self {
        let placement = if self.placement == Placement::Deferred { Placement::Store } else { self.placement };
        Self { placement, ..self.clone() }
    }

    /// What the client should be told once the rows are written: a message for each column that rounded a value.
    pub fn notices(&self) -> Vec<String> {
        let rounded = self.plan.forms.iter().filter(|form| form.has_rounded());
        rounded.map(|form| format!("values of column \"{}\" were rounded to 18 decimal places", form.name)).collect()
    }
}
