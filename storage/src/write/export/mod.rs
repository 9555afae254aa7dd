//! Rows to files that belong to no table, for COPY TO.
//!
//! Rows keep their order within a partition. A file appears under its name only once it is whole.

mod codec;
mod file;

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::executor::block_on;
use futures::future::{join_all, poll_fn};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::FxHashMap;
use tarn_types::size::Share;
use tarn_types::{BATCH_ROWS, Batch, ColumnDefinition, Error, Field, Flat, FlatBuilder, Result, TableDefinition};
use url::Url;
use uuid::Uuid;

use self::codec::Codec;
use self::file::File;
use super::TableWriter;
use super::encoder::failure;
use super::partition::{self, Partition};
use super::upload::Backlog;
use crate::Lake;
use crate::delta::NULL_FOLDER;
use crate::scan::Fetch;
use crate::store::{Store, subfolder};

/// The size of a row group, and of what may be on its way to the store.
const BUFFER: Share = Share { one_in: 32, at_most: 32 << 20 };

/// Beyond this much memory, the largest partitions end their files early.
const MOST_MEMORY: usize = 128 << 20;
/// Rows wait until they fill a batch or take this much, since an open file costs far more than a few rows.
const MOST_GATHERED: usize = 1 << 20;
/// In a folder, another file follows one of this size.
const FILE_BYTES: usize = 256 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// What is to be written, and where.
pub struct ExportPlan {
    pub location: String,
    pub is_folder: bool,
    /// Whether the folder may hold files already.
    pub appends: bool,
    /// The columns whose values name folders. They come last in a batch.
    pub keys: Vec<Field>,
    pub format: ExportFormat,
    pub compression: Option<String>,
}

pub enum ExportFormat {
    Parquet(Vec<Field>),
    Rows(RowFormat),
}

/// A format in which one row follows another.
pub struct RowFormat {
    pub extension: &'static str,
    pub header: Vec<u8>,
    pub trailer: &'static [u8],
    pub write: RowEncoder,
}

/// Appends the rows of a batch that has no position list.
pub type RowEncoder = Box<dyn FnMut(&Batch, &mut Vec<u8>) + Send>;

/// Its methods block. If it is dropped unfinished, the files that it has made in a folder are deleted.
pub struct Export {
    /// A table of the partition columns alone, which knows how to spell their values.
    keys: TableWriter,
    lanes: FxHashMap<Vec<u8>, Lane>,
    /// The sum of the lanes' memory.
    memory: usize,
    output: Output,
}

enum Encoding {
    /// A table of the columns, which knows how to store their values.
    Parquet(TableWriter),
    Rows(RowFormat),
}

struct Output {
    store: Arc<Store>,
    /// Ends in a slash, even if it is a file.
    target: Url,
    /// In a folder, how the files' names end.
    suffix: Option<String>,
    encoding: Encoding,
    codec: Codec,
    backlog: Arc<Backlog>,
    uploads: Vec<Fetch<()>>,
    /// The files that have been begun in a folder.
    begun: Vec<Url>,
}

/// The rows of one partition that are not yet in a finished file.
struct Lane {
    folder: Url,
    gathered: Vec<FlatBuilder>,
    gathered_rows: usize,
    file: Option<File>,
    memory: usize,
}

impl Export {
    /// The `target` has been found fit to be written.
    pub(crate) fn new(lake: &Lake, target: Url, plan: ExportPlan) -> Result<Self> {
        let table = |fields: &[Field], partition_by| {
            let columns = fields.iter().map(|field| ColumnDefinition::new(&field.name, field.ty.clone())).collect();
            let definition = TableDefinition { columns, partition_by, ..TableDefinition::default() };
            lake.draft(Some(target.as_str()), &definition)?.writer()
        };
        let is_parquet = matches!(plan.format, ExportFormat::Parquet(_));
        let codec = Codec::choose(plan.compression.as_deref(), &plan.location, is_parquet)?;
        let (extension, encoding) = match plan.format {
            ExportFormat::Parquet(fields) if fields.is_empty() => {
                return Err(Error::unsupported("a Parquet file with no columns"));
            }
            ExportFormat::Parquet(fields) => ("parquet".to_owned(), Encoding::Parquet(table(&fields, Vec::new())?)),
            ExportFormat::Rows(format) => (format!("{}{}", format.extension, codec.suffix()), Encoding::Rows(format)),
        };
        let keys = table(&plan.keys, plan.keys.iter().map(|key| key.name.clone()).collect())?;
        let output = Output {
            store: lake.tables.stores.of(&target)?,
            target,
            suffix: plan.is_folder.then(|| format!("{}.{extension}", Uuid::new_v4())),
            encoding,
            codec,
            backlog: Arc::default(),
            uploads: Vec::new(),
            begun: Vec::new(),
        };
        Ok(Self { keys, lanes: FxHashMap::default(), memory: 0, output })
    }

    /// Takes a batch that has no position list.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        if batch.len == 0 {
            return Ok(());
        }
        block_on(poll_fn(|context| self.output.backlog.poll_ready(BUFFER.bytes(), context)));
        let key_columns = &self.keys.plan.partition_columns;
        let (values, keys) = batch.columns.split_at(batch.columns.len() - key_columns.len());
        let (values, keys) = (Vec::from_iter(values.iter().map(|it| it.flat())), Batch::new(keys.to_vec(), batch.len));
        for (key, rows) in partition::group(&keys, key_columns) {
            let lane = match self.lanes.entry(key) {
                std::collections::hash_map::Entry::Occupied(lane) => lane.into_mut(),
                vacant => vacant.or_insert(Lane::new(folder(&self.keys, &self.output.target, &keys, rows[0])?)),
            };
            if lane.gathered.is_empty() {
                lane.gathered = values.iter().map(|column| FlatBuilder::new(column.physical())).collect();
            }
            lane.gathered.iter_mut().zip(&values).for_each(|(gathered, column)| gathered.extend_rows(column, &rows));
            lane.gathered_rows += rows.len();
            if lane.gathered_rows >= BATCH_ROWS || lane.gathered_bytes() >= MOST_GATHERED {
                lane.encode(&mut self.output)?;
            }
            self.memory -= lane.memory;
            lane.memory = lane.gathered_bytes() + lane.file.as_ref().map_or(0, File::memory);
            self.memory += lane.memory;
        }
        if self.memory > MOST_MEMORY && self.lanes.len() > 1 { self.close_largest() } else { Ok(()) }
    }

    fn close_largest(&mut self) -> Result<()> {
        let mut lanes: Vec<_> = self.lanes.drain().collect();
        lanes.sort_by_key(|(_, lane)| lane.memory);
        while self.memory > MOST_MEMORY / 2
            && let Some((_, lane)) = lanes.pop()
        {
            self.memory -= lane.memory;
            lane.close(&mut self.output)?;
        }
        self.lanes.extend(lanes);
        Ok(())
    }

    /// Returns once every file is durable, with what the client should be told.
    pub fn finish(mut self) -> Result<Vec<String>> {
        if self.lanes.is_empty() && self.keys.plan.partition_columns.is_empty() {
            let folder = self.output.target.clone();
            let file = self.output.open(&folder, None)?;
            self.output.close(file)?;
        }
        self.lanes.drain().try_for_each(|(_, lane)| lane.close(&mut self.output))?;
        block_on(join_all(self.output.uploads.drain(..))).into_iter().collect::<Result<()>>()?;
        self.output.begun.clear();
        Ok(if let Encoding::Parquet(table) = &self.output.encoding { table.notices() } else { Vec::new() })
    }
}

/// The folder of a row's partition. Its name alone holds the values, so none is cut short as in a table.
fn folder(keys: &TableWriter, root: &Url, batch: &Batch, row: u32) -> Result<Url> {
    let Partition { values, .. } = Partition::of(&keys.plan, batch, row as usize)?;
    Ok(keys.plan.forms.iter().fold(root.clone(), |folder, form| {
        let value = values.get(&form.name).map_or(NULL_FOLDER, String::as_str);
        let [key, value] = [form.name.as_str(), value].map(|text| utf8_percent_encode(text, ESCAPED));
        subfolder(&folder, &format!("{key}={value}"))
    }))
}

impl Lane {
    fn new(folder: Url) -> Self {
        Self { folder, gathered: Vec::new(), gathered_rows: 0, file: None, memory: 0 }
    }

    fn gathered_bytes(&self) -> usize {
        self.gathered.iter().map(|column| size_of::<FlatBuilder>() + column.bytes()).sum()
    }

    fn encode(&mut self, output: &mut Output) -> Result<()> {
        let columns: Vec<Flat> = self.gathered.drain(..).map(FlatBuilder::finish).collect();
        let len = std::mem::take(&mut self.gathered_rows);
        let arrays = match &output.encoding {
            Encoding::Parquet(table) => {
                let arrays = table.plan.forms.iter().zip(&columns).map(|(form, values)| form.array(values));
                let schema = Arc::clone(&table.plan.file_schema);
                Some(RecordBatch::try_new(schema, arrays.collect::<Result<_>>()?).map_err(failure)?)
            }
            Encoding::Rows(_) => None,
        };
        let mut file = self.file.take().map_or_else(|| output.open(&self.folder, arrays.as_ref()), Ok)?;
        if let Some(arrays) = arrays {
            file.write_arrays(&arrays)?;
        } else if let Encoding::Rows(format) = &mut output.encoding {
            let mut bytes = Vec::new();
            (format.write)(&Batch::new(columns.into_iter().map(Into::into).collect(), len), &mut bytes);
            file.write_bytes(&bytes)?;
        }
        if output.suffix.is_some() && file.sent() >= FILE_BYTES {
            return output.close(file);
        }
        self.file = Some(file);
        Ok(())
    }

    fn close(mut self, output: &mut Output) -> Result<()> {
        if self.gathered_rows > 0 {
            self.encode(output)?;
        }
        self.file.map_or(Ok(()), |file| output.close(file))
    }
}

impl Output {
    /// Parquet's encodings are chosen to suit `sample`.
    fn open(&mut self, folder: &Url, sample: Option<&RecordBatch>) -> Result<File> {
        let mut url = match &self.suffix {
            Some(suffix) => subfolder(folder, &format!("part-{:08}-{suffix}", self.begun.len())),
            None => self.target.clone(),
        };
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(&path);
        self.begun.extend(self.suffix.as_ref().map(|_| url.clone()));
        File::open(self, url, sample)
    }

    fn close(&mut self, mut file: File) -> Result<()> {
        if let Encoding::Rows(format) = &self.encoding {
            file.write_bytes(format.trailer)?;
        }
        self.uploads.push(file.close()?);
        block_on(poll_fn(|context| self.backlog.poll_ready(BUFFER.bytes(), context)));
        Ok(())
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.begun.is_empty() {
            return;
        }
        let (store, folder) = (Arc::clone(&self.store), self.target.clone());
        let (uploads, files) = (std::mem::take(&mut self.uploads), std::mem::take(&mut self.begun));
        self.store.runtime().spawn_blocking(move || {
            block_on(join_all(uploads));
            if let Err(error) = store.delete(&folder, files.iter().filter_map(|file| store.path(file).ok()).collect()) {
                tracing::warn!("could not remove the files of a failed COPY: {}", error.message);
            }
        });
    }
}
