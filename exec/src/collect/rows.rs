//! Rows that were kept. Any range of them can be read, wherever it is.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tarn_expr::Expr;
use tarn_types::{Batch, Error, Flat, Result, SqlState, Vector};

use crate::memory::Reservation;
use crate::pipeline::Downstream;
use crate::project::{inputs, project};
use crate::query::Query;
use crate::spill::{SpillFile, Stored, slot_width};

/// A batch without a position list.
pub enum Piece {
    Held { batch: Batch, bytes: usize },
    Stored(Stored),
}

impl Piece {
    fn read(&self) -> Result<Batch> {
        match self {
            Self::Held { batch, .. } => Ok(batch.clone()),
            Self::Stored(stored) => stored.read(),
        }
    }
}

pub struct Rows {
    /// What each column holds.
    pub exprs: Vec<Expr>,
    pieces: Vec<Piece>,
    /// The first row of each piece, and then the number of rows.
    starts: Vec<usize>,
    held_bytes: usize,
    stored_bytes: usize,
    memory: Reservation,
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

impl Rows {
    pub(super) fn new(exprs: Vec<Expr>, pieces: impl Iterator<Item = Piece>, memory: Reservation) -> Self {
        let mut all = Self { exprs, pieces: Vec::new(), starts: vec![0], held_bytes: 0, stored_bytes: 0, memory };
        for piece in pieces {
            let (rows, total, bytes) = match &piece {
                Piece::Held { batch, bytes } => (batch.len, &mut all.held_bytes, *bytes),
                Piece::Stored(stored) => (stored.rows, &mut all.stored_bytes, stored.bytes),
            };
            *total += bytes;
            if rows > 0 {
                all.starts.push(all.len() + rows);
                all.pieces.push(piece);
            }
        }
        all
    }

    /// `memory` pays for the batches, unless somebody else does.
    pub fn held(exprs: Vec<Expr>, batches: Vec<Batch>, memory: Reservation) -> Self {
        Self::new(exprs, batches.into_iter().map(|batch| Piece::Held { bytes: batch.bytes(), batch }), memory)
    }

    /// `memory` is empty, and will pay for them if they are loaded.
    pub fn stored(exprs: Vec<Expr>, batches: Vec<Stored>, memory: Reservation) -> Self {
        Self::new(exprs, batches.into_iter().map(Piece::Stored), memory)
    }

    pub fn len(&self) -> usize {
        self.starts[self.pieces.len()]
    }

    pub fn purpose(&self) -> &'static str {
        self.memory.purpose
    }

    /// About what a row takes in memory.
    pub fn row_bytes(&self) -> usize {
        (self.held_bytes + self.stored_bytes).div_ceil(self.len().max(1)).max(1)
    }

    pub fn is_spilled(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Stored(_)))
    }

    /// Whether the node has room for all the rows, and for so many more bytes beside each.
    pub fn fit(&self, query: &Query, more_per_row: usize) -> bool {
        self.len() == 0 || query.pool.has_room(self.stored_bytes + self.len() * more_per_row)
    }

    /// The rows in runs of `len`.
    pub fn ranges(&self, len: usize) -> Vec<Range<usize>> {
        (0..self.len()).step_by(len).map(|start| start..self.len().min(start + len)).collect()
    }

    /// Some of the rows, each batch read only when it is asked for.
    pub fn batches(self: &Arc<Self>, range: Range<usize>) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        let first = self.starts.partition_point(|&start| start <= range.start) - 1;
        let (rows, end) = (Arc::clone(self), self.starts.partition_point(|&start| start < range.end));
        (first..end).map(move |index| {
            let (batch, start) = (rows.pieces[index].read()?, rows.starts[index]);
            let (from, to) = (range.start.saturating_sub(start), batch.len.min(range.end - start));
            Ok(if to - from == batch.len { batch } else { batch.slice(from, to - from) })
        })
    }

    /// At least one of the rows, as one batch.
    pub fn read(self: &Arc<Self>, range: Range<usize>) -> Result<Batch> {
        Ok(Batch::concat(&self.batches(range).collect::<Result<Vec<_>>>()?))
    }

    /// Sends the values of `exprs` downstream, in morsels of `morsel_rows`. What was kept must be plain columns.
    pub async fn send(
        self: Arc<Self>,
        query: &Query,
        exprs: Vec<Expr>,
        morsel_rows: usize,
        downstream: &Downstream,
    ) -> Result<()> {
        let (downstream, len) = (project(query, &inputs(&self.exprs), exprs, downstream), self.len());
        let morsel = move |number: usize| {
            Ok(Box::new(self.batches(number * morsel_rows..len.min((number + 1) * morsel_rows))) as _)
        };
        downstream.try_drain_parts(query, len.div_ceil(morsel_rows), morsel).await
    }

    /// The same rows, all on disk.
    pub async fn evict(self, query: &Query) -> Result<Self> {
        let (len, file) = (self.len(), SpillFile::new(&query.pool));
        let Self { exprs, pieces, memory, .. } = self;
        let count = pieces.len();
        let store = move |index: usize| match &pieces[index] {
            Piece::Held { batch, .. } => file.append(batch),
            Piece::Stored(stored) => Ok(stored.clone()),
        };
        Ok(Self::stored(exprs, query.try_map(count, len, store).await?, query.pool.reservation(memory.purpose)))
    }

    /// Brings the rows into memory, whether or not they fit the query's share of it.
    pub async fn into_columns(self, query: &Query) -> Result<Columns> {
        let (len, is_spilled) = (self.len(), self.is_spilled());
        let Self { exprs, pieces, mut memory, stored_bytes, .. } = self;
        if len >= u32::MAX as usize {
            return Err(Error::new(
                SqlState::PROGRAM_LIMIT_EXCEEDED,
                format!("{} cannot hold {len} rows", memory.purpose),
            ));
        }
        if len == 0 {
            let empty = exprs.iter().map(|expr| Flat::null(expr.ty.narrowest(), 0).into()).collect();
            return Ok(Columns { batch: Batch::new(empty, 0), memory });
        }
        memory.grow(stored_bytes)?;
        let (count, rows_to_read) = (pieces.len(), if is_spilled { len } else { 0 });
        let mut columns: Vec<Vec<Vector>> = exprs.iter().map(|_| Vec::with_capacity(count)).collect();
        for batch in query.try_map(count, rows_to_read, move |index| pieces[index].read()).await? {
            columns.iter_mut().zip(batch.columns).for_each(|(parts, part)| parts.push(part));
        }
        // The slots of a column exist twice while a worker joins it up.
        let widths = columns.iter().take(query.scheduler.threads()).map(|parts| slot_width(parts[0].base().physical()));
        let mut copy = query.pool.reservation(memory.purpose);
        copy.grow(len * widths.sum::<usize>())?;
        let columns = Mutex::new(columns);
        let concat = move |index: usize| {
            let parts = std::mem::take(&mut columns.lock()[index]);
            Vector::concat(&parts.iter().collect::<Vec<_>>())
        };
        Ok(Columns { batch: Batch::new(query.map(exprs.len(), len, concat).await?, len), memory })
    }
}
