//! Operations on recorded conversations: undo, replay, export and pruning.
//!
//! [`Journal`] logs what a turn changes while it runs, and [`Sessions`] works on the stored logs.
//! Internal to `harness`: this API may change in any release.

mod heartbeat;
mod journal;
mod logging;
mod losses;
mod sessions;

pub use journal::Journal;
pub use sessions::{
    Affected, Audit, ChangesSince, Difference, Direction, PackageAudit, Patch, Pruned, Replay,
    Reversal, RewindOptions, Rewinder, SessionInfo, Sessions, Traces, Typed, termination,
};
