//! Runs a session's commands and terminals in the operating system's jail.
//!
//! `harness-jail-plan` works out what a command may access, and `confine` and `platform` enforce that
//! plan. `helper` holds the processes that run in and around the jail, which are this same program
//! started again. [`Processes`] owns the commands that run there. Nothing here knows of WebAssembly
//! or of any one tool. Internal to `harness`: this API may change in any release.

mod caps;
mod change_detector;
mod command;
mod confine;
mod helper;
mod hints;
mod jail;
mod jails;
mod loopback;
mod namespace_builder;
mod platform;
mod process;
mod readable;
mod streams;
mod trial;
mod wire;

pub use command::{Command, Network, ProxyUse, SHELL};
pub use harness_jail_limits::{CommandLimits, prefer_for_oom_kill};
pub use harness_jail_plan::{
    Attached, ContainerSpec, Engine, GitConfigChange, GitConfigGrant, GitReview, Index,
    IndexProtocol, JailError, Kind, Limits, Mode, Notify, RevealedFile, Spec, join_truncated,
    registry_indexes,
};
pub use loopback::{Connections, Loopback, PendingConnect, SocketEvent};
pub use namespace_builder::predict_kind;
pub use platform::{can_start_itself, this_program};
pub use process::{Paused, Process, ProcessError, Processes, State, Status, register_revealed};
pub use trial::{LimitsReport, Report, Trial, self_test};
