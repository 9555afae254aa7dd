//! Sorts and Top-N.

mod buckets;
mod cutoff;
mod order;
mod splitters;
mod top_n;

use std::sync::Arc;

use tarn_expr::{Column, Expr, SortKey};
use tarn_planner::physical::Node;
use tarn_types::Result;

pub use buckets::Buckets;
pub use cutoff::Cutoff;
pub use order::{Item, Key, Order};

use crate::collect::{self, Rows};
use crate::keys::KeyForm;
use crate::pipeline::Downstream;
use crate::project::{intern, references};
use crate::query::Query;
use crate::spill::{Partitioner, fewest_rows};

const PURPOSE: &str = "a sort";

/// The keys as positions in `exprs`, to which they are added as needed.
pub fn keys<'a>(exprs: &mut Vec<Expr>, keys: impl IntoIterator<Item = &'a SortKey>) -> Vec<Key> {
    let key = |key: &SortKey| Key {
        column: intern(exprs, &key.expr),
        form: KeyForm::new(&key.expr.ty),
        descending: key.descending,
        nulls_first: key.nulls_first,
    };
    keys.into_iter().map(key).collect()
}

pub async fn run(
    query: &Arc<Query>,
    (id, input): (usize, &Node),
    order: &[SortKey],
    limit: Option<u64>,
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let mut exprs = references(wanted);
    let keys = keys(&mut exprs, order);
    let sorting = Sorting::by(&keys, wanted.len());
    match limit.map(|limit| usize::try_from(limit).unwrap_or(usize::MAX)) {
        Some(limit) => top_n::run(query, (id, input), exprs, Sorting { limit, ..sorting }, downstream).await,
        None => send(query, collect::rows(query, input, exprs, PURPOSE).await?, sorting, downstream).await,
    }
}

/// How rows are to be sorted, and what of them is wanted.
#[derive(Clone, Copy)]
pub struct Sorting<'a> {
    pub keys: &'a [Key],
    /// Rows that tie on so many keys are in one morsel, or else in morsels that never run at the same time.
    pub leading: usize,
    /// How many of the first columns, and of the first rows.
    pub width: usize,
    pub limit: usize,
}

impl<'a> Sorting<'a> {
    pub fn by(keys: &'a [Key], width: usize) -> Self {
        Self { keys, leading: keys.len(), width, limit: usize::MAX }
    }
}

/// Sends rows `downstream` in order. Those that tie keep theirs. If they do not fit in memory, they are divided first.
pub async fn send(query: &Query, rows: Rows, sorting: Sorting<'_>, downstream: &Downstream) -> Result<()> {
    let Sorting { keys, leading, width, mut limit } = sorting;
    let (fewest, more_per_row) = (fewest_rows(rows.len()), 2 * size_of::<Item>() + keys.len() * size_of::<u64>());
    // From the last part to the first, each with the size of the one that it was cut from.
    let mut pending = vec![(rows, usize::MAX)];
    while let Some((rows, whole)) = pending.pop().filter(|_| limit > 0) {
        let len = rows.len();
        if len > fewest && len < whole && !rows.fit(query, more_per_row) {
            let count =
                Partitioner::fan_out(query, len * (rows.row_bytes() + more_per_row), query.pool.allowance() / 2);
            let parts = splitters::divide(query, rows, keys, count, fewest).await?;
            pending.extend(parts.into_iter().rev().filter(|part| part.len() > 0).map(|part| (part, len)));
        } else {
            let buckets = Buckets::new(query, rows.into_columns(query).await?, keys, leading, width).await?;
            buckets.send(query, limit, downstream).await?;
            limit = limit.saturating_sub(len);
        }
    }
    Ok(())
}
