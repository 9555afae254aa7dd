//! Hands out a table's morsels in order, while the footers and row groups that come next are being fetched.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use tarn_storage::{Fetch, RowGroup, Split, TableReader};
use tarn_types::{BATCH_ROWS, Bounds, Result};

use super::filters::Filters;
use crate::query::Query;
use crate::scheduler::Task;

const BLOCKS_PER_MORSEL: usize = 32;
/// Limits on reading ahead: enough to hide an object store's latency.
const FOOTERS_AHEAD: usize = 32;
const ROW_GROUPS_AHEAD: usize = 16;
const BYTES_AHEAD: usize = 128 << 20;
/// About how much larger a row group is while it is decoded than in its file.
const EXPANSION: usize = 4;

pub struct Morsel {
    pub number: u64,
    pub row_group: Arc<RowGroup>,
    /// The rows in the whole row group.
    pub rows: usize,
    pub blocks: Range<usize>,
}

struct Fetching {
    split: Split,
    bytes: usize,
    fetch: Fetch<RowGroup>,
}

struct Decoding {
    rows: usize,
    bytes: usize,
    task: Task<RowGroup>,
}

/// Each queue feeds the next: files, footers, splits, fetching, decoding, morsels.
pub struct Feed {
    query: Arc<Query>,
    table: TableReader,
    filters: Arc<Filters>,
    files: std::vec::IntoIter<usize>,
    footers: VecDeque<Fetch<Vec<Split>>>,
    splits: VecDeque<Split>,
    fetching: VecDeque<Fetching>,
    decoding: VecDeque<Decoding>,
    morsels: VecDeque<Morsel>,
    /// Reading ahead widens with this, so that a scan that LIMIT cuts short fetches little.
    row_groups_begun: usize,
    next_number: u64,
}

impl Feed {
    pub fn new(query: Arc<Query>, table: TableReader, filters: Arc<Filters>) -> Self {
        query.meter().files.add(table.file_count());
        let bounds = |&file: &usize, slot: usize| table.file_bounds(file, filters.table_columns[slot]);
        let files = filters.in_order((0..table.file_count()).collect(), bounds).into_iter();
        Self {
            query,
            files,
            table,
            filters,
            footers: VecDeque::new(),
            splits: VecDeque::new(),
            fetching: VecDeque::new(),
            decoding: VecDeque::new(),
            morsels: VecDeque::new(),
            row_groups_begun: 0,
            next_number: 0,
        }
    }

    /// How many morsels there are, counting no further than `most`.
    pub async fn morsels_up_to(&mut self, most: usize) -> Result<usize> {
        self.find_splits(most).await?;
        let morsels = self.splits.iter().map(|split| split.rows().div_ceil(BLOCKS_PER_MORSEL * BATCH_ROWS));
        Ok(morsels.sum::<usize>().min(most))
    }

    pub async fn next(&mut self) -> Result<Option<Morsel>> {
        while self.morsels.is_empty() {
            self.start_decoding().await?;
            let Some(Decoding { rows, task, .. }) = self.decoding.pop_front() else { return Ok(None) };
            let row_group = Arc::new(task.await?);
            let blocks = rows.div_ceil(BATCH_ROWS);
            let (cache_bytes, store_bytes) = row_group.bytes_by_origin();
            self.query.meter().cache_bytes.add(cache_bytes);
            self.query.meter().store_bytes.add(store_bytes);
            let bounds = |&block: &usize, slot| row_group.chunk(slot).map_or(Bounds::UNKNOWN, |it| it.bounds(block));
            for first in self.filters.in_order((0..blocks).step_by(BLOCKS_PER_MORSEL).collect(), bounds) {
                let blocks = first..blocks.min(first + BLOCKS_PER_MORSEL);
                self.morsels.push_back(Morsel {
                    number: self.next_number,
                    row_group: Arc::clone(&row_group),
                    rows,
                    blocks,
                });
                self.next_number += 1;
            }
        }
        Ok(self.morsels.pop_front())
    }

    /// Gives every worker a row group to decode, so that none waits while another decodes the one that is needed next.
    async fn start_decoding(&mut self) -> Result<()> {
        let room = self.query.pool.allowance() / 4 / EXPANSION;
        while self.decoding.len() <= self.query.scheduler.threads()
            && self.decoding.iter().map(|ahead| ahead.bytes).sum::<usize>() <= room
        {
            self.start_fetching().await?;
            let Some(Fetching { split, fetch, bytes }) = self.fetching.pop_front() else { break };
            let columns = self.filters.table_columns.len();
            let task = self.query.scheduler.spawn(async move {
                let row_group = fetch.await?;
                (0..columns).try_for_each(|slot| row_group.chunk(slot).map(drop))?;
                Ok(row_group)
            });
            self.decoding.push_back(Decoding { rows: split.rows(), bytes, task });
            self.row_groups_begun += 1;
        }
        Ok(())
    }

    async fn start_fetching(&mut self) -> Result<()> {
        let most = ROW_GROUPS_AHEAD.min(self.row_groups_begun + 1);
        let room = BYTES_AHEAD.min(self.query.pool.allowance() / 8);
        while self.fetching.len() < most && self.fetching.iter().map(|ahead| ahead.bytes).sum::<usize>() <= room {
            self.find_splits(1).await?;
            let Some(split) = self.splits.pop_front() else { break };
            let columns = &self.filters.table_columns;
            if let Some(cutoff) = self.filters.cutting_off(&|slot| split.bounds(columns[slot])) {
                self.query.meter().skip(cutoff, 0, split.rows().div_ceil(BATCH_ROWS));
                continue;
            }
            let (bytes, fetch) = (split.stored_bytes(columns), self.table.row_group(&split, columns));
            self.fetching.push_back(Fetching { split, bytes, fetch });
        }
        Ok(())
    }

    /// Reads footers until `count` splits are known that the filters cannot rule out, or there are no more.
    async fn find_splits(&mut self, count: usize) -> Result<()> {
        let (filters, table, meter) = (&self.filters, &self.table, self.query.meter());
        while self.splits.len() < count {
            let may_pass = |&file: &usize| {
                let ruling = filters.ruling_out(&|slot| table.file_bounds(file, filters.table_columns[slot]));
                ruling.inspect(|&filter| meter.skip(filter, 1, 0)).is_none()
            };
            let files = self.files.by_ref().filter(may_pass).take(FOOTERS_AHEAD - self.footers.len());
            self.footers.extend(files.map(|file| table.splits(file)));
            let Some(footer) = self.footers.pop_front() else { break };
            meter.files_read.add(1);
            let may_pass = |split: &Split| {
                let blocks = split.rows().div_ceil(BATCH_ROWS);
                meter.blocks.add(blocks);
                let ruling = || filters.ruling_out(&|slot| split.bounds(filters.table_columns[slot]));
                blocks > 0 && ruling().inspect(|&filter| meter.skip(filter, 0, blocks)).is_none()
            };
            let splits = footer.await?.into_iter().filter(may_pass).collect();
            self.splits.extend(filters.in_order(splits, |split, slot| split.bounds(filters.table_columns[slot])));
        }
        Ok(())
    }
}
