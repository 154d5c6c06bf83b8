//! Sums up what a turn did to the project. It is made from the logged events alone, so the model has
//! no say in it.

use std::collections::{BTreeMap, BTreeSet};

use harness_snapshots::{Change, FilePath, NetChanges, Unkept};
use serde::{Deserialize, Serialize};

use crate::Event;

const MAX_FILES_LISTED: usize = 100;

/// The files that a turn changed, and the last command that it ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The first 100 changed files, with the ignored ones last. Folders that a build makes again, such
    /// as `node_modules`, are left out.
    pub files: Vec<ChangedFile>,
    /// How many files changed, including those that are not listed.
    pub file_count: usize,
    /// This is `None` if the turn ran no command.
    pub last_command: Option<CommandRun>,
    /// The first 100 files that the turn changed after its last command, or that another agent changed
    /// while that ran.
    pub changed_after_command: Vec<String>,
}

/// A file in a [`Receipt`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    pub path: String,
    pub change: FileEffect,
    /// Whether the project's ignore rules cover it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
}

/// What became of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileEffect {
    Added,
    Modified,
    Removed,
}

/// A command that a turn started, as the jail reports it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandRun {
    /// The id of its process.
    pub process: String,
    pub command: String,
    /// `exited`, `running`, `cancelled` or `timeout`.
    pub state: String,
    /// This is `None` unless the command exited by itself.
    pub exit_code: Option<i32>,
}

/// Follows the events of one turn, whichever agent they are from.
#[derive(Debug, Default)]
pub(crate) struct ReceiptBuilder {
    changes: NetChanges,
    last_command: Option<CommandRun>,
    changed_after_command: BTreeSet<FilePath>,
    /// For each agent, what the others have changed since its last reply. A command that the reply
    /// started may not have seen those changes.
    changed_by_others: BTreeMap<Option<String>, BTreeSet<FilePath>>,
}

impl CommandRun {
    pub fn new(process: String, command: String, state: &str, exit_code: Option<i32>) -> Self {
        Self { process, command, state: state.to_owned(), exit_code }
    }
}

impl ReceiptBuilder {
    pub(crate) fn apply(&mut self, sub_agent: Option<&str>, event: &Event) {
        let agent = || sub_agent.map(str::to_owned);
        match event {
            Event::Reply(_) => _ = self.changed_by_others.insert(agent(), BTreeSet::new()),
            Event::FilesChanged { changes, .. } => {
                let files = changes.iter().filter(is_listed);
                let paths = files.clone().map(|it| it.path.clone());
                if self.last_command.is_some() {
                    self.changed_after_command.extend(paths.clone());
                }
                let others =
                    self.changed_by_others.iter_mut().filter(|(it, _)| it.as_deref() != sub_agent);
                others.for_each(|(_, changed)| changed.extend(paths.clone()));
                self.changes.add(files.cloned());
            }
            Event::CommandRan(run) => {
                // A background command is logged again when it has ended.
                let earlier = self.last_command.replace(run.clone());
                if earlier.is_none_or(|it| it.process != run.process) {
                    self.changed_after_command =
                        self.changed_by_others.get(&agent()).cloned().unwrap_or_default();
                }
            }
            _ => {}
        }
    }

    /// Returns `None` if the turn left every file as it was.
    pub(crate) fn finish(self) -> Option<Receipt> {
        let mut files: Vec<_> = self.changes.iter().map(changed_file).collect();
        files.sort_by_key(|it| it.ignored);
        let file_count = files.len();
        files.truncate(MAX_FILES_LISTED);
        let after = self.changed_after_command.iter().take(MAX_FILES_LISTED);
        (file_count > 0).then(|| Receipt {
            files,
            file_count,
            last_command: self.last_command,
            changed_after_command: after.map(ToString::to_string).collect(),
        })
    }
}

fn is_listed(change: &&Change) -> bool {
    !change.is_of_folder() && change.unkept() != Some(Unkept::Rebuildable)
}

fn changed_file(change: &Change) -> ChangedFile {
    ChangedFile {
        path: change.path.to_string(),
        change: match (change.before, change.after) {
            (_, None) => FileEffect::Removed,
            (None, _) => FileEffect::Added,
            _ => FileEffect::Modified,
        },
        ignored: change.unkept() == Some(Unkept::Ignored),
    }
}
