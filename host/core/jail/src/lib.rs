//! Runs a session's commands and terminals in the operating system's jail.
//!
//! `plan` works out what a command may access, and `confine` translates that plan for each kind of
//! jail. `helper` holds the processes that run in and around the jail, which are this same program
//! started again. [`Processes`] owns the commands that run there. Nothing here knows of WebAssembly
//! or of any one tool. Internal to `harness`: this API may change in any release.

mod access;
mod cache_link;
mod change_detector;
mod command;
mod confine;
mod engine;
mod error;
mod files;
mod helper;
mod hints;
mod jail;
mod jails;
mod lease;
mod plan;
mod process;
mod spec;
mod streams;
mod trial;
mod wire;

pub use command::{Command, Network, SHELL};
pub use engine::Engine;
pub use error::JailError;
pub use jails::predict_kind;
pub use process::{Process, ProcessError, Processes, State, Status};
pub use spec::{Attached, ContainerSpec, Kind, Limits, Mode, Notify, Spec};
pub use trial::{Report, Trial, self_test};

/// Joins the first `most` names with commas, and appends a count of the rest.
fn join_truncated(mut names: Vec<String>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    names.truncate(most);
    names.extend((more > 0).then(|| format!("{more} more")));
    names.join(", ")
}
