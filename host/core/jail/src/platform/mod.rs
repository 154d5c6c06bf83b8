//! What differs between operating systems. `linux` and `other` define the same items.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;

#[cfg(target_os = "linux")]
pub(crate) use self::linux::{
    DESCRIPTORS_FOLDER, HAS_RLIMITS, RECEIVE_FLAGS, adopt_orphans, attach_broker, creator_of,
    enter_namespaces, pass_program, restrict_this_process, set_process_name, start_broker,
};
#[cfg(target_os = "linux")]
pub use self::linux::{can_start_itself, this_program};
#[cfg(not(target_os = "linux"))]
pub use self::other::*;
