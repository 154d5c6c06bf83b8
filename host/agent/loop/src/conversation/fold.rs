//! Shortens messages without calling a model. To fold content is to save it to a file and leave a
//! short stub that names the file.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_base::pluralize;
use harness_models::Message;
use harness_session::{Session, truncate};
use harness_tool::Content;

use super::size::{self, IMAGE_BYTES};
use crate::agent_tools::ASK_USER;

/// Shorter texts are not folded, because the stub would save little.
pub(crate) const MIN_FOLD_BYTES: usize = 640;
const OPENING_CHARS: usize = 120;

pub(crate) type Stubs = Vec<(usize, Vec<Content>)>;

/// Returns stubs for the messages from index `first` on. In the user's messages, only attached
/// files are folded.
pub(crate) fn stubs(messages: &[Message], first: usize, session: &Session) -> Stubs {
    let stub = |(at, message): (usize, &Message)| {
        let is_users = !matches!(message, Message::ToolResult(result) if result.name != ASK_USER);
        let content = content_of(message)?;
        let fold = |(place, part): (usize, &Content)| match part {
            Content::Text { text } if text.len() > MIN_FOLD_BYTES && !(is_users && place == 0) => {
                text_stub(text, session)
            }
            Content::Image { media_type, data } if !is_users => {
                image_stub(media_type, data, session)
            }
            _ => Ok(part.clone()),
        };
        let folded: io::Result<Vec<_>> = content.iter().enumerate().map(fold).collect();
        Some((at, folded.ok().filter(|folded| folded != content)?))
    };
    messages.iter().enumerate().skip(first).filter_map(stub).collect()
}

/// Truncates the largest texts, old or recent, until all fit in `room`, or returns `None` if that
/// is impossible. The first part of a message is kept whole if `is_spared` holds for its index.
pub(crate) fn cuts(
    messages: &[Message],
    is_spared: impl Fn(usize) -> bool,
    room: usize,
    session: &Session,
) -> Option<Stubs> {
    let size = |part: &Content| part.as_text().map_or(IMAGE_BYTES, size::json_bytes);
    let contents = messages.iter().enumerate().filter_map(|(at, it)| Some((at, content_of(it)?)));
    let contents: Vec<_> = contents
        .map(|(at, it)| (at, it.split_at(usize::from(is_spared(at)).min(it.len()))))
        .collect();
    let sizes: Vec<_> =
        contents.iter().flat_map(|(_, (_, parts))| parts.iter().map(size)).collect();
    let fixed = messages.iter().map(size::size_of).sum::<usize>() - sizes.iter().sum::<usize>();
    let share = Some(size::fair_share(sizes, room.checked_sub(fixed)?))
        .filter(|it| *it >= MIN_FOLD_BYTES)?;
    let cut = |part: &Content| match part {
        _ if size(part) <= share => Some(part.clone()),
        Content::Text { text } => within(text, share, session).map(Content::text).ok(),
        Content::Image { media_type, data } => image_stub(media_type, data, session).ok(),
        _ => None,
    };
    let long =
        contents.into_iter().filter(|(_, (_, parts))| parts.iter().any(|part| size(part) > share));
    long.map(|(at, (spared, parts))| {
        Some((
            at,
            spared.iter().cloned().map(Some).chain(parts.iter().map(cut)).collect::<Option<_>>()?,
        ))
    })
    .collect()
}

/// Truncates `text` until it fits in `size` bytes when encoded as JSON.
pub(crate) fn within(text: &str, size: usize, session: &Session) -> io::Result<String> {
    let mut bytes = size;
    loop {
        let cut = truncate::to_bytes(text, bytes, session)?;
        if size::json_bytes(&cut) <= size || bytes == 0 {
            return Ok(cut);
        }
        bytes = bytes.min(text.len()) * 7 / 8;
    }
}

/// Substitutes the stubs, and drops the reasoning of the messages before `recent`.
pub(crate) fn apply(messages: &mut [Message], recent: usize, stubs: Stubs) {
    for (at, stub) in stubs {
        match messages.get_mut(at) {
            Some(Message::User(content)) => *content = stub,
            Some(Message::ToolResult(result)) => result.content = stub,
            _ => {}
        }
    }
    for message in &mut messages[..recent] {
        if let Message::Assistant(reply) = message {
            (reply.reasoning, reply.opaque) = (String::new(), None);
            reply.text = match without_thinking(&reply.text) {
                "" if reply.calls.is_empty() => "…".to_owned(),
                text => text.to_owned(),
            };
        }
    }
}

/// Strips a leading `<think>` block. Some servers omit its opening tag.
pub(crate) fn without_thinking(text: &str) -> &str {
    let is_opened = text.trim_start().starts_with("<think>");
    match text.split_once("</think>") {
        Some((thought, rest))
            if is_opened || thought.ends_with('\n') && !thought.contains("<think>") =>
        {
            rest.trim_start()
        }
        None if is_opened => "",
        _ => text,
    }
}

fn content_of(message: &Message) -> Option<&[Content]> {
    match message {
        Message::User(content) => Some(content),
        Message::ToolResult(result) => Some(&result.content),
        Message::Assistant(_) => None,
    }
}

fn text_stub(text: &str, session: &Session) -> io::Result<Content> {
    let path = session.save_output("result.txt", text.as_bytes())?;
    let opening: String =
        text.lines().next().unwrap_or_default().chars().take(OPENING_CHARS).collect();
    let lines = pluralize(text.lines().count(), "line");
    Ok(Content::text(format!(
        "[Folded to save room: {lines}, saved in {} and starting with {opening:?}]",
        path.display()
    )))
}

pub(crate) fn image_stub(media_type: &str, data: &str, session: &Session) -> io::Result<Content> {
    let name = format!("picture.{}", media_type.rsplit('/').next().unwrap_or_default());
    let path = session.save_output(&name, &STANDARD.decode(data).map_err(io::Error::other)?)?;
    Ok(Content::text(format!("[Folded to save room: a picture, saved in {} ]", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinking_goes_and_a_mention_of_its_tag_stays() {
        for (text, expected) in [
            ("\n<think>Hm.</think>\n\nYes.", "Yes."),
            ("Hm.\n</think>\nYes.", "Yes."),
            ("<think>Cut off", ""),
            ("Use <think>x</think> tags.", "Use <think>x</think> tags."),
            ("End it with `</think>`.", "End it with `</think>`."),
        ] {
            assert_eq!(without_thinking(text), expected);
        }
    }
}
