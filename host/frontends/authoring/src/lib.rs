//! What the author of a tool debugs it with: `harness test`, and the report of `harness call --verbose`.
//!
//! Internal to `harness`: this API may change in any release.

mod case;
mod check;
mod explain;
mod stub;
mod suite;
mod update;

pub use explain::explain;
pub use suite::{CaseReport, Status, Suite};
