//! One top-level column of a Parquet file: where its bytes are, its bounds, and its decoding.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};
use bytes::{Buf, Bytes};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::{ColumnOrder, ConvertedType, Encoding, SortOrder, Type as PhysicalType};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type as ParquetType};
use tarn_types::{Bounds, Result, Type, Value, Vector};

use super::{Fault, Footer, decoding, nested, scalars, surrogate};
use crate::delta::{FieldName, Shape};

pub(crate) struct ColumnDecoder {
    footer: Arc<Footer>,
    /// The file's leaf columns that make up this one.
    leaves: Range<usize>,
    /// A schema of this column alone, so that other columns cost nothing and cannot fail it.
    schema: SchemaDescriptor,
    /// The Arrow type to decode to.
    field: FieldRef,
}

impl ColumnDecoder {
    /// `None` if the file has no values for the column, as when it was added later.
    pub fn find(footer: &Arc<Footer>, name: &FieldName) -> Result<Option<Self>> {
        let whole = footer.metadata.file_metadata().schema_descr();
        let roots = whole.root_schema().get_fields();
        let stored_names = roots.iter().map(|root| root.get_basic_info());
        let stored_names = stored_names.map(|info| (info.name(), info.has_id().then(|| info.id().into())));
        let Some(root) = name.position(stored_names) else { return Ok(None) };
        decoding(&footer.url, || {
            let alone =
                ParquetType::group_type_builder("schema").with_fields(vec![Arc::clone(&roots[root])]).build()?;
            let schema = SchemaDescriptor::new(Arc::new(alone));
            let first = (0..whole.num_columns()).find(|&leaf| whole.get_column_root_idx(leaf) == root);
            let (Some(first), Some(field)) = (first, parquet_to_arrow_schema(&schema, None)?.fields.first().cloned())
            else {
                return Ok(None);
            };
            let field = preferred(&field, &mut schema.columns().iter());
            let leaves = first..first + schema.num_columns();
            Ok((!field.data_type().is_null()).then(|| Self { footer: Arc::clone(footer), leaves, schema, field }))
        })
    }

    /// Tells the column from the others of its file.
    pub fn position(&self) -> usize {
        self.leaves.start
    }

    pub fn arrow_type(&self) -> &DataType {
        self.field.data_type()
    }

    /// The type of the decoded values, unless the column is nested.
    pub fn scalar_type(&self) -> Option<Type> {
        scalars::sql_type(self.arrow_type())
    }

    fn chunks(&self, group: usize) -> &[ColumnChunkMetaData] {
        &self.footer.metadata.row_group(group).columns()[self.leaves.clone()]
    }

    /// The bytes that [`Self::decode`] needs.
    pub fn ranges(&self, group: usize) -> impl Iterator<Item = Range<u64>> {
        self.chunks(group).iter().map(ColumnChunkMetaData::byte_range).map(|(start, len)| start..start + len)
    }

    /// Decodes a row group. A scalar keeps its stored type, unless that is a stand-in. The rest take the form of `shape`.
    pub fn decode(&self, group: usize, parts: &[Bytes], shape: &Shape) -> Result<Vector> {
        decoding(&self.footer.url, || {
            let array = self.read(group, parts)?;
            let wanted = shape.sql_type();
            match self.scalar_type() {
                Some(stored) if surrogate::stands_in(&stored, &wanted) => {
                    Ok(surrogate::restore(&scalars::vector(&array)?.into_flat(), &stored, &wanted)?.into())
                }
                Some(_) => scalars::vector(&array),
                None => Ok(nested::flat(&array, shape)?.into()),
            }
        })
    }

    fn read(&self, group: usize, parts: &[Bytes]) -> Result<ArrayRef, Fault> {
        let plain_type = match self.arrow_type() {
            DataType::Utf8View => Some(DataType::Utf8),
            DataType::BinaryView => Some(DataType::Binary),
            _ => None,
        };
        let field = match plain_type.filter(|_| self.chunks(group).iter().all(is_all_dictionary)) {
            Some(values) => retyped(&self.field, DataType::Dictionary(DataType::Int32.into(), values.into())),
            None => Arc::clone(&self.field),
        };
        let levels = parquet_to_arrow_field_levels(&self.schema, ProjectionMask::all(), Some(&Fields::from([field])))?;
        let pages = Pages { column: self, group, parts };
        let rows = pages.num_rows();
        let batch =
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &pages, rows, None)?.next().transpose()?;
        let batch = batch.filter(|batch| batch.num_rows() == rows);
        let array =
            Arc::clone(batch.ok_or_else(|| format!("column \"{}\" has too few rows", self.field.name()))?.column(0));
        // The crate checks that text is UTF-8 only where it is annotated as a plain string.
        if self.schema.columns().iter().any(|leaf| leaf.converted_type() == ConvertedType::JSON) {
            array.to_data().validate_full()?;
        }
        Ok(array)
    }

    /// The bounds of each row group, in the stored type.
    pub fn bounds(&self) -> Option<Vec<Bounds>> {
        self.scalar_type()?;
        decoding(&self.footer.url, || self.read_bounds()).ok()
    }

    /// For a column that is not nested.
    pub fn null_count(&self) -> Option<u64> {
        (0..self.footer.groups()).map(|group| self.chunks(group)[0].statistics()?.null_count_opt()).sum()
    }

    fn read_bounds(&self) -> Result<Vec<Bounds>, Fault> {
        let groups = self.footer.metadata.row_groups();
        let whole = self.footer.metadata.file_metadata().schema_descr();
        let converter = StatisticsConverter::from_column_index(self.position(), &self.field, whole)?;
        let mins = scalars::flat(&converter.row_group_mins(groups)?)?;
        let maxes = scalars::flat(&converter.row_group_maxes(groups)?)?;
        let bounds = groups.iter().enumerate().map(|(index, group)| {
            let Some(stats) = group.column(self.position()).statistics() else { return Bounds::UNKNOWN };
            let is_ordered = self.has_true_order(stats.is_min_max_deprecated());
            let known = |value: Value| match value {
                Value::F64(float) if float.is_nan() => None,
                _ => (is_ordered && !value.is_null()).then_some(value),
            };
            // NaN is the greatest float, and the maximum leaves it out.
            let may_have_nan = self.arrow_type().is_floating() && stats.nan_count_opt() != Some(0);
            Bounds {
                min: known(mins.get(index)),
                max: known(maxes.get(index)).filter(|_| !may_have_nan),
                may_have_nulls: stats.null_count_opt() != Some(0),
                may_have_values: stats.null_count_opt() != Some(group.num_rows() as u64),
            }
        });
        Ok(bounds.collect())
    }

    /// Early writers compared everything as signed, bytes too.
    fn has_true_order(&self, is_deprecated: bool) -> bool {
        let leaf = self.schema.column(0);
        match (leaf.physical_type(), self.footer.metadata.file_metadata().column_order(self.position())) {
            (PhysicalType::INT96, _)
            | (_, ColumnOrder::UNKNOWN | ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::UNDEFINED)) => false,
            (PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY, order) => {
                !is_deprecated && order != ColumnOrder::UNDEFINED
            }
            (_, order) => {
                !self.arrow_type().is_unsigned_integer() || (!is_deprecated && order != ColumnOrder::UNDEFINED)
            }
        }
    }
}

fn retyped(field: &Field, ty: DataType) -> FieldRef {
    Arc::new(field.clone().with_data_type(ty))
}

/// The field with the Arrow types that are closest to Tarn's vectors. It takes its leaves from `leaves`.
fn preferred(field: &Field, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
    let ty = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| preferred(field, leaves)).collect()),
        DataType::List(element) => DataType::List(preferred(element, leaves)),
        DataType::Map(entries, sorted) => DataType::Map(preferred(entries, leaves), *sorted),
        scalar => match (scalar, leaves.next().map(|leaf| leaf.physical_type())) {
            // As nanoseconds, times outside the years 1677 to 2262 would wrap around.
            (_, Some(PhysicalType::INT96)) => DataType::Timestamp(TimeUnit::Microsecond, None),
            (DataType::Utf8, _) => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            (&DataType::Decimal128(precision, scale), Some(PhysicalType::INT32 | PhysicalType::INT64))
                if precision <= Type::MAX_NARROW_PRECISION =>
            {
                DataType::Decimal64(precision, scale)
            }
            _ => scalar.clone(),
        },
    };
    retyped(field, ty)
}

/// A writer gives up on a dictionary that grows too large, and the chunk then has plain pages too.
fn is_all_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    chunk.page_encoding_stats_mask().is_some_and(|data_pages| {
        data_pages.is_only(Encoding::RLE_DICTIONARY) || data_pages.is_only(Encoding::PLAIN_DICTIONARY)
    })
}

/// The fetched bytes of one column of one row group, in the form that the parquet crate reads.
struct Pages<'a> {
    column: &'a ColumnDecoder,
    group: usize,
    parts: &'a [Bytes],
}

impl RowGroups for Pages<'_> {
    fn num_rows(&self) -> usize {
        self.column.footer.group_rows(self.group).len()
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let chunk = &self.column.chunks(self.group)[leaf];
        let part = Arc::new(Part { start: chunk.byte_range().0, bytes: self.parts[leaf].clone() });
        Ok(Box::new(OneChunk(Some(Box::new(SerializedPageReader::new(part, chunk, self.num_rows(), None)?)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata().row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.column.footer.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// Some bytes of a file, addressed by their offset in it.
struct Part {
    start: u64,
    bytes: Bytes,
}

impl Length for Part {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Part {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        Ok(self.get_bytes(start, self.len().saturating_sub(start) as usize)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        if start < self.start || start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::General("a page lies outside its column".into()));
        }
        let offset = (start - self.start) as usize;
        Ok(self.bytes.slice(offset..offset + length))
    }
}
