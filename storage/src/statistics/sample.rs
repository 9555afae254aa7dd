//! Merges the files' samples into the table's.

use tarn_types::{Batch, Flat, Physical, Vector};

use crate::cache::detach;
use crate::scan::{SAMPLE_ROWS, TableReader};

/// A table with no more rows than this is its own sample, which tells exactly what a filter leaves of a dimension.
pub(super) const SMALL_TABLE_ROWS: f64 = 131_072.0;
const TABLE_SAMPLE_ROWS: f64 = 8192.0;
/// Statistics are merged from no more files than this.
const MOST_FILES: usize = 256;
/// The cached files are those that earlier filters let through, so a small share of them would mislead.
const LEAST_COVERAGE: f64 = 0.9;

/// The files that stand for a table.
pub(super) struct Panel {
    pub files: Vec<usize>,
    /// How many rows each gives to the sample.
    shares: Vec<usize>,
    is_whole: bool,
}

/// One column of the table's sample.
#[derive(Clone)]
pub(super) struct Sample {
    values: Vector,
    /// For each file of the panel, how many of the values stand for it, and whether they are known or only padding.
    parts: Vec<(usize, bool)>,
}

impl Panel {
    pub fn new(reader: &TableReader) -> Self {
        let sizes: Vec<f64> = reader.files.iter().map(|file| file.live_rows()).collect();
        let rows: f64 = sizes.iter().sum();
        let is_whole = rows <= SMALL_TABLE_ROWS && sizes.len() <= MOST_FILES;
        let largest = sizes.iter().fold(1.0, |largest, &size| size.max(largest));
        let wanted = if is_whole { rows } else { TABLE_SAMPLE_ROWS.min(SAMPLE_ROWS as f64 * rows / largest).min(rows) };
        // Rows are dealt out in lots, so that among very many files only some get any.
        let lot = if sizes.len() > MOST_FILES { (wanted / MOST_FILES as f64).ceil() } else { 1.0 };
        let (mut panel, mut passed) = (Self { files: Vec::new(), shares: Vec::new(), is_whole }, 0.0);
        for (file, size) in sizes.into_iter().enumerate() {
            let dealt = |passed: f64| (passed * wanted / rows.max(1.0) / lot).round() * lot;
            let share = (dealt(passed + size) - dealt(passed)).min(size);
            passed += size;
            if share > 0.0 {
                panel.files.push(file);
                panel.shares.push(share as usize);
            }
        }
        panel
    }

    /// Whether a file's own values are read, rather than its digest.
    pub fn reads_values(&self, reader: &TableReader, file: usize) -> bool {
        self.is_whole || reader.files[file].live_rows() <= SAMPLE_ROWS as f64
    }

    pub fn draw(&self, reader: &TableReader, column: usize, physical: Physical) -> Sample {
        let (mut pieces, mut parts) = (vec![Flat::null(physical, 0).into()], Vec::new());
        for ((&file, &share), digest) in self.files.iter().zip(&self.shares).zip(reader.digests(&self.files, column)) {
            let values = match reader.files[file].partition_value(column) {
                Some(value) => Some(Vector::constant(value, physical, share)),
                None if self.reads_values(reader, file) => {
                    reader.cached_values(file, column).and_then(|it| concat(&it))
                }
                None => digest.map(|digest| digest.sample),
            };
            let values = values.filter(|values| !values.is_empty());
            parts.push((share, values.is_some()));
            pieces.push(match values {
                Some(values) if values.len() == share => values,
                Some(values) => {
                    values.take(&(0..share).map(|row| (row * values.len() / share) as u32).collect::<Vec<_>>())
                }
                None => Flat::null(physical, share).into(),
            });
        }
        let values = detach(concat(&pieces[1..]).unwrap_or_else(|| pieces.swap_remove(0)));
        Sample { values: if physical == Physical::I128 { values.flat().widen().into() } else { values }, parts }
    }
}

fn concat(parts: &[Vector]) -> Option<Vector> {
    (!parts.is_empty()).then(|| Vector::concat(&parts.iter().collect::<Vec<_>>()))
}

/// The rows that are known in all of some columns, if there are enough of them.
pub(super) fn rows(columns: Vec<Sample>) -> Option<Batch> {
    let len = columns.first()?.values.len();
    let is_known = |part: usize| columns.iter().all(|column| column.parts[part].1);
    let parts = columns[0].parts.iter().enumerate();
    let positions = parts.clone().any(|(part, _)| !is_known(part)).then(|| {
        let flags = parts.flat_map(|(part, &(rows, _))| std::iter::repeat_n(u8::from(is_known(part)), rows));
        tarn_types::positions::from_flags(&flags.collect::<Vec<_>>())
    });
    let batch = Batch { columns: columns.into_iter().map(|column| column.values).collect(), len, positions };
    (len > 0 && batch.rows() as f64 >= LEAST_COVERAGE * len as f64).then(|| batch.compact())
}
