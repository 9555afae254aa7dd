//! Divides a window's rows by the hash of their partition as they arrive, so that each part is sorted within the CPU's cache.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tarn_expr::Expr;
use tarn_planner::physical::Node;
use tarn_types::{Batch, Result, positions};

use super::{PURPOSE, Window};
use crate::aggregate::{GroupTable, Parts, Run};
use crate::collect::{Collector, Rows};
use crate::keys::KeyForm;
use crate::pipeline::{Downstream, Sink, Writer};
use crate::query::Query;
use crate::radix;
use crate::run::run_exprs;
use crate::sort::{Item, Key, Order};
use crate::spill::Partitioner;

const RUN_ROWS: usize = 1 << 16;

pub struct Scatter {
    query: Arc<Query>,
    /// Of the partition's columns, which come first.
    forms: Vec<KeyForm>,
    /// If only some first rows of each partition are wanted: how many, and the window's order.
    firsts: Option<(usize, Vec<Key>)>,
    runs: Mutex<Vec<Run>>,
    /// The size of the rows in the runs.
    bytes: AtomicUsize,
    /// The rows that there was no room for.
    overflow: Arc<Collector>,
}

pub enum Scattered {
    Held(Parts),
    /// All the rows, if they, or the work on their largest parts, do not fit in memory, or if a part is too large.
    Undivided(Rows),
}

impl Scatter {
    pub fn new(query: &Arc<Query>, partition: &[Expr], order: &[Key], keeps: Option<usize>) -> Arc<Self> {
        let forms = partition.iter().map(|expr| KeyForm::new(&expr.ty)).collect();
        let firsts = keeps.map(|count| (count, order.to_vec()));
        let overflow = Collector::on_disk(query, PURPOSE);
        Arc::new(Self { query: Arc::clone(query), forms, firsts, runs: Mutex::default(), bytes: 0.into(), overflow })
    }

    pub async fn run(self: &Arc<Self>, input: &Node, exprs: Vec<Expr>, largest_part: usize) -> Result<Scattered> {
        run_exprs(&self.query, input, exprs.clone(), &Downstream::new(&self.query, self.clone())).await?;
        let runs = std::mem::take(&mut *self.runs.lock());
        let parts = Parts::new(&self.query, &self.forms, runs).await?;
        let mut sizes: Vec<usize> =
            (0..parts.len()).map(|part| parts.get(part).slices.iter().map(|slice| slice.len).sum()).collect();
        sizes.sort_unstable();
        let (len, at_once): (usize, usize) =
            (sizes.iter().sum(), sizes.iter().rev().take(self.query.scheduler.threads()).sum());
        let row_bytes = self.bytes.load(Relaxed) / len.max(1);
        let fits = self.overflow.is_empty()
            && self.query.pool.has_room(at_once * (row_bytes + Window::working_bytes(row_bytes)));
        if fits && sizes.last().is_none_or(|&largest| largest <= largest_part) {
            return Ok(Scattered::Held(parts));
        }
        let all = if fits { Collector::new(&self.query, PURPOSE) } else { Arc::clone(&self.overflow) };
        let (count, shared) = (parts.len(), Arc::clone(&all));
        let gather =
            move |part| parts.get(part).slices.into_iter().try_for_each(|slice| shared.add(part as u64, slice));
        self.query.try_map(count, len, gather).await?;
        Ok(Scattered::Undivided(all.rows(&self.query, exprs)))
    }

    /// The rows of a part, if it has any, in the order of `keys`.
    pub fn sorted(&self, parts: &Parts, part: usize, keys: &[Key]) -> Option<Batch> {
        let slices: Vec<Batch> = parts.get(part).slices.into_iter().filter(|slice| slice.len > 0).collect();
        let rows = self.candidates(Batch::concat(slices.first().map(|_| &slices)?));
        let order = Order::new(&rows, keys, keys.len());
        Some(rows.take(&order.sort(order.items(0..rows.len))))
    }

    /// If only first rows are wanted, leaves out those whose first word shows that they are not.
    fn candidates(&self, rows: Batch) -> Batch {
        let order = self.firsts.as_ref().map(|(count, keys)| (*count, Order::new(&rows, keys, keys.len())));
        let Some((count, order)) = order.filter(|(_, order)| !order.is_trivial()) else { return rows };
        let items = order.items(0..rows.len);
        let mut table = GroupTable::new(&self.forms, self.query.steps, &self.query.words);
        let groups: Vec<u32> = match self.forms.len() {
            0 => vec![0; rows.len],
            width => {
                let keys = Batch::new(rows.columns[..width].to_vec(), rows.len).into_slices();
                keys.flat_map(|keys| table.find_or_add(&keys.columns, keys.len)).collect()
            }
        };
        let worst = nth_words(&items, (&groups, table.len().max(1)), count);
        let flags = items.iter().zip(&groups).map(|(item, &group)| u8::from(item.word <= worst[group as usize]));
        rows.take(&positions::from_flags(&flags.collect::<Vec<_>>()))
    }
}

/// For each of `len` groups, its `n`th least word, or the greatest possible if it has fewer.
fn nth_words(items: &[Item], (groups, len): (&[u32], usize), n: usize) -> Vec<u64> {
    let mut nth = vec![u64::MAX; len];
    if n == 1 {
        items.iter().zip(groups).for_each(|(item, &group)| nth[group as usize] = item.word.min(nth[group as usize]));
        return nth;
    }
    let (rows, offsets) = radix::partition(groups.iter().map(|&group| group as usize), len);
    let mut words: Vec<u64> = rows.iter().map(|&row| items[row as usize].word).collect();
    for (nth, bounds) in
        nth.iter_mut().zip(offsets.windows(2)).filter(|(_, bounds)| (bounds[1] - bounds[0]) as usize > n)
    {
        *nth = *words[bounds[0] as usize..bounds[1] as usize].select_nth_unstable(n - 1).1;
    }
    nth
}

impl Sink for Scatter {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Pending { scatter: self, batches: Vec::new(), rows: 0, bytes: 0, unthinned_runs: 0 }))
    }
}

/// One task's rows that are not yet in a run.
struct Pending {
    scatter: Arc<Scatter>,
    batches: Vec<Batch>,
    rows: usize,
    bytes: usize,
    /// For how many more runs it is not worth looking for rows to leave out.
    unthinned_runs: u32,
}

impl Pending {
    fn flush(&mut self) -> Result<()> {
        const RUNS_BETWEEN_TRIALS: u32 = 16;
        let (scatter, len) = (&self.scatter, std::mem::take(&mut self.rows));
        self.bytes = 0;
        if len == 0 {
            return Ok(());
        }
        let mut rows = Batch::concat(&std::mem::take(&mut self.batches));
        if self.unthinned_runs == 0 {
            rows = scatter.candidates(rows);
            self.unthinned_runs = if rows.len * 2 > len { RUNS_BETWEEN_TRIALS } else { 1 };
        }
        self.unthinned_runs -= 1;
        let mut memory = scatter.query.pool.reservation(PURPOSE);
        if !memory.try_grow(rows.bytes()) {
            return scatter.overflow.add(0, rows);
        }
        scatter.bytes.fetch_add(memory.bytes(), Relaxed);
        let mut run = Run::new(rows, false, memory);
        run.partition(&scatter.forms, &scatter.query.words);
        scatter.runs.lock().push(run);
        Ok(())
    }
}

impl Writer for Pending {
    fn write(&mut self, _: u64, batch: Batch) -> Result<()> {
        let batch = batch.compact();
        self.rows += batch.len;
        self.bytes += batch.bytes();
        self.batches.push(batch);
        if self.rows >= RUN_ROWS || self.bytes >= 2 * Partitioner::buffer_bytes(&self.scatter.query) {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush()
    }
}
