//! Group-joins. Where a grouping's keys come from one join's build side, the build row that a probe row matched tells its
//! group. So the join passes those columns on as the numbers of their rows, which the grouping looks up in an array, and
//! the keys themselves are hashed only once for each build row.

use tarn_expr::ColumnId;

use crate::physical::{Node, Operator};

/// Marks the join below `node`, if that is a grouping which gains by it. Tells whether it did.
pub(super) fn mark(node: &mut Node) -> bool {
    let groups = node.rows;
    let (Operator::Aggregate { input, keys, .. } | Operator::GroupingSets { input, keys, .. }) = &mut node.operator
    else {
        return false;
    };
    let (keys, rows): (Vec<ColumnId>, f64) = (keys.iter().filter_map(|(_, key)| key.as_column()).collect(), input.rows);
    let mut below = input.as_mut();
    loop {
        below = match &mut below.operator {
            Operator::Filter { input, .. } | Operator::Compute { input, .. } => input,
            Operator::Join(join) => {
                let own: Vec<ColumnId> =
                    join.build.columns().iter().map(|it| it.id).filter(|it| keys.contains(it)).collect();
                // With far fewer groups than build rows, the keys' own codes make a smaller array.
                if own.len() > 1 && join.build.rows * 2.0 < rows && join.build.rows < groups * 4.0 {
                    join.grouped = own;
                    return true;
                }
                &mut join.probe
            }
            _ => return false,
        };
    }
}
