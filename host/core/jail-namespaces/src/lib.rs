//! Builds the Linux namespaces and the mounts of a jail.
//!
//! A [`Blueprint`] lists them. Either [`bubblewrap`] or `built_in` follows it, and the supervisor
//! then adds the mounts that wait in [`Staging`]. Where namespaces are refused, [`Machine`] works out
//! the fix. Internal to `harness`: this API may change in any release.

mod blueprint;
pub mod bubblewrap;
#[cfg(target_os = "linux")]
pub mod built_in;
mod fix;
#[cfg(target_os = "linux")]
pub mod inner_mounts;
#[cfg(target_os = "linux")]
mod mount_calls;
mod staging;

pub use blueprint::{Blueprint, needs_user_namespace};
pub use fix::Machine;
pub use staging::{StagedMount, Staging};
