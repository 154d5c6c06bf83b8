//! `harness undo`, `harness redo` and `harness sessions recover`.

use std::path::Path;

use harness_base::{Error, Result};
use harness_config::{Options, Settings};
use harness_history::{Affected, Direction, Reversal, RewindOptions, Sessions};

use crate::arguments::{Rewind, Scope};
use crate::terminal::{self, pluralize};

const LISTED_AT_MOST: usize = 50;

pub fn rewind(Rewind { partly, scope }: Rewind, direction: Direction, git: bool) -> Result<()> {
    let sessions = Sessions::new(&Settings::load(scope.project.add_to(Options::default()))?);
    let reversal = sessions.rewind(RewindOptions { direction, partly, git })?;
    if scope.format.json { Ok(terminal::json(&reversal)?) } else { show(&reversal, direction) }
}

pub fn recover(id: Option<&str>, folder: &Path, Scope { project, format }: Scope) -> Result<()> {
    let sessions = Sessions::new(&Settings::load(project.add_to(Options::default()))?);
    let files = sessions.recover(&sessions.find(id)?.id, folder)?;
    let (written, failed): (Vec<_>, Vec<_>) =
        files.iter().partition(|it| it.note == Sessions::RECOVERED);
    if format.json {
        terminal::json(&files)?;
    } else if files.is_empty() {
        terminal::note("No undo or redo of that session has removed or overwritten a file.");
    } else {
        written.iter().try_for_each(|it| terminal::data(&it.path))?;
    }
    let reasons: Vec<_> = failed.iter().map(|it| it.note.clone()).collect();
    match reasons.is_empty() {
        true => Ok(()),
        false => {
            Err(Error::failed(format_args!("not all is recovered:\n{}", first_lines(reasons))))
        }
    }
}

fn show(reversal: &Reversal, direction: Direction) -> Result<()> {
    let Reversal { session, turn, task, changed, left, git, notes, .. } = reversal;
    let done = if direction == Direction::Undo { "Undid" } else { "Redid" };
    let what = match (changed.len() as u64, git.is_empty()) {
        (0, false) => "git's history".to_owned(),
        (files, false) => format!("{}, and git's history", pluralize(files, "file")),
        (files, true) => pluralize(files, "file"),
    };
    let task = terminal::excerpt(task, 60);
    terminal::note(&format!("{done} turn {turn} of {session}, \"{task}\": {what}."));
    let rows = changed.iter().take(LISTED_AT_MOST).map(|it| [it.note.clone(), it.path.clone()]);
    terminal::table(rows.chain(rest(changed.len()).map(|rest| ["and".to_owned(), rest])))?;
    if !git.is_empty() {
        terminal::note(&first_lines(git.clone()));
    }
    if !left.is_empty() {
        let line = |Affected { path, note, .. }: &Affected| format!("{path} ({note})");
        let lines = first_lines(left.iter().map(line).collect());
        terminal::warning(&format!("these stay as they are now:\n{lines}"));
    }
    if !notes.is_empty() {
        terminal::note(&first_lines(notes.clone()));
    }
    Ok(())
}

fn first_lines(lines: Vec<String>) -> String {
    let rest = rest(lines.len());
    lines.into_iter().take(LISTED_AT_MOST).chain(rest).collect::<Vec<_>>().join("\n")
}

fn rest(count: usize) -> Option<String> {
    (count > LISTED_AT_MOST).then(|| format!("{} more", count - LISTED_AT_MOST))
}
