//! A plan as an indented tree, a line for each node.

use std::sync::Arc;

use tarn_expr::{AggregateCall, Column, ColumnId, Expr, SortKey};

use super::sql::Printer;
use super::{ExplainOptions, Explained, milliseconds};
use crate::physical::{Actual, Join, JoinKey, JoinKind, Node, NullKeys, Operator, Scan, Side};
use crate::{Optimized, Table};

pub(super) fn write(Explained { plan, actual }: &Explained, options: &ExplainOptions, lines: &mut Vec<String>) {
    lines.extend(plan.target.as_ref().map(|(verb, table)| format!("{verb} on {table}")));
    let describer = Describer::new(plan);
    let mut pending = vec![(usize::from(plan.target.is_some()), &plan.query.root)];
    while let Some((depth, node)) = pending.pop() {
        let rows = if options.costs { format!("  (rows={:.0})", node.rows) } else { String::new() };
        let actual = actual.get(node.id).map(|actual| outcome(node, actual, options)).unwrap_or_default();
        lines.push(format!("{}{}{rows}{actual}", "  ".repeat(depth), describer.describe(&node.operator)));
        pending.extend(node.inputs().into_iter().rev().map(|input| (depth + 1, input)));
    }
}

fn outcome(node: &Node, actual: &Actual, options: &ExplainOptions) -> String {
    let Actual { runs, rows, time, peak_memory, files, files_read, blocks, blocks_read, .. } = *actual;
    if runs == 0 {
        return " (never executed)".to_owned();
    }
    let figures = [
        (true, format!("rows={rows}")),
        (runs > 1, format!("loops={runs}")),
        (options.timing, format!("time={}ms", milliseconds(time))),
        (options.timing && peak_memory > 0, format!("memory={}kB", peak_memory.div_ceil(1024))),
        (
            matches!(node.operator, Operator::Scan(_)),
            format!("files={files_read}/{files} blocks={blocks_read}/{blocks}"),
        ),
    ];
    let shown: Vec<String> = figures.into_iter().filter_map(|(is_shown, text)| is_shown.then_some(text)).collect();
    format!(" (actual {})", shown.join(" "))
}

/// The columns that a node defines, each with the column that it merely passes on, if any.
fn defined(node: &Node) -> Vec<(ColumnId, Option<ColumnId>)> {
    let computed: &[(Column, Expr)] = match &node.operator {
        Operator::Compute { exprs, .. }
        | Operator::Aggregate { keys: exprs, .. }
        | Operator::GroupingSets { keys: exprs, .. } => exprs,
        _ => &[],
    };
    let source = |id| computed.iter().find(|(column, _)| column.id == id).and_then(|(_, expr)| expr.as_column());
    node.defined().into_iter().map(|column| (column.id, source(column.id))).collect()
}

pub(super) struct Describer<'a> {
    pub printer: Printer,
    tables: &'a [Arc<Table>],
}

/// ` label=[a, b]`, or nothing for no items.
fn list(label: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    if items.is_empty() { String::new() } else { format!(" {label}=[{}]", items.join(", ")) }
}

impl<'a> Describer<'a> {
    pub fn new(plan: &'a Optimized) -> Self {
        Self { printer: Printer::new(&plan.columns, plan.query.root.walk().flat_map(defined)), tables: &plan.tables }
    }

    pub fn table(&self, scan: &Scan) -> Option<&'a Table> {
        self.tables.iter().find(|table| table.id == scan.table).map(Arc::as_ref)
    }

    pub fn key(&self, key: &JoinKey) -> String {
        let operator = match key.nulls {
            NullKeys::Unequal => "=",
            NullKeys::Equal => "IS NOT DISTINCT FROM",
            NullKeys::Unknown => "IN",
        };
        format!("{} {operator} {}", self.printer.operand(&key.probe), self.printer.operand(&key.build))
    }

    pub fn describe(&self, operator: &Operator) -> String {
        match operator {
            Operator::Scan(scan) => self.scan(scan),
            Operator::Values { columns, rows } => format!("Values rows={}{}", rows.len(), self.names(columns)),
            Operator::Filter { conjuncts, .. } => format!("Filter{}", self.exprs("where", conjuncts)),
            Operator::Compute { exprs, .. } => format!("Compute{}", self.definitions("columns", exprs)),
            Operator::Join(join) => self.join(join),
            Operator::Aggregate { keys, aggregates, .. } => {
                format!("Aggregate{}{}", self.definitions("by", keys), self.aggregates(aggregates))
            }
            Operator::GroupingSets { keys, sets, aggregates, .. } => {
                let names =
                    |set: &Vec<usize>| set.iter().map(|&key| self.printer.name(keys[key].0.id)).collect::<Vec<_>>();
                let sets = list("sets", sets.iter().map(|set| format!("({})", names(set).join(", "))));
                format!("GroupingSets{}{sets}{}", self.definitions("by", keys), self.aggregates(aggregates))
            }
            Operator::Window { partition, order, calls, keeps, .. } => {
                let name = keeps.map_or("Window".to_owned(), |count| format!("Window keep={count}"));
                let calls = calls.iter().map(|(column, call)| self.define(column, self.printer.window(call)));
                format!("{name}{}{}{}", self.exprs("partition", partition), self.order(order), list("columns", calls))
            }
            Operator::Unnest { calls, ordinality, .. } => {
                let columns = self.names(calls.iter().flat_map(|(columns, _)| columns).chain(ordinality));
                let calls = calls
                    .iter()
                    .map(|(_, call)| format!("{}({})", call.function.name, self.printer.arguments(&call.args)));
                format!("Unnest{}{columns}", list("calls", calls))
            }
            Operator::Recursive { id, columns, distinct, .. } => {
                format!("Recursive s{}{}{}", id.0, if *distinct { " distinct" } else { "" }, self.names(columns))
            }
            Operator::Sort { keys, limit: None, .. } => format!("Sort{}", self.order(keys)),
            Operator::Sort { keys, limit: Some(count), .. } => format!("TopN count={count}{}", self.order(keys)),
            Operator::Limit { count, offset, .. } => {
                let count = count.map(|count| format!(" count={count}")).unwrap_or_default();
                format!("Limit{count}{}", if *offset > 0 { format!(" offset={offset}") } else { String::new() })
            }
            Operator::Append { columns, .. } => format!("Append{}", self.names(columns)),
            Operator::With { id, .. } => format!("With s{}", id.0),
            Operator::Shared { id, columns } => {
                let read =
                    columns.iter().map(|(column, source)| self.define(column, self.printer.name(*source).into()));
                format!("Shared s{}{}", id.0, list("columns", read))
            }
        }
    }

    fn scan(&self, scan: &Scan) -> String {
        let table = self.table(scan).map_or("?", |table| &table.name);
        let columns = self.names(scan.columns.iter().map(|(column, _)| column));
        let received =
            scan.join_filters.iter().map(|(id, column)| format!("{} IN f{}", self.printer.name(*column), id.0));
        format!("Scan {table}{columns}{}{}", self.exprs("where", &scan.filters), list("receives", received))
    }

    fn join(&self, join: &Join) -> String {
        let keeping =
            |name: &str, side: &Side| format!("{name} keep={}", if *side == Side::Probe { "probe" } else { "build" });
        let kind = match &join.kind {
            JoinKind::Inner => "Join".to_owned(),
            JoinKind::Outer(side) => keeping("OuterJoin", side),
            JoinKind::Full => "FullJoin".to_owned(),
            JoinKind::Semi(side) => keeping("SemiJoin", side),
            JoinKind::Anti(side) => keeping("AntiJoin", side),
            JoinKind::Single => "SingleJoin".to_owned(),
            JoinKind::Mark { side, column, test } => {
                let name = format!("MarkJoin {}", self.printer.name(column.id));
                keeping(&name, side) + &self.exprs("test", test.as_slice())
            }
        };
        let keys = list("on", join.keys.iter().map(|key| self.key(key)));
        let searched = list("searches", join.band.bounds().map(|bound| self.printer.expr(&bound.build)));
        let grouped = list("groups", join.grouped.iter().map(|&column| self.printer.name(column).to_owned()));
        let sent =
            join.filters.iter().map(|(id, key)| format!("f{} = {}", id.0, self.printer.expr(&join.keys[*key].build)));
        format!("{kind}{keys}{searched}{}{grouped}{}", self.exprs("where", &join.residual), list("sends", sent))
    }

    fn names<'b>(&self, columns: impl IntoIterator<Item = &'b Column>) -> String {
        list("columns", columns.into_iter().map(|column| self.printer.name(column.id).to_owned()))
    }

    fn exprs(&self, label: &str, exprs: &[Expr]) -> String {
        list(label, exprs.iter().map(|expr| self.printer.expr(expr)))
    }

    fn definitions(&self, label: &str, exprs: &[(Column, Expr)]) -> String {
        list(label, exprs.iter().map(|(column, expr)| self.define(column, self.printer.expr(expr))))
    }

    fn define(&self, column: &Column, value: String) -> String {
        let name = self.printer.name(column.id);
        if name == value { value } else { format!("{value} AS {name}") }
    }

    fn aggregates(&self, aggregates: &[(Column, AggregateCall)]) -> String {
        list("columns", aggregates.iter().map(|(column, call)| self.define(column, self.printer.aggregate(call))))
    }

    fn order(&self, keys: &[SortKey]) -> String {
        list("by", keys.iter().map(|key| self.printer.sort_key(key)))
    }
}
