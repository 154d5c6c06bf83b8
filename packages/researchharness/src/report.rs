//! Lays out a result as ResearchHarness does: lines of `name: value`, then a heading and the body.

use std::fmt::Display;

use crate::call::reworded;

#[derive(Default)]
pub struct Report(String);

impl Report {
    /// Starts with a line that says what the tool did.
    pub fn titled(tool: &str, title: &str) -> Self {
        Self(format!("[{tool}] {title}\n"))
    }

    pub fn field(mut self, name: &str, value: impl Display) -> Self {
        self.0 += &format!("{name}: {value}\n");
        self
    }

    pub fn optional(self, name: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |report, value| report.field(name, value))
    }

    /// Adds a `note` field for each note, less the brackets around it.
    pub fn notes(self, notes: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        notes.into_iter().fold(self, |report, note| {
            let note = note.as_ref();
            let inside = note.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
            report.field("note", reworded(inside.unwrap_or(note)))
        })
    }

    /// Adds a heading with `lines` below it, unless there are none.
    pub fn list(mut self, heading: &str, lines: &[&str]) -> Self {
        if !lines.is_empty() {
            self.0 += &format!("{heading}:\n{}\n", lines.join("\n"));
        }
        self
    }

    pub fn with_body(self, heading: &str, body: &str) -> String {
        format!("{}{heading}:\n{body}", self.0)
    }

    pub fn without_body(self) -> String {
        self.0.trim_end_matches('\n').to_owned()
    }
}
