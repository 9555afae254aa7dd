//! Takes a query from its syntax tree to the engine.

use std::sync::Arc;

use tarn_exec::{Profile, Request};
use tarn_expr::Context;
use tarn_planner::{Description, Environment, Optimized, QueryText};
use tarn_types::{Error, Field, Result, SqlState, Type, Value};

use super::catalog::LakeCatalog;
use super::{Recorder, Rows, blocking};
use crate::database::Database;
use crate::session::Session;

/// The protocol counts a row's columns in a signed 16-bit integer.
const MAX_COLUMNS: usize = i16::MAX as usize;

/// All that planning one query needs from its session, in a form that can move to a blocking thread.
pub struct Planner {
    database: Arc<Database>,
    pub catalog: LakeCatalog,
    context: Arc<Context>,
    pub disabled: Vec<String>,
    pub use_cache: bool,
    recorder: Option<Recorder>,
}

impl Planner {
    pub fn new(session: &mut Session) -> Self {
        let catalog = LakeCatalog::new(session);
        let context = Context { catalog: Some(catalog.objects.clone()), ..session.context() };
        let mut disabled = session.options().disabled.clone();
        // What the planner reads goes through the cache.
        disabled.extend((!session.options().use_cache).then(|| tarn_planner::FIRST_LOOK.to_owned()));
        Self {
            database: Arc::clone(&session.database),
            catalog,
            context: Arc::new(context),
            disabled,
            use_cache: session.options().use_cache,
            recorder: session.recorder.clone(),
        }
    }

    pub async fn describe(self, query: QueryText, declared: Vec<Type>) -> Result<Description> {
        let description = blocking(move || tarn_planner::describe(&query, &self.environment(), &declared)).await?;
        check_width(&description.fields)?;
        Ok(description)
    }

    pub async fn plan_only(self, query: QueryText, parameters: Vec<(Type, Value)>) -> Result<()> {
        blocking(move || self.plan(&query, &parameters).map(|(_, plan)| drop(self.request(plan)))).await
    }

    pub async fn start(self, query: QueryText, parameters: Vec<(Type, Value)>) -> Result<Rows> {
        blocking(move || {
            let (fields, optimized) = self.plan(&query, &parameters)?;
            Ok(Rows::of_query(fields, self.database.engine.start(self.request(optimized))))
        })
        .await
    }

    pub fn request(&self, plan: Optimized) -> Request {
        let (tables, context) = (self.catalog.readers(self.use_cache), Arc::clone(&self.context));
        let profile = Profile::new(&plan.query.root);
        self.recorder.iter().for_each(|recorder| recorder.record(&plan, &profile));
        Request { plan: plan.query, tables, context, disabled: self.disabled.clone(), given: Vec::new(), profile }
    }

    pub fn environment(&self) -> Environment<'_> {
        Environment { catalog: &self.catalog, functions: tarn_functions::registry(), context: &self.context }
    }

    fn plan(&self, query: &QueryText, parameters: &[(Type, Value)]) -> Result<(Vec<Field>, Optimized)> {
        let environment = self.environment();
        let bound = tarn_planner::bind(query, &environment, parameters)?;
        let fields: Vec<_> = bound.output.iter().map(|(name, column)| Field::new(name, column.ty.clone())).collect();
        check_width(&fields)?;
        Ok((fields, tarn_planner::optimize(bound, &environment, &self.disabled)?))
    }
}

fn check_width(fields: &[Field]) -> Result<()> {
    if fields.len() > MAX_COLUMNS {
        let message = format!("target lists can have at most {MAX_COLUMNS} entries");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    Ok(())
}
