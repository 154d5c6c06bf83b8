//! One agent, the main one or a sub-agent: its conversation, and how it speaks to the model.

mod steps;

use harness_models::{Content, Message, Progress, Reply, Transcript};
use jiff::Timestamp;

use crate::context::Context;
use crate::turn::{Stop, Turn};
use crate::{
    Aside, Conversation, Event, Instructions, Recorder, SessionError, Status, TurnResult, calls,
};

#[derive(Debug)]
pub(crate) struct Worker {
    pub(crate) recorder: Recorder,
    pub(crate) conversation: Conversation,
    pub(crate) context: Context,
    pub(crate) work: Work,
}

/// This agent's own part of the turn so far.
#[derive(Debug, Default)]
pub(crate) struct Work {
    pub(crate) steps: u32,
    pub(crate) usage: harness_models::Usage,
    pub(crate) answer: String,
}

impl Worker {
    pub(crate) fn new(recorder: Recorder, conversation: Conversation) -> Self {
        Self { recorder, conversation, context: Context::default(), work: Work::default() }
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
        Instructions { system_prompt, tools }: &Instructions,
        content: Vec<Content>,
    ) -> Result<(), SessionError> {
        self.work = Work::default();
        self.close_open_calls()?;
        let transcript = self.conversation.transcript();
        if transcript.system() != system_prompt || transcript.tools() != tools {
            let (system_prompt, tools) = (system_prompt.clone(), tools.clone());
            self.record(Event::Instructed { system_prompt, tools })?;
        }
        self.remind(self.conversation.untold())?;
        self.record(Event::TurnStarted { model: turn.model.name().to_owned(), content })
    }

    /// A kill or a failure may have left some, and providers want a result for each.
    pub(crate) fn close_open_calls(&mut self) -> Result<(), SessionError> {
        self.conversation.unanswered().to_vec().into_iter().try_for_each(|open| {
            let why = if open.started { calls::MAY_HAVE_RUN } else { calls::TURN_ENDED };
            self.record(calls::refused(&open.call, why).into())
        })
    }

    /// Ends the turn, even if that cannot be logged.
    pub(crate) fn finish(&mut self, outcome: Result<(), Stop>) -> TurnResult {
        let (Work { steps, usage, answer }, stop) = (std::mem::take(&mut self.work), outcome.err());
        let result = TurnResult {
            status: stop.as_ref().map_or(Status::Done, Stop::status),
            incomplete: stop.is_some() && !answer.is_empty(),
            limit: stop.as_ref().and_then(Stop::limit),
            reason: stop.map(|stop| stop.to_string()),
            session: self.recorder.session().id().to_owned(),
            models: self.recorder.session().usage(),
            answer,
            steps,
            usage,
        };
        let event = Event::TurnResult(result.clone());
        self.recorder.tell(&event);
        self.conversation.apply(event, Timestamp::now());
        result
    }

    pub(crate) fn remind(&mut self, texts: Vec<String>) -> Result<(), SessionError> {
        if texts.is_empty() {
            return Ok(());
        }
        self.record(Event::Reminder { text: texts.join("\n\n") })
    }

    /// Asks the model one thing, with no tools and outside the conversation.
    pub(crate) async fn ask_aside(
        &mut self,
        turn: &Turn<'_>,
        purpose: &str,
        system_prompt: &str,
        request: String,
    ) -> Result<Reply, Stop> {
        let (mut transcript, system_prompt) = (Transcript::default(), system_prompt.trim_end());
        transcript.instruct(system_prompt.to_owned(), Vec::new());
        transcript.push(Message::User(vec![Content::text(&request)]));
        let reply = self.ask(turn, &transcript, false).await?;
        self.work.usage += reply.usage;
        let (purpose, system_prompt) = (purpose.to_owned(), system_prompt.to_owned());
        self.record(Event::Aside(Aside { purpose, system_prompt, request, reply: reply.clone() }))?;
        Ok(reply)
    }

    async fn ask(
        &self,
        turn: &Turn<'_>,
        transcript: &Transcript,
        is_shown: bool,
    ) -> Result<Reply, Stop> {
        turn.take_model_call()?;
        let on_progress = |progress: Progress<'_>| {
            let event = progress_event(progress).filter(|it| is_shown || !it.is_fleeting());
            event.iter().for_each(|event| self.recorder.tell(event));
        };
        let asking = turn.model.reply(transcript, &on_progress);
        let mut reply = turn.stop.run_until_cancelled(asking).await.ok_or(Stop::Cancelled)??;
        if reply.model.is_empty() {
            turn.model.name().clone_into(&mut reply.model);
        }
        turn.pay_for(&reply);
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
        Progress::Notice(message) => Event::Notice { message: message.to_owned() },
        _ => return None,
    })
}
