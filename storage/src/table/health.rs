//! What can be said of how well a table's files suit its readers.

use futures::executor::block_on;

use crate::Snapshot;
use crate::delta::Shape;
use crate::write::Indexed;

/// A file of this size is worth the request that opens it.
const SMALL_BYTES: u64 = 8 << 20;

/// The small files that `OPTIMIZE` would merge.
#[derive(Clone, Copy, Debug, Default)]
pub struct SmallFiles {
    pub count: usize,
    pub bytes: u64,
    /// How many files it would make of them.
    pub merged: usize,
}

impl Snapshot {
    /// Whether it is a Delta table in a store, and so can be optimized and vacuumed.
    pub fn has_log(&self) -> bool {
        self.table.has_log()
    }

    pub fn file_count(&self) -> usize {
        self.reader.text.as_ref().map_or(self.reader.files.len(), |text| text.file_count())
    }

    /// All zero for a table that Tarn cannot write.
    pub fn small_files(&self) -> SmallFiles {
        *self.small_files.get_or_init(|| {
            let (reader, mut small) = (&self.reader, SmallFiles::default());
            let Ok(writer) = self.check_writable(false).and_then(|()| self.writer()) else { return small };
            for mut partition in reader.partitions() {
                partition.files.retain(|&index| reader.files[index].add.size < SMALL_BYTES);
                for bin in reader.pack(&partition.files, writer.target_size()) {
                    small.count += bin.files.len();
                    small.bytes += bin.bytes;
                    small.merged += 1;
                }
            }
            small
        })
    }

    /// If the table's properties keep a column's bounds out of the log: the property and value that would put them in.
    pub fn property_to_index(&self, column: usize) -> Option<(&'static str, String)> {
        let (properties, columns) = (&self.header.metadata.configuration, &self.layout.schema.columns);
        let name = &self.fields()[column].name;
        let has_bounds = |file| self.reader.file_bounds(file, column).min.is_some();
        if columns[column].is_partition || (0..self.file_count()).take(8).any(has_bounds) {
            return None;
        }
        let before = &columns[..column];
        match Indexed::of(properties) {
            named @ Indexed::Named(_) => (!named.includes(&[name], 0)).then(|| {
                let listed = properties[Indexed::NAMED].trim();
                let comma = if listed.is_empty() { "" } else { "," };
                (Indexed::NAMED, format!("{listed}{comma}`{}`", name.replace('`', "``")))
            }),
            // Each field of a struct takes a place of its own.
            Indexed::First(count) if before.iter().any(|it| !matches!(it.shape, Shape::Scalar(_))) => {
                (count != usize::MAX).then(|| (Indexed::COUNT, "-1".to_owned()))
            }
            Indexed::First(count) => {
                let place = before.iter().filter(|it| !it.is_partition).count();
                (place >= count).then(|| (Indexed::COUNT, (column + 1).to_string()))
            }
        }
    }

    /// The share of the table's bytes whose values the cache holds. Blocks.
    pub fn cached_share(&self) -> f64 {
        let reader = &self.reader;
        let columns = 0..self.fields().len();
        let cached_bytes = |index: usize| {
            let splits = reader.has_cached_footer(index).then(|| block_on(reader.splits(index)).ok()).flatten();
            let (mut cached, mut all) = (0, 0);
            for (split, column) in splits.iter().flatten().flat_map(|it| columns.clone().map(move |at| (it, at))) {
                let bytes = split.stored_bytes(&[column]);
                all += bytes;
                cached += if reader.has_cached(split, column) { bytes } else { 0 };
            }
            let share = if splits.is_some() && all == 0 { 1.0 } else { cached as f64 / all.max(1) as f64 };
            share * reader.files[index].add.size as f64
        };
        (0..reader.files.len()).map(cached_bytes).fold(0.0, |sum, bytes| sum + bytes) / self.bytes().max(1) as f64
    }
}
