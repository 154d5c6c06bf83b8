//! The things that a conversation shows. Their text is as it came, so a front end must keep it text.

use serde::Serialize;

use crate::{Diff, Picture};

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    /// With a line for each attached file.
    User {
        text: String,
        attached: Vec<String>,
        pictures: Vec<Picture>,
    },
    /// `text` is Markdown.
    Reply {
        reasoning: String,
        text: String,
    },
    Call(Call),
    Request(Request),
    Notice {
        level: Level,
        text: String,
    },
    /// What a command has to tell, as names with something on each.
    Report {
        title: String,
        rows: Vec<[String; 2]>,
    },
    /// Shown whole, unlike that of a call.
    Diff(Diff),
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Call {
    /// The sub-agent that made it.
    pub agent: Option<String>,
    pub name: String,
    /// Its arguments, in a few words.
    pub summary: String,
    /// The same in full, a line or more for each.
    pub arguments: String,
    pub state: CallState,
    /// How long it took, or while it runs, what it last reported.
    pub remark: String,
    pub output: String,
    /// Whether its output is of interest before it is asked for, as that of a command is.
    pub shows_output: bool,
    pub pictures: Vec<Picture>,
    pub diff: Diff,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CallState {
    #[default]
    Running,
    Done,
    Failed,
}

/// A question from the model, or a request for a permission.
#[derive(Debug, Clone, Serialize)]
pub struct Request {
    pub question: String,
    pub details: Vec<String>,
    pub answer: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

impl Entry {
    pub(crate) fn info(text: impl ToString) -> Self {
        Self::Notice { level: Level::Info, text: text.to_string() }
    }

    pub(crate) fn warning(text: impl ToString) -> Self {
        Self::Notice { level: Level::Warning, text: text.to_string() }
    }

    pub(crate) fn error(text: impl ToString) -> Self {
        Self::Notice { level: Level::Error, text: text.to_string() }
    }
}
