//! The providers' wire formats, called dialects. A dialect encodes requests and decodes replies,
//! but does no I/O.
//!
//! Replies are read as untyped JSON values rather than structs, since any field may be missing,
//! null, or of another type on some server.

mod chat;
mod draft;
mod finish;
mod messages;
mod ollama;
mod reader;
mod responses;

use std::borrow::Cow;

use bytes::{BufMut, BytesMut};
use harness_config::model::{Cache, CacheMarks, DialectName, Effort};
use harness_tool::{Content, ToolResult, ToolSpec};
use serde::Serialize;
use serde_json::{Map, Value, json};

use self::draft::Draft;
pub(crate) use self::draft::{RawCall, finish_calls};
pub(crate) use self::reader::Reader;
use crate::left_out::LeftOut;
use crate::quirk::ProviderQuirk;
use crate::{Message, ModelError, ModelOptions, Reply, portable};

/// The most tool calls in one reply. Decoders keep one more, so that the excess can be detected.
pub(crate) const MAX_CALLS: usize = 1000;

/// Everything that differs between wire formats. No other code branches on the dialect.
pub(crate) trait Dialect: Sync {
    /// The dialect's name in the settings and in the log.
    fn name(&self) -> &'static str;

    /// The request path, relative to the base URL.
    fn route(&self) -> &'static str;

    /// The path and the query that list the server's models.
    fn models_route(&self) -> &'static str {
        "/models"
    }

    /// The path that the provider's own SDKs append to a base URL from their environment variable.
    fn implied_path(&self) -> Option<&'static str> {
        None
    }

    /// The headers that every request has.
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The header that carries the key, unless the key is a bearer token.
    fn key_header(&self) -> Option<&'static str> {
        None
    }

    /// How a request marks what to cache, given what the settings ask for.
    fn cache_marks(&self, configured: Option<CacheMarks>) -> CacheMarks {
        configured.unwrap_or(CacheMarks::None)
    }

    /// The value of `tool_choice` that forbids calls.
    fn no_tool_choice(&self) -> Value {
        "none".into()
    }

    /// Whether a server may report a reply as complete although it hit the limit on output tokens.
    fn may_hide_truncation(&self) -> bool {
        false
    }

    /// Whether a stream has one JSON object on each line, in place of server-sent events.
    fn streams_json_lines(&self) -> bool {
        false
    }

    /// Adds the user's `extra_body` to the request's fields, and replaces those of the same name.
    fn add_extra_fields(&self, fields: &mut Map<String, Value>, extra: Map<String, Value>) {
        fields.extend(extra);
    }

    /// Writes the part of the body between the `model` field and the first message.
    fn open(&self, body: &mut BytesMut, system: &str, tools: &[WireTool<'_>], style: &Style<'_>);

    /// Encodes messages. If [`Style::last_mark`] is set, every message other than the assistant's
    /// must end in a list of content, so that the cache mark can be spliced in.
    fn messages(&self, messages: &[Message], style: &Style<'_>) -> Vec<Value>;

    /// Completes an encoded message with what depends on its position in the request.
    fn place(&self, _message: &mut Value, _position: usize, _style: &Style<'_>) {}

    /// The fields that follow the messages.
    fn fields(&self, style: &Style<'_>) -> Map<String, Value>;

    /// Adds the field that has the server enforce an answer's schema, if it can take this schema.
    fn add_output_schema(&self, fields: &mut Map<String, Value>, schema: &Value);

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Decodes one reply into a [`Draft`].
pub(crate) trait Decoder: Send {
    /// Decodes one streamed event. The `[DONE]` that ends some streams is passed as a JSON string.
    fn event(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError>;

    /// Decodes a reply that was not streamed. Returns false if the body is not in this dialect.
    fn whole(&mut self, body: &Value, draft: &mut Draft<'_>) -> Result<bool, ModelError>;

    /// Adds the tool calls to the draft, and returns the opaque data to send back to the model.
    fn finish(self: Box<Self>, draft: &mut Draft<'_>, tools: &[ToolSpec]) -> Option<Value>;
}

/// Decides how a request is encoded: the model's options, and what its server has refused.
#[derive(Debug)]
pub(crate) struct Style<'a> {
    pub(crate) options: &'a ModelOptions,
    pub(crate) quirks: &'a [ProviderQuirk],
    pub(crate) left_out: &'a LeftOut,
}

/// A tool definition in a form that every provider accepts. It borrows from the [`ToolSpec`],
/// because copying every schema would be a large share of the startup time.
#[derive(Serialize)]
pub(crate) struct WireTool<'a> {
    name: Cow<'a, str>,
    description: &'a str,
    parameters: Cow<'a, Value>,
}

pub(crate) fn named(name: DialectName) -> &'static dyn Dialect {
    match name {
        DialectName::Chat => &chat::Chat,
        DialectName::Messages => &messages::Messages,
        DialectName::Responses => &responses::Responses,
        DialectName::Ollama => &ollama::Ollama,
    }
}

/// Finds the dialect whose route ends this path.
pub(crate) fn of_path(path: &str) -> Option<DialectName> {
    let path = path.trim_end_matches('/');
    DialectName::ALL.into_iter().find(|name| path.ends_with(named(*name).route()))
}

impl Style<'_> {
    pub(crate) fn has_quirk(&self, quirk: ProviderQuirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub(crate) fn sends_images(&self) -> bool {
        !self.options.is_text_only && !self.has_quirk(ProviderQuirk::NoImages)
    }

    /// Lowers a limit on output tokens to the most that the server is known to allow.
    pub(crate) fn allowed_output(&self, wanted: u64) -> u64 {
        self.quirks.iter().fold(wanted, |tokens, quirk| match quirk {
            ProviderQuirk::OutputLimit(most) => tokens.min(*most),
            _ => tokens,
        })
    }

    /// Returns the limit on output tokens for a dialect in which it is optional.
    fn max_output_tokens(&self) -> Option<u64> {
        self.options.max_output_tokens.map(|wanted| self.allowed_output(wanted))
    }

    fn effort(&self) -> Option<Effort> {
        self.options.effort.filter(|_| !self.has_quirk(ProviderQuirk::NoEffort))
    }

    pub(crate) fn dialect(&self) -> &'static dyn Dialect {
        named(self.options.dialect)
    }

    fn marks(&self) -> CacheMarks {
        match self.has_quirk(ProviderQuirk::NoCacheMarks) {
            true => CacheMarks::None,
            false => self.dialect().cache_marks(self.options.cache_marks),
        }
    }

    /// Encodes the system prompt, as a list of content with a cache mark if it is to be cached.
    fn system(&self, text: &str) -> Value {
        match cache_mark(self.marks(), self.options.cache) {
            Some((name, mark)) => json!([{"type": "text", "text": text, name: mark}]),
            None => text.into(),
        }
    }

    /// Returns the cache mark for the last message, as a field's name and value, if one is needed.
    pub(crate) fn last_mark(&self) -> Option<(&'static str, Value)> {
        let marks = Some(self.marks()).filter(|it| *it == CacheMarks::CacheControl)?;
        cache_mark(marks, self.options.cache)
    }

    /// Returns the reply's opaque data if this model and dialect produced it, and otherwise null.
    fn opaque<'r>(&self, reply: &'r Reply) -> &'r Value {
        let own = reply.opaque.as_ref().filter(|it| it.model == self.options.name);
        own.filter(|it| it.dialect == self.dialect().name()).map_or(&Value::Null, |it| &it.data)
    }

    fn sampling(&self, value: Option<f64>) -> Option<f64> {
        value.filter(|_| !self.has_quirk(ProviderQuirk::NoSampling))
    }

    /// Returns the `stream` field and the sampling parameters that the user set.
    fn common_fields(&self) -> Map<String, Value> {
        let ModelOptions { temperature, top_p, .. } = *self.options;
        let mut fields = Map::from_iter([("stream".to_owned(), true.into())]);
        set(&mut fields, "temperature", self.sampling(temperature));
        set(&mut fields, "top_p", self.sampling(top_p));
        fields
    }
}

impl<'a> From<&'a ToolSpec> for WireTool<'a> {
    fn from(spec: &'a ToolSpec) -> Self {
        Self {
            name: portable::name(&spec.name),
            description: &spec.description,
            parameters: portable::schema(&spec.parameters),
        }
    }
}

fn set(fields: &mut Map<String, Value>, name: &str, value: Option<impl Into<Value>>) {
    fields.extend(value.map(|value| (name.to_owned(), value.into())));
}

/// Describes a schema as both of OpenAI's dialects do. Returns `None` if it asks only for an object,
/// which is their JSON mode. A schema with no strict form is sent as it is, and only guides the model.
fn openai_schema(schema: &Value) -> Option<Value> {
    (*schema != json!({"type": "object"})).then(|| {
        let strict = portable::strict_schema(schema, portable::StrictRules::OpenAi);
        json!({"name": "answer", "strict": strict.is_some(), "schema": strict.as_ref().unwrap_or(schema)})
    })
}

/// Groups consecutive tool results. Every other message is a group of its own.
pub(crate) fn runs(messages: &[Message]) -> impl Iterator<Item = &[Message]> {
    messages.chunk_by(|a, b| matches!((a, b), (Message::ToolResult(_), Message::ToolResult(_))))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Returns a string's contents, an empty string for null, and any other value as JSON.
pub(crate) fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Appends to a string field. Does nothing if `object` is not a JSON object.
fn append_text(object: &mut Value, name: &str, text: &str) {
    match object.as_object_mut().map(|it| it.entry(name).or_insert(Value::Null)) {
        Some(Value::String(so_far)) => so_far.push_str(text),
        Some(other) => *other = text.into(),
        None => {}
    }
}

fn data_url(media_type: &str, data: &str) -> String {
    format!("data:{media_type};base64,{data}")
}

pub(crate) fn write(body: &mut BytesMut, punctuation: &str, value: &impl Serialize) {
    body.put_slice(punctuation.as_bytes());
    // Serialising plain data to memory cannot fail.
    let _ = serde_json::to_writer(body.writer(), value);
}

/// Returns the name and value of the field that marks content for the prompt cache.
fn cache_mark(marks: CacheMarks, cache: Cache) -> Option<(&'static str, Value)> {
    match (marks, cache) {
        (CacheMarks::None, _) | (_, Cache::Off) => None,
        (CacheMarks::CacheControl, Cache::FiveMinutes) => {
            Some(("cache_control", json!({"type": "ephemeral"})))
        }
        (CacheMarks::CacheControl, Cache::OneHour) => {
            Some(("cache_control", json!({"type": "ephemeral", "ttl": "1h"})))
        }
        (CacheMarks::PromptCacheBreakpoint, _) => {
            Some(("prompt_cache_breakpoint", json!({"mode": "explicit"})))
        }
    }
}

fn effort_name(effort: Effort) -> String {
    if effort == Effort::Off { "none".to_owned() } else { effort.to_string() }
}

/// Returns a result's text for a dialect that has no error flag and rejects empty results.
pub(crate) fn flagged_text(result: &ToolResult) -> String {
    match Content::text_of(&result.content) {
        text if result.is_error => format!("Error: {text}"),
        text if text.trim().is_empty() => "(no text)".to_owned(),
        text => text,
    }
}

pub(crate) fn images_of(result: &ToolResult) -> impl Iterator<Item = &Content> {
    result.content.iter().filter(|content| content.as_text().is_none())
}
