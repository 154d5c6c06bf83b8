//! Recovers from a server's refusal of a tool's definition or of an image, which would otherwise
//! fail every later request too.
//!
//! Servers name what they refuse by its position in the request, or not at all. So the request goes
//! again without one suspect after another, and nothing is given up until a request is accepted.

mod path;
mod setting;
mod suspects;

use std::collections::VecDeque;

pub(crate) use self::setting::name_settings;
use self::suspects::{Subject, Suspect};
use crate::dialect::Style;
use crate::left_out::{Item, LeftOut};
use crate::{ErrorKind, ModelError, Transcript};

const MAX_NAMED: usize = 30;

/// The search, over the attempts at one reply, for a request that the server accepts.
#[derive(Debug, Default)]
pub(crate) struct Search {
    /// The guesses that got past their refusals.
    confirmed: Vec<Guess>,
    current: Option<Guess>,
    /// What to leave out instead, if the current guess is wrong.
    untried: VecDeque<Vec<Suspect>>,
}

/// What is left out in answer to one refusal.
#[derive(Debug)]
struct Guess {
    suspects: Vec<Suspect>,
    subject: Subject,
    cause: String,
    has_evidence: bool,
}

/// Whether the error is plainly about one of the tools or images, whatever other words it has.
pub(crate) fn is_about_an_item(error: &ModelError, transcript: &Transcript) -> bool {
    Subject::stated_in(error.cause(), transcript.tools()).is_some()
}

impl Search {
    /// Returns what the next request goes without, apart from what earlier ones did.
    pub(crate) fn items(&self) -> impl Iterator<Item = Item> {
        self.guesses().flat_map(|guess| &guess.suspects).map(|suspect| suspect.item.clone())
    }

    /// Takes the refusal of a request in this style. Returns whether there is another one to try.
    pub(crate) async fn advance(
        &mut self,
        error: &ModelError,
        transcript: &Transcript,
        style: &Style<'_>,
    ) -> bool {
        let cause = error.cause();
        let subject =
            Subject::stated_in(cause, transcript.tools()).or_else(|| Subject::mentioned_in(cause));
        let Some(subject) = subject.filter(|_| error.kind == ErrorKind::Permanent) else {
            return false;
        };
        let last = self.current.take();
        let is_wrong = |last: &Guess| last.subject == subject && !last.was_right(cause);
        if let Some(last) = last.as_ref().filter(|last| is_wrong(last)) {
            let cause = last.cause.clone();
            let next = |suspects| Guess { suspects, subject, cause, has_evidence: false };
            self.current = self.untried.pop_front().map(next);
            return self.current.is_some();
        }
        self.confirmed.extend(last);
        let guesses = match subject {
            Subject::Images => suspects::images(cause, transcript, style).await,
            Subject::Tools => {
                let sent: Vec<_> = style.left_out.kept(transcript.tools()).collect();
                suspects::tools(cause, &sent)
            }
        };
        self.untried = guesses.sets.into();
        let has_evidence = guesses.has_evidence;
        let first = |suspects| Guess { suspects, subject, cause: cause.to_owned(), has_evidence };
        self.current = self.untried.pop_front().map(first);
        self.current.is_some()
    }

    /// Returns the error if the server has refused several tools, and none is left. It then takes
    /// no tools at all, and a turn without any could not do its task.
    pub(crate) fn refusal_of_all_tools(
        &self,
        transcript: &Transcript,
        left_out: &LeftOut,
    ) -> Option<ModelError> {
        let tools = transcript.tools();
        let last = self.current.as_ref().filter(|guess| guess.subject == Subject::Tools)?;
        (tools.len() > 1 && left_out.kept(tools).next().is_none()).then(|| {
            ModelError::permanent(&last.cause).with_hint(
                "It refuses every tool. Set `tool_calls = \"text\"`, then go on with --continue.",
            )
        })
    }

    /// Returns what to tell the user, once the server has accepted a request.
    pub(crate) fn notices(&self, model: &str) -> impl Iterator<Item = String> {
        self.guesses().map(move |guess| guess.notice(model))
    }

    fn guesses(&self) -> impl Iterator<Item = &Guess> {
        self.confirmed.iter().chain(&self.current)
    }
}

impl Guess {
    /// Whether the guess stands, although the next request was refused over the same subject.
    fn was_right(&self, next_cause: &str) -> bool {
        // The next tool moves up into the place of one that is left out, and may be refused in the
        // very same words. An image's place is taken by a line of text.
        self.has_evidence && (self.subject == Subject::Tools || self.cause != next_cause)
    }

    fn notice(&self, model: &str) -> String {
        let mut names: Vec<_> =
            self.suspects.iter().take(MAX_NAMED).map(|it| it.name.clone()).collect();
        let more = self.suspects.len() - names.len();
        names.extend((more > 0).then(|| format!("{more} more")));
        format!("{model} goes on without {}, because {}", names.join(", "), self.cause)
    }
}
