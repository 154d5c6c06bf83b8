//! What differs between operating systems.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;

#[cfg(target_os = "linux")]
pub(crate) use self::linux::{copy_in_kernel, stop_pacing_on_loopback};
#[cfg(not(target_os = "linux"))]
pub(crate) use self::other::*;
