//! Table scans. Filters skip files, row groups and blocks by their bounds, then rows, before other columns are decoded.

mod codes;
mod feed;
mod filters;
mod prune;
mod reader;
mod text;

use std::sync::Arc;

use tarn_expr::Column;
use tarn_planner::TableId;
use tarn_planner::physical::{Node, Operator, Scan};
use tarn_storage::Reads;
use tarn_types::{Batch, Bounds, Result};

use crate::compact::Compactor;
use crate::pipeline::{Downstream, Reader};
use crate::project::filter;
use crate::query::Query;
use crate::run::position;
use feed::Feed;
use filters::Filters;
pub use prune::{can_skip, may_compare};
use reader::BlockReader;

pub async fn run(query: &Arc<Query>, scan: &Scan, wanted: &[Column], downstream: &Downstream) -> Result<()> {
    if let Some(rows) = &scan.rows {
        return computed(query, scan, rows, wanted, downstream).await;
    }
    if let Some(table) = &query.tables[scan.table.0].text {
        return text::run(query, table, scan, wanted, downstream).await;
    }
    let (filters, output) = Filters::new(query, scan, wanted)?;
    let filters = Arc::new(filters);
    let mut feed = Feed::new(Arc::clone(query), query.tables[scan.table.0].clone(), Arc::clone(&filters));
    let tasks = feed.morsels_up_to(query.scheduler.threads()).await?;
    let feed = Arc::new(futures::lock::Mutex::new(feed));
    let reader = |_| {
        Box::new(BlockReader::new(query, Arc::clone(&feed), Arc::clone(&filters), output.clone())) as Box<dyn Reader>
    };
    downstream.behind(Compactor::boxed).drain(query, (0..tasks).map(reader).collect()).await
}

async fn computed(
    query: &Arc<Query>,
    scan: &Scan,
    rows: &Batch,
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let (layout, downstream) = filter(query, &scan.filters, wanted, downstream);
    let values = |column| Ok(rows.columns[position(scan.columns.iter().map(|(own, _)| own), column)?].clone());
    let batch = Batch::new(layout.iter().map(values).collect::<Result<_>>()?, rows.len);
    downstream.drain_parts(query, 1, move |_| Ok(Box::new(batch.clone().into_slices()))).await
}

/// The part of a table that the scans in a plan may read. What joins let them skip depends on other rows, so it counts.
pub fn reads(plan: &Node, table: TableId) -> Reads {
    let scan = match &plan.operator {
        Operator::Scan(scan) if scan.table == table => scan.clone(),
        _ => return plan.inputs().into_iter().map(|input| reads(input, table)).fold(Reads::default(), Reads::and),
    };
    Reads::scan(move |bounds| {
        let column = |id| scan.columns.iter().find(|(column, _)| column.id == id);
        let bounds = |id| column(id).map_or(Bounds::UNKNOWN, |&(_, position)| bounds(position));
        scan.filters.iter().all(|filter| prune::may_pass(filter, &bounds))
    })
}
