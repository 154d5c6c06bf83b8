//! Implements what a guest can import, with one module for each capability.
//!
//! They all work on the [`Instance`], which holds the host's state for one call.

mod console;
mod context;
mod data;
mod files;
mod hosts;
mod instance;
mod mount;
mod process;
mod startup;
mod tools;

pub(crate) use self::console::Console;
pub(crate) use self::instance::{Instance, Wasi};
pub(crate) use self::startup::Startup;
