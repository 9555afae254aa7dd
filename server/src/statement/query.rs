//! Takes a query from its syntax tree to the engine.

use std::sync::Arc;

use tarn_exec::{Profile, Request};
use tarn_expr::{Context, evaluate_constant};
use tarn_planner::ddl::Name;
use tarn_planner::logical::Query;
use tarn_planner::{Catalog, Environment, Lookup, Optimized, Outline, QueryText, Relation, Usage};
use tarn_types::{Error, Field, Privileges, Result, SqlState, Type, Value};

use super::catalog::LakeCatalog;
use super::{Heading, Rows, blocking, blocking_unless};
use crate::admission::Needs;
use crate::database::Database;
use crate::monitor::{Phase, Recorded, Trace};
use crate::session::{Placer, Session};

/// The protocol counts a row's columns in a signed 16-bit integer.
const MAX_COLUMNS: usize = i16::MAX as usize;

/// All that planning one query needs from its session, in a form that can move to a blocking thread.
pub struct Planner {
    database: Arc<Database>,
    pub catalog: LakeCatalog,
    context: Arc<Context>,
    pub disabled: Vec<String>,
    pub use_cache: bool,
    query_memory: Option<usize>,
    placer: Placer,
    trace: Option<Arc<Trace>>,
    is_profiled: bool,
    is_explaining: bool,
}

impl Planner {
    pub fn new(session: &mut Session) -> Self {
        let catalog = LakeCatalog::new(session);
        let (objects, link) = (Arc::clone(&catalog.objects), Arc::clone(&catalog.objects.session));
        let context = Context { catalog: Some(objects), session: Some(link), ..session.context() };
        let mut disabled = session.options().disabled.clone();
        // What the planner reads goes through the cache.
        disabled.extend((!session.options().use_cache).then(|| tarn_planner::FIRST_LOOK.to_owned()));
        Self {
            database: Arc::clone(&session.database),
            catalog,
            context: Arc::new(context),
            disabled,
            use_cache: session.options().use_cache,
            query_memory: session.options().query_memory,
            placer: session.placer(),
            trace: session.trace().cloned(),
            is_profiled: session.options().profile || session.is_explaining,
            is_explaining: session.is_explaining,
        }
    }

    pub async fn describe(self, query: QueryText, declared: Vec<Type>) -> Result<(Vec<Type>, Heading)> {
        blocking_unless(query.is_trivial(), move || {
            self.catalog.preload(&query)?;
            let described = tarn_planner::describe(&query, &self.environment(), &declared)?;
            check_width(&described.fields)?;
            Ok((described.parameters, Heading { fields: described.fields, origins: described.origins }))
        })
        .await
    }

    /// Finds a relation that the user may read.
    pub async fn relation(self, name: Name) -> Result<Relation> {
        let missing = Error::new(SqlState::UNDEFINED_TABLE, format!("relation \"{name}\" does not exist"));
        let usage = Usage { needs: Privileges::SELECT, view: None };
        blocking(move || self.catalog.find(Lookup::Name(name.schema.as_ref(), &name.name), None, usage)?.ok_or(missing))
            .await
    }

    pub async fn plan_only(self, query: QueryText, parameters: Vec<(Type, Value)>) -> Result<()> {
        blocking(move || self.plan(&query, &parameters).map(|(_, plan)| drop(self.request(plan)))).await
    }

    pub async fn start(self, query: QueryText, parameters: Vec<(Type, Value)>) -> Result<Rows> {
        if let Some(rows) = self.answer_at_once(&query, &parameters)? {
            return Ok(rows);
        }
        blocking(move || {
            let (heading, optimized) = self.plan(&query, &parameters)?;
            let (engine, is_tiny) = (&self.database.engine, optimized.is_self_contained);
            let is_repeatable = !optimized.is_volatile && !optimized.is_light;
            let request = self.request(optimized);
            let results = if is_tiny { engine.start_here(request) } else { engine.start(request) };
            Ok(Rows::of_query(heading, results, is_repeatable))
        })
        .await
    }

    /// Folds a query of a few constants, such as pools test their connections with, without waking another thread.
    fn answer_at_once(&self, query: &QueryText, parameters: &[(Type, Value)]) -> Result<Option<Rows>> {
        // A value of an OID alias type is looked up in the catalog.
        let is_alias = |(ty, _): &(Type, _)| matches!(ty.element().unwrap_or(ty), Type::Reg(_));
        if !query.is_trivial() || self.is_explaining || parameters.iter().any(is_alias) {
            return Ok(None);
        }
        let (heading, bound) = self.bind(query, parameters)?;
        let Some(row) = bound.only_row() else { return Ok(None) };
        let row = row.into_iter().map(|expr| evaluate_constant(expr, &self.context)).collect::<Result<_>>()?;
        Ok(Some(Rows::of_row(heading, row)))
    }

    pub fn request(&self, plan: Optimized) -> Request {
        let (tables, context) = (self.catalog.readers(self.use_cache), Arc::clone(&self.context));
        let (place, plan) = (self.placer.place(Needs::of(&plan)), Outline::new(plan));
        let profile = if self.is_profiled { Profile::new(&plan.query.root) } else { Profile::default() };
        if let Some(trace) = &self.trace {
            trace.enter(Phase::Running);
            if self.is_profiled {
                trace.record(Recorded {
                    plan: Arc::clone(&plan),
                    profile: profile.clone(),
                    tables: self.catalog.handles(),
                    ceiling: self.placer.ceiling(self.query_memory),
                });
            }
        }
        Request {
            place,
            plan: Arc::clone(&plan.query),
            tables,
            context,
            disabled: self.disabled.clone(),
            query_memory: self.query_memory,
            given: Vec::new(),
            feed: None,
            profile,
        }
    }

    pub fn environment(&self) -> Environment<'_> {
        Environment { catalog: &self.catalog, functions: tarn_functions::registry(), context: &self.context }
    }

    fn bind(&self, query: &QueryText, parameters: &[(Type, Value)]) -> Result<(Heading, Query)> {
        self.catalog.preload(query)?;
        let bound = tarn_planner::bind(query, &self.environment(), parameters)?;
        let fields: Vec<_> = bound.output.iter().map(|(name, column)| Field::new(name, column.ty.clone())).collect();
        check_width(&fields)?;
        Ok((Heading { fields, origins: bound.origins() }, bound))
    }

    fn plan(&self, query: &QueryText, parameters: &[(Type, Value)]) -> Result<(Heading, Optimized)> {
        let (heading, bound) = self.bind(query, parameters)?;
        Ok((heading, tarn_planner::optimize(bound, &self.environment(), &self.disabled)?))
    }
}

fn check_width(fields: &[Field]) -> Result<()> {
    if fields.len() > MAX_COLUMNS {
        let message = format!("target lists can have at most {MAX_COLUMNS} entries");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(())
}
