//! Divides rows that do not fit in memory into parts on disk, each of which sorts wholly before the next.
//!
//! Rows go in chunks, and each splitter remembers the chunk that it was drawn from. Rows that tie with it go before it
//! up to that chunk, and after it from then on. So one key may fill many parts, and its rows still keep their order.

use std::sync::Arc;

use tarn_types::{Batch, Result};

use super::order::{Item, Key, Order};
use crate::collect::{Rows, detached};
use crate::query::Query;
use crate::spill::{Partitioner, Stored};

const SAMPLES_PER_PART: usize = 16;

struct Splitters {
    /// Where the keys are in the rows.
    columns: Vec<usize>,
    /// As places in [`Self::columns`].
    keys: Vec<Key>,
    /// The keys of each splitter, and its chunk.
    rows: Vec<(Batch, usize)>,
}

/// Makes about `count` parts, reading at least `fewest_rows` at a time.
pub async fn divide(query: &Query, rows: Rows, keys: &[Key], count: usize, fewest_rows: usize) -> Result<Vec<Rows>> {
    let (exprs, purpose, len, row_bytes) = (rows.exprs.clone(), rows.purpose(), rows.len(), rows.row_bytes());
    let chunk_rows = (Partitioner::buffer_bytes(query) / (row_bytes + size_of::<Item>())).max(fewest_rows);
    let (chunks, rows) = (rows.ranges(chunk_rows), Arc::new(rows));
    let splitters = Splitters::draw(query, &rows, keys, count, chunk_rows).await?;
    let (partitioner, account, jobs) = (Partitioner::new(query, count), query.pool.clone(), chunks.len());
    let divide = move |chunk: usize| {
        let mut memory = account.reservation(purpose);
        memory.grow(2 * chunks[chunk].len() * (row_bytes + size_of::<Item>()))?;
        let batch = rows.read(chunks[chunk].clone())?;
        partitioner.divide(&batch, &splitters.parts(&batch, chunk))
    };
    let mut parts: Vec<Vec<Stored>> = vec![Vec::new(); count];
    for divided in query.try_map(jobs, len, divide).await? {
        parts.iter_mut().zip(divided).for_each(|(part, more)| part.extend(more));
    }
    Ok(parts.into_iter().map(|part| Rows::stored(exprs.clone(), part, query.pool.reservation(purpose))).collect())
}

impl Splitters {
    async fn draw(query: &Query, rows: &Arc<Rows>, keys: &[Key], parts: usize, chunk_rows: usize) -> Result<Self> {
        let columns: Vec<usize> = keys.iter().map(|key| key.column).collect();
        let keys: Vec<Key> = keys.iter().enumerate().map(|(column, key)| Key { column, ..key.clone() }).collect();
        let (len, count) = (rows.len(), parts * SAMPLES_PER_PART);
        let (rows, own) = (Arc::clone(rows), columns.clone());
        let draw = move |index: usize| {
            // At random within its stretch, so that data which repeats is not seen at one phase only.
            let row = (index * len + fastrand::Rng::with_seed(index as u64).usize(..len)) / count;
            let drawn = rows.read(row..row + 1)?;
            Ok((Batch::new(own.iter().map(|&column| detached(&drawn.columns[column])).collect(), 1), row / chunk_rows))
        };
        let sample = query.try_map(count, len, draw).await?;
        let all = Batch::concat(&sample.iter().map(|(row, _)| row.clone()).collect::<Vec<_>>());
        let order = Order::new(&all, &keys, keys.len());
        let chosen = order.sort(order.items(0..count)).into_iter().step_by(SAMPLES_PER_PART).skip(1);
        Ok(Self { columns, keys, rows: chosen.map(|row| sample[row as usize].clone()).collect() })
    }

    /// For each row of a chunk, how many splitters sort before it.
    fn parts(&self, rows: &Batch, chunk: usize) -> Vec<u32> {
        let splitters = |earlier: bool| self.rows.iter().filter(move |(_, own)| (*own < chunk) == earlier);
        let mut batches: Vec<Batch> = splitters(true).map(|(row, _)| row.clone()).collect();
        let own = batches.len()..batches.len() + rows.len;
        batches.push(Batch::new(self.columns.iter().map(|&column| rows.columns[column].clone()).collect(), rows.len));
        batches.extend(splitters(false).map(|(row, _)| row.clone()));
        let all = Batch::concat(&batches);
        let order = Order::new(&all, &self.keys, self.keys.len());

        // The first word decides for most rows. Those that share it with a splitter are sorted among the splitters.
        let mut tied = order.items((0..own.start).chain(own.end..all.len));
        let mut words: Vec<u64> = tied.iter().map(|item| item.word).collect();
        words.sort_unstable();
        let part = |item: Item| {
            let below = words.partition_point(|&word| word < item.word);
            tied.extend((words.get(below) == Some(&item.word)).then_some(item));
            below as u32
        };
        let mut parts: Vec<u32> = order.items(own.clone()).into_iter().map(part).collect();
        let mut passed = 0;
        for row in order.sort(tied).into_iter().map(|row| row as usize) {
            if own.contains(&row) { parts[row - own.start] = passed } else { passed += 1 }
        }
        parts
    }
}
