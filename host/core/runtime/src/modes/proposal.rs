//! Shows the user a commit or a command before it takes effect.

use harness_base::{PermissionRequest, ProposedChange};
use harness_command_rules::script_of;
use harness_fs::{FileChange, FileError, Folders};
use harness_jail::Command;
use harness_packaging::document::decode_lossy;

use crate::approvals::Requester;
use crate::network::command_details;

const MAX_DIFFED_BYTES: usize = 4 << 20;

/// Fails, as the commit would, if a path is out of reach or a file cannot be read.
pub(super) fn request(
    requester: &Requester,
    folders: &Folders,
    changes: &[FileChange],
) -> Result<PermissionRequest, FileError> {
    let mut proposal = Proposal { folders, details: Vec::new(), changes: Vec::new() };
    changes.iter().try_for_each(|change| proposal.add(change))?;
    let question = match changes {
        [only] => format!("Change {:?}?", folders.locate(only.paths()[0])?.shown),
        all => format!("Change these {} files?", all.len()),
    };
    let mut request = requester.request(question, proposal.details).of_kind("any change to files");
    request.changes = proposal.changes;
    Ok(request)
}

/// Describes a command. A script of several lines is shown as such, each behind a bar so that it cannot
/// pass for another detail. Their number comes last, where it stays in sight.
pub(super) fn command_lines(command: &Command) -> Vec<String> {
    let mut details = command_details(command);
    if let Some(script) = script_of(&command.argv).filter(|it| it.trim_end().contains('\n')) {
        let visible = |it: char| match it {
            '"' | '\'' | '\\' => it.to_string(),
            _ => it.escape_debug().to_string(),
        };
        let line = |text: &str| format!("│ {}\n", text.chars().map(visible).collect::<String>());
        let lines: Vec<_> = script.trim_end_matches('\n').split('\n').map(line).collect();
        details[0] = format!("command:\n{}({} lines)", lines.concat(), lines.len());
    }
    details
}

struct Proposal<'a> {
    folders: &'a Folders,
    /// What a diff cannot show.
    details: Vec<String>,
    changes: Vec<ProposedChange>,
}

impl Proposal<'_> {
    fn add(&mut self, change: &FileChange) -> Result<(), FileError> {
        match change {
            FileChange::Write { path, content, expected_hash, executable } => {
                let shown = self.folders.locate(path)?.shown;
                let before = expected_hash.as_ref().map(|_| self.read(path)).transpose()?;
                let is_executable =
                    || self.folders.locate(path)?.metadata().map(|it| it.executable);
                if let Some(wanted) = *executable
                    && is_executable().unwrap_or(false) != wanted
                {
                    let not = if wanted { "" } else { "not " };
                    self.details.push(format!("{shown:?} becomes {not}executable"));
                }
                self.add_diff(shown, before.as_deref(), Some(content));
            }
            FileChange::Rename { source, destination, content, .. } => {
                let from = self.folders.locate(source)?.shown;
                let to = self.folders.locate(destination)?.shown;
                self.details.push(format!("{from:?} moves to {to:?}"));
                if let Some(content) = content {
                    self.add_diff(to, Some(&self.read(source)?), Some(content));
                }
            }
            FileChange::Remove { path, .. } => {
                self.add_diff(self.folders.locate(path)?.shown, Some(&self.read(path)?), None);
            }
        }
        Ok(())
    }

    /// Reads enough of a file to diff it, or to know that it is too large for that.
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        self.folders.locate(path)?.read(0, MAX_DIFFED_BYTES as u64 + 1)
    }

    fn add_diff(&mut self, path: String, before: Option<&[u8]>, after: Option<&[u8]>) {
        let is_large = before.iter().chain(&after).any(|it| it.len() > MAX_DIFFED_BYTES);
        let [old, new] = [before, after].map(|side| side.filter(|_| !is_large).map(decode_lossy));
        if is_large || old.iter().chain(&new).any(|text| text.contains('\0')) {
            let what = if is_large { "too large for a diff" } else { "not text" };
            let effect =
                after.map_or("is removed".to_owned(), |it| format!("gets {} bytes", it.len()));
            return self.details.push(format!("{path:?}, which is {what}, {effect}"));
        }
        self.changes.push(ProposedChange::new(path, old, new));
    }
}
