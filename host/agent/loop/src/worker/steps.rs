//! The agent loop: asks the model and runs its tool calls, until it gives an answer.

use std::borrow::Cow;
use std::sync::Mutex;

use futures_util::StreamExt;
use harness_base::{Error, lock};
use harness_models::{ErrorKind, Finish, Reply, TranscriptExt, Usage, has_written_call};
use harness_session::{FinishedCall, Runner, SessionError, TURN_ENDED, Tools};
use harness_tool::ToolCall;

use super::Worker;
use crate::instructions::{WithLoadTools, describe_changes};
use crate::repeats::{self, Repeats};
use crate::template::fill;
use crate::turn::{Stop, Turn};
use crate::{Event, Instructions, TurnHooks};

const CUT_REPLY: &str = include_str!("../../prompts/cut-reply.md");
const LAST_CALL: &str = include_str!("../../prompts/last-call.md");
const REPEATED: &str = include_str!("../../prompts/repeated.md");
const WRITTEN_CALL: &str = include_str!("../../prompts/written-call.md");
const REPLY_WAS_CUT: &str = "Not run: your reply was cut off by the limit on output tokens. Make the call again, in smaller pieces if it is long.";
/// The topic of the briefing on changed tools.
const TOOLS_TOPIC: &str = "changed tools";
const MAX_CUT_CALLS: u32 = 3;
const MAX_FAILED_CHECKS: u32 = 3;
const MAX_OVERFLOWS: u32 = 3;
const MAX_WRITTEN_CALLS: u32 = 3;
/// Real text has about 4 bytes a token. Twice that suggests that the server truncated the prompt.
const SUSPECT_BYTES_PER_TOKEN: u64 = 8;
const SUSPECT_FROM_BYTES: u64 = 16_000;

struct Steps<'a> {
    worker: &'a mut Worker,
    turn: &'a Turn<'a>,
    /// The instructions as the conversation began.
    instructions: &'a Instructions,
    /// The same, with the tools as they are now.
    current: Cow<'a, Instructions>,
    tools: &'a dyn Tools,
    hooks: &'a dyn TurnHooks,
    repeats: Repeats,
    /// The number of answers that failed the check since the last tool call.
    failed_checks: u32,
    /// The number of replies that had a call as text since the last tool call.
    written_calls: u32,
    warned_of_truncation: bool,
}

impl Worker {
    pub(crate) async fn take_steps(
        &mut self,
        turn: &Turn<'_>,
        instructions: &Instructions,
        tools: &dyn Tools,
        hooks: &dyn TurnHooks,
    ) -> Result<(), Stop> {
        let repeats = Repeats::default();
        let mut steps = Steps {
            worker: self,
            turn,
            instructions,
            current: Cow::Borrowed(instructions),
            tools,
            hooks,
            repeats,
            failed_checks: 0,
            written_calls: 0,
            warned_of_truncation: false,
        };
        let outcome = steps.until_answered().await;
        if matches!(outcome, Err(Stop::Steps(_))) && steps.worker.work.steps > 0 {
            steps.ask_for_final_answer().await?;
        }
        outcome
    }
}

impl Steps<'_> {
    async fn until_answered(&mut self) -> Result<(), Stop> {
        // These count consecutive truncated replies, with and without tool calls.
        let (mut cut_calls, mut cut_answers) = (0, 0);
        loop {
            self.turn.take_step(false)?;
            let Reply { text, calls, finish, .. } = self.step(false).await?;
            let is_written_call = calls.is_empty() && self.is_written_call(&text);
            self.worker.work.answer =
                if calls.is_empty() && !is_written_call { text } else { String::new() };
            (cut_calls, cut_answers) = match (finish, calls.is_empty()) {
                (Finish::Length, false) => (cut_calls + 1, 0),
                (Finish::Length, true) => (0, cut_answers + 1),
                _ => (0, 0),
            };
            match (finish, calls.is_empty()) {
                (Finish::Complete, false) => {
                    (self.failed_checks, self.written_calls) = (0, 0);
                    self.run_calls(&calls).await?;
                }
                (Finish::Complete, true) if is_written_call => self.ask_for_real_call()?,
                // An answer is not final if the model has yet to see a sub-agent's report.
                (Finish::Complete, true) if self.hooks.wait_for_pending().await => {}
                (Finish::Complete, true) if !self.worker.answer_matches_schema()? => {}
                (Finish::Complete, true) if self.is_accepted().await? => break,
                (Finish::Complete, true) => {}
                (Finish::Length, false) => self.refuse(&calls, REPLY_WAS_CUT)?,
                (Finish::Length, true) if cut_answers == 1 => {
                    self.worker.remind(vec![fill(CUT_REPLY, &[])])?;
                }
                (Finish::Length, true) => return Err(Stop::OutputTokens),
                _ => {
                    self.worker.work.answer.clear();
                    return Err(Stop::Filtered);
                }
            }
            if cut_calls == MAX_CUT_CALLS {
                return Err(Stop::OutputTokens);
            }
        }
        if self.worker.work.answer.trim().is_empty() {
            self.worker.recorder.notify("The model ended its turn with an empty answer.");
        }
        Ok(())
    }

    fn is_written_call(&self, text: &str) -> bool {
        has_written_call(text, self.worker.conversation.transcript().tools())
    }

    /// Asks the model to repeat a call that it wrote as text. Fails if it keeps doing that.
    fn ask_for_real_call(&mut self) -> Result<(), Stop> {
        self.written_calls += 1;
        if self.written_calls == MAX_WRITTEN_CALLS {
            return Err(Stop::WrittenCalls(self.written_calls));
        }
        self.worker
            .recorder
            .notify("The model wrote a tool call as text, and is asked to make it again.");
        Ok(self.worker.remind(vec![fill(WRITTEN_CALL, &[])])?)
    }

    /// Runs the checks on the answer. If one fails, tells the model why and returns false.
    async fn is_accepted(&mut self) -> Result<bool, Stop> {
        let answer = self.worker.valid_part_of(self.worker.work.answer.clone());
        let transcript = self.worker.conversation.transcript();
        let objection = match self.hooks.check_answer(&answer, transcript, &self.turn.stop).await {
            Ok(None) => return Ok(true),
            _ if self.turn.stop.is_cancelled() => return Err(Stop::Cancelled),
            Ok(Some(objection)) => objection,
            Err(cause) => return Err(Stop::Failed(cause)),
        };
        self.worker.remind(vec![objection])?;
        self.failed_checks += 1;
        if self.failed_checks == MAX_FAILED_CHECKS {
            Err(Stop::Check(self.failed_checks))
        } else {
            Ok(false)
        }
    }

    /// Delivers pending messages and news, compacts if necessary, and asks the model for a reply.
    async fn step(&mut self, is_last: bool) -> Result<Reply, Stop> {
        self.follow_tool_changes().await?;
        let worker = &mut *self.worker;
        let turn = self.turn;
        worker.brief(self.hooks)?;
        worker.record_messages(self.hooks)?;
        let news = self.hooks.take_updates(worker.recorder.sub_agent());
        worker.remind(news.into_iter().chain(is_last.then(|| fill(LAST_CALL, &[]))).collect())?;
        worker.prepare_model(turn).await?;
        worker.compact_if_due(turn).await?;
        // Those two can take long, and the user may have sent more meanwhile.
        worker.record_messages(self.hooks)?;
        // A summary may just have replaced the schema.
        worker.brief_on_schema()?;
        worker.work.steps += 1;
        worker.record(Event::StepStarted { step: worker.work.steps, is_last })?;

        let mut overflows = 0;
        let reply = loop {
            let streamed = Mutex::default();
            match worker.ask(turn, worker.conversation.transcript(), Some(&streamed)).await {
                Err(Stop::Model(error)) if error.kind == ErrorKind::ContextOverflow => {
                    overflows += 1;
                    if overflows > MAX_OVERFLOWS || !worker.shrink_after_overflow(turn).await? {
                        return Err(error.into());
                    }
                }
                Err(stop) => {
                    let text = lock(&streamed).text.trim_end().to_owned();
                    if !text.is_empty() {
                        worker.record(Event::ReplyInterrupted { text })?;
                    }
                    return Err(stop);
                }
                Ok(reply) => break reply,
            }
        };
        worker.work.usage += reply.usage;
        self.warn_of_truncation(reply.usage);
        self.worker.record(Event::Reply(reply.clone()))?;
        Ok(reply)
    }

    /// Takes note of tools that have changed. The model is told at the end of the conversation, so
    /// that the provider's cache of its start stays valid.
    async fn follow_tool_changes(&mut self) -> Result<(), Stop> {
        let changes = self.turn.stop.run_until_cancelled(self.tools.changes()).await;
        let changes = changes.ok_or(Stop::Cancelled)?;
        let told = self.worker.conversation.briefing_on(TOOLS_TOPIC).map(str::to_owned);
        if changes.is_empty() && told.is_none() && matches!(self.current, Cow::Borrowed(_)) {
            return Ok(());
        }
        self.current = Cow::Owned(self.instructions.with_changes(&changes));
        // With no `call_tool`, most servers let a model call only what the request defines.
        if self.instructions.on_demand().is_empty() {
            return Ok(self.worker.instruct(&self.current)?);
        }
        let text = describe_changes(&changes);
        if told.as_ref() != Some(&text) {
            self.worker.record(Event::Briefing { topic: TOOLS_TOPIC.to_owned(), text })?;
        }
        Ok(())
    }

    async fn run_calls(&mut self, calls: &[ToolCall]) -> Result<(), Stop> {
        let tools = &WithLoadTools { tools: self.tools, instructions: &self.current };
        let calls: &Vec<_> = &calls.iter().map(|call| self.current.resolve(call)).collect();
        let recorder = self.worker.recorder.clone();
        let runner = Runner::new(tools, recorder.caller(&self.turn.stop), self.turn.result_chars());
        let mut results = std::pin::pin!(runner.run_in_order(calls));
        let mut most_repeated = (0, "");
        for call in calls {
            let Some(finished) = results.next().await.transpose()? else { break };
            if finished.failed {
                let times = self.repeats.failed(self.worker.work.steps, call, &finished.result);
                most_repeated = most_repeated.max((times, &call.name));
            } else if !tools.is_read_only(&call.name) {
                self.repeats.reset();
                most_repeated = (0, "");
            }
            self.worker.record(finished.into())?;
        }
        // A sub-agent's failure would reach only the model.
        if recorder.sub_agent().is_none() {
            recorder.session().check_storage()?;
        }
        self.hooks.failure().map_or(Ok(()), |error| Err(Stop::Failed(error)))?;
        match most_repeated {
            _ if self.turn.stop.is_cancelled() => Err(Stop::Cancelled),
            (times @ repeats::STOP_AT.., tool) => Err(Stop::Repeats { tool: tool.into(), times }),
            (times @ repeats::WARN_AT.., tool) => {
                let text = fill(REPEATED, &[("tool", tool), ("times", &times.to_string())]);
                Ok(self.worker.remind(vec![text])?)
            }
            _ => Ok(()),
        }
    }

    /// Asks for an answer without tools at the step limit. If the model fails to give one, the step
    /// limit remains the reason that the turn ends.
    async fn ask_for_final_answer(&mut self) -> Result<(), Stop> {
        self.hooks.wait_for_pending().await;
        self.worker.remind_of_schema()?;
        let reply = match self.turn.take_step(true) {
            Ok(()) => self.step(true).await,
            Err(stop) => Err(stop),
        };
        let cause = match reply {
            Ok(Reply { text, calls, .. }) => {
                self.refuse(&calls, TURN_ENDED)?;
                if !text.trim().is_empty() && !self.is_written_call(&text) {
                    self.worker.work.answer = text;
                    return Ok(());
                }
                "the model gave none".to_owned()
            }
            Err(stop @ (Stop::Cancelled | Stop::Session(_))) => return Err(stop),
            Err(stop) => Error::from(stop).message().to_owned(),
        };
        self.worker.recorder.notify(format!("There is no last answer: {cause}."));
        Ok(())
    }

    fn refuse(&mut self, calls: &[ToolCall], why: &str) -> Result<(), SessionError> {
        calls
            .iter()
            .try_for_each(|call| self.worker.record(FinishedCall::refused(call, why).into()))
    }

    fn warn_of_truncation(&mut self, Usage { input_tokens, .. }: Usage) {
        let sent = self.worker.conversation.transcript().text_bytes() as u64;
        let suspect = sent >= SUSPECT_FROM_BYTES
            && (1..sent / SUSPECT_BYTES_PER_TOKEN).contains(&input_tokens);
        if suspect && !std::mem::replace(&mut self.warned_of_truncation, true) {
            self.worker.recorder.notify(format!(
                "The server counted {input_tokens} prompt tokens in {sent} bytes of text, so it may have cut the \
                 conversation. Raise its context size: OLLAMA_CONTEXT_LENGTH or num_ctx for Ollama, --ctx-size for llama.cpp."
            ));
        }
    }
}
