//! Sorts and Top-N.

mod buckets;
mod order;
mod top_n;

use std::sync::Arc;

use tarn_expr::{Column, Expr, SortKey};
use tarn_planner::physical::Node;
use tarn_types::Result;

pub use buckets::Buckets;
pub use order::{Item, Key, Order};

use crate::collect::{self, Columns};
use crate::keys::KeyForm;
use crate::pipeline::Downstream;
use crate::project::{intern, references};
use crate::query::Query;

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
    input: &Node,
    order: &[SortKey],
    limit: Option<u64>,
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let mut exprs = references(wanted);
    let keys = keys(&mut exprs, order);
    if let Some(limit) = limit {
        let mut best = top_n::run(query, input, exprs, keys, usize::try_from(limit).unwrap_or(usize::MAX)).await?;
        best.batch.columns.truncate(wanted.len());
        return downstream.drain_parts(query, 1, move |_| Ok(Box::new(Columns::batch(&best).into_slices()))).await;
    }
    let rows = collect::columns(query, input, exprs, "a sort").await?;
    Buckets::new(query, rows, &keys, keys.len(), wanted.len()).await?.send(query, downstream).await
}
