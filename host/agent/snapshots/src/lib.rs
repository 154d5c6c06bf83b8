//! Records what a turn changed in a project and in its git history, so that it can be undone.
//!
//! A [`Tracker`] takes a snapshot and then reports each later change. The [`Store`] keeps one copy
//! of each file version, addressed by its hash, and a [`Project`] restores those versions. A path
//! is "kept" if the store has a copy of it, and otherwise [`Unkept`]. An ignored or large file is
//! kept as a "backup": undo restores it, but no diff shows it. Git's own folders are recorded apart,
//! and [`GitChanges`] restores them ref by ref.
//!
//! A command may leave a symlink anywhere, so paths in the project are always opened one component
//! at a time. Internal to `harness`: this API may change in any release.

mod budget;
mod change;
mod disk;
mod git;
mod index;
mod keep;
mod large;
mod patch;
mod platform;
mod report;
mod restore;
mod scan;
mod store;
mod sweep;
mod tracker;
mod tree;

pub use change::{Change, FilePath, NetChanges, Unkept, Version};
pub use git::{GitChanges, GitCommand, GitMode, GitOutcome, GitStep, OutsideGit};
pub use patch::Patch;
pub use report::Changes;
pub use restore::Project;
pub use store::Store;
pub use sweep::GcRoots;
pub use tracker::{Author, Limits, Tracker};
