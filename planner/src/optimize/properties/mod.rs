//! Facts that follow from a plan's structure alone. Unlike estimates, answers may depend on them.

mod errors;
mod nulls;
mod uniqueness;

pub(super) use errors::{is_pinned, may_raise, node_may_raise};
pub(super) use nulls::{rejected_nulls, strict_columns, value_when_empty};
pub(super) use uniqueness::{has_one_row, is_unique};
