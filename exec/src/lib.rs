//! The engine: from a physical plan to batches.
//!
//! A query is a tree of futures on Tarn's own worker threads. [`run`] walks the plan and starts a pipeline for each
//! source. A pipeline pushes numbered morsels through operators into a sink, on as many workers as it can use.
//!
//! Invariants:
//! - A worker never blocks. A task that waits for storage, a client or another task is suspended. A function that
//!   must wait, such as `pg_sleep`, first has another thread take its place.
//! - Dropping a future cancels everything below it, and gives back its memory. A step that may take long passes a
//!   checkpoint of [`tarn_types::interrupt`], so that it too ends when its query is stopped.
//! - Rows keep the order of their morsels, so a sorted or scanned order survives parallelism.
//! - Packing and direct indexing use only bounds that the engine measured itself.

mod aggregate;
mod collect;
mod compact;
mod engine;
mod feed;
mod join;
mod keys;
mod limit;
mod memory;
mod ordered;
mod pipeline;
mod place;
mod profile;
mod project;
mod query;
mod radix;
mod rearrange;
mod run;
mod scan;
mod scheduler;
mod shared;
mod sort;
mod spill;
mod unnest;
mod window;
mod write;

pub use engine::{Engine, Given, Request, Results};
pub use feed::Feed;
pub use memory::{Pool, Reservation};
pub use place::Place;
pub use profile::Profile;
pub use query::ADAPTIVE_STEPS;
pub use rearrange::Rearrangement;
pub use scan::can_skip;
pub use scheduler::{Permit, Share, stand_aside};
pub use write::{Changed, Destination};
