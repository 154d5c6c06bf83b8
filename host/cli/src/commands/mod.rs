//! One module for each group of commands. Those in `agent` need a model or a conversation.

#[cfg(feature = "agent")]
mod agent;
mod author;
mod grants;
mod inspect;
mod login;
mod mcp;
mod news;
mod packages;
mod secret;
mod test;
mod tools;
mod upkeep;

use harness_base::{Error, Result};

use crate::arguments::{self, Cli, Command, Mcp};
use crate::exit::Exit;
use crate::terminal;

const STDIN_KIB: u64 = 16 << 10;

pub async fn execute(cli: Cli) -> Result<Exit> {
    match cli.command {
        Some(Command::Packages(command)) => return packages::execute(command).await,
        Some(Command::Call(call)) => return tools::call(call).await,
        Some(Command::Test(test)) => return test::execute(test).await,
        Some(Command::Gc { older_than, dry_run, scope }) => {
            return upkeep::gc(older_than, dry_run, &scope);
        }
        Some(Command::Secret(command)) => secret::execute(command).await?,
        Some(Command::Author(command)) => author::execute(command).await?,
        Some(Command::Mcp(Mcp { command: Some(command), .. })) => mcp::execute(command).await?,
        Some(Command::Mcp(Mcp { serve, .. })) => tools::serve_mcp(serve).await?,
        Some(Command::Completions { shell }) => completions(shell)?,
        Some(Command::Tools { place, choice, format }) => {
            tools::list(arguments::options(place, choice), format).await?
        }
        #[cfg(feature = "agent")]
        command => return Ok(agent::execute(command, cli.chat, cli.task).await?.into()),
        // `main` has refused every command that was left out, so only the chat remains.
        #[cfg(not(feature = "agent"))]
        _ => return Err(crate::features::left_out("the chat", "chat")),
    }
    Ok(Exit::Done)
}

/// Prints the warnings from closing a session.
fn show_remarks(remarks: Vec<String>) {
    remarks.iter().for_each(|remark| terminal::say(&[(terminal::WARNING, remark)]));
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut arguments::Cli::with_examples(), "harness", &mut script);
    Ok(terminal::bytes(&script)?)
}

/// Returns the argument itself, or the text of stdin if it is `-`.
fn or_stdin(argument: String) -> Result<String> {
    if argument == "-" { read_stdin() } else { Ok(argument) }
}

fn read_stdin() -> Result<String> {
    harness_packaging::document::read_text(std::io::stdin(), STDIN_KIB).map_err(|cause| {
        Error::usage(format_args!("stdin cannot be read: {cause}"))
            .with_hint("Give it UTF-8 text, and name a large file in place of sending it.")
    })
}
