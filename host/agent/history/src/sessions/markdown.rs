//! Exports a session as a Markdown page. Text from a user, a model or a tool is escaped, so that it
//! cannot inject HTML, load an image or imitate the page's own headings.

use std::fmt::Write;

use harness_base::{Result, fenced};
use harness_loop::{Event, Record, Status};
use harness_snapshots::Change;
use pulldown_cmark::{Event as Piece, Parser, Tag};

use super::{Sessions, text_of};

impl Sessions {
    /// Exports the conversation with every tool call and result, including any that compaction
    /// removed.
    pub fn markdown(&self, id: &str) -> Result<String> {
        let info = self.find(Some(id))?;
        let mut page =
            format!("# Session {}\n\n{}", info.id, fenced(&info.folder.to_string_lossy()));
        let mut turns = 0;
        for record in self.records(id)? {
            let Record { agent, time, event, .. } = record?;
            if agent.is_none() && matches!(event, Event::TurnStarted { .. }) {
                turns += 1;
                let _ = write!(page, "\n## Turn {turns}, {}\n", time.strftime("%F %T UTC"));
            }
            if let Some((label, body)) = entry(event, agent.is_some()) {
                let who =
                    agent.map(|id| format!("Sub-agent {}: ", inline_code(&id))).unwrap_or_default();
                let _ = write!(
                    page,
                    "\n**{who}{label}**\n{}{body}",
                    if body.is_empty() { "" } else { "\n" }
                );
            }
        }
        Ok(page)
    }
}

fn entry(event: Event, is_sub_agent: bool) -> Option<(String, String)> {
    let files = |label: &str, changes: &[Change]| {
        let names: Vec<_> =
            changes.iter().filter(|it| !it.is_of_folder()).map(|it| it.path.to_string()).collect();
        (!names.is_empty()).then(|| (label.to_owned(), fenced(&names.join("\n"))))
    };
    Some(match event {
        Event::TurnStarted { content, .. } => {
            let (typed, attached) = content.split_at(content.len().min(1));
            let attached = if attached.is_empty() {
                String::new()
            } else {
                format!("\n{}", fenced(&text_of(attached)))
            };
            (
                if is_sub_agent { "Task" } else { "User" }.to_owned(),
                block_quote(&text_of(typed)) + &attached,
            )
        }
        Event::Reply(reply) if !reply.text.trim().is_empty() => {
            ("Model".to_owned(), block_quote(&reply.text))
        }
        Event::ReplyInterrupted { text, .. } => {
            ("Model, interrupted".to_owned(), block_quote(&text))
        }
        Event::UserCommand { command, text, .. } => {
            ("The user's own command".to_owned(), fenced(&format!("$ {command}\n{text}")))
        }
        Event::CallStarted { name, arguments, parent, .. } => (
            format!("Call of {}{}", inline_code(&name), parent.map_or("", |_| ", by a tool")),
            fenced(&format!("{:#}", serde_json::json!(arguments))),
        ),
        Event::CallFinished { result, parent, .. } => {
            let kind = if result.is_error { "Error" } else { "Result" };
            let whom = parent.map_or("", |_| ", for a tool");
            (
                format!("{kind} of {}{whom}", inline_code(&result.name)),
                fenced(&text_of(&result.content)),
            )
        }
        Event::FilesChanged { changes, .. } => files("Changed", &changes)?,
        Event::Undone { turn, changes } => files(&format!("Turn {turn} undone"), &changes)?,
        Event::Redone { turn, changes } => files(&format!("Turn {turn} redone"), &changes)?,
        Event::Recalled { speaker: harness_loop::Speaker::Assistant, content } => {
            ("Earlier answer".to_owned(), block_quote(&text_of(&content)))
        }
        Event::Recalled { content, .. } => {
            ("Earlier message".to_owned(), block_quote(&text_of(&content)))
        }
        Event::Interjected { content } => ("Message".to_owned(), block_quote(&text_of(&content))),
        Event::Reminder { text } | Event::Briefing { text, .. } => {
            ("To the model".to_owned(), fenced(&text))
        }
        Event::Aside(aside) => {
            (format!("The model's {}", inline_code(&aside.purpose)), block_quote(&aside.reply.text))
        }
        Event::Compacted(it) => (
            format!("Compacted from about {} to {} tokens", it.tokens_before, it.tokens_after),
            String::new(),
        ),
        Event::TurnResult(result) if result.status != Status::Done => {
            let label = if result.incomplete {
                "Not done, so the answer is incomplete"
            } else {
                "Not done"
            };
            (label.to_owned(), fenced(&result.reason.unwrap_or_default()))
        }
        _ => return None,
    })
}

/// Formats an untrusted name, such as one that a model chose, as inline code.
fn inline_code(name: &str) -> String {
    format!("`{}`", name.replace(|it: char| it == '`' || it.is_control(), "?"))
}

/// Formats `text` as a block quote. Its Markdown is preserved, but HTML and images are escaped.
fn block_quote(text: &str) -> String {
    let lines = text.trim().lines().flat_map(|line| line.split('\r'));
    let mut quote: String = lines.map(|line| format!("> {line}\n")).collect();
    // Repeat, because escaping can expose more markup, such as the contents of an HTML block.
    for _ in 0..8 {
        let mut marks = Vec::new();
        for (piece, range) in Parser::new(&quote).into_offset_iter() {
            match piece {
                Piece::Html(_) | Piece::InlineHtml(_) => {
                    marks.extend(
                        quote[range.clone()]
                            .match_indices('<')
                            .map(|(at, _)| (range.start + at, "&lt;")),
                    );
                }
                Piece::Start(Tag::Image { .. }) => marks.push((range.start, "&#33;")),
                _ => {}
            }
        }
        if marks.is_empty() {
            return quote;
        }
        marks.sort_unstable();
        let (escaped, end) =
            marks.into_iter().fold((String::new(), 0), |(text, end), (at, entity)| {
                (text + &quote[end..at] + entity, at + 1)
            });
        quote = escaped + &quote[end..];
    }
    fenced(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_code_is_not() {
        assert_eq!(block_quote("a <b> `<c>` ![d](e)"), "> a &lt;b> `<c>` &#33;[d](e)\n");
        assert_eq!(block_quote("<div>\n![a](b)\r# c"), "> &lt;div>\n> &#33;[a](b)\n> # c\n");
        assert_eq!(fenced("```\nx"), "````\n```\nx\n````\n");
    }
}
