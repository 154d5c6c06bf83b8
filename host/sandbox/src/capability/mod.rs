//! One module for each thing that a guest can import.

pub(crate) mod console;
pub(crate) mod context;
mod files;
pub(crate) mod mount;
pub(crate) mod process;
pub(crate) mod unavailable;
