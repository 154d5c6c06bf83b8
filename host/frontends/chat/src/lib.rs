//! The interactive chat behind the terminal and web front ends. Both draw its [`View`] and pass it
//! what the user types, so they cannot drift apart.
//!
//! The agent runs on its own thread, so it never blocks typing. Internal to `harness`: this API may
//! change in any release.

mod ask;
mod asking;
mod chat;
pub mod commands;
mod completion;
mod diff;
mod entry;
mod highlight;
mod markdown;
mod message;
mod pictures;
mod plan;
mod project;
mod prompter;
mod rewind_request;
mod shared;
mod start;
mod transcript;
mod view;
mod worker;

pub use ask::{Ask, Words};
pub use chat::{Chat, Sent};
pub use completion::{Completions, Suggestion, describe_session};
pub use diff::{Diff, DiffLine, FileDiff, LineKind};
pub use entry::{Call, CallState, Entry, Level, Request};
pub use highlight::{Highlighter, Token};
pub use markdown::Markdown;
pub use message::{Image, MAX_MESSAGE_BYTES, Message};
pub use plan::{PLAN_ACCEPTED, PLAN_CHOICES, PLAN_QUESTION, has_plan};
pub use start::ChatOptions;
pub use transcript::StoredChoices;
pub use view::{Item, Queued, Status, View, Work};
