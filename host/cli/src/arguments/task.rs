//! Tells a task, as in `harness "Fix the build"`, from a mistyped command.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgMatches, Command, Error};
use harness_packaging::document::closest;

const TASK: &str = "task";
const TIP: &str = "to start a chat with a task, quote all of it: harness \"Fix the build\"";

/// Parses the command line. One word that resembles a command is an error, which suggests that command.
pub(super) fn matches(command: fn() -> Command) -> Result<ArgMatches, Error> {
    let with_task = command().try_get_matches();
    let is_like_command = |word: &String| {
        let command = command();
        let names = command.get_subcommands().map(Command::get_name);
        !word.contains(char::is_whitespace) && closest(word, names).is_some()
    };
    let may_be_mistyped = match &with_task {
        Ok(matches) => matches.get_one(TASK).is_some_and(is_like_command),
        Err(error) => {
            matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::ArgumentConflict)
        }
    };
    if !may_be_mistyped {
        return with_task;
    }
    // With no place for a task, clap takes the word for a command, and says what is wrong with it.
    match command().mut_arg(TASK, |it| it.long(TASK).hide(true)).try_get_matches() {
        Err(mut error) if with_task.is_ok() || is_about_one_word(&error) => {
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![TIP.into()]));
            Err(error)
        }
        _ => with_task,
    }
}

fn is_about_one_word(error: &Error) -> bool {
    let word = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string);
    word.is_some_and(|it| !it.contains(char::is_whitespace))
}
