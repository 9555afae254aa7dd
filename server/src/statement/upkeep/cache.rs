//! `CACHE SELECT`: runs a query for what it leaves in the cache.

use std::sync::Arc;

use tarn_planner::QueryText;
use tarn_types::{Error, Result, SqlState, Type, Value};

use crate::session::Session;
use crate::statement::blocking;
use crate::statement::query::Planner;

/// Returns once the values are in the cache's files.
pub async fn cache(session: &mut Session, query: &QueryText, parameters: Vec<(Type, Value)>) -> Result<()> {
    if !session.options().use_cache {
        let error = Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, "cannot fill the cache while it is off");
        return Err(error.hint("SET tarn.cache = on."));
    }
    let mut rows = Planner::new(session).start(query.clone(), parameters).await?;
    while rows.next().await?.is_some() {}
    let lake = Arc::clone(&session.database.lake);
    blocking(move || {
        lake.flush_cache();
        Ok(())
    })
    .await
}
