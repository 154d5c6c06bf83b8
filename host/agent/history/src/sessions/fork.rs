//! Branches a conversation off at one of its turns.

use harness_base::{Error, Result};
use harness_loop::Event;
use harness_session::LogLine;

use super::{SessionInfo, Sessions};

const EVENTS: [&str; 4] = ["turn_started", "undone", "redone", "git_rewound"];

impl Sessions {
    /// Creates a session with the first `turns` turns of another, or with all of them. Neither the
    /// original nor the project's files change. A turn that is still changing files is left out, as undo
    /// could mistake its copy for the whole. Fails if the original has no such turn.
    pub fn fork(&self, id: &str, turns: Option<u32>) -> Result<SessionInfo> {
        let stored = self.stored(id)?;
        let SessionInfo { turns: all, status, .. } = self.info_of(stored.clone())?;
        let unfinished = self.complete_log(&stored).err().filter(|_| status.is_none());
        let turns = turns.unwrap_or(all - u32::from(unfinished.is_some() && all > 1));
        if !(1..=all).contains(&turns) {
            return Err(no_such_turn(turns, all));
        } else if let Some(error) = unfinished.filter(|_| turns == all) {
            return Err(
                error.context(format_args!("turn {all} has not ended, so it cannot be forked"))
            );
        }

        let mut started = 0;
        let keeps = |line: Option<LogLine<Event>>| match line.map(|it| (it.event, it.agent)) {
            Some((Event::TurnStarted { .. }, None)) => {
                started += 1;
                started <= turns
            }
            // Whenever it happened, an undo of a kept turn says how the files are now.
            Some((Event::Undone { turn, .. } | Event::Redone { turn, .. }, _))
            | Some((Event::GitRewound { turn, .. }, _)) => turn <= turns,
            _ => started <= turns,
        };
        let last = Event::Forked { from: stored.id.clone(), turns };
        self.info_of(stored.fork(&EVENTS, keeps, last)?)
    }

    /// Like [`Self::fork`], and gives the fork a name unless `name` is empty. If it cannot have that
    /// name, no fork is made.
    pub fn fork_named(&self, id: &str, turns: Option<u32>, name: &str) -> Result<SessionInfo> {
        let name = self.check_name(name, None)?;
        let fork = self.fork(id, turns)?;
        if name.is_empty() { Ok(fork) } else { self.rename(&fork.id, &name) }
    }
}

pub(super) fn no_such_turn(turn: u32, all: u32) -> Error {
    Error::usage(format_args!("the conversation has no turn {turn}")).with_hint(match all {
        0 => "Send a message first.".to_owned(),
        1 => "It has only turn 1.".to_owned(),
        all => format!("Name one from 1 to {all}."),
    })
}
