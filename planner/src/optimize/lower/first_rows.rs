//! Tells a window that only the first rows of its partitions are wanted, as with `row_number() = 1`, so that it can find
//! them without sorting the others.
//!
//! Does not apply if any of the window's calls looks at later rows, as `count(*)` or `lead` does.

use tarn_expr::{CompareOp, Expr, WindowCall, WindowKind};

use crate::optimize::scalar::compared_with_literal;
use crate::physical::{Node, Operator};

/// Marks `input` if it is such a window and `conjuncts` filter it. Tells whether it was.
pub(super) fn mark(input: &mut Node, conjuncts: &[Expr]) -> bool {
    let Operator::Window { calls, only_firsts, .. } = &mut input.operator else { return false };
    let keeps_firsts = |(subject, op, limit): (&Expr, CompareOp, &Expr)| {
        let limit = limit.as_literal().and_then(|limit| limit.as_integer());
        calls.iter().any(|(rank, _)| subject.as_column() == Some(rank.id))
            && matches!((op, limit), (CompareOp::Eq | CompareOp::LessEq, Some(1)) | (CompareOp::Less, Some(2)))
    };
    *only_firsts = calls.iter().all(|(_, call)| is_rank(call))
        && conjuncts.iter().filter_map(compared_with_literal).any(keeps_firsts);
    *only_firsts
}

fn is_rank(call: &WindowCall) -> bool {
    matches!(&call.kind, WindowKind::Function { function, .. } if matches!(function.name, "row_number" | "rank" | "dense_rank"))
}
