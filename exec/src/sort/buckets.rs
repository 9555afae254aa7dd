//! A sort divides its rows into buckets by sampled splitters. Each bucket is a morsel, sorted by the task that sends it
//! on, so there is no merge.

use std::sync::Arc;

use tarn_types::interrupt::checkpoint;
use tarn_types::{BATCH_ROWS, Batch, Result};

use super::order::{Item, Key, Order};
use crate::collect::Columns;
use crate::pipeline::Downstream;
use crate::query::Query;
use crate::radix;

/// Rows divided into buckets, each of which sorts wholly before the next.
pub struct Buckets {
    pub rows: Columns,
    order: Arc<Order>,
    pub count: usize,
    /// For each stretch of the input, its items grouped by bucket, and the buckets' offsets.
    chunks: Vec<(Vec<Item>, Vec<u32>)>,
}

impl Buckets {
    const ROWS: usize = 1 << 16;

    /// Rows that tie on the first `leading` keys go to the same bucket. The first `width` columns are given back.
    pub async fn new(
        query: &Query,
        mut rows: Columns,
        keys: &[Key],
        leading: usize,
        width: usize,
    ) -> Result<Arc<Self>> {
        const SAMPLES_PER_BUCKET: usize = 16;
        let len = rows.batch.len;
        rows.memory.grow(len * size_of::<Item>())?;
        let order = Arc::new(Order::new(&rows.batch, keys, leading));
        rows.batch.columns.truncate(width);

        let wanted = match query.steps.full_batches {
            // The first words are then the rows' numbers, which would part rows that tie.
            _ if order.is_trivial() => 0,
            true => (len / Self::ROWS).min(1024),
            false => len.min(4),
        };
        let samples = wanted * SAMPLES_PER_BUCKET;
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
        let chunks = query.map(len.div_ceil(Self::ROWS), len, chunk).await?;
        Ok(Arc::new(Self { rows, order, count, chunks }))
    }

    /// The rows of one bucket, in order.
    pub fn sort(&self, bucket: usize) -> Vec<u32> {
        let slices =
            self.chunks.iter().map(|(items, offsets)| &items[offsets[bucket] as usize..offsets[bucket + 1] as usize]);
        let mut items = Vec::with_capacity(slices.clone().map(<[Item]>::len).sum());
        for slice in slices {
            checkpoint();
            items.extend_from_slice(slice);
        }
        self.order.sort(items)
    }

    /// Sends the first `limit` rows `downstream`, in order.
    pub async fn send(self: Arc<Self>, query: &Query, limit: usize, downstream: &Downstream) -> Result<()> {
        let first_row = |bucket: usize| self.chunks.iter().map(|(_, offsets)| offsets[bucket] as usize).sum();
        let first_rows: Vec<usize> = (0..self.count).map(first_row).take_while(|&first| first < limit).collect();
        let count = first_rows.len();
        let morsel = move |bucket: usize| {
            let (buckets, mut rows) = (Arc::clone(&self), self.sort(bucket));
            rows.truncate(limit - first_rows[bucket]);
            let starts = (0..rows.len()).step_by(BATCH_ROWS);
            let batch = move |start: usize| -> Batch {
                buckets.rows.batch.take(&rows[start..rows.len().min(start + BATCH_ROWS)])
            };
            Ok(Box::new(starts.map(batch)) as _)
        };
        downstream.drain_parts(query, count, morsel).await
    }
}
