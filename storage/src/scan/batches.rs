//! Reads all of a table's rows in order, for work that copies them and has nothing to filter.

use futures::{Stream, StreamExt, TryStreamExt, stream};
use tarn_types::{BATCH_ROWS, Batch, Error, Result};

use super::{RowGroup, Split, TableReader};

/// How many footers, and how many row groups, are on their way at a time.
const READ_AHEAD: usize = 4;

impl TableReader {
    /// The first `width` columns of every live row. They are decoded by whoever polls the stream.
    pub fn batches(&self, width: usize) -> impl Stream<Item = Result<Batch>> + Send + Unpin + use<> {
        let (reader, columns) = (self.clone(), Vec::from_iter(0..width));
        let footers = stream::iter(0..self.file_count()).map(move |file| reader.splits(file)).buffered(READ_AHEAD);
        let splits = footers.map_ok(|splits| stream::iter(splits).map(Ok::<_, Error>)).try_flatten();
        let reader = self.clone();
        let fetch = move |split: Split| {
            let group = reader.row_group(&split, &columns);
            async move { Ok(stream::iter(blocks(group.await?, split.rows(), width))) }
        };
        splits.map_ok(fetch).try_buffered(READ_AHEAD).try_flatten().boxed()
    }
}

fn blocks(group: RowGroup, rows: usize, width: usize) -> impl Iterator<Item = Result<Batch>> {
    (0..rows.div_ceil(BATCH_ROWS)).map(move |block| {
        let columns = (0..width).map(|i| group.chunk(i)?.decode(block, None)).collect::<Result<_>>()?;
        Ok(Batch { columns, len: BATCH_ROWS.min(rows - block * BATCH_ROWS), positions: group.live_rows(block) })
    })
}
