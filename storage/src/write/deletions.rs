//! The rows that a statement deletes, and the deletion vectors that record them.
//!
//! Until its transaction commits, a new vector is inline in its file's action, so it reads like any other.

use std::collections::BTreeMap;
use std::sync::Arc;

use delta_kernel::actions::deletion_vector::{DeletionVectorDescriptor, DeletionVectorStorageType};
use delta_kernel::actions::deletion_vector_writer::{KernelDeletionVector, StreamingDeletionVectorWriter};
use futures::executor::block_on;
use roaring::{RoaringBitmap, RoaringTreemap};
use serde_json::{Map, Value as Json};
use tarn_types::{Error, Result};

use crate::delta::AddAction;
use crate::scan::{DataFile, Fetch, RowId, TableReader};
use crate::store::Store;

/// What precedes a bitmap in Roaring's portable format.
const PORTABLE_MAGIC: u32 = 1_681_511_377;

/// A set of rows of one snapshot.
#[derive(Clone, Debug, Default)]
pub struct Deletions {
    files: BTreeMap<usize, RoaringBitmap>,
}

impl Deletions {
    /// Adds rows by their ids, and returns how many were not there yet.
    pub fn add(&mut self, ids: &[i64]) -> usize {
        let runs = ids.chunk_by(|&a, &b| RowId::from(a).file == RowId::from(b).file);
        let add_run = |run: &[i64]| {
            let rows = self.files.entry(RowId::from(run[0]).file).or_default();
            run.iter().filter(|&&id| rows.insert(RowId::from(id).row)).count()
        };
        runs.map(add_run).sum()
    }

    /// Adds the rows of `other`, and returns how many were not there yet.
    pub fn merge(&mut self, other: Self) -> usize {
        let before = self.len();
        other.files.into_iter().for_each(|(file, rows)| *self.files.entry(file).or_default() |= rows);
        self.len() - before
    }

    pub fn len(&self) -> usize {
        self.files.values().map(|rows| rows.len() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The indexes of the files that have any of the rows, ascending.
    pub fn files(&self) -> Vec<usize> {
        self.files.keys().copied().collect()
    }

    pub(crate) fn rows_of(&self, file: usize) -> Option<&RoaringBitmap> {
        self.files.get(&file)
    }

    /// A file of the snapshot that `table` reads, with these rows added to its deletion vector, or `None` if that
    /// leaves it no row. Blocks.
    pub(crate) fn apply(&self, table: &TableReader, index: usize) -> Result<Option<Arc<DataFile>>> {
        let file = &table.files[index];
        let Some(rows) = self.rows_of(index) else { return Ok(Some(Arc::clone(file))) };
        let mut deleted = RoaringTreemap::from_bitmaps([(0, rows.clone())]);
        deleted.extend(file.add.deleted_rows(&table.store, &file.layout.root)?);
        let total = table.file_rows(index)?;
        if deleted.len() >= total {
            return Ok(None);
        }
        let stats = Some(loosened(file.add.stats.as_deref(), total));
        file.with_action(AddAction { deletion_vector: Some(inline(&deleted)?), stats, ..file.add.clone() }).map(Some)
    }
}

/// Statistics that count a file's rows, and no longer claim that a live row has each bound.
///
/// They are edited as text, since a decimal that was parsed as JSON would lose digits.
fn loosened(stats: Option<&str>, rows: u64) -> String {
    let parse = |text: &str| serde_json::from_str::<Map<String, Json>>(text).ok();
    let is_loose = |text: &String| {
        parse(text).is_some_and(|stats| {
            stats.get("tightBounds") == Some(&false.into()) && stats.get("numRecords") == Some(&rows.into())
        })
    };
    let text = stats.unwrap_or_default();
    let edits: Vec<String> = if parse(text).is_some_and(|stats| stats.contains_key("tightBounds")) {
        // A column may have the same name.
        let edit = |(at, _)| format!("{}{}", &text[..at], text[at..].replacen("true", "false", 1));
        [text.to_owned()].into_iter().chain(text.match_indices(r#""tightBounds""#).map(edit)).collect()
    } else {
        vec![text.replacen('{', r#"{"tightBounds":false,"#, 1)]
    };
    edits.into_iter().find(is_loose).unwrap_or_else(|| format!(r#"{{"numRecords":{rows},"tightBounds":false}}"#))
}

fn inline(rows: &RoaringTreemap) -> Result<DeletionVectorDescriptor> {
    let mut bytes = PORTABLE_MAGIC.to_le_bytes().to_vec();
    rows.serialize_into(&mut bytes).map_err(failure)?;
    let size_in_bytes = bytes.len().try_into().map_err(failure)?;
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    Ok(DeletionVectorDescriptor {
        storage_type: DeletionVectorStorageType::Inline,
        path_or_inline_dv: z85::encode(bytes),
        offset: None,
        size_in_bytes,
        cardinality: rows.len() as i64,
    })
}

/// Moves the inline vectors of `files` to one new file, since not every engine reads them inline. Blocks.
pub(super) fn store_inline(store: &Arc<Store>, mut files: Vec<Arc<DataFile>>) -> Result<Vec<Arc<DataFile>>> {
    let id = uuid::Uuid::new_v4();
    let (mut bytes, mut target) = (Vec::new(), None);
    let mut writer = StreamingDeletionVectorWriter::new(&mut bytes);
    let is_inline = |vector: &DeletionVectorDescriptor| vector.storage_type == DeletionVectorStorageType::Inline;
    for file in files.iter_mut().filter(|file| file.add.deletion_vector.as_ref().is_some_and(is_inline)) {
        let mut rows = KernelDeletionVector::new();
        rows.add_deleted_row_indexes(file.add.deleted_rows(store, &file.layout.root)?);
        let written = writer.write_deletion_vector(rows).map_err(failure)?;
        let vector = DeletionVectorDescriptor {
            storage_type: DeletionVectorStorageType::PersistedRelative,
            path_or_inline_dv: z85::encode(id.as_bytes()),
            offset: Some(written.offset),
            size_in_bytes: written.size_in_bytes,
            cardinality: written.cardinality,
        };
        let url = vector.absolute_path(&file.layout.root).map_err(failure)?.ok_or_else(|| failure("it has no file"))?;
        let (_, claim) = target.get_or_insert_with(|| (url.clone(), store.claim(&url)));
        let marked = file.with_action(AddAction { deletion_vector: Some(vector), ..file.add.clone() })?;
        *file = marked.claiming(Arc::clone(claim));
    }
    if let Some((url, _)) = target {
        writer.finalize().map_err(failure)?;
        let own = Arc::clone(store);
        block_on(Fetch::spawn(store.runtime(), async move { own.put_whole(&url, bytes.into()).await }))?;
    }
    Ok(files)
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("could not encode a deletion vector: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loosening_keeps_every_digit_and_spares_a_column_of_the_same_name() {
        let bounds = r#""minValues":{"tightBounds":true,"d":0.12345678901234567890123},"numRecords":3"#;
        let loose = format!(r#"{{{bounds},"tightBounds": false}}"#);
        assert_eq!(loosened(Some(&format!(r#"{{{bounds},"tightBounds": true}}"#)), 3), loose);
        assert_eq!(loosened(Some(&loose), 3), loose);
        assert_eq!(loosened(Some(&format!("{{{bounds}}}")), 3), format!(r#"{{"tightBounds":false,{bounds}}}"#));
        assert_eq!(loosened(Some("{}"), 3), r#"{"numRecords":3,"tightBounds":false}"#);
    }
}
