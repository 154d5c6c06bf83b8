//! The one way that the user is asked to allow something.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Something that only the user can allow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PermissionRequest {
    /// A question to answer with yes or no.
    pub question: String,
    /// What a yes allows, in plain words. Each entry may have several lines.
    pub details: Vec<String>,
    /// Describes the later requests that a yes may also cover, if there are any. All of those
    /// requests have this same text.
    pub kind: Option<String>,
    /// The tool call that asks, if the request comes from one.
    pub call: Option<CallId>,
    /// The tool that asks, if the request comes from one.
    pub asker: Option<Asker>,
    /// What a lasting yes would grant. It is empty if the request cannot be remembered in this way.
    pub privileges: Vec<Privilege>,
    /// The answers to offer, in order. The last is always [`Answer::No`].
    pub answers: Vec<Answer>,
    /// The changes to text files that a yes makes, for showing as a diff. They are not logged.
    #[serde(skip)]
    pub changes: Vec<ProposedChange>,
}

/// A change to a text file that waits for the user's answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProposedChange {
    /// The file's path, relative to the project if the file is inside it.
    pub path: String,
    /// The text as it is now, or `None` if the file is new.
    pub before: Option<String>,
    /// The text after the change, or `None` if the file is removed.
    pub after: Option<String>,
}

impl ProposedChange {
    /// Describes the change of the file at `path` from one text to another.
    pub fn new(path: String, before: Option<String>, after: Option<String>) -> Self {
        Self { path, before, after }
    }
}

impl PermissionRequest {
    /// Creates a request that comes from no tool call, and whose answer holds only once.
    pub fn new(question: impl Into<String>, details: Vec<String>) -> Self {
        Self {
            question: question.into(),
            details,
            kind: None,
            call: None,
            asker: None,
            privileges: Vec::new(),
            answers: vec![Answer::Once, Answer::No],
            changes: Vec::new(),
        }
    }

    /// Makes this a request for `privileges`, which the user may also grant for longer than once.
    #[must_use]
    pub fn granting(self, privileges: Vec<Privilege>) -> Self {
        use Answer::{Conversation, Everywhere, No, Once, Project};
        Self { privileges, answers: vec![Once, Conversation, Project, Everywhere, No], ..self }
    }

    /// Also offers to allow every request of this `kind` until the conversation is closed.
    #[must_use]
    pub fn of_kind(self, kind: impl Into<String>) -> Self {
        let answers = vec![Answer::Once, Answer::Conversation, Answer::No];
        Self { kind: Some(kind.into()), answers, ..self }
    }

    /// Leaves an answer out of those that are offered.
    #[must_use]
    pub fn without(mut self, answer: Answer) -> Self {
        self.answers.retain(|offered| *offered != answer);
        self
    }
}

/// The tool that a request comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Asker {
    /// The name of the tool's package.
    pub package: String,
    /// The tool's name.
    pub tool: String,
}

impl Asker {
    /// Names a tool and its package.
    pub fn new(package: impl Into<String>, tool: impl Into<String>) -> Self {
        Self { package: package.into(), tool: tool.into() }
    }
}

/// One narrow thing that the user can grant to a session's tools and commands.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Privilege {
    /// Commands may connect to this `HOST[:PORT]`, as with `--net`.
    Net(String),
    /// A server in the jail on this port is reachable on the user's loopback, as with `--expose`.
    Expose(u16),
    /// Tools and commands may change this folder, as with `--dir`.
    Dir(PathBuf),
    /// Commands may read this hidden file, as with `--reveal`.
    Reveal(PathBuf),
    /// This `KEY=VALUE` may be copied from the jail to the repository's real git config, as with
    /// `--git-config`.
    GitConfig(String),
}

/// Displays as the flag that grants the same beforehand, quoted for a shell.
impl fmt::Display for Privilege {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (flag, value) = match self {
            Self::Net(host) => ("net", host.clone()),
            Self::Expose(port) => ("expose", port.to_string()),
            Self::Dir(path) => ("dir", path.display().to_string()),
            Self::Reveal(path) => ("reveal", path.display().to_string()),
            Self::GitConfig(setting) => ("git-config", setting.clone()),
        };
        write!(formatter, "--{flag} {}", crate::shell_word(&value))
    }
}

/// The user's answer to a [`PermissionRequest`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// Yes, for this call or command only.
    Once,
    /// Yes, until the conversation is closed.
    Conversation,
    /// Yes, always in this project. It is stored in the user's home.
    Project,
    /// Yes, always and in every project. It is stored in the user's home.
    Everywhere,
    /// No.
    No,
}

impl Answer {
    /// Whether the request is allowed.
    pub fn is_yes(self) -> bool {
        self != Self::No
    }
}

/// An [`Answer`], with what the user said about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// One of the request's answers.
    pub answer: Answer,
    /// Why the user said no. The model gets it with its next request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Decision {
    /// Says no, and gives the model the user's reason.
    pub fn refusal(reason: impl Into<String>) -> Self {
        Self { answer: Answer::No, reason: Some(reason.into()) }
    }
}

impl From<Answer> for Decision {
    fn from(answer: Answer) -> Self {
        Self { answer, reason: None }
    }
}

/// Identifies a tool call within a turn.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId {
    /// The sub-agent that made the call, or `None` for the main agent.
    pub agent: Option<String>,
    /// The id that the call has in its events.
    pub id: String,
}

/// Asks the user for permission. Each front end has its own implementation.
#[async_trait::async_trait]
pub trait Permissions: Send + Sync {
    /// Returns whether the user allowed the request.
    async fn allows(&self, request: &PermissionRequest) -> bool;

    /// Returns one of the request's `answers`. The session remembers a lasting one. By default a yes
    /// from [`Self::allows`] holds once, and a request that does not offer that answer is refused.
    async fn decide(&self, request: &PermissionRequest) -> Decision {
        let is_allowed = request.answers.contains(&Answer::Once) && self.allows(request).await;
        Decision::from(if is_allowed { Answer::Once } else { Answer::No })
    }

    /// Whether anyone is there to answer. If not, the session asks nothing, and tells the model so.
    fn can_ask(&self) -> bool {
        true
    }
}

/// Denies every request, for use when there is no user to ask.
#[derive(Debug, Clone, Copy)]
pub struct Nobody;

#[async_trait::async_trait]
impl Permissions for Nobody {
    async fn allows(&self, _request: &PermissionRequest) -> bool {
        false
    }

    fn can_ask(&self) -> bool {
        false
    }
}
