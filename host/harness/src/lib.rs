//! An agent whose every tool is a sandboxed WASI component: settings in, a wired agent out.
//!
//! ```no_run
//! use harness::{Agent, CancellationToken, Options, Settings};
//!
//! # async fn example() -> harness::Result<()> {
//! let settings = Settings::load(Options::default())?;
//! let model = settings.model()?;
//! let mut agent = Agent::start(&settings, |event| eprintln!("{event:?}")).await?;
//! let result = agent.run(&*model, "Fix the failing test", &CancellationToken::new()).await;
//! println!("{}", result.answer);
//! # Ok(())
//! # }
//! ```
//!
//! [`Packages`] installs, pins and inspects the packages that the tools come from, and [`Author`] makes them.
//! [`Sessions`] finds, exports, replays and undoes stored conversations.

#![warn(missing_docs)]

mod agent;
mod author;
mod catalog;
mod doctor;
mod embedded;
mod error;
mod home;
mod models;
mod packages;
mod permission;
mod project;
mod prompt;
mod provider;
mod sessions;
mod settings;
mod task;
mod toolbox;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use agent::Agent;
pub use author::{Author, Built, Language};
pub use catalog::{Catalog, Tool};
pub use doctor::{Checkup, EndpointCheck, JailCheck, PackageCheck};
#[doc(hidden)]
pub use error::shell_word;
pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use harness_agent::ASK_USER;
pub use harness_agent::{Event, Question, Questions, Status, TurnResult};
pub use harness_jail::{Mode as SandboxMode, Trial};
pub use harness_packaging::Capabilities;
#[doc(hidden)]
pub use harness_packaging::document::{closest, decode as decode_text};
pub use home::Home;
#[doc(hidden)]
pub use models::{Choice, ProviderInfo, Service, Setup};
pub use packages::{
    Available, Change, Details, Found, Grant, Info, InstallOptions, Installation, Packages, Report,
    Summary, Verdict,
};
pub use permission::{Nobody, PermissionRequest, Permissions};
pub use prompt::{Prompt, Skill};
pub use sessions::{Affected, Difference, Patch, Pruned, Replay, Reversal, SessionInfo, Sessions};
pub use settings::{Listing, Options, Setting, Settings};
pub use task::{PromptCommand, Task};
pub use tokio_util::sync::CancellationToken;

/// What is inside an [`Event`], other than a model's messages.
pub mod event {
    pub use harness_agent::{
        Aside, Change, Compaction, CompactionReason, FilePath, PackageUsed, Record, Sha256,
        StopCause, Unkept, Version,
    };
}

/// What it takes to bring a model of your own, or to read the messages in an [`Event`].
pub mod model {
    pub use harness_models::{
        Content, Finish, Message, Model, ModelError, OnProgress, Progress, Reply, ToolCall,
        ToolResult, ToolSpec, Transcript, Usage,
    };
}

/// No lock here guards something that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
