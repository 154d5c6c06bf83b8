//! The question that waits for the user, and what their answer does.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use harness_base::{AgentMode, Error, Result};
use harness_display::WITHDRAWN;
use serde::Serialize;
use tokio::sync::oneshot;

use crate::shared::State;
use crate::{Entry, Message, Request};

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

/// Receives the answer to the open [`Ask`].
#[derive(Debug)]
pub(crate) enum Responder {
    /// The agent waits for the answer.
    Agent(oneshot::Sender<Reply>),
    /// Nothing waits. The chat offers a next step, and the user may do anything else instead.
    Offer(Vec<Choice>),
}

/// A choice of an offer, with what it does.
#[derive(Debug)]
pub(crate) struct Choice {
    pub(crate) label: String,
    pub(crate) mode: Option<AgentMode>,
    pub(crate) sends: Option<Message>,
}

impl Choice {
    pub(crate) fn declining(label: &str) -> Self {
        Self { label: label.to_owned(), mode: None, sends: None }
    }
}

impl Ask {
    /// Returns what an empty input should say while this is open.
    pub fn placeholder(&self) -> &'static str {
        match self.words {
            Words::Answer if self.choices.is_empty() => "Your answer",
            Words::Answer => "Your answer, or the number of one below",
            Words::Refusal => "Type a number, or say why not",
            Words::Message => "Type a number, or a message",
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

impl State {
    /// Opens a question about the entry at `item`, in place of any offer, and returns its id.
    pub(crate) fn open_ask(
        &mut self,
        item: usize,
        choices: Vec<String>,
        words: Words,
        responder: Responder,
    ) -> u64 {
        static IDS: AtomicU64 = AtomicU64::new(1);

        self.withdraw_offer();
        let id = IDS.fetch_add(1, Relaxed);
        let is_unprompted = self.view.work.is_none();
        self.view.calls_for_attention += u64::from(matches!(responder, Responder::Agent(_)));
        self.view.ask = Some(Ask { id, item, choices, words, is_unprompted });
        self.responder = Some(responder);
        id
    }

    /// Offers the user a next step, unless a request is open or they have already sent more.
    pub(crate) fn offer(&mut self, question: &str, details: Vec<String>, choices: Vec<Choice>) {
        self.withdraw_offer();
        if self.view.ask.is_none() && self.view.queue.is_empty() {
            let item =
                self.view.push(Entry::Request(Request { details, ..Request::new(question) }));
            let labels = choices.iter().map(|it| it.label.clone()).collect();
            self.open_ask(item, labels, Words::Message, Responder::Offer(choices));
        }
    }

    /// Removes an offer that the user has passed over.
    pub(crate) fn withdraw_offer(&mut self) {
        if self.responder.take_if(|it| matches!(it, Responder::Offer(_))).is_some()
            && let Some(ask) = self.view.ask.take()
        {
            self.view.hide(ask.item);
        }
    }

    /// Closes the question `id` if it is still open, as its turn was cancelled or its process ended.
    pub(crate) fn withdraw(&mut self, id: u64) {
        if let Some(ask) = self.view.ask.take_if(|it| it.id == id) {
            self.responder = None;
            if ask.words != Words::Answer {
                self.show_answer(ask.item, WITHDRAWN.to_owned());
            }
        }
    }

    /// Answers the question `id`. Returns `None` if it is no longer open.
    pub(crate) fn answer(&mut self, id: u64, reply: Reply) -> Option<()> {
        let ask = self.view.ask.take_if(|it| it.id == id)?;
        self.show_answer(ask.item, reply.shown());
        match self.responder.take()? {
            Responder::Agent(sender) => sender.send(reply).ok(),
            Responder::Offer(choices) => {
                let Choice { mode, sends, .. } =
                    choices.into_iter().find(|it| it.label == reply.answer)?;
                mode.into_iter().for_each(|mode| self.set_mode(mode));
                sends.into_iter().for_each(|message| self.view.enqueue(message));
                Some(())
            }
        }
    }

    fn show_answer(&mut self, item: usize, answer: String) {
        if let Some(Entry::Request(request)) = self.view.edit(item) {
            request.answer = Some(answer);
        }
    }
}
