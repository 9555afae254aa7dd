//! Walks a physical plan. Each node is told which columns to produce, and what is downstream of it.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tarn_expr::{Column, Expr, evaluate_constant};
use tarn_planner::physical::{Node, Operator};
use tarn_types::{Batch, Error, FlatBuilder, Result};

use crate::pipeline::Downstream;
use crate::project::{filter, inputs, project, references};
use crate::query::Query;
use crate::{aggregate, join, limit, scan, shared, sort, unnest, window};

/// Sends the `wanted` columns of all of `node`'s rows `downstream`.
pub fn run<'a>(
    query: &'a Arc<Query>,
    node: &'a Node,
    wanted: &'a [Column],
    downstream: &'a Downstream,
) -> BoxFuture<'a, Result<()>> {
    async move {
        let query = query.at(node);
        query.meter().runs.add(1);
        start(&query, node, wanted, &downstream.of_node(&query)).await?;
        query.meter().ends.add(1);
        Ok(())
    }
    .boxed()
}

fn start<'a>(
    query: &'a Arc<Query>,
    node: &'a Node,
    wanted: &'a [Column],
    downstream: &'a Downstream,
) -> BoxFuture<'a, Result<()>> {
    match &node.operator {
        Operator::Scan(scan) => scan::run(query, scan, wanted, downstream).boxed(),
        Operator::Values { columns, rows } => values(query, columns, rows, wanted, downstream).boxed(),
        Operator::Filter { input, conjuncts } => async move {
            let (layout, downstream) = filter(query, conjuncts, wanted, downstream);
            run(query, input, &layout, &downstream).await
        }
        .boxed(),
        Operator::Compute { input, exprs } => {
            let definition = |column: &Column| match exprs.iter().find(|(defined, _)| defined.id == column.id) {
                Some((_, expr)) => expr.clone(),
                None => Expr::column(column),
            };
            // A column that is wanted twice is computed once, which matters if it is volatile.
            let distinct = inputs(&references(wanted));
            let downstream = project(query, &distinct, references(wanted), downstream);
            let exprs = distinct.iter().map(definition).collect();
            async move { run_exprs(query, input, exprs, &downstream).await }.boxed()
        }
        Operator::Join(join) => join::run(query, join, wanted, downstream).boxed(),
        Operator::Aggregate { input, keys, aggregates } => {
            aggregate::run(query, input, (keys, aggregates), wanted, downstream).boxed()
        }
        Operator::GroupingSets { input, keys, sets, set_number, aggregates } => {
            aggregate::run_sets(query, input, (keys, aggregates), (sets, set_number), wanted, downstream).boxed()
        }
        Operator::Window { input, partition, order, calls, keeps } => {
            window::run(query, input, (partition, order), (calls, *keeps), wanted, downstream).boxed()
        }
        Operator::Unnest { input, calls, ordinality } => {
            unnest::run(query, input, (calls, ordinality), wanted, downstream).boxed()
        }
        Operator::Sort { input, keys, limit } => {
            sort::run(query, (node.id, input), keys, *limit, wanted, downstream).boxed()
        }
        Operator::Limit { input, count, offset } => {
            limit::run(query, input, (*count, *offset), wanted, downstream).boxed()
        }
        Operator::Append { columns, inputs } => async move {
            for (input, feeding) in inputs {
                let feed = |column| Ok(Expr::column(&feeding[position(columns.iter(), column)?]));
                run_exprs(query, input, wanted.iter().map(feed).collect::<Result<_>>()?, downstream).await?;
            }
            Ok(())
        }
        .boxed(),
        Operator::With { id, definition, body } => {
            shared::with(query, *id, (definition, body), wanted, downstream).boxed()
        }
        Operator::Shared { id, columns } => shared::read(query, *id, columns, wanted, downstream).boxed(),
        Operator::Recursive { id, columns, inputs, distinct } => {
            shared::recursive(query, (*id, columns), (inputs, *distinct), wanted, downstream).boxed()
        }
    }
}

/// Sends the values of `exprs` for all of `node`'s rows `downstream`.
pub async fn run_exprs(query: &Arc<Query>, node: &Node, exprs: Vec<Expr>, downstream: &Downstream) -> Result<()> {
    let layout = inputs(&exprs);
    run(query, node, &layout, &project(query, &layout, exprs, downstream)).await
}

/// Where `wanted` is among the columns that a node defines.
pub fn position<'a>(mut defined: impl Iterator<Item = &'a Column>, wanted: &Column) -> Result<usize> {
    let missing = || Error::internal(format!("the plan does not produce column {}", wanted.id));
    defined.position(|column| column.id == wanted.id).ok_or_else(missing)
}

async fn values(
    query: &Query,
    columns: &[Column],
    rows: &[Vec<Expr>],
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let distinct = inputs(&references(wanted));
    let mut vectors = Vec::new();
    for column in &distinct {
        let index = position(columns.iter(), column)?;
        let mut values = FlatBuilder::with_capacity(column.ty.narrowest(), rows.len());
        for row in rows {
            values.push(&evaluate_constant(&row[index], &query.context)?);
        }
        vectors.push(values.finish().into());
    }
    let batch = Batch::new(vectors, rows.len());
    let downstream = project(query, &distinct, references(wanted), downstream);
    downstream.drain_parts(query, 1, move |_| Ok(Box::new(batch.clone().into_slices()))).await
}
