//! One Parquet file, from its first rows to its add action.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;
use rustc_hash::FxHashSet;
use tarn_types::{BATCH_ROWS, Error, Result};

use super::partition::Partition;
use super::upload::{Backlog, PART_BYTES, Upload};
use super::{NewFile, Placement, TableWriter, held, stats};
use crate::delta::AddAction;
use crate::scan::{DataFile, Fetch};

const GROUP_ROWS: usize = 128 * BATCH_ROWS;
/// Wide rows end their row group sooner, since it is in memory until then.
const GROUP_BYTES: usize = 32 << 20;
/// Strings in statistics are cut to this many bytes.
const LONGEST_BOUND: usize = 64;

pub(super) struct Encoder {
    table: TableWriter,
    /// Its buffer has what is encoded and not yet sent.
    parquet: ArrowWriter<Vec<u8>>,
    /// A URL, relative to the table's folder.
    path: String,
    backlog: Arc<Backlog>,
    upload: Option<Upload>,
}

impl Encoder {
    /// The encodings are chosen to suit `sample`.
    pub fn open(
        table: &TableWriter,
        partition: &Partition,
        backlog: &Arc<Backlog>,
        sample: &RecordBatch,
    ) -> Result<Self> {
        // Files of the same millisecond are scanned in the order of their names.
        static SEQUENCE: AtomicU64 = AtomicU64::new(0);
        let root = if table.placement == Placement::ChangeFeed { "_change_data/" } else { "" };
        let (number, id) = (SEQUENCE.fetch_add(1, Relaxed), uuid::Uuid::new_v4());
        let path = format!("{root}{}part-{number:08}-{id}.snappy.parquet", partition.folder);
        let options = ArrowWriterOptions::new().with_properties(properties(sample)).with_skip_arrow_metadata(true);
        let parquet = ArrowWriter::try_new_with_options(Vec::new(), sample.schema(), options).map_err(failure)?;
        Ok(Self { table: table.clone(), parquet, path, backlog: Arc::clone(backlog), upload: None })
    }

    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.parquet.write(rows).map_err(failure)?;
        if self.parquet.in_progress_size() >= GROUP_BYTES {
            self.parquet.flush().map_err(failure)?;
        }
        self.send_parts(PART_BYTES)
    }

    /// Whether the file is near its limit. An open row group may yet shrink much, so one that might fill it is ended.
    pub fn is_full(&mut self) -> Result<bool> {
        let limit = self.table.file_limit;
        if self.parquet.bytes_written() + self.parquet.in_progress_size() < limit {
            return Ok(false);
        }
        self.parquet.flush().map_err(failure)?;
        Ok(self.parquet.bytes_written() >= limit - limit / 8)
    }

    pub fn memory(&self) -> usize {
        self.parquet.memory_size() + self.parquet.inner().capacity()
    }

    /// Uploads parts for as long as `least` bytes are waiting.
    fn send_parts(&mut self, least: usize) -> Result<()> {
        if self.parquet.inner().len() < least || self.table.placement == Placement::Memory {
            return Ok(());
        }
        let plan = &self.table.plan;
        let upload = match &self.upload {
            Some(upload) => upload,
            None => self.upload.insert(Upload::start(&plan.reader.store, plan.layout.url(&self.path)?)),
        };
        let mut waiting = Bytes::from(std::mem::take(self.parquet.inner_mut()));
        while waiting.len() >= least {
            upload.send(self.backlog.track(waiting.split_to(PART_BYTES.min(waiting.len()))));
        }
        self.parquet.inner_mut().extend_from_slice(&waiting);
        Ok(())
    }

    /// The file, and unless it is held in memory, its upload.
    pub fn close(mut self, partition: &Partition) -> Result<(NewFile, Option<Fetch<()>>)> {
        let footer = self.parquet.finish().map_err(failure)?;
        let plan = Arc::clone(&self.table.plan);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let add = AddAction {
            path: self.path.clone(),
            size: self.parquet.bytes_written() as u64,
            modification_time: now.as_millis() as i64,
            partition_values: partition.values.clone(),
            stats: Some(stats::json(&plan, &footer)),
            deletion_vector: None,
        };
        let file = DataFile::new(&plan.layout, add)?;
        let stored = || file.claiming(plan.reader.store.claim(&file.url));
        if self.upload.is_some() || self.parquet.inner().len() >= PART_BYTES {
            self.send_parts(1)?;
        }
        if let Some(upload) = self.upload {
            let (file, upload) = (stored(), upload.finish());
            return Ok((NewFile(Arc::clone(&file)), Some(self.table.once_stored(file, upload))));
        }
        let bytes = std::mem::take(self.parquet.inner_mut());
        let held = match self.table.placement {
            Placement::Memory => Ok(bytes.into_boxed_slice().into()),
            Placement::Deferred => held::hold(bytes, &plan.held_bytes),
            Placement::Store | Placement::ChangeFeed => Err(bytes),
        };
        match held {
            Ok(bytes) => Ok((NewFile(Arc::new(file.holding(Some(bytes)))), None)),
            Err(bytes) => {
                let file = stored();
                let upload = self.table.store(file.holding(Some(bytes.into())), &self.backlog);
                Ok((NewFile(file), Some(upload)))
            }
        }
    }
}

impl TableWriter {
    /// Puts a file that is in memory into the store.
    pub(super) fn store(&self, file: DataFile, backlog: &Arc<Backlog>) -> Fetch<()> {
        let (store, url) = (Arc::clone(&self.plan.reader.store), file.url.clone());
        let bytes = backlog.track(file.contents.clone().unwrap_or_default());
        self.once_stored(Arc::new(file), async move { store.put_whole(&url, bytes).await })
    }

    /// Sees an upload to its end, and then has the file cached.
    fn once_stored(&self, file: Arc<DataFile>, upload: impl Future<Output = Result<()>> + Send + 'static) -> Fetch<()> {
        let (reader, is_scanned) = (self.plan.reader.clone(), self.placement != Placement::ChangeFeed);
        Fetch::spawn(self.plan.reader.store.runtime(), async move {
            upload.await?;
            if is_scanned {
                reader.warm(file);
            }
            Ok(())
        })
    }
}

/// Encodings that are quick to write. Building a dictionary is the slowest, so it is kept for where it pays.
fn properties(sample: &RecordBatch) -> WriterProperties {
    let mut properties = WriterProperties::builder()
        .set_created_by(concat!("tarn version ", env!("CARGO_PKG_VERSION")).into())
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(GROUP_ROWS))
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

pub(super) fn failure(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("could not encode a Parquet file: {error}"))
}
