//! Any aggregate over any frames, with nothing but its accumulator: each distinct frame is a group.
//!
//! Short frames are fed their rows. Long ones are fed the nodes of a segment tree of partial states, a level at a time,
//! from left to right, so an aggregate that cares about order sees its rows in order.

use std::sync::Arc;

use tarn_expr::{Accumulator, AggregateCall, ColumnId, Context, Evaluator, Groups, Predicate, Spans};
use tarn_types::interrupt::checkpoint;
use tarn_types::{BATCH_ROWS, Batch, Flat, Result, gather, positions};

use crate::aggregate::run_numbers;

/// The rows with only those that pass the call's filter active, and the arguments of those.
fn arguments(
    call: &AggregateCall,
    rows: &Batch,
    layout: &[ColumnId],
    context: &Arc<Context>,
) -> Result<(Batch, Vec<Flat>)> {
    let mut rows = rows.clone();
    Predicate::new(call.filter.as_slice(), layout, context).filter(&mut rows)?;
    let argument = |arg| Ok(Evaluator::new(arg, layout, context).evaluate(&rows)?.into_flat());
    let args = call.args.iter().map(argument).collect::<Result<_>>()?;
    Ok((rows, args))
}

/// The partial state of some rows, or of none.
pub fn state(
    call: &AggregateCall,
    rows: Option<&Batch>,
    layout: &[ColumnId],
    context: &Arc<Context>,
) -> Result<Vec<Flat>> {
    let mut accumulator = (call.function.accumulator)(call, context)?;
    accumulator.grow(1);
    if let Some(rows) = rows {
        let (rows, args) = arguments(call, rows, layout, context)?;
        accumulator.update(Groups::PerRow(&vec![0; rows.rows()]), &args)?;
    }
    Ok(accumulator.take_state())
}

/// A result for each of `frames`. `outside` are partial states of rows that every frame has before and after its own.
pub fn over_frames(
    call: &AggregateCall,
    (rows, layout): (&Batch, &[ColumnId]),
    mut frames: Vec<Spans>,
    outside: [Option<Vec<Flat>>; 2],
    context: &Arc<Context>,
) -> Result<Flat> {
    /// Feeding rows is cheaper than a tree until each is fed about so many times.
    const MOST_REPEATS: usize = 16;
    let (rows, args) = arguments(call, rows, layout, context)?;
    if let Some(passed) = &rows.positions {
        // Frames now count only the rows that passed.
        for position in frames.iter_mut().flat_map(|piece| piece.starts.iter_mut().chain(&mut piece.ends)) {
            *position = passed.partition_point(|row| row < position) as u32;
        }
    }

    let is_new = |row: usize| row == 0 || frames.iter().any(|piece| piece.get(row) != piece.get(row - 1));
    let is_new: Vec<u8> = (0..frames[0].starts.len()).map(|row| is_new(row).into()).collect();
    let distinct = positions::from_flags(&is_new);
    let frames: Vec<Spans> = frames
        .iter()
        .map(|it| Spans { starts: gather(&it.starts, &distinct), ends: gather(&it.ends, &distinct) })
        .collect();

    let accumulator = || (call.function.accumulator)(call, context);
    let mut results = accumulator()?;
    results.grow(distinct.len());
    let feed_outside = |results: &mut dyn Accumulator, states: &Vec<Flat>| {
        let mut all = accumulator()?;
        all.grow(1);
        all.merge(&vec![0; states.first().map_or(0, Flat::len)], states)?;
        let state: Vec<Flat> = all.take_state().iter().map(|state| state.repeat(distinct.len())).collect();
        results.merge(&(0..distinct.len() as u32).collect::<Vec<_>>(), &state)
    };
    outside[0].iter().try_for_each(|states| feed_outside(results.as_mut(), states))?;
    if frames.iter().flat_map(Spans::iter).map(|frame| frame.len()).sum::<usize>() <= rows.len * MOST_REPEATS {
        frames.iter().try_for_each(|piece| feed_rows(results.as_mut(), piece, &args))?;
    } else {
        let tree = Tree::new(accumulator()?.as_mut(), &args, rows.rows())?;
        frames.into_iter().try_for_each(|piece| tree.feed(results.as_mut(), piece))?;
    }
    outside[1].iter().try_for_each(|states| feed_outside(results.as_mut(), states))?;
    Ok(results.finish()?.take(&run_numbers(&is_new, 0)))
}

fn take(columns: &[Flat], rows: &[u32]) -> Vec<Flat> {
    checkpoint();
    columns.iter().map(|column| column.take(rows)).collect()
}

fn feed_rows(results: &mut dyn Accumulator, frames: &Spans, args: &[Flat]) -> Result<()> {
    let mut pairs = frames.iter().zip(0..).flat_map(|(frame, group)| frame.map(move |row| (row, group)));
    loop {
        let (rows, groups): (Vec<u32>, Vec<u32>) = pairs.by_ref().take(BATCH_ROWS).unzip();
        if rows.is_empty() {
            return Ok(());
        }
        results.update(Groups::PerRow(&groups), &take(args, &rows))?;
    }
}

/// For each level, the states of its nodes. Node `i` of a level stands for nodes `2i` and `2i + 1` of the one below.
struct Tree(Vec<Vec<Flat>>);

impl Tree {
    fn new(accumulator: &mut dyn Accumulator, args: &[Flat], mut len: usize) -> Result<Self> {
        accumulator.grow(len);
        accumulator.update(Groups::PerRow(&(0..len as u32).collect::<Vec<_>>()), args)?;
        let mut levels = vec![accumulator.take_state()];
        while len > 1 {
            checkpoint();
            accumulator.grow(len.div_ceil(2));
            accumulator.merge(&(0..len as u32).map(|node| node / 2).collect::<Vec<_>>(), &levels[levels.len() - 1])?;
            levels.push(accumulator.take_state());
            len = len.div_ceil(2);
        }
        Ok(Self(levels))
    }

    /// Merges the nodes along each frame's left edge going up, then those along its right edge coming down.
    fn feed(&self, results: &mut dyn Accumulator, frames: Spans) -> Result<()> {
        let mut merge = |level: usize, edge: &dyn Fn(u64, u64) -> Option<u64>| {
            let node = |(frame, group): (std::ops::Range<u32>, u32)| {
                let (first, end) = (u64::from(frame.start).div_ceil(1 << level), u64::from(frame.end) >> level);
                (first < end).then(|| edge(first, end))?.map(|node| (node as u32, group))
            };
            let (nodes, groups): (Vec<u32>, Vec<u32>) = frames.iter().zip(0..).filter_map(node).unzip();
            results.merge(&groups, &take(&self.0[level], &nodes))
        };
        (0..self.0.len()).try_for_each(|level| merge(level, &|first, _| (first % 2 == 1).then_some(first)))?;
        (0..self.0.len()).rev().try_for_each(|level| merge(level, &|_, end| (end % 2 == 1).then(|| end - 1)))
    }
}
