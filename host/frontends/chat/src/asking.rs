//! Opens, answers and withdraws the question that waits for the user.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use harness_base::AgentMode;
use harness_display::WITHDRAWN;
use tokio::sync::oneshot;

use crate::ask::{Ask, Reply, Words};
use crate::shared::State;
use crate::{Entry, Message, Request};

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
        let is_offer = matches!(responder, Responder::Offer(_));
        self.view.calls_for_attention += u64::from(!is_offer);
        self.view.ask = Some(Ask { id, item, choices, words, is_offer, is_unprompted });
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
