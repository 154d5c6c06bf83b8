//! Builds the conversation from events alone. Both the running loop and a resume go through
//! [`apply`], so the log always holds everything that the model was sent.
//!
//! [`apply`]: Conversation::apply

pub(crate) mod fold;
pub(crate) mod size;

use std::collections::HashMap;

use harness_base::fenced;
use harness_models::{Message, Reply, Transcript, TranscriptExt};
use harness_schema::OutputSchema;
use harness_snapshots::Change;
use harness_tool::{Content, ToolCall};
use jiff::Timestamp;

use self::size::SizeEstimate;
pub use self::size::fair_share;
use crate::agent_tools::ASK_USER;
use crate::template::fill;
use crate::{Compaction, Event};

const UNDONE: &str = include_str!("../../prompts/undone.md");
const REDONE: &str = include_str!("../../prompts/redone.md");
const INTERRUPTED: &str = include_str!("../../prompts/interrupted.md");
const INTERRUPTED_REPLY: &str = include_str!("../../prompts/interrupted-reply.md");
const USER_COMMAND: &str = include_str!("../../prompts/user-command.md");
const MAX_FILES_NAMED: usize = 30;

/// One agent's transcript, with the state that compaction and resuming need.
#[derive(Debug, Default)]
pub struct Conversation {
    transcript: Transcript,
    estimate: SizeEstimate,
    unanswered: Vec<Unanswered>,
    /// Everything that the user said, which is kept across summaries.
    requests: Vec<Request>,
    /// The latest briefing on each topic, with the index of its message.
    briefings: HashMap<String, (usize, String)>,
    /// The messages before this index are already folded.
    folded: usize,
    starts_with_summary: bool,
    is_in_turn: bool,
    /// Reminders to send to the model when the next turn starts.
    pending_reminders: Vec<String>,
    last_reply: Option<Timestamp>,
}

/// A call of the last reply that has no result yet.
#[derive(Debug, Clone)]
pub(crate) struct Unanswered {
    pub(crate) call: ToolCall,
    pub(crate) started: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    User,
    Summary,
    Harness,
}

#[derive(Debug)]
struct Request {
    content: Vec<Content>,
    /// The index of its message, or of the summary that replaced that message.
    message: usize,
}

impl Conversation {
    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    /// Estimates the tokens of the next request.
    pub fn tokens(&self) -> u64 {
        self.estimate.in_tokens(self.estimate.messages())
    }

    /// Whether a turn has started and not ended. Between turns, true means that the last was
    /// killed.
    pub fn is_in_turn(&self) -> bool {
        self.is_in_turn
    }

    pub(crate) fn estimate(&self) -> &SizeEstimate {
        &self.estimate
    }

    pub(crate) fn unanswered(&self) -> &[Unanswered] {
        &self.unanswered
    }

    pub(crate) fn folded(&self) -> usize {
        self.folded
    }

    pub(crate) fn last_reply(&self) -> Option<Timestamp> {
        self.last_reply
    }

    pub(crate) fn requests_before(&self, message: usize) -> impl Iterator<Item = &[Content]> {
        self.requests.iter().filter(move |it| it.message < message).map(|it| &it.content[..])
    }

    /// Returns who wrote a message that has the user role.
    pub(crate) fn author_of(&self, message: usize) -> Author {
        match self.requests.binary_search_by_key(&message, |it| it.message) {
            _ if message == 0 && self.starts_with_summary => Author::Summary,
            Ok(_) => Author::User,
            Err(_) => Author::Harness,
        }
    }

    /// Returns the latest briefing on a topic, unless a summary has replaced it.
    pub fn briefing_on(&self, topic: &str) -> Option<&str> {
        self.briefings.get(topic).map(|(_, text)| text.as_str())
    }

    pub(crate) fn set_output_schema(&mut self, schema: Option<OutputSchema>) {
        self.transcript.set_output_schema(schema);
    }

    /// Notes that the next reply only has to correct an answer that did not match the schema.
    pub(crate) fn expect_correction(&mut self) {
        self.transcript.expect_correction(true);
    }

    pub(crate) fn pending_reminders(&self) -> Vec<String> {
        let interrupted = self.is_in_turn.then(|| fill(INTERRUPTED, &[]));
        interrupted.into_iter().chain(self.pending_reminders.iter().cloned()).collect()
    }

    pub fn apply(&mut self, event: Event, time: Timestamp) {
        match event {
            Event::Instructed { system_prompt, tools, .. } => {
                self.estimate.instruct(&system_prompt, &tools);
                self.transcript.instruct(system_prompt, tools);
            }
            Event::TurnStarted { content, .. } => {
                (self.is_in_turn, self.pending_reminders) = (true, Vec::new());
                self.remember_request(content.clone());
                self.push(Message::User(content));
            }
            Event::Recalled { speaker: crate::Speaker::Assistant, content } => {
                self.add_reply(Reply::new(Content::text_of(&content), Vec::new()))
            }
            Event::Interjected { content } | Event::Recalled { content, .. } => {
                self.remember_request(content.clone());
                self.push(Message::User(content));
            }
            Event::StepStarted { is_last, .. } => self.transcript.forbid_calls(is_last),
            Event::News { text } => self.pending_reminders.push(text),
            Event::UserCommand { command, exit_code, text, .. } => {
                self.pending_reminders.push(about_command(&command, exit_code, &text))
            }
            Event::Reminder { text } => {
                // Between turns, a reminder delivers the pending ones. A fork may end right after it.
                if !self.is_in_turn {
                    self.pending_reminders.clear();
                }
                self.push(Message::User(vec![Content::text(text)]))
            }
            Event::ReplyInterrupted { text } => {
                self.push(Message::Assistant(Reply::new(text, Vec::new())));
                self.pending_reminders.push(fill(INTERRUPTED_REPLY, &[]));
            }
            Event::Briefing { topic, text } => {
                self.briefings.insert(topic, (self.transcript.messages().len(), text.clone()));
                self.push(Message::User(vec![Content::text(text)]));
            }
            Event::Reply(reply) => {
                self.last_reply = Some(time);
                self.add_reply(reply);
            }
            Event::CallStarted { id, arguments, parent: None, .. } => {
                if let Some(open) = self.unanswered.iter_mut().find(|open| open.call.id == id) {
                    open.started = true;
                    open.call.arguments = arguments;
                }
            }
            // A call that the user made directly is logged too, but matches no call of the model.
            Event::CallFinished { mut result, brief, parent: None, .. } => {
                if let Some(at) = self.unanswered.iter().position(|open| open.call.id == result.id)
                {
                    let Unanswered { call, .. } = self.unanswered.remove(at);
                    if result.name == ASK_USER && !result.is_error {
                        let question = call.arguments.get("question").unwrap_or_default();
                        let answer = Content::text_of(&result.content);
                        self.remember_request(vec![Content::text(format!(
                            "Asked {question}, the user answered: {answer}"
                        ))]);
                    }
                    brief.inspect(|brief| brief.apply(&mut result));
                    self.push(Message::ToolResult(result));
                }
            }
            Event::Compacted(compaction) => self.compact(compaction),
            Event::Undone { changes, .. } => {
                self.pending_reminders.push(about_files(UNDONE, &changes))
            }
            Event::Redone { changes, .. } => {
                self.pending_reminders.push(about_files(REDONE, &changes))
            }
            Event::TurnResult(_) => self.is_in_turn = false,
            _ => {}
        }
    }

    /// Remembers what the user said in the message that is about to be pushed.
    fn remember_request(&mut self, content: Vec<Content>) {
        self.requests.push(Request { content, message: self.transcript.messages().len() });
    }

    fn push(&mut self, message: Message) {
        self.estimate.push(&message);
        self.transcript.push(message);
    }

    fn add_reply(&mut self, reply: Reply) {
        self.transcript.expect_correction(false);
        self.estimate.calibrate(reply.usage.input_tokens);
        // Some providers reject an empty message.
        if !reply.text.is_empty() || !reply.calls.is_empty() {
            let open = |call: &ToolCall| Unanswered { call: call.clone(), started: false };
            self.unanswered = reply.calls.iter().map(open).collect();
            self.push(Message::Assistant(reply));
        }
    }

    fn compact(&mut self, Compaction { recent, stubs, summary, .. }: Compaction) {
        let recent = recent.min(self.transcript.messages().len());
        self.folded = if summary.is_some() { 1 } else { self.folded.max(recent) };
        if summary.is_some() {
            self.starts_with_summary = true;
            for request in &mut self.requests {
                request.message = (request.message + 1).saturating_sub(recent);
            }
            self.briefings.retain(|_, (message, _)| *message >= recent);
            self.briefings.values_mut().for_each(|(message, _)| *message = *message + 1 - recent);
        }
        self.transcript.rewrite(|messages| {
            fold::apply(messages, recent, stubs);
            if let Some(summary) = summary {
                messages.splice(..recent, [Message::User(summary)]);
            }
        });
        self.estimate.remeasure(self.transcript.messages());
    }
}

fn about_command(command: &str, exit_code: Option<i32>, output: &str) -> String {
    let ending =
        exit_code.map_or("was stopped".to_owned(), |it| format!("exited with status {it}"));
    let values = [("command", &*fenced(command)), ("ending", &ending), ("output", &fenced(output))];
    fill(USER_COMMAND, &values)
}

fn about_files(template: &str, changes: &[Change]) -> String {
    let files: Vec<_> = changes.iter().filter(|it| !it.is_of_folder()).collect();
    let mut names: Vec<_> =
        files.iter().take(MAX_FILES_NAMED).map(|it| it.path.to_string()).collect();
    names.extend(
        (files.len() > MAX_FILES_NAMED).then(|| format!("{} more", files.len() - MAX_FILES_NAMED)),
    );
    fill(template, &[("files", &names.join(", "))])
}
