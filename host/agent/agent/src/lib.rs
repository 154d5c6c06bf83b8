//! Connects the loop to a session, the tools, the prompt and undo. Front ends start from [`Agent`].
//!
//! Internal to `harness`: this API may change in any release.

mod add_dir;
mod agent;
mod briefings;
mod doctor;
mod hooks;
mod review;
mod users_answers;

pub use add_dir::AddedDir;
pub use agent::Agent;
pub use doctor::{
    Checkup, EndpointCheck, JailCheck, McpCheck, PackageCheck, ServiceCheck, check_services,
};
pub use hooks::{AnswerCheck, Inbox};
