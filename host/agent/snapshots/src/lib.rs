//! Records what a turn changed in a project, so that it can be undone. It neither needs git nor
//! touches a repository.
//!
//! A [`Tracker`] takes a snapshot and then reports each later change. The [`Store`] keeps one copy
//! of each file version, addressed by its hash, and a [`Project`] restores those versions. A path
//! is "kept" if the store has a copy of it, and otherwise [`Unkept`].
//!
//! A command may leave a symlink anywhere, so paths in the project are always opened one component
//! at a time. Internal to `harness`: this API may change in any release.

mod change;
mod disk;
mod keep;
mod patch;
mod restore;
mod scan;
mod store;
mod tracker;
mod tree;
mod watch;

pub use change::{Change, FilePath, NetChanges, Unkept, Version};
pub use patch::Patch;
pub use restore::Project;
pub use store::{GcRoots, Store};
pub use tracker::{Limits, Tracker};
