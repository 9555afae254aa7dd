//! A cache miss, from the request for its bytes to its entry in the cache.
//!
//! Whoever needs the values first decodes them. If nobody does, a background thread still caches them, so that the
//! same query never downloads them again. Until then, other queries share the miss instead of repeating it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak, mpsc};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tarn_types::interrupt::Interrupt;
use tarn_types::size::Share;
use tarn_types::{Bounds, Error, Result, Vector};

use super::Split;
use super::chunk::Stored;
use super::fetch::interrupted;
use super::warm::Warmer;
use crate::cache::{Cache, Key, Lookup};
use crate::encoding::{Chunk, encode};
use crate::store::{Store, guard};

/// The most Parquet bytes that wait for the background thread. Beyond it, scans do that work themselves.
const BACKLOG_BYTES: Share = Share { one_in: 32, at_most: 256 << 20 };

/// For each column of a request, the bytes of each of its leaves.
type Download = Shared<BoxFuture<'static, Result<Arc<[Vec<Bytes>]>>>>;

/// Where a stored column of a row group comes from.
pub(super) enum Input {
    Hit(Arc<Chunk>),
    Miss(Arc<Miss>),
}

/// One column of one row group that is being read from Parquet.
pub(super) struct Miss {
    split: Split,
    column: usize,
    download: Download,
    /// Which of the download's columns this is.
    part: usize,
    values: OnceLock<Result<Stored>>,
}

impl Miss {
    /// Misses that share one download, which starts when one of them is awaited.
    pub fn together(store: &Arc<Store>, split: &Split, columns: &[usize]) -> Result<Vec<Arc<Self>>> {
        let ranges = columns.iter().map(|&column| Ok(split.stored(column)?.decoder.ranges(split.group).collect()));
        let ranges: Vec<Vec<_>> = ranges.collect::<Result<_>>()?;
        let (store, file) = (Arc::clone(store), Arc::clone(&split.file));
        let download = async move {
            let mut parts = file.read(&store, &ranges.concat()).await?.into_iter();
            Ok(ranges.iter().map(|leaves| parts.by_ref().take(leaves.len()).collect()).collect())
        };
        let download = download.boxed().shared();
        let miss = |(part, &column)| {
            Arc::new(Self { split: split.clone(), column, download: download.clone(), part, values: OnceLock::new() })
        };
        Ok(columns.iter().enumerate().map(miss).collect())
    }

    pub async fn arrival(&self) -> Result<()> {
        self.download.clone().await.map(drop)
    }

    /// Decodes the bytes, which have arrived, and caches the values if there is a `filler`. Only the first call works.
    pub fn values(&self, filler: Option<&Filler>) -> Result<Stored> {
        let once = || match filler {
            Some(filler) => {
                let key = self.split.key(self.split.stored(self.column)?);
                // A panic would leave the miss pending for ever, and end the thread that fills in the background.
                let fill = || self.decode().and_then(|vector| filler.cache.insert(key, encode(&vector)?).chunk());
                let chunk = guard(fill, |panic| Error::internal(format!("could not cache a column: {panic}")));
                filler.pending.lock().remove(&key);
                chunk.inspect(|chunk| self.split.measure(self.column, chunk, &filler.cache)).map(Stored::Encoded)
            }
            None => Ok(Stored::Plain(self.decode()?, Bounds::UNKNOWN)),
        };
        // Other queries may share this, and a destructor may be the caller, so it is never interrupted.
        self.values.get_or_init(|| Interrupt::default().scope(once)?).clone()
    }

    fn decode(&self) -> Result<Vector> {
        let parts = self.download.peek().ok_or_else(interrupted)?.as_ref().map_err(Error::clone)?;
        let shape = &self.split.file.layout.schema.columns[self.column].shape;
        self.split.stored(self.column)?.decoder.decode(self.split.group, &parts[self.part], shape)
    }

    fn size(&self) -> usize {
        self.split.stored_bytes(&[self.column])
    }
}

/// The cache, and the misses that are on their way into it.
pub(crate) struct Filler {
    pub(crate) cache: Cache,
    pending: Mutex<FxHashMap<Key, Arc<Miss>>>,
    background: mpsc::Sender<Arc<Miss>>,
    backlog: AtomicUsize,
    pub(super) warmer: Warmer,
}

impl Filler {
    pub fn start(cache: Cache) -> Result<Arc<Self>> {
        let (background, unwanted) = mpsc::channel::<Arc<Miss>>();
        let (warmer, warm) = Warmer::new();
        let filler =
            Arc::new(Self { cache, pending: Mutex::default(), background, backlog: AtomicUsize::new(0), warmer });
        let fill = move |weak: Weak<Self>| {
            for miss in unwanted {
                let Some(filler) = Weak::upgrade(&weak) else { return };
                filler.finish(&miss);
                filler.backlog.fetch_sub(miss.size(), Relaxed);
            }
        };
        filler.spawn("tarn-fill", fill)?;
        filler.spawn("tarn-warm", warm)?;
        Ok(filler)
    }

    fn spawn(self: &Arc<Self>, name: &str, work: impl FnOnce(Weak<Self>) + Send + 'static) -> Result<()> {
        let weak = Arc::downgrade(self);
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || work(weak));
        thread.map(drop).map_err(|error| Error::internal(format!("could not start a thread: {error}")))
    }

    /// Gives each of `columns` a miss that is already pending, or an entry that one has just become, or a new miss.
    pub(super) fn claim(&self, store: &Arc<Store>, split: &Split, columns: &[usize]) -> Result<Vec<Input>> {
        let keys = split.keys(columns)?;
        let mut pending = self.pending.lock();
        let found = match self.cache.lookup(&keys) {
            Lookup::Ready(found) => found,
            Lookup::Reading(_) => vec![None; keys.len()],
        };
        let hits: Vec<_> = found.iter().map(|entry| entry.as_ref()?.chunk().ok()).collect();
        let new = (0..keys.len()).filter(|&i| hits[i].is_none() && !pending.contains_key(&keys[i]));
        let (new_keys, new_columns): (Vec<Key>, Vec<usize>) = new.map(|i| (keys[i], columns[i])).unzip();
        pending.extend(new_keys.into_iter().zip(Miss::together(store, split, &new_columns)?));
        let input = |(hit, key): (Option<_>, _)| hit.map_or_else(|| Input::Miss(Arc::clone(&pending[key])), Input::Hit);
        Ok(hits.into_iter().zip(&keys).map(input).collect())
    }

    /// Sees to it that a miss is cached, though its reader has no more use for it.
    pub(super) fn adopt(&self, miss: &Arc<Miss>) {
        if miss.values.get().is_some() {
            return;
        }
        let has_arrived = matches!(miss.download.peek(), Some(Ok(_)));
        if has_arrived && self.backlog.load(Relaxed) < BACKLOG_BYTES.bytes() {
            self.backlog.fetch_add(miss.size(), Relaxed);
            if self.background.send(Arc::clone(miss)).is_ok() {
                return;
            }
        }
        self.finish(miss);
    }

    /// A failure is left for the query that needs the values to find.
    fn finish(&self, miss: &Miss) {
        let _ = miss.values(Some(self));
    }

    /// Blocks until all that has been asked of the store is in the cache's files.
    pub fn flush(&self) {
        self.warmer.flush();
        let pending: Vec<Arc<Miss>> = self.pending.lock().values().cloned().collect();
        for miss in pending {
            let _ = futures::executor::block_on(miss.arrival());
            self.finish(&miss);
        }
        self.cache.flush();
    }
}
