//! EXPLAIN. A statement is planned, and with ANALYZE run, just as it would be by itself, while its plans are recorded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tarn_exec::Profile;
use tarn_planner::ddl::Ddl;
use tarn_planner::{ExplainOptions, Explained, Optimized, Statement};
use tarn_types::{Error, Field, Result, Type, Value};

use super::query::Planner;
use super::{Outcome, Rows, dml, prepared};
use crate::session::Session;

/// The plans that a statement has made, each with when it was ready.
#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Vec<(Optimized, Profile, Instant)>>>);

impl Recorder {
    pub fn record(&self, plan: &Optimized, profile: &Profile) {
        self.0.lock().push((plan.clone(), profile.clone(), Instant::now()));
    }
}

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
    let (start, recorder) = (Instant::now(), Recorder::default());
    session.recorder = Some(recorder.clone());
    let outcome = if options.analyze {
        run(session, statement, parameters).await
    } else {
        plan(session, statement, parameters).await
    };
    session.recorder = None;
    outcome?;
    let (total, recorded) = (start.elapsed(), std::mem::take(&mut *recorder.0.lock()));
    let planning = recorded.last().map_or(Duration::ZERO, |(.., ready)| *ready - start);
    let explained = |(plan, profile, _): (_, Profile, _)| Explained {
        plan,
        actual: if options.analyze { profile.read() } else { Vec::new() },
    };
    let (plans, options): (Vec<_>, _) = (recorded.into_iter().map(explained).collect(), *options);
    let lines = super::blocking(move || Ok(tarn_planner::explain(&plans, total, planning, &options))).await?;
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
