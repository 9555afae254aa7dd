//! Runs queries whose rows go to a table's files. Nothing here changes a table: the caller commits what was written.

mod changes;
mod files;

use std::sync::Arc;

use tarn_expr::{Column, ColumnId};
use tarn_planner::TableId;
use tarn_planner::dml::Layout;
use tarn_planner::physical::{self, Scan};
use tarn_storage::{Deletions, NewFile, TableReader, TableWriter};
use tarn_types::{Batch, Result, Type};

use self::changes::{Changes, Gathered};
use self::files::Files;
pub use self::files::{Paid, within_allowance};
use crate::pipeline::Downstream;
use crate::query::Query;
use crate::run::run;
use crate::scan;

/// The table that a statement changes.
pub struct Destination {
    pub types: Vec<Type>,
    pub files: TableWriter,
    /// The writer of the table's change data feed, if it has one.
    pub feed: Option<TableWriter>,
    /// Without deletion vectors, the files that lose rows are rewritten from this.
    pub rewrite_from: Option<TableReader>,
}

/// What a statement did.
pub struct Changed {
    pub rows: u64,
    pub added: Vec<NewFile>,
    pub deleted: Deletions,
    pub change_files: Vec<NewFile>,
    /// The rows of RETURNING.
    pub returned: Vec<Batch>,
}

/// Writes all the rows of a query, whose columns are the table's.
pub async fn rows(query: Arc<Query>, plan: Arc<physical::Query>, table: TableWriter) -> Result<Vec<NewFile>> {
    let files = Files::new(&query, &table);
    run(&query, &plan.root, &plan.output, &Downstream::new(&query, files.clone())).await?;
    files.finish(&query).await
}

/// Runs the query of an INSERT, UPDATE, DELETE or MERGE.
pub async fn change(
    query: Arc<Query>,
    plan: Arc<physical::Query>,
    layout: Layout,
    table: Destination,
) -> Result<Changed> {
    let Destination { types, files, feed, rewrite_from } = table;
    let (files, feed) = (Files::new(&query, &files), feed.map(|feed| Files::new(&query, &feed)));
    let changes = Changes::new(&query, layout, types.clone(), Arc::clone(&files), feed.clone());
    run(&query, &plan.root, &plan.output, &Downstream::new(&query, changes.clone())).await?;
    let Gathered { rows, deleted, mut returned } = changes.take();
    if let Some(table) = rewrite_from.filter(|_| !deleted.is_empty()) {
        copy(&query, table.survivors(&deleted), types, &files).await?;
    }
    returned.sort_by_key(|(morsel, _)| *morsel);
    Ok(Changed {
        rows,
        added: files.finish(&query).await?,
        deleted,
        change_files: if let Some(feed) = feed { feed.finish(&query).await? } else { Vec::new() },
        returned: returned.into_iter().map(|(_, batch)| query.watch.detach(batch)).collect(),
    })
}

/// Passes rows from old files to new ones by a plain scan, so that those which a statement leaves alone meet none of
/// its joins or expressions.
async fn copy(query: &Query, rows: TableReader, types: Vec<Type>, files: &Arc<Files>) -> Result<()> {
    let query = Arc::new(Query { tables: [rows].into(), ..query.clone() });
    let wanted: Vec<_> = types.into_iter().zip(0..).map(|(ty, id)| Column { id: ColumnId(id), ty }).collect();
    let columns = wanted.iter().cloned().zip(0..).collect();
    let all = Scan::new(TableId(0), columns);
    scan::run(&query, &all, &wanted, &Downstream::new(&query, files.clone())).await
}
