//! The folders of the source tree that are inside the binary.

/// Paths below a folder, with their contents.
type Files = &'static [(&'static str, &'static [u8])];

pub(crate) static REGISTRY: Files = include!(concat!(env!("OUT_DIR"), "/registry.rs"));
pub(crate) static SDK: Files = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
pub(crate) static WIT: Files = include!(concat!(env!("OUT_DIR"), "/wit.rs"));
