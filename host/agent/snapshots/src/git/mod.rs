//! Records the history in git's own folders, and brings back what a turn destroyed there.
//!
//! Those folders cannot be restored like other files. The user goes on committing, a ref may be in
//! a file of its own or in `packed-refs`, and a config or a hook makes git run programs. So a scan
//! stores a [`state::GitState`], and undo compares states ref by ref and line by line. It writes
//! git's files itself, following no symlink, and runs git only for three read-only queries.

mod changes;
mod export;
mod query;
mod reflog;
mod restore;
mod scan;
mod state;

pub use self::changes::{GitChanges, GitStep};
pub use self::query::GitCommand;
pub use self::restore::{GitMode, GitOutcome};
pub use self::scan::OutsideGit;
pub(crate) use self::scan::{GitCache, GitScan};
pub(crate) use self::state::{GitState, mark};
