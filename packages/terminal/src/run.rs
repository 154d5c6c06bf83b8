//! `run_command`.

use std::collections::BTreeMap;

use harness_sdk::process::{self, Command};
use harness_sdk::{Result, bail, context, tool};
use serde::Deserialize;

use crate::report::Redrawn;
use crate::seen::Seen;
use crate::{given, in_shell, network_of, report};

#[derive(Deserialize)]
struct Settings {
    timeout_seconds: u64,
}

/// Run a shell command in the project and wait for it. Each gets a fresh shell with no input, in a
/// jail. It reaches allowed hosts through a proxy; a new host needs the user's consent. For a
/// server or a prompt use start_process.
#[tool]
pub fn run_command(
    command: String,
    /// Default 120.
    #[schemars(range(min = 1))]
    timeout_seconds: Option<u64>,
    workdir: Option<String>,
    env: Option<BTreeMap<String, String>>,
    /// Ask for the whole network. Only for what ignores proxies (ssh, raw sockets).
    network: Option<bool>,
) -> Result<String> {
    if command.trim().is_empty() {
        bail!("The command is empty.");
    }
    let seconds = match timeout_seconds {
        Some(seconds) => seconds,
        None => context::settings::<Settings>()?.timeout_seconds.max(1),
    };
    let id = process::start(&Command {
        argv: in_shell(Some(command)),
        workdir: given(workdir),
        env: env.into_iter().flatten().collect(),
        terminal: None,
        network: network_of(network),
        timeout_ms: Some(seconds.saturating_mul(1000)),
        background: false,
    })?;
    process::close_input(&id)?;

    let mut status = process::status(&id, u64::MAX)?;
    if status.state == "timeout" {
        status.notes.push(format!(
            "It was stopped after {seconds} s. Raise timeout_seconds, or use start_process."
        ));
    }
    let bytes = status.output_bytes;
    // Only with a note can there be more to come, from what it left running.
    if !status.notes.is_empty() {
        Seen { is_terminal: false, bytes }.save(&id)?;
    }
    report::whole(status, 0..bytes, Redrawn::Noted)
}
