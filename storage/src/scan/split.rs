//! A row group of a file, and where each of the table's columns comes from in that file.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use arrow::array::BooleanBufferBuilder;
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use tarn_types::buffer::BooleanBuffer;
use tarn_types::{Bounds, Error, Result, SqlState, Type, Value};

use super::digest::Gathering;
use super::file::{Item, key_of};
use super::{DataFile, OpenFile, RowId};
use crate::cache::Key;
use crate::delta::Shape;
use crate::parquet::{ColumnDecoder, Conversion, stands_in};
use crate::store::show;

/// One row group: the unit in which a scan is fetched, cached and shared out.
#[derive(Clone)]
pub struct Split {
    pub(super) file: Arc<DataFile>,
    pub(super) open: Arc<OpenFile>,
    pub(super) group: usize,
    /// The file's index in its snapshot.
    file_index: usize,
    /// A bit for each row of the file, unless all are to be read.
    live: Option<BooleanBuffer>,
}

/// Where a column's values are, for one file.
pub(super) enum Source {
    /// A partition value, or NULL for a column that the file lacks.
    Constant(Value),
    Stored(Box<StoredColumn>),
    RowId,
}

pub(super) struct StoredColumn {
    pub(super) decoder: ColumnDecoder,
    pub(super) conversion: Conversion,
    /// Tells the column's cache entries from the file's others.
    identity: Key,
    /// By row group.
    bounds: OnceLock<Option<Vec<Bounds>>>,
    pub(super) is_measured: Box<[AtomicBool]>,
    pub(super) gathering: Mutex<Gathering>,
}

impl Split {
    pub(super) fn all(file: &Arc<DataFile>, open: &Arc<OpenFile>) -> Vec<Self> {
        Self::of(file, open, 0, None)
    }

    /// The row groups of the file at `file_index`, in which the rows `excluded` count as deleted.
    pub(super) fn of(
        file: &Arc<DataFile>,
        open: &Arc<OpenFile>,
        file_index: usize,
        excluded: Option<&RoaringBitmap>,
    ) -> Vec<Self> {
        let live = excluded.map(|excluded| without(open, excluded)).or_else(|| open.live.clone());
        let split =
            |group| Self { file: Arc::clone(file), open: Arc::clone(open), group, file_index, live: live.clone() };
        let splits = (0..open.footer.groups()).map(split);
        splits.filter(|split| split.rows() > 0 && split.live().is_none_or(|live| live.count_set_bits() > 0)).collect()
    }

    /// Deleted rows are counted too.
    pub fn rows(&self) -> usize {
        self.open.footer.group_rows(self.group).len()
    }

    pub(super) fn first_row(&self) -> RowId {
        RowId { file: self.file_index, row: self.open.footer.group_rows(self.group).start as u32 }
    }

    /// What the footer says of a column, or failing that the log.
    pub fn bounds(&self, column: usize) -> Bounds {
        let stored = match self.source(column) {
            Ok(Source::Constant(value)) => return Bounds::exactly(value),
            Ok(Source::Stored(stored)) => stored,
            Ok(Source::RowId) => return self.first_row().bounds(self.rows()),
            Err(_) => return Bounds::UNKNOWN,
        };
        let of_file = self.file.bounds(column);
        let Some(groups) = stored.bounds.get_or_init(|| stored.decoder.bounds()) else { return of_file };
        let own = stored.conversion.bounds(groups[self.group].clone());
        Bounds { min: own.min.or(of_file.min), max: own.max.or(of_file.max), ..own }
    }

    /// The size of the columns in the Parquet file.
    pub fn stored_bytes(&self, columns: &[usize]) -> usize {
        let stored = columns.iter().filter_map(|&column| self.stored(column).ok());
        stored
            .flat_map(|stored| stored.decoder.ranges(self.group))
            .map(|range| (range.end - range.start) as usize)
            .sum()
    }

    /// A bit for each row of the group, if the file has deleted rows.
    pub(super) fn live(&self) -> Option<BooleanBuffer> {
        let rows = self.open.footer.group_rows(self.group);
        self.live.as_ref().map(|live| live.slice(rows.start, rows.len()))
    }

    pub(super) fn key(&self, stored: &StoredColumn) -> Key {
        self.file.key(Item::Chunk { group: self.group, column: stored.identity })
    }

    pub(super) fn keys(&self, stored_columns: &[usize]) -> Result<Vec<Key>> {
        stored_columns.iter().map(|&column| Ok(self.key(self.stored(column)?))).collect()
    }

    pub(super) fn stored(&self, column: usize) -> Result<&StoredColumn> {
        match self.source(column)? {
            Source::Stored(stored) => Ok(stored),
            Source::Constant(_) | Source::RowId => Err(Error::internal("the column has no stored values")),
        }
    }

    pub(super) fn source(&self, column: usize) -> Result<&Source> {
        let Some(source) = self.open.sources.get(column) else { return Ok(&Source::RowId) };
        source.get_or_init(|| self.resolve(column)).as_ref().map_err(Error::clone)
    }

    fn resolve(&self, index: usize) -> Result<Source> {
        if let Some(value) = self.file.partition_value(index) {
            return Ok(Source::Constant(value.clone()));
        }
        let column = &self.file.layout.schema.columns[index];
        let Some(decoder) = ColumnDecoder::find(&self.open.footer, &column.name)? else {
            return Ok(Source::Constant(Value::Null));
        };
        // A scalar is cached as it is stored. A nested value takes the names and types of its parts from the schema.
        let wanted = &self.file.layout.schema.fields[index].ty;
        let is_stand_in = decoder.scalar_type().is_some_and(|stored| stands_in(&stored, wanted));
        let (conversion, shape) = match (&column.shape, decoder.scalar_type()) {
            (shape, _) if is_stand_in && *wanted == Type::Interval => (Some(Conversion::Widen), Some(shape)),
            (shape, _) if is_stand_in => (Some(Conversion::Identity), Some(shape)),
            (Shape::Scalar(wanted), stored) => (stored.and_then(|stored| Conversion::between(&stored, wanted)), None),
            (shape, stored) => (stored.is_none().then_some(Conversion::Identity), Some(shape)),
        };
        let conversion = conversion.ok_or_else(|| {
            let field = &self.file.layout.schema.fields[index];
            let message = format!("cannot read column \"{}\" from file \"{}\"", field.name, show(&self.file.url));
            let detail = format!("The column's type is {}, but the file stores {}.", field.ty, decoder.arrow_type());
            Error::new(SqlState::DATATYPE_MISMATCH, message).detail(detail)
        })?;
        Ok(Source::Stored(Box::new(StoredColumn {
            identity: key_of((decoder.position(), shape)),
            decoder,
            conversion,
            bounds: if is_stand_in { OnceLock::from(None) } else { OnceLock::new() },
            is_measured: (0..self.open.footer.groups()).map(|_| AtomicBool::new(false)).collect(),
            gathering: Mutex::default(),
        })))
    }
}

/// A bit for each row of a file, set unless it is deleted or `excluded`.
fn without(open: &OpenFile, excluded: &RoaringBitmap) -> BooleanBuffer {
    let mut live = BooleanBufferBuilder::new(open.footer.rows());
    match &open.live {
        Some(known) => live.append_buffer(known),
        None => live.append_n(open.footer.rows(), true),
    }
    excluded.iter().for_each(|row| live.set_bit(row as usize, false));
    live.finish()
}
