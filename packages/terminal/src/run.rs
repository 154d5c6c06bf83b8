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

/// Run a shell command in the project and wait for it. Each gets a fresh, jailed shell with no
/// input. For a server or a prompt use start_process.
#[tool]
#[expect(clippy::too_many_arguments, reason = "the last ones are other harnesses' parameters")]
pub fn run_command(
    command: String,
    /// Default 120.
    #[schemars(range(min = 1))]
    timeout_seconds: Option<u64>,
    workdir: Option<String>,
    env: Option<BTreeMap<String, String>>,
    /// Ask for the whole network. Only for what ignores proxies (ssh, raw sockets).
    network: Option<bool>,
    description: Option<String>,
    run_in_background: Option<bool>,
    #[schemars(range(min = 1))] timeout: Option<u64>,
    #[schemars(range(min = 1))] timeout_ms: Option<u64>,
) -> Result<String> {
    // It only says what the command is for.
    drop(description);
    if command.trim().is_empty() {
        bail!("The command is empty.");
    } else if run_in_background == Some(true) {
        bail!("To run a command in the background, use start_process.");
    }
    let seconds = match seconds_of(timeout_seconds, timeout, timeout_ms)? {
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

/// Returns the timeout in seconds, in whichever way it was given. A bare `timeout` is in seconds in
/// some harnesses and in milliseconds in others, so it is taken only where its size tells which.
fn seconds_of(seconds: Option<u64>, bare: Option<u64>, ms: Option<u64>) -> Result<Option<u64>> {
    let bare = match bare {
        None | Some(..1000) => bare,
        Some(ms @ 10_000..) => Some(ms.div_ceil(1000)),
        Some(unclear) => {
            bail!("A timeout of {unclear} could be seconds or milliseconds. Give timeout_seconds.")
        }
    };
    let mut given = [seconds, bare, ms.map(|ms| ms.div_ceil(1000))].into_iter().flatten();
    let first = given.next();
    if given.any(|other| Some(other) != first) {
        bail!("The timeouts disagree. Give only timeout_seconds.");
    }
    Ok(first)
}
