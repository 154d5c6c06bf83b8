//! Writes a trace after each turn, for `--trace-dir`.

use std::path::{Path, PathBuf};

use harness_base::{Error, ErrorKind, Result};
use harness_config::Settings;

use super::Sessions;

/// A folder that gets a trace of each turn.
#[derive(Debug, Clone)]
pub struct Traces {
    sessions: Sessions,
    folder: PathBuf,
}

impl Traces {
    /// Creates the folder now, so that a wrong path fails before a turn is paid for.
    pub fn new(settings: &Settings, folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(|error| {
            Error::usage(format_args!("--trace-dir {} cannot be made: {error}", folder.display()))
                .with_hint("Name a folder.")
                .with_source(error)
        })?;
        Ok(Self { sessions: Sessions::new(settings), folder: folder.to_owned() })
    }

    /// Returns the path of the main agent's trace, or `None` if the session has had no turn.
    pub fn write_last_turn(&self, session: &str) -> Result<Option<PathBuf>> {
        let write = || {
            let turns = self.sessions.find(Some(session))?.turns;
            self.sessions.write_traces(session, turns, &self.folder)
        };
        write().map(|mut paths| paths.pop()).map_err(|error| {
            let export = format!("harness sessions export {session} --format trace --output DIR");
            error
                .context("the trace cannot be written")
                .with_kind(ErrorKind::Failed)
                .with_hint(format_args!("The session is kept, so `{export}` can write it later."))
        })
    }
}
