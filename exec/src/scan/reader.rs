//! Reads one block at a time: the cheapest filters first, and of each column only the rows that are still in.

use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use futures::future::BoxFuture;
use tarn_expr::{Evaluator, Expr, true_rows};
use tarn_storage::{ColumnChunk, Mask, RowGroup};
use tarn_types::{BATCH_ROWS, Batch, Result, Vector, positions};

use super::codes::PassingCodes;
use super::feed::{Feed, Morsel};
use super::filters::{Filters, TopKey};
use super::prune::can_skip;
use crate::join::FilterProbe;
use crate::pipeline::Reader;
use crate::profile::Meter;
use crate::project::{ids, inputs, is_dense};
use crate::query::Query;

/// One block, part of the way through the filters.
struct Block<'a> {
    chunks: &'a [&'a ColumnChunk],
    index: usize,
    len: usize,
    /// The rows that are still in. `None` means all.
    rows: Option<Vec<u32>>,
    /// By slot, columns that were decoded whole.
    whole: Vec<Option<Vector>>,
    is_decoded: bool,
}

impl Block<'_> {
    fn rows(&self) -> usize {
        self.rows.as_ref().map_or(self.len, Vec::len)
    }

    fn decode_whole(&mut self, slot: usize) -> Result<Vector> {
        match &mut self.whole[slot] {
            Some(vector) => Ok(vector.clone()),
            empty => Ok(empty.insert(self.chunks[slot].decode(self.index, None)?).clone()),
        }
    }

    /// A value for each row that is still in.
    fn decode(&mut self, slot: usize) -> Result<Vector> {
        match (&self.rows, &self.whole[slot]) {
            (None, _) => self.decode_whole(slot),
            (Some(rows), Some(whole)) => Ok(whole.take(rows)),
            (Some(rows), None) => self.chunks[slot].decode(self.index, Some(rows)),
        }
    }

    fn batch(&mut self, slots: &[usize]) -> Result<Batch> {
        self.is_decoded = true;
        Ok(Batch::new(slots.iter().map(|&slot| self.decode(slot)).collect::<Result<_>>()?, self.rows()))
    }

    fn into_output(mut self, slots: &[usize]) -> Result<Batch> {
        if !is_dense(self.rows(), self.len) {
            return self.batch(slots);
        }
        let columns = slots.iter().map(|&slot| self.decode_whole(slot)).collect::<Result<_>>()?;
        Ok(Batch { columns, len: self.len, positions: self.rows })
    }
}

enum Check {
    Conjunct(Evaluator),
    Join(FilterProbe),
}

/// A filter that needs decoded values, and how it has done lately.
struct Test {
    check: Check,
    slots: Vec<usize>,
    /// A conjunct that can fail must not run before any that was written before it.
    can_fail: bool,
    can_skip: bool,
    rows_in: f64,
    rows_out: f64,
    seconds: f64,
    /// The morsels that a join filter sits out, because it rejected too little.
    resting: u32,
    /// Present if the test may be made on a dictionary's entries instead of the rows.
    codes: Option<PassingCodes>,
    /// Whether it has been, for the current block.
    is_done: bool,
}

impl Test {
    fn new(check: Check, slots: Vec<usize>, can_fail: bool) -> Self {
        Self {
            check,
            slots,
            can_fail,
            can_skip: false,
            rows_in: 0.0,
            rows_out: 0.0,
            seconds: 0.0,
            resting: 0,
            codes: None,
            is_done: false,
        }
    }

    fn conjunct(query: &Query, filters: &Filters, conjunct: &Expr) -> Self {
        let layout = ids(&inputs([conjunct]));
        let slots = layout.iter().map(|&column| filters.slot(column)).collect();
        let check = Check::Conjunct(Evaluator::new(conjunct, &layout, &query.context));
        let is_per_entry = query.steps.encoded_filters && layout.len() == 1 && !conjunct.is_volatile();
        let codes = is_per_entry.then(PassingCodes::default);
        Self { codes, can_skip: can_skip(conjunct), ..Self::new(check, slots, conjunct.can_fail()) }
    }

    fn has_codes(&self, block: &Block) -> bool {
        self.codes.is_some() && block.chunks[self.slots[0]].dictionary().is_some()
    }

    fn apply_to_codes(&mut self, block: &Block, mask: &mut Mask) {
        if let (Some(codes), Check::Conjunct(evaluator)) = (&mut self.codes, &mut self.check) {
            self.is_done = codes.retain(evaluator, block.chunks[self.slots[0]], block.index, mask);
        }
    }

    fn apply(&mut self, block: &mut Block) -> Result<()> {
        let start = Instant::now();
        let batch = block.batch(&self.slots)?;
        let passed = match &mut self.check {
            Check::Conjunct(evaluator) => true_rows(&evaluator.evaluate(&batch)?),
            Check::Join(filter) => filter.passing_rows(&batch.columns[0]),
        };
        self.rows_in += batch.len as f64;
        self.rows_out += passed.len() as f64;
        if passed.len() < batch.len {
            block.rows = Some(positions::compose(block.rows.as_deref(), passed));
        }
        self.seconds += start.elapsed().as_secs_f64();
        Ok(())
    }

    /// The time spent per row rejected. Running tests in this order takes the least time in all.
    fn rank(&self) -> f64 {
        if self.can_fail { f64::INFINITY } else { self.seconds / (self.rows_in - self.rows_out + 1.0) }
    }

    /// Between morsels: rests or wakes a join filter, and lets old figures fade.
    fn review(&mut self) {
        const WORTHWHILE_PASS_RATE: f64 = 0.8;
        const REST: u32 = 16;
        if self.resting > 0 {
            self.resting -= 1;
        } else if matches!(self.check, Check::Join(_)) && self.rows_out > self.rows_in * WORTHWHILE_PASS_RATE {
            self.resting = REST;
        }
        for figure in [&mut self.rows_in, &mut self.rows_out, &mut self.seconds] {
            *figure *= 0.5;
        }
    }
}

pub struct BlockReader {
    feed: Arc<futures::lock::Mutex<Feed>>,
    morsel: Option<Morsel>,
    /// Rows of the morsel that have passed and not been given out, where no column is wanted.
    counted: usize,
    sieve: Sieve,
}

/// One task's copy of the filters.
struct Sieve {
    filters: Arc<Filters>,
    /// For each range, the test for a chunk that cannot make it on its encoded form.
    range_tests: Vec<Test>,
    tests: Vec<Test>,
    /// The test of a Top-N's cutoff, as it was after so many changes.
    cutoff: (Option<Test>, usize),
    output: Vec<usize>,
    query: Arc<Query>,
    counts: Counts,
    /// Set when a filter has needed a block's values.
    has_decoded: bool,
}

/// What has yet to reach the meter, which all the scan's tasks share.
#[derive(Default)]
struct Counts {
    blocks_read: usize,
    rows_read: usize,
    rows_sifted: usize,
    /// Blocks, by the number of the filter.
    skipped: Vec<usize>,
}

impl Counts {
    fn skip(&mut self, filter: usize) {
        self.skipped.resize(self.skipped.len().max(filter + 1), 0);
        self.skipped[filter] += 1;
    }

    fn settle(&mut self, meter: &Meter) {
        meter.blocks_read.add(std::mem::take(&mut self.blocks_read));
        meter.rows_read.add(std::mem::take(&mut self.rows_read));
        meter.rows_sifted.add(std::mem::take(&mut self.rows_sifted));
        self.skipped.drain(..).enumerate().for_each(|(filter, blocks)| meter.skip(filter, 0, blocks));
    }
}

impl BlockReader {
    pub fn new(
        query: &Arc<Query>,
        feed: Arc<futures::lock::Mutex<Feed>>,
        filters: Arc<Filters>,
        output: Vec<usize>,
    ) -> Self {
        let range_tests =
            filters.ranges.iter().map(|range| Test::conjunct(query, &filters, &Expr::and(range.conjuncts.clone())));
        let joins =
            filters.joins.iter().map(|(slot, filter)| Test::new(Check::Join(filter.probe()), vec![*slot], false));
        let conjuncts = filters.conjuncts.iter().map(|conjunct| Test::conjunct(query, &filters, conjunct));
        let (range_tests, tests) = (range_tests.collect(), joins.chain(conjuncts).collect());
        let (query, counts) = (Arc::clone(query), Counts::default());
        let sieve = Sieve { filters, range_tests, tests, cutoff: (None, 0), output, query, counts, has_decoded: false };
        Self { feed, morsel: None, counted: 0, sieve }
    }
}

impl Sieve {
    fn read(&mut self, row_group: &RowGroup, index: usize, len: usize) -> Result<Batch> {
        let chunks: Vec<_> = (0..self.filters.ids.len()).map(|slot| row_group.chunk(slot)).collect::<Result<_>>()?;
        let nothing = || Ok(Batch::new(Vec::new(), 0));
        if let Some(filter) = self.filters.ruling_out(&|slot| chunks[slot].bounds(index)) {
            self.counts.skip(filter);
            return nothing();
        }
        self.counts.blocks_read += 1;
        let rows = row_group.live_rows(index);
        let mut block = Block { chunks: &chunks, index, len, rows, whole: vec![None; chunks.len()], is_decoded: false };
        self.counts.rows_read += block.rows();
        self.apply_encoded(&mut block)?;
        self.apply_cutoff(&mut block)?;
        for test in self.tests.iter_mut().filter(|test| test.resting == 0) {
            let before = block.rows();
            if !std::mem::take(&mut test.is_done) && before > 0 {
                test.apply(&mut block)?;
                self.counts.rows_sifted += if test.can_skip { 0 } else { before - block.rows() };
            }
        }
        self.has_decoded = block.is_decoded;
        if block.rows() == 0 { nothing() } else { block.into_output(&self.output) }
    }

    fn apply_cutoff(&mut self, block: &mut Block) -> Result<()> {
        let Some(TopKey { cutoff, column, .. }) = &self.filters.top_key else { return Ok(()) };
        let (changes, before) = (cutoff.changes(), block.rows());
        if changes != self.cutoff.1 {
            self.cutoff = (cutoff.conjunct(column).map(|it| Test::conjunct(&self.query, &self.filters, &it)), changes);
        }
        self.cutoff.0.as_mut().filter(|_| before > 0).map_or(Ok(()), |test| test.apply(block))?;
        self.counts.rows_sifted += before - block.rows();
        Ok(())
    }

    /// Makes the tests that need no decoding.
    fn apply_encoded(&mut self, block: &mut Block) -> Result<()> {
        if self.range_tests.is_empty() && !self.tests.iter().any(|test| test.has_codes(block)) {
            return Ok(());
        }
        let mut mask = [0u64; BATCH_ROWS / 64];
        match &block.rows {
            Some(live) => live.iter().for_each(|&row| mask[row as usize / 64] |= 1 << (row % 64)),
            None => {
                mask[..block.len / 64].fill(u64::MAX);
                if let Some(last) = mask.get_mut(block.len / 64) {
                    *last = (1 << (block.len % 64)) - 1;
                }
            }
        }
        let mut unapplied = Vec::new();
        for (range, test) in self.filters.ranges.iter().zip(&mut self.range_tests) {
            if !block.chunks[range.slot].retain_range(block.index, range.low, range.high, &mut mask) {
                unapplied.push(test);
            }
        }
        let count = |mask: &Mask| mask.iter().map(|word| word.count_ones()).sum::<u32>() as usize;
        for test in self.tests.iter_mut().filter(|test| test.has_codes(block)) {
            let before = (!test.can_skip).then(|| count(&mask));
            test.apply_to_codes(block, &mut mask);
            self.counts.rows_sifted += before.map_or(0, |before| before - count(&mask));
        }
        let is_final = unapplied.is_empty() && self.tests.iter().all(|test| test.is_done);
        if is_final && self.output.is_empty() {
            // With no column left to decode, it no longer matters which rows they are.
            block.len = count(&mask);
        }
        block.rows = (count(&mask) < block.len).then(|| positions::from_mask(&mask));
        unapplied.into_iter().try_for_each(|test| if block.rows() > 0 { test.apply(block) } else { Ok(()) })
    }
}

impl Drop for Sieve {
    fn drop(&mut self) {
        self.counts.settle(self.query.meter());
    }
}

impl Reader for BlockReader {
    fn next_morsel(&mut self) -> BoxFuture<'_, Result<Option<u64>>> {
        async {
            self.sieve.tests.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
            self.sieve.tests.iter_mut().for_each(Test::review);
            self.sieve.counts.settle(self.sieve.query.meter());
            self.morsel = None;
            self.morsel = self.feed.lock().await.next().await?;
            Ok(self.morsel.as_ref().map(|morsel| morsel.number))
        }
        .boxed()
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Some(Morsel { row_group, rows, blocks, .. }) = &mut self.morsel else { return Ok(None) };
        if self.counted == 0 && blocks.start == blocks.end {
            return Ok(None);
        }
        // A block that decodes nothing takes less time than a batch's way down the pipeline.
        self.sieve.has_decoded = false;
        while self.counted < BATCH_ROWS
            && !self.sieve.has_decoded
            && let Some(index) = blocks.next()
        {
            match self.sieve.read(row_group, index, BATCH_ROWS.min(*rows - index * BATCH_ROWS))? {
                batch if batch.columns.is_empty() => self.counted += batch.rows(),
                batch => return Ok(Some(batch)),
            }
        }
        let len = self.counted.min(BATCH_ROWS);
        self.counted -= len;
        Ok(Some(Batch::new(Vec::new(), len)))
    }
}
