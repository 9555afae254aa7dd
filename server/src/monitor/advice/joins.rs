//! Advice on a join that multiplies its rows.

use tarn_expr::Expr;
use tarn_planner::Advice;
use tarn_planner::ddl::quote;
use tarn_planner::physical::{Join, Node, Operator};

use super::{Run, advice, spelled};

/// A join on a key gives at most the rows of its larger input. So many times both inputs is seldom meant.
const GROWTH: u64 = 20;
const LEAST_ROWS: u64 = 100_000;

pub fn exploding(run: &Run, node: &Node, join: &Join) -> Option<Advice> {
    let [given, probe, build] = [node, &join.probe, &join.build].map(|node| run.actual[node.id].rows);
    if given < LEAST_ROWS || given / GROWTH < probe + build {
        return None;
    }
    let evidence = format!("{} made {given} rows from {probe} and {build}.", run.plan.describe(node));
    if join.keys.is_empty() {
        let remedy = "It has no equality between its sides. Add the condition that is missing, if one is.";
        return Some(advice("exploding_join", evidence, remedy, None));
    }
    let remedy = "Its keys repeat on both sides. Join on the whole key, or group one side by its key first.";
    let statement = repeated_keys(run, &join.build, join.keys.iter().map(|key| &key.build).collect())
        .or_else(|| repeated_keys(run, &join.probe, join.keys.iter().map(|key| &key.probe).collect()));
    Some(advice("exploding_join", evidence, remedy, statement))
}

/// A query for the most common keys of a side, if they are columns of one table.
fn repeated_keys(run: &Run, side: &Node, keys: Vec<&Expr>) -> Option<String> {
    side.walk().find_map(|node| {
        let Operator::Scan(scan) = &node.operator else { return None };
        let table = run.table(scan)?;
        let name = |key: &&Expr| {
            let (_, position) = scan.columns.iter().find(|(column, _)| Some(column.id) == key.as_column())?;
            Some(quote(&table.snapshot.fields().get(*position)?.name))
        };
        let (names, table) = (keys.iter().map(name).collect::<Option<Vec<_>>>()?.join(", "), spelled(table));
        Some(format!("SELECT {names}, count(*) FROM {table} GROUP BY {names} ORDER BY count(*) DESC LIMIT 10"))
    })
}
