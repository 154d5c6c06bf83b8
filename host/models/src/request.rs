//! A transcript as a request body, whatever its dialect.

use std::collections::{HashMap, HashSet};

use bytes::{BufMut, Bytes, BytesMut};
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::dialect::{Style, WireTool};
use crate::lesson::Lesson;
use crate::{Content, DialectName, Message, Reply, ToolCalls, Transcript, text_tools};

/// How a message ends whose last field is a list of content.
const CONTENT_END: &[u8] = b"}]}";
const MAX_ID: usize = 40;
const NO_PICTURE: &str = "[A picture is left out here, as you cannot see pictures.]";

/// The start of the last request. Between compactions messages are only added, so a step encodes just
/// its own, and the prefix stays byte for byte the same for the provider's cache.
#[derive(Debug, Default)]
pub(crate) struct Prefix {
    /// All that decides how it is encoded.
    style: String,
    messages: usize,
    bytes: Bytes,
    ids: Ids,
}

/// Makes the ids of other models' calls short, plain and unique, as providers want them.
#[derive(Debug, Default)]
struct Ids {
    taken: HashSet<String>,
    /// Those of the last reply that were replaced.
    replaced: HashMap<String, String>,
}

/// The body in pieces, so that the prefix is not copied.
pub(crate) fn body(transcript: &Transcript, style: &Style<'_>) -> Vec<Bytes> {
    let (options, mut pieces) =
        (style.options, vec![transcript.prefix().extend(transcript, style)]);
    let mut rest = BytesMut::new();
    // The mark moves on with each step, so it is no part of the prefix.
    let awaits_reply = !matches!(transcript.messages().last(), None | Some(Message::Assistant(_)));
    if let Some((name, mark)) = style.last_mark()
        && awaits_reply
        && let Some(open) = pieces[0].strip_suffix(CONTENT_END).map(<[u8]>::len)
    {
        pieces[0].truncate(open);
        write(&mut rest, &format!(",\"{name}\":"), &mark);
        rest.put_slice(CONTENT_END);
    }
    rest.put_u8(b']');
    let mut fields = options.dialect.dialect().fields(style);
    fields.extend(options.extra_body.clone());
    let has_tools = !transcript.tools().is_empty() && options.tool_calls == ToolCalls::Native;
    if transcript.forbids_calls() && has_tools && !style.knows(Lesson::NoToolChoice) {
        let none = match options.dialect {
            DialectName::Messages => json!({"type": "none"}),
            DialectName::Chat | DialectName::Responses => json!("none"),
        };
        fields.insert("tool_choice".to_owned(), none);
    }
    for (name, value) in &fields {
        write(&mut rest, ",", name);
        write(&mut rest, ":", value);
    }
    rest.put_u8(b'}');
    pieces.push(rest.freeze());
    pieces
}

pub(crate) fn write(body: &mut BytesMut, punctuation: &str, value: &impl Serialize) {
    body.put_slice(punctuation.as_bytes());
    // Neither plain data nor a write to memory can fail.
    let _ = serde_json::to_writer(body.writer(), value);
}

impl Prefix {
    fn extend(&mut self, transcript: &Transcript, style: &Style<'_>) -> Bytes {
        let (options, dialect) = (style.options, style.options.dialect.dialect());
        let key =
            (&options.name, &options.id, options.dialect, options.tool_calls, options.is_text_only);
        let key = format!("{:?}", (key, options.cache, options.cache_marks, style.lessons));
        if self.style != key {
            *self = Self { style: key, ..Self::default() };
        }
        // No copy, unless an earlier request still holds these bytes.
        let mut body = BytesMut::from(std::mem::take(&mut self.bytes));
        if body.is_empty() {
            write(&mut body, r#"{"model":"#, &options.id);
            let tools: Vec<_> = transcript.tools().iter().map(WireTool::from).collect();
            match options.tool_calls {
                ToolCalls::Native => dialect.open(&mut body, transcript.system(), &tools, style),
                ToolCalls::Text => {
                    dialect.open(
                        &mut body,
                        &text_tools::system(transcript.system(), &tools),
                        &[],
                        style,
                    );
                }
            }
        }
        let (messages, mut new) = (transcript.messages(), Vec::new());
        for (place, mut message) in (self.messages..).zip(messages[self.messages..].to_vec()) {
            if style.knows(Lesson::ReplyAfterResults)
                && matches!(messages[..=place], [.., Message::ToolResult(_), Message::User(_)])
            {
                new.push(Message::Assistant(Reply { text: "…".to_owned(), ..Reply::default() }));
            }
            leave_out_what_is_refused(&mut message, place, style);
            self.ids.apply(&mut message, style);
            new.push(message);
        }
        if options.tool_calls == ToolCalls::Text {
            new = text_tools::messages(&new);
        }
        for message in dialect.messages(&new, style) {
            let comma = if body.ends_with(b"[") { "" } else { "," };
            write(&mut body, comma, &message);
        }
        (self.messages, self.bytes) = (transcript.messages().len(), body.freeze());
        self.bytes.clone()
    }
}

fn leave_out_what_is_refused(message: &mut Message, place: usize, style: &Style<'_>) {
    let content = match message {
        Message::User(content) => content,
        Message::ToolResult(result) => &mut result.content,
        Message::Assistant(reply) => {
            let is_stale =
                |it: &Lesson| matches!(it, Lesson::StaleReasoning(count) if place < *count);
            reply.opaque.take_if(|_| style.lessons.iter().any(is_stale));
            return;
        }
    };
    if style.options.is_text_only || style.knows(Lesson::NoImages) {
        let texts: Vec<_> = content.iter().map(|it| it.as_text().unwrap_or(NO_PICTURE)).collect();
        *content = vec![Content::text(texts.join("\n"))];
    }
}

impl Ids {
    fn apply(&mut self, message: &mut Message, style: &Style<'_>) {
        match message {
            Message::Assistant(reply) => {
                self.replaced.clear();
                for call in &mut reply.calls {
                    let is_new = self.taken.insert(call.id.clone());
                    let will_do = is_new && is_plain(&call.id) && !style.knows(Lesson::ShortIds);
                    if reply.model != style.options.name && !will_do {
                        let hash = Sha256::digest(format!("{} {}", self.taken.len(), call.id));
                        let id = hex::encode(hash)[..9].to_owned();
                        self.taken.insert(id.clone());
                        self.replaced.insert(std::mem::replace(&mut call.id, id.clone()), id);
                    }
                }
            }
            Message::ToolResult(result) => {
                if let Some(id) = self.replaced.get(&result.id) {
                    result.id.clone_from(id);
                }
            }
            Message::User(_) => {}
        }
    }
}

fn is_plain(id: &str) -> bool {
    id.len() <= MAX_ID && id.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
}
