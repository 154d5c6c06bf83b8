//! `harness` with no command, and `harness ui`: the same chat, in the terminal or in a browser.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use harness::{Error, Result, Sessions, Settings, Status, Task};
use harness_chat::{Chat, Message, Picture, Start};
use harness_ui::Server;

use super::run::Traces;
use super::setup;
use crate::arguments::{self, Ui};
use crate::terminal::{self, DIM, WARNING};
use crate::{consent, interrupt, questions};

const FIRST_START: &str = "No model is set yet, so let us choose one.\nTo look around with none, press Ctrl+C and run `harness demo`.\n";

pub async fn in_terminal(flags: arguments::Chat) -> Result<Status> {
    require_terminal()?;
    let is_choosing = flags.resume == Some(None);
    let start = prepare(flags, harness_tui::KEYS).await?;
    if is_choosing && Sessions::new(&start.settings).list()?.next().is_none() {
        return Err(Error::usage("there is no conversation yet\nStart one with `harness`."));
    }
    show(Chat::start(start)?, if is_choosing { "/resume " } else { "" }).await
}

/// For `run --chat`.
pub async fn with_task(
    flags: arguments::Chat,
    text: String,
    pictures: &[PathBuf],
) -> Result<Status> {
    require_terminal()?;
    let start = prepare(flags, harness_tui::KEYS).await?;
    let add = |task: Task, path: &PathBuf| task.with_picture_file(&start.settings, path);
    let pictures = Picture::all_in(pictures.iter().try_fold(Task::from(""), add)?.content());
    let chat = Chat::start(start)?;
    chat.send(Message { text, pictures, ..Message::default() })?;
    show(chat, "").await
}

pub async fn in_browser(Ui { port, no_browser, chat: flags }: Ui) -> Result<Status> {
    let start = prepare(flags, harness_ui::KEYS).await?;
    let (server, stop) = (Server::bind(port).await?, interrupt::on_signal()?);
    let chat = Chat::start(start)?;
    terminal::note(
        "The chat is at this address. Keep it to yourself, as it lets anyone work as you. Ctrl+C ends it.",
    );
    terminal::data(&server.url())?;
    if !no_browser && let Err(error) = server.open_browser() {
        terminal::warning(&format!(
            "no browser could be started: {error}\nOpen the address yourself."
        ));
    }
    let stopper = chat.clone();
    tokio::spawn(async move {
        stop.cancelled().await;
        stopper.close().await
    });
    let served = server.serve(chat.clone()).await;
    close(chat, "harness ui").await?;
    served.map(|()| Status::Done)
}

fn require_terminal() -> Result<()> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb {
        return Ok(());
    }
    Err(Error::usage(
        "a chat needs a terminal\nIn a script, use `harness run TASK`, with --continue or --session ID to go on. `harness ui` chats in a browser, and `harness --help` lists the commands.",
    ))
}

/// Asks what must be settled first: trust, and with no model, all of `setup`.
async fn prepare(
    arguments::Chat { latest, resume, mut agent }: arguments::Chat,
    keys: &'static [[&str; 2]],
) -> Result<Start> {
    let trace_dir = agent.trace_dir.take();
    let (mut options, id) = (agent.options(), resume.flatten());
    let find = || Sessions::new(&Settings::load(options.clone())?).find(id.as_deref());
    let session = (latest || id.is_some()).then(find).transpose()?;
    if let Some(session) = session.as_ref().filter(|it| !it.is_here) {
        options.folder.get_or_insert_with(|| session.folder.clone());
    }
    let mut settings = consent::load_after_asking(options.clone()).await?;
    if !settings.has_model() && questions::is_terminal() {
        terminal::note(FIRST_START);
        setup::setup("").await?;
        settings = Settings::load(options)?;
    }
    let traces = trace_dir.map(|folder| Traces::new(&settings, &folder)).transpose()?;
    let after_turn =
        Box::new(move |session: &str| traces.iter().try_for_each(|it| it.write_last_turn(session)));
    Ok(Start { session: session.map(|it| it.id), settings, keys, after_turn })
}

async fn show(chat: Chat, typed: &str) -> Result<Status> {
    let status = harness_tui::run(chat.clone(), typed).await;
    // From here on a signal ends the wait.
    interrupt::on_signal()?.run_until_cancelled(close(chat, "harness")).await.transpose()?;
    status
}

async fn close(chat: Chat, command: &str) -> Result<()> {
    let remarks = chat.clone().close().await?;
    let unsent = chat.take_unsent(None).into_iter().map(|it| format!("Not sent: {}", it.text));
    remarks.into_iter().chain(unsent).for_each(|remark| terminal::say(&[(WARNING, &remark)]));
    if let Some(session) = chat.view(|view| view.status.session.clone()) {
        terminal::say(&[(DIM, &format!("To go on: {command} --resume {session}"))]);
    }
    Ok(())
}
