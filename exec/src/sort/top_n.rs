//! Top-N: each task keeps its best rows, and lets in only those that could beat the worst of them.

use std::sync::Arc;

use parking_lot::Mutex;
use tarn_expr::{Column, ColumnId, Expr, Predicate};
use tarn_planner::physical::Node;
use tarn_types::{BATCH_ROWS, Batch, Result};

use super::order::{Key, Order};
use super::{Cutoff, PURPOSE, Sorting};
use crate::collect::{Collector, Columns, detached};
use crate::memory::Reservation;
use crate::pipeline::{Downstream, Sink, Writer};
use crate::query::Query;
use crate::run::run_exprs;

/// Rows are joined up and copied to find the best of them.
const COPIES: usize = 3;

struct TopN {
    query: Arc<Query>,
    keys: Vec<Key>,
    limit: usize,
    /// Present unless there are no keys.
    cutoff: Option<Arc<Cutoff>>,
    /// What the tasks that have finished kept.
    kept: Mutex<Vec<Columns>>,
    /// The rows that tasks had no room for. If there are any, the Top-N becomes a sort.
    overflow: Arc<Collector>,
}

/// Sends the first rows of `input` `downstream`, in order. Scans find the cutoff by `id`.
pub async fn run(
    query: &Arc<Query>,
    (id, input): (usize, &Node),
    exprs: Vec<Expr>,
    sorting: Sorting<'_>,
    downstream: &Downstream,
) -> Result<()> {
    let (keys, limit, overflow) = (sorting.keys.to_vec(), sorting.limit, Collector::new(query, PURPOSE));
    let cutoff = keys.first().map(|first| Arc::new(Cutoff::new(first, keys.len() > 1)));
    query.cutoffs.lock().extend(cutoff.clone().map(|cutoff| (id, cutoff)));
    let top = Arc::new(TopN { query: Arc::clone(query), keys, limit, cutoff, kept: Mutex::default(), overflow });
    if limit > 0 {
        run_exprs(query, input, exprs.clone(), &Downstream::new(query, top.clone())).await?;
    }
    let kept = std::mem::take(&mut *top.kept.lock());
    if !top.overflow.is_empty() {
        kept.into_iter().try_for_each(|best| top.overflow.add(0, best.batch))?;
        return super::send(query, top.overflow.rows(query, exprs), sorting, downstream).await;
    }
    let mut batch = top.best(&kept.iter().map(Columns::batch).collect::<Vec<_>>());
    drop(kept);
    batch.columns.truncate(sorting.width);
    let mut memory = query.pool.reservation(PURPOSE);
    memory.grow(batch.bytes())?;
    let best = Columns { batch, memory };
    downstream.drain_parts(query, 1, move |_| Ok(Box::new(Columns::batch(&best).into_slices()))).await
}

impl TopN {
    /// The best rows of `batches`, in order, copied so that they keep nothing else alive.
    fn best(&self, batches: &[Batch]) -> Batch {
        if batches.is_empty() {
            return Batch::new(Vec::new(), 0);
        }
        let rows = Batch::concat(batches);
        let order = Order::new(&rows, &self.keys, self.keys.len());
        let mut items = order.items(0..rows.len);
        if items.len() > self.limit {
            let worst = items.select_nth_unstable_by_key(self.limit - 1, |item| item.word).1.word;
            items.retain(|item| item.word <= worst);
        }
        let mut best = order.sort(items);
        best.truncate(self.limit);
        Batch::new(rows.columns.iter().map(|column| detached(&column.take(&best))).collect(), best.len())
    }

    /// Passes the rows whose first key is no worse than that of the last of `best`, and tells the scans so.
    fn threshold(&self, best: &Batch) -> Option<Predicate> {
        let (key, cutoff) = self.keys.first().zip(self.cutoff.as_ref()).filter(|_| best.len == self.limit)?;
        let layout: Vec<ColumnId> = (0..best.columns.len() as u32).map(ColumnId).collect();
        let worst = best.columns[key.column].get(best.len - 1);
        cutoff.tighten(&worst);
        let passes = cutoff.beating(worst, &Column { id: layout[key.column], ty: key.form.ty.clone() })?;
        Some(Predicate::new(&[passes], &layout, &self.query.context))
    }
}

impl Sink for TopN {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        let memory = self.query.pool.reservation(PURPOSE);
        Ok(Box::new(Candidates { top: self, batches: Vec::new(), rows: 0, threshold: None, memory }))
    }
}

struct Candidates {
    top: Arc<TopN>,
    batches: Vec<Batch>,
    rows: usize,
    threshold: Option<Predicate>,
    memory: Reservation,
}

impl Writer for Candidates {
    fn write(&mut self, _: u64, mut batch: Batch) -> Result<()> {
        /// Each batch may keep a row group alive.
        const MOST_SPARE_BATCHES: usize = 64;
        if let Some(threshold) = &mut self.threshold {
            threshold.filter(&mut batch)?;
        }
        if batch.rows() == 0 {
            return Ok(());
        }
        let batch = batch.compact();
        let bytes = COPIES * batch.bytes();
        if self.top.limit <= BATCH_ROWS {
            self.memory.grow(bytes)?;
        } else if !self.top.overflow.is_empty() || !self.memory.try_grow(bytes) {
            self.batches.drain(..).chain([batch]).try_for_each(|batch| self.top.overflow.add(0, batch))?;
            self.rows = 0;
            return self.memory.resize(0);
        }
        self.rows += batch.len;
        self.batches.push(batch);
        if self.rows / 2 >= self.top.limit && (self.rows >= BATCH_ROWS || self.batches.len() > MOST_SPARE_BATCHES) {
            let best = self.top.best(&self.batches);
            self.memory.resize(COPIES * best.bytes())?;
            (self.rows, self.threshold, self.batches) = (best.len, self.top.threshold(&best), vec![best]);
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        if self.rows > 0 {
            let batch = self.top.best(&self.batches);
            self.top.kept.lock().push(Columns { batch, memory: self.memory });
        }
        Ok(())
    }
}
