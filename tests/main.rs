//! End-to-end tests: each starts the real binary, and talks to it as a client would.
//!
//! They form one program, since every further one would be linked again on each change.

mod access;
mod bad_input;
mod cache;
mod changes;
mod copy;
mod csv;
mod demo;
mod disk;
mod errors;
mod freshness;
mod functions;
mod interrupts;
mod loads;
mod memory;
mod monitoring;
mod optimize;
mod plans;
mod protocol;
mod queries;
mod sessions;
#[path = "../sqllogictest/runner.rs"]
mod slt;
mod startup;
mod support;
mod system_catalogs;
mod tables;
mod transactions;
mod workloads;
