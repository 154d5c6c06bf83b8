//! Runs the `docker` or `podman` command-line client as a subprocess.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use harness_base::{Error, Result};
use harness_jail::Engine;
use harness_runtime::shell::CommandOutcome;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::config::Variables;

const KEPT_BYTES: usize = 64 << 10;
/// The timeout for housekeeping commands, which are quick unless the engine is stuck.
pub(super) const HOUSEKEEPING_TIMEOUT: Duration = Duration::from_secs(600);

/// Runs the container engine's commands for one trial.
#[derive(Debug, Clone, Copy)]
pub(super) struct Client<'a> {
    pub(super) engine: &'a Engine,
    pub(super) cancel: &'a CancellationToken,
    /// The allowlist of the user's environment variables that a task may read.
    pub(super) pass_env: &'a [String],
    /// The folder for the trial's temporary files.
    pub(super) scratch: &'a Path,
}

impl Client<'_> {
    pub(super) fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(self.engine.program());
        // Use a separate process group, so that Ctrl-C reaches only us and we can clean up.
        command.args(arguments).process_group(0).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Returns the name of this trial's container with the given role.
    pub(super) fn name_for(&self, role: &str) -> String {
        format!("{}-{role}", self.scratch.file_name().unwrap_or_default().display())
    }

    /// Removes a container, even if the run has been cancelled.
    pub(super) async fn remove(&self, container: &str) {
        let removal = self.command(self.engine.removal(container)).output();
        let _ = tokio::time::timeout(HOUSEKEEPING_TIMEOUT, removal).await;
    }

    /// Runs `command` until it exits or times out. Fails if it cannot start or the run is
    /// cancelled.
    pub(super) async fn run(
        &self,
        command: &mut Command,
        timeout: Duration,
    ) -> Result<CommandOutcome> {
        let mut child = command.spawn()?;
        let mut stdout_tail = Vec::new();
        let mut stderr_tail = Vec::new();
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let end = async {
            tokio::join!(
                read_tail(stdout, &mut stdout_tail),
                read_tail(stderr, &mut stderr_tail),
                child.wait()
            )
            .2
        };
        let end = self.cancel.run_until_cancelled(tokio::time::timeout(timeout, end)).await;
        let status = end.ok_or_else(|| Error::failed("cancelled"))?.ok().transpose()?;
        Ok(CommandOutcome {
            exit_code: status.and_then(|it| it.code()),
            timed_out: status.is_none(),
            // Put stderr first, so that the engine's warnings never follow stdout's last line.
            output: String::from_utf8_lossy(&[stderr_tail, stdout_tail].concat()).into_owned(),
        })
    }

    /// Runs `command` and returns its output. If the command fails or times out, the error message
    /// starts with `failure`.
    pub(super) async fn run_checked(
        &self,
        command: &mut Command,
        timeout: Duration,
        failure: &str,
    ) -> Result<String> {
        let ended = self.run(command, timeout).await?;
        match ended.exit_code {
            Some(0) => Ok(ended.output),
            _ if ended.timed_out => {
                Err(Error::failed(format_args!("{failure} within {} s", timeout.as_secs())))
            }
            _ => Err(Error::failed(format_args!("{failure}: {}", last_lines(&ended.output)))),
        }
    }

    /// Returns the options that set `variables` in a container. `${NAME}` and `${NAME:-default}`
    /// expand to the user's environment variable only if it is listed in `pass_env`. Such values
    /// are passed in a file that other users cannot read.
    pub(super) fn env_options(&self, variables: &Variables) -> Result<Vec<String>> {
        let mut options = Vec::new();
        let mut secrets = String::new();
        for (name, value) in variables {
            // `--env=A*` would pass every host environment variable that starts with A.
            if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
                return Err(Error::usage(format_args!("{name:?} is no name for a variable"))
                    .with_hint("Rename it."));
            }
            let Some(template) = value.strip_prefix("${").and_then(|it| it.strip_suffix('}'))
            else {
                options.push(format!("--env={name}={value}"));
                continue;
            };
            let (wanted, default) = template.split_once(":-").unzip();
            let wanted = wanted.unwrap_or(template);
            let allowed = self.pass_env.iter().find(|it| *it == wanted);
            match (allowed.and_then(|it| std::env::var(it).ok()), default) {
                (Some(secret), _) if !secret.contains('\n') => {
                    secrets += &format!("{name}={secret}\n")
                }
                (None, Some(default)) => options.push(format!("--env={name}={default}")),
                _ => {
                    return Err(Error::usage(format_args!("it wants your variable {wanted}")).with_hint("If it may have that, set it to one line, and add it to `pass_env` in config.toml."));
                }
            }
        }
        if !secrets.is_empty() {
            let mut file = tempfile::NamedTempFile::new_in(self.scratch)?;
            file.write_all(secrets.as_bytes())?;
            let path = file.into_temp_path().keep().map_err(Error::from_source)?;
            options.push(format!("--env-file={}", path.display()));
        }
        Ok(options)
    }
}

/// Reads `stream` to its end, and keeps only the tail.
pub(super) async fn read_tail(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut stream) = stream else { return };
    while stream.read_buf(kept).await.is_ok_and(|count| count > 0) {
        if kept.len() > 2 * KEPT_BYTES {
            kept.drain(..kept.len() - KEPT_BYTES);
        }
    }
}

pub(super) fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.trim().lines().collect();
    lines[lines.len().saturating_sub(5)..].join("\n")
}
