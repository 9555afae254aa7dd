//! Advice on a scan that opens or reads much more than it keeps.

use tarn_exec::can_skip;
use tarn_expr::Expr;
use tarn_planner::Advice;
use tarn_planner::ddl::quote;
use tarn_planner::physical::{Actual, Node, Scan};
use tarn_storage::TableHandle;

use super::tables::{MANY_FILES, small_files};
use super::{Run, about, advice, spelled};

/// A filter is selective if it keeps at most one row in so many.
const SELECTIVE: u64 = 100;
/// Fewer rows are read in about the time that planning takes.
const LEAST_ROWS: u64 = 100_000;
/// A scan matters if it reads at least one in so many of the query's rows.
const MATTERS: u64 = 3;
const LEAST_FILES: u64 = 4;
/// Each further column weakens the order of the others.
const MOST_ZORDER_COLUMNS: usize = 4;

struct Reading<'a> {
    table: &'a TableHandle,
    actual: &'a Actual,
    /// The positions of the stored columns whose bounds could skip data, each with the blocks that they did skip.
    columns: Vec<(usize, u64)>,
    /// At most so many rows passed the filters on those.
    kept: u64,
}

pub fn advise(run: &Run, node: &Node, scan: &Scan) -> Vec<Advice> {
    let actual = &run.actual[node.id];
    let is_large = actual.files_read >= LEAST_FILES || actual.rows_read >= LEAST_ROWS;
    let Some(table) = run.table(scan).filter(|table| is_large && table.snapshot.has_log()) else { return Vec::new() };
    let mut columns: Vec<(usize, u64)> = Vec::new();
    for (filter, skipped) in scan.filters.iter().zip(&actual.skipped).filter(|(filter, _)| can_skip(filter)) {
        for position in stored_columns(table, scan, filter) {
            match columns.iter_mut().find(|(known, _)| *known == position) {
                Some((_, blocks)) => *blocks += skipped.blocks,
                None => columns.push((position, skipped.blocks)),
            }
        }
    }
    let reading = Reading { table, actual, columns, kept: actual.rows + actual.rows_sifted };
    let matters = || actual.rows_read * MATTERS >= run.actual.iter().map(|other| other.rows_read).sum::<u64>();
    // The rows of a scan that was cut short may not all have been counted.
    let has_ended = actual.ends == actual.runs;
    // How far the other threads read while one has the rows that a LIMIT wants is a matter of chance.
    let was_needed = |_: &Advice| !run.plan.has_filled_limit(node, run.actual);
    let order = || reading.no_statistics().or_else(|| reading.full_scan().filter(|_| matters())).filter(was_needed);
    let files = (actual.files_read >= MANY_FILES as u64).then(|| small_files(table));
    [has_ended.then(order), files].into_iter().flatten().flatten().collect()
}

/// The positions of a filter's columns, other than those that the table is partitioned by.
fn stored_columns(table: &TableHandle, scan: &Scan, filter: &Expr) -> Vec<usize> {
    let (fields, partition_by) = (table.snapshot.fields(), &table.snapshot.definition().partition_by);
    let used = scan.columns.iter().filter(|(column, _)| filter.columns().any(|id| id == column.id));
    let is_stored = |position: &usize| fields.get(*position).is_some_and(|field| !partition_by.contains(&field.name));
    used.map(|(_, position)| *position).filter(is_stored).collect()
}

impl Reading<'_> {
    fn is_selective(&self) -> bool {
        !self.columns.is_empty() && self.actual.rows_read > 0 && self.kept * SELECTIVE <= self.actual.rows_read
    }

    fn names(&self, columns: &[(usize, u64)]) -> String {
        let names = columns.iter().map(|(position, _)| quote(&self.table.snapshot.fields()[*position].name));
        names.take(MOST_ZORDER_COLUMNS).collect::<Vec<_>>().join(", ")
    }

    fn full_scan(&self) -> Option<Advice> {
        let Actual { runs, files, files_read, blocks, blocks_read, rows_read, .. } = *self.actual;
        let is_partitioned = !self.table.snapshot.definition().partition_by.is_empty();
        let is_full = 2 * blocks_read > blocks && (2 * files_read > files || is_partitioned);
        if !is_full || rows_read < LEAST_ROWS * runs || !self.is_selective() {
            return None;
        }
        self.table.snapshot.check_writable(false).ok()?;
        let (table, names, kept) = (spelled(self.table), self.names(&self.columns), self.kept);
        let evidence = format!(
            "The scan of {table} read {blocks_read} of {blocks} blocks, and its filter on {names} kept {kept} of their \
             {rows_read} rows."
        );
        let remedy = "If such filters are common, store like values together, so that the others can be skipped.";
        let statement = format!("OPTIMIZE {table} ZORDER BY ({names})");
        Some(about(self.table, advice("full_scan", evidence, remedy, Some(statement))))
    }

    fn no_statistics(&self) -> Option<Advice> {
        let Actual { files, files_read, blocks, .. } = *self.actual;
        let (is_selective, has_many) = (self.is_selective(), files_read >= LEAST_FILES && 2 * files_read > files);
        let mut telling = self.columns.iter().filter(|(_, skipped)| has_many && (is_selective || 2 * skipped > blocks));
        let (column, (property, value)) =
            telling.find_map(|column| Some((*column, self.table.snapshot.property_to_index(column.0)?)))?;
        self.table.snapshot.check_writable(false).ok()?;
        let (table, name, value) = (spelled(self.table), self.names(&[column]), value.replace('\'', "''"));
        let evidence = format!(
            "The scan of {table} opened {files_read} of {files} files, since the log has no statistics for {name}."
        );
        let remedy = "Have statistics kept for the column, and rewrite the files so that they get them.";
        let statement = format!(
            "ALTER TABLE {table} SET TBLPROPERTIES ('{property}' = '{value}'); OPTIMIZE {table} ZORDER BY ({name})"
        );
        Some(about(self.table, advice("no_statistics", evidence, remedy, Some(statement))))
    }
}
