//! `harness undo` and `harness redo`.

use harness_base::Result;
use harness_config::{Options, Settings};
use harness_history::{Affected, Reversal, Sessions};

use crate::arguments::Rewind;
use crate::terminal::{self, pluralize};

const LISTED_AT_MOST: usize = 50;

#[derive(Clone, Copy)]
pub struct Direction {
    act: fn(&Sessions, bool) -> Result<Reversal>,
    done: &'static str,
}

pub const UNDO: Direction = Direction { act: Sessions::undo, done: "Undid" };
pub const REDO: Direction = Direction { act: Sessions::redo, done: "Redid" };

pub fn rewind(Rewind { partly, scope }: Rewind, direction: Direction) -> Result<()> {
    let sessions = Sessions::new(&Settings::load(scope.project.add_to(Options::default()))?);
    let reversal = (direction.act)(&sessions, partly)?;
    if scope.format.json { Ok(terminal::json(&reversal)?) } else { show(&reversal, direction) }
}

fn show(
    Reversal { session, turn, task, changed, left, .. }: &Reversal,
    direction: Direction,
) -> Result<()> {
    let files = pluralize(changed.len() as u64, "file");
    terminal::note(&format!(
        "{} turn {turn} of {session}, \"{}\": {files}.",
        direction.done,
        terminal::excerpt(task, 60)
    ));
    let rest = |all: &[Affected]| {
        (all.len() > LISTED_AT_MOST).then(|| format!("{} more", all.len() - LISTED_AT_MOST))
    };
    let rows = changed.iter().take(LISTED_AT_MOST).map(|it| [it.note.clone(), it.path.clone()]);
    terminal::table(rows.chain(rest(changed).map(|rest| ["and".to_owned(), rest])))?;
    if !left.is_empty() {
        let lines = left.iter().take(LISTED_AT_MOST).map(|it| format!("{} ({})", it.path, it.note));
        terminal::warning(&format!(
            "these are not covered, and stay as they are now:\n{}",
            lines.chain(rest(left)).collect::<Vec<_>>().join("\n")
        ));
    }
    Ok(())
}
