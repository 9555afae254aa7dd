//! A window whose rows do not fit in memory, or that has a partition too large for one step of one worker. The rows are
//! sorted, to disk if need be, and cut into blocks, each of which is a morsel.
//!
//! A block of a larger partition is evaluated beside the neighbours that its offsets reach. Of the blocks that all its
//! frames cover wholly, an aggregate needs only their states, and any other function a few rows at their ends.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tarn_expr::{AggregateCall, Before, Bound, Exclusion, Expr, Frame, InputOrder, Reads, Spans};
use tarn_expr::{WindowCall, WindowFunction, WindowKind, WindowRows};
use tarn_types::{Batch, Error, Flat, Result, SqlState, Value, Vector};

use super::blocks::{Blocks, Level};
use super::frames::{Framing, is_zero};
use super::{PURPOSE, Window, aggregate};
use crate::collect::{Collector, MORSEL_ROWS, Rows};
use crate::keys::integer_range;
use crate::memory::Reservation;
use crate::pipeline::{Batches, Downstream};
use crate::project::ids;
use crate::query::Query;
use crate::sort::{self, Sorting};
use crate::spill::fewest_rows;

/// The most rows to evaluate at once, while there is memory for more.
pub fn most_at_once(query: &Query, calls: &[WindowCall]) -> usize {
    match calls.iter().all(is_local) {
        true if query.steps.full_batches => 16 * MORSEL_ROWS,
        true => 8,
        false => usize::MAX,
    }
}

/// Whether the work for a block is in proportion to the block, however large its partition is.
fn is_local(call: &WindowCall) -> bool {
    let is_near = |offset: &Expr| match offset.as_literal() {
        Some(&Value::I32(rows)) => rows.unsigned_abs() as usize <= MORSEL_ROWS,
        Some(&Value::I64(rows)) => rows.unsigned_abs() <= MORSEL_ROWS as u64,
        _ => false,
    };
    let is_local_bound = |bound: &Bound| level(bound).is_some() || matches!(bound, Bound::Rows(rows) if is_near(rows));
    let has_local_frame = is_local_bound(&call.frame.start)
        && is_local_bound(&call.frame.end)
        && matches!(call.frame.exclusion, Exclusion::NoOthers | Exclusion::CurrentRow);
    match &call.kind {
        WindowKind::Aggregate(call) => has_local_frame && call.function.input_order == InputOrder::Unordered,
        WindowKind::Function { function, args, .. } => match function.reads {
            Reads::Places => true,
            Reads::Earlier | Reads::Later => args.get(1).is_none_or(is_near),
            Reads::Frame => has_local_frame && args.get(1).is_none_or(is_near),
        },
    }
}

pub async fn run(query: &Query, window: Arc<Window>, rows: Rows, downstream: &Downstream) -> Result<()> {
    /// A task may hold several blocks of up to two stretches, twice over.
    const STRETCHES_PER_TASK: usize = 16;
    let rows = Arc::new(sorted(query, &window, rows).await?);
    let room = query.pool.allowance() / query.scheduler.threads() / STRETCHES_PER_TASK;
    let stretch = (room / (rows.row_bytes() + Window::BYTES_PER_ROW)).min(MORSEL_ROWS).max(fewest_rows(rows.len()));
    let blocks = Blocks::new(query, &window, &rows, stretch).await?;
    let (count, sorted) = (blocks.len(), Arc::new(Sorted { window, rows, blocks }));
    let states = sorted.states(query).await?;
    downstream.drain_parts(query, count, move |block| sorted.morsel(block, &states)).await
}

async fn sorted(query: &Query, window: &Window, rows: Rows) -> Result<Rows> {
    let fits = rows.fit(query, Window::working_bytes(rows.row_bytes()));
    if window.keys.is_empty() {
        return if fits { Ok(rows) } else { rows.evict(query).await };
    }
    let (sorted, exprs) = (Collector::holding(query, PURPOSE, fits), rows.exprs.clone());
    let sorting = Sorting::by(&window.keys, exprs.len());
    sort::send(query, rows, sorting, &Downstream::new(query, sorted.clone())).await?;
    Ok(sorted.rows(query, exprs))
}

struct Sorted {
    window: Arc<Window>,
    rows: Arc<Rows>,
    blocks: Blocks,
}

struct States {
    /// For each call that can use them, its aggregate's partial states, a row for each block.
    by_call: Vec<Vec<Flat>>,
    _memory: Arc<Mutex<Reservation>>,
}

/// Some rows of one partition, in the window's layout.
struct Loaded {
    rows: Batch,
    partitions: Spans,
    peers: Spans,
    _memory: Reservation,
}

/// A block among the neighbours that its frames begin and end in.
struct Framed {
    loaded: Loaded,
    /// Which of the loaded rows are the block's.
    own: Range<usize>,
    /// For all the loaded rows, though only the block's are right.
    frames: Vec<Spans>,
    /// The blocks before and after the loaded ones that are in all of the block's frames.
    outside: [Range<usize>; 2],
}

/// How far a bound goes, if that is the same for all the rows of a block.
fn level(bound: &Bound) -> Option<Level> {
    match bound {
        Bound::Unbounded => Some(Level::Partition),
        Bound::Groups(offset) if is_zero(offset) => Some(Level::Peers),
        _ => None,
    }
}

impl Sorted {
    async fn states(self: &Arc<Self>, query: &Query) -> Result<States> {
        let sorted = Arc::clone(self);
        let of_block = move |block: usize| {
            let Self { window, blocks, .. } = &*sorted;
            let is_needed = !blocks.is_whole_partitions(block);
            let loaded = is_needed.then(|| sorted.load(blocks.rows(&(block..block + 1)))).transpose()?;
            let state = |call: &WindowCall| match &call.kind {
                WindowKind::Aggregate(own) if level(&call.frame.start).or(level(&call.frame.end)).is_some() => {
                    aggregate::state(own, loaded.as_ref().map(|it| &it.rows), &ids(&window.layout), &window.context)
                }
                _ => Ok(Vec::new()),
            };
            let states: Vec<Vec<Flat>> = window.calls.iter().map(state).collect::<Result<_>>()?;
            Ok(states.into_iter().map(|state| Batch::new(state.into_iter().map(Vector::Flat).collect(), 1)).collect())
        };
        let memory = Arc::new(Mutex::new(query.pool.reservation(PURPOSE)));
        let paying = Arc::clone(&memory);
        let paid = move |block| {
            let states: Vec<Batch> = of_block(block)?;
            paying.lock().grow(states.iter().map(Batch::bytes).sum()).map(|()| states)
        };
        let by_block = query.try_map(self.blocks.len(), self.rows.len(), paid).await?;
        let of_call = |call: usize| {
            let all = Batch::concat(&by_block.iter().map(|states| states[call].clone()).collect::<Vec<_>>());
            all.columns.into_iter().map(Vector::into_flat).collect()
        };
        Ok(States { by_call: (0..self.window.calls.len()).map(of_call).collect(), _memory: memory })
    }

    fn morsel(&self, block: usize, states: &States) -> Result<Batches> {
        let range = self.blocks.rows(&(block..block + 1));
        if self.blocks.is_whole_partitions(block) {
            return self.window.morsel(self.rows.read(range)?);
        }
        let own = self.load(range)?;
        let mut rows = own.rows.clone();
        for (call, states) in self.window.calls.iter().zip(&states.by_call) {
            let result = match &call.kind {
                WindowKind::Aggregate(aggregate) => self.aggregate(block, aggregate, &call.frame, states),
                WindowKind::Function { function, args, .. } => match function.reads {
                    Reads::Places => self.places(block, &own, function, args),
                    Reads::Earlier => self.shifted(block, &own, (function, args), -1),
                    Reads::Later => self.shifted(block, &own, (function, args), 1),
                    Reads::Frame => self.picked(block, &own, (function, args), &call.frame),
                },
            };
            rows.columns.push(result?.into());
        }
        Ok(Box::new(rows.into_slices().inspect(move |_| _ = &own)))
    }

    fn load(&self, range: Range<usize>) -> Result<Loaded> {
        let mut memory = self.window.pool.reservation(PURPOSE);
        memory.grow(range.len() * (2 * self.rows.row_bytes() + Window::BYTES_PER_ROW))?;
        let rows = self.rows.read(range)?;
        let (partitions, peers) = self.window.spans(&rows);
        Ok(Loaded { rows: self.window.inputs(&rows), partitions, peers, _memory: memory })
    }

    fn arguments(&self, args: &[Expr], rows: &Batch) -> Result<Vec<Flat>> {
        args.iter().map(|arg| self.window.values(arg, rows)).collect()
    }

    /// The least and greatest of the second argument, which counts rows, and is 1 where there is none.
    fn counts(&self, args: &[Expr], own: &Loaded) -> Result<(i64, i64)> {
        let counts = args.get(1).map(|count| self.window.values(count, &own.rows)).transpose()?;
        Ok(counts.as_ref().and_then(integer_range).unwrap_or((1, 1)))
    }

    fn places(&self, block: usize, own: &Loaded, function: &WindowFunction, args: &[Expr]) -> Result<Flat> {
        let blocks = self.blocks.around(block, Level::Partition);
        let (partition, len) = (self.blocks.rows(&blocks), own.rows.len);
        let size = u32::try_from(partition.len()).map_err(|_| {
            let message = format!("a window's partition cannot hold {} rows", partition.len());
            Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
        })?;
        let earlier = blocks.start..block;
        let before =
            Before { rows: self.blocks.rows(&earlier).len() as u32, groups: self.blocks.groups(&earlier) as u32 };
        let mut peers = own.peers.clone();
        peers.starts.iter_mut().chain(&mut peers.ends).for_each(|position| *position += before.rows);
        let group = self.blocks.around(block, Level::Peers);
        if group.len() > 1 {
            let rows = self.blocks.rows(&group);
            peers.starts.fill((rows.start - partition.start) as u32);
            peers.ends.fill((rows.end - partition.start) as u32);
        }
        let partitions = Spans { starts: vec![0; len], ends: vec![size; len] };
        let args = self.arguments(args, &self.load(partition.start..partition.start + 1)?.rows)?;
        (function.evaluate)(&WindowRows { partitions: &partitions, peers: &peers, frames: &Vec::new, before }, &args)
    }

    fn shifted(&self, block: usize, own: &Loaded, call: (&WindowFunction, &[Expr]), direction: i64) -> Result<Flat> {
        let partition = self.blocks.rows(&self.blocks.around(block, Level::Partition));
        let (rows, (least, most)) = (self.blocks.rows(&(block..block + 1)), self.counts(call.1, own)?);
        let (a, b) = ((least * direction) as isize, (most * direction) as isize);
        let start = rows.start.saturating_add_signed(a.min(b).min(0)).max(partition.start);
        let loaded = self.load(start..rows.end.saturating_add_signed(a.max(b).max(0)).min(partition.end))?;
        let Loaded { partitions, peers, .. } = &loaded;
        let places = WindowRows { partitions, peers, frames: &Vec::new, before: Before::default() };
        let results = (call.0.evaluate)(&places, &self.arguments(call.1, &loaded.rows)?)?;
        Ok(results.slice(rows.start - start, rows.len()))
    }

    /// Takes in neighbours until no offset leads out of them.
    fn framed(&self, block: usize, frame: &Frame) -> Result<Framed> {
        let (partition, rows) = (self.blocks.around(block, Level::Partition), self.blocks.rows(&(block..block + 1)));
        let excludes_peers = matches!(frame.exclusion, Exclusion::Group | Exclusion::Ties);
        let mut blocks = self.blocks.around(block, if excludes_peers { Level::Peers } else { Level::Row });
        loop {
            let range = self.blocks.rows(&blocks);
            let (own, loaded) = (rows.start - range.start..rows.end - range.start, self.load(range)?);
            let evaluate = |expr: &Expr| self.window.values(expr, &loaded.rows);
            let framing =
                Framing::new(frame, &loaded.partitions, &loaded.peers, self.window.order().first(), &evaluate)?;
            let [back, forth] = framing.offsets_at_ends(&own).map(|is_at_end| usize::from(is_at_end) * blocks.len());
            let wider = blocks.start.saturating_sub(back).max(partition.start)..partition.end.min(blocks.end + forth);
            if wider == blocks {
                let reach = |bound| self.blocks.around(block, level(bound).unwrap_or(Level::Row));
                let outside = [reach(&frame.start).start..blocks.start, blocks.end..reach(&frame.end).end];
                return Ok(Framed { frames: framing.frames(), own, loaded, outside });
            }
            blocks = wider;
        }
    }

    fn aggregate(&self, block: usize, call: &AggregateCall, frame: &Frame, states: &[Flat]) -> Result<Flat> {
        let Framed { loaded, own, frames, outside } = self.framed(block, frame)?;
        let own = |it: &Spans| Spans { starts: it.starts[own.clone()].to_vec(), ends: it.ends[own.clone()].to_vec() };
        let outside = outside.map(|blocks| {
            (!blocks.is_empty()).then(|| states.iter().map(|state| state.slice(blocks.start, blocks.len())).collect())
        });
        let (layout, context) = (ids(&self.window.layout), &self.window.context);
        aggregate::over_frames(call, (&loaded.rows, &layout), frames.iter().map(own).collect(), outside, context)
    }

    /// The ends of what lies outside are put after the loaded rows, and become more pieces of each frame.
    fn picked(&self, block: usize, own: &Loaded, call: (&WindowFunction, &[Expr]), frame: &Frame) -> Result<Flat> {
        let deepest = self.counts(call.1, own)?.1.max(1) as usize;
        let Framed { loaded, own, mut frames, outside } = self.framed(block, frame)?;
        let (mut len, mut parts) = (loaded.rows.len, vec![loaded]);
        let mut pieces = [0..0, 0..0];
        for (piece, blocks) in pieces.iter_mut().zip(outside).filter(|(_, blocks)| !blocks.is_empty()) {
            let (rows, start) = (self.blocks.rows(&blocks), len);
            let head = rows.start..rows.end.min(rows.start + deepest);
            for end in [head.clone(), head.end.max(rows.end - 1)..rows.end].into_iter().filter(|end| !end.is_empty()) {
                len += end.len();
                parts.push(self.load(end)?);
            }
            *piece = start as u32..len as u32;
        }
        frames.iter_mut().flat_map(|piece| [&mut piece.starts, &mut piece.ends]).for_each(|list| list.resize(len, 0));
        let for_all = |rows: &Range<u32>| Spans { starts: vec![rows.start; len], ends: vec![rows.end; len] };
        frames.insert(0, for_all(&pieces[0]));
        frames.push(for_all(&pieces[1]));
        let (rows, all) =
            (Batch::concat(&parts.iter().map(|it| it.rows.clone()).collect::<Vec<_>>()), for_all(&(0..len as u32)));
        let places =
            WindowRows { partitions: &all, peers: &all, frames: &|| frames.clone(), before: Before::default() };
        Ok((call.0.evaluate)(&places, &self.arguments(call.1, &rows)?)?.slice(own.start, own.len()))
    }
}
