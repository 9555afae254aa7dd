//! Files that no log describes, as a table that can only be read.

use std::sync::Arc;

use tarn_types::{ColumnDefinition, Declared, Error, Field, FileOptions, Result, TableDefinition, Type};
use url::Url;

use super::path_columns::{PathColumn, PathOptions};
use super::{Kind, Lineage, ListedFile, Listing, Table};
use crate::delta::{AddAction, Column, FieldName, Header, Schema, Shape};
use crate::parquet::Conversion;
use crate::scan::{DataFile, Layout, TableReader};
use crate::snapshot::Contents;
use crate::text::{Collector, Settings, TextTable};
use crate::{Lake, Snapshot, TableFormat};

impl Lake {
    /// The table has every column that any file has, and then those that come from the files' paths. Blocks.
    pub(crate) fn plain(
        &self,
        format: TableFormat,
        listing: &Listing,
        options: &FileOptions,
        collector: Option<Collector>,
    ) -> Result<Arc<Snapshot>> {
        let table = self.tables.table(listing.root.clone(), Kind::Plain)?;
        let mut settings = Settings::new(options);
        let paths = PathOptions::take(&mut settings)?;
        settings.require(&["union_by_name", "mergeSchema"], &["true"], "Columns are always matched by name.")?;
        if format == TableFormat::Parquet {
            settings.finish("Parquet")?;
            if !options.columns.is_empty() && options.declared != Declared::Target {
                return Err(Error::unsupported("declaring the columns of Parquet files"));
            }
            return parquet(&table, listing, &paths, options);
        }
        let text = TextTable::detect(&table.store, format, listing, (settings, &paths), options, collector)?;
        let column = |field: &Field| scalar_column(field, false);
        let layout = layout(&table, text.fields().iter().map(column).collect());
        let header = Arc::new(header(&table.root, text.fields())?);
        Ok(Snapshot::of_text(&table, Contents { files: Vec::new(), header, layout }, text))
    }
}

fn parquet(table: &Arc<Table>, listing: &Listing, paths: &PathOptions, options: &FileOptions) -> Result<Arc<Snapshot>> {
    listing.check_not_empty()?;
    let mut actions: Vec<AddAction> = listing.files.iter().map(action).collect();
    let files = |layout: &Arc<Layout>, actions: &[AddAction]| -> Result<Vec<_>> {
        actions.iter().map(|add| DataFile::new(layout, add.clone()).map(Arc::new)).collect()
    };
    let unread =
        TableReader::new(&table.store, table.filler.as_ref(), files(&layout(table, Vec::new()), &actions)?.into());
    let mut columns = Vec::new();
    for (footer, add) in unread.footers()?.iter().zip(&mut actions) {
        footer.columns()?.into_iter().for_each(|(name, shape)| include(&mut columns, &name, shape));
        add.stats = Some(format!(r#"{{"numRecords":{}}}"#, footer.rows()));
    }
    let stored: Vec<&str> = columns.iter().map(|column| column.name.logical.as_str()).collect();
    for PathColumn { field, texts } in paths.columns(listing, &stored, &options.columns)? {
        actions.iter_mut().zip(texts).for_each(|(add, text)| _ = add.partition_values.insert(field.name.clone(), text));
        columns.push(scalar_column(&field, true));
    }
    let layout = layout(table, columns);
    let header = Arc::new(header(&table.root, &layout.schema.fields)?);
    let contents = Contents { files: files(&layout, &actions)?, header, layout };
    Ok(Snapshot::new(table, contents, Lineage::default(), None))
}

fn layout(table: &Table, columns: Vec<Column>) -> Arc<Layout> {
    Arc::new(Layout::of(table.root.clone(), String::new(), Schema::new(columns)))
}

fn scalar_column(field: &Field, is_partition: bool) -> Column {
    Column { name: FieldName::plain(&field.name), shape: Shape::Scalar(field.ty.clone()), is_partition }
}

/// The time only tells the cache one content from another.
fn action(file: &ListedFile) -> AddAction {
    AddAction {
        path: file.url.to_string(),
        size: file.size,
        modification_time: file.version,
        partition_values: Default::default(),
        stats: None,
        deletion_vector: None,
    }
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

/// Only the definition is real. Files allow columns that a Delta schema does not, and nothing is ever logged.
fn header(root: &Url, fields: &[Field]) -> Result<Header> {
    let define = |columns| TableDefinition { columns, ..TableDefinition::default() };
    let mut header = Header::create(root, &define(vec![ColumnDefinition::new("unused", Type::Text)]))?;
    header.definition =
        define(fields.iter().map(|field| ColumnDefinition::new(&field.name, field.ty.clone())).collect());
    Ok(header)
}
