//! Shows a turn's events to a person, on stderr: a line for each call, and on a terminal one more
//! that says what is happening right now.

use std::collections::{HashMap, HashSet};
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use anstyle::Style;
use harness_display::{self as display, ReceiptLine, Verdict};
use harness_loop::{Event, Status, TurnResult};
use harness_models::Usage;
use harness_tool::{Content, ToolResult};

use crate::terminal::{self, BAD, BOLD, DIM, GOOD, WARNING, excerpt, pluralize};

const LIVE_CHARS: usize = 70;
const ERASE_LINE: &str = "\r\x1b[K";

#[derive(Default)]
struct Steps {
    /// Whether there is a terminal to keep a live line on.
    live: bool,
    /// The end of the text that is streaming in.
    streamed: String,
    folder: String,
    /// The sub-agent whose event is being shown, as the start of a line.
    who: String,
    /// The arguments of each running call, by its agent and its id.
    running: HashMap<(String, String), String>,
    /// The running calls that wrappers made. They get no line, since the wrapper's own says it all.
    wrapped: HashSet<(String, String)>,
}

pub fn listener() -> impl Fn(&Event) + Send + Sync + 'static {
    let live =
        io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let steps = Mutex::new(Steps { live, ..Steps::default() });
    move |event| steps.lock().unwrap_or_else(PoisonError::into_inner).show(event)
}

impl Steps {
    fn show(&mut self, event: &Event) {
        match event {
            Event::SessionOpened { folder, .. } => self.folder.clone_from(folder),
            Event::TurnStarted { model, .. } => {
                self.say(&[(DIM, &format!("{model} in {}", self.folder))])
            }
            Event::StepStarted { .. } => {
                self.streamed.clear();
                self.set_live("waiting for the model");
            }
            Event::TextDelta { text } | Event::ReasoningDelta { text } if self.live => {
                self.streamed.push_str(text);
                self.streamed.drain(
                    ..self
                        .streamed
                        .floor_char_boundary(self.streamed.len().saturating_sub(LIVE_CHARS)),
                );
                self.set_live(&self.streamed);
            }
            Event::Retry { .. }
            | Event::ModelSwitched { .. }
            | Event::Reminder { .. }
            | Event::Notice { .. } => {
                self.streamed.clear();
                self.say(&[(WARNING, &display::describe_event(event).unwrap_or_default())]);
            }
            // A reply with no calls is the answer, which goes to stdout.
            Event::Reply(reply) if !reply.calls.is_empty() && !reply.text.trim().is_empty() => {
                self.say(&[(Style::new(), reply.text.trim())]);
            }
            Event::CallStarted { id, wrapped: true, .. } => {
                self.wrapped.insert((self.who.clone(), id.clone()));
            }
            Event::CallStarted { id, name, arguments, .. } => {
                let arguments =
                    format!(" {}", display::summarize_arguments(arguments)).trim_end().to_owned();
                self.set_live(&format!("{name}{arguments}"));
                self.running.insert((self.who.clone(), id.clone()), arguments);
            }
            Event::CallProgress { message, .. } | Event::Activity { message } => {
                self.set_live(message)
            }
            Event::Compacted(_) => {
                self.say(&[(DIM, &display::describe_event(event).unwrap_or_default())])
            }
            Event::SubAgent { id, event } => {
                self.who = format!("  [{id}] ");
                self.show_of_sub_agent(event);
                self.who.clear();
            }
            Event::CallFinished { result, duration_ms, failed, parent, .. } => {
                self.show_result(result, *failed || result.is_error, *duration_ms, parent.is_some())
            }
            Event::TurnResult(result) => self.show_end(result),
            _ => {}
        }
    }

    /// Shows a sub-agent's event. Several of them stream at once, so their text is not shown as it arrives.
    fn show_of_sub_agent(&mut self, event: &Event) {
        match event {
            Event::TurnStarted { content, .. } => {
                self.say(&[(DIM, &excerpt(&Content::text_of(content), 100))])
            }
            Event::TurnResult(result) => match result.error() {
                Some(error) => self.say(&[(WARNING, error.message())]),
                None => self.say(&[(DIM, &format!("done in {}", pluralize(result.steps, "step")))]),
            },
            Event::TextDelta { .. } | Event::ReasoningDelta { .. } | Event::Reply(_) => {}
            event => self.show(event),
        }
    }

    /// Shows a call's result. A tool may make hundreds of nested calls, so each gets one line unless it fails.
    fn show_result(
        &mut self,
        result: &ToolResult,
        failed: bool,
        duration_ms: u64,
        is_by_tool: bool,
    ) {
        let key = (self.who.clone(), result.id.clone());
        if self.wrapped.remove(&key) {
            return;
        }
        let arguments = self.running.remove(&key).unwrap_or_default();
        let (style, mark) = if failed { (BAD, "  ✗ ") } else { (GOOD, "  ✓ ") };
        let (name, time) = (excerpt(&result.name, 64), format!(" ({duration_ms} ms)"));
        let indent = if is_by_tool { "  │" } else { "" };
        self.say(&[
            (DIM, indent),
            (style, mark),
            (BOLD, &name),
            (Style::new(), &arguments),
            (DIM, &time),
        ]);
        if is_by_tool && !failed {
            return;
        }

        let text = Content::text_of(&result.content);
        let more = match text.lines().count() {
            0 | 1 => String::new(),
            lines => format!(" (+{} more)", lines - 1),
        };
        let first =
            excerpt(text.lines().next().unwrap_or_default(), if failed { 200 } else { LIVE_CHARS });
        self.say(&[(if failed { BAD } else { DIM }, &format!("{indent}    {first}{more}"))]);
    }

    fn show_end(&self, result: &TurnResult) {
        let TurnResult { status, reason, session, steps, usage, models, incomplete, .. } = result;
        for ReceiptLine { verdict, text } in
            result.receipt.iter().flat_map(|it| display::describe_receipt(it))
        {
            let style = match verdict {
                Verdict::Neutral => DIM,
                Verdict::Good => GOOD,
                Verdict::Doubtful => WARNING,
                Verdict::Bad => BAD,
            };
            self.say(&[(style, &format!("{} {text}", verdict.mark()))]);
        }
        self.say(&[(
            DIM,
            &format!("{}{}, session {session}", pluralize(*steps, "step"), usage_suffix(usage)),
        )]);
        if models.len() > 1 || models.values().any(|whole| whole != usage) {
            for (model, usage) in models {
                self.say(&[(
                    DIM,
                    &format!("  {model} in this conversation{}", usage_suffix(usage)),
                )]);
            }
        }
        match (status, reason) {
            (Status::Cancelled, _) => self.say(&[(WARNING, "Cancelled.")]),
            (Status::Limit, Some(reason)) => terminal::labelled(BAD, "limit", reason),
            (_, Some(reason)) => terminal::error(reason),
            (_, None) => {}
        }
        if *incomplete {
            terminal::warning("the answer is incomplete");
        }
    }

    fn say(&self, pieces: &[(Style, &str)]) {
        if self.live {
            let _ = io::stderr().write_all(ERASE_LINE.as_bytes());
        }
        terminal::say(
            &[&[(DIM, self.who.as_str())][..usize::from(!self.who.is_empty())], pieces].concat(),
        );
    }

    /// Replaces the status line. It is written with wrapping off, so that it can be erased in any terminal.
    fn set_live(&self, text: &str) {
        if self.live {
            let _ = io::stderr().write_all(
                format!("{ERASE_LINE}\x1b[?7l  … {}\x1b[?7h", excerpt(text, LIVE_CHARS)).as_bytes(),
            );
        }
    }
}

/// Formats the usage as a suffix that starts with a comma. It is empty if no tokens were counted.
fn usage_suffix(usage: &Usage) -> String {
    display::describe_usage(usage).map(|words| format!(", {words}")).unwrap_or_default()
}
