//! Sorts, Top-N, and numbering rows in order.
//!
//! A sort divides its rows into buckets by sampled splitters. Each bucket is a morsel, sorted by the task that sends
//! it on, so there is no merge.

mod order;
mod top_n;

use std::sync::Arc;

use tarn_expr::{Column, Expr, SortKey, not_distinct};
use tarn_planner::physical::Node;
use tarn_types::{BATCH_ROWS, Batch, Flat, Result, Vector};

use crate::collect::{self, Columns};
use crate::keys::KeyForm;
use crate::pipeline::Downstream;
use crate::project::{intern, project, references};
use crate::query::Query;
use crate::radix;
use order::{Item, Key, Order};

/// The expressions that a sort keeps, which are the `payload` and then any other keys, and the keys among them.
fn layout(payload: &[Column], keys: &[SortKey]) -> (Vec<Expr>, Vec<Key>) {
    let mut exprs = references(payload);
    let key = |key: &SortKey| Key {
        column: intern(&mut exprs, &key.expr),
        form: KeyForm::new(&key.expr.ty),
        descending: key.descending,
        nulls_first: key.nulls_first,
    };
    let keys = keys.iter().map(key).collect();
    (exprs, keys)
}

pub async fn run(
    query: &Arc<Query>,
    input: &Node,
    keys: &[SortKey],
    limit: Option<u64>,
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let (exprs, keys) = layout(wanted, keys);
    if let Some(limit) = limit {
        let mut best = top_n::run(query, input, exprs, keys, usize::try_from(limit).unwrap_or(usize::MAX)).await?;
        best.batch.columns.truncate(wanted.len());
        return downstream.drain_parts(query, 1, move |_| Ok(Box::new(Columns::batch(&best).into_slices()))).await;
    }
    let rows = collect::columns(query, input, exprs, "a sort").await?;
    let sorted = Buckets::new(query, rows, &keys, keys.len(), wanted.len()).await?;
    downstream.drain_parts(query, sorted.count, move |bucket| Ok(Box::new(sorted.batches(sorted.sort(bucket))))).await
}

pub async fn row_number(
    query: &Arc<Query>,
    input: &Node,
    (partition, order): (&[Expr], &[SortKey]),
    column: &Column,
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let mut columns: Vec<Column> = wanted.iter().filter(|wanted| wanted.id != column.id).cloned().collect();
    let grouping = partition.iter().map(|expr| SortKey { expr: expr.clone(), descending: false, nulls_first: false });
    let (exprs, keys) = layout(&columns, &grouping.chain(order.iter().cloned()).collect::<Vec<_>>());
    let rows = collect::columns(query, input, exprs, "a sort").await?;
    let partition: Vec<Vector> = keys[..partition.len()].iter().map(|key| key.of(&rows.batch)).collect();
    let sorted = Buckets::new(query, rows, &keys, partition.len(), columns.len()).await?;
    columns.push(column.clone());
    let count = sorted.count;
    let morsel = move |bucket| {
        let rows = sorted.sort(bucket);
        let numbers = Flat::from(number_within(&partition, &rows));
        let numbered = sorted.batches(rows).zip((0..).step_by(BATCH_ROWS)).map(move |(mut batch, start)| {
            batch.columns.push(numbers.slice(start, batch.len).into());
            batch
        });
        Ok(Box::new(numbered) as _)
    };
    project(query, &columns, references(wanted), downstream).drain_parts(query, count, morsel).await
}

/// Numbers `rows` from 1, starting again wherever one of the `partition` keys changes.
fn number_within(partition: &[Vector], rows: &[u32]) -> Vec<i64> {
    let mut continues = vec![1; rows.len()];
    for key in partition.iter().filter(|_| !rows.is_empty()) {
        let same = not_distinct(&key.take(&rows[..rows.len() - 1]).flat(), &key.take(&rows[1..]).flat());
        continues[1..].iter_mut().zip(same).for_each(|(continues, same)| *continues &= same);
    }
    let next = |number: &mut i64, continues: u8| {
        *number = *number * i64::from(continues) + 1;
        Some(*number)
    };
    continues.into_iter().scan(0, next).collect()
}

/// Rows divided into buckets, each of which sorts wholly before the next.
struct Buckets {
    rows: Columns,
    order: Arc<Order>,
    count: usize,
    /// For each stretch of the input, its items grouped by bucket, and the buckets' offsets.
    chunks: Vec<(Vec<Item>, Vec<u32>)>,
}

impl Buckets {
    const ROWS: usize = 1 << 16;

    /// Rows that tie on the first `leading` keys go to the same bucket. The first `width` columns are given back.
    async fn new(query: &Query, mut rows: Columns, keys: &[Key], leading: usize, width: usize) -> Result<Arc<Self>> {
        const SAMPLES_PER_BUCKET: usize = 16;
        let len = rows.batch.len;
        rows.memory.grow(len * size_of::<Item>())?;
        let order = Arc::new(Order::new(&rows.batch, keys, leading));
        rows.batch.columns.truncate(width);

        let samples = (len / Self::ROWS).min(1024) * SAMPLES_PER_BUCKET;
        let mut sample: Vec<u64> =
            order.items((0..samples).map(|index| index * len / samples)).iter().map(|item| item.word).collect();
        sample.sort_unstable();
        let mut splitters: Vec<u64> = sample.into_iter().step_by(SAMPLES_PER_BUCKET).skip(1).collect();
        splitters.dedup();

        let (count, shared) = (splitters.len() + 1, Arc::clone(&order));
        let chunk = move |number: usize| {
            let items = shared.items(number * Self::ROWS..len.min((number + 1) * Self::ROWS));
            let buckets: Vec<usize> =
                items.iter().map(|item| splitters.partition_point(|&splitter| splitter <= item.word)).collect();
            let (grouped, offsets) = radix::partition(buckets.iter().copied(), count);
            (tarn_types::gather(&items, &grouped), offsets)
        };
        let chunks = query.scheduler.map(len.div_ceil(Self::ROWS), len, chunk).await?;
        Ok(Arc::new(Self { rows, order, count, chunks }))
    }

    /// The rows of one bucket, in order.
    fn sort(&self, bucket: usize) -> Vec<u32> {
        let slices =
            self.chunks.iter().map(|(items, offsets)| &items[offsets[bucket] as usize..offsets[bucket + 1] as usize]);
        self.order.sort(slices.collect::<Vec<_>>().concat())
    }

    fn batches(self: &Arc<Self>, rows: Vec<u32>) -> impl Iterator<Item = Batch> + use<> {
        let buckets = Arc::clone(self);
        (0..rows.len())
            .step_by(BATCH_ROWS)
            .map(move |start| buckets.rows.batch.take(&rows[start..rows.len().min(start + BATCH_ROWS)]))
    }
}
