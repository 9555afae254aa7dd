//! What all sessions share.

use std::sync::Arc;

use tarn_exec::Engine;
use tarn_storage::Lake;

use crate::admission::Admission;
use crate::lifecycle::Lifecycle;
use crate::metrics::Metrics;
use crate::monitor::Monitor;
use crate::session::Backends;
use crate::statement::Reruns;

/// The one database, which any database name reaches.
pub struct Database {
    pub lake: Arc<Lake>,
    pub engine: Engine,
    pub admission: Arc<Admission>,
    pub reruns: Reruns,
    pub lifecycle: Arc<Lifecycle>,
    pub metrics: Metrics,
    pub monitor: Monitor,
    pub backends: Backends,
    pub max_connections: usize,
}
