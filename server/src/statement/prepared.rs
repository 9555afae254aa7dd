//! Prepared statements. Parse and PREPARE make them, and Bind and EXECUTE take either kind.

use std::sync::Arc;

use tarn_expr::evaluate_constant;
use tarn_planner::cursor::CursorStatement;
use tarn_planner::{Execute, Statement, bind_argument};
use tarn_types::{Error, Field, Result, SqlState, Type, Value};

use super::query::Planner;
use super::{Heading, Outcome, blocking, describe, execute_boxed, parse};
use crate::session::Session;

/// A statement with the types of its parameters and its result.
#[derive(Clone)]
pub struct Prepared {
    pub sql: Arc<str>,
    /// `None` if the text is empty.
    pub statement: Option<Statement>,
    pub parameters: Vec<Type>,
    /// `None` if the statement gives no rows.
    pub heading: Option<Heading>,
    /// As a `timestamptz`.
    pub created: i64,
    /// Whether a statement made it, rather than a message.
    pub from_sql: bool,
}

impl Prepared {
    /// Parses and checks one statement. Parameters that are not `declared`, or are `Unknown` there, are inferred.
    pub async fn parse(session: &mut Session, sql: Arc<str>, declared: Vec<Type>) -> Result<Self> {
        let mut statements = parse(Arc::clone(&sql)).await?;
        let statement = statements.pop().map(|(statement, _)| statement);
        if !statements.is_empty() {
            let message = "cannot insert multiple commands into a prepared statement";
            return Err(Error::new(SqlState::SYNTAX_ERROR, message));
        }
        Self::new(session, sql, statement, declared).await
    }

    async fn new(
        session: &mut Session,
        sql: Arc<str>,
        statement: Option<Statement>,
        declared: Vec<Type>,
    ) -> Result<Self> {
        let (parameters, heading) = match &statement {
            Some(statement) => describe(session, statement, declared).await?,
            None => (declared, None),
        };
        Ok(Self { sql, statement, parameters, heading, created: session.request_start, from_sql: false })
    }

    /// FETCH and EXECUTE give the rows of whatever has their name by now.
    pub fn as_of_now(self: Arc<Self>, session: &Session) -> Arc<Self> {
        let heading = match &self.statement {
            Some(Statement::Cursor(CursorStatement::Fetch(name, _))) => {
                session.backend.portals.get(name).and_then(|portal| portal.prepared.heading.clone())
            }
            Some(Statement::Execute(Execute { name, .. })) => {
                session.prepared_statement(name).ok().and_then(|prepared| prepared.heading.clone())
            }
            _ => return self,
        };
        Arc::new(Self { heading, ..Self::clone(&self) })
    }
}

/// PREPARE.
pub async fn prepare(session: &mut Session, name: &str, types: &[Type], statement: &Statement) -> Result<()> {
    let sql = session.backend.query();
    let prepared = Prepared::new(session, sql, Some(statement.clone()), types.to_vec()).await?;
    session.add_prepared(name.to_owned(), Prepared { from_sql: true, ..prepared })
}

pub async fn execute(session: &mut Session, call: &Execute, parameters: Vec<(Type, Value)>) -> Result<Outcome> {
    let (prepared, values) = resolve(session, call, parameters).await?;
    run(session, &prepared, values).await
}

/// The statement that an EXECUTE names, and the values of its arguments, which may use the EXECUTE's own `parameters`.
pub(super) async fn resolve(
    session: &mut Session,
    call: &Execute,
    parameters: Vec<(Type, Value)>,
) -> Result<(Arc<Prepared>, Vec<(Type, Value)>)> {
    let Execute { name, arguments } = call.clone();
    let prepared = session.prepared_statement(&name)?;
    // These could name one another without end.
    if matches!(prepared.statement, Some(Statement::Execute(_) | Statement::Explain(..) | Statement::Cursor(_))) {
        return Err(Error::unsupported("EXECUTE of an EXECUTE, an EXPLAIN or a statement about a cursor"));
    }
    let (types, given) = (prepared.parameters.clone(), arguments.len());
    if given != types.len() {
        let message = format!("wrong number of parameters for prepared statement \"{name}\"");
        let detail = format!("Expected {} parameters but got {given}.", types.len());
        return Err(Error::new(SqlState::SYNTAX_ERROR, message).detail(detail));
    }
    let planner = Planner::new(session);
    let values = blocking(move || {
        let environment = planner.environment();
        let values = arguments.iter().zip(types).zip(1..).map(|((argument, ty), number)| {
            let expr = bind_argument(argument, (number, &ty), &environment, &parameters)?;
            Ok((ty, evaluate_constant(&expr, environment.context)?))
        });
        values.collect::<Result<Vec<_>>>()
    });
    Ok((prepared, values.await?))
}

/// Runs a prepared statement for another statement, in whose text its positions would mean nothing.
pub(super) async fn run(session: &mut Session, prepared: &Prepared, values: Vec<(Type, Value)>) -> Result<Outcome> {
    let Some(statement) = &prepared.statement else { return Ok(Outcome::Done("EXECUTE")) };
    let outcome = execute_boxed(session, statement, values).await.map_err(Error::without_position)?;
    check_result_type(prepared.heading.as_ref(), &outcome).map(|()| outcome)
}

/// A table's schema may have changed since the client was told what the rows look like.
pub(super) fn check_result_type(described: Option<&Heading>, outcome: &Outcome) -> Result<()> {
    fn shape(fields: &[Field]) -> impl Iterator<Item = (&str, u32)> {
        fields.iter().map(|field| (field.name.as_str(), field.ty.oid()))
    }
    match (described, outcome) {
        (Some(described), Outcome::Rows(rows)) if !shape(&described.fields).eq(shape(rows.fields())) => {
            let error = Error::new(SqlState::FEATURE_NOT_SUPPORTED, "cached plan must not change result type");
            Err(error.routine("RevalidateCachedQuery"))
        }
        _ => Ok(()),
    }
}

/// DEALLOCATE, of one statement or of all that have names.
pub fn deallocate(session: &mut Session, name: Option<&str>) -> Result<Outcome> {
    let Some(name) = name else {
        session.backend.prepared.lock().retain(|name, _| name.is_empty());
        return Ok(Outcome::Done("DEALLOCATE ALL"));
    };
    session.prepared_statement(name)?;
    session.backend.prepared.lock().remove(name);
    Ok(Outcome::Done("DEALLOCATE"))
}
