//! Top-N: each task keeps its best rows, and lets in only those that could beat the worst of them.

use std::sync::Arc;

use parking_lot::Mutex;
use tarn_expr::{Column, ColumnId, CompareOp, Expr, Predicate};
use tarn_planner::physical::Node;
use tarn_types::{BATCH_ROWS, Batch, FlatBuilder, Result, Vector};

use super::order::{Key, Order};
use crate::collect::Columns;
use crate::memory::Reservation;
use crate::pipeline::{Downstream, Sink, Writer};
use crate::query::Query;
use crate::run::run_exprs;

const PURPOSE: &str = "a sort";

struct TopN {
    query: Arc<Query>,
    keys: Vec<Key>,
    limit: usize,
    /// What the tasks that have finished kept.
    kept: Mutex<Vec<Columns>>,
}

/// The first `limit` rows of `input`, in order.
pub async fn run(query: &Arc<Query>, input: &Node, exprs: Vec<Expr>, keys: Vec<Key>, limit: usize) -> Result<Columns> {
    let top = Arc::new(TopN { query: Arc::clone(query), keys, limit, kept: Mutex::default() });
    if limit > 0 {
        run_exprs(query, input, exprs, &Downstream::new(query, top.clone())).await?;
    }
    let kept = std::mem::take(&mut *top.kept.lock());
    let batch = top.best(&kept.iter().map(Columns::batch).collect::<Vec<_>>());
    let mut memory = query.pool.reservation(PURPOSE);
    memory.grow(batch.bytes())?;
    Ok(Columns { batch, memory })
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
        let copy = |column: &Vector| {
            let mut copy = FlatBuilder::with_capacity(column.base().physical(), best.len());
            copy.extend(&column.take(&best));
            copy.finish().into()
        };
        Batch::new(rows.columns.iter().map(copy).collect(), best.len())
    }

    /// Passes the rows whose first key is no worse than that of the last of `best`.
    fn threshold(&self, best: &Batch) -> Option<Predicate> {
        let key = self.keys.first().filter(|_| best.len == self.limit)?;
        let layout: Vec<ColumnId> = (0..best.columns.len() as u32).map(ColumnId).collect();
        let column = Expr::column(&Column { id: layout[key.column], ty: key.form.ty.clone() });
        let worst = best.columns[key.column].get(best.len - 1);
        if worst.is_null() && !key.nulls_first {
            return None;
        }
        let op = match (key.descending, self.keys.len()) {
            (false, 1) => CompareOp::Less,
            (false, _) => CompareOp::LessEq,
            (true, 1) => CompareOp::Greater,
            (true, _) => CompareOp::GreaterEq,
        };
        let better = Expr::compare(op, column.clone(), Expr::literal(worst, column.ty.clone()));
        let passes = if key.nulls_first { Expr::or([better, column.null_test()]) } else { better };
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
        self.memory.grow(batch.bytes())?;
        self.rows += batch.len;
        self.batches.push(batch);
        if self.rows / 2 >= self.top.limit && (self.rows >= BATCH_ROWS || self.batches.len() > MOST_SPARE_BATCHES) {
            let best = self.top.best(&self.batches);
            self.memory.resize(best.bytes())?;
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
