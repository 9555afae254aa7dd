//! Table scans. Filters skip files, row groups and blocks by their bounds, then rows, before other columns are decoded.

mod feed;
mod filters;
mod prune;
mod reader;

use std::sync::Arc;

use tarn_expr::Column;
use tarn_planner::physical::Scan;
use tarn_types::Result;

use crate::compact::Compactor;
use crate::pipeline::{Downstream, Reader};
use crate::query::Query;
use feed::Feed;
use filters::Filters;
use reader::BlockReader;

pub async fn run(query: &Arc<Query>, scan: &Scan, wanted: &[Column], downstream: &Downstream) -> Result<()> {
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
