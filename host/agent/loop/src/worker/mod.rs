//! The state of one agent, and its calls to the model.

mod compaction;
mod output_schema;
mod steps;
mod summary;

use std::sync::Mutex;

use harness_base::{Error, lock};
use harness_models::{Message, Progress, Reply, Transcript};
use harness_session::{FinishedCall, SessionError, TURN_ENDED};
use harness_tool::Content;
use jiff::Timestamp;

use self::compaction::CompactionState;
pub(crate) use self::summary::join_within;
use crate::turn::{Stop, Turn};
use crate::{
    Aside, Briefing, Conversation, Event, Instructions, Recorder, Status, TurnHooks, TurnResult,
};

const MAY_HAVE_RUN: &str = "The harness stopped during this call, so it may or may not have run. Check its effect before you repeat it.";

/// The main agent or one sub-agent, with its conversation.
#[derive(Debug)]
pub(crate) struct Worker {
    pub(crate) recorder: Recorder,
    pub(crate) conversation: Conversation,
    compaction_state: CompactionState,
    pub(crate) work: TurnProgress,
}

/// One agent's steps, usage and answer in the current turn.
#[derive(Debug, Default)]
pub(crate) struct TurnProgress {
    pub(crate) steps: u32,
    pub(crate) usage: harness_models::Usage,
    pub(crate) answer: String,
    /// The number of answers in a row that were sent back for not matching the schema.
    corrections: u32,
}

/// What the user has seen of a reply that is still arriving.
#[derive(Debug, Default)]
struct Streamed {
    text: String,
    /// Whether anything was shown since the model last reported that it is receiving.
    has_shown_more: bool,
}

impl Streamed {
    /// Returns whether `progress` is worth showing.
    fn follow(&mut self, progress: Progress<'_>) -> bool {
        match progress {
            Progress::Receiving => return !std::mem::take(&mut self.has_shown_more),
            Progress::Text(text) => self.text += text,
            Progress::Retry { .. } | Progress::Switch { .. } => self.text.clear(),
            _ => {}
        }
        self.has_shown_more = true;
        true
    }
}

impl Worker {
    pub(crate) fn new(recorder: Recorder, conversation: Conversation) -> Self {
        Self {
            recorder,
            conversation,
            compaction_state: CompactionState::default(),
            work: TurnProgress::default(),
        }
    }

    pub(crate) fn record(&mut self, event: Event) -> Result<(), SessionError> {
        self.recorder.emit(&event)?;
        self.conversation.apply(event, Timestamp::now());
        Ok(())
    }

    /// Starts a turn with the user's message.
    pub(crate) fn begin(
        &mut self,
        turn: &Turn<'_>,
        instructions: &Instructions,
        hooks: &dyn TurnHooks,
        content: Vec<Content>,
    ) -> Result<(), SessionError> {
        self.work = TurnProgress::default();
        // What a killed turn changed is logged when its session is resumed, and is not this turn's.
        let _of_killed_turn = self.recorder.take_receipt();
        self.close_open_calls()?;
        self.instruct(instructions)?;
        self.brief(hooks)?;
        self.remind(self.conversation.pending_reminders())?;
        self.record(Event::TurnStarted { model: turn.model.name().to_owned(), content })
    }

    /// Adds the messages that were sent into the running turn.
    fn record_messages(&mut self, hooks: &dyn TurnHooks) -> Result<(), SessionError> {
        let mut messages = hooks.take_messages().into_iter();
        messages.try_for_each(|content| self.record(Event::Interjected { content }))
    }

    /// Gives a result to each call that a kill or a failure left unanswered, as providers require.
    pub(crate) fn close_open_calls(&mut self) -> Result<(), SessionError> {
        self.conversation.unanswered().to_vec().into_iter().try_for_each(|open| {
            let why = if open.started { MAY_HAVE_RUN } else { TURN_ENDED };
            self.record(FinishedCall::refused(&open.call, why).into())
        })
    }

    /// Ends the turn, even if that cannot be logged.
    pub(crate) fn finish(&mut self, outcome: Result<(), Stop>) -> TurnResult {
        let TurnProgress { steps, usage, answer, .. } = std::mem::take(&mut self.work);
        let answer = self.valid_part_of(answer);
        let stop = outcome.err();
        let result = TurnResult {
            status: stop.as_ref().map_or(Status::Done, Stop::status),
            incomplete: stop.is_some() && !answer.is_empty(),
            limit: stop.as_ref().and_then(Stop::limit),
            reason: stop.map(|stop| Error::from(stop).to_string()),
            session: self.recorder.session().id().to_owned(),
            models: self.recorder.usage_by_model(),
            receipt: self.recorder.take_receipt().map(Box::new),
            answer,
            steps,
            usage,
        };
        let event = Event::TurnResult(result.clone());
        self.recorder.emit_best_effort(&event);
        self.conversation.apply(event, Timestamp::now());
        result
    }

    /// Sets the system prompt and the tools of the next requests, unless they are these already.
    fn instruct(&mut self, instructions: &Instructions) -> Result<(), SessionError> {
        let transcript = self.conversation.transcript();
        let system_prompt = instructions.sent_system_prompt();
        let tools = instructions.sent_tools();
        if transcript.system() != system_prompt || transcript.tools() != tools {
            let on_demand = instructions.on_demand().iter().map(|it| it.name.clone()).collect();
            self.record(Event::Instructed { system_prompt, tools, on_demand })?;
        }
        Ok(())
    }

    /// Sends the briefings that the conversation does not hold yet.
    fn brief(&mut self, hooks: &dyn TurnHooks) -> Result<(), SessionError> {
        for Briefing { topic, text } in hooks.take_briefings(self.recorder.sub_agent()) {
            if self.conversation.briefing_on(&topic) != Some(&text) {
                self.record(Event::Briefing { topic, text })?;
            }
        }
        self.brief_on_schema()
    }

    pub(crate) fn remind(&mut self, texts: Vec<String>) -> Result<(), SessionError> {
        if texts.is_empty() {
            return Ok(());
        }
        self.record(Event::Reminder { text: texts.join("\n\n") })
    }

    /// Sends the model a one-off request, with no tools and outside the conversation.
    pub(crate) async fn ask_aside(
        &mut self,
        turn: &Turn<'_>,
        purpose: &str,
        system_prompt: &str,
        request: String,
    ) -> Result<Reply, Stop> {
        let mut transcript = Transcript::default();
        let system_prompt = system_prompt.trim_end();
        transcript.instruct(system_prompt.to_owned(), Vec::new());
        transcript.push(Message::User(vec![Content::text(&request)]));
        let reply = self.ask(turn, &transcript, None).await?;
        self.work.usage += reply.usage;
        let purpose = purpose.to_owned();
        let system_prompt = system_prompt.to_owned();
        self.record(Event::Aside(Aside { purpose, system_prompt, request, reply: reply.clone() }))?;
        Ok(reply)
    }

    /// Lets the model learn its context size, on which compaction depends.
    async fn prepare_model(&self, turn: &Turn<'_>) -> Result<(), Stop> {
        let on_progress = |progress: Progress<'_>| {
            progress_event(progress).iter().for_each(|event| self.recorder.emit_best_effort(event));
        };
        turn.stop.run_until_cancelled(turn.model.prepare(&on_progress)).await.ok_or(Stop::Cancelled)
    }

    /// Asks the model. With `shown`, the reply is streamed to the user, and its text so far is kept there.
    async fn ask(
        &self,
        turn: &Turn<'_>,
        transcript: &Transcript,
        shown: Option<&Mutex<Streamed>>,
    ) -> Result<Reply, Stop> {
        turn.take_model_call()?;
        let on_progress = |progress: Progress<'_>| {
            let is_shown = shown.is_some_and(|it| lock(it).follow(progress));
            let event = progress_event(progress).filter(|it| is_shown || !it.is_fleeting());
            event.iter().for_each(|event| self.recorder.emit_best_effort(event));
        };
        let asking = turn.model.reply(transcript, &on_progress);
        let mut reply = turn.stop.run_until_cancelled(asking).await.ok_or(Stop::Cancelled)??;
        if reply.model.is_empty() {
            turn.model.name().clone_into(&mut reply.model);
        }
        turn.add_usage(&reply);
        Ok(reply)
    }
}

fn progress_event(progress: Progress<'_>) -> Option<Event> {
    Some(match progress {
        Progress::Text(text) => Event::TextDelta { text: text.to_owned() },
        Progress::Reasoning(text) => Event::ReasoningDelta { text: text.to_owned() },
        Progress::Retry { attempt, of, wait, error } => Event::Retry {
            attempt,
            max_retries: of,
            wait_ms: wait.as_millis() as u64,
            reason: error.to_string(),
        },
        Progress::Switch { from, to, error } => Event::ModelSwitched {
            from: from.to_owned(),
            to: to.to_owned(),
            reason: error.to_string(),
        },
        Progress::Receiving => Event::Activity { message: "receiving the reply".to_owned() },
        Progress::Notice(message) => Event::Notice { message: message.to_owned() },
        _ => return None,
    })
}
