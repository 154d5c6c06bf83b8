//! The `harness` command. It reads the arguments, and starts one of the front ends.

#![cfg_attr(
    not(feature = "default"),
    allow(dead_code, unused_imports, reason = "a smaller build does not use every shared helper")
)]

mod arguments;
mod commands;
mod consent;
mod exit;
mod features;
mod interrupt;
mod questions;
mod reports;
mod terminal;

use std::process::ExitCode;

use harness_base::Result;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::exit::Exit;

fn main() -> ExitCode {
    match run() {
        Ok(exit) => exit.into(),
        Err(error) => {
            terminal::error(&error.to_string());
            Exit::of_error(&error).into()
        }
    }
}

fn run() -> Result<Exit> {
    features::require_command(std::env::args_os().nth(1).as_deref())?;
    let cli = arguments::Cli::read();
    start_tracing();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(commands::execute(cli));
    // A cancelled compile, or a guest's blocked open, may still hold a thread.
    runtime.shutdown_background();
    outcome
}

/// `HARNESS_LOG` is a filter such as `debug`. By default only our own warnings show, since a guest
/// can make wasmtime warn at will.
fn start_tracing() {
    let filter = std::env::var("HARNESS_LOG").ok().and_then(|filter| filter.parse().ok());
    let filter =
        filter.unwrap_or_else(|| Targets::new().with_target("harness", tracing::Level::WARN));
    let output = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).without_time();
    tracing_subscriber::registry().with(output).with(filter).init();
}
