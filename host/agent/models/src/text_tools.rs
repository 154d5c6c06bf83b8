//! Emulates tool calls in plain text, for models without native support. The agent loop sees no
//! difference.

use std::fmt::Write;

use harness_tool::{Content, ToolSpec};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::dialect::{RawCall, WireTool, finish_calls, flagged_text, images_of, runs, text_of};
use crate::{Message, Reply, arguments, portable};

const PROMPT: &str = include_str!("../prompts/text-tools.md");
const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";

pub(crate) fn system(system: &str, tools: &[WireTool<'_>]) -> String {
    if tools.is_empty() {
        return system.to_owned();
    }
    let lines: Vec<_> = tools.iter().map(|tool| json!(tool).to_string()).collect();
    format!("{system}\n\n{PROMPT}{}", lines.join("\n"))
}

/// Returns the messages with their tool calls and results rewritten as text.
pub(crate) fn messages(messages: &[Message]) -> Vec<Message> {
    let as_text = |run: &[Message]| {
        let mut text = String::new();
        let mut images = Vec::new();
        for message in run {
            match message {
                Message::User(_) => return message.clone(),
                Message::Assistant(reply) => return Message::Assistant(with_calls_as_text(reply)),
                Message::ToolResult(result) => {
                    // Escape the tag, so that a result cannot close its own element or open
                    // another.
                    let body = flagged_text(result).replace("tool_response", "tool\\_response");
                    let name = portable::name(&result.name);
                    let _ =
                        writeln!(text, "<tool_response name=\"{name}\">\n{body}\n</tool_response>");
                    images.extend(images_of(result).cloned());
                }
            }
        }
        Message::User([Content::text(text.trim_end())].into_iter().chain(images).collect())
    };
    runs(messages).map(as_text).collect()
}

fn with_calls_as_text(reply: &Reply) -> Reply {
    let mut text = reply.text.clone();
    for call in &reply.calls {
        let call = json!({"name": portable::name(&call.name), "arguments": call.arguments});
        let _ = write!(text, "\n{OPEN}\n{call}\n{CLOSE}");
    }
    Reply { text: text.trim_start().to_owned(), ..Reply::default() }
}

/// Moves the calls in a reply's text to [`Reply::calls`]. Text after them is dropped, because it
/// can only be about results that the model made up.
pub(crate) fn take_calls(reply: &mut Reply, tools: &[ToolSpec]) {
    let Some((start, mut json)) = next_call(&reply.text, after_thinking(&reply.text)) else {
        return;
    };
    let mut found = Vec::new();
    loop {
        let text = &reply.text[json..];
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let length = match values.next() {
            Some(Ok(_)) => values.byte_offset(),
            _ => text.find(CLOSE).unwrap_or(text.len()),
        };
        found.push(arguments::parse(text[..length].trim_end().trim_end_matches('`')));
        let end = json + length;
        match next_call(&reply.text, end) {
            Some((tag, next)) if !reply.text[end..tag].contains("<tool_response") => json = next,
            _ => break,
        }
    }

    let raw = found.iter().map(|call| {
        let field = |name| call.as_ref().ok()?.get(name).map(text_of);
        RawCall {
            id: String::new(),
            name: field("name").unwrap_or_else(|| "unknown".to_owned()),
            arguments: field("arguments").or_else(|| field("parameters")).unwrap_or_default(),
        }
    });
    for (mut call, read) in finish_calls(raw, tools).into_iter().zip(&found) {
        call.malformed = read.as_ref().err().cloned().or(call.malformed);
        reply.calls.push(call);
    }
    reply.text.truncate(reply.text[..start].trim_end().len());
}

/// Returns the offset at which the thinking ends. Calls inside the thinking do not count.
fn after_thinking(text: &str) -> usize {
    let Some(end) = text.find("</think>") else {
        return if text.trim_start().starts_with("<think>") { text.len() } else { 0 };
    };
    // A chat template may supply the opening tag. A closing tag in a call's arguments is just text.
    let is_in_call = text[..end].rfind(OPEN) > text[..end].rfind(CLOSE);
    if is_in_call && !text.trim_start().starts_with("<think>") { 0 } else { end }
}

/// Returns the offsets of the next call's tag and of its JSON. Skips a tag that no JSON follows, as
/// that is only a mention.
fn next_call(text: &str, from: usize) -> Option<(usize, usize)> {
    text[from..].match_indices(OPEN).find_map(|(at, _)| {
        let rest = text[from + at + OPEN.len()..].trim_start();
        let rest = rest.trim_start_matches("```json").trim_start_matches("```").trim_start();
        rest.starts_with('{').then_some((from + at, text.len() - rest.len()))
    })
}

/// Filters tool calls out of the streamed text that the user sees.
#[derive(Debug, Default)]
pub(crate) struct CallFilter {
    held: String,
}

impl CallFilter {
    /// Takes the next delta and returns the text that is safe to show: everything before a call's
    /// tag, or before what may be the start of one.
    pub(crate) fn feed(&mut self, text: &str) -> String {
        if self.held.starts_with(OPEN) {
            return String::new();
        }
        self.held.push_str(text);
        let may_open = |at: &usize| OPEN.starts_with(&self.held[*at..]);
        let tag = self.held.find(OPEN).or_else(|| self.held.rfind('<').filter(may_open));
        self.held.drain(..tag.unwrap_or(self.held.len())).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn read(text: &str) -> Value {
        let mut reply = Reply { text: text.to_owned(), ..Reply::default() };
        take_calls(&mut reply, &[]);
        let calls =
            reply.calls.iter().map(|it| json!([it.name, it.arguments, it.malformed.is_some()]));
        json!([reply.text, calls.collect::<Value>()])
    }

    #[test]
    fn calls_are_read_as_small_models_write_them() {
        let one = json!(["Look.", [["f", {"a": "</tool_call>"}, false]]]);
        for call in [
            r#"{"name": "f", "arguments": {"a": "</tool_call>"}}</tool_call>"#,
            r#"{"name": "f", "parameters": {"a": "</tool_call>"}}"#,
            "\n```json\n{\"name\": \"f\", \"arguments\": {\"a\": \"</tool_call>\"}}\n```\n</tool_call>",
            r#"{"name": "f", "arguments": {"a": "</tool_call>"}}</tool_call><tool_response>x</tool_response><tool_call>{"name": "g"}"#,
        ] {
            assert_eq!(read(&format!("Look.\n<tool_call>{call}")), one, "{call}");
        }
        assert_eq!(
            read(
                r#"<tool_call>{"name": "f",}</tool_call> <tool_call>{"name": "g", "arguments": {"a"#
            ),
            json!(["", [["f", {}, false], ["unknown", {}, true]]])
        );
    }

    #[test]
    fn a_mention_or_a_thought_is_no_call() {
        for text in [
            "Use `<tool_call>` tags.",
            r#"<think><tool_call>{"name": "f"}</think>No."#,
            r#"<tool_call>{"name": "f"}</tool_call></think>No."#,
        ] {
            assert_eq!(read(text), json!([text, []]));
        }
    }

    #[test]
    fn no_piece_of_a_call_is_shown() {
        let text = "a < b <tool> é<tool_call>{}</tool_call>";
        let mut filter = CallFilter::default();
        let shown: String =
            text.chars().map(|character| filter.feed(&character.to_string())).collect();
        assert_eq!(shown, "a < b <tool> é");
    }

    #[test]
    fn fuzz_what_is_shown_does_not_depend_on_how_it_arrives() {
        let sample = "<think>é <tool_call></think>A <tool_call>\n```json\n{\"name\": \"a\", \"arguments\": {}}\n```</tool_call> <tool";
        harness_fuzz::fuzz(2000, &[sample], |text| {
            let mut filter = CallFilter::default();
            let shown: String =
                text.split_inclusive(|_| true).map(|character| filter.feed(character)).collect();
            assert_eq!(shown, CallFilter::default().feed(text));
            read(text);
        });
    }
}
