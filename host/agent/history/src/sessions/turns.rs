//! Reads from a session's log what each turn did to the project.

use harness_base::Result;
use harness_fs::Digest;
use harness_loop::{Event, Record};
use harness_session::StoredSession;
use harness_snapshots::{Change, NetChanges};
use jiff::Timestamp;

#[derive(Debug)]
pub(super) struct Turn {
    /// The turn's number, counted from 1.
    pub(super) number: u32,
    pub(super) title: String,
    /// The snapshot that was taken before the turn's first write.
    pub(super) snapshot: Option<Digest>,
    pub(super) changes: NetChanges,
    /// When the snapshot was taken, or when the turn started if it has none.
    pub(super) time: Timestamp,
    /// If the turn is currently undone, the time of the undo and the changes that the undo made.
    pub(super) undone: Option<(Timestamp, Vec<Change>)>,
}

pub(super) fn of(stored: &StoredSession) -> Result<Vec<Turn>> {
    let mut turns = Vec::<Turn>::new();
    for record in harness_loop::records(
        stored,
        &["turn_started", "snapshot", "files_changed", "undone", "redone"],
    )? {
        let Record { agent, time, event, .. } = record?;
        let mut set_undone = |number: u32, undone| {
            turns
                .iter_mut()
                .filter(|turn| turn.number == number)
                .zip([undone])
                .for_each(|(turn, it)| turn.undone = it);
        };
        match event {
            Event::Undone { turn, changes } => set_undone(turn, Some((time, changes))),
            Event::Redone { turn, .. } => set_undone(turn, None),
            Event::TurnStarted { content, .. } if agent.is_none() => turns.push(Turn {
                number: turns.len() as u32 + 1,
                title: super::title(&content),
                snapshot: None,
                changes: NetChanges::default(),
                undone: None,
                time,
            }),
            event => match (event, turns.last_mut()) {
                (Event::Snapshot { tree }, Some(turn)) => {
                    (turn.snapshot, turn.time) = (Some(tree), time)
                }
                (Event::FilesChanged { changes, .. }, Some(turn)) => turn.changes.add(changes),
                _ => {}
            },
        }
    }
    Ok(turns)
}
