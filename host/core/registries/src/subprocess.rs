//! Runs the user's own programs: git, ssh-keygen and Docker's credential helpers.
//!
//! They run outside the jail, so neither they nor what they start may come from a folder that a tool
//! can write, as a project's `.venv/bin` on PATH is.

use std::env;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Output};

use harness_base::{Error, Result};

#[derive(Clone)]
pub(crate) struct Programs {
    writable: Vec<PathBuf>,
}

impl Programs {
    pub(crate) fn outside(writable: Vec<PathBuf>) -> Self {
        Self { writable }
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let writable = self.writable.iter().filter_map(|folder| folder.canonicalize().ok());
        // With the root folder as the project, no program at all would be left.
        let writable: Vec<_> = writable.filter(|folder| folder.parent().is_some()).collect();
        let is_safe = |folder: &PathBuf| {
            let real = folder.canonicalize().unwrap_or(folder.clone());
            folder.is_absolute()
                && !writable.iter().any(|it| folder.starts_with(it) || real.starts_with(it))
        };
        let mut command = Command::new(program);
        if let Some(path) = env::var_os("PATH") {
            let safe = env::split_paths(&path).filter(is_safe);
            command.env("PATH", env::join_paths(safe).unwrap_or_default());
        }
        command.current_dir("/").env("LC_ALL", "C");
        command
    }
}

/// Runs a command to its end, with `input` on its stdin. Fails only if it cannot be started.
pub(crate) fn run(mut command: Command, input: &[u8]) -> Result<Output> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    command.stdin(stdin).output().map_err(|error| not_started(&command, &error))
}

pub(crate) fn not_started(command: &Command, error: &io::Error) -> Error {
    Error::failed(format_args!("{} cannot be started: {error}", command.get_program().display()))
        .with_hint("Install it, or put it on PATH in a folder outside the project.")
}

/// Returns what a program wrote to stderr, on one line.
pub(crate) fn complaint(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ")
}
