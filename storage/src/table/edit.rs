//! Changes to a table's rows.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tarn_types::{Error, Result};

use super::pending::Effect;
use crate::snapshot::Contents;
use crate::write::Destination;
use crate::{Deletions, NewFile, Reads, Snapshot, TableReader, TableWriter};

/// What one statement does to a snapshot's files.
#[derive(Default)]
pub struct Edit {
    /// Its name in the table's history: `WRITE`, `UPDATE`, `DELETE`, `MERGE`, `TRUNCATE` or `OPTIMIZE`.
    pub operation: &'static str,
    pub added: Vec<NewFile>,
    /// Indexes of the snapshot's files.
    pub removed: Vec<usize>,
    /// Rows to mark in deletion vectors.
    pub deleted: Deletions,
    /// Every changed row, for a table that [`Snapshot::has_change_feed`].
    pub change_files: Vec<NewFile>,
    /// False if rows only move from some files to others.
    pub data_change: bool,
    /// The table's rows that the outcome depends on.
    pub reads: Reads,
}

impl Snapshot {
    pub fn writer(&self) -> Result<TableWriter> {
        TableWriter::new(self.destination())
    }

    /// A writer of [`Edit::change_files`]. Its batches have one more column, of text: the `_change_type`.
    pub fn change_writer(&self) -> Result<TableWriter> {
        TableWriter::for_changes(self.destination())
    }

    /// Whether a statement that rewrites files or marks rows must also write [`Edit::change_files`].
    pub fn has_change_feed(&self) -> bool {
        self.header.has_change_feed() && self.table.has_log()
    }

    /// Reads what is left of the files that `deletions` touches.
    pub fn survivors(&self, deletions: &Deletions) -> TableReader {
        self.reader.survivors(deletions)
    }

    fn destination(&self) -> Destination<'_> {
        let metadata = &self.header.metadata;
        Destination {
            reader: &self.reader,
            layout: &self.layout,
            schema: &metadata.schema_string,
            partition_by: &metadata.partition_columns,
            properties: &metadata.configuration,
            is_temporary: !self.table.has_log(),
        }
    }

    /// Blocks if rows are marked, to read the deletion vectors that their files have.
    pub fn change(self: &Arc<Self>, edit: Edit) -> Result<Arc<Self>> {
        let takes_rows = !edit.removed.is_empty() || !edit.deleted.is_empty();
        self.check_writable(takes_rows && edit.data_change)?;
        if !takes_rows && edit.added.is_empty() {
            return Ok(Arc::clone(self));
        }
        // Without change files, readers of the feed take each file that comes or goes as so many new or deleted rows.
        let is_plain = edit.deleted.is_empty() && (edit.added.is_empty() || edit.removed.is_empty());
        if self.has_change_feed() && edit.data_change && !is_plain && edit.change_files.is_empty() {
            return Err(Error::unsupported(format_args!("{} on a table with a change data feed", edit.operation)));
        }

        let removed: FxHashSet<usize> = edit.removed.into_iter().collect();
        let mut files = Vec::with_capacity(self.reader.files.len() + edit.added.len());
        for index in (0..self.reader.files.len()).filter(|index| !removed.contains(index)) {
            files.extend(edit.deleted.apply(&self.reader, index)?);
        }
        files.extend(edit.added.into_iter().map(|file| file.0));
        let effect = Effect {
            operation: edit.operation,
            changes_data: edit.data_change,
            moves_rows: !edit.data_change,
            reads: edit.reads,
            lacks_change_files: edit.data_change && edit.change_files.is_empty(),
            change_files: edit.change_files.into_iter().map(|file| file.0).collect(),
            ..Effect::default()
        };
        self.derive(Contents { header: Arc::clone(&self.header), layout: Arc::clone(&self.layout), files }, effect)
    }
}
