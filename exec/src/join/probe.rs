//! The probe side's operator: finds each batch's matches, tests the pairs, and gives what the kind of join asks for.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use tarn_expr::{Context, Evaluator, Predicate};
use tarn_planner::physical::JoinKind;
use tarn_types::{BATCH_ROWS, Batch, Error, Result, SqlState, Vector, gather, positions};

use super::codes::Coder;
use super::index::Matches;
use super::shape::{Shape, Source, mark_test};
use super::table::{MATCHED, Table, UNKNOWN, UNMATCHED, marks, rows_with};
use crate::pipeline::Operator;
use crate::project::ids;

pub struct Probe {
    shape: Arc<Shape>,
    table: Arc<Table>,
    keys: Vec<Evaluator>,
    coder: Coder,
    /// The probe's sides of the band's bounds.
    bounds: Vec<Evaluator>,
    residual: Predicate,
    test: Option<Evaluator>,
    carried: Option<Carried>,
    current: Option<Current>,
}

/// For a build side that comes in blocks: what each probe row found in the earlier ones, by its number.
#[derive(Clone)]
pub struct Carried {
    pub outcomes: Arc<Vec<AtomicU8>>,
    /// Until the last block, no probe row comes out by itself.
    pub is_last: bool,
}

impl Carried {
    /// Of the active rows of a batch, whose last column is their numbers.
    fn of<'a>(&'a self, batch: &Batch) -> impl Iterator<Item = &'a AtomicU8> + use<'a> {
        let numbers = batch.columns[batch.columns.len() - 1].flat();
        let numbers: &[i64] = numbers.slots();
        let active = batch.positions.as_ref().map_or_else(|| numbers.to_vec(), |rows| gather(numbers, rows));
        active.into_iter().map(|number| &self.outcomes[number as usize])
    }
}

/// A probe batch whose pairs are being worked through. Probe rows are counted among its active ones.
struct Current {
    batch: Batch,
    matches: Matches,
    /// The next match to expand, and how many of its entries are done.
    next: usize,
    done: u32,
    /// By probe row, if the join tracks them.
    outcomes: Vec<u8>,
}

struct Pairs {
    probe: Vec<u32>,
    build: Vec<u32>,
    /// Whether the probe rows strictly ascend.
    distinct: bool,
}

impl Current {
    /// Up to a batch of pairs. With `first_is_enough`, leaves out probe rows that already have a match.
    fn next_pairs(&mut self, table: &Table, first_is_enough: bool) -> Option<Pairs> {
        if self.next >= self.matches.rows.len() {
            return None;
        }
        if self.matches.ends.is_empty() {
            let Matches { rows, starts, .. } = std::mem::take(&mut self.matches);
            return Some(Pairs { probe: rows, build: table.rows(starts), distinct: true });
        }
        // Most ranges are short. Writing a fixed number of pairs and keeping only some spares them a mispredicted loop.
        const STRIDE: usize = 8;
        let (mut probe, mut entries, mut len) = (vec![0; BATCH_ROWS + STRIDE], vec![0; BATCH_ROWS + STRIDE], 0);
        while let Some(&row) = self.matches.rows.get(self.next) {
            let range = self.matches.entries(self.next);
            let start = range.start + self.done;
            let settled = first_is_enough && self.outcomes[row as usize] == MATCHED;
            let remaining = if settled { 0 } else { (range.end - start) as usize };
            let count = remaining.min(BATCH_ROWS - len);
            for offset in (0..count).step_by(STRIDE) {
                probe[len + offset..][..STRIDE].fill(row);
                let stride = &mut entries[len + offset..][..STRIDE];
                stride
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(entry, step)| *entry = (start + offset as u32).wrapping_add(step));
            }
            len += count;
            if count < remaining {
                self.done += count as u32;
                break;
            }
            (self.next, self.done) = (self.next + 1, 0);
        }
        probe.truncate(len);
        entries.truncate(len);
        Some(Pairs { probe, build: table.rows(entries), distinct: false })
    }

    fn columns(&self, table: &Table, sources: &[Source], pairs: &Pairs) -> Batch {
        let whole = pairs.distinct && pairs.probe.len() == self.batch.len;
        let composed = self.batch.positions.as_ref().map(|active| gather(active, &pairs.probe));
        let probe_rows = composed.as_ref().unwrap_or(&pairs.probe);
        let column = |source: &Source| match *source {
            Source::Probe(index, _) if whole => self.batch.columns[index].clone(),
            Source::Probe(index, _) => self.batch.columns[index].take(probe_rows),
            Source::Build(index) => table.column(index, &pairs.build),
            Source::Mark => unreachable!("a mark join gives no pairs"),
        };
        Batch::new(sources.iter().map(column).collect(), pairs.probe.len())
    }
}

impl Probe {
    pub fn new(shape: Arc<Shape>, table: Arc<Table>, carried: Option<Carried>, context: &Arc<Context>) -> Self {
        let (probe_layout, pair_layout) = (ids(&shape.probe_layout), ids(&shape.pair_layout));
        Self {
            keys: shape.probe_keys.iter().map(|key| Evaluator::new(key, &probe_layout, context)).collect(),
            coder: table.coder.clone(),
            bounds: shape.band.bounds().map(|bound| Evaluator::new(&bound.probe, &probe_layout, context)).collect(),
            residual: Predicate::new(&shape.residual, &pair_layout, context),
            test: mark_test(&shape.kind).map(|test| Evaluator::new(test, &pair_layout, context)),
            carried,
            current: None,
            shape,
            table,
        }
    }

    /// Records matches that need no look at the pairs, which leaves none to expand.
    fn settle(&self, current: &mut Current) {
        let matches = std::mem::take(&mut current.matches);
        if !self.shape.tracks_build() {
            return matches.rows.iter().for_each(|&row| current.outcomes[row as usize] = MATCHED);
        }
        let outcome = |entry| &self.table.outcomes[self.table.index.row(entry) as usize];
        // Whoever marks the first row of a key marks them all.
        for entries in (0..matches.rows.len()).map(|index| matches.entries(index)) {
            if outcome(entries.start).load(Relaxed) != MATCHED {
                entries.for_each(|entry| outcome(entry).store(MATCHED, Relaxed));
            }
        }
    }

    /// Drops the pairs that fail the residual, and gives the outcome of each that is left, if there is a test.
    fn examine(&mut self, current: &Current, pairs: &mut Pairs) -> Result<Option<Vec<u8>>> {
        if self.shape.residual.is_empty() && self.test.is_none() {
            return Ok(None);
        }
        let mut batch = current.columns(&self.table, &self.shape.pair_sources, pairs);
        self.residual.filter(&mut batch)?;
        if let Some(passed) = &batch.positions {
            (pairs.probe, pairs.build) = (gather(&pairs.probe, passed), gather(&pairs.build, passed));
        }
        let Some(test) = &mut self.test else { return Ok(None) };
        let results = test.evaluate(&batch)?.into_flat();
        let outcome = |(row, &flag): (usize, &u8)| if results.is_null(row) { UNKNOWN } else { flag * MATCHED };
        Ok(Some(results.slots().iter().enumerate().map(outcome).collect()))
    }

    fn record(&self, current: &mut Current, pairs: &Pairs, outcomes: Option<&[u8]>) -> Result<()> {
        let outcome = |pair: usize| outcomes.map_or(MATCHED, |outcomes| outcomes[pair]);
        if !current.outcomes.is_empty() {
            let mut twice = false;
            for (pair, &row) in pairs.probe.iter().enumerate() {
                let so_far = &mut current.outcomes[row as usize];
                twice |= *so_far == MATCHED;
                *so_far = outcome(pair).max(*so_far);
            }
            if twice && self.shape.kind == JoinKind::Single {
                let message = "more than one row returned by a subquery used as an expression";
                return Err(Error::new(SqlState::CARDINALITY_VIOLATION, message));
            }
        }
        if self.shape.tracks_build() {
            for (pair, &row) in pairs.build.iter().enumerate() {
                let so_far = &self.table.outcomes[row as usize];
                match outcome(pair) {
                    MATCHED => so_far.store(MATCHED, Relaxed),
                    weaker => _ = so_far.fetch_max(weaker, Relaxed),
                }
            }
        }
        Ok(())
    }

    /// The probe rows that come out by themselves, once all their pairs have been seen.
    fn finish(&self, Current { batch, outcomes, .. }: Current) -> Option<Batch> {
        if let Some(carried) = self.carried.as_ref().filter(|carried| !carried.is_last) {
            carried.of(&batch).zip(outcomes).for_each(|(so_far, outcome)| so_far.store(outcome, Relaxed));
            return None;
        }
        let chosen = match self.shape.kind {
            _ if outcomes.is_empty() => return None,
            JoinKind::Mark { .. } => (0..outcomes.len() as u32).collect(),
            JoinKind::Semi(_) => rows_with(&outcomes, MATCHED),
            _ => rows_with(&outcomes, UNMATCHED),
        };
        let column = |source: &Source| match (source, &batch.positions) {
            (Source::Probe(index, _), _) => batch.columns[*index].clone(),
            (Source::Build(index), _) => self.table.nulls(*index, batch.len),
            (Source::Mark, None) => marks(&outcomes),
            (Source::Mark, Some(active)) => marks(&outcomes).flat().spread(active, batch.len).into(),
        };
        let mut output = Batch::new(self.shape.output.iter().map(column).collect(), batch.len);
        output.select(positions::compose(batch.positions.as_deref(), chosen));
        Some(output)
    }

    /// What each probe row's outcome is if it finds no match, or nothing if the join does not track probe rows.
    fn initial_outcomes(&self, keys: &[Vector], rows: usize) -> Vec<u8> {
        match self.table.null_aware {
            Some(true) => vec![UNKNOWN; rows],
            Some(false) if keys[0].base().nulls().is_some() => {
                let key = keys[0].flat();
                (0..rows).map(|row| if key.is_null(row) { UNKNOWN } else { UNMATCHED }).collect()
            }
            _ => vec![UNMATCHED; if self.shape.tracks_probe() { rows } else { 0 }],
        }
    }
}

impl Operator for Probe {
    fn push(&mut self, batch: Batch) -> Result<()> {
        let keys = self.keys.iter_mut().zip(&self.table.forms).map(|(key, form)| Ok(form.keys(key.evaluate(&batch)?)));
        let keys: Vec<Vector> = keys.collect::<Result<_>>()?;
        let mut matches = self.table.find(&mut self.coder, &keys, batch.rows());
        if let Some(intervals) = &self.table.intervals {
            matches = intervals.narrow(&matches, self.bounds.iter_mut().map(|bound| bound.evaluate(&batch).ok()));
        }
        let mut outcomes = self.initial_outcomes(&keys, batch.rows());
        if let Some(carried) = &self.carried {
            outcomes.iter_mut().zip(carried.of(&batch)).for_each(|(own, so_far)| *own = so_far.load(Relaxed).max(*own));
        }
        let mut current = Current { batch, matches, next: 0, done: 0, outcomes };
        if !self.shape.gives_pairs() && self.shape.residual.is_empty() && self.test.is_none() {
            self.settle(&mut current);
        }
        self.current = Some(current);
        Ok(())
    }

    fn pull(&mut self) -> Result<Option<Batch>> {
        let Some(mut current) = self.current.take() else { return Ok(None) };
        let gives_pairs = self.shape.gives_pairs();
        let Some(mut pairs) = current.next_pairs(&self.table, !gives_pairs && !self.shape.tracks_build()) else {
            return Ok(self.finish(current));
        };
        let outcomes = self.examine(&current, &mut pairs)?;
        self.record(&mut current, &pairs, outcomes.as_deref())?;
        let output = if gives_pairs {
            current.columns(&self.table, &self.shape.output, &pairs)
        } else {
            Batch::new(Vec::new(), 0)
        };
        self.current = Some(current);
        Ok(Some(output))
    }
}
