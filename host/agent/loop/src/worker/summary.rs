//! Builds the request for a summary, and the message that replaces the summarised conversation.

use std::io;

use harness_models::Message;
use harness_tool::Content;

use super::compaction::SizeLimits;
use crate::conversation::size::{self, IMAGE_BYTES};
use crate::conversation::{Author, fold};
use crate::template::fill;
use crate::{Conversation, Recorder};

const SUMMARY: &str = include_str!("../../prompts/summary.md");
const OMISSION_MARK: &str = "\n[…]\n";

/// Renders the messages as one text of at most `room` bytes.
pub(super) fn request(messages: &[Message], conversation: &Conversation, room: usize) -> String {
    let render = |(at, message): (usize, &Message)| match message {
        Message::User(content) => {
            let author = match conversation.author_of(at) {
                Author::User => "user",
                Author::Summary => "earlier summary",
                Author::Harness => "harness",
            };
            format!("[{author}]\n{}", Content::text_of(content))
        }
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| {
                format!("\n[call {}] {}", call.name, serde_json::json!(call.arguments))
            });
            format!("[assistant]\n{}", fold::without_thinking(&reply.text))
                + &calls.collect::<String>()
        }
        Message::ToolResult(result) => {
            let kind = if result.is_error { "error" } else { "result" };
            format!("[{kind} of {}]\n{}", result.name, Content::text_of(&result.content))
        }
    };
    join_within(messages.iter().enumerate().map(render).collect(), room)
}

/// Joins texts, and cuts the middle out of the longest ones until all fit in `room` bytes.
pub(crate) fn join_within(texts: Vec<String>, room: usize) -> String {
    let separators = texts.len() * (OMISSION_MARK.len() + 8);
    let share = size::fair_share(
        texts.iter().map(size::json_bytes),
        room.saturating_sub(separators).max(room / 2),
    );
    let texts: Vec<_> = texts.into_iter().map(|text| shortened(text, share)).collect();
    shortened(texts.join("\n\n"), room)
}

fn shortened(mut text: String, size: usize) -> String {
    let mut kept = size.min(text.len());
    while size::json_bytes(&text) > size && kept > 0 {
        kept = kept * 7 / 8;
        let (head, tail) = (kept - kept / 3, text.len() - kept / 3);
        text.replace_range(
            text.floor_char_boundary(head)..text.ceil_char_boundary(tail),
            OMISSION_MARK,
        );
    }
    text
}

/// Renders the user's messages before `recent`: the typed text, and each attachment's name.
pub(super) fn requests(conversation: &Conversation, recent: usize) -> String {
    let render = |content: &[Content]| {
        let mut texts = content.iter().filter_map(Content::as_text);
        let typed = texts.next();
        let lines: Vec<_> =
            typed.into_iter().chain(texts.filter_map(|it| it.lines().next())).collect();
        format!("<user_message>\n{}\n</user_message>", lines.join("\n"))
    };
    conversation.requests_before(recent).map(render).collect::<Vec<_>>().join("\n")
}

/// Builds the message that replaces those before `recent`. A part that is too long is saved to a
/// file and truncated.
pub(super) fn message(
    conversation: &Conversation,
    recent: usize,
    (request, summary): (&str, &str),
    room: SizeLimits,
    recorder: &Recorder,
) -> io::Result<Vec<Content>> {
    let session = recorder.session();
    let record = session.save_output("conversation.txt", request.as_bytes())?;
    let files = Some(recorder.changed_files().join("\n")).filter(|it| !it.is_empty());
    let requests = fold::within(&requests(conversation, recent), room.requests, session)?;
    let mut spare = room.requests.saturating_sub(requests.len()).min(room.trigger / 3);
    let mut text = fill(
        SUMMARY,
        &[
            ("requests", &requests),
            ("summary", &fold::within(summary, room.summary, session)?),
            (
                "files",
                &fold::within(files.as_deref().unwrap_or("None."), room.trigger / 10, session)?,
            ),
            ("record", &record.display().to_string()),
        ],
    );

    let mut images = Vec::new();
    let mut stubs = Vec::new();
    for part in conversation.requests_before(recent).flatten() {
        match part {
            Content::Image { .. } if spare >= IMAGE_BYTES => {
                spare -= IMAGE_BYTES;
                images.push(part.clone());
            }
            Content::Image { media_type, data } => {
                stubs.push(fold::image_stub(media_type, data, session)?)
            }
            _ => {}
        }
    }
    if !stubs.is_empty() {
        text = text + "\n" + &fold::within(&Content::text_of(&stubs), room.trigger / 10, session)?;
    }
    Ok(std::iter::once(Content::text(text)).chain(images).collect())
}
