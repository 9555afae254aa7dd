//! The vectorized evaluator.
//!
//! An expression compiles to a tree of [`Step`]s. Each step is asked for a list of rows and answers with a dense vector,
//! a value per row asked for. Columns are gathered at the leaves, so kernels see only flat runs of live rows, and a row
//! that was not asked for cannot raise an error.

mod branch;
mod call;
mod compare;
mod compile;
mod logic;
mod memo;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tarn_types::{Batch, Flat, Physical, Result, Value, Vector, gather, positions};

use crate::{ColumnId, Context, Expr};
pub use compare::not_distinct;
use compile::Compiler;
pub use logic::true_rows;

/// The rows of some columns that a step is asked for. There is at least one.
#[derive(Clone, Copy)]
struct Rows<'a> {
    columns: &'a [Vector],
    /// `None` means the first `len`, which is all of them.
    positions: Option<&'a [u32]>,
    len: usize,
}

impl<'a> Rows<'a> {
    fn all(columns: &'a [Vector], len: usize) -> Self {
        Self { columns, positions: None, len }
    }

    /// Evaluates `step` on the `chosen` of these rows.
    fn evaluate_some(self, step: &mut dyn Step, chosen: &[u32]) -> Result<Vector> {
        if chosen.len() == self.len {
            return step.evaluate(self);
        }
        let composed = self.positions.map(|positions| gather(positions, chosen));
        let positions = Some(composed.as_deref().unwrap_or(chosen));
        step.evaluate(Rows { columns: self.columns, positions, len: chosen.len() })
    }

    fn column(self, index: usize) -> Vector {
        match self.positions {
            Some(positions) => self.columns[index].take(positions),
            None => self.columns[index].clone(),
        }
    }
}

/// A compiled expression, with the state that it keeps from batch to batch.
trait Step: Send {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector>;
}

/// Evaluates one expression, on one thread.
pub struct Evaluator {
    root: Box<dyn Step>,
    physical: Physical,
    is_volatile: bool,
}

impl Evaluator {
    /// Compiles `expr` for batches whose columns are `layout`.
    pub fn new(expr: &Expr, layout: &[ColumnId], context: &Arc<Context>) -> Self {
        let root = Compiler::new(layout, context).compile(expr);
        Self { root, physical: expr.ty.narrowest(), is_volatile: expr.is_volatile() }
    }

    /// A value for each active row.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<Vector> {
        match batch.rows() {
            0 => Ok(Flat::null(self.physical, 0).into()),
            len => self.root.evaluate(Rows { columns: &batch.columns, positions: batch.positions.as_deref(), len }),
        }
    }

    /// A vector that lines up with the batch's columns, and is arbitrary in the inactive rows.
    ///
    /// When most rows are active, computing them all is cheaper than gathering the inputs. If that fails, the inactive
    /// rows may be to blame, so they are left out of a second attempt.
    pub fn evaluate_in_place(&mut self, batch: &Batch) -> Result<Vector> {
        let Some(positions) = &batch.positions else { return self.evaluate(batch) };
        if !self.is_volatile
            && let Ok(all) = self.root.evaluate(Rows::all(&batch.columns, batch.len))
        {
            return Ok(all);
        }
        Ok(self.evaluate(batch)?.flat().spread(positions, batch.len).into())
    }
}

/// Conjuncts that shrink a batch's position list. Each sees only the rows that passed those before it.
pub struct Predicate {
    conjuncts: Vec<Evaluator>,
}

impl Predicate {
    pub fn new(conjuncts: &[Expr], layout: &[ColumnId], context: &Arc<Context>) -> Self {
        let conjuncts = conjuncts.iter().flat_map(Expr::conjuncts);
        Self { conjuncts: conjuncts.map(|conjunct| Evaluator::new(conjunct, layout, context)).collect() }
    }

    pub fn filter(&mut self, batch: &mut Batch) -> Result<()> {
        for conjunct in &mut self.conjuncts {
            let passed = logic::true_rows(&conjunct.evaluate(batch)?);
            if passed.len() < batch.rows() {
                batch.select(positions::compose(batch.positions.as_deref(), passed));
            }
        }
        Ok(())
    }
}

/// Evaluates an expression that refers to no column.
pub fn evaluate_constant(expr: &Expr, context: &Arc<Context>) -> Result<Value> {
    match expr.as_literal() {
        Some(value) => Ok(value.clone()),
        None => Ok(Evaluator::new(expr, &[], context).evaluate(&Batch::new(Vec::new(), 1))?.get(0)),
    }
}
