//! The functions that tell about the objects in the system catalogs.

mod absent;
pub mod keywords;
pub mod names;
mod objects;
mod routines;
mod sizes;
mod standard;

pub use routines::{Routine, RoutineKind, operators, routines};
