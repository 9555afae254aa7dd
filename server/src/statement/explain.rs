//! EXPLAIN. A statement is planned, and with ANALYZE run, just as it would be by itself, while its plans are recorded.

use std::sync::Arc;

use tarn_planner::ddl::Ddl;
use tarn_planner::{ExplainOptions, Explained, Statement};
use tarn_types::{Error, Field, Result, Type, Value};

use super::query::Planner;
use super::{Outcome, Rows, dml, prepared};
use crate::monitor::Recorded;
use crate::session::Session;

pub fn fields(options: &ExplainOptions) -> Vec<Field> {
    vec![Field::new("QUERY PLAN", if options.json { Type::Json } else { Type::Text })]
}

pub async fn execute(
    session: &mut Session,
    statement: &Statement,
    parameters: Vec<(Type, Value)>,
    options: &ExplainOptions,
) -> Result<Rows> {
    if let Statement::Execute(call) = statement {
        let (prepared, values) = prepared::resolve(session, call, parameters).await?;
        let Some(statement @ (Statement::Query(_) | Statement::Change(_))) = &prepared.statement else {
            return Err(Error::unsupported("EXPLAIN of a statement that has no plan"));
        };
        return Box::pin(execute(session, statement, values, options)).await.map_err(Error::without_position);
    }
    let trace = session.trace().cloned().ok_or_else(|| Error::internal("EXPLAIN is not being traced"))?;
    session.is_explaining = true;
    let outcome = if options.analyze {
        run(session, statement, parameters).await
    } else {
        plan(session, statement, parameters).await
    };
    session.is_explaining = false;
    outcome?;
    let (times, options) = (trace.times(), *options);
    let lines = super::blocking(move || {
        let unrun = |it: &Recorded| Explained { plan: Arc::clone(&it.plan), actual: Vec::new(), advice: Vec::new() };
        // A plan that was not run makes no profile for the history.
        let plans: Vec<_> = match options.analyze {
            true => trace.plans().iter().map(Recorded::explained).collect(),
            false => trace.take_plans().iter().map(unrun).collect(),
        };
        Ok(tarn_planner::explain(&plans, times.plan, times.run, &options))
    })
    .await?;
    let rows: Vec<_> = lines.iter().map(|line| vec![Value::text(line)]).collect();
    Ok(Rows::of_values("EXPLAIN", fields(&options), &rows))
}

async fn run(session: &mut Session, statement: &Statement, parameters: Vec<(Type, Value)>) -> Result<()> {
    if let Outcome::Rows(mut rows) = super::execute_boxed(session, statement, parameters).await? {
        while rows.next().await?.is_some() {}
    }
    Ok(())
}

async fn plan(session: &mut Session, statement: &Statement, parameters: Vec<(Type, Value)>) -> Result<()> {
    let query = match statement {
        Statement::Change(change) => return dml::plan(session, change, parameters).await,
        Statement::Ddl(Ddl::CreateTable(table)) => table.query.as_ref(),
        Statement::Query(query) => Some(query),
        _ => None,
    };
    let Some(query) = query else { return Ok(()) };
    Planner::new(session).plan_only(query.clone(), parameters).await
}
