//! The system calls that build namespaces and mounts, which only Linux has.

#[cfg(target_os = "linux")]
pub mod built_in;
#[cfg(target_os = "linux")]
pub mod inner_mounts;
#[cfg(target_os = "linux")]
mod mount_calls;
