//! Encodes rows as a Parquet file in memory, a row group at a time.

use std::hash::Hash;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::basic::{Compression, Encoding};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;
use rustc_hash::FxHashSet;
use tarn_types::BATCH_ROWS;

use super::texts::{LONGEST_BOUND, Texts};

const GROUP_ROWS: usize = 128 * BATCH_ROWS;
/// Smaller row groups would slow every later scan.
const LEAST_GROUP_BYTES: usize = 4 << 20;

pub(super) struct Groups {
    /// Its buffer has the row groups that have ended.
    pub file: SerializedFileWriter<Vec<u8>>,
    factory: ArrowRowGroupWriterFactory,
    /// The leaf columns of the open row group, if there is one.
    leaves: Vec<(ArrowColumnWriter, Option<Texts>)>,
    rows: usize,
    /// Wide rows end their row group sooner, since it is in memory until then.
    group_bytes: usize,
}

impl Groups {
    /// The encodings are chosen to suit `sample`.
    pub fn new(sample: &RecordBatch, compression: Compression, group_bytes: usize) -> Result<Self> {
        let options =
            ArrowWriterOptions::new().with_properties(properties(sample, compression)).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), sample.schema(), options)?;
        let (file, factory) = writer.into_serialized_writer()?;
        Ok(Self { file, factory, leaves: Vec::new(), rows: 0, group_bytes: group_bytes.max(LEAST_GROUP_BYTES) })
    }

    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let room = GROUP_ROWS - self.rows;
        if rows.num_rows() > room {
            self.write(&rows.slice(0, room))?;
            return self.write(&rows.slice(room, rows.num_rows() - room));
        }
        if self.leaves.is_empty() {
            let writers = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
            self.leaves = writers.into_iter().map(|writer| (writer, None)).collect();
        }
        let mut next = 0;
        for (field, values) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            let prepared = is_text(values).then(|| self.leaves[next].1.get_or_insert_with(Texts::new).prepare(values));
            for leaf in compute_leaves(field, prepared.as_ref().unwrap_or(values))? {
                self.leaves[next].0.write(&leaf)?;
                next += 1;
            }
        }
        self.rows += rows.num_rows();
        if self.rows == GROUP_ROWS || self.open_bytes() >= self.group_bytes { self.end_group() } else { Ok(()) }
    }

    /// About what the open row group will add to the file.
    pub fn open_bytes(&self) -> usize {
        self.leaves.iter().map(|(writer, _)| writer.get_estimated_total_bytes()).sum()
    }

    pub fn memory(&self) -> usize {
        self.leaves.iter().map(|(writer, _)| writer.memory_size()).sum::<usize>() + self.file.inner().capacity()
    }

    pub fn end_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for (writer, texts) in self.leaves.drain(..) {
            let mut chunk = writer.close()?;
            if let Some(texts) = texts {
                let metadata = &mut chunk.close_mut().metadata;
                *metadata = metadata.clone().into_builder().set_statistics(texts.statistics()).build()?;
            }
            chunk.append_to_row_group(&mut group)?;
        }
        group.close().map(drop)
    }

    pub fn finish(&mut self) -> Result<ParquetMetaData> {
        self.end_group()?;
        self.file.finish()
    }
}

fn is_text(values: &ArrayRef) -> bool {
    *values.data_type() == DataType::Utf8View
}

/// Encodings that are quick to write. Building a dictionary is the slowest, so it is kept for where it pays.
fn properties(sample: &RecordBatch, compression: Compression) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_created_by(concat!("tarn version ", env!("CARGO_PKG_VERSION")).into())
        .set_compression(compression)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_statistics_truncate_length(Some(LONGEST_BOUND))
        .set_offset_index_disabled(true)
        .set_write_batch_size(BATCH_ROWS);
    for (field, values) in sample.schema_ref().fields().iter().zip(sample.columns()) {
        let path = ColumnPath::new(vec![field.name().clone()]);
        let ty = field.data_type();
        if ty.is_integer() || ty.is_temporal() || matches!(ty, DataType::Decimal64(..)) {
            properties = properties.set_column_encoding(path.clone(), Encoding::DELTA_BINARY_PACKED);
        }
        if is_text(values) {
            properties = properties.set_column_statistics_enabled(path.clone(), EnabledStatistics::None);
        }
        properties = properties.set_column_dictionary_enabled(path, repeats(values));
    }
    properties.build()
}

/// Whether a column of strings or floats repeats itself enough for a dictionary.
fn repeats(values: &ArrayRef) -> bool {
    fn often<T: Hash + Eq>(values: impl Iterator<Item = Option<T>>) -> bool {
        let sample: Vec<T> = values.flatten().take(BATCH_ROWS).collect();
        sample.iter().collect::<FxHashSet<_>>().len() * 20 < sample.len() * 19
    }
    match values.data_type() {
        DataType::Utf8View => often(values.as_string_view().iter()),
        DataType::BinaryView => often(values.as_binary_view().iter()),
        DataType::Float32 => often(values.as_primitive::<Float32Type>().iter().map(|x| x.map(f32::to_bits))),
        DataType::Float64 => often(values.as_primitive::<Float64Type>().iter().map(|x| x.map(f64::to_bits))),
        _ => false,
    }
}
