//! The entries that make up a displayed conversation. Their text is not sanitised, so a front end
//! must never interpret it as HTML or terminal escapes.

use serde::Serialize;

use crate::{Diff, Image};

/// One displayed element of the conversation.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    /// A message from the user. `attached` has one line for each attached file.
    User {
        text: String,
        attached: Vec<String>,
        pictures: Vec<Image>,
    },
    /// A reply from the model. `text` is Markdown.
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
    /// The output of a slash command, as rows of a name and a value.
    Report {
        title: String,
        rows: Vec<[String; 2]>,
    },
    /// The output of `/diff`. Unlike a call's diff, it is never collapsed.
    Diff(Diff),
}

/// A tool call and, once it has finished, its result.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Call {
    /// The sub-agent that made the call, or `None` for the main agent.
    pub agent: Option<String>,
    pub name: String,
    /// A one-line summary of the arguments.
    pub summary: String,
    /// Every argument as `name: value`, each starting on a new line.
    pub arguments: String,
    pub state: CallState,
    /// The call's duration or, while it runs, its latest progress message.
    pub remark: String,
    pub output: String,
    /// Whether to preview the output while the call is collapsed, as for a shell command.
    pub shows_output: bool,
    pub pictures: Vec<Image>,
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
    /// Says which tool asks for the permission.
    pub asker: Option<String>,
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
