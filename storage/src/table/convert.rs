//! The first version of a Delta table whose Parquet files exist already.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tarn_types::{ColumnDefinition, Declared, Error, Field, FileOptions, Result, SqlState, TableDefinition, Type};

use super::pending::Effect;
use super::{Kind, Lineage, ListedFile, Listing, Pending};
use crate::delta::{AddAction, Column, Header, Shape};
use crate::parquet::{Conversion, Footer};
use crate::scan::DataFile;
use crate::snapshot::Contents;
use crate::{Lake, Snapshot, TableFormat};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'=').remove(b'/');

impl Lake {
    /// The table exists once this is committed. It has the columns that `read_parquet` gives. Blocks.
    pub(crate) fn convert(
        &self,
        listing: &Listing,
        declared: Option<&[Field]>,
        with_statistics: bool,
    ) -> Result<Arc<Snapshot>> {
        let keys = folder_keys(listing, declared)?;
        let columns = declared.unwrap_or_default().to_vec();
        let options = FileOptions { columns, declared: Declared::Target, ..FileOptions::default() };
        let plain = self.plain(TableFormat::Parquet, listing, &options, None)?;
        let (columns, footers) = (&plain.layout.schema.columns, plain.reader.footers()?);
        listing.files.iter().zip(&footers).try_for_each(|(file, footer)| check_columns(file, footer, columns))?;

        let named = |key: &str| columns.iter().find(|column| column.name.logical.to_lowercase() == key.to_lowercase());
        // A column that the files have too stays one of theirs, unless the statement says otherwise.
        let partitions: Vec<(usize, &Column)> = (keys.iter().enumerate())
            .filter_map(|(level, key)| Some((level, named(key).filter(|it| it.is_partition || declared.is_some())?)))
            .collect();
        let define = |Field { name, ty }: &Field| {
            let given = declared.into_iter().flatten().find(|given| given.name.to_lowercase() == name.to_lowercase());
            ColumnDefinition::new(name, given.map_or(ty, |given| &given.ty).clone())
        };
        let definition = TableDefinition {
            columns: plain.fields().iter().map(define).collect(),
            partition_by: partitions.iter().map(|(_, column)| column.name.logical.clone()).collect(),
            ..TableDefinition::default()
        };
        let is_nested =
            |column: &Column| column.shape.sql_type() == Type::Jsonb && !matches!(column.shape, Shape::Scalar(_));
        let nested = columns.iter().enumerate().filter(|(_, column)| is_nested(column));
        let nested = nested.filter_map(|(position, column)| Some((position, column.shape.stored()?))).collect();

        let table = self.tables.table(listing.root.clone(), Kind::Delta)?;
        let empty = Contents::empty(Header::over_files(&table.root, &definition, nested)?);
        let pending = Pending { base: None, effect: Effect { changes_data: true, ..Effect::of("CONVERT") } };
        let empty = Snapshot::new(&table, empty, Lineage::default(), Some(pending.clone()));
        let writer = empty.writer()?;
        let file = |(file, footer): (&ListedFile, &Arc<Footer>)| {
            let values =
                partitions.iter().map(|(level, column)| (&column.name.logical, &file.partition_values[*level].1));
            let add = AddAction {
                path: utf8_percent_encode(&file.name, ESCAPED).to_string(),
                size: file.size,
                modification_time: file.modified,
                partition_values: values
                    .filter(|(_, it)| !it.is_empty())
                    .map(|(key, it)| (key.clone(), it.clone()))
                    .collect(),
                stats: with_statistics.then(|| writer.foreign_stats(footer)),
                deletion_vector: None,
            };
            DataFile::new(&empty.layout, add).map(Arc::new)
        };
        let mut files = listing.files.iter().zip(&footers).map(file).collect::<Result<Vec<_>>>()?;
        files.sort_by_key(|file| file.add.modification_time);
        Ok(Snapshot::new(&table, Contents { files, ..empty.contents() }, Lineage::default(), Some(pending)))
    }
}

/// The keys of the folders named `key=value`, which must be the same for every file, and those that are `declared`.
fn folder_keys(listing: &Listing, declared: Option<&[Field]>) -> Result<Vec<String>> {
    listing.check_not_empty()?;
    let keys = |file: &ListedFile| Vec::from_iter(file.partition_values.iter().map(|(key, _)| key.to_lowercase()));
    let own = keys(&listing.files[0]);
    let wanted =
        declared.map_or_else(|| own.clone(), |all| all.iter().map(|field| field.name.to_lowercase()).collect());
    let Some(file) = listing.files.iter().find(|file| keys(file) != wanted) else { return Ok(own) };
    let message = format!("file \"{}\" is not partitioned as the table is", file.location());
    let detail = format!("Its folders name ({}), and the table has ({}).", keys(file).join(", "), wanted.join(", "));
    Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message).detail(detail))
}

/// Every engine must be able to read all of the file as the table's `columns`.
fn check_columns(file: &ListedFile, footer: &Footer, columns: &[Column]) -> Result<()> {
    const HINT: &str = "CREATE TABLE AS or COPY INTO can rewrite the rows.";
    if let Some((name, _)) = footer.stored_columns()?.iter().find(|(_, shape)| shape.stored().is_none()) {
        return Err(Error::unsupported(format_args!("converting column \"{name}\", whose Parquet type Delta lacks,"))
            .detail(format!("It is in \"{}\".", file.location()))
            .hint(HINT));
    }
    for (name, shape) in footer.columns()? {
        let Some(column) = columns.iter().find(|column| column.name.logical == name) else { continue };
        let is_number = |ty: &Type| {
            matches!(ty, Type::Int2 | Type::Int4 | Type::Int8 | Type::Decimal { .. } | Type::Float4 | Type::Float8)
        };
        let fits = match (&shape, &column.shape) {
            (own, wanted) if own == wanted => true,
            (Shape::Scalar(own), Shape::Scalar(wanted)) => {
                is_number(own) && is_number(wanted) && Conversion::between(own, wanted).is_some()
            }
            _ => false,
        };
        if !fits {
            let (own, wanted) = (shape.sql_type(), column.shape.sql_type());
            let how = if own == wanted { "has other fields".to_owned() } else { format!("is {own} and not {wanted}") };
            return Err(Error::new(
                SqlState::DATATYPE_MISMATCH,
                format!("the files disagree on the type of column \"{name}\""),
            )
            .detail(format!("In \"{}\" it {how}.", file.location()))
            .hint(HINT));
        }
    }
    Ok(())
}
