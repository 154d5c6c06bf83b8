//! The loop: ask the model, run its calls, and again, until it answers.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use harness_models::{
    Content, Finish, Model, Progress, Reply, ToolCall, ToolResult, ToolSpec, Usage,
};
use tokio_util::sync::CancellationToken;

use crate::calls::{self, Runner};
use crate::turn::{Budget, Stop, Turn};
use crate::{Conversation, Event, Session, SessionError, Status, Toolbox, TurnResult};

const CUT_REPLY: &str = include_str!("../prompts/cut-reply.md");
const MAX_CUT_CALLS: u32 = 3;
/// Real text has about 4 bytes a token. At twice that, the server did not read it all.
const SUSPECT_BYTES_PER_TOKEN: u64 = 8;
const SUSPECT_FROM_BYTES: u64 = 16_000;

/// What a turn starts from.
#[derive(Debug)]
pub struct Task {
    pub system_prompt: String,
    pub tools: Vec<ToolSpec>,
    /// The user's message.
    pub content: Vec<Content>,
}

pub struct Agent {
    session: Arc<Session>,
    conversation: Conversation,
    toolbox: Arc<dyn Toolbox>,
    budget: Budget,
}

impl Agent {
    pub fn new(
        session: Arc<Session>,
        conversation: Conversation,
        toolbox: Arc<dyn Toolbox>,
        budget: Budget,
    ) -> Self {
        Self { session, conversation, toolbox, budget }
    }

    /// Runs one turn. However it ends, its last event is its result, and the conversation can go on.
    pub async fn run(
        &mut self,
        model: &dyn Model,
        task: Task,
        cancel: &CancellationToken,
    ) -> TurnResult {
        let (mut turn, stop, max_time) =
            (Turn::default(), cancel.child_token(), self.budget.max_time);
        let outcome = tokio::select! {
            biased;
            never = cancel_after(max_time, &stop) => match never {},
            outcome = self.take_steps(model, task, &mut turn, &stop) => outcome,
        };
        let outcome = match (outcome, max_time) {
            (Err(Stop::Cancelled), Some(limit)) if !cancel.is_cancelled() => Err(Stop::Time(limit)),
            (outcome, _) => outcome,
        };
        let result = TurnResult {
            status: outcome.as_ref().map_or_else(Stop::status, |()| Status::Done),
            answer: turn.answer,
            reason: outcome.err().map(|stop| stop.to_string()),
            session: self.session.id().to_owned(),
            steps: turn.steps,
            usage: turn.usage,
            models: self.conversation.usage().clone(),
        };
        self.session.tell(&Event::TurnResult(result.clone()));
        result
    }

    /// Calls one tool with no model, and returns its whole result. The conversation does not see it.
    pub async fn call(
        &self,
        call: &ToolCall,
        cancel: &CancellationToken,
    ) -> Result<ToolResult, SessionError> {
        Runner {
            session: &self.session,
            toolbox: &*self.toolbox,
            max_result_chars: self.budget.result_chars(None),
            cancel,
        }
        .run_alone(call)
        .await
    }

    async fn take_steps(
        &mut self,
        model: &dyn Model,
        task: Task,
        turn: &mut Turn,
        stop: &CancellationToken,
    ) -> Result<(), Stop> {
        self.begin(model, task)?;
        loop {
            self.budget
                .check(turn)
                .map_err(|limit| if stop.is_cancelled() { Stop::Cancelled } else { limit })?;
            let reply =
                stop.run_until_cancelled(self.ask(model, turn)).await.ok_or(Stop::Cancelled)??;
            let was_cut = std::mem::take(&mut turn.was_cut);
            turn.answer.clear();
            let cut_before = std::mem::take(&mut turn.cut_calls);
            match (reply.finish, reply.calls.is_empty()) {
                (Finish::Complete, false) => self.run_calls(&reply.calls, model, stop).await?,
                (Finish::Complete, true) => return self.conclude(reply.text, turn),
                (Finish::Length, false) => {
                    self.refuse_calls(&reply.calls, calls::REPLY_WAS_CUT)?;
                    turn.cut_calls = cut_before + 1;
                    if turn.cut_calls == MAX_CUT_CALLS {
                        return Err(Stop::OutputTokens);
                    }
                }
                (Finish::Length, true) => self.ask_for_shorter_answer(reply.text, was_cut, turn)?,
                (Finish::Filtered, _) => return Err(Stop::Filtered),
            }
        }
    }

    fn begin(
        &mut self,
        model: &dyn Model,
        Task { system_prompt, tools, content }: Task,
    ) -> Result<(), SessionError> {
        // A kill or a failure may have left calls open, and providers want a result for each.
        for open in self.conversation.unanswered().to_vec() {
            self.record(calls::refused(
                &open.call,
                if open.started { calls::MAY_HAVE_RUN } else { calls::TURN_ENDED },
            ))?;
        }
        let transcript = self.conversation.transcript();
        if transcript.system() != system_prompt || transcript.tools() != tools {
            self.record(Event::Instructed { system_prompt, tools })?;
        }
        self.record(Event::TurnStarted { model: model.name().to_owned(), content })
    }

    async fn ask(&mut self, model: &dyn Model, turn: &mut Turn) -> Result<Reply, Stop> {
        turn.steps += 1;
        self.record(Event::StepStarted { step: turn.steps })?;
        let on_progress = |progress: Progress<'_>| {
            progress_event(progress).iter().for_each(|event| self.session.tell(event))
        };
        let mut reply = model.reply(self.conversation.transcript(), &on_progress).await?;
        if reply.model.is_empty() {
            model.name().clone_into(&mut reply.model);
        }
        if reply.usage.cost.is_none() {
            turn.unpriced = Some(reply.model.clone());
        }
        turn.usage += reply.usage;
        self.warn_of_truncation(reply.usage, turn);
        self.record(Event::Reply(reply.clone()))?;
        Ok(reply)
    }

    async fn run_calls(
        &mut self,
        calls: &[ToolCall],
        model: &dyn Model,
        cancel: &CancellationToken,
    ) -> Result<(), SessionError> {
        let runner = Runner {
            session: &self.session,
            toolbox: &*self.toolbox,
            max_result_chars: self.budget.result_chars(model.context_tokens()),
            cancel,
        };
        let mut finished = std::pin::pin!(runner.run_in_order(calls));
        while let Some(event) = finished.next().await {
            let event = event?;
            self.session.emit(&event)?;
            self.conversation.apply(event);
        }
        Ok(())
    }

    fn refuse_calls(&mut self, calls: &[ToolCall], why: &str) -> Result<(), SessionError> {
        calls.iter().try_for_each(|call| self.record(calls::refused(call, why)))
    }

    fn conclude(&self, answer: String, turn: &mut Turn) -> Result<(), Stop> {
        if answer.trim().is_empty() {
            self.session.notify("The model ended its turn with an empty answer.");
        }
        turn.answer = answer;
        Ok(())
    }

    fn ask_for_shorter_answer(
        &mut self,
        cut_answer: String,
        asked_before: bool,
        turn: &mut Turn,
    ) -> Result<(), Stop> {
        (turn.answer, turn.was_cut) = (cut_answer, true);
        if asked_before {
            return Err(Stop::OutputTokens);
        }
        Ok(self.record(Event::Reminder { text: CUT_REPLY.trim_end().to_owned() })?)
    }

    fn warn_of_truncation(&self, Usage { input_tokens, .. }: Usage, turn: &mut Turn) {
        let sent = self.conversation.transcript().text_bytes() as u64;
        let suspect = sent >= SUSPECT_FROM_BYTES
            && (1..sent / SUSPECT_BYTES_PER_TOKEN).contains(&input_tokens);
        if suspect && !std::mem::replace(&mut turn.warned_of_truncation, true) {
            self.session.notify(format!(
                "The server counted {input_tokens} prompt tokens in {sent} bytes of text, so it may have cut the \
                 conversation. Raise its context size: OLLAMA_CONTEXT_LENGTH or num_ctx for Ollama, --ctx-size for llama.cpp."
            ));
        }
    }

    fn record(&mut self, event: Event) -> Result<(), SessionError> {
        self.session.emit(&event)?;
        self.conversation.apply(event);
        Ok(())
    }
}

/// Never ends, so that the turn it stands beside gets to wind down.
async fn cancel_after(
    limit: Option<Duration>,
    stop: &CancellationToken,
) -> std::convert::Infallible {
    if let Some(limit) = limit {
        tokio::time::sleep(limit).await;
        stop.cancel();
    }
    std::future::pending().await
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

impl std::fmt::Debug for Agent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Agent").field("session", &self.session.id()).finish_non_exhaustive()
    }
}
