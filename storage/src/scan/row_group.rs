//! Gathers the columns of a row group from the cache and the store.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use tarn_types::buffer::BooleanBuffer;
use tarn_types::{BATCH_ROWS, Error, Result};

use super::chunk::Stored;
use super::fill::{Input, Miss};
use super::split::Source;
use super::{ColumnChunk, Fetch, Filler, Split, TableReader};
use crate::COUNTERS;
use crate::cache::{Found, Lookup};
use crate::parquet::Conversion;

/// Some columns of a row group, all in memory.
pub struct RowGroup {
    split: Split,
    columns: Vec<Column>,
    live: Option<BooleanBuffer>,
    /// `None` if what was missed is not to be cached.
    filler: Option<Arc<Filler>>,
}

struct Column {
    /// Its position in the table.
    index: usize,
    /// Set from the start unless there is a miss.
    chunk: OnceLock<Result<ColumnChunk>>,
    miss: Option<Arc<Miss>>,
}

impl RowGroup {
    /// The `i`th of the columns that were asked for. One that was not cached is decoded here, on first use.
    pub fn chunk(&self, i: usize) -> Result<&ColumnChunk> {
        let column = &self.columns[i];
        let decode = || {
            let miss = column.miss.as_ref().ok_or_else(|| Error::internal("a column was not fetched"))?;
            Ok(ColumnChunk::new(miss.values(self.filler.as_deref())?, self.split.stored(column.index)?.conversion))
        };
        column.chunk.get_or_init(decode).as_ref().map_err(Error::clone)
    }

    /// What the columns that came from the cache, and those that came from the store, take in their file.
    pub fn bytes_by_origin(&self) -> (usize, usize) {
        let bytes = |is_miss: bool| {
            let columns = self.columns.iter().filter(|column| column.miss.is_some() == is_miss);
            columns.map(|column| self.split.stored_bytes(&[column.index])).sum()
        };
        (bytes(false), bytes(true))
    }

    /// The rows of a block that are not deleted, or `None` if that is all of them.
    pub fn live_rows(&self, block: usize) -> Option<Vec<u32>> {
        let (live, start) = (self.live.as_ref()?, block * BATCH_ROWS);
        let live = live.slice(start, BATCH_ROWS.min(live.len() - start));
        (live.count_set_bits() < live.len()).then(|| live.set_indices_u32().collect())
    }

    pub(super) fn fetch(reader: &TableReader, split: &Split, columns: &[usize]) -> Result<Fetch<Self>> {
        let mut group = Self::new(reader, split, columns)?;
        let reading = match group.look_up(reader)? {
            Lookup::Ready(found) => {
                group.accept_found(found)?;
                None
            }
            Lookup::Reading(reading) => Some(reading),
        };
        if group.is_complete() {
            return Ok(Fetch::ready(Ok(group)));
        }
        let store = Arc::clone(&reader.store);
        Ok(Fetch::spawn(reader.store.runtime(), async move {
            if let Some(reading) = reading {
                group.accept_found(reading.await)?;
            }
            let (split, wanted) = (&group.split, group.wanted());
            let inputs = match &group.filler {
                Some(filler) => filler.claim(&store, split, &wanted)?,
                None => Miss::together(&store, split, &wanted)?.into_iter().map(Input::Miss).collect(),
            };
            group.accept(inputs.into_iter().map(Some))?;
            // Every download is seen to its end, even if another fails, so that no miss stays pending.
            let arrivals = join_all(group.misses().map(|miss| miss.arrival()).collect::<Vec<_>>()).await;
            arrivals.into_iter().collect::<Result<()>>()?;
            Ok(group)
        }))
    }

    /// Gives the row group only if the cache has all the columns. Blocks.
    pub(super) fn cached(reader: &TableReader, split: &Split, columns: &[usize]) -> Option<Self> {
        let mut group = Self::new(reader, split, columns).ok()?;
        group.accept_found(group.look_up(reader).ok()?.wait()).ok()?;
        group.is_complete().then_some(group)
    }

    /// A row group that has only its constant columns.
    fn new(reader: &TableReader, split: &Split, columns: &[usize]) -> Result<Self> {
        let column = |&index: &usize| {
            let chunk = match split.source(index)? {
                Source::Constant(value) => {
                    let physical = split.file.layout.schema.fields[index].ty.physical();
                    OnceLock::from(Ok(ColumnChunk::constant(value, physical, split.rows())))
                }
                Source::RowId => {
                    let ids = Stored::RowIds(split.first_row(), split.rows());
                    OnceLock::from(Ok(ColumnChunk::new(ids, Conversion::Identity)))
                }
                Source::Stored(_) => OnceLock::new(),
            };
            Ok(Column { index, chunk, miss: None })
        };
        let columns = columns.iter().map(column).collect::<Result<_>>()?;
        Ok(Self {
            split: split.clone(),
            columns,
            live: split.live(),
            filler: reader.filler.clone().filter(|_| reader.fills),
        })
    }

    fn is_complete(&self) -> bool {
        !self.columns.iter().any(Column::is_wanted)
    }

    /// The table's columns that are still to be found.
    fn wanted(&self) -> Vec<usize> {
        self.columns.iter().filter(|column| column.is_wanted()).map(|column| column.index).collect()
    }

    fn misses(&self) -> impl Iterator<Item = &Arc<Miss>> {
        self.columns.iter().filter_map(|column| column.miss.as_ref())
    }

    fn look_up(&self, reader: &TableReader) -> Result<Lookup> {
        let Some(filler) = &reader.filler else { return Ok(Lookup::Ready(Vec::new())) };
        Ok(filler.cache.lookup(&self.split.keys(&self.wanted())?))
    }

    fn accept_found(&mut self, found: Found) -> Result<()> {
        self.accept(found.into_iter().map(|entry| entry?.chunk().ok().map(Input::Hit)))
    }

    /// Takes an input, or none, for each of the wanted columns.
    fn accept(&mut self, inputs: impl Iterator<Item = Option<Input>>) -> Result<()> {
        for (column, input) in self.columns.iter_mut().filter(|column| column.is_wanted()).zip(inputs) {
            match input {
                Some(Input::Hit(chunk)) => {
                    COUNTERS.cache_hits.fetch_add(1, Relaxed);
                    self.filler.iter().for_each(|filler| self.split.measure(column.index, &chunk, &filler.cache));
                    let conversion = self.split.stored(column.index)?.conversion;
                    column.chunk = OnceLock::from(Ok(ColumnChunk::new(Stored::Encoded(chunk), conversion)));
                }
                Some(Input::Miss(miss)) => {
                    COUNTERS.cache_misses.fetch_add(self.filler.is_some().into(), Relaxed);
                    column.miss = Some(miss);
                }
                None => {}
            }
        }
        Ok(())
    }
}

impl Column {
    fn is_wanted(&self) -> bool {
        self.chunk.get().is_none() && self.miss.is_none()
    }
}

impl Drop for RowGroup {
    fn drop(&mut self) {
        if let Some(filler) = &self.filler {
            self.misses().for_each(|miss| filler.adopt(miss));
        }
    }
}
