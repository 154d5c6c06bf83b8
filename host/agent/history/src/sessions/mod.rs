//! Stored conversations: finding, exporting, replaying, undoing and removing them.

mod atif;
mod audit;
mod fork;
mod markdown;
mod prune;
mod recover;
mod replay;
mod replay_project;
mod rewind;
mod search;
mod trace;
mod trace_folder;
mod turns;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_fs::Folders;
use harness_jail_plan::outside_git_folders;
use harness_loop::{Event, Record, Status};
use harness_session::StoredSession;
pub use harness_snapshots::Patch;
use harness_snapshots::{Change, Limits, NetChanges, OutsideGit, Store, Tracker};
use harness_tool::Content;
use jiff::Timestamp;
use serde::Serialize;

pub use self::audit::{Audit, PackageAudit};
pub use self::prune::Pruned;
pub use self::replay::{Difference, Replay};
pub use self::rewind::{Affected, ChangesSince, Direction, Reversal, RewindOptions, Rewinder};
pub use self::trace::termination;
pub use self::trace_folder::Traces;

const TITLE_CHARS: usize = 200;

/// The user's stored conversations, as seen from one project. Methods that take a session id also
/// accept a prefix or a suffix of it, or the session's name.
#[derive(Debug, Clone)]
pub struct Sessions {
    settings: Settings,
    root: PathBuf,
}

/// A summary of a stored conversation.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SessionInfo {
    /// The session's id.
    pub id: String,
    /// The folder of the session's project.
    pub folder: PathBuf,
    /// Whether the session belongs to the current project.
    pub is_here: bool,
    /// When the session was last written to.
    pub updated: Timestamp,
    /// The start of its first message, on one line.
    pub title: String,
    /// The name that the user gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The id of the session that it was forked from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<String>,
    /// In the result of a search, a passage that matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    /// How many turns it has.
    pub turns: u32,
    /// The status of the last turn, or `None` if that turn is still running or was killed.
    pub status: Option<Status>,
    /// The error, if the session's log cannot be read to the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// Something that the user sent.
#[derive(Debug)]
pub enum Typed {
    Message(String),
    /// A shell command of their own.
    Command(String),
}

impl Sessions {
    /// Creates a handle without reading any session. All that it returns has the known secrets masked.
    pub fn new(settings: &Settings) -> Self {
        settings.register_secrets();
        Self { root: settings.home.sessions(), settings: settings.clone() }
    }

    /// Lists the current project's sessions and then the others, each group newest first. Logs are
    /// read lazily. Sessions of `harness call`, which have no turn, are omitted.
    pub fn list(&self) -> Result<impl Iterator<Item = SessionInfo> + use<>> {
        let all = StoredSession::all(&self.root)?;
        let project = self.project()?;
        let among = move |is_here: bool| {
            let all = all.clone().into_iter();
            let project = project.clone();
            all.filter_map(move |stored| {
                let folder = stored.project().unwrap_or_default();
                ((folder == project) == is_here).then(|| info(stored, folder, is_here))
            })
        };
        Ok(among(true).chain(among(false)).filter(|it| it.turns > 0 || it.problem.is_some()))
    }

    /// Returns the session with this id, or the current project's latest if `id` is `None`. Fails
    /// if there is no such session.
    pub fn find(&self, id: Option<&str>) -> Result<SessionInfo> {
        let Some(id) = id else {
            let project = self.project()?;
            return self.list()?.next().filter(|it| it.is_here).ok_or_else(|| {
                Error::usage(format_args!("there is no conversation in {} yet", project.display()))
                    .with_hint("Start one, or name another: `harness sessions list` shows all.")
            });
        };
        self.info_of(self.stored(id)?)
    }

    /// Returns every record in the session's log.
    pub fn records(&self, id: &str) -> Result<impl Iterator<Item = Result<Record>> + use<>> {
        Ok(harness_loop::records(&self.stored_with_secrets(id)?, &[])?.map(|record| Ok(record?)))
    }

    /// Returns the session's net changes as one patch. Changes that were undone are excluded.
    pub fn patch(&self, id: &str) -> Result<Patch> {
        let (changes, notes) = self.changes(id)?;
        let mut patch = self.patch_of(&changes)?;
        patch.notes.extend(notes);
        self.stored_with_secrets(id)?;
        let secrets = harness_secrets::known();
        if let Some(name) = secrets.name_in(&patch.text) {
            patch.notes.push(format!("the secret {name} is masked in it, so it may not apply"));
            patch.text = secrets.mask(&patch.text).into_owned();
        }
        Ok(patch)
    }

    /// Returns the session's net changes, and a note for each way in which they may differ from
    /// what the session itself did.
    pub fn changes(&self, id: &str) -> Result<(Vec<Change>, Vec<String>)> {
        let stored = self.stored(id)?;
        let mut net = NetChanges::default();
        let mut mixed = BTreeSet::new();
        let unfinished = self
            .complete_log(&stored)
            .err()
            .map(|error| format!("the end of the last turn may be missing: {}", error.message()));
        let mut listed = turns::ListedChanges::default();
        let events = ["backed_up", "files_changed", "undone", "redone"];
        for record in harness_loop::records(&stored, &events)? {
            let changes = listed.of(&record?.event);
            let kept = changes.iter().filter(|it| it.unkept().is_none());
            mixed.extend(kept.filter(|it| net.has_gap_before(it)).map(|it| it.path.clone()));
            net.add(changes);
        }
        let mixed = (mixed.iter())
            .map(|path| format!("{path} also has what was changed between turns or calls"));
        Ok((net.iter().cloned().collect(), mixed.chain(unfinished).collect()))
    }

    /// Formats the changes from an event as a patch. Fails if a file's stored copy is gone.
    pub fn patch_of(&self, changes: &[Change]) -> Result<Patch> {
        Ok(snapshot_store(&self.settings).patch(changes)?)
    }

    /// Returns a file's text before and after a change, with `None` for a side on which the file
    /// did not exist. Returns `None` if the file is not UTF-8 text or has no stored copy.
    pub fn texts_of(&self, change: &Change) -> Option<[Option<String>; 2]> {
        snapshot_store(&self.settings).texts(change)
    }

    /// Returns the message that began each turn, without its attachments.
    pub fn messages(&self, id: &str) -> Result<Vec<String>> {
        Ok(self.turn_messages(id)?.iter().filter_map(|content| first_text(content)).collect())
    }

    /// Returns the message that began each turn, with its attachments.
    pub fn turn_messages(&self, id: &str) -> Result<Vec<Vec<Content>>> {
        let mut messages = Vec::new();
        for record in harness_loop::records(&self.stored(id)?, &["turn_started"])? {
            if let Record { agent: None, event: Event::TurnStarted { content, .. }, .. } = record? {
                messages.push(content);
            }
        }
        Ok(messages)
    }

    /// Returns all that the user sent, in order: messages, also those within a turn, and commands.
    pub fn typed(&self, id: &str) -> Result<Vec<Typed>> {
        let events = ["turn_started", "interjected", "user_command"];
        let mut typed = Vec::new();
        for record in harness_loop::records(&self.stored(id)?, &events)? {
            let Record { agent: None, event, .. } = record? else { continue };
            typed.extend(match event {
                Event::UserCommand { command, .. } => Some(Typed::Command(command)),
                Event::TurnStarted { content, .. } | Event::Interjected { content } => {
                    first_text(&content).map(Typed::Message)
                }
                _ => None,
            });
        }
        Ok(typed)
    }

    fn info_of(&self, stored: StoredSession) -> Result<SessionInfo> {
        let folder = stored.project().unwrap_or_default();
        let is_here = folder == self.project()?;
        Ok(info(stored, folder, is_here))
    }

    fn stored(&self, id: &str) -> Result<StoredSession> {
        Ok(StoredSession::find(&self.root, id)?)
    }

    /// Like [`Self::stored`], and has the secrets that the session had masked from now on.
    fn stored_with_secrets(&self, id: &str) -> Result<StoredSession> {
        let stored = self.stored(id)?;
        harness_runtime::register_secrets_of(&stored, &self.settings)?;
        Ok(stored)
    }

    fn project(&self) -> Result<PathBuf> {
        Ok(self.settings.open_folders()?.project().to_owned())
    }

    /// Lists a project's sessions, newest first.
    fn of_project<'a>(
        &self,
        project: &'a Path,
    ) -> Result<impl Iterator<Item = StoredSession> + use<'a>> {
        Ok(StoredSession::all(&self.root)?
            .into_iter()
            .filter(move |it| it.project().as_deref() == Some(project)))
    }
}

pub(crate) fn snapshot_store(settings: &Settings) -> Store {
    Store::new(settings.home.snapshots())
}

pub(crate) fn open_tracker(settings: &Settings, folders: &Arc<Folders>) -> io::Result<Tracker> {
    let limits = Limits {
        bytes: u64::from(settings.max_snapshot_mib) << 20,
        file_bytes: u64::from(settings.max_snapshot_file_mib) << 20,
    };
    let outside_git = outside_git_folders(&settings.jail_spec(folders));
    let tracker = Tracker::open(Arc::clone(folders), snapshot_store(settings), limits)?;
    Ok(tracker.with_outside_git(outside_git.map(|[shared, own]| OutsideGit { shared, own })))
}

fn info(stored: StoredSession, folder: PathBuf, is_here: bool) -> SessionInfo {
    let mut info = SessionInfo {
        updated: stored.updated,
        id: stored.id.clone(),
        title: String::new(),
        name: stored.name(),
        forked_from: None,
        excerpt: None,
        turns: 0,
        status: None,
        problem: None,
        folder,
        is_here,
    };
    let mut read = || {
        for record in harness_loop::records(&stored, &["turn_started", "turn_result", "forked"])? {
            match record? {
                Record { agent: None, event: Event::TurnStarted { content, .. }, .. } => {
                    if info.turns == 0 {
                        info.title = title(&content);
                    }
                    (info.turns, info.status) = (info.turns + 1, None);
                }
                Record { agent: None, event: Event::TurnResult(result), .. } => {
                    info.status = Some(result.status)
                }
                Record { event: Event::Forked { from, .. }, .. } => info.forked_from = Some(from),
                _ => {}
            }
        }
        Ok::<_, Error>(())
    };
    let problem = read().err().map(|error| error.to_string());
    SessionInfo { problem, ..info }
}

fn text_of(content: &[Content]) -> String {
    content.iter().map(|it| it.as_text().unwrap_or("[a picture]")).collect::<Vec<_>>().join("\n")
}

fn first_text(content: &[Content]) -> Option<String> {
    content.iter().find_map(Content::as_text).map(str::to_owned)
}

fn title(message: &[Content]) -> String {
    let words = message.iter().find_map(Content::as_text).unwrap_or_default().split_whitespace();
    on_one_line(words, TITLE_CHARS)
}

fn on_one_line<'a>(words: impl Iterator<Item = &'a str>, max_chars: usize) -> String {
    words.flat_map(|word| " ".chars().chain(word.chars())).skip(1).take(max_chars).collect()
}
