//! Works out which tools or images a refusal may be about.

use harness_tool::{Content, ToolSpec};
use serde_json::Value;

use super::path;
use crate::dialect::Style;
use crate::error::{BLOCKED_CODES, IMAGE_WORDS};
use crate::images::{Image, images_in};
use crate::left_out::Item;
use crate::{Transcript, portable, request};

/// The most items that are left out one by one, at a request each, before several go at once.
const MAX_SINGLE_GUESSES: usize = 8;
const TOO_MANY_IMAGES: [&str; 5] =
    ["too many images", "too much media", "number of images", "image(s) may be", "images per"];
const TOO_MANY_TOOLS: [&str; 3] = ["array too long", "maximum number of", "too many tools"];

/// A tool or an image that may have been refused, with its name for the user.
#[derive(Debug, Clone)]
pub(super) struct Suspect {
    pub(super) item: Item,
    pub(super) name: String,
}

/// The sets of items to leave out in turn, the likeliest first.
#[derive(Debug, Default)]
pub(super) struct Guesses {
    pub(super) sets: Vec<Vec<Suspect>>,
    /// Whether there is evidence against the first set, so that it is more than a guess.
    pub(super) has_evidence: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Tools,
    Images,
}

impl Subject {
    /// Returns what a refusal is about, if it leaves no doubt of that.
    pub(super) fn stated_in(cause: &str, tools: &[ToolSpec]) -> Option<Self> {
        let said = cause.to_lowercase();
        let names_tool = tools.iter().any(|tool| quotes_tool(cause, tool));
        if path::tool_index(cause).is_some() || names_tool || tool_limit(&said).is_some() {
            return Some(Self::Tools);
        }
        let mut signs = IMAGE_WORDS.iter().chain(&TOO_MANY_IMAGES);
        signs.any(|words| said.contains(words)).then_some(Self::Images)
    }

    pub(super) fn mentioned_in(cause: &str) -> Option<Self> {
        let said = cause.to_lowercase();
        let is_blocked = BLOCKED_CODES.iter().any(|code| said.contains(code));
        let subjects = [("schema", Self::Tools), ("image", Self::Images)];
        subjects.into_iter().find(|(word, _)| said.contains(word) && !is_blocked).map(|it| it.1)
    }
}

/// Guesses which of the tools that were sent are at fault.
pub(super) fn tools(cause: &str, sent: &[&ToolSpec]) -> Guesses {
    let suspect = |tool: &&ToolSpec| Suspect {
        item: Item::Tool(tool.name.clone()),
        name: format!("the tool {}", tool.name),
    };
    let quoted = sent.iter().find(|tool| quotes_tool(cause, tool));
    if let Some(tool) = quoted.or_else(|| sent.get(path::tool_index(cause)?)) {
        return Guesses { sets: vec![vec![suspect(tool)]], has_evidence: true };
    }
    if let Some(limit) = tool_limit(&cause.to_lowercase()).filter(|it| *it < sent.len()) {
        let excess = sent[limit..].iter().map(suspect).collect();
        return Guesses { sets: vec![excess], has_evidence: true };
    }
    let unusual = sent.iter().rev().filter(|tool| !portable::is_plain(&tool.parameters));
    Guesses { sets: each_then_all(unusual.map(suspect).collect()), has_evidence: false }
}

/// Guesses which of the images that were sent are at fault.
pub(super) async fn images(cause: &str, transcript: &Transcript, style: &Style<'_>) -> Guesses {
    let suspect = |image: &Image<'_>| Suspect { item: Item::Image(image.id()), name: image.name() };
    let body =
        serde_json::from_slice(&request::body(transcript, style).concat()).unwrap_or_default();
    let sent = images_under(&body, transcript, style);
    let all: Vec<_> = sent.iter().map(suspect).collect();
    // The older half goes, then three quarters, and so on.
    let kept = std::iter::successors(Some(all.len()), |it| (*it > 0).then_some(it / 2));
    let halvings = kept.skip(1).map(|kept| all[..all.len() - kept].to_vec());
    if TOO_MANY_IMAGES.iter().any(|words| cause.to_lowercase().contains(words)) {
        return Guesses { sets: halvings.collect(), has_evidence: false };
    }

    let part = path::message_part(cause, &body).unwrap_or(&Value::Null);
    let located = images_under(part, transcript, style);
    let mut accused = Vec::new();
    if let [image] = located[..] {
        accused.push(suspect(&image));
    } else {
        for image in &sent {
            accused.extend(image.is_damaged().await.then(|| suspect(image)));
        }
    }
    let has_evidence = !accused.is_empty();
    let likely = if located.len() > 1 { &located } else { &sent };
    let newest_first = likely.iter().rev().map(suspect).collect();
    let mut sets = Vec::from_iter(has_evidence.then_some(accused));
    sets.extend(each_then_all(newest_first).into_iter().filter(|it| it.len() < all.len()));
    sets.extend(halvings);
    Guesses { sets, has_evidence }
}

fn each_then_all(suspects: Vec<Suspect>) -> Vec<Vec<Suspect>> {
    let singles = suspects.iter().take(MAX_SINGLE_GUESSES).map(|it| vec![it.clone()]);
    singles.chain((suspects.len() > 1).then(|| suspects.clone())).collect()
}

/// Returns the conversation's images that are in this part of the request, scaled or not.
fn images_under<'a>(part: &Value, transcript: &'a Transcript, style: &Style<'_>) -> Vec<Image<'a>> {
    let substitutes = transcript.substitutes();
    let is_sent = |image: &Image<'_>| match substitutes.of(image) {
        None => holds(part, image.data),
        Some([.., Content::Image { data, .. }]) => holds(part, data),
        Some(_) => false,
    };
    let images = images_in(transcript.messages(), 0);
    images.filter(|image| !style.left_out.has_image(image)).filter(is_sent).collect()
}

/// Whether a string in `value` is this base64, or a data URL of it.
fn holds(value: &Value, data: &str) -> bool {
    match value {
        Value::String(text) => text.ends_with(data),
        Value::Array(items) => items.iter().any(|it| holds(it, data)),
        Value::Object(fields) => fields.values().any(|it| holds(it, data)),
        _ => false,
    }
}

/// Whether the refusal is of a schema and quotes this tool's name, as in "schema for function 'x'".
fn quotes_tool(cause: &str, tool: &ToolSpec) -> bool {
    let words: Vec<_> =
        cause.split([' ', '\'', '"', '`', ':']).filter(|it| !it.is_empty()).collect();
    let name = portable::name(&tool.name);
    let is_named = |pair: &[&str]| matches!(pair[0], "function" | "tool") && pair[1] == name;
    cause.to_lowercase().contains("schema") && words.windows(2).any(is_named)
}

/// Reads the most tools that a request may have from a refusal of more.
fn tool_limit(said: &str) -> Option<usize> {
    let sign =
        TOO_MANY_TOOLS.iter().find(|words| said.contains("tools") && said.contains(*words))?;
    let (_, rest) = said.split_once(sign)?;
    rest.split(|it: char| !it.is_ascii_digit()).find_map(|number| number.parse().ok())
}
