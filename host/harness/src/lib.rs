//! An agent whose every tool is a sandboxed WASI component: settings in, a wired agent out.
//!
//! ```no_run
//! use harness::{Agent, CancellationToken, Options, Settings};
//!
//! # async fn example() -> harness::Result<()> {
//! let settings = Settings::load(Options::default())?;
//! let model = settings.model()?;
//! let mut agent = Agent::start(&settings, |event| eprintln!("{event:?}"))?;
//! let result = agent.run(&*model, "Fix the failing test", &CancellationToken::new()).await;
//! println!("{}", result.answer);
//! # Ok(())
//! # }
//! ```
//!
//! [`Packages`] installs, inspects and publishes the packages that the tools come from.

#![warn(missing_docs)]

mod agent;
mod catalog;
mod doctor;
mod error;
mod home;
mod packages;
mod permission;
mod settings;
mod toolbox;

pub use agent::Agent;
pub use catalog::{Catalog, Tool};
pub use doctor::{Checkup, JailCheck, PackageCheck};
pub use error::{Error, ErrorKind, Result};
pub use harness_agent::{Event, Status, TurnResult};
pub use harness_jail::{Mode as SandboxMode, Trial};
pub use harness_packaging::Capabilities;
pub use home::Home;
pub use packages::{Available, Built, Info, Installation, Packages, Summary, Verdict};
pub use permission::{Nobody, PermissionRequest, Permissions};
pub use settings::{Options, Settings};
pub use tokio_util::sync::CancellationToken;

/// What it takes to bring a model of your own, or to read the messages in an [`Event`].
pub mod model {
    pub use harness_models::{
        Content, Finish, Message, Model, ModelError, OnProgress, Progress, Reply, ToolCall,
        ToolResult, ToolSpec, Transcript, Usage,
    };
}
