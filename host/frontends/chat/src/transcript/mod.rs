//! Turns agent events into entries. Live turns and stored logs use the same code, so they look the
//! same.

mod call;
mod stored;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use harness_display as display;
use harness_display::{excerpt, pluralize};
use harness_history::Sessions;
use harness_loop::agent_tools::ASK_USER;
use harness_loop::{Event, Status, TurnResult};
use harness_manager::is_install_notice;
use harness_models::Reply;
use harness_runtime::is_compile_notice;
use harness_tool::Content;

use self::call::RunningCall;
pub use self::stored::StoredChoices;
use crate::project::Resources;
use crate::{Diff, Entry, Image, View};

const MAX_FILES_PER_CALL: usize = 20;
const THINKING: &str = "Thinking";

/// Applies events to a [`View`], and tracks the indexes of entries that later events will change.
#[derive(Debug, Default)]
pub(crate) struct Transcript {
    /// The index of the reply that is being streamed.
    streaming: Option<usize>,
    /// The running calls, by sub-agent and call id.
    running: HashMap<(Option<String>, String), RunningCall>,
    /// For each running call that a wrapper made, the id of the call whose entry shows it.
    wrappers: HashMap<(Option<String>, String), String>,
    /// The indexes of the notices that explain a wait, and go away when that is over.
    passing_notices: Vec<usize>,
    /// How many turns have started.
    pub(crate) turns: u32,
    pub(crate) stored: StoredChoices,
    pub(crate) last_question: usize,
    /// The project's warnings that were already shown, and are not repeated when the agent opens.
    pub(crate) shown_notices: HashSet<String>,
    /// Whether a turn has started and has no result.
    is_in_turn: bool,
}

/// An event with its diff, which is slow to compute and so is prepared before taking the lock.
pub(crate) struct PreparedEvent<'a> {
    agent: Option<&'a str>,
    event: &'a Event,
    diff: Diff,
}

impl<'a> PreparedEvent<'a> {
    pub(crate) fn new(agent: Option<&'a str>, event: &'a Event, sessions: &Sessions) -> Self {
        let diff = match event {
            Event::SubAgent { id, event } => return Self::new(Some(id), event, sessions),
            Event::FilesChanged { changes, .. } => Diff::of(sessions, changes, MAX_FILES_PER_CALL),
            _ => Diff::default(),
        };
        Self { agent, event, diff }
    }
}

impl Transcript {
    pub(crate) fn apply(
        &mut self,
        view: &mut View,
        resources: &Resources,
        prepared: PreparedEvent<'_>,
    ) {
        let PreparedEvent { agent, event, diff } = prepared;
        let is_read_only =
            |name: &str| resources.tools.iter().any(|it| it.read_only && it.name == name);
        self.follow_waiting(view, event);
        match (event, agent) {
            // A question needs an entry of its own, where the user answers it.
            (Event::CallStarted { id, name, parent: Some(parent), wrapped: true, .. }, _)
                if name != ASK_USER =>
            {
                self.start_wrapped_call((agent, id), parent)
            }
            (Event::CallFinished { result, .. }, _) if self.is_wrapped((agent, &result.id)) => {
                self.finish_wrapped_call((agent, &result.id))
            }
            // A script may read a thousand files, so nested read-only calls appear only as progress
            // of their parent call.
            (Event::CallStarted { name, arguments, parent: Some(parent), .. }, _)
                if is_read_only(name) =>
            {
                self.report_progress(
                    view,
                    (agent, parent),
                    &format!("{name} {}", display::summarize_arguments(arguments)),
                )
            }
            (Event::CallFinished { result, parent: Some(_), .. }, _)
                if is_read_only(&result.name) => {}
            (Event::CallStarted { id, name, arguments, .. }, _) => {
                self.start_call(view, (agent, id), name, arguments)
            }
            (Event::CallProgress { id, message }, _) => {
                self.report_progress(view, (agent, id), message)
            }
            (Event::CallOutput { id, tail, .. }, _) => self.show_output(view, (agent, id), tail),
            (Event::PermissionAnswered(answered), _) => self.end_request(view, answered),
            (Event::FilesChanged { call, .. }, _) => {
                self.show_changes(view, agent, call.as_deref(), diff)
            }
            (Event::CallFinished { result, duration_ms, failed, .. }, _) => {
                let is_read_only = is_read_only(&result.name);
                self.finish_call(
                    view,
                    agent,
                    result,
                    call::Outcome { duration_ms: *duration_ms, failed: *failed, is_read_only },
                )
            }
            (Event::Aside(aside), _) => view.status.usage += aside.reply.usage,
            (Event::Activity { message }, _) => view.set_activity(message),
            (event, None) => self.apply_to_main(view, event),
            (event, Some(id)) => apply_to_sub_agent(view, id, event),
        }
    }

    /// Keeps track of how long the model has been silent, and hides the notices of a wait that is over.
    fn follow_waiting(&mut self, view: &mut View, event: &Event) {
        let now = Instant::now();
        match event {
            Event::StepStarted { .. } | Event::ModelSwitched { .. } => {
                view.set_silent_since(Some(now))
            }
            Event::Activity { .. } => view
                .set_silent_since(view.work.as_ref().and_then(|it| it.silent_since).and(Some(now))),
            Event::Retry { wait_ms, .. } => {
                view.set_silent_since(now.checked_add(Duration::from_millis(*wait_ms)));
                self.hide_passing_notices(view);
            }
            Event::TextDelta { .. } | Event::ReasoningDelta { .. } => {
                view.set_silent_since(Some(now));
                self.hide_passing_notices(view);
            }
            Event::Reply(_)
            | Event::Aside(_)
            | Event::CallOutput { .. }
            | Event::CallFinished { .. }
            | Event::TurnResult(_) => {
                view.set_silent_since(None);
                self.hide_passing_notices(view);
            }
            _ => {}
        }
    }

    pub(crate) fn show_notice(&mut self, view: &mut View, notice: &str) {
        if is_compile_notice(notice) || is_install_notice(notice) {
            self.passing_notices.push(view.push(Entry::info(notice)));
        } else {
            view.push(Entry::warning(notice));
        }
    }

    fn hide_passing_notices(&mut self, view: &mut View) {
        self.passing_notices.drain(..).for_each(|at| view.hide(at));
    }

    /// Ends a turn that has no result in the log, as happens when the process is killed.
    fn end_unfinished_turn(&mut self, view: &mut View) {
        if std::mem::take(&mut self.is_in_turn) {
            self.abandon_calls(view);
            view.push(Entry::warning("This turn was cut off."));
        }
    }

    fn apply_to_main(&mut self, view: &mut View, event: &Event) {
        match event {
            Event::SessionOpened { session, .. } => view.status.session = Some(session.clone()),
            Event::TurnStarted { content, .. } => {
                self.end_unfinished_turn(view);
                (self.is_in_turn, self.turns) = (true, self.turns + 1);
                view.push(user_entry(content, Some(self.turns)));
            }
            Event::Interjected { content }
            | Event::Recalled { speaker: harness_loop::Speaker::User, content } => {
                _ = view.push(user_entry(content, None))
            }
            Event::UserCommand { command, exit_code, text, duration_ms } => {
                self.finish_users_command(view, command, *exit_code, text, *duration_ms)
            }
            Event::ReplyInterrupted { text, .. } => {
                self.write_reply(view, |_, so_far| so_far.clone_from(text))
            }
            Event::Recalled { content, .. } => {
                view.push(Entry::Reply {
                    reasoning: String::new(),
                    text: Content::text_of(content),
                });
            }
            Event::StepStarted { .. } => view.set_activity(THINKING),
            Event::TextDelta { text } => self.write_reply(view, |_, so_far| *so_far += text),
            Event::ReasoningDelta { text } => self.write_reply(view, |so_far, _| *so_far += text),
            Event::Reply(reply) => self.finish_reply(view, reply),
            Event::Retry { .. } | Event::ModelSwitched { .. } => {
                let notice = Entry::warning(display::describe_event(event).unwrap_or_default());
                // The partly streamed reply is discarded, so the notice replaces it.
                self.streaming.take().into_iter().for_each(|at| view.hide(at));
                let at = view.push(notice);
                match event {
                    Event::ModelSwitched { to, .. } => view.status.model.clone_from(to),
                    _ => self.passing_notices.push(at),
                }
            }
            Event::Compacted(compaction) => {
                view.status.context_tokens = compaction.tokens_after;
                view.push(Entry::info(display::describe_event(event).unwrap_or_default()));
            }
            Event::Undone { turn, changes } | Event::Redone { turn, changes } => {
                let done = if matches!(event, Event::Undone { .. }) { "Undid" } else { "Redid" };
                view.push(Entry::info(format_args!(
                    "{done} turn {turn}: {}.",
                    list_files(changes)
                )));
            }
            Event::Notice { message } if !self.shown_notices.contains(message) => {
                self.show_notice(view, message)
            }
            Event::TurnResult(result) => self.finish_turn(view, result),
            _ => {}
        }
    }

    fn write_reply(&mut self, view: &mut View, write: impl FnOnce(&mut String, &mut String)) {
        let empty = || Entry::Reply { reasoning: String::new(), text: String::new() };
        let at = *self.streaming.get_or_insert_with(|| view.push(empty()));
        if let Some(Entry::Reply { reasoning, text }) = view.edit(at) {
            write(reasoning, text);
        }
    }

    fn finish_reply(&mut self, view: &mut View, Reply { text, reasoning, usage, .. }: &Reply) {
        if self.streaming.is_some() || !text.trim().is_empty() || !reasoning.trim().is_empty() {
            self.write_reply(view, |thought, said| {
                (*thought, *said) = (reasoning.clone(), text.clone())
            });
        }
        self.streaming = None;
        view.status.usage += *usage;
        if usage.input_tokens > 0 {
            view.status.context_tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        }
    }

    fn finish_turn(&mut self, view: &mut View, result: &TurnResult) {
        (self.streaming, self.is_in_turn) = (None, false);
        self.abandon_calls(view);
        if let Some(receipt) = &result.receipt {
            view.push(Entry::Receipt { lines: display::describe_receipt(receipt) });
        }
        let ending = match (result.status, &result.reason) {
            (Status::Cancelled, _) => Entry::warning("Cancelled."),
            (Status::Failed, Some(reason)) => Entry::error(reason),
            (_, Some(reason)) => Entry::warning(format_args!("Stopped: {reason}")),
            (_, None) if result.incomplete => Entry::warning("The answer is incomplete."),
            (_, None) => return,
        };
        view.push(ending);
    }
}

/// Shows a sub-agent's event as a one-line notice. Its text is not shown, because several stream at
/// once and their answers arrive as call results.
fn apply_to_sub_agent(view: &mut View, id: &str, event: &Event) {
    let line = match event {
        Event::Reply(reply) => return view.status.usage += reply.usage,
        Event::TurnStarted { content, .. } => {
            Content::text_of(content).trim().split("\n\n").next().map(|start| excerpt(start, 200))
        }
        Event::TurnResult(TurnResult { reason: Some(reason), .. }) => Some(excerpt(reason, 200)),
        Event::TurnResult(result) => Some(format!("done in {}", pluralize(result.steps, "step"))),
        Event::Reminder { .. } => None,
        event => display::describe_event(event),
    };
    line.into_iter().for_each(|line| _ = view.push(Entry::info(format_args!("[{id}] {line}"))));
}

/// Builds the entry for a user's message. The first text block is what the user wrote. Each later
/// one is an attachment, named on its first line.
fn user_entry(content: &[Content], turn: Option<u32>) -> Entry {
    let mut texts = content.iter().filter_map(Content::as_text);
    Entry::User {
        text: texts.next().unwrap_or_default().to_owned(),
        attached: texts.filter_map(|text| text.lines().next()).map(str::to_owned).collect(),
        pictures: Image::all_in(content),
        turn,
    }
}

fn list_files(changes: &[harness_snapshots::Change]) -> String {
    let files = changes.iter().filter(|it| !it.is_of_folder());
    let paths: Vec<_> = files.map(|it| it.path.to_string()).collect();
    match paths.split_at(paths.len().min(MAX_FILES_PER_CALL)) {
        ([], _) => "no file".to_owned(),
        (named, []) => named.join(", "),
        (named, more) => format!("{}, and {} more", named.join(", "), more.len()),
    }
}
