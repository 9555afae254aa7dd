//! Joins of every kind. The build side is kept as columns, and an index finds the rows of each key.
//!
//! The index's layout is chosen once the build side is known, and filters made from its keys go to the probe side's
//! scans before they start. A join with no keys is the same algorithm: every row has the one empty key.

mod codes;
mod filter;
mod index;
mod probe;
mod table;

use std::sync::Arc;

use futures::future::try_join;
use tarn_expr::{Column, Expr};
use tarn_planner::physical::{FilterId, Join, JoinKind, Side};
use tarn_types::{BATCH_ROWS, Result, Vector};

pub use filter::{FilterProbe, JoinFilter};

use crate::collect;
use crate::compact::Compactor;
use crate::keys::KeyForm;
use crate::pipeline::Downstream;
use crate::project::{inputs, intern, references};
use crate::query::Query;
use probe::Probe;
use table::Table;

/// Where a column of a join's output comes from.
#[derive(Clone)]
enum Source {
    /// The index is into the probe side's batches, and the column is kept for the layout of its NULLs.
    Probe(usize, Column),
    Build(usize),
    Mark,
}

/// The columns that each side must supply, gathered as the join's expressions ask for them.
struct Layouts<'a> {
    join: &'a Join,
    build_side: Vec<&'a Column>,
    probe: Vec<Column>,
    build: Vec<Column>,
}

impl Layouts<'_> {
    fn sources(&mut self, columns: &[Column]) -> Vec<Source> {
        let source = |column: &Column| match &self.join.kind {
            JoinKind::Mark { column: mark, .. } if mark.id == column.id => Source::Mark,
            _ if self.build_side.iter().any(|other| other.id == column.id) => {
                Source::Build(intern(&mut self.build, column))
            }
            _ => Source::Probe(intern(&mut self.probe, column), column.clone()),
        };
        columns.iter().map(source).collect()
    }
}

/// A join, in terms of positions in batches.
struct Shape {
    kind: JoinKind,
    probe_layout: Vec<Column>,
    probe_keys: Vec<Expr>,
    residual: Vec<Expr>,
    /// The columns that the residual and the mark's test need, and where they come from.
    pair_layout: Vec<Column>,
    pair_sources: Vec<Source>,
    output: Vec<Source>,
}

impl Shape {
    /// Also gives the columns that the build side must keep.
    fn new(join: &Join, wanted: &[Column]) -> (Self, Vec<Column>) {
        let probe_keys: Vec<Expr> = join.keys.iter().map(|key| key.probe.clone()).collect();
        let mut layouts =
            Layouts { join, build_side: join.build.columns(), probe: inputs(&probe_keys), build: Vec::new() };
        let pair_layout = inputs(join.residual.iter().chain(mark_test(&join.kind)));
        let (pair_sources, output) = (layouts.sources(&pair_layout), layouts.sources(wanted));
        let (kind, residual) = (join.kind.clone(), join.residual.clone());
        (
            Self { kind, probe_layout: layouts.probe, probe_keys, residual, pair_layout, pair_sources, output },
            layouts.build,
        )
    }

    /// Whether build rows come out after the probe, according to whether they found a match.
    fn tracks_build(&self) -> bool {
        use JoinKind::{Anti, Full, Mark, Outer, Semi};
        matches!(
            self.kind,
            Full | Outer(Side::Build) | Semi(Side::Build) | Anti(Side::Build) | Mark { side: Side::Build, .. }
        )
    }

    /// Whether a probe row with no match comes out.
    fn keeps_unmatched_probe_rows(&self) -> bool {
        use JoinKind::{Anti, Full, Mark, Outer, Single};
        matches!(self.kind, Full | Single | Outer(Side::Probe) | Anti(Side::Probe) | Mark { side: Side::Probe, .. })
    }

    /// Whether matching pairs come out, rather than the rows of one side.
    fn gives_pairs(&self) -> bool {
        matches!(self.kind, JoinKind::Inner | JoinKind::Outer(_) | JoinKind::Full | JoinKind::Single)
    }
}

fn mark_test(kind: &JoinKind) -> Option<&Expr> {
    if let JoinKind::Mark { test, .. } = kind { test.as_ref() } else { None }
}

pub async fn run(query: &Arc<Query>, join: &Join, wanted: &[Column], downstream: &Downstream) -> Result<()> {
    let (shape, payload) = Shape::new(join, wanted);
    let shape = Arc::new(shape);
    let mut exprs = references(&payload);
    let key_columns: Vec<usize> = join.keys.iter().map(|key| intern(&mut exprs, &key.build)).collect();
    let mut build = collect::columns(query, &join.build, exprs, "a join's build side").await?;
    if build.batch.len == 0 && !shape.keeps_unmatched_probe_rows() {
        return Ok(());
    }

    let forms: Vec<KeyForm> = join.keys.iter().map(|key| KeyForm::common(&key.probe.ty, &key.build.ty)).collect();
    let keys = forms.iter().zip(key_columns).map(|(form, column)| form.keys(build.batch.columns[column].clone()));
    let keys: Vec<Vector> = keys.collect();
    build.batch.columns.truncate(payload.len());
    let filters = make_filters(query, &join.filters, &forms, &keys);
    let nulls = join.keys.iter().map(|key| key.nulls).collect();
    let table = Table::build(query, &shape, build, (forms.clone(), nulls), keys.clone());
    let (filters, table) = try_join(filters, table).await?;
    drop(keys);

    let table = Arc::new(table);
    let (probe_shape, probe_table, context) = (Arc::clone(&shape), Arc::clone(&table), Arc::clone(&query.context));
    let probe = move || Box::new(Probe::new(Arc::clone(&probe_shape), Arc::clone(&probe_table), &context)) as _;
    let downstream = downstream.behind(Compactor::boxed);
    query.join_filters.lock().extend(filters);
    let probed = crate::run::run(query, &join.probe, &shape.probe_layout, &downstream.behind(probe)).await;
    query.join_filters.lock().retain(|id, _| join.filters.iter().all(|(own, _)| own != id));
    probed?;
    if shape.tracks_build() { finish_build_side(query, shape, table, &downstream).await } else { Ok(()) }
}

async fn make_filters(
    query: &Arc<Query>,
    wanted: &[(FilterId, usize)],
    forms: &[KeyForm],
    keys: &[Vector],
) -> Result<Vec<(FilterId, Arc<JoinFilter>)>> {
    let tasks = wanted.iter().map(|&(id, key)| {
        let (form, keys, memory) = (forms[key].clone(), keys[key].clone(), query.pool.reservation("a join filter"));
        query.scheduler.spawn(async move { Ok((id, Arc::new(JoinFilter::new(form, &keys, memory)?))) })
    });
    futures::future::try_join_all(tasks).await
}

/// Sends the build rows that come out because they did, or did not, find a match.
async fn finish_build_side(query: &Query, shape: Arc<Shape>, table: Arc<Table>, downstream: &Downstream) -> Result<()> {
    const MORSEL_ROWS: usize = 32 * BATCH_ROWS;
    let len = table.len();
    let morsel = move |number: usize| {
        let (shape, table) = (Arc::clone(&shape), Arc::clone(&table));
        let starts = (number * MORSEL_ROWS..len.min((number + 1) * MORSEL_ROWS)).step_by(BATCH_ROWS);
        Ok(Box::new(starts.map(move |start| table.leftovers(&shape, start..len.min(start + BATCH_ROWS)))) as _)
    };
    downstream.drain_parts(query, len.div_ceil(MORSEL_ROWS), morsel).await
}
