//! A sheet's comments: threads, and the older notes.

use std::collections::{BTreeSet, HashMap};

use super::address::{Address, Range};
use super::strings::rich_text;
use crate::container::Part;
use crate::markdown::Blocks;
use crate::xml::Element;

/// The authors of threaded comments, by id.
pub struct People(HashMap<String, String>);

impl People {
    pub fn of(workbook: &Part) -> Self {
        let list = workbook.xml_of_kind("person", "the list of authors");
        let entry =
            |it: &Element| Some((it.attribute("id")?.into(), it.attribute("displayName")?.into()));
        Self(list.children.iter().filter_map(entry).collect())
    }
}

pub fn convert(sheet: &Part, people: &People, covered: Range, blocks: &mut Blocks) {
    let container = sheet.container;
    let cell_of =
        |it: &Element| Address::parse(it.attribute("ref")?).filter(|it| covered.contains(*it));
    let mut add = |label: String, author: Option<&str>, text: &str| {
        let author =
            author.filter(|it| !it.is_empty()).map(|it| format!(" by {}", container.admit(it)));
        blocks.labelled(&(label + &author.unwrap_or_default()), container.admit(text.trim()));
    };

    let mut threads = BTreeSet::new();
    for comment in &sheet.xml_of_kind("threadedComment", "a list of comments").children {
        let Some(cell) = cell_of(comment) else { continue };
        let kind = match threads.insert(cell) {
            true if comment.is("done") => "Resolved comment",
            true => "Comment",
            false => "Reply",
        };
        let author = comment.attribute("personId").and_then(|id| people.0.get(id));
        add(format!("{kind} on {cell}"), author.map(String::as_str), &comment.child("text").text);
    }

    let notes = sheet.xml_of_kind("comments", "a list of comments");
    for note in &notes.child("commentList").children {
        // Each thread is repeated as a note, for older programs.
        let Some(cell) = cell_of(note).filter(|cell| !threads.contains(cell)) else { continue };
        let author =
            note.number("authorId").and_then(|it: usize| notes.child("authors").children.get(it));
        add(
            format!("Comment on {cell}"),
            author.map(|it| it.text.as_str()),
            &rich_text(note.child("text")),
        );
    }
}
