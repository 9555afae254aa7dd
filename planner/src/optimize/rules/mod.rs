//! The rewrites of the logical plan, one to a file.

pub(super) mod distinct_first;
pub(super) mod eager_aggregation;
pub(super) mod filter_shared;
pub(super) mod fold_constants;
pub(super) mod inline_shared;
pub(super) mod mark_to_semi;
pub(super) mod narrow_sums;
pub(super) mod outer_to_inner;
pub(super) mod prune_columns;
pub(super) mod push_filters;
pub(super) mod push_limits;
pub(super) mod remove_trivial;
pub(super) mod share_aggregates;
pub(super) mod share_expressions;
pub(super) mod share_subplans;
pub(super) mod simplify_booleans;
pub(super) mod single_to_left;
pub(super) mod split_disjunctions;
pub(super) mod transitive_filters;
pub(super) mod unwrap_casts;
