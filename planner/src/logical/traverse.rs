//! Visiting and rebuilding plans, so that a rewrite spells out only the nodes that it cares about.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tarn_expr::{Column, ColumnId, Expr};
use tarn_types::interrupt::checkpoint;

use super::{JoinKind, Plan};

impl Plan {
    pub(crate) fn inputs(&self) -> Vec<&Arc<Self>> {
        checkpoint();
        match self {
            Self::Scan { .. } | Self::Values { .. } | Self::Shared { .. } => Vec::new(),
            Self::Filter { input, .. }
            | Self::Compute { input, .. }
            | Self::Aggregate { input, .. }
            | Self::GroupingSets { input, .. }
            | Self::Window { input, .. }
            | Self::Unnest { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. } => vec![input],
            Self::Join { left, right, .. } => vec![left, right],
            Self::Append { inputs, .. } | Self::Recursive { inputs, .. } => {
                inputs.iter().map(|(input, _)| input).collect()
            }
            Self::With { definition, body, .. } => vec![definition, body],
        }
    }

    /// This node over other inputs, which `replace` is asked for in the order of [`Self::inputs`].
    pub(crate) fn map_inputs(&self, mut replace: impl FnMut(&Arc<Self>) -> Arc<Self>) -> Arc<Self> {
        checkpoint();
        let mut node = self.clone();
        let inputs = match &mut node {
            Self::Scan { .. } | Self::Values { .. } | Self::Shared { .. } => Vec::new(),
            Self::Filter { input, .. }
            | Self::Compute { input, .. }
            | Self::Aggregate { input, .. }
            | Self::GroupingSets { input, .. }
            | Self::Window { input, .. }
            | Self::Unnest { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. } => vec![input],
            Self::Join { left, right, .. } => vec![left, right],
            Self::Append { inputs, .. } | Self::Recursive { inputs, .. } => {
                inputs.iter_mut().map(|(input, _)| input).collect()
            }
            Self::With { definition, body, .. } => vec![definition, body],
        };
        for input in inputs {
            *input = replace(input);
        }
        Arc::new(node)
    }

    /// As [`Self::map_inputs`], but gives this very node if each input is replaced by itself.
    pub(crate) fn share_inputs(self: &Arc<Self>, replace: impl FnMut(&Arc<Self>) -> Arc<Self>) -> Arc<Self> {
        let old = self.inputs();
        let new: Vec<_> = old.iter().copied().map(replace).collect();
        if old.iter().zip(&new).all(|(old, new)| Arc::ptr_eq(old, new)) {
            return Arc::clone(self);
        }
        let mut new = new.into_iter();
        self.map_inputs(|own| new.next().unwrap_or_else(|| Arc::clone(own)))
    }

    /// The node's own expressions.
    pub(crate) fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Scan { filters: conjuncts, .. } | Self::Filter { conjuncts, .. } => conjuncts.iter().collect(),
            Self::Values { rows, .. } => rows.iter().flatten().collect(),
            Self::Compute { exprs, .. } => exprs.iter().map(|(_, expr)| expr).collect(),
            Self::Join { kind, conjuncts, .. } => conjuncts.iter().chain(kind.test()).collect(),
            Self::Aggregate { keys, aggregates, .. } | Self::GroupingSets { keys, aggregates, .. } => {
                keys.iter().map(|(_, key)| key).chain(aggregates.iter().flat_map(|(_, call)| call.exprs())).collect()
            }
            Self::Window { partition, order, calls, .. } => {
                let keys = partition.iter().chain(order.iter().map(|key| &key.expr));
                keys.chain(calls.iter().flat_map(|(_, call)| call.exprs())).collect()
            }
            Self::Unnest { calls, .. } => calls.iter().flat_map(|(_, call)| &call.args).collect(),
            Self::Sort { keys, .. } => keys.iter().map(|key| &key.expr).collect(),
            Self::Limit { .. }
            | Self::Append { .. }
            | Self::Recursive { .. }
            | Self::With { .. }
            | Self::Shared { .. } => Vec::new(),
        }
    }

    /// This node with each of its own expressions replaced, in the order of [`Self::exprs`].
    pub(crate) fn map_exprs(&self, mut replace: impl FnMut(&Expr) -> Expr) -> Self {
        let mut node = self.clone();
        let exprs: Vec<&mut Expr> = match &mut node {
            Self::Scan { filters: conjuncts, .. } | Self::Filter { conjuncts, .. } => conjuncts.iter_mut().collect(),
            Self::Values { rows, .. } => rows.iter_mut().flatten().collect(),
            Self::Compute { exprs, .. } => exprs.iter_mut().map(|(_, expr)| expr).collect(),
            Self::Join { kind: JoinKind::Mark { test, .. }, conjuncts, .. } => {
                conjuncts.iter_mut().chain(test).collect()
            }
            Self::Join { conjuncts, .. } => conjuncts.iter_mut().collect(),
            Self::Aggregate { keys, aggregates, .. } | Self::GroupingSets { keys, aggregates, .. } => {
                let arguments = aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut());
                keys.iter_mut().map(|(_, key)| key).chain(arguments).collect()
            }
            Self::Window { partition, order, calls, .. } => {
                let keys = partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr));
                keys.chain(calls.iter_mut().flat_map(|(_, call)| call.exprs_mut())).collect()
            }
            Self::Unnest { calls, .. } => calls.iter_mut().flat_map(|(_, call)| &mut call.args).collect(),
            Self::Sort { keys, .. } => keys.iter_mut().map(|key| &mut key.expr).collect(),
            Self::Limit { .. }
            | Self::Append { .. }
            | Self::Recursive { .. }
            | Self::With { .. }
            | Self::Shared { .. } => Vec::new(),
        };
        for expr in exprs {
            *expr = replace(expr);
        }
        node
    }

    /// The node and all below it, parents first.
    pub(crate) fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.inputs().into_iter().rev().map(Arc::as_ref));
            Some(next)
        })
    }

    /// The columns that the node itself defines.
    pub(crate) fn defined(&self) -> Vec<&Column> {
        fn firsts<T>(pairs: &[(Column, T)]) -> impl Iterator<Item = &Column> {
            pairs.iter().map(|(column, _)| column)
        }
        match self {
            Self::Scan { columns, .. } => firsts(columns).collect(),
            Self::Shared { columns, .. } => firsts(columns).collect(),
            Self::Values { columns, .. } | Self::Append { columns, .. } | Self::Recursive { columns, .. } => {
                columns.iter().collect()
            }
            Self::Compute { exprs, .. } => firsts(exprs).collect(),
            Self::Aggregate { keys, aggregates, .. } => firsts(keys).chain(firsts(aggregates)).collect(),
            Self::GroupingSets { keys, set_number, aggregates, .. } => {
                firsts(keys).chain([set_number]).chain(firsts(aggregates)).collect()
            }
            Self::Window { calls, .. } => firsts(calls).collect(),
            Self::Unnest { calls, ordinality, .. } => {
                calls.iter().flat_map(|(columns, _)| columns).chain(ordinality).collect()
            }
            Self::Join { kind: JoinKind::Mark { column, .. }, .. } => vec![column],
            Self::Filter { .. } | Self::Join { .. } | Self::Sort { .. } | Self::Limit { .. } | Self::With { .. } => {
                Vec::new()
            }
        }
    }

    /// As [`Self::defined`].
    pub(crate) fn defined_mut(&mut self) -> Vec<&mut Column> {
        fn firsts<T>(pairs: &mut [(Column, T)]) -> impl Iterator<Item = &mut Column> {
            pairs.iter_mut().map(|(column, _)| column)
        }
        match self {
            Self::Scan { columns, .. } => firsts(columns).collect(),
            Self::Shared { columns, .. } => firsts(columns).collect(),
            Self::Values { columns, .. } | Self::Append { columns, .. } | Self::Recursive { columns, .. } => {
                columns.iter_mut().collect()
            }
            Self::Compute { exprs, .. } => firsts(exprs).collect(),
            Self::Aggregate { keys, aggregates, .. } => firsts(keys).chain(firsts(aggregates)).collect(),
            Self::GroupingSets { keys, set_number, aggregates, .. } => {
                firsts(keys).chain([set_number]).chain(firsts(aggregates)).collect()
            }
            Self::Window { calls, .. } => firsts(calls).collect(),
            Self::Unnest { calls, ordinality, .. } => {
                calls.iter_mut().flat_map(|(columns, _)| columns).chain(ordinality).collect()
            }
            Self::Join { kind: JoinKind::Mark { column, .. }, .. } => vec![column],
            Self::Filter { .. } | Self::Join { .. } | Self::Sort { .. } | Self::Limit { .. } | Self::With { .. } => {
                Vec::new()
            }
        }
    }

    /// The columns that the node itself reads, repeats included.
    pub(crate) fn referenced(&self) -> Vec<ColumnId> {
        match self {
            Self::Append { inputs, .. } | Self::Recursive { inputs, .. } => {
                inputs.iter().flat_map(|(_, fed)| fed).map(|column| column.id).collect()
            }
            Self::Shared { columns, .. } => columns.iter().map(|(_, source)| *source).collect(),
            _ => self.exprs().into_iter().flat_map(Expr::columns).collect(),
        }
    }

    /// The columns that come out.
    pub(crate) fn columns(&self) -> Vec<&Column> {
        let mut columns = Vec::new();
        self.add_columns(&mut columns);
        columns
    }

    fn add_columns<'a>(&'a self, columns: &mut Vec<&'a Column>) {
        match self {
            Self::Aggregate { .. } | Self::GroupingSets { .. } | Self::Append { .. } | Self::Recursive { .. } => {}
            Self::Join { kind, left, .. } if !kind.yields_right() => left.add_columns(columns),
            Self::With { body, .. } => body.add_columns(columns),
            _ => self.inputs().into_iter().for_each(|input| input.add_columns(columns)),
        }
        columns.extend(self.defined());
    }

    pub(crate) fn column_ids(&self) -> FxHashSet<ColumnId> {
        self.columns().into_iter().map(|column| column.id).collect()
    }
}
