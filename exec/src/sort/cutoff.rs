//! What a row's first key must be for it to get into a Top-N, as far as any of its tasks has found out.

use std::cmp::Ordering;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use tarn_expr::{Column, CompareOp, Expr};
use tarn_types::{Bounds, Value};

use super::Key;

pub struct Cutoff {
    descending: bool,
    nulls_first: bool,
    /// Whether a later key can decide for a row that ties.
    admits_ties: bool,
    /// There are enough rows with this key or a better one.
    worst: Mutex<Option<Value>>,
    changes: AtomicUsize,
}

impl Cutoff {
    pub fn new(first: &Key, admits_ties: bool) -> Self {
        let Key { descending, nulls_first, .. } = *first;
        Self { descending, nulls_first, admits_ties, worst: Mutex::default(), changes: AtomicUsize::new(0) }
    }

    /// Passes the rows that may come before one whose key is `worst`. Gives nothing if any may.
    pub fn beating(&self, worst: Value, column: &Column) -> Option<Expr> {
        if worst.is_null() && !self.nulls_first {
            return None;
        }
        let op = match (self.descending, self.admits_ties) {
            (false, false) => CompareOp::Less,
            (false, true) => CompareOp::LessEq,
            (true, false) => CompareOp::Greater,
            (true, true) => CompareOp::GreaterEq,
        };
        let key = Expr::column(column);
        let better = Expr::compare(op, key.clone(), Expr::literal(worst, column.ty.clone()));
        Some(if self.nulls_first { Expr::or([better, key.null_test()]) } else { better })
    }

    /// Takes the key of the last of a task's best rows. It counts only for types that have their physical order.
    pub fn tighten(&self, key: &Value) {
        let mut worst = self.worst.lock();
        if !key.is_null() && worst.as_ref().is_none_or(|worst| self.order(key, worst).is_lt()) {
            *worst = Some(key.clone());
            self.changes.fetch_add(1, Release);
        }
    }

    /// How often [`Self::conjunct`] has changed.
    pub fn changes(&self) -> usize {
        self.changes.load(Acquire)
    }

    /// Passes the rows that may still get in.
    pub fn conjunct(&self, column: &Column) -> Option<Expr> {
        let worst = self.worst.lock().clone();
        self.beating(worst?, column)
    }

    /// Puts the parts of a table first whose bounds promise the best keys. Those without bounds come before all.
    pub fn best_first<T>(&self, parts: Vec<T>, bounds: impl Fn(&T) -> Bounds) -> Vec<T> {
        let best = |Bounds { min, max, .. }| if self.descending { max } else { min };
        let mut parts: Vec<_> = parts.into_iter().map(|part| (best(bounds(&part)), part)).collect();
        parts.sort_by(|(a, _), (b, _)| match (a, b) {
            (Some(a), Some(b)) => self.order(a, b),
            _ => a.is_some().cmp(&b.is_some()),
        });
        parts.into_iter().map(|(_, part)| part).collect()
    }

    fn order(&self, a: &Value, b: &Value) -> Ordering {
        if self.descending { b.compare(a) } else { a.compare(b) }.unwrap_or(Ordering::Equal)
    }
}
