//! Encodes a transcript as a request body in any dialect.

use std::collections::{HashMap, HashSet};

use bytes::{BufMut, Bytes, BytesMut};
use harness_config::model::{StructuredOutput, ToolCalls};
use harness_fs::Digest;
use harness_tool::Content;

use crate::dialect::{Style, WireTool, write};
use crate::images::images_in;
use crate::quirk::{OUTPUT_LIMIT_FIELDS, ProviderQuirk};
use crate::{Message, Reply, Transcript, TranscriptExt, text_tools};

/// The closing bytes of a message whose last field is a list of content.
const CONTENT_END: &[u8] = b"}]}";
const MAX_ID: usize = 40;
const IMAGE_PLACEHOLDER: &str = "[A picture is left out here, as you cannot see pictures.]";
const REFUSED_IMAGE: &str = "[An image is left out here, as the server that runs you refused it.]";

/// The cached start of the last request. Between compactions, messages are only appended, so each
/// step encodes just its new ones and the prefix stays byte-identical for the provider's cache.
#[derive(Debug, Default)]
pub(crate) struct Prefix {
    /// The cache key, which holds every setting that affects the encoding.
    style: String,
    /// The number of messages in `bytes`, as the transcript and as the dialect counts them.
    messages: usize,
    encoded: usize,
    bytes: Bytes,
    ids: Ids,
}

/// Rewrites the ids of other models' calls to be short, plain and unique, as providers require.
#[derive(Debug, Default)]
struct Ids {
    taken: HashSet<String>,
    /// Maps each replaced id of the last reply to its replacement.
    replaced: HashMap<String, String>,
}

/// Returns the body in pieces, so that the prefix is not copied.
pub(crate) fn body(transcript: &Transcript, style: &Style<'_>) -> Vec<Bytes> {
    let options = style.options;
    let mut pieces = vec![transcript.prefix().extend(transcript, style)];
    let mut rest = BytesMut::new();
    // The cache mark moves to the last message at each step, so it is not stored in the prefix.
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
    let mut fields = style.dialect().fields(style);
    let has_tools = style.left_out.kept(transcript.tools()).next().is_some();
    let is_native = options.tool_calls == ToolCalls::Native;
    let allows_both = options.structured_output == StructuredOutput::Always && is_native;
    let needs_no_calls = !has_tools || transcript.forbids_calls() || transcript.expects_correction;
    let schema = transcript.output_schema().filter(|_| {
        options.structured_output != StructuredOutput::Off
            && !style.has_quirk(ProviderQuirk::NoStructuredOutput)
            && (allows_both || needs_no_calls)
    });
    if let Some(schema) = schema {
        style.dialect().add_output_schema(&mut fields, schema.json());
    }
    style.dialect().add_extra_fields(&mut fields, options.extra_body.clone());
    let forbids_calls = transcript.forbids_calls() || (schema.is_some() && !allows_both);
    if forbids_calls && has_tools && is_native && !style.has_quirk(ProviderQuirk::NoToolChoice) {
        fields.insert("tool_choice".to_owned(), style.dialect().no_tool_choice());
    }
    for (name, value) in &fields {
        write(&mut rest, ",", name);
        write(&mut rest, ":", value);
    }
    rest.put_u8(b'}');
    pieces.push(rest.freeze());
    pieces
}

/// Returns the limit on output tokens that a request in this style has, if it has one.
pub(crate) fn max_output_tokens(style: &Style<'_>) -> Option<u64> {
    let fields = style.dialect().fields(style);
    OUTPUT_LIMIT_FIELDS.iter().find_map(|name| fields.get(*name)?.as_u64())
}

impl Prefix {
    fn extend(&mut self, transcript: &Transcript, style: &Style<'_>) -> Bytes {
        let options = style.options;
        let dialect = style.dialect();
        let key =
            (&options.name, &options.id, options.dialect, options.tool_calls, options.is_text_only);
        let learnt = (style.quirks, style.left_out, transcript.substitutes().policy());
        let key = format!("{:?}", (key, options.cache, options.cache_marks, learnt));
        if self.style != key {
            *self = Self { style: key, ..Self::default() };
        }
        // This copies only if an earlier request still holds these bytes.
        let mut body = BytesMut::from(std::mem::take(&mut self.bytes));
        if body.is_empty() {
            write(&mut body, r#"{"model":"#, &options.id);
            let system = style.left_out.explained_in(transcript.system(), transcript.tools());
            let tools: Vec<_> =
                style.left_out.kept(transcript.tools()).map(WireTool::from).collect();
            match options.tool_calls {
                ToolCalls::Native => dialect.open(&mut body, &system, &tools, style),
                ToolCalls::Text => {
                    dialect.open(&mut body, &text_tools::system(&system, &tools), &[], style);
                }
            }
        }
        let messages = transcript.messages();
        let mut new = Vec::new();
        for (index, mut message) in (self.messages..).zip(messages[self.messages..].to_vec()) {
            if needs_reply_before_last(&messages[..=index], style) {
                new.push(Message::Assistant(Reply { text: "…".to_owned(), ..Reply::default() }));
            }
            strip_unsupported(&mut message, index, transcript, style);
            self.ids.apply(&mut message, style);
            new.push(message);
        }
        if options.tool_calls == ToolCalls::Text {
            new = text_tools::messages(&new);
        }
        for mut message in dialect.messages(&new, style) {
            dialect.place(&mut message, self.encoded, style);
            self.encoded += 1;
            let comma = if body.ends_with(b"[") { "" } else { "," };
            write(&mut body, comma, &message);
        }
        (self.messages, self.bytes) = (transcript.messages().len(), body.freeze());
        self.bytes.clone()
    }
}

/// Whether the server rejects the last of these messages unless a reply comes just before it.
fn needs_reply_before_last(messages: &[Message], style: &Style<'_>) -> bool {
    let must_alternate = style.has_quirk(ProviderQuirk::AlternatingRoles);
    match messages {
        [.., Message::User(_), Message::User(_)] => must_alternate,
        [.., Message::ToolResult(_), Message::User(_)] => {
            must_alternate || style.has_quirk(ProviderQuirk::ReplyAfterResults)
        }
        _ => false,
    }
}

/// Removes what the server does not take from a copy of the transcript's message at `index`.
fn strip_unsupported(
    message: &mut Message,
    index: usize,
    transcript: &Transcript,
    style: &Style<'_>,
) {
    let content = match message {
        Message::User(content) => content,
        Message::ToolResult(result) => &mut result.content,
        Message::Assistant(reply) => {
            let is_stale = |it: &ProviderQuirk| matches!(it, ProviderQuirk::StaleReasoning(count) if index < *count);
            reply.opaque.take_if(|_| style.quirks.iter().any(is_stale));
            return;
        }
    };
    if !style.sends_images() {
        let texts: Vec<_> =
            content.iter().map(|it| it.as_text().unwrap_or(IMAGE_PLACEHOLDER)).collect();
        *content = vec![Content::text(texts.join("\n"))];
        return;
    }
    let substitutes = transcript.substitutes();
    let refused = [Content::text(REFUSED_IMAGE)];
    let images: Vec<_> = images_in(&transcript.messages()[..=index], index).collect();
    for image in images.iter().rev() {
        let is_refused = style.left_out.has_image(image);
        if let Some(parts) = is_refused.then_some(&refused[..]).or(substitutes.of(image)) {
            let (_, part) = image.place;
            content.splice(part..=part, parts.iter().cloned());
        }
    }
}

impl Ids {
    fn apply(&mut self, message: &mut Message, style: &Style<'_>) {
        match message {
            Message::Assistant(reply) => {
                self.replaced.clear();
                for call in &mut reply.calls {
                    let is_new = self.taken.insert(call.id.clone());
                    let is_acceptable =
                        is_new && is_plain(&call.id) && !style.has_quirk(ProviderQuirk::ShortIds);
                    if reply.model != style.options.name && !is_acceptable {
                        let hash =
                            Digest::of(format!("{} {}", self.taken.len(), call.id).as_bytes());
                        let id = format!("{hash:.9}");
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
