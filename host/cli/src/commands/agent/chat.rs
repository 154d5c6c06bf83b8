//! `harness` with no command: the chat in the terminal.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use harness_base::{Error, Result};
use harness_chat::{Chat, Image, Message, Sent};
use harness_config::KEYS;
use harness_history::Sessions;
use harness_loop::Status;
use harness_prompt::Task;

use super::chat_setup::{close, prepare};
use super::drafts;
use crate::{arguments, interrupt};

pub async fn in_terminal(flags: arguments::Chat) -> Result<Status> {
    require_terminal()?;
    let is_choosing = flags.resume == Some(None);
    let start = prepare(flags, harness_tui::KEYS, false).await?;
    if is_choosing && Sessions::new(&start.settings).list()?.next().is_none() {
        return Err(
            Error::usage("there is no conversation yet").with_hint("Start one with `harness`.")
        );
    }
    let typed = if is_choosing { "/resume ".to_owned() } else { drafts::take(&start.settings) };
    show(Chat::start(start)?, &typed).await
}

/// Starts the chat with a first message, as `harness TASK` and `run --chat` do.
pub async fn with_task(
    flags: arguments::Chat,
    text: String,
    pictures: &[PathBuf],
) -> Result<Status> {
    require_terminal()?;
    let start = prepare(flags, harness_tui::KEYS, false).await?;
    let add = |task: Task, path: &PathBuf| task.with_picture_file(&start.settings, path);
    let pictures = Image::all_in(pictures.iter().try_fold(Task::from(""), add)?.content());
    let chat = Chat::start(start)?;
    let typed = match chat.send(Message { text, pictures, ..Message::default() })? {
        Sent::NeedsArgument(start) => start,
        _ => String::new(),
    };
    show(chat, &typed).await
}

fn require_terminal() -> Result<()> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb {
        return Ok(());
    }
    Err(Error::usage("a chat needs a terminal").with_hint("In a script, use `harness run TASK`, with --continue or --session ID to go on. `harness ui` chats in a browser, and `harness --help` lists the commands."))
}

async fn show(chat: Chat, typed: &str) -> Result<Status> {
    let has_bell = chat.settings().layers.value(&KEYS.bell)?.value;
    let status = harness_tui::run(chat.clone(), harness_tui::Start { typed, has_bell }).await;
    drafts::keep(&chat);
    // From here on a signal ends the wait.
    interrupt::on_signal()?.run_until_cancelled(close(chat, "harness")).await.transpose()?;
    status
}
