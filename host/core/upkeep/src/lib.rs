//! Frees what nothing needs in the harness's home, and checks the files that are stored there.
//!
//! [`collect_garbage`] first finds the roots, which are all that projects, sessions and running
//! processes need. It renames the rest while it holds the locks that keep those roots from changing,
//! and deletes it after releasing them. Internal to `harness`: this API may change in any release.

mod aged;
mod gc;
mod jails;
mod packages;
mod report;
mod roots;
mod trash;
mod tree;
mod verify;

pub use gc::collect_garbage;
pub use report::{Freed, Item, Kind, Total};
pub use verify::damaged_files;
