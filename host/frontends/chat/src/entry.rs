//! The entries that make up a displayed conversation. Their text is not sanitised, so a front end
//! must never interpret it as HTML or terminal escapes.

use std::time::Instant;

use harness_base::PermissionRequest;
use harness_display::{ReceiptLine, describe_asker};
use serde::{Serialize, Serializer};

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
        /// The number of the turn that it began, or `None` if it joined a running one.
        turn: Option<u32>,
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
    /// What a turn did to the project, according to the log.
    Receipt {
        lines: Vec<ReceiptLine>,
    },
    /// Stands in the place of a notice or an offer that is over, and is not drawn.
    Hidden,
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
    /// When its timer started. This is `None` once it has ended, and while it waits for the user.
    #[serde(rename = "elapsed_ms", serialize_with = "elapsed_ms")]
    pub started: Option<Instant>,
    /// Its result or, while it runs, the end of what its command has printed.
    pub output: String,
    /// Whether this is a command of the user's own, whose output they want to read.
    pub is_users: bool,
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

/// A question from the model, a request for a permission, or an offer of the chat's.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Request {
    pub question: String,
    /// Says which tool asks for the permission.
    pub asker: Option<String>,
    pub details: Vec<String>,
    /// The changes that a yes makes.
    pub diff: Diff,
    pub answer: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

impl Request {
    pub(crate) fn new(question: &str) -> Self {
        Self { question: question.to_owned(), ..Self::default() }
    }

    pub(crate) fn of_permission(request: &PermissionRequest) -> Self {
        let details = request.details.clone();
        Self { asker: describe_asker(request), details, ..Self::new(&request.question) }
    }
}

/// A page has no use for an instant of this process, so it gets the time since.
fn elapsed_ms<S: Serializer>(since: &Option<Instant>, serializer: S) -> Result<S::Ok, S::Error> {
    since.map(|it| it.elapsed().as_millis() as u64).serialize(serializer)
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
