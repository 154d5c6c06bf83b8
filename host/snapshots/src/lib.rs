//! What a turn changed in a project, and how to take that back. It needs no git, and touches none.
//!
//! A [`Tracker`] takes a snapshot and then tells of each change since. The [`Store`] keeps every
//! version of a file once, by its hash, and can put one back. A command may leave a link anywhere, so
//! the project is only ever opened a name at a time. Internal to `harness`: this API may change in any
//! release.

mod disk;
mod keep;
mod patch;
mod restore;
mod scan;
mod store;
mod tracker;
mod tree;
mod watch;

pub use patch::Patch;
pub use restore::Project;
pub use store::{Needs, Store};
pub use tracker::{Limits, Tracker};
