//! A sink that keeps every row, for build sides, sorts and shared subplans.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tarn_expr::Expr;
use tarn_planner::physical::Node;
use tarn_types::{BATCH_ROWS, Batch, Error, Flat, Result, SqlState, Vector};

use crate::memory::Reservation;
use crate::pipeline::{Downstream, Sink, Writer, map};
use crate::project::{inputs, project};
use crate::query::Query;
use crate::run::run_exprs;

/// A good size for the morsels of rows that were kept.
pub const MORSEL_ROWS: usize = 16 * BATCH_ROWS;

/// Batches without position lists, in order.
pub struct Rows {
    /// What each column holds.
    pub exprs: Vec<Expr>,
    pub batches: Vec<Batch>,
    pub memory: Reservation,
}

/// All the rows of an input as one batch, whose rows can be named by a `u32`.
pub struct Columns {
    pub batch: Batch,
    pub memory: Reservation,
}

impl Columns {
    pub fn batch(&self) -> Batch {
        self.batch.clone()
    }
}

/// Runs `input` to its end, and keeps the values of `exprs`.
pub async fn rows(query: &Arc<Query>, input: &Node, exprs: Vec<Expr>, purpose: &'static str) -> Result<Rows> {
    let collector = Collector::new(query, purpose);
    run_exprs(query, input, exprs.clone(), &Downstream::new(query, collector.clone())).await?;
    Ok(collector.rows(query, exprs))
}

/// As [`rows`], joined into one batch.
pub async fn columns(query: &Arc<Query>, input: &Node, exprs: Vec<Expr>, purpose: &'static str) -> Result<Columns> {
    rows(query, input, exprs, purpose).await?.into_columns(query).await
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

impl Rows {
    pub fn len(&self) -> usize {
        self.batches.iter().map(|batch| batch.len).sum()
    }

    /// Sends the values of `exprs` downstream, in morsels of about `morsel_rows`. What was kept must be plain columns.
    pub async fn send(
        self: Arc<Self>,
        query: &Query,
        exprs: Vec<Expr>,
        morsel_rows: usize,
        downstream: &Downstream,
    ) -> Result<()> {
        let downstream = project(query, &inputs(&self.exprs), exprs, downstream);
        // Each piece of a morsel is a batch's index, and the start and length of some of its rows.
        let (mut morsels, mut room) = (Vec::<Vec<_>>::new(), 0_usize);
        for (index, batch) in self.batches.iter().enumerate() {
            for start in (0..batch.len).step_by(morsel_rows) {
                let len = morsel_rows.min(batch.len - start);
                match morsels.last_mut().filter(|_| room > 0) {
                    Some(pieces) => pieces.push((index, start, len)),
                    None => {
                        morsels.push(vec![(index, start, len)]);
                        room = morsel_rows;
                    }
                }
                room = room.saturating_sub(len);
            }
        }
        let count = morsels.len();
        let morsel = move |morsel: usize| {
            let (rows, pieces) = (Arc::clone(&self), morsels[morsel].clone().into_iter());
            Ok(Box::new(pieces.map(move |(index, start, len)| rows.batches[index].slice(start, len))) as _)
        };
        downstream.drain_parts(query, count, morsel).await
    }

    pub async fn into_columns(self, query: &Query) -> Result<Columns> {
        let len = self.len();
        let Self { exprs, batches, memory } = self;
        if len >= u32::MAX as usize {
            return Err(Error::new(
                SqlState::PROGRAM_LIMIT_EXCEEDED,
                format!("{} cannot hold {len} rows", memory.purpose),
            ));
        }
        if batches.is_empty() {
            let empty = exprs.iter().map(|expr| Flat::null(expr.ty.narrowest(), 0).into()).collect();
            return Ok(Columns { batch: Batch::new(empty, 0), memory });
        }
        // Until the batches are dropped, their slots exist twice.
        let mut copy = query.pool.reservation(memory.purpose);
        copy.grow(len * exprs.len() * size_of::<u64>())?;
        let concat =
            move |index: usize| Vector::concat(&batches.iter().map(|batch| &batch.columns[index]).collect::<Vec<_>>());
        let columns = query.map(exprs.len(), len, concat).await?;
        Ok(Columns { batch: Batch::new(columns, len), memory })
    }
}

/// Batches with the numbers of their morsels.
pub struct Collector(Mutex<(Vec<(u64, Batch)>, Reservation)>);

impl Collector {
    pub fn new(query: &Query, purpose: &'static str) -> Arc<Self> {
        Arc::new(Self(Mutex::new((Vec::new(), query.pool.reservation(purpose)))))
    }

    /// Takes out what has been collected, which is the values of `exprs`.
    pub fn rows(&self, query: &Query, exprs: Vec<Expr>) -> Rows {
        let collected = &mut *self.0.lock();
        let empty = (Vec::new(), query.pool.reservation(collected.1.purpose));
        let (mut batches, memory) = std::mem::replace(collected, empty);
        batches.sort_by_key(|(morsel, _)| *morsel);
        Rows { exprs, batches: batches.into_iter().map(|(_, batch)| batch).collect(), memory }
    }
}

impl Sink for Collector {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self))
    }
}

impl Writer for Arc<Collector> {
    fn write(&mut self, morsel: u64, batch: Batch) -> Result<()> {
        let batch = batch.compact();
        let bytes = batch.bytes();
        let (batches, memory) = &mut *self.0.lock();
        memory.grow(bytes)?;
        batches.push((morsel, batch));
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
