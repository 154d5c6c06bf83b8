//! The `harness` command: a thin front end on the library.

mod arguments;
mod commands;
mod consent;
mod interrupt;
mod steps;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use harness::{ErrorKind, Status};

fn main() -> ExitCode {
    let command = arguments::Cli::parse().command;
    start_tracing();
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let outcome = runtime.block_on(commands::execute(command));
            // A cancelled compile, or a guest's blocked open, may still hold a thread.
            runtime.shutdown_background();
            outcome
        });
    ExitCode::from(
        match outcome.inspect_err(|error| terminal::problem("error", &error.to_string())) {
            Ok(Status::Done) => 0,
            Err(error) if error.kind() == ErrorKind::Usage => 2,
            Ok(Status::Failed) | Err(_) => 1,
            Ok(Status::Limit) => 3,
            Ok(Status::Cancelled) => 130,
        },
    )
}

/// Warnings by default; `HARNESS_LOG=debug` shows more.
fn start_tracing() {
    let level = std::env::var("HARNESS_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::WARN);
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(level)
        .without_time()
        .init();
}
