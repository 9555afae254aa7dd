//! Joins of every kind. The build side is kept as columns, and an index finds the rows of each key.
//!
//! The sides and the index's layout are settled once the build side is known, and filters made from its keys go to the
//! probe side's scans before they start. A join with no keys is the same algorithm: every row has the one empty key.

mod band;
mod codes;
mod filter;
mod index;
mod probe;
mod shape;
mod spilled;
mod table;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::try_join;
use tarn_expr::{Column, Expr};
use tarn_planner::physical::{FilterId, Join, Node, Operator};
use tarn_types::{BATCH_ROWS, Result, Vector};

pub use filter::{FilterProbe, JoinFilter};

use crate::collect::{self, Collector, Columns, MORSEL_ROWS, Rows};
use crate::compact::Compactor;
use crate::keys::KeyForm;
use crate::pipeline::Downstream;
use crate::project::{ids, intern, references};
use crate::query::Query;
use band::Intervals;
use probe::{Carried, Probe};
use shape::{Shape, computed_column};
use table::Table;

const PURPOSE: &str = "a join's build side";

/// A join whose build side is yet to be collected.
#[derive(Clone)]
struct Prepared<'a> {
    join: &'a Join,
    shape: Arc<Shape>,
    payload: Vec<Column>,
    /// What is kept of the build side: the payload, then the keys that are not among it.
    exprs: Vec<Expr>,
    key_columns: Vec<usize>,
    filters: &'a [(FilterId, usize)],
    /// For a part of a spilled join, the whole build side's [`Table::null_aware`].
    null_aware: Option<bool>,
}

pub async fn run(query: &Arc<Query>, join: &Join, wanted: &[Column], downstream: &Downstream) -> Result<()> {
    let prepared = Prepared::new(join, wanted);
    let mut build = collect::rows(query, &join.build, prepared.exprs.clone(), PURPOSE).await?;
    let Some((mut swapped, smaller)) = prepared.smaller_probe_side(query, &build).await? else {
        return prepared.run(query, build, None, downstream).await;
    };
    // Keys that were computed are now columns of the rows that probe.
    for (key, &place) in
        swapped.keys.iter_mut().zip(&prepared.key_columns).filter(|(_, place)| **place >= prepared.payload.len())
    {
        key.probe = Expr::column(&computed_column(place, &key.probe));
        build.exprs[place] = key.probe.clone();
    }
    let (prepared, collector) = (Prepared::new(&swapped, wanted), Collector::new(query, PURPOSE));
    Arc::new(smaller)
        .send(query, prepared.exprs.clone(), MORSEL_ROWS, &Downstream::new(query, collector.clone()))
        .await?;
    prepared.run(query, collector.rows(query, prepared.exprs.clone()), Some(build), downstream).await
}

impl<'a> Prepared<'a> {
    fn new(join: &'a Join, wanted: &[Column]) -> Self {
        let (shape, payload) = Shape::new(join, wanted);
        let mut exprs = references(&payload);
        let key_columns = join.keys.iter().map(|key| intern(&mut exprs, &key.build)).collect();
        Self { join, shape: Arc::new(shape), payload, exprs, key_columns, filters: &join.filters, null_aware: None }
    }

    /// If the build side is far larger than was estimated, and the probe side is indeed smaller: the join the other way
    /// round, and the probe side's rows. Finding out costs no more rows than the build side has.
    async fn smaller_probe_side(&self, query: &Arc<Query>, build: &Rows) -> Result<Option<(Join, Rows)>> {
        let (Join { probe, .. }, len) = (self.join, build.len());
        let is_worth_a_look = query.steps.swapped_joins
            && len > 2 * MORSEL_ROWS
            && len as f64 > 4.0 * probe.rows.max(self.join.build.rows);
        let Some(swapped) = is_worth_a_look.then(|| self.join.swapped()).flatten() else { return Ok(None) };
        Ok(self.few_probe_rows(query, len / 2).await?.map(|rows| (swapped, rows)))
    }

    /// A recursion may rely on a LIMIT further up to end it.
    fn may_probe_for_ever(&self) -> bool {
        self.join.probe.walk().any(|node: &Node| matches!(node.operator, Operator::Recursive { .. }))
    }

    async fn few_probe_rows(&self, query: &Arc<Query>, most: usize) -> Result<Option<Rows>> {
        if self.may_probe_for_ever() {
            return Ok(None);
        }
        collect::few_rows(query, &self.join.probe, references(&self.shape.probe_layout), most).await
    }

    fn forms(&self) -> Vec<KeyForm> {
        self.join.keys.iter().map(|key| KeyForm::common(&key.probe.ty, &key.build.ty)).collect()
    }

    /// About what a build row takes, beside its columns, while the table is built.
    fn index_bytes(&self) -> usize {
        if self.join.band.bounds().next().is_some() { 160 } else { 32 }
    }

    /// `kept` are the probe side's rows, if it has been run already.
    async fn run(&self, query: &Arc<Query>, build: Rows, kept: Option<Rows>, downstream: &Downstream) -> Result<()> {
        if build.len() == 0 && !self.shape.keeps_unmatched_probe_rows() {
            Ok(())
        } else if build.len() == 1 || build.fit(query, self.index_bytes()) || self.may_probe_for_ever() {
            self.run_in_memory(query, build, kept, downstream).await
        } else {
            spilled::run(self, query, build, kept, downstream).boxed().await
        }
    }

    async fn run_in_memory(
        &self,
        query: &Arc<Query>,
        build: Rows,
        kept: Option<Rows>,
        downstream: &Downstream,
    ) -> Result<()> {
        let (filters, table) = self.build(query, build.into_columns(query).await?).await?;
        let probe = self.through(query, &table, None, downstream);
        self.filtering(query, filters, self.probe(query, &table, kept, &probe)).await?;
        self.finish(query, table, downstream).await
    }

    async fn build(&self, query: &Arc<Query>, mut build: Columns) -> Result<(Filters, Arc<Table>)> {
        let (forms, nulls) = (self.forms(), self.join.keys.iter().map(|key| key.nulls).collect());
        let columns = self.key_columns.iter().map(|&column| build.batch.columns[column].clone());
        let keys: Vec<Vector> = forms.iter().zip(columns).map(|(form, column)| form.keys(column)).collect();
        build.batch.columns.truncate(self.payload.len());
        let payload = build.batch();
        let table = Table::build(query, &self.shape, build, (forms.clone(), nulls), keys.clone());
        let (filters, mut table) = try_join(make_filters(query, self.filters, &forms, &keys), table).await?;
        table.intervals =
            Intervals::build(query, &self.join.band, (&payload, &ids(&self.payload)), &table.index).await?;
        table.null_aware = self.null_aware.or(table.null_aware);
        Ok((filters, Arc::new(table)))
    }

    /// Where to send the rows that probe `table`.
    fn through(
        &self,
        query: &Query,
        table: &Arc<Table>,
        carried: Option<Carried>,
        downstream: &Downstream,
    ) -> Downstream {
        let (shape, table, context) = (Arc::clone(&self.shape), Arc::clone(table), Arc::clone(&query.context));
        let probe =
            move || Box::new(Probe::new(Arc::clone(&shape), Arc::clone(&table), carried.clone(), &context)) as _;
        downstream.behind(Compactor::boxed).behind(probe)
    }

    /// Offers `filters` to the scans that start while `probing` runs.
    async fn filtering(
        &self,
        query: &Query,
        filters: Filters,
        probing: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        query.join_filters.lock().extend(filters);
        let probed = probing.await;
        query.join_filters.lock().retain(|id, _| self.filters.iter().all(|(own, _)| own != id));
        probed
    }

    /// Sends the build rows that come out because they did, or did not, find a match.
    async fn finish(&self, query: &Query, table: Arc<Table>, downstream: &Downstream) -> Result<()> {
        if !self.shape.tracks_build() {
            return Ok(());
        }
        let (len, shape) = (table.len(), Arc::clone(&self.shape));
        let morsel = move |number: usize| {
            let (shape, table) = (Arc::clone(&shape), Arc::clone(&table));
            let starts = (number * MORSEL_ROWS..len.min((number + 1) * MORSEL_ROWS)).step_by(BATCH_ROWS);
            Ok(Box::new(starts.map(move |start| table.leftovers(&shape, start..len.min(start + BATCH_ROWS)))) as _)
        };
        downstream.behind(Compactor::boxed).drain_parts(query, len.div_ceil(MORSEL_ROWS), morsel).await
    }

    /// A probe side of a morsel or two would leave all its matches to as many tasks, so it is divided more finely.
    async fn probe(&self, query: &Arc<Query>, table: &Table, kept: Option<Rows>, probe: &Downstream) -> Result<()> {
        const PAIRS_PER_MORSEL: usize = 1 << 18;
        const MANY_MATCHES: usize = 64;
        let (input, few) = (&self.join.probe, 4 * MORSEL_ROWS * query.scheduler.threads());
        let is_small = query.steps.divided_joins && query.scheduler.threads() > 1 && input.rows < few as f64;
        let matches = if is_small && table.intervals.is_none() { table.index.matches_per_row() } else { 1 };
        let kept = match kept {
            None if matches >= MANY_MATCHES => self.few_probe_rows(query, few).await?,
            kept => kept,
        };
        let Some(rows) = kept else { return crate::run::run(query, input, &self.shape.probe_layout, probe).await };
        let morsel_rows = (PAIRS_PER_MORSEL / matches).clamp(1, MORSEL_ROWS);
        Arc::new(rows).send(query, references(&self.shape.probe_layout), morsel_rows, probe).await
    }
}

type Filters = Vec<(FilterId, Arc<JoinFilter>)>;

async fn make_filters(
    query: &Query,
    wanted: &[(FilterId, usize)],
    forms: &[KeyForm],
    keys: &[Vector],
) -> Result<Filters> {
    let (wanted, forms, keys, pool) = (wanted.to_vec(), forms.to_vec(), keys.to_vec(), query.pool.clone());
    let (count, rows) = (wanted.len(), keys.first().map_or(0, Vector::len));
    let filter = move |index: usize| {
        let (id, key) = wanted[index];
        let (room, memory) = (pool.allowance() / 4, pool.reservation("a join filter"));
        Ok((id, Arc::new(JoinFilter::new(forms[key].clone(), &keys[key], room, memory)?)))
    };
    query.try_map(count, rows, filter).await
}
