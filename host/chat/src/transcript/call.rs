//! The entry of a call, from its start to its result. It knows no package's tool by name.

use harness::ASK_USER;
use harness::model::{Content, ToolResult};
use serde_json::{Map, Value};

use super::Transcript;
use crate::words::{self, SUMMARY_CHARS, counted, excerpt};
use crate::{Call, CallState, Diff, Entry, Picture, Request, View};

const MAX_ARGUMENT_BYTES: usize = 4000;

/// The sub-agent, and the id.
type Which<'a> = (Option<&'a str>, &'a str);

pub(super) struct Ending {
    pub(super) duration_ms: u64,
    pub(super) failed: bool,
    pub(super) is_read: bool,
}

impl Transcript {
    pub(super) fn start_call(
        &mut self,
        view: &mut View,
        which: Which<'_>,
        name: &str,
        arguments: &Map<String, Value>,
    ) {
        let question =
            arguments.get("question").and_then(Value::as_str).filter(|_| name == ASK_USER);
        let at = view.push(match question {
            Some(question) => Entry::Request(Request {
                question: question.to_owned(),
                details: Vec::new(),
                answer: None,
            }),
            None => Entry::Call(Call {
                agent: which.0.map(str::to_owned),
                name: excerpt(name, 64),
                summary: words::summary(arguments),
                arguments: in_full(arguments),
                ..Call::default()
            }),
        });
        if question.is_some() {
            self.last_question = at;
        }
        self.running.insert(key(which), at);
        view.set_activity(&format!("Running {}", excerpt(name, 64)));
    }

    pub(super) fn report_progress(&self, view: &mut View, which: Which<'_>, message: &str) {
        if let Some(call) = self.running_call(view, which) {
            call.remark = excerpt(message, SUMMARY_CHARS);
        }
    }

    /// Changes that come with no call are those of a process that was left running.
    pub(super) fn show_changes(
        &self,
        view: &mut View,
        agent: Option<&str>,
        call: Option<&str>,
        diff: Diff,
    ) {
        match call.and_then(|id| self.running_call(view, (agent, id))) {
            Some(call) => call.diff = diff,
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
        ending: Ending,
    ) {
        let (Ending { duration_ms, failed, is_read }, output) =
            (ending, Content::text_of(&result.content));
        // One that was refused has had no start.
        let at = self.running.remove(&key((agent, &result.id))).unwrap_or_else(|| {
            let (agent, name) = (agent.map(str::to_owned), excerpt(&result.name, 64));
            view.push(Entry::Call(Call { agent, name, ..Call::default() }))
        });
        match view.edit(at) {
            Some(Entry::Request(request)) if !result.is_error => {
                _ = request.answer.get_or_insert(output)
            }
            Some(Entry::Call(call)) => {
                let has_failed = failed || result.is_error;
                call.state = if has_failed { CallState::Failed } else { CallState::Done };
                let is_edit = !call.diff.files.is_empty() && output.lines().nth(1).is_none();
                call.shows_output = has_failed || !(is_read || is_edit);
                call.remark = words::duration(duration_ms);
                if is_read && !has_failed {
                    call.remark +=
                        &format!(" · {}", counted(output.lines().count() as u64, "line"));
                }
                (call.output, call.pictures) = (output, Picture::all_in(&result.content));
            }
            _ => {}
        }
    }

    pub(super) fn abandon_calls(&mut self, view: &mut View) {
        for (_, at) in self.running.drain() {
            if let Some(Entry::Call(call)) = view.edit(at) {
                (call.state, call.remark) = (CallState::Failed, "no result".to_owned());
            }
        }
    }

    fn running_call<'a>(&self, view: &'a mut View, which: Which<'_>) -> Option<&'a mut Call> {
        match view.edit(*self.running.get(&key(which))?)? {
            Entry::Call(call) => Some(call),
            _ => None,
        }
    }
}

fn key((agent, id): Which<'_>) -> (Option<String>, String) {
    (agent.map(str::to_owned), id.to_owned())
}

fn in_full(arguments: &Map<String, Value>) -> String {
    let show = |(name, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match text.split_at(text.floor_char_boundary(MAX_ARGUMENT_BYTES)) {
            (whole, "") => format!("{name}: {whole}"),
            (start, rest) => format!("{name}: {start}… ({} more bytes)", rest.len()),
        }
    };
    arguments.iter().map(show).collect::<Vec<_>>().join("\n")
}
