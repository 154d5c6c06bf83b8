//! `harness` with no command: the chat in the terminal.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use harness_base::{Error, Result};
use harness_chat::{Chat, ChatOptions, Image, Message, Sent};
use harness_config::KEYS;
use harness_embed::ChatRequest;
use harness_history::Sessions;
use harness_loop::Status;
use harness_prompt::Task;
use harness_tool::Content;

use super::chat_setup::{close, prepare};
use super::drafts;
use super::run::with_images;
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
    let task = with_images(text.into(), &start.settings, pictures)?;
    let chat = Chat::start(start)?;
    let typed = send_first(&chat, &task)?;
    show(chat, &typed).await
}

/// Runs the chat for the client of `harness embed`. Returns its last session, if it had one.
pub async fn for_client(request: &ChatRequest) -> Result<Option<String>> {
    require_terminal()?;
    let chat = Chat::start(ChatOptions {
        settings: request.settings.clone(),
        session: request.session.clone(),
        keys: harness_tui::KEYS,
        traces: request.traces.clone(),
        own_model: request.own_model.clone(),
    })?;
    let typed = request.task.as_deref().map(|text| send_first(&chat, &text.into())).transpose()?;
    let typed = typed.unwrap_or_default();
    request.cancel.run_until_cancelled(draw(&chat, &typed)).await.transpose()?;
    close(chat.clone(), None).await?;
    Ok(chat.view(|view| view.status.session.clone()))
}

/// Sends the first message, and returns what should then stand in the input.
fn send_first(chat: &Chat, task: &Task) -> Result<String> {
    let text = Content::text_of(task.content());
    let pictures = Image::all_in(task.content());
    Ok(match chat.send(Message { text, pictures, ..Message::default() })? {
        Sent::NeedsArgument(start) => start,
        _ => String::new(),
    })
}

fn require_terminal() -> Result<()> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb {
        return Ok(());
    }
    Err(Error::usage("a chat needs a terminal").with_hint("In a script, use `harness run TASK`, with --continue or --session ID to go on. `harness ui` chats in a browser, and `harness --help` lists the commands."))
}

async fn show(chat: Chat, typed: &str) -> Result<Status> {
    let status = draw(&chat, typed).await;
    drafts::keep(&chat);
    // From here on a signal ends the wait.
    interrupt::on_signal()?.run_until_cancelled(close(chat, Some("harness"))).await.transpose()?;
    status
}

async fn draw(chat: &Chat, typed: &str) -> Result<Status> {
    let has_bell = chat.settings().layers.value(&KEYS.bell)?.value;
    harness_tui::run(chat.clone(), harness_tui::Start { typed, has_bell }).await
}
