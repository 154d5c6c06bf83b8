//! The argument of `/rewind`.

use harness_base::{Error, Result};
use harness_history::{Direction, RewindOptions};

pub(crate) const USAGE: &str = "TURN [both|conversation|files] [--git] [--partly]";

/// What a rewind takes back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Both,
    Conversation,
    Files,
}

#[derive(Debug)]
pub(crate) struct RewindRequest {
    /// The first turn to take back, counted from 1.
    pub(crate) turn: u32,
    /// This is `None` if the user has yet to choose.
    pub(crate) scope: Option<Scope>,
    pub(crate) options: RewindOptions,
}

impl RewindRequest {
    /// Fails unless `argument` names one of the conversation's `turns` turns, and known words after it.
    pub(crate) fn parse(argument: &str, turns: u32) -> Result<Self> {
        let not_understood = |word: &str| {
            let word = harness_display::excerpt(word, 40);
            Error::usage(format_args!("{word:?} is not understood, so nothing is rewound"))
                .with_hint(format_args!("/rewind alone lists the messages. It also takes {USAGE}."))
        };
        let mut words = argument.split_whitespace();
        let first = words.next().unwrap_or_default();
        let turn = first.parse().map_err(|_| not_understood(first))?;
        if !(1..=turns).contains(&turn) {
            return Err(Error::usage(format_args!("this conversation has no turn {turn}"))
                .with_hint("/rewind alone lists the messages."));
        }
        let mut scope = None;
        for word in words.filter(|it| !["--git", "--partly"].contains(it)) {
            scope = Some(match (word, scope) {
                ("both", None) => Scope::Both,
                ("conversation", None) => Scope::Conversation,
                ("files", None) => Scope::Files,
                _ => return Err(not_understood(word)),
            });
        }
        Ok(Self { turn, scope, options: RewindOptions::from_flags(Direction::Undo, argument) })
    }
}
