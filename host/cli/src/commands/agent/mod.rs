//! The commands of the `agent` feature, and of the features that build on it.

#[cfg(feature = "acp")]
mod acp;
mod answer_file;
mod audit;
mod batch;
mod batch_results;
#[cfg(feature = "bench")]
mod bench;
#[cfg_attr(not(feature = "chat"), path = "no_chat.rs")]
mod chat;
#[cfg(any(feature = "chat", feature = "ui"))]
mod chat_setup;
mod config;
mod demo;
mod doctor;
#[cfg(feature = "chat")]
mod drafts;
mod embed;
mod prompt;
mod replay;
mod run;
#[cfg(feature = "bench")]
mod scorecard;
#[cfg(feature = "serve")]
mod serve;
mod sessions;
mod setup;
mod setup_import;
mod steps;
#[cfg(feature = "ui")]
mod ui;
mod undo;

use harness_base::{Error, Result};
use harness_history::Direction;
use harness_loop::Status;

use self::run::Job;
use crate::arguments::{Chat, Command};

/// With no command, this starts the chat, with `task` as its first message.
pub async fn execute(
    command: Option<Command>,
    chat_flags: Chat,
    task: Option<String>,
) -> Result<Status> {
    let command = match (command, task) {
        (Some(command), _) => command,
        (None, Some(task)) => return chat::with_task(chat_flags, task, &[]).await,
        (None, None) => return chat::in_terminal(chat_flags).await,
    };
    match command {
        Command::Run(run) => return run::run(run, Job::Task).await,
        Command::Research(run) => return run::run(run, Job::Research).await,
        Command::Batch(batch) => return batch::batch(batch).await,
        Command::Sessions(command) => return sessions::execute(command).await,
        Command::Demo { jail, format } => return demo::demo(jail.options(), format).await,
        Command::Doctor(flags) => return doctor::doctor(flags).await,
        Command::Undo(flags) => undo::rewind(flags.rewind, Direction::Undo, flags.git)?,
        Command::Redo(flags) => undo::rewind(flags, Direction::Redo, false)?,
        Command::Prompt(flags) => prompt::print(flags).await?,
        Command::Config(flags) => config::config(flags)?,
        Command::Embed => embed::embed().await?,
        Command::Setup => setup::setup("Try: harness").await?,
        #[cfg(feature = "bench")]
        Command::Bench(flags) => return bench::execute(flags).await,
        #[cfg(feature = "ui")]
        Command::Ui(flags) => return ui::in_browser(flags).await,
        #[cfg(feature = "serve")]
        Command::Serve(flags) => serve::serve(flags).await?,
        #[cfg(feature = "acp")]
        Command::Acp(flags) => acp::acp(flags).await?,
        // The caller runs the minimal host's commands, and `main` refuses those that were left out.
        _ => return Err(Error::failed("this command has no handler")),
    }
    Ok(Status::Done)
}
