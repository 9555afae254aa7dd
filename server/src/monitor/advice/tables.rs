//! Advice on a table's files, which needs no query.

use tarn_planner::{Advice, size_text};
use tarn_storage::{Lake, SmallFiles, TableHandle, Vacuum};

use super::{about, advice, spelled};

/// Merging must save at least this many files.
pub const MANY_FILES: usize = 16;
/// VACUUM must free one byte for every so many that the table has, or else [`MUCH_WASTE`].
const WASTE_RATIO: u64 = 5;
const MUCH_WASTE: u64 = 1 << 30;

pub fn small_files(table: &TableHandle) -> Option<Advice> {
    let SmallFiles { count, bytes, merged } = table.snapshot.has_log().then(|| table.snapshot.small_files())?;
    let (files, saved) = (table.snapshot.file_count(), count - merged);
    if saved < MANY_FILES || 2 * saved < files {
        return None;
    }
    let (name, average) = (spelled(table), size_text(bytes / count as u64));
    let evidence = format!("{name} has {files} files, and {count} of about {average} would fit in {merged}.");
    let remedy =
        "Merge them, since each file costs a request. The property delta.autoOptimize.autoCompact keeps it so.";
    Some(about(table, advice("small_files", evidence, remedy, Some(format!("OPTIMIZE {name}")))))
}

/// Lists the table's folder, as a dry run does. Blocks.
pub fn vacuum(lake: &Lake, table: &TableHandle, check_retention: bool) -> Option<Advice> {
    let unneeded = lake.vacuum(&table.snapshot, Vacuum { retain: None, check_retention, dry_run: true }).ok()?;
    let (waste, live) = (unneeded.iter().map(|(_, bytes)| bytes).sum::<u64>(), table.snapshot.bytes());
    if waste == 0 || waste < (live / WASTE_RATIO).min(MUCH_WASTE) {
        return None;
    }
    let (name, files, waste, live) = (spelled(table), unneeded.len(), size_text(waste), size_text(live));
    let evidence = format!("Beside its {live}, {name} has {waste} in {files} files that are past their retention.");
    let remedy = "Delete them. The versions that used them can then no longer be read.";
    Some(about(table, advice("vacuum", evidence, remedy, Some(format!("VACUUM {name}")))))
}
