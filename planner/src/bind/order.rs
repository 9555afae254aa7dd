//! ORDER BY, DISTINCT and DISTINCT ON, which all refer to a query's output.

use std::sync::Arc;

use sqlparser::ast::{self, OrderByOptions, OrderBySort};
use tarn_expr::{Column, CompareOp, Expr, SortKey};
use tarn_types::{Result, SqlState, Type, Value};

use super::attachment::{Attachment, attach, from_sets};
use super::budget::check_targets;
use super::literal::signed_number;
use super::names::{Matching, built_in, positions};
use super::place::{Located, unnested};
use super::{Binder, Rows, Table, filter};
use crate::logical::Plan;
use crate::parse::Place;

/// A query's output, and what is done with it. Keys are positions in `targets`, so that an expression that is both
/// shown and sorted by is evaluated once.
pub(super) struct Ordering {
    /// The output, then the expressions that only keys need.
    targets: Vec<(String, Expr)>,
    shown: usize,
    keys: Vec<Key>,
    duplicates: Duplicates,
}

struct Key {
    target: usize,
    descending: bool,
    nulls_first: bool,
    place: Place,
}

enum Duplicates {
    Keep,
    Remove,
    RemoveOn(Vec<usize>),
}

impl Ordering {
    pub fn new(outputs: Vec<(String, Expr)>) -> Self {
        Self { shown: outputs.len(), targets: outputs, keys: Vec::new(), duplicates: Duplicates::Keep }
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.targets.iter_mut().map(|(_, expr)| expr)
    }

    /// The first sort key that is not part of the output.
    pub fn hidden_key(&self) -> Option<Place> {
        self.keys.iter().find(|key| key.target >= self.shown).map(|key| key.place)
    }

    fn sort_keys(&self, columns: &[(String, Column)]) -> Vec<SortKey> {
        let sort_key = |&Key { target, descending, nulls_first, .. }| {
            let (_, column): &(String, Column) = &columns[target];
            SortKey { expr: Expr::column(column), descending, nulls_first }
        };
        self.keys.iter().map(sort_key).collect()
    }
}

impl<'a> Binder<'a> {
    /// The output column that a bare number or name stands for. Several may have the name if they are the `same`.
    pub(super) fn output_position(
        &mut self,
        clause: &str,
        ast: &ast::Expr,
        names: &[String],
        same: impl Fn(usize, usize) -> bool,
    ) -> Result<Option<usize>> {
        let not_integer = || format!("non-integer constant in {clause}");
        match unnested(ast) {
            ast::Expr::Identifier(name) => {
                let exact = |own: &str| Matching::Exact.accepts(name, own);
                let is_input = self.level().namespace.columns.iter().any(|column| exact(&column.name));
                match positions(name, names.iter().map(String::as_str))[..] {
                    [first, ..] if is_input && !exact(&names[first]) => Ok(None),
                    [first, ref others @ ..] if others.iter().any(|&other| !same(first, other)) => {
                        let message = format!("{clause} \"{}\" is ambiguous", name.value);
                        Err(self.error(SqlState::AMBIGUOUS_COLUMN, message, ast))
                    }
                    ref found => Ok(found.first().copied()),
                }
            }
            _ if let Some(number) = signed_number(ast) => match number.parse::<i32>() {
                Ok(position) if (1..=names.len() as i32).contains(&position) => Ok(Some(position as usize - 1)),
                Ok(position) => {
                    let message = format!("{clause} position {position} is not in select list");
                    Err(self.error(SqlState::INVALID_COLUMN_REFERENCE, message, ast))
                }
                Err(_) => Err(self.error(SqlState::SYNTAX_ERROR, not_integer(), ast)),
            },
            ast::Expr::Value(value) if !matches!(value.value, ast::Value::Placeholder(_)) => {
                Err(self.error(SqlState::SYNTAX_ERROR, not_integer(), ast))
            }
            _ => Ok(None),
        }
    }

    /// The first target that an expression stands for, which is added if there is none.
    fn target(&mut self, clause: &str, ast: &'a ast::Expr, ordering: &mut Ordering) -> Result<usize> {
        let targets = &mut ordering.targets;
        check_targets(targets.len())?;
        let names: Vec<_> = targets[..ordering.shown].iter().map(|(name, _)| name.clone()).collect();
        let expr = match self.output_position(clause, ast, &names, |a, b| targets[a].1 == targets[b].1)? {
            Some(position) if targets[position].1.is_volatile() => return Ok(position),
            Some(position) => targets[position].1.clone(),
            None => self.memorable(Some(ast), |binder| binder.expr(ast))?,
        };
        Ok(targets.iter().position(|(_, target)| *target == expr).unwrap_or_else(|| {
            targets.push((self.output_name(ast), expr));
            targets.len() - 1
        }))
    }

    pub(super) fn order_by(&mut self, order_by: &'a [ast::OrderByExpr], ordering: &mut Ordering) -> Result<()> {
        for ast in order_by {
            let (expr, (descending, nulls_first)) = (&ast.expr, self.direction(ast)?);
            let target = self.target("ORDER BY", expr, ordering)?;
            self.require_operator("ordering", &ordering.targets[target].1.ty, expr)?;
            if ordering.keys.iter().all(|key| key.target != target) {
                ordering.keys.push(Key { target, descending, nulls_first, place: expr.place() });
            }
        }
        Ok(())
    }

    /// Binds the ORDER BY of an aggregate or a window, where a number or a name is only an expression.
    pub(super) fn sort_keys(&mut self, order_by: &'a [ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        let keys = order_by.iter().map(|ast| {
            let (descending, nulls_first) = self.direction(ast)?;
            let expr = self.expr(&ast.expr).and_then(|key| self.with_known_type(key))?;
            self.require_operator("ordering", &expr.ty, &ast.expr)?;
            Ok(SortKey { expr, descending, nulls_first })
        });
        keys.collect()
    }

    /// Whether a key is descending, and whether its NULLs come first.
    fn direction(&self, key: &ast::OrderByExpr) -> Result<(bool, bool)> {
        let ast::OrderByExpr { expr, options: OrderByOptions { sort, nulls_first }, with_fill } = key;
        self.refuse(&[(with_fill.is_some(), "WITH FILL")], expr)?;
        let descending = match sort {
            None | Some(OrderBySort::Asc) => false,
            Some(OrderBySort::Desc) => true,
            Some(OrderBySort::Using(operator)) => match built_in(operator) {
                Some("<" | "~<~") => false,
                Some(">" | "~>~") => true,
                _ => {
                    let message = format!("operator {operator} is not a valid ordering operator");
                    return Err(self.error(SqlState::WRONG_OBJECT_TYPE, message, expr));
                }
            },
        };
        Ok((descending, nulls_first.unwrap_or(descending)))
    }

    pub(super) fn distinct(&self, ordering: &mut Ordering, select: &Place) -> Result<()> {
        if let Some(key) = ordering.hidden_key() {
            let message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list";
            return Err(self.error(SqlState::INVALID_COLUMN_REFERENCE, message, &key));
        }
        ordering.duplicates = Duplicates::Remove;
        ordering.targets.iter().try_for_each(|(_, expr)| self.require_operator("equality", &expr.ty, select))
    }

    pub(super) fn distinct_on(&mut self, exprs: &'a [ast::Expr], ordering: &mut Ordering) -> Result<()> {
        let on = exprs.iter().map(|expr| self.target("DISTINCT ON", expr, ordering)).collect::<Result<Vec<_>>>()?;
        let leading = ordering.keys.iter().take_while(|key| on.contains(&key.target)).count();
        for (&target, expr) in on.iter().zip(exprs) {
            self.require_operator("equality", &ordering.targets[target].1.ty, expr)?;
            if leading < ordering.keys.len() && ordering.keys[..leading].iter().all(|key| key.target != target) {
                let message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions";
                return Err(self.error(SqlState::INVALID_COLUMN_REFERENCE, message, expr));
            }
        }
        ordering.duplicates = Duplicates::RemoveOn(on);
        Ok(())
    }

    /// As in PostgreSQL, set-returning functions that no key needs repeat the rows that a sorted DISTINCT ON has kept.
    pub(super) fn attach_and_order(
        &mut self,
        input: Arc<Plan>,
        mut attachments: Vec<Attachment>,
        mut ordering: Ordering,
    ) -> Result<Rows> {
        let repeating = from_sets(&mut attachments);
        let repeats = |expr: &Expr| expr.columns().any(|id| repeating.contains(&id));
        let is_postponed = match &ordering.duplicates {
            Duplicates::RemoveOn(on) if !ordering.keys.is_empty() && !repeating.is_empty() => {
                let mut keys = ordering.keys.iter().map(|key| &key.target).chain(on);
                !keys.any(|&target| repeats(&ordering.targets[target].1))
            }
            _ => false,
        };
        if !is_postponed {
            return self.apply_ordering(attach(input, attachments), ordering);
        }
        let (late, early) = attachments.into_iter().partition(|it| !it.provided().is_disjoint(&repeating));
        let written: Vec<Expr> = ordering.exprs_mut().map(|expr| expr.clone()).collect();
        ordering.exprs_mut().filter(|expr| repeats(expr)).for_each(|expr| *expr = Expr::boolean(false));
        let Rows { plan, mut outputs } = self.apply_ordering(attach(input, early), ordering)?;
        for ((_, output), expr) in outputs.iter_mut().zip(written).filter(|(_, expr)| repeats(expr)) {
            *output = expr;
        }
        Ok(Rows { plan: attach(plan, late), outputs })
    }

    /// Computes the output from `input`, removes duplicates and sorts.
    pub(super) fn apply_ordering(&mut self, input: Arc<Plan>, mut ordering: Ordering) -> Result<Rows> {
        let targets = std::mem::take(&mut ordering.targets);
        if ordering.keys.is_empty() && matches!(ordering.duplicates, Duplicates::Keep) {
            return Ok(Rows { plan: input, outputs: targets });
        }
        let mut table = self.materialize(Rows { plan: input, outputs: targets })?;
        match &ordering.duplicates {
            Duplicates::Keep => {}
            Duplicates::Remove => table = self.remove_duplicates(table),
            Duplicates::RemoveOn(on) => {
                let partition: Vec<_> = on.iter().map(|&target| Expr::column(&table.columns[target].1)).collect();
                let mut order = ordering.sort_keys(&table.columns);
                order.retain(|key| !partition.contains(&key.expr));
                let (numbered, number) = self.number_rows(table.plan, partition, order);
                let first = Expr::compare(CompareOp::Eq, number, Expr::literal(Value::I64(1), Type::Int8));
                table.plan = filter(numbered, &first);
            }
        }
        if !ordering.keys.is_empty() {
            table.plan = Arc::new(Plan::Sort { input: table.plan, keys: ordering.sort_keys(&table.columns) });
        }
        table.columns.truncate(ordering.shown);
        Ok(table.into())
    }

    pub(super) fn number_rows(
        &mut self,
        input: Arc<Plan>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
    ) -> (Arc<Plan>, Expr) {
        let column = self.columns.add("row_number", Type::Int8);
        let number = Expr::column(&column);
        (Plan::row_number(input, partition, order, column), number)
    }

    pub(super) fn remove_duplicates(&mut self, Table { plan: input, mut columns }: Table) -> Table {
        if columns.is_empty() {
            return Table { plan: Arc::new(Plan::Limit { input, count: Some(1), offset: 0 }), columns };
        }
        let mut keys = Vec::with_capacity(columns.len());
        for (name, column) in &mut columns {
            let expr = Expr::column(column);
            *column = self.columns.add(name.as_str(), expr.ty.clone());
            keys.push((column.clone(), expr));
        }
        Table { plan: Arc::new(Plan::Aggregate { input, keys, aggregates: Vec::new() }), columns }
    }
}
