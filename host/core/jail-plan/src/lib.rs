//! Works out what a jail gives its commands. A [`Spec`] holds the user's settings, and a [`Plan`]
//! holds the files and environment variables that follow from them on this machine.
//!
//! Nothing here confines anything: `harness-jail` enforces the plan. Internal to `harness`: this API
//! may change in any release.

mod access;
mod engine;
mod error;
pub mod files;
mod git_copy;
mod home;
mod host;
mod lease;
mod network_variables;
mod package_managers;
mod plan;
mod platform;
mod spec;

pub use access::{NetworkAccess, Permission};
pub use engine::Engine;
pub use error::JailError;
pub use git_copy::{ConfigWrite, GitConfigChange, GitConfigGrant, GitCopies, GitReview};
pub use home::HomeSetup;
pub use host::Host;
pub use lease::Lease;
pub use network_variables::Variables;
pub use package_managers::{Index, IndexProtocol, registry_indexes};
pub use plan::{
    InnerMount, InnerMountKind, MASK, Mount, PROTECTED_FILES, Plan, View, enclosing_repository,
    outside_git_folders,
};
pub use spec::{Attached, ContainerSpec, Kind, Limits, Mode, Notify, RevealedFile, Spec};

/// Joins the first `most` names with commas, and appends a count of the rest.
pub fn join_truncated(mut names: Vec<String>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    names.truncate(most);
    names.extend((more > 0).then(|| format!("{more} more")));
    names.join(", ")
}
