//! What the operators of one running query share.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tarn_expr::Context;
use tarn_planner::physical::{FilterId, SharedId};
use tarn_storage::TableReader;

use crate::collect::Rows;
use crate::join::JoinFilter;
use crate::memory::Pool;
use crate::scheduler::Scheduler;

macro_rules! adaptive_steps {
    ($($(#[$doc:meta])* $step:ident)*) => {
        /// The engine's shortcuts, any of which can be switched off by name to isolate a wrong answer.
        pub const ADAPTIVE_STEPS: &[&str] = &[$(stringify!($step)),*];

        /// Which of the [`ADAPTIVE_STEPS`] are on.
        #[derive(Clone, Copy)]
        pub struct Steps {
            $($(#[$doc])* pub $step: bool,)*
        }

        impl Steps {
            pub fn without(disabled: &[String]) -> Self {
                Self { $($step: !disabled.iter().any(|name| name == stringify!($step)),)* }
            }
        }
    };
}

adaptive_steps! {
    /// Skipping files, row groups and blocks by their bounds.
    data_skipping
    /// Range filters on packed data.
    encoded_filters
    /// Joins that index an array by key.
    dense_joins
    /// Grouping that indexes an array by key or dictionary code.
    direct_grouping
    /// Grouping without a hash table while the keys ascend.
    sorted_grouping
    /// Batches of thousands of rows. With only a few, every operator meets its boundary cases on a small table.
    full_batches
}

pub struct Query {
    pub scheduler: Arc<Scheduler>,
    pub pool: Arc<Pool>,
    pub tables: Vec<TableReader>,
    pub context: Arc<Context>,
    pub steps: Steps,
    /// The filters of the joins whose probe sides are running.
    pub join_filters: Mutex<FxHashMap<FilterId, Arc<JoinFilter>>>,
    /// The rows of the shared subplans that are in scope.
    pub shared: Mutex<FxHashMap<SharedId, Arc<Rows>>>,
}

impl Query {
    pub fn new(
        scheduler: Arc<Scheduler>,
        pool: Arc<Pool>,
        tables: Vec<TableReader>,
        context: Arc<Context>,
        disabled: &[String],
    ) -> Arc<Self> {
        let steps = Steps::without(disabled);
        Arc::new(Self {
            scheduler,
            pool,
            tables,
            context,
            steps,
            join_filters: Mutex::default(),
            shared: Mutex::default(),
        })
    }
}
