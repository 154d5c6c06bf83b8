//! Keeps a conversation within the model's context window, using the least lossy method that is
//! enough: fold old messages into stubs, then have the model summarise them, and only then truncate
//! recent messages.

use harness_base::Error;
use harness_config::CompactAt;
use harness_models::{Finish, Message};
use jiff::{SignedDuration, Timestamp};

use super::summary;
use crate::conversation::{Author, fold, size};
use crate::template::fill;
use crate::turn::{Stop, Turn};
use crate::worker::Worker;
use crate::{Compaction, CompactionReason as Reason, Event};

const SUMMARISE: &str = include_str!("../../prompts/summarise.md");
/// The idle time after which every provider's prompt cache has expired.
const IDLE: SignedDuration = SignedDuration::from_hours(1);
const RECENT_STEPS: usize = 4;
const SUMMARY_WORDS: usize = 800;
/// The bytes that a compaction needs for the text that it adds itself.
const MIN_ROOM: usize = 2400;

/// What one agent has learnt from its earlier compactions.
#[derive(Debug, Default)]
pub(crate) struct CompactionState {
    /// A model that reported an overflow, and the bytes of messages that it is assumed to accept.
    /// The unit is not tokens, because a wrong token estimate may have caused the overflow.
    learnt_limit: Option<(String, usize)>,
    /// The size that the next compaction waits for, so that one that gained little is not repeated
    /// at once.
    next_due: usize,
}

/// The size limits of a conversation, in bytes of messages.
#[derive(Debug, Clone, Copy)]
pub(super) struct SizeLimits {
    /// The size at which compaction starts.
    pub(super) trigger: usize,
    /// The hard limit for a request. It leaves a tenth of the context window for the reply.
    ceiling: usize,
    /// The size that the user's own messages may reach before they are truncated.
    pub(super) requests: usize,
    /// The most that the latest steps may have to be left as they are.
    recent: usize,
    /// The size that a summary may reach before it is truncated.
    pub(super) summary: usize,
}

impl SizeLimits {
    /// Returns the size that a compaction aims for, low enough that the next one is far off.
    fn target(self) -> usize {
        self.trigger * 3 / 5
    }
}

impl Worker {
    /// Compacts the conversation if that is due before a model call. Fails if it still does not
    /// fit.
    pub(crate) async fn compact_if_due(&mut self, turn: &Turn<'_>) -> Result<(), Stop> {
        let room = self.room(turn);
        let estimate = self.conversation.estimate();
        let due = room.trigger.max(self.compaction_state.next_due).min(room.ceiling);
        let is_counted_over =
            estimate.counted() > estimate.in_tokens(due).max(self.trigger_tokens(turn) as u64);
        let is_idle = |last: Timestamp| Timestamp::now().duration_since(last) >= IDLE;
        if self.size() > due || is_counted_over {
            self.compact(turn, Reason::Budget, room).await?;
        } else if self.conversation.last_reply().is_some_and(is_idle) {
            self.fold(Reason::Idle, self.recent(room, 1))?;
        }
        if self.size() > room.ceiling {
            let tokens = self.conversation.tokens();
            let limit = self.limit(turn) as u64;
            return Err(Stop::Context { tokens, limit });
        }
        Ok(())
    }

    /// Compacts after the provider reported an overflow, and returns whether the conversation got
    /// shorter, so that a retry makes sense. The new limit is only a guess, so it does not reduce
    /// the room for the user's own messages.
    pub(crate) async fn shrink_after_overflow(&mut self, turn: &Turn<'_>) -> Result<bool, Stop> {
        let before = self.size();
        let requests = self.room(turn).requests;
        let bytes = (before * 2 / 3).max(MIN_ROOM);
        self.compaction_state.learnt_limit = Some((turn.model.name().to_owned(), bytes));
        let room = SizeLimits { requests, ..self.room(turn) };
        let compacted = self.compact(turn, Reason::Overflow, room).await;
        if self.size() > room.ceiling || self.size() >= before {
            self.compaction_state.learnt_limit = None;
        }
        compacted.map(|()| self.size() < before)
    }

    /// Compacts at the user's request, and returns whether the conversation got shorter.
    pub(crate) async fn compact_on_request(&mut self, turn: &Turn<'_>) -> Result<bool, Stop> {
        let before = self.size();
        self.compact(turn, Reason::Asked, self.room(turn)).await?;
        Ok(self.size() < before)
    }

    /// Returns the size limit in bytes for a request outside the conversation.
    pub(crate) fn aside_limit(&self, turn: &Turn<'_>) -> usize {
        self.room(turn).ceiling.max(MIN_ROOM) * 9 / 10
    }

    async fn compact(
        &mut self,
        turn: &Turn<'_>,
        reason: Reason,
        room: SizeLimits,
    ) -> Result<(), Stop> {
        let before = self.size();
        let is_forced = reason != Reason::Budget || before <= room.trigger;
        let steps = match turn.budget.compact_recent_tokens {
            _ if is_forced => 1,
            Some(_) => usize::MAX,
            None => RECENT_STEPS,
        };
        let recent = self.recent(room, steps);
        // Copy the messages before folding, so that the summary covers the results and not their
        // stubs.
        let old = self.conversation.transcript().messages()[..recent].to_vec();
        self.fold(reason, recent)?;

        let has_steps = old.iter().any(|message| matches!(message, Message::Assistant(_)));
        let kept = summary::requests(&self.conversation, recent).len().min(room.requests);
        let gain = self.conversation.estimate().sizes()[..recent]
            .iter()
            .sum::<usize>()
            .saturating_sub(kept);
        let is_wanted = match reason {
            Reason::Asked => has_steps,
            // The provider counts far more tokens than estimated, and folding did not help.
            Reason::Budget if is_forced && self.size() == before => has_steps,
            _ => self.size() > room.target() && gain > room.trigger / 3,
        };
        if is_wanted {
            self.summarise(turn, reason, room, &old).await?;
        }
        if self.size() > room.ceiling {
            self.force_to_fit(turn, reason, room).await?;
        }
        self.compaction_state.next_due = self.size() + room.trigger - room.target();
        Ok(())
    }

    async fn force_to_fit(
        &mut self,
        turn: &Turn<'_>,
        reason: Reason,
        room: SizeLimits,
    ) -> Result<(), Stop> {
        let requests = summary::requests(&self.conversation, usize::MAX).len();
        if self.cut(reason, room, true)?
            || (requests > room.requests && self.cut(reason, room, false)?)
        {
            return Ok(());
        }
        // The excess is in the model's own replies, or in the sheer number of messages.
        let all = self.conversation.transcript().messages().to_vec();
        if room.ceiling >= MIN_ROOM && requests.min(room.requests) < room.ceiling * 2 / 3 {
            self.summarise(turn, reason, room, &all).await?;
        }
        Ok(())
    }

    fn fold(&mut self, reason: Reason, recent: usize) -> Result<(), Stop> {
        let messages = self.conversation.transcript().messages();
        let first = self.conversation.folded();
        let stubs = fold::stubs(&messages[..recent], first, self.recorder.session());
        let mut folded = messages[..recent].to_vec();
        fold::apply(&mut folded, recent, stubs.clone());
        let old: usize = self.conversation.estimate().sizes()[..recent].iter().sum();
        let after = self.size() - old + folded.iter().map(size::size_of).sum::<usize>();
        if after >= self.size() {
            return Ok(());
        }
        self.record_compaction(Compaction { recent, stubs, ..self.compaction(reason, after) })
    }

    /// Truncates the largest texts, and returns whether the conversation then fits.
    fn cut(
        &mut self,
        reason: Reason,
        room: SizeLimits,
        spares_requests: bool,
    ) -> Result<bool, Stop> {
        let messages = self.conversation.transcript().messages();
        let is_users = |at| self.conversation.author_of(at) != Author::Harness;
        let cuts = |room| {
            fold::cuts(
                messages,
                |at| spares_requests && is_users(at),
                room,
                self.recorder.session(),
            )
        };
        let Some(stubs) =
            cuts(room.trigger.max(room.ceiling * 3 / 4)).or_else(|| cuts(room.ceiling))
        else {
            return Ok(false);
        };
        let sizes = self.conversation.estimate().sizes();
        let after = stubs
            .iter()
            .fold(self.size(), |size, (at, it)| size + size::content_size(it) - sizes[*at]);
        if stubs.iter().any(|(at, _)| is_users(*at)) {
            self.recorder.notify(
                "A message is too long for the context. The model gets its start, its end and a file with the whole.",
            );
        }
        self.record_compaction(Compaction { stubs, ..self.compaction(reason, after) })?;
        Ok(self.size() <= room.ceiling)
    }

    /// Replaces `old` by a summary. If the model fails to write one, the conversation is unchanged.
    /// That is an error only if the user asked for the summary or it was to replace every message.
    async fn summarise(
        &mut self,
        turn: &Turn<'_>,
        reason: Reason,
        room: SizeLimits,
        old: &[Message],
    ) -> Result<(), Stop> {
        let recent = old.len();
        self.recorder.emit_best_effort(&Event::Activity {
            message: "summarising the conversation".to_owned(),
        });
        let request = summary::request(old, &self.conversation, self.aside_limit(turn));
        // A word is seldom more than two tokens.
        let words = turn.budget.compact_summary_tokens.map_or(usize::MAX, |tokens| tokens / 2);
        let prompt = fill(SUMMARISE, &[("words", &words.min(SUMMARY_WORDS).to_string())]);
        let cause = match self.ask_aside(turn, "summary", &prompt, request.clone()).await {
            Ok(reply) => match (reply.finish, fold::without_thinking(&reply.text).trim()) {
                (Finish::Complete, "") => "it was empty".to_owned(),
                (Finish::Complete, text) => {
                    let message = summary::message(
                        &self.conversation,
                        recent,
                        (&request, text),
                        room,
                        &self.recorder,
                    )
                    .map_err(|error| Stop::Session(error.into()))?;
                    let kept: usize = self.conversation.estimate().sizes()[recent..].iter().sum();
                    let compaction = self.compaction(reason, kept + size::content_size(&message));

                    return self.record_compaction(Compaction {
                        recent,
                        summary: Some(message),
                        ..compaction
                    });
                }
                _ => "it was cut off".to_owned(),
            },
            Err(Stop::Model(error)) => error.cause().to_owned(),
            Err(stop) => return Err(stop),
        };
        let message =
            format!("the summary failed ({cause}), and the conversation is kept as it was");
        if reason == Reason::Asked || recent == self.conversation.transcript().messages().len() {
            return Err(Stop::Failed(
                Error::failed(message).with_hint("Try again, or with another model."),
            ));
        }

        self.recorder.notify(format!("Near the end of the context {message}."));
        Ok(())
    }

    fn compaction(&self, reason: Reason, size_after: usize) -> Compaction {
        let tokens_before = self.conversation.tokens();
        let tokens_after = self.conversation.estimate().in_tokens(size_after);
        Compaction {
            reason,
            tokens_before,
            tokens_after,
            recent: 0,
            stubs: Vec::new(),
            summary: None,
        }
    }

    fn record_compaction(&mut self, compaction: Compaction) -> Result<(), Stop> {
        Ok(self.record(Event::Compacted(compaction))?)
    }

    /// Returns the index of the first recent message. The boundary is at a reply, so that no call
    /// is separated from its result.
    fn recent(&self, room: SizeLimits, steps: usize) -> usize {
        let messages = self.conversation.transcript().messages();
        let sizes = self.conversation.estimate().sizes();
        let replies =
            (0..messages.len()).rev().filter(|at| matches!(messages[*at], Message::Assistant(_)));
        let mut starts = replies.take(steps);
        let last = starts.next().unwrap_or_default();
        starts
            .take_while(|at| sizes[*at..].iter().sum::<usize>() <= room.recent)
            .last()
            .unwrap_or(last)
    }

    fn size(&self) -> usize {
        self.conversation.estimate().messages()
    }

    fn limit(&self, turn: &Turn<'_>) -> usize {
        let learnt = self
            .compaction_state
            .learnt_limit
            .iter()
            .filter(|(model, _)| model == turn.model.name());
        let tokens = learnt
            .map(|(_, bytes)| self.conversation.estimate().in_tokens(*bytes) as usize * 10 / 9);
        tokens.fold(turn.context_tokens(), usize::min)
    }

    fn trigger_tokens(&self, turn: &Turn<'_>) -> usize {
        match turn.budget.compact_at {
            CompactAt::Percent(percent) => self.limit(turn) / 100 * usize::from(percent),
            CompactAt::Tokens(tokens) => tokens,
        }
    }

    fn room(&self, turn: &Turn<'_>) -> SizeLimits {
        let estimate = self.conversation.estimate();
        let ceiling = estimate.room_in(self.limit(turn) / 10 * 9);
        let trigger = estimate.room_in(self.trigger_tokens(turn)).max(MIN_ROOM).min(ceiling);
        let bytes = |tokens: Option<usize>| tokens.map_or(usize::MAX, |it| estimate.in_bytes(it));
        SizeLimits {
            requests: ceiling / 2,
            ceiling,
            trigger,
            recent: bytes(turn.budget.compact_recent_tokens).min(trigger / 4),
            summary: bytes(turn.budget.compact_summary_tokens).min(trigger / 5),
        }
    }
}
