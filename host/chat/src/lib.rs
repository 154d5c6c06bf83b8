//! A conversation as people see and steer it. The terminal and the web page both draw its [`View`]
//! and pass on what is typed, so the two cannot drift apart.
//!
//! The agent runs on a thread of its own, and nothing that it does holds up typing. Internal to
//! `harness`: this API may change in any release.

mod chat;
mod commands;
mod completion;
mod diff;
mod entry;
mod highlight;
mod markdown;
mod person;
mod project;
mod shared;
mod transcript;
mod view;
pub mod words;
mod worker;

pub use chat::{Chat, MAX_MESSAGE_BYTES, Message, Picture, Sent, Start};
pub use completion::{Completions, Suggestion};
pub use diff::{Diff, DiffLine, FileDiff, LineKind};
pub use entry::{Call, CallState, Entry, Level, Request};
pub use highlight::{Highlighter, Token};
pub use markdown::Markdown;
pub use view::{Ask, Item, Status, View};
