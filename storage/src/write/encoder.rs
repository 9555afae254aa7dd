//! One Parquet file, from its first rows to its add action.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::RecordBatch;
use bytes::Bytes;
use parquet::basic::Compression;
use tarn_types::{Error, Result};

use super::groups::Groups;
use super::partition::Partition;
use super::upload::{Backlog, PART_BYTES, Upload};
use super::{NewFile, Placement, TableWriter, held, stats};
use crate::delta::AddAction;
use crate::scan::{DataFile, Fetch};

pub(super) struct Encoder {
    table: TableWriter,
    /// Its buffer has what is encoded and not yet sent.
    parquet: Groups,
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
        let parquet = Groups::new(sample, Compression::SNAPPY, table.memory / 4).map_err(failure)?;
        Ok(Self { table: table.clone(), parquet, path, backlog: Arc::clone(backlog), upload: None })
    }

    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.parquet.write(rows).map_err(failure)?;
        self.send_parts(PART_BYTES)
    }

    /// Whether the file is near its limit. An open row group may yet shrink much, so one that might fill it is ended.
    pub fn is_full(&mut self) -> Result<bool> {
        let limit = self.table.file_limit;
        if self.parquet.file.bytes_written() + self.parquet.open_bytes() < limit {
            return Ok(false);
        }
        self.parquet.end_group().map_err(failure)?;
        Ok(self.parquet.file.bytes_written() >= limit - limit / 8)
    }

    pub fn memory(&self) -> usize {
        self.parquet.memory()
    }

    /// Uploads parts for as long as `least` bytes are waiting.
    fn send_parts(&mut self, least: usize) -> Result<()> {
        if self.parquet.file.inner().len() < least || self.table.placement == Placement::Memory {
            return Ok(());
        }
        let plan = &self.table.plan;
        let upload = match &self.upload {
            Some(upload) => upload,
            None => self.upload.insert(Upload::start(&plan.reader.store, plan.layout.url(&self.path)?)),
        };
        let mut waiting = Bytes::from(std::mem::take(self.parquet.file.inner_mut()));
        while waiting.len() >= least {
            upload.send(self.backlog.track(waiting.split_to(PART_BYTES.min(waiting.len()))));
        }
        self.parquet.file.inner_mut().extend_from_slice(&waiting);
        Ok(())
    }

    /// The file, and unless it is held in memory, its upload.
    pub fn close(mut self, partition: &Partition) -> Result<(NewFile, Option<Fetch<()>>)> {
        let footer = self.parquet.finish().map_err(failure)?;
        let plan = Arc::clone(&self.table.plan);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let add = AddAction {
            path: self.path.clone(),
            size: self.parquet.file.bytes_written() as u64,
            modification_time: now.as_millis() as i64,
            partition_values: partition.values.clone(),
            stats: Some(stats::json(&plan, &footer)),
            deletion_vector: None,
        };
        let file = DataFile::new(&plan.layout, add)?;
        file.set_live(false);
        let stored = || file.claiming(plan.reader.store.claim(&file.url));
        if self.upload.is_some() || self.parquet.file.inner().len() >= PART_BYTES {
            self.send_parts(1)?;
        }
        if let Some(upload) = self.upload {
            let (file, upload) = (stored(), upload.finish());
            return Ok((NewFile(Arc::clone(&file)), Some(self.table.once_stored(file, upload))));
        }
        let bytes = std::mem::take(self.parquet.file.inner_mut());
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

pub(super) fn failure(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("could not encode a Parquet file: {error}"))
}
