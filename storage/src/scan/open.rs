//! Loads what is needed before any of a file's values: its footer and its deletion vector.

use std::sync::{Arc, OnceLock};

use arrow::array::BooleanBufferBuilder;
use bytes::Bytes;
use tarn_types::buffer::{BooleanBuffer, Buffer};
use tarn_types::{Error, Result, SqlState};

use super::DataFile;
use super::fetch::interrupted;
use super::file::Item;
use super::split::Source;
use crate::cache::{Cache, Key, Lookup};
use crate::parquet::Footer;
use crate::store::{Store, show};

/// How much of a file's end is read in the hope that it holds the whole footer.
const LIKELY_FOOTER_BYTES: u64 = 64 << 10;

pub(super) struct OpenFile {
    pub footer: Arc<Footer>,
    /// A bit for each row, if any is deleted.
    pub live: Option<BooleanBuffer>,
    /// For each column of the table, resolved when first read.
    pub sources: Box<[OnceLock<Result<Source>>]>,
}

impl OpenFile {
    pub async fn load(store: &Arc<Store>, cache: Option<&Cache>, file: &Arc<DataFile>) -> Result<Self> {
        cache.inspect(|cache| file.live_in(cache));
        let parse = |bytes: &Buffer| Footer::parse(&file.url, file.add.size, bytes);
        let footer = through_cache(cache, file.key(Item::Footer), read_footer(store, file), parse).await?;
        let live = match &file.add.deletion_vector {
            Some(_) => {
                let key = file.key(Item::LiveRows);
                let parse = |bits: &Buffer| Ok(BooleanBuffer::new(bits.clone(), 0, footer.rows()));
                Some(through_cache(cache, key, read_live_rows(store, file, footer.rows()), parse).await?)
            }
            None => None,
        };
        let sources = file.layout.schema.columns.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { footer: Arc::new(footer), live, sources })
    }
}

/// Parses bytes from the cache, or else from `read`. They are cached only if they parse.
async fn through_cache<T>(
    cache: Option<&Cache>,
    key: Key,
    read: impl Future<Output = Result<Buffer>>,
    parse: impl Fn(&Buffer) -> Result<T>,
) -> Result<T> {
    let Some(cache) = cache else { return parse(&read.await?) };
    let watch = cache.watch();
    let found = match cache.lookup(&[key]) {
        Lookup::Ready(found) => found,
        Lookup::Reading(reading) => reading.await,
    };
    // What is parsed outlives the statement, so it must not point into the cache.
    if let Some(copy) = found[0].as_ref().map(|entry| Buffer::from_slice_ref(entry.bytes().as_slice()))
        && watch.is_clear()
    {
        return parse(&copy);
    }
    let bytes = read.await?;
    parse(&bytes).inspect(|_| drop(cache.insert(key, bytes)))
}

async fn read_footer(store: &Store, file: &DataFile) -> Result<Buffer> {
    let read = async |range| -> Result<Bytes> { Ok(file.read(store, &[range]).await?.remove(0)) };
    let size = file.add.size;
    let tail_start = size.saturating_sub(LIKELY_FOOTER_BYTES);
    let tail = if size == 0 { Bytes::new() } else { read(tail_start..size).await? };
    let footer = Footer::locate(&file.url, size, &tail)?;
    let bytes = match footer.start.checked_sub(tail_start) {
        Some(offset) => tail.slice(offset as usize..(footer.end - tail_start) as usize),
        None => read(footer).await?,
    };
    Ok(Buffer::from_slice_ref(bytes))
}

async fn read_live_rows(store: &Arc<Store>, file: &Arc<DataFile>, rows: usize) -> Result<Buffer> {
    let (store, file) = (Arc::clone(store), Arc::clone(file));
    let task = tokio::task::spawn_blocking(move || {
        let mut live = BooleanBufferBuilder::new(rows);
        live.append_n(rows, true);
        for row in file.add.deleted_rows(&store, &file.layout.root)? {
            if row >= rows as u64 {
                let message = format!("the deletion vector of \"{}\" deletes a row past its end", show(&file.url));
                return Err(Error::new(SqlState::DATA_CORRUPTED, message));
            }
            live.set_bit(row as usize, false);
        }
        Ok(live.finish().into_inner())
    });
    task.await.map_err(|_| interrupted())?
}
