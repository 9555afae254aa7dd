//! The functions that tell about the objects in the system catalogs.

mod absent;
mod acl;
pub mod keywords;
pub mod names;
mod objects;
mod privileges;
mod properties;
mod routines;
mod sizes;
mod standard;

pub use acl::acl_item;
pub use routines::{Routine, RoutineKind, operators, routines};
