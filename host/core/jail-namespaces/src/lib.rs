//! Builds the Linux namespaces and the mounts of a jail.
//!
//! A [`Blueprint`] lists them. Either [`bubblewrap`] or `platform::built_in` follows it, and the
//! supervisor then adds the mounts that wait in [`Staging`]. Where namespaces are refused, [`Machine`] works out
//! the fix. Internal to `harness`: this API may change in any release.

mod blueprint;
pub mod bubblewrap;
mod fix;
pub mod platform;
mod staging;

pub use blueprint::{Blueprint, needs_user_namespace};
pub use fix::Machine;
pub use staging::{StagedMount, Staging};
