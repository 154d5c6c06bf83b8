//! The one table of slash commands.

use harness::{Error, Result};

#[derive(Debug)]
pub(crate) struct Command {
    pub(crate) name: &'static str,
    pub(crate) action: Action,
    pub(crate) argument: Argument,
    pub(crate) timing: Timing,
    pub(crate) about: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Model,
    Reasoning,
    Cache,
    Status,
    Compact,
    New,
    Resume,
    Folder,
    Undo,
    Redo,
    Diff,
    Tools,
    Skill,
    Research,
    Cancel,
    Help,
    Exit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Argument {
    None,
    /// This word or nothing.
    Flag(&'static str),
    OneOf(&'static [&'static str]),
    /// With what `/help` calls it.
    Text(&'static str),
    Model,
    Session,
    Skill,
}

/// What a command does while a turn runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    AtOnce,
    /// It waits, as a message does.
    Queued,
    /// It cancels the turn.
    Interrupts,
}

/// The word for `/reasoning` that leaves it to the settings.
pub(crate) const DEFAULT: &str = "default";
const EFFORTS: &[&str] = &[DEFAULT, "off", "low", "medium", "high", "xhigh", "max"];

#[rustfmt::skip]
pub(crate) const COMMANDS: &[Command] = {
    use {Action as Do, Argument as Takes, Timing::*};
    const fn row(name: &'static str, action: Do, argument: Takes, timing: Timing, about: &'static str) -> Command {
        Command { name, action, argument, timing, about }
    }
    &[
        row("help",      Do::Help,      Takes::None,                        AtOnce,     "List the commands and the keys"),
        row("model",     Do::Model,     Takes::Model,                       AtOnce,     "Switch to another model"),
        row("reasoning", Do::Reasoning, Takes::OneOf(EFFORTS),              AtOnce,     "Set how hard the model thinks"),
        row("cache",     Do::Cache,     Takes::OneOf(&["5m", "1h", "off"]), AtOnce,     "Set how long the provider keeps the prompt"),
        row("status",    Do::Status,    Takes::None,                        AtOnce,     "Show the model, the tokens, the cost and the jail"),
        row("compact",   Do::Compact,   Takes::None,                        Queued,     "Shorten the conversation now"),
        row("new",       Do::New,       Takes::None,                        Interrupts, "Start a new conversation"),
        row("clear",     Do::New,       Takes::None,                        Interrupts, "The same as /new"),
        row("resume",    Do::Resume,    Takes::Session,                     Interrupts, "Go on with a past conversation"),
        row("folder",    Do::Folder,    Takes::Text("PATH"),                Interrupts, "Start a conversation in another folder"),
        row("undo",      Do::Undo,      Takes::Flag("--partly"),            Queued,     "Take back the last turn's changes to files"),
        row("redo",      Do::Redo,      Takes::Flag("--partly"),            Queued,     "Reverse the last undo"),
        row("diff",      Do::Diff,      Takes::None,                        AtOnce,     "Show all that this conversation changed"),
        row("tools",     Do::Tools,     Takes::None,                        AtOnce,     "List the tools"),
        row("skill",     Do::Skill,     Takes::Skill,                       Queued,     "Have the model use a skill"),
        row("research",  Do::Research,  Takes::Text("QUESTION"),            Queued,     "Research a question, in parts at once"),
        row("cancel",    Do::Cancel,    Takes::None,                        Interrupts, "Stop the turn, and keep the conversation"),
        row("exit",      Do::Exit,      Takes::None,                        Interrupts, "Leave"),
    ]
};

/// The first word without its slash, and the rest.
pub(crate) fn split(typed: &str) -> Option<(&str, &str)> {
    let typed = typed.trim().strip_prefix('/')?;
    let (name, argument) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    Some((name, argument.trim_start()))
}

/// With its argument. `None` for a message, and for one of the user's own commands.
pub(crate) fn find(typed: &str) -> Option<(&'static Command, &str)> {
    let (name, argument) = split(typed)?;
    Some((COMMANDS.iter().find(|command| command.name == name)?, argument))
}

impl Command {
    pub(crate) fn needs_argument(&self) -> bool {
        !matches!(self.argument, Argument::None | Argument::Flag(_))
    }

    pub(crate) fn usage(&self) -> String {
        let argument = match self.argument {
            Argument::None => "",
            Argument::Flag(flag) => &format!("[{flag}]"),
            Argument::OneOf(_) => "CHOICE",
            Argument::Text(name) => name,
            Argument::Model => "NAME",
            Argument::Session => "ID",
            Argument::Skill => "NAME [TASK]",
        };
        format!("/{} {argument}", self.name).trim_end().to_owned()
    }

    pub(crate) fn check(&self, argument: &str) -> Result<()> {
        let wanted = match self.argument {
            Argument::None if !argument.is_empty() => "nothing more".to_owned(),
            Argument::Flag(flag) if !["", flag].contains(&argument) => format!("only {flag}"),
            Argument::OneOf(words) if !words.contains(&argument) => {
                format!("one of: {}", words.join(", "))
            }
            _ => return Ok(()),
        };
        Err(Error::usage(format_args!(
            "{:?} is not understood, so nothing is done\n/{} takes {wanted}.",
            crate::words::excerpt(argument, 40),
            self.name
        )))
    }
}
