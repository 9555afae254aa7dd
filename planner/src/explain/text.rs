//! A plan as an indented tree, a line for each node.

use tarn_expr::{AggregateCall, Column, ColumnId, Expr, SortKey};

use super::sql::Printer;
use super::{ExplainOptions, Explained, Outline};
use crate::physical::{Actual, Join, JoinKey, JoinKind, Node, NullKeys, Operator, Scan, Side, Skipped};

pub(super) fn write(Explained { plan, .. }: &Explained, options: &ExplainOptions, lines: &mut Vec<String>) {
    lines.extend(plan.target.as_ref().map(|(verb, table)| format!("{verb} on {table}")));
    let describer = Describer::new(plan);
    let mut pending = vec![(usize::from(plan.target.is_some()), &plan.query.root)];
    while let Some((depth, node)) = pending.pop() {
        let rows = if options.costs { format!("  (rows={:.0})", node.rows) } else { String::new() };
        lines.push(format!("{}{}{rows}", "  ".repeat(depth), describer.describe(&node.operator)));
        pending.extend(node.inputs().into_iter().rev().map(|input| (depth + 1, input)));
    }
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
    pub plan: &'a Outline,
}

/// ` label=[a, b]`, or nothing for no items.
fn list(label: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().collect();
    if items.is_empty() { String::new() } else { format!(" {label}=[{}]", items.join(", ")) }
}

impl<'a> Describer<'a> {
    pub fn new(plan: &'a Outline) -> Self {
        Self { printer: Printer::new(&plan.columns, plan.query.root.walk().flat_map(defined)), plan }
    }

    /// How the operator's description starts.
    pub fn name(&self, operator: &Operator) -> String {
        let word = match operator {
            Operator::Scan(scan) => return format!("Scan {}", self.plan.table(scan).map_or("?", |table| &table.name)),
            Operator::With { id, .. } => return format!("With s{}", id.0),
            Operator::Shared { id, .. } => return format!("Shared s{}", id.0),
            Operator::Recursive { id, .. } => return format!("Recursive s{}", id.0),
            Operator::Values { .. } => "Values",
            Operator::Filter { .. } => "Filter",
            Operator::Compute { .. } => "Compute",
            Operator::Aggregate { .. } => "Aggregate",
            Operator::GroupingSets { .. } => "GroupingSets",
            Operator::Window { .. } => "Window",
            Operator::Unnest { .. } => "Unnest",
            Operator::Sort { limit: None, .. } => "Sort",
            Operator::Sort { .. } => "TopN",
            Operator::Limit { .. } => "Limit",
            Operator::Append { .. } => "Append",
            Operator::Join(join) => match join.kind {
                JoinKind::Inner => "Join",
                JoinKind::Outer(_) => "OuterJoin",
                JoinKind::Full => "FullJoin",
                JoinKind::Semi(_) => "SemiJoin",
                JoinKind::Anti(_) => "AntiJoin",
                JoinKind::Single => "SingleJoin",
                JoinKind::Mark { .. } => "MarkJoin",
            },
        };
        word.to_owned()
    }

    /// The filters of a scan, its own and those from above, that skipped anything.
    pub fn skipping_filters(&self, scan: &Scan, actual: &Actual) -> Vec<(String, Skipped)> {
        let texts = scan.filters.iter().map(|filter| self.printer.expr(filter)).chain(self.received(scan));
        texts.zip(actual.skipped.iter().copied()).filter(|(_, skipped)| skipped.files + skipped.blocks > 0).collect()
    }

    fn received(&self, scan: &Scan) -> Vec<String> {
        let joins = scan.join_filters.iter().map(|(id, column)| format!("{} IN f{}", self.printer.name(*column), id.0));
        joins.chain(scan.cutoff.map(|cutoff| format!("cutoff on {}", self.printer.name(cutoff.column)))).collect()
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
        let details = match operator {
            Operator::Scan(scan) => self.scan(scan),
            Operator::Values { columns, rows } => format!(" rows={}{}", rows.len(), self.names(columns)),
            Operator::Filter { conjuncts, .. } => self.exprs("where", conjuncts),
            Operator::Compute { exprs, .. } => self.definitions("columns", exprs),
            Operator::Join(join) => self.join(join),
            Operator::Aggregate { keys, aggregates, .. } => {
                format!("{}{}", self.definitions("by", keys), self.aggregates(aggregates))
            }
            Operator::GroupingSets { keys, sets, aggregates, .. } => {
                let names =
                    |set: &Vec<usize>| set.iter().map(|&key| self.printer.name(keys[key].0.id)).collect::<Vec<_>>();
                let sets = list("sets", sets.iter().map(|set| format!("({})", names(set).join(", "))));
                format!("{}{sets}{}", self.definitions("by", keys), self.aggregates(aggregates))
            }
            Operator::Window { partition, order, calls, keeps, .. } => {
                let keeps = keeps.map(|count| format!(" keep={count}")).unwrap_or_default();
                let calls = calls.iter().map(|(column, call)| self.define(column, self.printer.window(call)));
                format!("{keeps}{}{}{}", self.exprs("partition", partition), self.order(order), list("columns", calls))
            }
            Operator::Unnest { calls, ordinality, .. } => {
                let columns = self.names(calls.iter().flat_map(|(columns, _)| columns).chain(ordinality));
                let calls = calls
                    .iter()
                    .map(|(_, call)| format!("{}({})", call.function.name, self.printer.arguments(&call.args)));
                format!("{}{columns}", list("calls", calls))
            }
            Operator::Recursive { columns, distinct, .. } => {
                format!("{}{}", if *distinct { " distinct" } else { "" }, self.names(columns))
            }
            Operator::Sort { keys, limit: None, .. } => self.order(keys),
            Operator::Sort { keys, limit: Some(count), .. } => format!(" count={count}{}", self.order(keys)),
            Operator::Limit { count, offset, .. } => {
                let count = count.map(|count| format!(" count={count}")).unwrap_or_default();
                format!("{count}{}", if *offset > 0 { format!(" offset={offset}") } else { String::new() })
            }
            Operator::Append { columns, .. } => self.names(columns),
            Operator::With { .. } => String::new(),
            Operator::Shared { columns, .. } => {
                let read =
                    columns.iter().map(|(column, source)| self.define(column, self.printer.name(*source).into()));
                list("columns", read)
            }
        };
        self.name(operator) + &details
    }

    fn scan(&self, scan: &Scan) -> String {
        let columns = self.names(scan.columns.iter().map(|(column, _)| column));
        format!("{columns}{}{}", self.exprs("where", &scan.filters), list("receives", self.received(scan)))
    }

    fn join(&self, join: &Join) -> String {
        let keeping = |side: &Side| if *side == Side::Probe { " keep=probe" } else { " keep=build" };
        let kind = match &join.kind {
            JoinKind::Inner | JoinKind::Full | JoinKind::Single => String::new(),
            JoinKind::Outer(side) | JoinKind::Semi(side) | JoinKind::Anti(side) => keeping(side).to_owned(),
            JoinKind::Mark { side, column, test } => {
                format!(" {}{}{}", self.printer.name(column.id), keeping(side), self.exprs("test", test.as_slice()))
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
