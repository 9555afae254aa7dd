//! Runs the plans that a `SELECT` of expressions or aggregates over `VALUES` binds to.

use std::sync::Arc;

use tarn_expr::{AggregateCall, ColumnId, Context, Evaluator, Expr, Groups, evaluate_constant};
use tarn_planner::logical::Plan;
use tarn_planner::{Catalog, Environment, Lookup, Relation, Statement};
use tarn_types::{AsOf, Batch, Flat, FlatBuilder, Result, Type, text};

struct NoTables;

impl Catalog for NoTables {
    fn find(&self, _: Lookup, _: Option<AsOf>) -> Result<Option<Relation>> {
        Ok(None)
    }
}

/// The rows of the first column, separated by commas, and their type.
pub fn select(sql: &str) -> Result<(String, Type)> {
    let context = Arc::new(Context::default());
    let environment = Environment { catalog: &NoTables, functions: tarn_functions::registry(), context: &context };
    let statements = tarn_planner::parse(&format!("SELECT {sql}"))?;
    let [Statement::Query(query)] = &statements[..] else { panic!("not a query: {sql}") };
    let query = tarn_planner::bind(query, &environment, &[])?;
    let column = &query.output[0].1;
    let values = run(&query.plan, &context)?.evaluate(&Expr::column(column), &context)?;
    let rows = (0..values.len()).map(|row| text::to_string(&column.ty, &values.get(row), &context.time_zone));
    Ok((rows.collect::<Vec<_>>().join(","), column.ty.clone()))
}

/// The rows and their type, or the SQLSTATE.
pub fn outcome(sql: &str) -> String {
    select(sql).map_or_else(|error| error.state.code().to_owned(), |(rows, ty)| format!("{rows} :: {ty}"))
}

struct Rows {
    layout: Vec<ColumnId>,
    batch: Batch,
}

impl Rows {
    fn new(len: usize) -> Self {
        Self { layout: Vec::new(), batch: Batch::new(Vec::new(), len) }
    }

    fn push(&mut self, id: ColumnId, values: Flat) {
        self.layout.push(id);
        self.batch.columns.push(values.into());
    }

    fn evaluate(&self, expr: &Expr, context: &Arc<Context>) -> Result<Flat> {
        Ok(Evaluator::new(expr, &self.layout, context).evaluate(&self.batch)?.into_flat())
    }

    /// Goes through a partial state, as a parallel query does.
    fn aggregate(&self, call: &AggregateCall, context: &Arc<Context>) -> Result<Flat> {
        let args = call.args.iter().map(|arg| self.evaluate(arg, context)).collect::<Result<Vec<_>>>()?;
        let mut accumulator = (call.function.accumulator)(call, context)?;
        accumulator.grow(1);
        accumulator.update(Groups::Single { rows: self.batch.len }, &args)?;
        let state = accumulator.take_state();
        accumulator.grow(1);
        accumulator.merge(&[0], &state)?;
        accumulator.finish()
    }
}

fn run(plan: &Plan, context: &Arc<Context>) -> Result<Rows> {
    match plan {
        Plan::Values { columns, rows } => {
            let mut output = Rows::new(rows.len());
            for (position, column) in columns.iter().enumerate() {
                let mut values = FlatBuilder::new(column.ty.narrowest());
                for row in rows {
                    values.push(&evaluate_constant(&row[position], context)?);
                }
                output.push(column.id, values.finish());
            }
            Ok(output)
        }
        Plan::Compute { input, exprs } => {
            let mut rows = run(input, context)?;
            for (column, expr) in exprs {
                rows.push(column.id, rows.evaluate(expr, context)?);
            }
            Ok(rows)
        }
        Plan::Aggregate { input, keys, aggregates } if keys.is_empty() => {
            let (rows, mut output) = (run(input, context)?, Rows::new(1));
            for (column, call) in aggregates {
                output.push(column.id, rows.aggregate(call, context)?);
            }
            Ok(output)
        }
        other => panic!("cannot run {other:?}"),
    }
}
