//! Footnotes, endnotes and comments. Each leaves a mark in the text, and is written after the body.

use std::collections::HashMap;

use super::Converter;
use crate::container::Part;
use crate::inline::Look;
use crate::markdown::{Blocks, one_line};
use crate::xml::Element;

/// How much of the text that a comment is on is quoted with it.
const MAX_QUOTE_BYTES: usize = 200;

#[derive(Default)]
pub struct References {
    footnotes: Numbers,
    endnotes: Numbers,
    comments: Numbers,
    /// The text that each comment is on, by the comment's id.
    quotes: HashMap<i64, String>,
    /// The comments whose quotes are still growing.
    quoting: Vec<i64>,
}

/// Numbers ids in the order in which the text first refers to them.
#[derive(Default)]
struct Numbers(HashMap<i64, usize>);

impl Numbers {
    fn of(&mut self, id: i64) -> usize {
        let next = self.0.len() + 1;
        *self.0.entry(id).or_insert(next)
    }
}

fn id_of(element: &Element) -> i64 {
    element.number("id").unwrap_or(i64::MIN)
}

impl References {
    /// Returns the mark for a reference to a note or a comment.
    pub fn mark(&mut self, reference: &Element) -> String {
        let (prefix, numbers) = self.series(reference.name.trim_end_matches("Reference"));
        format!("[^{prefix}{}]", numbers.of(id_of(reference)))
    }

    fn series(&mut self, kind: &str) -> (&'static str, &mut Numbers) {
        match kind {
            "footnote" => ("", &mut self.footnotes),
            "endnote" => ("e", &mut self.endnotes),
            _ => ("c", &mut self.comments),
        }
    }

    /// Takes the start or the end of the text that a comment is on.
    pub fn mark_range(&mut self, edge: &Element) {
        let id = id_of(edge);
        self.quoting.retain(|open| *open != id);
        self.quoting.extend((edge.name == "commentRangeStart").then_some(id));
    }

    pub fn note_text(&mut self, text: &str) {
        self.quoting.retain(|id| {
            let quote = self.quotes.entry(*id).or_default();
            let fitting = text.floor_char_boundary(MAX_QUOTE_BYTES.saturating_sub(quote.len()));
            let fits = fitting == text.len();
            quote.extend([&text[..fitting], if fits { "" } else { "…" }]);
            fits
        });
    }
}

impl Converter {
    pub fn add_notes(&mut self, document: &Part, blocks: &mut Blocks) {
        for kind in ["footnote", "endnote"] {
            let mut written = 0;
            if let Some(part) = document.first_of_kind(&format!("{kind}s")) {
                let root = part.xml(&format!("the list of {kind}s"));
                // Word shows only the notes that the text refers to.
                let (prefix, numbers) = self.references.series(kind);
                let numbered = |note| Some((*numbers.0.get(&id_of(note))?, note));
                let mut notes = Vec::from_iter(root.children.iter().filter_map(numbered));
                notes.sort_by_key(|(number, _)| *number);
                written = notes.len();
                for (number, note) in notes {
                    let text = self.story(&part, note, &Look::default());
                    blocks.push(&definition(&format!("{prefix}{number}"), &text));
                }
            }
            if written < self.references.series(kind).1.0.len() {
                document.container.remark_partial(&format!("the text of some {kind}s is missing"));
            }
        }
    }

    pub fn add_comments(&mut self, document: &Part, blocks: &mut Blocks) {
        let Some(part) = document.first_of_kind("comments") else { return };
        let root = part.xml("the list of comments");
        // Replies and resolved threads are recorded apart, by the id of a comment's last paragraph.
        let extended = document.xml_of_kind("commentsExtended", "the list of replies");
        let states: HashMap<_, _> =
            extended.children.iter().filter_map(|it| Some((it.attribute("paraId")?, it))).collect();
        let numbered = |comment| (self.references.comments.of(id_of(comment)), comment);
        let mut comments = Vec::from_iter(root.children_named("comment").map(numbered));
        comments.sort_by_key(|(number, _)| *number);
        self.references.quoting.clear();
        for (number, comment) in comments {
            let last_paragraph = comment.children_named("p").last();
            let mut about = match last_paragraph.and_then(|it| states.get(it.attribute("paraId")?))
            {
                Some(state) if state.attribute("paraIdParent").is_some() => "Reply",
                Some(state) if state.is("done") => "Resolved comment",
                _ => "Comment",
            }
            .to_owned();
            if let Some(author) = comment.attribute("author").filter(|it| !it.is_empty()) {
                about += &format!(" by {author}");
            }
            if let Some(day) = comment.attribute("date").and_then(|date| date.get(..10)) {
                about += &format!(" ({day})");
            }
            if let Some(quote) = self.references.quotes.get(&id_of(comment)) {
                about += &format!(" on \"{}\"", one_line(quote));
            }
            let text = self.story(&part, comment, &Look::default());
            let text = text.trim_start();
            let about = part.container.admit(&about);
            blocks.push(&definition(&format!("c{number}"), &format!("{about}: {text}")));
        }
    }
}

/// The later lines of a note are indented, as Markdown has them.
fn definition(mark: &str, text: &str) -> String {
    format!("[^{mark}]: {}", text.trim_start().replace("\n\n", "\n").replace('\n', "\n    "))
}
