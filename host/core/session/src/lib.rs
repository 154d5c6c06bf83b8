//! A session on disk, and the running of tool calls into its log.
//!
//! A session needs no model: `harness call` and `harness mcp` have one too. An agent appends its own
//! events to the same log. Internal to `harness`: this API may change in any release.

mod audit;
mod blobs;
mod brief;
mod calls;
mod error;
mod event;
mod fork;
mod log;
mod masking;
mod session;
mod state;
mod stored;
pub mod truncate;

pub use audit::{Activity, Audit, Fact};
pub use brief::Brief;
pub use calls::{
    Caller, CheckedArguments, NestedCalls, Outcome, Runner, TURN_ENDED, ToolChanges, Tools,
    WebSources,
};
pub use error::SessionError;
pub use event::{AnsweredRequest, FinishedCall, PackageUsed, SessionEvent};
pub use log::LogLine;
pub use masking::mask_result;
pub use session::{EventOrderGuard, LastRun, Listener, Session};
pub use stored::StoredSession;
