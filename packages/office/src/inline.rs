//! The text of one paragraph. Office splits it into runs at will, so runs that look alike are
//! joined before their marks are written.

use std::rc::Rc;

use crate::container::Container;
use crate::markdown;

#[derive(Clone, Default, PartialEq)]
pub struct Look {
    /// What sets the text apart, such as "hidden" or "deleted by Reviewer".
    pub label: Option<Rc<str>>,
    pub link: Option<Rc<str>>,
    pub marks: Marks,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Marks {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub raised: bool,
    pub lowered: bool,
}

struct Run {
    look: Look,
    text: String,
}

#[derive(Default)]
pub struct Inline(Vec<Run>);

impl Look {
    pub fn labelled(&self, label: &str) -> Self {
        let label = match &self.label {
            Some(outer) if outer.contains(label) => outer.clone(),
            Some(outer) => format!("{outer}, {label}").into(),
            None => label.into(),
        };
        Self { label: Some(label), ..self.clone() }
    }

    /// For what is not the document's own text, such as the mark of a footnote.
    pub fn unmarked(&self) -> Self {
        Self { marks: Marks::default(), ..self.clone() }
    }
}

impl Marks {
    fn apply(self, text: &str) -> String {
        let marks = [
            (self.raised, "<sup>", "</sup>"),
            (self.lowered, "<sub>", "</sub>"),
            (self.italic, "*", "*"),
            (self.bold, "**", "**"),
            (self.struck, "~~", "~~"),
        ];
        let set = marks.iter().filter(|(is_set, ..)| *is_set);
        set.fold(text.to_owned(), |text, (_, open, close)| format!("{open}{text}{close}"))
    }
}

impl Inline {
    pub fn push(&mut self, look: &Look, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.look == *look => last.text += text,
            _ => self.0.push(Run { look: look.clone(), text: text.into() }),
        }
    }

    /// Drops bold and italic, which say nothing in a heading.
    pub fn without_emphasis(self) -> Self {
        let mut plain = Self::default();
        for Run { mut look, text } in self.0 {
            look.marks = Marks { bold: false, italic: false, ..look.marks };
            plain.push(&look, &text);
        }
        plain
    }

    /// Keeps the indentation, which has a meaning in code.
    pub fn to_markdown(&self, container: &Container) -> String {
        let marked =
            |run: &Run| wrap(container.admit(&run.text), |text| run.look.marks.apply(text));
        let linked = |runs: &[Run]| {
            let text = String::from_iter(runs.iter().map(marked));
            match &runs[0].look.link {
                Some(url) => wrap(&text, |text| markdown::link(text, container.admit(url))),
                None => text,
            }
        };
        let labelled = |runs: &[Run]| {
            let text =
                String::from_iter(runs.chunk_by(|a, b| a.look.link == b.look.link).map(linked));
            match &runs[0].look.label {
                Some(label) if !text.is_empty() => format!("[{}: {text}]", container.admit(label)),
                _ => text,
            }
        };
        let pieces = self.0.chunk_by(|a, b| a.look.label == b.look.label).map(labelled);
        String::from_iter(pieces).trim_end().trim_start_matches(['\n', '\r']).to_owned()
    }
}

/// Markdown's marks must touch their text, so white space at its ends stays outside them.
fn wrap(text: &str, mark: impl Fn(&str) -> String) -> String {
    let core = text.trim();
    if core.is_empty() {
        return text.to_owned();
    }
    let start = text.len() - text.trim_start().len();
    format!("{}{}{}", &text[..start], mark(core), &text[start + core.len()..])
}
