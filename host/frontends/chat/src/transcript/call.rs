//! Keeps a tool call's entry up to date, from its start to its result. No package's tool is
//! special-cased by name.

use std::time::{Duration, Instant};

use harness_base::PermissionRequest;
use harness_display as display;
use harness_display::{SUMMARY_CHARS, excerpt, pluralize};
use harness_loop::agent_tools::ASK_USER;
use harness_runtime::USER_CALL_ID;
use harness_session::AnsweredRequest;
use harness_tool::{Content, ToolResult};
use serde_json::{Map, Value};

use super::Transcript;
use crate::{Call, CallState, Diff, Entry, Image, Request, View};

const MAX_ARGUMENT_BYTES: usize = 4000;

/// Identifies a call by its sub-agent, if any, and its id.
type CallKey<'a> = (Option<&'a str>, &'a str);

#[derive(Debug)]
pub(super) struct RunningCall {
    /// The index of its entry.
    at: usize,
    started: Instant,
    /// How long it has waited for the user, which does not count as its time.
    waited: Duration,
}

pub(super) struct Outcome {
    pub(super) duration_ms: u64,
    pub(super) failed: bool,
    pub(super) is_read_only: bool,
}

impl Transcript {
    pub(super) fn start_call(
        &mut self,
        view: &mut View,
        call_key: CallKey<'_>,
        name: &str,
        arguments: &Map<String, Value>,
    ) {
        let question =
            arguments.get("question").and_then(Value::as_str).filter(|_| name == ASK_USER);
        let at = view.push(match question {
            Some(question) => Entry::Request(Request::new(question)),
            None => Entry::Call(Call {
                agent: call_key.0.map(str::to_owned),
                name: excerpt(name, 64),
                summary: display::summarize_arguments(arguments),
                arguments: format_arguments(arguments),
                started: Some(Instant::now()),
                ..Call::default()
            }),
        });
        if question.is_some() {
            self.last_question = at;
        }
        self.track(call_key, at);
        view.set_activity(&format!("Running {}", excerpt(name, 64)));
    }

    /// Has a wrapper's entry show the output, changes and waits of a call that it made.
    pub(super) fn start_wrapped_call(&mut self, call_key: CallKey<'_>, parent: &str) {
        let (_, shown) = self.shown_key((call_key.0, parent));
        self.wrappers.insert(owned_key(call_key), shown);
    }

    pub(super) fn is_wrapped(&self, call_key: CallKey<'_>) -> bool {
        self.wrappers.contains_key(&owned_key(call_key))
    }

    pub(super) fn finish_wrapped_call(&mut self, call_key: CallKey<'_>) {
        self.wrappers.remove(&owned_key(call_key));
    }

    /// Returns the key of the call whose entry shows this one.
    fn shown_key(&self, call_key: CallKey<'_>) -> (Option<String>, String) {
        let wrapper = self.wrappers.get(&owned_key(call_key));
        owned_key((call_key.0, wrapper.map_or(call_key.1, String::as_str)))
    }

    pub(crate) fn start_users_command(&mut self, view: &mut View, command: &str) {
        let at = view.push(Entry::Call(Call {
            name: "!".to_owned(),
            summary: excerpt(command, SUMMARY_CHARS),
            arguments: format!("command: {command}"),
            started: Some(Instant::now()),
            is_users: true,
            ..Call::default()
        }));
        self.track((None, USER_CALL_ID), at);
        view.set_activity("Running your command");
    }

    pub(super) fn finish_users_command(
        &mut self,
        view: &mut View,
        command: &str,
        exit_code: Option<i32>,
        output: &str,
        duration_ms: u64,
    ) {
        let key = owned_key((None, USER_CALL_ID));
        if !self.running.contains_key(&key) {
            self.start_users_command(view, command);
        }
        if let Some(running) = self.running.remove(&key)
            && let Some(Entry::Call(call)) = view.edit(running.at)
        {
            let ending = exit_code.map_or("stopped".to_owned(), |it| format!("exit status {it}"));
            call.state = if exit_code == Some(0) { CallState::Done } else { CallState::Failed };
            call.remark = format!("{ending} · {}", running.describe_duration(duration_ms));
            (call.output, call.shows_output, call.started) = (output.to_owned(), true, None);
        }
    }

    fn track(&mut self, call_key: CallKey<'_>, at: usize) {
        self.running.insert(owned_key(call_key), RunningCall::at(at));
    }

    pub(super) fn show_output(&self, view: &mut View, call_key: CallKey<'_>, tail: &str) {
        if let Some(call) = self.running_call(view, call_key) {
            (call.output, call.shows_output) = (tail.to_owned(), true);
        }
    }

    /// Stops the timer of the call that asks.
    pub(crate) fn begin_request(&mut self, view: &mut View, request: &PermissionRequest) {
        self.hide_passing_notices(view);
        if let Some(call) = key_of(request).and_then(|key| self.running_call(view, key)) {
            call.started = None;
        }
    }

    pub(super) fn end_request(&mut self, view: &mut View, answered: &AnsweredRequest) {
        let key = key_of(&answered.request).map(|key| self.shown_key(key));
        if let Some(running) = key.and_then(|key| self.running.get_mut(&key))
            && let Some(Entry::Call(call)) = view.edit(running.at)
        {
            running.waited =
                running.waited.saturating_add(Duration::from_millis(answered.waited_ms));
            call.started = running.started.checked_add(running.waited);
        }
    }

    pub(super) fn report_progress(&self, view: &mut View, call_key: CallKey<'_>, message: &str) {
        if let Some(call) = self.running_call(view, call_key) {
            call.remark = excerpt(message, SUMMARY_CHARS);
        }
    }

    /// Attaches a diff to its call. Changes without a call come from a background process, and get
    /// an entry of their own.
    pub(super) fn show_changes(
        &self,
        view: &mut View,
        agent: Option<&str>,
        call: Option<&str>,
        diff: Diff,
    ) {
        match call.and_then(|id| self.running_call(view, (agent, id))) {
            // A call that asked a question has changes from before it and from after.
            Some(call) => {
                call.diff.files.extend(diff.files);
                call.diff.notes.extend(diff.notes);
            }
            None if diff.is_empty() => {}
            None => {
                let name = "Changed meanwhile".to_owned();
                view.push(Entry::Call(Call {
                    name,
                    state: CallState::Done,
                    diff,
                    ..Call::default()
                }));
            }
        }
    }

    pub(super) fn finish_call(
        &mut self,
        view: &mut View,
        agent: Option<&str>,
        result: &ToolResult,
        outcome: Outcome,
    ) {
        let Outcome { duration_ms, failed, is_read_only } = outcome;
        let output = Content::text_of(&result.content);
        // A refused call has no start event, so it has no entry yet.
        let running = self.running.remove(&owned_key((agent, &result.id))).unwrap_or_else(|| {
            let agent = agent.map(str::to_owned);
            let name = excerpt(&result.name, 64);
            RunningCall::at(view.push(Entry::Call(Call { agent, name, ..Call::default() })))
        });
        match view.edit(running.at) {
            Some(Entry::Request(request)) if !result.is_error => {
                _ = request.answer.get_or_insert(output)
            }
            Some(Entry::Call(call)) => {
                let has_failed = failed || result.is_error;
                call.state = if has_failed { CallState::Failed } else { CallState::Done };
                let is_edit = !call.diff.files.is_empty() && output.lines().nth(1).is_none();
                call.shows_output = has_failed || !(is_read_only || is_edit);
                (call.remark, call.started) = (running.describe_duration(duration_ms), None);
                if is_read_only && !has_failed {
                    call.remark +=
                        &format!(" · {}", pluralize(output.lines().count() as u64, "line"));
                }
                (call.output, call.pictures) = (output, Image::all_in(&result.content));
            }
            _ => {}
        }
    }

    pub(crate) fn abandon_calls(&mut self, view: &mut View) {
        self.wrappers.clear();
        for (_, RunningCall { at, .. }) in self.running.drain() {
            if let Some(Entry::Call(call)) = view.edit(at) {
                (call.state, call.remark) = (CallState::Failed, "no result".to_owned());
                call.started = None;
            }
        }
    }

    fn running_call<'a>(&self, view: &'a mut View, call_key: CallKey<'_>) -> Option<&'a mut Call> {
        match view.edit(self.running.get(&self.shown_key(call_key))?.at)? {
            Entry::Call(call) => Some(call),
            _ => None,
        }
    }
}

impl RunningCall {
    fn at(at: usize) -> Self {
        Self { at, started: Instant::now(), waited: Duration::ZERO }
    }

    fn describe_duration(&self, duration_ms: u64) -> String {
        display::duration(duration_ms.saturating_sub(self.waited.as_millis() as u64))
    }
}

fn key_of(request: &PermissionRequest) -> Option<CallKey<'_>> {
    request.call.as_ref().map(|call| (call.agent.as_deref(), call.id.as_str()))
}

fn owned_key((agent, id): CallKey<'_>) -> (Option<String>, String) {
    (agent.map(str::to_owned), id.to_owned())
}

fn format_arguments(arguments: &Map<String, Value>) -> String {
    let show = |(name, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match text.split_at(text.floor_char_boundary(MAX_ARGUMENT_BYTES)) {
            (whole, "") => format!("{name}: {whole}"),
            (start, rest) => format!("{name}: {start}… ({})", pluralize(rest.len(), "more byte")),
        }
    };
    arguments.iter().map(show).collect::<Vec<_>>().join("\n")
}
