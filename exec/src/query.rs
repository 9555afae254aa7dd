//! What the operators of one running query share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tarn_expr::Context;
use tarn_planner::physical::{FilterId, Node, SharedId};
use tarn_storage::{TableReader, Watch};
use tarn_types::Result;

use crate::collect::Rows;
use crate::feed::Feed;
use crate::join::JoinFilter;
use crate::keys::DictionaryWords;
use crate::memory::Account;
use crate::profile::{Meter, Profile};
use crate::scheduler::Scheduler;
use crate::sort::Cutoff;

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
    /// Filters on packed integers and dictionary codes.
    encoded_filters
    /// Joins that index an array by key.
    dense_joins
    /// Asking for a join table's memory some rows before it is read.
    prefetching
    /// Integer arithmetic on many rows at once. It reaches the functions as [`Context::without_simd`].
    simd
    /// Joins that change sides when the build side turns out to be the larger.
    swapped_joins
    /// Joins that share out a few probe rows with many matches.
    divided_joins
    /// Windows that divide their rows by hash, and sort each part by itself.
    hashed_windows
    /// Grouping that indexes an array by key or dictionary code.
    direct_grouping
    /// Grouping without a hash table while the keys ascend.
    sorted_grouping
    /// Batches of thousands of rows. With only a few, every operator meets its boundary cases on a small table.
    full_batches
}

/// The query as one of its nodes sees it: the time and memory that are spent through it count as that node's.
#[derive(Clone)]
pub struct Query {
    pub scheduler: Arc<Scheduler>,
    pub pool: Account,
    pub tables: Arc<[TableReader]>,
    pub context: Arc<Context>,
    /// Must pass whatever leaves the engine.
    pub watch: Watch,
    pub steps: Steps,
    /// The filters of the joins whose probe sides are running.
    pub join_filters: Arc<Mutex<FxHashMap<FilterId, Arc<JoinFilter>>>>,
    /// By its node's id, that of each Top-N's latest run.
    pub cutoffs: Arc<Mutex<FxHashMap<usize, Arc<Cutoff>>>>,
    /// The rows of the shared subplans that are in scope.
    pub shared: Arc<Mutex<FxHashMap<SharedId, Arc<Rows>>>>,
    /// Present until the plan reads it.
    pub feed: Arc<Mutex<Option<Feed>>>,
    pub words: DictionaryWords,
    pub profile: Profile,
}

impl Query {
    pub fn new(scheduler: &Arc<Scheduler>, pool: Account, tables: Vec<TableReader>, context: &Arc<Context>) -> Self {
        Self {
            scheduler: Arc::clone(scheduler),
            pool,
            watch: TableReader::watch(&tables),
            tables: tables.into(),
            context: Arc::clone(context),
            steps: Steps::without(&[]),
            join_filters: Arc::default(),
            cutoffs: Arc::default(),
            shared: Arc::default(),
            feed: Arc::default(),
            words: DictionaryWords::default(),
            profile: Profile::default(),
        }
    }

    /// The query for another attempt, which trusts nothing that this one has made of the cache.
    pub fn afresh(&self) -> Arc<Self> {
        let (watch, shared) = (TableReader::watch(&self.tables), Arc::new(Mutex::new(self.shared.lock().clone())));
        Arc::new(Self {
            watch,
            shared,
            join_filters: Arc::default(),
            cutoffs: Arc::default(),
            words: DictionaryWords::default(),
            ..self.clone()
        })
    }

    pub fn at(&self, node: &Node) -> Arc<Self> {
        let mut query = self.clone();
        query.pool.meter = self.profile.meter(node);
        Arc::new(query)
    }

    pub fn meter(&self) -> &Arc<Meter> {
        &self.pool.meter
    }

    /// As [`Self::map`], for jobs that can fail. Once one has, no other starts.
    pub async fn try_map<T: Send + 'static>(
        &self,
        count: usize,
        rows: usize,
        job: impl Fn(usize) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let has_failed = AtomicBool::new(false);
        let job = move |index| {
            (!has_failed.load(Relaxed)).then(|| job(index).inspect_err(|_| has_failed.store(true, Relaxed)))
        };
        self.map(count, rows, job).await?.into_iter().flatten().collect()
    }

    /// As [`Scheduler::map`].
    pub async fn map<T: Send + 'static>(
        &self,
        count: usize,
        rows: usize,
        job: impl Fn(usize) -> T + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let meter = Arc::clone(self.meter());
        self.scheduler.map(count, rows, move |index| meter.timing(|| job(index))).await
    }
}
