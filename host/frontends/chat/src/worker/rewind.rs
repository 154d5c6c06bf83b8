//! The commands that go back or branch off: `/undo`, `/redo`, `/rewind` and `/fork`.
//!
//! A rewind never shortens a session. It goes on in a fork, so all that it takes back stays on disk.

use harness_base::{Error, Result, blocking};
use harness_display::{ChangedNames, excerpt};
use harness_history::{ChangesSince, Direction, Reversal, RewindOptions};
use tokio_util::sync::CancellationToken;

use super::conversation::Conversation;
use super::opening::Restores;
use crate::asking::Choice;
use crate::rewind_request::{RewindRequest, Scope};
use crate::{Entry, Message};

const FILES_KEPT: &str = include_str!("../../prompts/files-kept.md");
/// The most files to list of those that an undo or redo left unchanged.
const MAX_LISTED_FILES: usize = 50;
const QUOTED_CHARS: usize = 100;

impl Conversation {
    pub(super) async fn undo_or_redo(
        &mut self,
        direction: Direction,
        flags: &str,
        cancel: &CancellationToken,
    ) -> Result<()> {
        self.session_id().map_err(|error| {
            error.with_hint("`harness undo` takes back one of an earlier conversation.")
        })?;
        self.refresh_project()?;
        let options = RewindOptions::from_flags(direction, flags);
        let reversal = self.agent(cancel).await?.rewind(options).await?;
        remarks_on(&[reversal]).into_iter().for_each(|entry| self.shared.push_entry(entry));
        Ok(())
    }

    pub(super) async fn fork(&mut self, name: &str, cancel: &CancellationToken) -> Result<()> {
        let original = self.session_id()?;
        self.go_on_in_fork(&original, None, name.to_owned(), cancel).await?;
        self.shared.push_entry(Entry::info(format_args!(
            "This is a fork, and works on the same files. The original stays as it was: /resume {original}"
        )));
        Ok(())
    }

    pub(super) async fn rewind(
        &mut self,
        command: &Message,
        argument: &str,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let original = self.session_id()?;
        let turns = self.shared.lock().transcript.turns;
        let RewindRequest { turn, scope, options } = RewindRequest::parse(argument, turns)?;
        self.refresh_project()?;
        let (sessions, id) = (self.shared.sessions(), original.clone());
        let (changes, mut messages) = blocking(move || {
            Ok((sessions.changes_since(&id, turn)?, sessions.turn_messages(&id)?))
        })
        .await?;
        let message = Message::of_turn(&messages.swap_remove(turn as usize - 1), &command.sender);
        let Some(scope) = scope else {
            self.offer_scopes(command, turn, &message, &changes);
            return Ok(());
        };

        let mut reversals = Vec::new();
        if scope != Scope::Conversation {
            let undone = self.agent(cancel).await?.undo_since(turn, options).await;
            reversals = undone.map_err(|error| {
                error.with_hint(format_args!("For example: /rewind {turn} both --partly"))
            })?;
        }
        if scope != Scope::Files {
            self.go_back_to(&original, turn, cancel).await?;
        }
        if scope == Scope::Conversation && turn > 1 && !changes.files.is_empty() {
            let news =
                FILES_KEPT.trim_end().replace("{files}", &name_files(&changes.files, &changes));
            self.agent(cancel).await?.tell(news)?;
        }

        let summary = Entry::info(describe_rewind(
            turn,
            scope,
            &name_files(&paths_of(&reversals), &changes),
            &original,
        ));
        self.shared.change(|state| {
            let entries = std::iter::once(summary).chain(remarks_on(&reversals));
            entries.for_each(|entry| _ = state.view.push(entry));
            state.view.unsent.insert(0, message);
        });
        Ok(())
    }

    fn offer_scopes(
        &self,
        command: &Message,
        turn: u32,
        message: &Message,
        changes: &ChangesSince,
    ) {
        let choice = |label: &str, words: &str| Choice {
            sends: Some(Message {
                text: format!("{} {words}", command.text.trim()),
                ..command.clone()
            }),
            ..Choice::declining(label)
        };
        let has_files = !changes.files.is_empty();
        let choices = [
            has_files.then(|| choice("The conversation and the files", "both")),
            Some(choice("Only the conversation", "conversation")),
            has_files.then(|| choice("Only the files", "files")),
            changes
                .has_commits
                .then(|| choice("The conversation, the files and the commits", "both --git")),
            Some(Choice::declining("Nothing")),
        ];
        let question = format!("What goes back to before turn {turn}?");
        let details = vec![
            format!("Your message: {}", excerpt(&message.text, QUOTED_CHARS)),
            format!("Changed since: {}", name_files(&changes.files, changes)),
        ];
        let choices = choices.into_iter().flatten().collect();
        self.shared.change(|state| state.offer(&question, details, choices));
    }

    /// Goes on with the turns before `turn`, under the name that the conversation has. With no such turn
    /// there is no session yet that could keep the name, so it stays with the original.
    async fn go_back_to(
        &mut self,
        original: &str,
        turn: u32,
        cancel: &CancellationToken,
    ) -> Result<()> {
        if turn == 1 {
            return self.switch_to(self.shared.project(), None, Restores::NOTHING, cancel).await;
        }
        let name = self.shared.lock().view.status.name.clone();
        self.go_on_in_fork(original, Some(turn - 1), String::new(), cancel).await?;
        if let Some(name) = name {
            self.shared.sessions().rename(original, "")?;
            self.shared.rename(&name)?;
        }
        Ok(())
    }

    async fn go_on_in_fork(
        &mut self,
        original: &str,
        turns: Option<u32>,
        name: String,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let project = self.refresh_project()?;
        let (sessions, original) = (self.shared.sessions(), original.to_owned());
        let fork = blocking(move || sessions.fork_named(&original, turns, &name));
        self.switch_to(project, Some(&fork.await?.id), Restores::NOTHING, cancel).await
    }

    fn session_id(&self) -> Result<String> {
        let id = self.shared.lock().view.status.session.clone();
        id.ok_or_else(|| Error::failed("this conversation has no turn yet"))
    }
}

fn paths_of(reversals: &[Reversal]) -> Vec<String> {
    let mut paths: Vec<_> =
        reversals.iter().flat_map(|it| &it.changed).map(|it| it.path.clone()).collect();
    paths.sort();
    paths.dedup();
    paths
}

fn name_files(paths: &[String], changes: &ChangesSince) -> String {
    let (ignored, plain) = paths.iter().cloned().partition(|it| changes.ignored.contains(it));
    ChangedNames::new(plain, ignored).to_string()
}

fn describe_rewind(turn: u32, scope: Scope, files: &str, original: &str) -> String {
    let way_back = format!("What came after it is kept: /resume {original}");
    match scope {
        Scope::Both => format!("Rewound to before turn {turn}, with {files}. {way_back}"),
        Scope::Conversation => {
            format!("Rewound only the conversation to before turn {turn}. {way_back}")
        }
        Scope::Files => format!("Rewound {files} to before turn {turn}. The conversation stays."),
    }
}

/// Returns the entries for what the user should know beyond the files that were changed.
fn remarks_on(reversals: &[Reversal]) -> Vec<Entry> {
    let mut sentences = Vec::new();
    for Reversal { git, notes, .. } in reversals {
        for sentence in git.iter().take(MAX_LISTED_FILES).chain(notes.iter().take(MAX_LISTED_FILES))
        {
            if !sentences.contains(&sentence) {
                sentences.push(sentence);
            }
        }
    }
    let mut left = reversals.iter().flat_map(|it| &it.left);
    let listed = left.by_ref().take(MAX_LISTED_FILES);
    let mut rows: Vec<_> = listed.map(|it| [it.path.clone(), it.note.clone()]).collect();
    if let more @ 1.. = left.count() {
        rows.push([format!("{more} more"), String::new()]);
    }
    let title = "These stay as they are now".to_owned();
    let report = (!rows.is_empty()).then_some(Entry::Report { title, rows });
    sentences.into_iter().map(Entry::info).chain(report).collect()
}
