//! How much the agent may do without the user.

use serde::{Deserialize, Serialize};

/// What the agent's tools may change by themselves. The modes are in order of strictness.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AgentMode {
    /// Tools change files and run commands within their grants, and do not ask.
    #[default]
    Auto,
    /// The user is asked before each change to files and each command.
    Ask,
    /// The granted folders are read-only, both for file tools and for commands.
    Plan,
}

impl AgentMode {
    /// Every mode, from the loosest to the strictest.
    pub const ALL: &[Self] = &[Self::Auto, Self::Ask, Self::Plan];

    /// Returns the mode that `--mode NAME` selects.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|mode| mode.name() == name)
    }

    /// Returns the name that `--mode` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Ask => "ask",
            Self::Plan => "plan",
        }
    }

    /// Describes the mode in a few words.
    pub fn about(self) -> &'static str {
        match self {
            Self::Auto => "Changes files and runs commands without asking",
            Self::Ask => "Shows each change and command before it is made",
            Self::Plan => "Reads and runs tests, but cannot change files",
        }
    }
}
