//! Draws rows from cached row groups.

use tarn_types::{BATCH_ROWS, Batch, Field, FlatBuilder, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::scan::{RowGroup, Split, TableReader};

const SAMPLE_ROWS: usize = BATCH_ROWS;
/// The cached row groups are those that earlier filters let through, so a small share of them would mislead.
const LEAST_COVERAGE: f64 = 0.9;

/// Up to [`SAMPLE_ROWS`] evenly spread rows of a table of about `table_rows` rows, if enough of it is cached.
pub(super) fn draw(reader: &TableReader, fields: &[Field], columns: &[usize], table_rows: f64) -> Option<Batch> {
    let mut splits = Vec::new();
    let mut unopened_rows = 0.0;
    for file in reader.files.iter() {
        match Split::known(file) {
            Some(known) => splits.extend(known),
            None => unopened_rows += file.live_rows(),
        }
    }
    let all_rows = splits.iter().map(Split::rows).sum::<usize>() as f64 + unopened_rows;
    splits.retain(|split| columns.iter().all(|&column| split.is_measured(column)));
    let rows: usize = splits.iter().map(Split::rows).sum();
    if table_rows == 0.0 || (rows as f64) < LEAST_COVERAGE * all_rows {
        return None;
    }

    let mut sample = Sample::new(fields, columns);
    let mut positions = positions(rows).peekable();
    let mut start = 0;
    for split in &splits {
        let end = start + split.rows();
        let own: Vec<usize> =
            std::iter::from_fn(|| positions.next_if(|&row| row < end)).map(|row| row - start).collect();
        if !own.is_empty() {
            sample.add(&reader.resident_row_group(split, columns)?, &own).ok()?;
        }
        start = end;
    }
    Some(Batch::new(sample.columns.into_iter().map(|column| column.finish().into()).collect(), sample.rows))
}

/// One row from each of equal stretches. Its place varies, so that data which repeats is not seen at one phase only.
fn positions(rows: usize) -> impl Iterator<Item = usize> {
    let count = rows.min(SAMPLE_ROWS);
    (0..count).map(move |i| {
        let (start, end) = (i * rows / count, (i + 1) * rows / count);
        start + xxh3_64(&i.to_le_bytes()) as usize % (end - start)
    })
}

struct Sample {
    columns: Vec<FlatBuilder>,
    rows: usize,
}

impl Sample {
    fn new(fields: &[Field], columns: &[usize]) -> Self {
        Self {
            columns: columns.iter().map(|&column| FlatBuilder::new(fields[column].ty.physical())).collect(),
            rows: 0,
        }
    }

    /// Adds those of the given rows that are live.
    fn add(&mut self, group: &RowGroup, positions: &[usize]) -> Result<()> {
        for in_block in positions.chunk_by(|a, b| a / BATCH_ROWS == b / BATCH_ROWS) {
            let block = in_block[0] / BATCH_ROWS;
            let mut rows: Vec<u32> = in_block.iter().map(|row| (row % BATCH_ROWS) as u32).collect();
            if let Some(live) = group.live_rows(block) {
                rows.retain(|row| live.binary_search(row).is_ok());
            }
            for (i, column) in self.columns.iter_mut().enumerate() {
                column.extend(&group.chunk(i)?.decode(block, Some(&rows))?);
            }
            self.rows += rows.len();
        }
        Ok(())
    }
}
