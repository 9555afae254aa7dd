//! A join whose build side does not fit in memory.
//!
//! Both sides are divided by the hash of their keys. The parts that fit stay in memory while the probe side runs, and
//! the others are joined from disk, one at a time. A part that is still too large is divided again. Where that cannot
//! help, because there are no keys or one key has most rows, the build side is joined a block at a time.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tarn_expr::Expr;
use tarn_planner::physical::NullKeys;
use tarn_types::{Batch, Flat, Result, Vector, positions};

use super::filter::{Extent, JoinFilter};
use super::probe::Carried;
use super::{Filters, PURPOSE, Prepared};
use crate::collect::{Collector, Columns, MORSEL_ROWS, Rows};
use crate::keys::{Hasher, KeyForm, mix};
use crate::pipeline::{Downstream, map};
use crate::project::{project, references};
use crate::query::Query;
use crate::radix::zeroed;
use crate::spill::{Partitioner, Stored, fewest_rows};

/// `kept` are the probe side's rows, if it has been run already.
pub async fn run(
    whole: &Prepared<'_>,
    query: &Arc<Query>,
    build: Rows,
    kept: Option<Rows>,
    downstream: &Downstream,
) -> Result<()> {
    let build = Arc::new(build.evict(query).await?);
    let (filters, null_aware) = survey(whole, query, &build).await?;
    let (shape, probe_exprs, probe_keys) = whole.shape.with_keys_as_columns();
    let part = Prepared { shape: Arc::new(shape), filters: &[], null_aware, ..whole.clone() };
    let spilled = Spilled { part, probe_keys, fewest_rows: fewest_rows(build.len()), query, downstream };
    let probe = ProbeSide { join: whole, kept, exprs: probe_exprs, filters };
    if !whole.join.keys.is_empty() {
        return spilled.by_hash(build, probe, 0).await;
    }
    let collector = Collector::on_disk(query, PURPOSE);
    probe.send(query, &Downstream::new(query, collector.clone())).await?;
    spilled.by_blocks(build, collector.rows(query, spilled.probe_columns())).await
}

/// The rows that are yet to probe.
struct ProbeSide<'a> {
    join: &'a Prepared<'a>,
    kept: Option<Rows>,
    /// What to make of each row.
    exprs: Vec<Expr>,
    filters: Filters,
}

impl ProbeSide<'_> {
    async fn send(self, query: &Arc<Query>, downstream: &Downstream) -> Result<()> {
        let Self { join, kept, exprs, filters } = self;
        if let Some(rows) = kept {
            return Arc::new(rows).send(query, exprs, MORSEL_ROWS, downstream).await;
        }
        let downstream = project(query, &join.shape.probe_layout, exprs, downstream);
        let probing = crate::run::run(query, &join.join.probe, &join.shape.probe_layout, &downstream);
        join.filtering(query, filters, probing).await
    }
}

struct Spilled<'a> {
    /// The join of one part. Its probe rows come with their keys, so that a volatile one is computed once.
    part: Prepared<'a>,
    /// Where those keys are.
    probe_keys: Vec<usize>,
    fewest_rows: usize,
    query: &'a Arc<Query>,
    downstream: &'a Downstream,
}

impl Spilled<'_> {
    fn probe_columns(&self) -> Vec<Expr> {
        references(&self.part.shape.probe_layout)
    }

    fn rows(&self, exprs: Vec<Expr>, stored: Vec<Stored>) -> Rows {
        Rows::stored(exprs, stored, self.query.pool.reservation(PURPOSE))
    }

    /// What a build row takes once it is in a table.
    fn row_bytes(&self, build: &Rows) -> usize {
        build.row_bytes() + self.part.index_bytes()
    }

    fn by_hash<'a>(&'a self, build: Arc<Rows>, probe: ProbeSide<'a>, depth: u64) -> BoxFuture<'a, Result<()>> {
        async move {
            let (query, len, exprs) = (self.query, build.len(), &self.part.exprs);
            let count = Partitioner::fan_out(query, len * self.row_bytes(&build), query.pool.allowance() / 4);
            let router = |columns: &[usize]| Router::new(query, self.part.forms(), columns, count, depth);
            let mut parts = router(&self.part.key_columns).divide(query, build).await?;

            let (resident, is_resident) = self.take_resident(&mut parts);
            let (router, is_resident) = (router(&self.probe_keys), Arc::<[bool]>::from(is_resident));
            let (diverting, stays) = (router.clone(), Arc::clone(&is_resident));
            let divert = move || {
                let (mut router, stays) = (diverting.clone(), Arc::clone(&stays));
                map(move |batch| router.divert(batch, &stays))
            };
            let (_, table) =
                self.part.build(query, self.rows(exprs.clone(), resident).into_columns(query).await?).await?;
            probe.send(query, &self.part.through(query, &table, None, self.downstream).behind(divert)).await?;
            self.part.finish(query, table, self.downstream).await?;

            let pairs = parts.into_iter().zip(router.partitioner.finish()?).zip(is_resident.to_vec());
            for ((build, probe), is_resident) in pairs {
                if !is_resident {
                    let (build, probe) = (self.rows(exprs.clone(), build), self.rows(self.probe_columns(), probe));
                    self.join_part(build, probe, len, depth + 1).await?;
                }
            }
            Ok(())
        }
        .boxed()
    }

    /// Takes out as many parts as fit in memory beside the probe side's buffers, and tells which they were.
    fn take_resident(&self, parts: &mut [Vec<Stored>]) -> (Vec<Stored>, Vec<bool>) {
        let (mut resident, mut taken) = (Vec::new(), 0);
        let take = |part: &mut Vec<Stored>| {
            let bytes: usize = part.iter().map(|stored| stored.bytes + stored.rows * self.part.index_bytes()).sum();
            let fits = part.is_empty() || self.query.pool.has_room((taken + bytes) / 3 * 4);
            if fits {
                taken += bytes;
                resident.append(part);
            }
            fits
        };
        let is_resident = parts.iter_mut().map(take).collect();
        (resident, is_resident)
    }

    /// Joins a part of a build side that had `whole` rows.
    async fn join_part(&self, build: Rows, probe: Rows, whole: usize, depth: u64) -> Result<()> {
        if probe.len() == 0 && !self.part.shape.tracks_build() {
            Ok(())
        } else if build.len() <= self.fewest_rows || build.fit(self.query, self.part.index_bytes()) {
            self.part.run_in_memory(self.query, build, Some(probe), self.downstream).await
        } else if build.len() * 2 < whole {
            let exprs = self.probe_columns();
            let probe = ProbeSide { join: &self.part, kept: Some(probe), exprs, filters: Vec::new() };
            self.by_hash(Arc::new(build), probe, depth).await
        } else {
            self.by_blocks(Arc::new(build), probe).await
        }
    }

    /// Every probe row meets every block. What it has found so far is kept under its number.
    async fn by_blocks(&self, build: Arc<Rows>, probe: Rows) -> Result<()> {
        const MORSELS_PER_THREAD: usize = 4;
        let (query, probe) = (self.query, Arc::new(probe));
        let tracked = if self.part.shape.tracks_probe() { probe.len() } else { 0 };
        let mut memory = query.pool.reservation(PURPOSE);
        memory.grow(tracked)?;
        let outcomes = Arc::new(zeroed(tracked));
        let morsel_rows = (probe.len() / MORSELS_PER_THREAD / query.scheduler.threads()).clamp(1, MORSEL_ROWS);
        // A block's rows exist twice while they are joined up.
        let block_rows = query.pool.allowance() / (self.row_bytes(&build) + build.row_bytes());
        for block in build.ranges(block_rows.max(self.fewest_rows)) {
            let is_last = block.end == build.len();
            let carried = (tracked > 0).then(|| Carried { outcomes: Arc::clone(&outcomes), is_last });
            let mut memory = query.pool.reservation(PURPOSE);
            memory.grow(block.len() * build.row_bytes())?;
            let (_, table) = self.part.build(query, Columns { batch: build.read(block)?, memory }).await?;
            let (morsels, probe) = (probe.ranges(morsel_rows), Arc::clone(&probe));
            let count = morsels.len();
            let morsel = move |morsel: usize| {
                let mut numbers = morsels[morsel].start as i64..;
                let numbered = move |batch: Result<Batch>| {
                    let mut batch = batch?;
                    batch.columns.push(Flat::from(numbers.by_ref().take(batch.len).collect::<Vec<_>>()).into());
                    Ok(batch)
                };
                Ok(Box::new(probe.batches(morsels[morsel].clone()).map(numbered)) as _)
            };
            self.part.through(query, &table, carried, self.downstream).try_drain_parts(query, count, morsel).await?;
            self.part.finish(query, table, self.downstream).await?;
        }
        Ok(())
    }
}

/// Sends the rows of one side to their parts.
#[derive(Clone)]
struct Router {
    /// Each key, and where it is in the rows.
    keys: Vec<(KeyForm, usize)>,
    hasher: Hasher,
    /// Differs with the depth, and from what the tables use, so that a part's hashes are as varied as the whole's.
    salt: u64,
    partitioner: Arc<Partitioner>,
}

impl Router {
    fn new(query: &Query, forms: Vec<KeyForm>, columns: &[usize], count: usize, depth: u64) -> Self {
        Self {
            hasher: Hasher::new(&forms, depth),
            keys: forms.into_iter().zip(columns.iter().copied()).collect(),
            salt: mix(depth + 1),
            partitioner: Arc::new(Partitioner::new(query, count)),
        }
    }

    fn parts(&mut self, batch: &Batch) -> Vec<u32> {
        let keys: Vec<_> = self.keys.iter().map(|(form, column)| form.keys(batch.columns[*column].clone())).collect();
        let hashes = self.hasher.hash(&keys, batch.len);
        hashes.into_iter().map(|hash| self.partitioner.of_hash(mix(hash ^ self.salt))).collect()
    }

    async fn divide(self, query: &Query, rows: Arc<Rows>) -> Result<Vec<Vec<Stored>>> {
        let (partitioner, morsels, len) = (Arc::clone(&self.partitioner), rows.ranges(MORSEL_ROWS), rows.len());
        let count = morsels.len();
        let divide = move |morsel: usize| {
            let mut router = self.clone();
            rows.batches(morsels[morsel].clone()).try_for_each(|batch| {
                let batch = batch?;
                let parts = router.parts(&batch);
                router.partitioner.push(batch, &parts)
            })
        };
        query.try_map(count, len, divide).await?;
        partitioner.finish()
    }

    /// Gives the rows of the parts that stay in memory, and writes the others.
    fn divert(&mut self, batch: Batch, stays: &[bool]) -> Result<Batch> {
        let mut batch = batch.compact();
        let parts = self.parts(&batch);
        let rows = |wanted: bool| {
            let flags: Vec<u8> = parts.iter().map(|&part| u8::from(stays[part as usize] == wanted)).collect();
            positions::from_flags(&flags)
        };
        let leaving = rows(false);
        if !leaving.is_empty() {
            self.partitioner.push(batch.take(&leaving), &tarn_types::gather(&parts, &leaving))?;
            batch.select(rows(true));
        }
        Ok(batch)
    }
}

/// What only the whole build side can tell: those of its filters that there is room for, and its `null_aware`.
async fn survey(join: &Prepared<'_>, query: &Query, build: &Arc<Rows>) -> Result<(Filters, Option<bool>)> {
    let forms = join.forms();
    let extent = async |key: usize| {
        let form = forms[key].clone();
        let extent = Extent::default();
        fold_keys(query, build, (form.clone(), join.key_columns[key]), extent, move |all, keys| all.add(&form, keys))
            .await
    };
    let mut filters = Vec::new();
    for &(id, key) in join.filters {
        let (form, extent) = (forms[key].clone(), extent(key).await?);
        let memory = query.pool.reservation("a join filter");
        if let Some(filter) = JoinFilter::within(form.clone(), extent, query.pool.allowance() / 4, memory)? {
            let filter = fold_keys(query, build, (form, join.key_columns[key]), filter, JoinFilter::add).await?;
            filters.push((id, Arc::new(filter)));
        }
    }
    let is_null_aware = matches!(&join.join.keys[..], [only] if only.nulls == NullKeys::Unknown);
    Ok((filters, if is_null_aware { Some(extent(0).await?.has_null) } else { None }))
}

/// Adds the keys in one column of `rows` to `state`, a batch at a time and in any order.
async fn fold_keys<T: Send + 'static>(
    query: &Query,
    rows: &Arc<Rows>,
    (form, column): (KeyForm, usize),
    state: T,
    add: impl Fn(&mut T, &Vector) + Send + Sync + 'static,
) -> Result<T> {
    let (state, morsels, len) = (Arc::new(Mutex::new(Some(state))), rows.ranges(MORSEL_ROWS), rows.len());
    let (rows, shared, count) = (Arc::clone(rows), Arc::clone(&state), morsels.len());
    let fold = move |morsel: usize| {
        rows.batches(morsels[morsel].clone()).try_for_each(|batch| {
            let keys = form.keys(batch?.columns.swap_remove(column));
            shared.lock().iter_mut().for_each(|state| add(state, &keys));
            Ok(())
        })
    };
    query.try_map(count, len, fold).await?;
    Ok(state.lock().take().expect("the state is taken only here"))
}
