//! The command that must pass before a turn's answer is accepted.

use std::time::Duration;

use harness_agent::{Caller, Event};

use super::Toolbox;
use crate::{fenced, lock, shell};

const NOT_ACCEPTED: &str = include_str!("../../prompts/not-accepted.md");
const TIMEOUT: Duration = Duration::from_secs(600);
const SHOWN_BYTES: usize = 4000;

impl Toolbox {
    pub(crate) fn set_check(&self, script: Option<String>) {
        *lock(&self.check) = script;
    }

    /// What the model is told if it fails.
    pub(super) async fn run_check(&self, caller: Caller<'_>) -> Result<Option<String>, String> {
        let Some(script) = lock(&self.check).clone() else { return Ok(None) };
        caller.agent.tell(&Event::Activity { message: format!("checking: {script}") });
        self.open_write_windows()?;
        self.journal.before_write(caller.cancel).await;
        let ended =
            shell::run(&self.processes, &script, self.folders.project(), TIMEOUT, caller.cancel);
        let ended = ended.await.map_err(|error| format!("the check could not be run: {error}"))?;
        self.journal.record(None).await;
        if ended.exit_code == Some(0) {
            caller.agent.notify("The check passes.");
            return Ok(None);
        }
        let start = ended.output.ceil_char_boundary(ended.output.len().saturating_sub(SHOWN_BYTES));
        let printed = match &ended.output[start..] {
            text if text.trim().is_empty() => " and printed nothing.".to_owned(),
            text => format!(". The end of its output:\n{}", fenced(text)),
        };
        Ok(Some(format!("{NOT_ACCEPTED}{}It {}{printed}", fenced(&script), ended.in_words())))
    }
}
