//! Parses and validates a chat completion request.

use harness_schema::{MAX_SCHEMA_KIB, OutputSchema};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::ApiError;
use crate::images::Image;
use crate::response_format;

pub(crate) const LABELS: [&str; 2] = ["harness", "RH"];
pub(crate) const WORKSPACE_FIELD: &str = "workspace-root";
const MAX_IMAGES: usize = 100;

pub(crate) struct Request {
    /// The model name that the response reports.
    pub(crate) label: String,
    /// The backend model, or `None` for the default.
    pub(crate) model: Option<String>,
    pub(crate) messages: Vec<Message>,
    pub(crate) workspace_root: Option<String>,
    /// The field as it was given, for the input wrapper.
    pub(crate) response_format: Option<Value>,
    pub(crate) output_schema: Option<OutputSchema>,
    /// The token limit, which applies only to the output wrapper's answer.
    pub(crate) max_tokens: Option<u64>,
    pub(crate) stream: bool,
    pub(crate) streams_usage: bool,
}

pub(crate) struct Message {
    pub(crate) role: Role,
    pub(crate) parts: Vec<Part>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
}

pub(crate) enum Part {
    Text(String),
    Image(Image),
}

/// The request's JSON body. Other fields mean nothing to an agent, and are ignored. No field is
/// parsed into a `Value` before its size is checked, because a `Value` can take thirty times the
/// memory of its text.
#[derive(Deserialize)]
struct Body<'a> {
    model: Option<String>,
    #[serde(borrow)]
    messages: Vec<GivenMessage<'a>>,
    #[serde(rename = "workspace-root")]
    workspace_root: Option<String>,
    #[serde(
        rename = "workspace_root",
        alias = "workspace-dir",
        alias = "workspace_dir",
        alias = "workspace"
    )]
    misspelled_workspace: Option<IgnoredAny>,
    response_format: Option<&'a RawValue>,
    max_tokens: Option<&'a RawValue>,
    max_completion_tokens: Option<&'a RawValue>,
    n: Option<&'a RawValue>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize)]
struct GivenMessage<'a> {
    role: Role,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct GivenPart {
    r#type: String,
    text: Option<String>,
    image_url: Option<GivenPicture>,
}

#[derive(Deserialize)]
struct GivenPicture {
    url: String,
}

impl Request {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, ApiError> {
        let json = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
        serde_json::from_slice::<IgnoredAny>(json)
            .map_err(|error| ApiError::invalid(format_args!("The body is not JSON: {error}.")))?;
        let wrong = |error: &dyn ToString| {
            ApiError::invalid(format_args!("The request is wrong: {:.300}.", error.to_string()))
        };
        let body: Body<'_> =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
                .map_err(|it| wrong(&it))?;
        if body.misspelled_workspace.is_some() {
            return Err(ApiError::invalid(format_args!(
                "The workspace's field is misspelt. Write {WORKSPACE_FIELD}."
            )));
        } else if positive("n", body.n)?.is_some_and(|count| count > 1) {
            return Err(ApiError::invalid("n must be 1. For more answers, send more requests."));
        } else if body
            .response_format
            .is_some_and(|it| it.get().len() as u64 > MAX_SCHEMA_KIB << 10)
        {
            return Err(ApiError::invalid(format_args!(
                "response_format has at most {MAX_SCHEMA_KIB} KiB."
            )));
        }
        let format = body
            .response_format
            .map(|it| serde_json::from_str::<Value>(it.get()))
            .transpose()
            .map_err(|it| wrong(&it))?;
        let (label, model) = model_of(body.model.as_deref().unwrap_or_default().trim())?;
        let messages = body.messages.into_iter().enumerate().map(|(at, message)| {
            Message::of(message).map_err(|cause| {
                ApiError::invalid(format_args!("messages[{at}] is wrong: {cause:.300}."))
            })
        });
        let request = Self {
            messages: messages.collect::<Result<_, _>>()?,
            workspace_root: body
                .workspace_root
                .map(|it| it.trim().to_owned())
                .filter(|it| !it.is_empty()),
            output_schema: format.as_ref().map_or(Ok(None), response_format::output_schema)?,
            response_format: format.filter(|it| it["type"] != "text"),
            max_tokens: positive("max_tokens", body.max_tokens.or(body.max_completion_tokens))?,
            stream: body.stream.unwrap_or_default(),
            streams_usage: body.stream_options.is_some_and(|it| it.include_usage == Some(true)),
            label,
            model,
        };
        let parts = || request.messages.iter().flat_map(|message| &message.parts);
        if parts().next().is_none() {
            return Err(ApiError::invalid("messages has no text and no image. Say what to do."));
        } else if parts().filter(|it| matches!(it, Part::Image(_))).count() > MAX_IMAGES {
            return Err(ApiError::invalid(format_args!(
                "A request has at most {MAX_IMAGES} images."
            )));
        }
        Ok(request)
    }
}

impl Message {
    fn of(GivenMessage { role, content }: GivenMessage<'_>) -> Result<Self, String> {
        let text = |text| vec![GivenPart { r#type: "text".to_owned(), text, image_url: None }];
        let given = match content.map_or("[]", RawValue::get) {
            list if list.starts_with('[') => serde_json::from_str(list),
            other => serde_json::from_str(other).map(text),
        };
        let part = |part: GivenPart| match (&*part.r#type, part.text, part.image_url) {
            ("text", Some(text), _) => (!text.trim().is_empty()).then_some(Ok(Part::Text(text))),
            ("image_url", _, Some(image)) => Some(Image::of(&image.url).map(Part::Image)),
            (kind, ..) => {
                Some(Err(format!("a part of type {kind:?} has neither a text nor an image_url")))
            }
        };
        let given = given
            .map_err(|error| format!("content must be a string or a list of parts: {error}"))?;
        Ok(Self { role, parts: given.into_iter().filter_map(part).collect::<Result<_, _>>()? })
    }
}

/// Parses an optional positive integer. Some clients quote numbers, and some send 0 or -1 to mean
/// "not set".
fn positive(field: &str, given: Option<&RawValue>) -> Result<Option<u64>, ApiError> {
    let number = given.map(|it| it.get().trim_matches('"').parse::<i64>()).transpose();
    let number =
        number.map_err(|_| ApiError::invalid(format_args!("{field} must be a whole number.")))?;
    Ok(number.filter(|it| *it > 0).map(i64::unsigned_abs))
}

fn model_of(label: &str) -> Result<(String, Option<String>), ApiError> {
    match label.split_once("--").map(|(ours, name)| (ours, name.trim())) {
        _ if label.is_empty() || label.eq_ignore_ascii_case("researchharness") => {
            Ok((LABELS[1].to_owned(), None))
        }
        None if LABELS.contains(&label) => Ok((label.to_owned(), None)),
        Some((ours, name)) if LABELS.contains(&ours) && !name.is_empty() => {
            Ok((label.to_owned(), Some(name.to_owned())))
        }
        _ => Err(ApiError::invalid(format_args!(
            "There is no model {label:.100?}. Use \"harness\" or \"RH\" for the default, or \"harness--NAME\" to choose the backend model."
        ))),
    }
}
