//! What a stable function may know about the statement that calls it.

use std::sync::Arc;

use tarn_types::{Error, Result, Zone};

use crate::{Session, SystemCatalog};

/// Fixed for the length of a statement.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub user: String,
    /// The same, but for SET ROLE.
    pub session_user: String,
    pub database: String,
    pub catalog: Option<Arc<dyn SystemCatalog>>,
    pub time_zone: Zone,
    /// When the transaction began, as a `timestamptz`.
    pub transaction_start: i64,
    /// When the statement began, as a `timestamptz`.
    pub statement_start: i64,
    pub session: Option<Arc<dyn Session>>,
    /// Whether integer arithmetic goes one row at a time, to check or to measure the usual way.
    pub without_simd: bool,
}

impl Context {
    pub fn session(&self) -> Result<&dyn Session> {
        self.session.as_deref().ok_or_else(|| Error::unsupported("reaching the session here"))
    }

    pub fn catalog(&self) -> Result<&dyn SystemCatalog> {
        self.catalog.as_deref().ok_or_else(|| Error::unsupported("reading the catalog here"))
    }
}
