//! A question that waits for the user, and how to read what they type as its answer.

use harness_base::{Error, Result};
use serde::Serialize;

/// Someone who types one of these means to allow, and must not be taken to give a reason against.
const WORDS_OF_CONSENT: [&str; 7] = ["y", "yes", "yep", "ok", "okay", "sure", "allow"];

/// A question, permission request or offer that awaits the user's answer. Its text is in an
/// [`Entry::Request`].
#[derive(Debug, Clone, Serialize)]
pub struct Ask {
    pub id: u64,
    /// The index of that entry in [`View::items`](crate::View::items).
    pub item: usize,
    /// The answers on offer. Unless this is the model's question, the last one says no.
    pub choices: Vec<String>,
    pub words: Words,
    /// Whether it offers a next step, for which nothing waits.
    pub is_offer: bool,
    /// Whether it came while nothing was running, when the user does not expect a question.
    pub is_unprompted: bool,
}

/// What it means when the user types something other than a choice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Words {
    /// It is the answer to the model's question.
    Answer,
    /// It refuses the request, and the model gets it as the reason.
    Refusal,
    /// It is an ordinary message.
    Message,
}

/// What the user answered.
#[derive(Debug)]
pub(crate) struct Reply {
    /// One of the choices, or the user's own answer to a question.
    pub(crate) answer: String,
    pub(crate) reason: Option<String>,
}

impl Ask {
    /// Returns what an empty input should say while this is open.
    pub fn placeholder(&self, is_idle: bool) -> &'static str {
        match self.words {
            Words::Answer if self.choices.is_empty() => "Your answer",
            Words::Answer => "Your answer, or the number of one below",
            Words::Refusal if !is_idle => "Type a number, or say why not",
            Words::Refusal | Words::Message => "Type a number, or a message",
        }
    }

    /// Interprets `typed` as an answer. Returns `None` if it is an ordinary message. Fails if it looks
    /// like a choice but matches none.
    pub(crate) fn parse(&self, typed: &str, is_idle: bool) -> Result<Option<Reply>> {
        let plain = |answer: &str| Some(Reply { answer: answer.to_owned(), reason: None });
        let lower = typed.to_lowercase();
        let number = lower.parse::<usize>().ok();
        // A choice that is itself a number goes before the one at that position.
        let named = self.choices.iter().find(|it| it.to_lowercase() == lower);
        let chosen = named.or_else(|| self.choices.get(number?.checked_sub(1)?));
        let no = self.choices.last().map_or("", String::as_str);
        let is_no = ["n", "no"].contains(&&*lower);
        let is_consent = |word: &str| WORDS_OF_CONSENT.contains(&word);
        let starts_with_consent =
            lower.split(|it: char| !it.is_alphabetic()).next().is_some_and(is_consent);
        // Between turns, words may be meant for the model, so they refuse nothing.
        let refuses = self.words == Words::Refusal && !is_idle;
        match chosen {
            Some(chosen) => Ok(plain(chosen)),
            None if self.words == Words::Answer => Ok(plain(typed)),
            None if is_no && !is_idle => Ok(plain(no)),
            None if is_no
                || is_consent(&lower)
                || number.is_some()
                || refuses && starts_with_consent =>
            {
                Err(Error::usage("that is none of the choices")
                    .with_hint(format_args!("Type a number from 1 to {}.", self.choices.len())))
            }
            None if refuses && !typed.is_empty() => {
                Ok(Some(Reply { answer: no.to_owned(), reason: Some(typed.to_owned()) }))
            }
            None => Ok(None),
        }
    }
}

impl Reply {
    /// Returns the text that the request's entry shows as its answer.
    pub(crate) fn shown(&self) -> String {
        let reason = self.reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        format!("{}{reason}", self.answer)
    }
}
