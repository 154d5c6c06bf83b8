//! The agent loop, with compaction, sub-agents and research, and the events that it emits.
//!
//! It knows a model only as [`Model`](harness_models::Model), and tools only as
//! [`Tools`](harness_session::Tools) and [`TurnHooks`]. Internal to `harness`: this API may change
//! in any release.

mod agent;
pub mod agent_tools;
mod conversation;
mod event;
mod hooks;
mod instructions;
mod receipt;
mod recorder;
mod repeats;
mod research;
mod restored;
mod review;
mod sources;
mod sub_agents;
mod template;
mod turn;
mod worker;

pub use agent::AgentLoop;
pub use conversation::{Conversation, fair_share};
pub use event::{
    Aside, Compaction, CompactionReason, Event, Speaker, Status, StopCause, TurnResult,
};
pub use hooks::{Briefing, TurnHooks};
pub use instructions::Instructions;
pub use receipt::{ChangedFile, CommandRun, FileEffect, Receipt};
pub use recorder::{Listener, Record, Recorder, records};
pub use restored::RestoredConversations;
pub use sub_agents::{Question, Questions};
