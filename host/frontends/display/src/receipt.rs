//! The words in which every front end shows a turn's receipt.

use harness_loop::{ChangedFile, CommandRun, FileEffect, Receipt};
use serde::Serialize;

use crate::{ChangedNames, excerpt, pluralize};

const COMMAND_CHARS: usize = 400;

/// One line of a receipt.
#[derive(Debug, Clone, Serialize)]
pub struct ReceiptLine {
    pub verdict: Verdict,
    pub text: String,
}

/// What a line says about whether the changes were tested.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Neutral,
    Good,
    Doubtful,
    Bad,
}

impl Verdict {
    /// Returns a sign, so that no front end tells the verdict by colour alone.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Neutral => "·",
            Self::Good => "✓",
            Self::Doubtful => "!",
            Self::Bad => "✗",
        }
    }
}

/// Returns a line for the changed files, one for the last command, and one for what changed after it.
pub fn describe_receipt(receipt: &Receipt) -> Vec<ReceiptLine> {
    let line = |verdict, text| ReceiptLine { verdict, text };
    let Receipt { files, file_count, last_command, changed_after_command: after, .. } = receipt;
    let names_of =
        |ignored| files.iter().filter(|it| it.ignored == ignored).map(describe_file).collect();
    let names = ChangedNames::new(names_of(false), names_of(true))
        .and_more(file_count.saturating_sub(files.len()));
    let changed = format!("Changed {}: {names}", pluralize(*file_count as u64, "file"));
    let mut lines = vec![line(Verdict::Neutral, changed)];
    let Some(CommandRun { command, state, exit_code, .. }) = last_command else {
        lines.push(line(Verdict::Doubtful, "No command was run".to_owned()));
        return lines;
    };
    let (verdict, ending) = match (exit_code, state.as_str()) {
        (Some(0), _) => (Verdict::Good, "exit status 0".to_owned()),
        (Some(code), _) => (Verdict::Bad, format!("exit status {code}")),
        (None, "running") => (Verdict::Doubtful, "still running".to_owned()),
        (None, "timeout") => (Verdict::Bad, "timed out".to_owned()),
        (None, _) => (Verdict::Bad, "stopped".to_owned()),
    };
    // Line breaks separate a script's commands, and so must stay visible.
    let command = excerpt(&command.trim().replace('\n', " ⏎ "), COMMAND_CHARS);
    lines.push(line(verdict, format!("Last command, {ending}: {command}")));
    let names = ChangedNames::new(after.clone(), Vec::new());
    lines.push(match after.is_empty() {
        true => line(Verdict::Neutral, "No file changed after it".to_owned()),
        false => line(Verdict::Doubtful, format!("Changed after it: {names}")),
    });
    lines
}

fn describe_file(ChangedFile { path, change, ignored, .. }: &ChangedFile) -> String {
    match change {
        FileEffect::Removed => format!("{path} (removed)"),
        _ if *ignored => format!("{path} (ignored)"),
        FileEffect::Added => format!("{path} (new)"),
        FileEffect::Modified => path.clone(),
    }
}
