//! Gives each scan of a [`Computed`] table its rows, computing as few as the query allows.
//!
//! In `pg_class c JOIN pg_attribute a ON a.attrelid = c.oid WHERE c.relname = 't'`, the scan of `c` is the cheaper. So
//! it is computed and filtered first, and only the OIDs that are left are asked of `a`. Each such step drops rows that
//! could find no match among the rows that the other scan will really give, so no step changes the result.

use std::collections::HashSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tarn_expr::{Column, ColumnId, CompareOp, Expr, ExprKind, Predicate};
use tarn_types::{Batch, Result, Value, ValueRef, key};

use super::Optimizer;
use super::scalar::{compared_with_literal, equal_columns};
use crate::logical::{JoinKind, Plan};
use crate::{Computed, Demand, RowCount, Source, Table};

/// Asking a table for only the rows that other scans leave a match for.
pub(super) const STEP: &str = "narrow_computed_tables";

struct Scan<'a> {
    node: &'a Plan,
    table: &'a Table,
    source: &'a dyn Computed,
    columns: &'a [(Column, usize)],
    /// Those that have yet to be applied.
    filters: &'a [Expr],
    rows: Option<Batch>,
}

/// Rows of the scan of `to` matter only if that column's value is one that the scan of `from` gives.
struct Link {
    from: ColumnId,
    to: ColumnId,
}

pub(super) fn compute(optimizer: &Optimizer, plan: Arc<Plan>) -> Result<Arc<Plan>> {
    let mut scans: Vec<Scan> = plan.walk().filter_map(Scan::of).collect();
    if scans.is_empty() {
        return Ok(Arc::clone(&plan));
    }
    let links = if optimizer.is_enabled(STEP) { links(&plan) } else { Vec::new() };
    let demand = |scans: &[_], index| demand(optimizer, scans, &links, index);
    loop {
        let pending = (0..scans.len()).filter(|&index| scans[index].rows.is_none());
        let demands = pending.map(|index| (index, demand(&scans, index)));
        let Some((next, wanted)) = demands.min_by_key(|(index, wanted)| scans[*index].source.effort(wanted)) else {
            return Ok(replace(&plan, &scans));
        };
        scans[next].compute(&wanted)?;
        let mut changed = vec![next];
        while let Some(source) = changed.pop() {
            for index in 0..scans.len() {
                let is_linked = |link: &Link| scans[source].slot(link.from).and(scans[index].slot(link.to)).is_some();
                if scans[index].rows.is_some() && links.iter().any(is_linked) {
                    let wanted = demand(&scans, index);
                    changed.extend(scans[index].narrow(&wanted).then_some(index));
                }
            }
        }
    }
}

impl<'a> Scan<'a> {
    fn of(node: &'a Plan) -> Option<Self> {
        let Plan::Scan { table, columns, filters } = node else { return None };
        let Source::Computed(source) = &table.source else { return None };
        Some(Self { node, table, source: source.as_ref(), columns, filters, rows: None })
    }

    fn slot(&self, id: ColumnId) -> Option<usize> {
        self.columns.iter().position(|(column, _)| column.id == id)
    }

    /// Filters that fail are left to the engine, which raises the error only if the scan runs.
    fn compute(&mut self, demand: &Demand) -> Result<()> {
        let rows = self.source.rows(demand)?;
        let rows = rows.take(&demand.allowed_rows(&demand.columns().collect::<Vec<_>>(), &rows));
        let (layout, mut passed): (Vec<_>, _) = (self.columns.iter().map(|(it, _)| it.id).collect(), rows.clone());
        if rows.len > 0 && Predicate::new(demand.filters, &layout, demand.context).filter(&mut passed).is_err() {
            self.rows = Some(rows);
        } else {
            (self.rows, self.filters) = (Some(passed.compact()), &self.filters[demand.filters.len()..]);
        }
        Ok(())
    }

    /// Tells whether any row was dropped.
    fn narrow(&mut self, demand: &Demand) -> bool {
        let Some(rows) = &mut self.rows else { return false };
        let kept = demand.allowed_rows(&demand.columns().collect::<Vec<_>>(), rows);
        let is_narrower = kept.len() < rows.len;
        if is_narrower {
            *rows = rows.take(&kept);
        }
        is_narrower
    }

    fn values(&self, id: ColumnId) -> Option<HashSet<Value>> {
        let rows = self.rows.as_ref()?;
        let column = &rows.columns[self.slot(id)?];
        Some((0..rows.len).map(|row| column.get(row)).collect())
    }
}

fn demand<'a>(optimizer: &Optimizer<'a>, scans: &[Scan<'a>], links: &[Link], index: usize) -> Demand<'a> {
    let Scan { columns, filters, .. } = scans[index];
    let filters = &filters[..filters.iter().position(Expr::is_volatile).unwrap_or(filters.len())];
    let allowed = columns.iter().filter(|(column, _)| key::is_own_key(&column.ty)).filter_map(|(column, position)| {
        let linked = links.iter().filter(|link| link.to == column.id);
        let linked = linked.filter_map(|link| scans.iter().find_map(|scan| scan.values(link.from)));
        let sets = filters
            .iter()
            .filter_map(|filter| listed_values(filter, column).or_else(|| matched_word(filter, column)))
            .chain(linked);
        let mut values = sets.reduce(|a, b| &a & &b)?;
        values.remove(&Value::Null);
        Some((*position, values))
    });
    Demand { context: optimizer.environment.context, columns, filters, allowed: allowed.collect() }
}

/// The values that a filter leaves a column, if it lists them.
fn listed_values(filter: &Expr, column: &Column) -> Option<HashSet<Value>> {
    let is_subject = |expr: &Expr| expr.as_column() == Some(column.id);
    match (&filter.kind, compared_with_literal(filter)) {
        (ExprKind::InList(values), _) if is_subject(&filter.args[0]) => Some(values.iter().cloned().collect()),
        (ExprKind::Or, _) => {
            let sets: Option<Vec<_>> = filter.args.iter().map(|term| listed_values(term, column)).collect();
            Some(sets?.into_iter().flatten().collect())
        }
        (_, Some((subject, CompareOp::Eq, literal))) if is_subject(subject) => {
            Some(literal.as_literal().cloned().into_iter().collect())
        }
        _ => None,
    }
}

fn links(plan: &Plan) -> Vec<Link> {
    let mut renames = FxHashMap::default();
    for node in plan.walk() {
        match node {
            Plan::Compute { exprs, .. } | Plan::Aggregate { keys: exprs, .. } => {
                renames.extend(exprs.iter().filter_map(|(column, expr)| Some((column.id, expr.as_column()?))));
            }
            Plan::Shared { id, columns } if !id.is_given() => {
                renames.extend(columns.iter().map(|(column, source)| (column.id, *source)));
            }
            _ => {}
        }
    }
    let origin = |id| std::iter::successors(Some(id), |id| renames.get(id).copied()).last().unwrap_or(id);
    let mut links = Vec::new();
    for node in plan.walk() {
        let Plan::Join { kind, left, right, conjuncts, .. } = node else { continue };
        let sides =
            [(right, left, *kind != JoinKind::Full), (left, right, matches!(kind, JoinKind::Inner | JoinKind::Semi))];
        for (side, other, _) in sides.into_iter().filter(|(.., drops_unmatched)| *drops_unmatched) {
            let across = other.column_ids();
            let pairs = conjuncts.iter().filter_map(equal_columns).flat_map(|[a, b]| [(a, b), (b, a)]);
            for (from, to) in pairs.filter(|(from, _)| across.contains(from)) {
                links.extend(sources(side, to).into_iter().map(|to| Link { from: origin(from), to }));
            }
        }
    }
    links
}

/// The scanned columns that `id` comes from, where dropping a scan's row affects only the plan's rows that have its
/// value. An outer join may give a row with a NULL instead, which no equality matches.
fn sources(plan: &Plan, id: ColumnId) -> Vec<ColumnId> {
    let renamed = |exprs: &[(Column, Expr)]| exprs.iter().find(|(column, _)| column.id == id)?.1.as_column();
    match plan {
        Plan::Scan { columns, .. } if columns.iter().any(|(column, _)| column.id == id) => vec![id],
        Plan::Filter { input, .. } | Plan::Sort { input, .. } | Plan::Unnest { input, .. } => sources(input, id),
        Plan::With { body, .. } => sources(body, id),
        Plan::Compute { input, exprs } => sources(input, renamed(exprs).unwrap_or(id)),
        Plan::Aggregate { input, keys, .. } => renamed(keys).map_or(Vec::new(), |key| sources(input, key)),
        Plan::Window { input, partition, .. } if partition.iter().any(|key| key.as_column() == Some(id)) => {
            sources(input, id)
        }
        Plan::Join { left, right, .. } => [sources(left, id), sources(right, id)].concat(),
        Plan::Append { columns, inputs } if let Some(place) = columns.iter().position(|column| column.id == id) => {
            inputs.iter().flat_map(|(input, fed)| sources(input, fed[place].id)).collect()
        }
        _ => Vec::new(),
    }
}

fn replace(plan: &Plan, scans: &[Scan]) -> Arc<Plan> {
    let Some(Scan { table, columns, filters, rows: Some(rows), .. }) =
        scans.iter().find(|scan| std::ptr::eq(scan.node, plan))
    else {
        return plan.map_inputs(|input| replace(input, scans));
    };
    let table =
        Table { statistics: Arc::new(RowCount(rows.len)), source: Source::Ready(rows.clone()), ..Table::clone(table) };
    Arc::new(Plan::Scan { table: Arc::new(table), columns: columns.to_vec(), filters: filters.to_vec() })
}

/// The one value that passes `column ~ '^word$'`, whose word may be in parentheses.
fn matched_word(filter: &Expr, column: &Column) -> Option<HashSet<Value>> {
    let (ExprKind::Call(function), [subject, pattern]) = (&filter.kind, &*filter.args) else { return None };
    let pattern = pattern.as_literal().filter(|_| function.name == "~" && subject.as_column() == Some(column.id))?;
    let word = ValueRef::from(pattern).as_str()?.strip_prefix('^')?.strip_suffix('$')?;
    let word = word.strip_prefix('(').and_then(|word| word.strip_suffix(')')).unwrap_or(word);
    word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then(|| [Value::text(word)].into())
}
