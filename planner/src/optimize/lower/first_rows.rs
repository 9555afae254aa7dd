//! Tells a window that only the first rows of its partitions are wanted, as with `rank() <= 3`, so that it can find
//! them without sorting the others.
//!
//! Does not apply if any of the window's calls looks at later rows, as `count(*)` or `lead` does.

use tarn_expr::{CompareOp, Expr, WindowCall, WindowKind};

use crate::optimize::scalar::compared_with_literal;
use crate::physical::{Node, Operator};

/// Marks `input` if it is such a window and `conjuncts` filter it. Tells whether it was.
pub(super) fn mark(input: &mut Node, conjuncts: &[Expr]) -> bool {
    let Operator::Window { calls, keeps, .. } = &mut input.operator else { return false };
    let kept = |(subject, op, limit): (&Expr, CompareOp, &Expr)| {
        let (_, call) = calls.iter().find(|(rank, _)| subject.as_column() == Some(rank.id))?;
        let count = match (op, usize::try_from(limit.as_literal()?.as_integer()?).ok()?) {
            (CompareOp::Eq | CompareOp::LessEq, limit) => limit,
            (CompareOp::Less, limit) => limit.checked_sub(1)?,
            _ => return None,
        };
        // Any number of rows may have each dense rank.
        (count == 1 || (count > 1 && name(call) != Some("dense_rank"))).then_some(count)
    };
    if calls.iter().all(|(_, call)| matches!(name(call), Some("row_number" | "rank" | "dense_rank"))) {
        *keeps = conjuncts.iter().filter_map(compared_with_literal).filter_map(kept).min();
    }
    keeps.is_some()
}

fn name(call: &WindowCall) -> Option<&str> {
    if let WindowKind::Function { function, .. } = &call.kind { Some(function.name) } else { None }
}
