//! The agent loop, its events and the session log.
//!
//! It knows a model and tools only as the [`Model`](harness_models::Model) and [`Toolbox`] traits.
//! Internal to `harness`: this API may change in any release.

mod agent;
mod calls;
mod conversation;
mod event;
mod result;
mod session;
mod toolbox;
mod turn;

pub use agent::{Agent, Task};
pub use conversation::Conversation;
pub use event::{Event, PackageUsed, Status, TurnResult};
pub use session::{Listener, Session, SessionError};
pub use toolbox::{Part, Toolbox};
pub use turn::Budget;
