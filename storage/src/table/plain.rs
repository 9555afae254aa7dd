//! Parquet files that no log describes, as a table that can only be read.

use std::collections::HashMap;
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use object_store::ObjectMeta;
use tarn_types::{ColumnDefinition, Error, Field, Result, SqlState, TableDefinition, Type};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::{Kind, Lineage};
use crate::delta::{AddAction, Column, FieldName, Header, NULL_FOLDER, Schema, Shape, partition_value};
use crate::parquet::Conversion;
use crate::scan::{DataFile, Layout, TableReader};
use crate::snapshot::Contents;
use crate::store::{Store, local_path, subfolder};
use crate::{Lake, Snapshot};

impl Lake {
    /// The Parquet files that a path, a folder or a glob names, in the order of their names. Blocks.
    ///
    /// The table has every column that any file has, and then one for each level of folders named `key=value`.
    pub fn parquet(&self, glob: &str) -> Result<Arc<Snapshot>> {
        let (folder, pattern) = split_glob(glob);
        let table = self.tables.table(self.tables.stores.folder(folder)?, Kind::Plain)?;
        let mut actions = find(&table.store, &table.root, pattern)?;
        if actions.is_empty() {
            return Err(Error::new(SqlState::UNDEFINED_FILE, format!("no file matches \"{glob}\"")));
        }
        let files = |layout: &Arc<Layout>, actions: &[AddAction]| -> Result<Vec<_>> {
            actions.iter().map(|add| DataFile::new(layout, add.clone()).map(Arc::new)).collect()
        };
        let layout = |columns| Arc::new(Layout::of(table.root.clone(), String::new(), Schema::new(columns)));

        let unread =
            TableReader::new(&table.store, table.filler.as_ref(), files(&layout(Vec::new()), &actions)?.into());
        let mut columns = Vec::new();
        for (footer, add) in unread.footers()?.iter().zip(&mut actions) {
            footer.columns()?.into_iter().for_each(|(name, shape)| include(&mut columns, &name, shape));
            add.stats = Some(format!(r#"{{"numRecords":{}}}"#, footer.rows()));
        }
        add_partition_columns(&mut columns, &actions);
        let layout = layout(columns);
        let header = Arc::new(header(&table.root, &layout.schema.fields)?);
        let contents = Contents { files: files(&layout, &actions)?, header, layout };
        Ok(Snapshot::new(&table, contents, Lineage::default(), None))
    }
}

/// The part of a glob that has no wildcard, and the rest.
pub(crate) fn split_glob(glob: &str) -> (&str, &str) {
    let Some(wildcard) = glob.find(['*', '?', '[']) else { return (glob, "") };
    glob.split_at(glob[..wildcard].rfind('/').map_or(0, |slash| slash + 1))
}

/// Without a `pattern`, `root` is the one file, or else a folder of them.
fn find(store: &Store, root: &Url, pattern: &str) -> Result<Vec<AddAction>> {
    let is_folder = local_path(root).is_some_and(|path| path.is_dir());
    let mut file = root.clone();
    file.set_path(root.path().trim_end_matches('/'));
    if pattern.is_empty()
        && !is_folder
        && let Some(found) = store.head(&file)?
    {
        return Ok(vec![action(file.into(), &found, HashMap::new())]);
    }
    let matcher = Pattern::new(if pattern.is_empty() { "**/*" } else { pattern })
        .map_err(|error| Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid glob: {}", error.msg)))?;
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let (depth, mut found) = (store.path(root)?.parts_count(), store.files_under(root)?);
    found.sort_by(|a, b| a.location.cmp(&b.location));
    let matching = found.iter().filter_map(|object| {
        let names: Vec<&str> = object.location.as_ref().split('/').skip(depth).collect();
        let (name, folders) = names.split_last()?;
        // Writers keep their markers, checksums and unfinished work under such names.
        let is_hidden = names.iter().any(|name| name.starts_with(['_', '.']) && !name.contains('='));
        let is_data = !is_hidden && (object.size > 0 || !pattern.is_empty());
        (is_data && matcher.matches_with(&names.join("/"), options)).then(|| {
            let url = folders.iter().chain([name]).fold(root.clone(), |folder, name| subfolder(&folder, name));
            let values = folders.iter().filter_map(|folder| key_and_value(folder)).collect();
            action(url.as_str().trim_end_matches('/').into(), object, values)
        })
    });
    Ok(matching.collect())
}

fn action(url: String, object: &ObjectMeta, partition_values: HashMap<String, String>) -> AddAction {
    // The time only tells the cache one content from another, and such a file can be replaced within a second.
    let tag = object.e_tag.as_ref().map_or(0, |tag| xxh3_64(tag.as_bytes()).cast_signed());
    let modification_time = object.last_modified.timestamp_millis() ^ tag;
    AddAction { path: url, size: object.size, modification_time, partition_values, stats: None, deletion_vector: None }
}

/// Reads the name of a partition's folder. NULL becomes the empty string, as in a log.
fn key_and_value(folder: &str) -> Option<(String, String)> {
    let unescape = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (key, value) = folder.split_once('=')?;
    Some((unescape(key), if value == NULL_FOLDER { String::new() } else { unescape(value) }))
}

/// Adds a column of one more file. Where files disagree, the type that the other widens to is taken.
fn include(columns: &mut Vec<Column>, name: &str, shape: Shape) {
    let Some(known) = columns.iter_mut().find(|column| column.name.logical == name) else {
        return columns.push(Column { name: FieldName::plain(name), shape, is_partition: false });
    };
    if let (Shape::Scalar(old), Shape::Scalar(new)) = (&known.shape, &shape)
        && Conversion::between(old, new).is_some()
        && size(new) > size(old)
    {
        known.shape = shape;
    }
}

/// Orders the numeric types by their digits before the point, and then after it.
fn size(ty: &Type) -> Option<(u8, u8)> {
    match *ty {
        Type::Int2 => Some((5, 0)),
        Type::Int4 => Some((10, 0)),
        Type::Int8 => Some((19, 0)),
        Type::Decimal { precision, scale } => Some((precision.saturating_sub(scale), scale)),
        Type::Float4 => Some((39, 0)),
        Type::Float8 => Some((u8::MAX, 0)),
        _ => None,
    }
}

fn add_partition_columns(columns: &mut Vec<Column>, actions: &[AddAction]) {
    let mut keys: Vec<&String> = actions.iter().flat_map(|add| add.partition_values.keys()).collect();
    keys.sort();
    keys.dedup();
    keys.retain(|&key| columns.iter().all(|column| column.name.logical != *key));
    keys.sort_by_key(|key| actions[0].path.find(&format!("/{key}=")));
    for key in keys {
        let values = || actions.iter().filter_map(|add| add.partition_values.get(key));
        let fits = |ty: &Type| values().all(|value| partition_value(&Field::new(key, ty.clone()), Some(value)).is_ok());
        let ty = [Type::Int8, Type::Date].into_iter().find(fits).unwrap_or(Type::Text);
        columns.push(Column { name: FieldName::plain(key), shape: Shape::Scalar(ty), is_partition: true });
    }
}

/// Only the definition is real. Parquet allows columns that a Delta schema does not, and nothing is ever logged.
fn header(root: &Url, fields: &[Field]) -> Result<Header> {
    let define = |columns| TableDefinition { columns, ..TableDefinition::default() };
    let mut header = Header::create(root, &define(vec![ColumnDefinition::new("unused", Type::Text)]))?;
    header.definition =
        define(fields.iter().map(|field| ColumnDefinition::new(&field.name, field.ty.clone())).collect());
    Ok(header)
}
