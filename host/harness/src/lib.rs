//! A library for running an LLM agent whose tools are sandboxed WASI components.
//!
//! ```no_run
//! use harness::{Agent, CancellationToken};
//!
//! # async fn example() -> harness::Result<()> {
//! let mut agent = Agent::builder().folder("shop").on_event(|it| eprintln!("{it:?}")).build().await?;
//! let model = agent.settings().model()?;
//! let result = agent.run(&*model, "Fix the failing test", &CancellationToken::new()).await;
//! println!("{}", result.answer);
//! # Ok(())
//! # }
//! ```
//!
//! A [`Function`] is a tool of your own, and a [`model::Model`] a model of your own.
//! [`Packages`] installs, pins and inspects the packages that the tools come from, and [`Author`] makes them.
//! [`Sessions`] finds, exports, replays and undoes stored conversations.
//!
//! The cargo features `aws` and `keyring` are on by default. Without them there are far fewer dependencies.

#![warn(missing_docs)]

// This crate only defines the public API. It re-exports the internal crates' plain types, and wraps those
// that have more methods than it can promise to keep.
mod agent;
mod builder;
mod doctor;
mod packages;
mod prompt;
mod sessions;
mod settings;

pub use agent::Agent;
pub use async_trait::async_trait;
pub use builder::Builder;
pub use doctor::Checkup;
pub use harness_agent::{EndpointCheck, JailCheck, McpCheck, PackageCheck, ServiceCheck};
pub use harness_base::{
    AgentMode, Answer, Asker, CallId, Decision, Error, ErrorKind, Nobody, PermissionRequest,
    Permissions, Privilege, ProposedChange, Result,
};
pub use harness_config::{Egress, Home, Listing, Options, Setting};
pub use harness_fs::Access;
pub use harness_fs::Paths;
pub use harness_history::{
    Affected, Audit, Difference, PackageAudit, Patch, Pruned, Replay, Reversal, SessionInfo,
};
pub use harness_jail::{LimitsReport, Mode as SandboxMode, Trial};
pub use harness_loop::{Event, Question, Questions, Speaker, Status, TurnResult};
pub use harness_manager::{
    Available, Built, Details, Found, Grant, Info, InstallOptions, Installation, PackageChange,
    Report, Summary, Verdict,
};
pub use harness_packaging::{Capabilities, Secret};
pub use harness_prompt::Skill;
pub use harness_runtime::{Effect, Tool};
pub use harness_templates::Language;
pub use harness_tool::{Function, FunctionResult};
pub use jiff::Timestamp;
pub use packages::{Author, Catalog, Packages};
pub use prompt::{Prompt, PromptCommand, Task};
pub use sessions::Sessions;
pub use settings::Settings;
pub use tokio_util::sync::CancellationToken;
pub use {schemars, serde_json};

/// The types inside an [`Event`], other than a model's messages.
pub mod event {
    pub use harness_fs::Digest as Sha256;
    pub use harness_loop::{
        Aside, ChangedFile, CommandRun, Compaction, CompactionReason, FileEffect, Receipt, Record,
        StopCause,
    };
    pub use harness_session::{AnsweredRequest, Brief, PackageUsed};
    pub use harness_snapshots::{Change, FilePath, Unkept, Version};
}

/// The types for implementing a model of your own, or for reading the messages in an [`Event`].
pub mod model {
    pub use harness_models::{
        ErrorKind, Finish, Message, Model, ModelError, OnProgress, Opaque, Progress, Reply,
        Transcript, Usage,
    };
    pub use harness_tool::{Content, ToolCall, ToolResult, ToolSpec};
}
