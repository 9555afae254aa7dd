//! The planner's integration tests, in one binary.

mod binder;
mod plan_files;
