//! Turns an expression into steps.

use std::sync::Arc;

use tarn_types::{Error, Flat, Physical, Result, Type, Vector, key};

use super::branch::{Case, Coalesce};
use super::call::{Call, Nulls};
use super::logic::{self, Connective};
use super::memo::{Once, PerEntry};
use super::{Rows, Step, compare};
use crate::{ColumnId, Context, Expr, ExprKind, Kernel, Volatility};

/// The columns that an expression depends on, if it is worth running once for each combination of their dictionaries'
/// entries: none, one, or a few of text that make text.
fn few_inputs(expr: &Expr) -> Option<Vec<ColumnId>> {
    const MOST: usize = 4;
    let (mut inputs, mut is_all_text) = (Vec::new(), expr.ty.physical() == Physical::Bytes);
    for node in expr.walk() {
        match node.kind {
            ExprKind::Column(id) if !inputs.contains(&id) => {
                is_all_text &= node.ty.physical() == Physical::Bytes;
                inputs.push(id);
                (inputs.len() <= if is_all_text { MOST } else { 1 }).then_some(())?;
            }
            ExprKind::Call(function) if function.volatility == Volatility::Volatile => return None,
            _ => {}
        }
    }
    Some(inputs)
}

#[derive(Clone, Copy)]
pub(super) struct Compiler<'a> {
    layout: &'a [ColumnId],
    context: &'a Arc<Context>,
    /// A [`PerEntry`] above has already taken care of the dictionaries of so many columns together.
    memoized: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(layout: &'a [ColumnId], context: &'a Arc<Context>) -> Self {
        Self { layout, context, memoized: usize::MAX }
    }

    /// Compiles `expr`, so that its largest constant parts run once, and its largest parts that depend on few
    /// columns run once per dictionary entry.
    pub fn compile(self, expr: &Expr) -> Box<dyn Step> {
        if expr.args.is_empty() && !matches!(expr.kind, ExprKind::Call(_)) {
            return self.node(expr);
        }
        match few_inputs(expr) {
            Some(ids) if ids.is_empty() => Box::new(Once::new(self.node(expr))),
            Some(ids) if ids.len() < self.memoized => match ids.iter().map(|&id| self.position(id)).collect() {
                Ok(columns) => {
                    let alone = Compiler { layout: &ids, context: self.context, memoized: ids.len() };
                    Box::new(PerEntry::new(columns, alone.node(expr)))
                }
                Err(error) => Box::new(error),
            },
            _ => self.node(expr),
        }
    }

    fn position(self, id: ColumnId) -> Result<usize> {
        let position = self.layout.iter().position(|&other| other == id);
        position.ok_or_else(|| Error::internal(format!("column {id} is not in the batch")))
    }

    fn node(self, expr: &Expr) -> Box<dyn Step> {
        self.try_node(expr).unwrap_or_else(|error| Box::new(error))
    }

    fn try_node(self, expr: &Expr) -> Result<Box<dyn Step>> {
        let physical = expr.ty.narrowest();
        let args = || expr.args.iter().map(|arg| self.compile(arg)).collect::<Vec<_>>();
        let keys = || expr.args.iter().map(|arg| self.key(arg)).collect::<Vec<_>>();
        let call = |kernel: Box<dyn Kernel>, args, nulls| Box::new(Call::new(kernel, args, nulls, physical));
        Ok(match &expr.kind {
            ExprKind::Column(id) => Box::new(ColumnAt(self.position(*id)?)),
            ExprKind::Literal(value) => Box::new(Flat::from_value(value, physical)),
            ExprKind::Parameter(index) => return Err(Error::internal(format!("parameter ${} is unbound", index + 1))),
            ExprKind::Call(function) => {
                let nulls = if function.strict { Nulls::Skip } else { Nulls::Pass };
                let kernel = (function.kernel)(expr, self.context)?;
                let args = kernel.arguments().unwrap_or(&expr.args).iter().map(|arg| self.compile(arg)).collect();
                let call = call(kernel, args, nulls);
                if function.volatility == Volatility::Volatile { Box::new(call.volatile()) } else { call }
            }
            ExprKind::Compare(op) if op.is_strict() && expr.args.iter().all(|arg| arg.ty == Type::Numeric) => {
                call(compare::numeric_ordering(*op), args(), Nulls::Mask)
            }
            ExprKind::Compare(op) if op.is_strict() => call(compare::ordering(*op), keys(), Nulls::Mask),
            ExprKind::Compare(op) => call(compare::distinctness(*op), keys(), Nulls::Pass),
            ExprKind::InList(values) => call(compare::membership(&expr.args[0].ty, values), keys(), Nulls::Mask),
            ExprKind::Not => call(Box::new(logic::not), args(), Nulls::Mask),
            ExprKind::IsNull => call(Box::new(logic::is_null), args(), Nulls::Pass),
            ExprKind::And | ExprKind::Or => {
                let terms = args().into_iter().zip(expr.args.iter().map(Expr::can_fail)).collect();
                Box::new(Connective::new(expr.kind == ExprKind::Or, terms))
            }
            ExprKind::Case => Box::new(Case::new(args(), physical)),
            ExprKind::Coalesce => Box::new(Coalesce::new(args(), physical)),
        })
    }

    /// Compiles `expr` to give its keys, which compare physically.
    fn key(self, expr: &Expr) -> Box<dyn Step> {
        let values = self.compile(expr);
        if key::is_own_key(&expr.ty) {
            return values;
        }
        let ty = expr.ty.clone();
        let kernel = move |args: &[Flat], _| Ok(key::keys(&ty, &args[0]).into_owned());
        Box::new(Call::new(Box::new(kernel), vec![values], Nulls::Pass, expr.ty.physical()))
    }
}

struct ColumnAt(usize);

impl Step for ColumnAt {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector> {
        Ok(rows.column(self.0))
    }
}

/// A literal.
impl Step for Flat {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector> {
        Ok(Vector::Constant { value: self.clone(), len: rows.len })
    }
}

/// What could not be compiled fails only if a row reaches it.
impl Step for Error {
    fn evaluate(&mut self, _: Rows) -> Result<Vector> {
        Err(self.clone())
    }
}
