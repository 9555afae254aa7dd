//! A sink that keeps every row, in memory or else on disk, for build sides, sorts and shared subplans.

mod pins;
mod rows;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tarn_expr::Expr;
use tarn_planner::physical::Node;
use tarn_types::{BATCH_ROWS, Batch, Error, Result};

pub use pins::detached;
pub use rows::{Columns, Rows};

use crate::memory::{Account, Reservation};
use crate::pipeline::{Downstream, Sink, Writer, map};
use crate::query::Query;
use crate::run::run_exprs;
use crate::spill::{SpillFile, slot_bytes};
use pins::Pins;
use rows::Piece;

/// A good size for the morsels of rows that were kept.
pub const MORSEL_ROWS: usize = 16 * BATCH_ROWS;

/// Runs `input` to its end, and keeps the values of `exprs`.
pub async fn rows(query: &Arc<Query>, input: &Node, exprs: Vec<Expr>, purpose: &'static str) -> Result<Rows> {
    let collector = Collector::new(query, purpose);
    run_exprs(query, input, exprs.clone(), &Downstream::new(query, collector.clone())).await?;
    Ok(collector.rows(query, exprs))
}

/// As [`rows`], but gives up as soon as there are more than `most`.
pub async fn few_rows(query: &Arc<Query>, input: &Node, exprs: Vec<Expr>, most: usize) -> Result<Option<Rows>> {
    let (collector, count) = (Collector::new(query, "the smaller side of a join"), Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&count);
    let counter = move || {
        let count = Arc::clone(&counted);
        map(move |batch| match count.fetch_add(batch.rows(), Relaxed) + batch.rows() > most {
            true => Err(Error::internal("too many rows")),
            false => Ok(batch),
        })
    };
    let outcome =
        run_exprs(query, input, exprs.clone(), &Downstream::new(query, collector.clone()).behind(counter)).await;
    if count.load(Relaxed) > most { Ok(None) } else { outcome.map(|()| Some(collector.rows(query, exprs))) }
}

pub struct Collector {
    account: Account,
    /// Whether it keeps rows in memory while it may.
    holds: bool,
    file: Arc<SpillFile>,
    collected: Mutex<Collected>,
}

struct Collected {
    /// With the numbers of their morsels.
    pieces: Vec<(u64, Piece)>,
    pins: Pins,
    memory: Reservation,
}

impl Collected {
    fn new(memory: Reservation) -> Self {
        Self { pieces: Vec::new(), pins: Pins::default(), memory }
    }
}

impl Collector {
    pub fn new(query: &Query, purpose: &'static str) -> Arc<Self> {
        Self::holding(query, purpose, true)
    }

    /// A collector that leaves the node's memory to other work.
    pub fn on_disk(query: &Query, purpose: &'static str) -> Arc<Self> {
        Self::holding(query, purpose, false)
    }

    pub fn holding(query: &Query, purpose: &'static str, holds: bool) -> Arc<Self> {
        let collected = Mutex::new(Collected::new(query.pool.reservation(purpose)));
        Arc::new(Self { account: query.pool.clone(), holds, file: SpillFile::new(&query.pool), collected })
    }

    pub fn is_empty(&self) -> bool {
        self.collected.lock().pieces.is_empty()
    }

    pub fn add(&self, morsel: u64, batch: Batch) -> Result<()> {
        let batch = batch.compact();
        if batch.len == 0 || batch.len > BATCH_ROWS {
            return batch.into_slices().try_for_each(|slice| self.add(morsel, slice));
        }
        let refused = if self.holds { self.hold(morsel, batch).err() } else { Some(batch) };
        if let Some(batch) = refused {
            let stored = self.file.append(&batch)?;
            self.collected.lock().pieces.push((morsel, Piece::Stored(stored)));
        }
        Ok(())
    }

    /// Gives the batch back if there is no room for it.
    fn hold(&self, morsel: u64, mut batch: Batch) -> Result<(), Batch> {
        /// What a vector costs beside its rows.
        const VECTOR_BYTES: usize = 192;
        let slots = slot_bytes(&batch);
        let (mut used, own) = (batch.bytes().max(slots), slots + VECTOR_BYTES * batch.columns.len());
        let mut collected = self.collected.lock();
        let mut claim = collected.pins.claim(&batch, used - slots);
        if collected.pins.is_wasteful(&claim, || self.account.allowance() / 8) {
            drop(collected);
            if !self.account.has_room(used) {
                return Err(batch);
            }
            claim.columns.iter().for_each(|&column| batch.columns[column] = detached(&batch.columns[column]));
            used = batch.bytes().max(slots);
            collected = self.collected.lock();
            claim = collected.pins.claim(&batch, used - slots);
        }
        if !collected.memory.try_grow(own + claim.bytes) {
            return Err(batch);
        }
        collected.pins.add(claim);
        collected.pieces.push((morsel, Piece::Held { batch, bytes: used }));
        Ok(())
    }

    /// Takes out what has been collected, which is the values of `exprs`.
    pub fn rows(&self, query: &Query, exprs: Vec<Expr>) -> Rows {
        let collected = &mut *self.collected.lock();
        let empty = Collected::new(query.pool.reservation(collected.memory.purpose));
        let Collected { mut pieces, memory, .. } = std::mem::replace(collected, empty);
        pieces.sort_by_key(|(morsel, _)| *morsel);
        Rows::new(exprs, pieces.into_iter().map(|(_, piece)| piece), memory)
    }
}

impl Sink for Collector {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self))
    }
}

impl Writer for Arc<Collector> {
    fn write(&mut self, morsel: u64, batch: Batch) -> Result<()> {
        self.add(morsel, batch)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
