//! Implements undo and redo. The session logs are the only record of which turns are undone.

mod choice;
mod files;
mod span;

use std::cell::LazyCell;
use std::fmt::Display;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_fs::Folders;
use harness_jail_plan::{Host, join_truncated};
use harness_loop::{Event, Recorder};
use harness_session::{SessionError, StoredSession};
use harness_snapshots::{Author, Change, GitChanges, GitMode, GitOutcome, Project, Store, Version};
use serde::Serialize;

use self::choice::{Candidates, Choice};
use self::files::FilePlan;
pub use self::span::ChangesSince;
use super::turns::{self, Turn};
use super::{Sessions, open_tracker, snapshot_store};
use crate::heartbeat;
use crate::logging::{log_changes, log_git};
use crate::losses::MAX_NAMED;

/// The allowance for file timestamps that lag behind the clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
const QUOTED_TITLE_CHARS: usize = 60;
const UNDO_WITH_GIT: &str = "undo again with --git";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

/// What to undo or redo.
#[derive(Debug, Clone, Copy)]
pub struct RewindOptions {
    pub direction: Direction,
    /// Whether to do what can be done, where otherwise nothing is.
    pub partly: bool,
    /// Whether an undo also moves branches back to where they were before the turn.
    pub git: bool,
}

/// What an undo or a redo did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Reversal {
    /// The id of the session that the turn belongs to.
    pub session: String,
    /// The turn's number in that session, counted from 1.
    pub turn: u32,
    /// The start of the turn's message.
    pub task: String,
    /// The files that were `restored`, `removed` or `created`.
    pub changed: Vec<Affected>,
    /// The files that were left unchanged, each with the reason.
    pub left: Vec<Affected>,
    /// A sentence for each thing that was done to git's history.
    pub git: Vec<String>,
    /// What else the user should know, such as that the turn's commit stays.
    pub notes: Vec<String>,
}

/// A file in a [`Reversal`], with a note on what happened to it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Affected {
    /// The file's path, relative to the project if the file is inside it.
    pub path: String,
    /// What was done to it, or why nothing was.
    pub note: String,
}

/// Undoes and redoes the turns of one project. Its operations do blocking I/O.
#[derive(Debug, Clone)]
pub struct Rewinder {
    settings: Settings,
    folders: Arc<Folders>,
    store: Store,
}

impl Affected {
    pub(super) fn new(path: impl Display, note: impl Display) -> Self {
        Self { path: path.to_string(), note: note.to_string() }
    }
}

impl RewindOptions {
    pub fn undo(partly: bool) -> Self {
        Self { direction: Direction::Undo, partly, git: false }
    }

    pub fn redo(partly: bool) -> Self {
        Self { direction: Direction::Redo, partly, git: false }
    }

    /// Reads the flags of `/undo` or `/redo`.
    pub fn from_flags(direction: Direction, flags: &str) -> Self {
        let has = |flag| flags.split_whitespace().any(|word| word == flag);
        Self { direction, partly: has("--partly"), git: has("--git") }
    }

    fn git_mode(self) -> GitMode {
        match self.direction {
            Direction::Undo if self.git => GitMode::MoveBranches,
            Direction::Undo => GitMode::KeepCommits,
            Direction::Redo => GitMode::Redo,
        }
    }

    fn conflict_error(self, names: Vec<String>) -> Error {
        let (done, since) = match self.direction {
            Direction::Undo => ("undone", "that turn"),
            Direction::Redo => ("redone", "the undo"),
        };
        Error::failed(format_args!(
            "nothing is {done}, as it would overwrite what has changed since {since}: {}",
            join_truncated(names, MAX_NAMED)
        ))
        .with_hint(format_args!("With --partly, that stays as it is and the rest is {done}."))
    }
}

impl Sessions {
    /// Undoes the project's latest turn that has changes, or reverses the last undo. If the user has
    /// changed the same file, fails without changing anything, unless `partly` is set.
    pub fn rewind(&self, options: RewindOptions) -> Result<Reversal> {
        let rewinder = Rewinder::new(&self.settings, Arc::new(self.settings.open_folders()?));
        let project = rewinder.folders.project();
        let mut candidates = Candidates::default();
        for stored in self.of_project(project)? {
            // No turn of this session, or of the older ones, can be later.
            if candidates.last_kept().is_some_and(|time| stored.updated + CLOCK_SLACK < time) {
                break;
            }
            self.complete_log(&stored)?;
            candidates.add(&stored, turns::of(&stored)?);
        }
        let choice = candidates.choose(&rewinder, options)?;
        let recorder = lock_session(choice.session.clone(), project)?;
        let (events, reversal) = rewinder.rewind(choice, options, UNDO_WITH_GIT)?;
        events.iter().try_for_each(|event| recorder.emit(event))?;
        Ok(reversal)
    }

    pub(crate) fn complete_log_of(&self, id: &str) -> Result<()> {
        self.complete_log(&self.stored(id)?)
    }

    /// Completes the log of a turn that was killed. Fails if the turn is still running.
    pub(super) fn complete_log(&self, stored: &StoredSession) -> Result<()> {
        let Some(folder) = stored.project().filter(|_| stored.heartbeat_path().exists()) else {
            return Ok(());
        };
        let recorder = lock_session(stored.clone(), &folder)?;
        let settings = Settings { folder, ..self.settings.clone() };
        Rewinder::new(&settings, Arc::new(settings.open_folders()?)).complete_log(&recorder)
    }
}

impl Rewinder {
    pub fn new(settings: &Settings, folders: Arc<Folders>) -> Self {
        // A rewind writes even if tools may not.
        let settings = Settings { read_only: false, ..settings.clone() };
        Self { folders, store: snapshot_store(&settings), settings }
    }

    /// If the last turn was killed while it could change files, logs what it changed at the end.
    pub fn complete_log(&self, recorder: &Recorder) -> Result<()> {
        let stored = recorder.session().stored();
        let Ok(end) = heartbeat::end_of_writes(&stored.heartbeat_path()) else { return Ok(()) };
        let mut outcome = Ok(());
        if let Some(end) = end
            && let Some(turn @ Turn { snapshot: Some(tree), last_git_state, .. }) =
                turns::of(stored)?.pop()
        {
            let recovered = open_tracker(&self.settings, &self.folders).and_then(|mut tracker| {
                let changes =
                    tracker.recover(tree, &turn.scans, last_git_state, turn.span().start..end)?;
                Ok((changes, tracker.git_state()))
            });
            match recovered {
                Ok((changes, git_state)) => {
                    log_git(recorder, [last_git_state, git_state], Author::Turn)?;
                    log_changes(recorder, None, changes)?;
                }
                Err(error) => outcome = Err(error.into()),
            }
        }
        fs_err::remove_file(stored.heartbeat_path())?;
        outcome
    }

    /// Undoes or redoes a turn of a session that the caller has open. The caller must log the
    /// returned events.
    pub fn rewind_within(
        &self,
        stored: &StoredSession,
        options: RewindOptions,
    ) -> Result<(Vec<Event>, Reversal)> {
        let mut candidates = Candidates::default();
        candidates.add(stored, turns::as_last_reversed(stored)?);
        self.rewind(candidates.choose(self, options)?, options, UNDO_WITH_GIT)
    }

    /// If commits stay, the user is told to do `git_advice` to take them back.
    fn rewind(
        &self,
        choice: Choice,
        options: RewindOptions,
        git_advice: &str,
    ) -> Result<(Vec<Event>, Reversal)> {
        let turn = &choice.turn;
        let is_undo = options.direction == Direction::Undo;
        let _no_sweep = self.store.lock_shared()?;
        let git =
            GitChanges::of(&self.store, if is_undo { &turn.git_steps } else { &turn.git_undone })?;
        let project = Project::open(&self.folders, &self.store)?;
        let plan = FilePlan::new(self, &project, &choice, &git, options)?;
        if options.git_mode() == GitMode::MoveBranches && !options.partly {
            let conflicts = git.conflicts()?;
            if !conflicts.is_empty() {
                return Err(options.conflict_error(conflicts));
            }
        }

        // This can bring back settings that a tool wrote, which must not pass for the user's.
        let _write_windows = self.settings.open_write_windows(&self.folders)?;
        let mut notes = Vec::from_iter(describe_passed_over(&choice.passed_over));
        let unfinished = |error| {
            Error::from(error)
                .with_hint("Mend that and try again, which goes on from where this stopped.")
        };
        let changes = plan.apply(&project, &mut notes).map_err(unfinished)?;
        let GitOutcome { done, kept, warnings, step } = git
            .restore(self.folders.project(), options.git_mode(), &self.git_command())
            .map_err(unfinished)?;
        let is_blocked = !(plan.left.is_empty() && kept.is_empty() && warnings.is_empty());
        if is_undo && !options.partly && plan.is_empty() && done.is_empty() && is_blocked {
            return Err(nothing_undone(turn, &plan.left, &kept, &warnings));
        }

        notes.extend(warnings);
        notes.extend((!kept.is_empty()).then(|| {
            format!(
                "{} Commits, branches and stashes stay: to take them back too, {git_advice}.",
                first_few(&kept)
            )
        }));
        let has_replaced = changes.iter().any(replaces_content) || options.git && !done.is_empty();
        notes.extend(has_replaced.then(|| {
            let id = &choice.session.id;
            format!(
                "To get back what this removed or overwrote, run `harness sessions recover {id}`."
            )
        }));
        let reversal = Reversal {
            session: choice.session.id.clone(),
            turn: turn.number,
            task: turn.title.clone(),
            changed: describe_changes(&changes, options.direction),
            left: plan.left,
            git: done,
            notes,
        };

        let number = turn.number;
        let git_event = step.filter(|_| is_undo).map(|states| Event::GitRewound {
            turn: number,
            states,
            moved_branches: options.git,
        });
        let file_event = match options.direction {
            Direction::Undo => {
                turn.undone.is_none().then_some(Event::Undone { turn: number, changes })
            }
            Direction::Redo => Some(Event::Redone { turn: number, changes }),
        };
        Ok((file_event.into_iter().chain(git_event).collect(), reversal))
    }

    fn git_command(&self) -> impl Fn(&Path) -> Option<Command> {
        let host = LazyCell::new(|| Host::new(&self.settings.jail_spec(&self.folders)));
        move |folder| host.git_command(folder)
    }
}

pub(super) fn replaces_content(change: &Change) -> bool {
    matches!(change.before, Some(Version::File { .. } | Version::Link { .. }))
}

fn describe_changes(changes: &[Change], direction: Direction) -> Vec<Affected> {
    let note = |change: &Change| match (change.before, change.after) {
        (None, _) if direction == Direction::Redo => "created",
        (_, None) => "removed",
        _ => "restored",
    };
    let files = changes.iter().filter(|it| !it.is_of_folder());
    files.map(|it| Affected::new(&it.path, note(it))).collect()
}

fn describe_passed_over(titles: &[String]) -> Option<String> {
    let latest = quoted(titles.first()?);
    Some(match titles.len() {
        1 => format!("The turn after it, {latest}, changed nothing in the project."),
        count => {
            format!("The {count} turns after it, up to {latest}, changed nothing in the project.")
        }
    })
}

/// The error for a turn whose changes all stay. Going on to an earlier turn must be the user's choice.
fn nothing_undone(turn: &Turn, left: &[Affected], kept: &[String], warnings: &[String]) -> Error {
    let mut error = Error::failed(format_args!(
        "nothing is undone, as undo cannot take back the changes of turn {}, {}",
        turn.number,
        quoted(&turn.title)
    ));
    if !left.is_empty() {
        let names = left.iter().map(|it| format!("{} ({})", it.path, it.note)).collect();
        error = error.with_hint(format_args!("Not covered: {}.", join_truncated(names, MAX_NAMED)));
    }
    error = warnings.iter().take(MAX_NAMED).fold(error, Error::with_hint);
    if !kept.is_empty() {
        error =
            error.with_hint(format_args!("{} With --git, undo takes that back.", first_few(kept)));
    }
    error.with_hint(
        "With --partly, that turn counts as undone, and the next undo goes on to the one before.",
    )
}

fn first_few(sentences: &[String]) -> String {
    let (first, rest) = sentences.split_at(sentences.len().min(MAX_NAMED));
    let more = (!rest.is_empty()).then(|| format!(" It changed {} more.", rest.len()));
    first.join(" ") + &more.unwrap_or_default()
}

fn quoted(title: &str) -> String {
    let start: String = title.chars().take(QUOTED_TITLE_CHARS).collect();
    format!("{:?}", if start == title { start } else { start + "…" })
}

fn lock_session(stored: StoredSession, project: &Path) -> Result<Recorder> {
    match Recorder::resume(stored, project, Arc::new(|_| {})) {
        Err(SessionError::Busy(id)) => {
            Err(Error::failed(format_args!("the session {id} is open in another process"))
                .with_hint("Use /undo and /redo there, or wait for it to end."))
        }
        opened => Ok(opened?.0),
    }
}
