//! The one table of slash commands, for the terminal, the web page and editors.

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_prompt::PromptCommand;

/// A built-in slash command.
#[derive(Debug)]
pub struct Command {
    pub name: &'static str,
    pub action: Action,
    pub(crate) argument: Argument,
    pub(crate) timing: Timing,
    pub about: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Model,
    Reasoning,
    Cache,
    Status,
    Compact,
    New,
    Resume,
    Folder,
    AddDir,
    Undo,
    Redo,
    Diff,
    Tools,
    Skill,
    Research,
    Review,
    Mode,
    Plan,
    Rewind,
    Fork,
    Rename,
    Copy,
    Image,
    Cancel,
    Help,
    Exit,
}

/// The kind of argument that a command takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Argument {
    None,
    /// Optional flags with these exact spellings.
    Flags(&'static [&'static str]),
    OneOf(&'static [&'static str]),
    /// Free text, with the placeholder that `/help` shows for it.
    Text(&'static str),
    /// The same, for text that may be left out.
    OptionalText(&'static str),
    Model,
    Session,
    Skill,
    Turn,
}

/// When a command runs if it is sent during a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    AtOnce,
    /// The command waits for the turn to end, as a message does.
    Queued,
    /// The command cancels the turn.
    Interrupts,
}

/// The `/reasoning` argument that restores the configured effort.
pub(crate) const DEFAULT: &str = "default";
const EFFORTS: &[&str] = &[DEFAULT, "off", "low", "medium", "high", "xhigh", "max"];

#[rustfmt::skip]
pub const COMMANDS: &[Command] = {
    use {Action as Do, Argument as Takes, Timing::*};
    const fn row(name: &'static str, action: Do, argument: Takes, timing: Timing, about: &'static str) -> Command {
        Command { name, action, argument, timing, about }
    }
    &[
        row("help",      Do::Help,      Takes::None,                        AtOnce,     "List the commands and the keys"),
        row("model",     Do::Model,     Takes::Model,                       AtOnce,     "Switch to another model"),
        row("reasoning", Do::Reasoning, Takes::OneOf(EFFORTS),              AtOnce,     "Set how hard the model thinks"),
        row("cache",     Do::Cache,     Takes::OneOf(&["5m", "1h", "off"]), AtOnce,     "Set how long the provider keeps the prompt"),
        row("mode",      Do::Mode,      Takes::OneOf(&["auto", "ask", "plan"]), AtOnce, "Set what the agent may do without asking"),
        row("plan",      Do::Plan,      Takes::OptionalText("TASK"),        AtOnce,     "Plan first, with the project read-only"),
        row("status",    Do::Status,    Takes::None,                        AtOnce,     "Show the model, the tokens, the cost and the jail"),
        row("compact",   Do::Compact,   Takes::None,                        Queued,     "Shorten the conversation now"),
        row("new",       Do::New,       Takes::None,                        Interrupts, "Start a new conversation"),
        row("clear",     Do::New,       Takes::None,                        Interrupts, "The same as /new"),
        row("resume",    Do::Resume,    Takes::Session,                     Interrupts, "Find a past conversation, and go on with it"),
        row("rename",    Do::Rename,    Takes::Text("NAME"),                AtOnce,     "Name this conversation"),
        row("rewind",    Do::Rewind,    Takes::Turn,                        Interrupts, "Go back to an earlier message, with the files"),
        row("fork",      Do::Fork,      Takes::OptionalText("NAME"),        Queued,     "Go on in a copy of this conversation"),
        row("folder",    Do::Folder,    Takes::Text("PATH"),                Interrupts, "Start a conversation in another folder"),
        row("add-dir",   Do::AddDir,    Takes::Text("PATH[:ro]"),           Queued,     "Grant another folder to this conversation"),
        row("undo",      Do::Undo,      Takes::Flags(&["--git", "--partly"]), Queued,     "Take back the last turn's changes to files"),
        row("redo",      Do::Redo,      Takes::Flags(&["--partly"]),        Queued,     "Reverse the last undo"),
        row("diff",      Do::Diff,      Takes::None,                        AtOnce,     "Show all that this conversation changed"),
        row("review",    Do::Review,    Takes::OptionalText("FOCUS"),       Queued,     "Have a read-only sub-agent review the changes"),
        row("copy",      Do::Copy,      Takes::None,                        AtOnce,     "Copy the last reply"),
        row("image",     Do::Image,     Takes::Text("PATH"),                AtOnce,     "Attach a picture to your next message"),
        row("tools",     Do::Tools,     Takes::None,                        AtOnce,     "List the tools"),
        row("skill",     Do::Skill,     Takes::Skill,                       Queued,     "Have the model use a skill"),
        row("research",  Do::Research,  Takes::Text("QUESTION"),            Queued,     "Research a question, in parts at once"),
        row("cancel",    Do::Cancel,    Takes::None,                        Interrupts, "Stop the turn, and keep the conversation"),
        row("exit",      Do::Exit,      Takes::None,                        Interrupts, "Leave"),
    ]
};

/// Splits `/name argument` into the name and the argument. Returns `None` if there is no slash.
pub(crate) fn split(typed: &str) -> Option<(&str, &str)> {
    let typed = typed.trim().strip_prefix('/')?;
    let (name, argument) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    Some((name, argument.trim_start()))
}

/// Returns the built-in command in `typed`, and its argument. Returns `None` for a message or a
/// custom command.
pub fn find(typed: &str) -> Option<(&'static Command, &str)> {
    let (name, argument) = split(typed)?;
    Some((COMMANDS.iter().find(|command| command.name == name)?, argument))
}

/// Drops each built-in command that a custom one replaces, and each custom one that cannot.
pub fn without_shadowed(
    built_in: impl Iterator<Item = &'static Command>,
    mut custom: Vec<PromptCommand>,
) -> (Vec<&'static Command>, Vec<PromptCommand>) {
    let is_replaced =
        |it: &Command| it.can_be_replaced() && custom.iter().any(|own| own.name == it.name);
    let built_in: Vec<_> = built_in.filter(|it| !is_replaced(it)).collect();
    custom.retain(|own| built_in.iter().all(|it| it.name != own.name));
    (built_in, custom)
}

/// Returns the shell command in `!COMMAND`, or `None` if `typed` does not start with `!`.
pub fn shell_command(typed: &str) -> Option<&str> {
    typed.trim().strip_prefix('!').map(str::trim_start)
}

impl Command {
    /// Returns whether ACP offers the command. Editors have their own controls for the others.
    pub fn is_for_editors(&self) -> bool {
        use Action::{AddDir, Compact, Plan, Redo, Rename, Research, Review, Undo};
        matches!(self.action, AddDir | Compact | Plan | Redo | Rename | Research | Review | Undo)
    }

    /// Returns whether a command of the user's with the same name takes this one's place. That holds
    /// for each name that release 0.1.0 left free, so that no command of theirs stops working.
    fn can_be_replaced(&self) -> bool {
        use Action::{AddDir, Copy, Fork, Image, Mode, Plan, Rename, Review, Rewind};
        matches!(self.action, AddDir | Copy | Fork | Image | Mode | Plan | Rename | Review | Rewind)
    }

    /// Returns whether the user has a command that takes this one's place. This reads the disk.
    pub fn is_replaced(&self, settings: &Settings) -> bool {
        let has_own = |own: Vec<PromptCommand>| own.iter().any(|it| it.name == self.name);
        self.can_be_replaced() && PromptCommand::all(settings).is_ok_and(has_own)
    }

    pub(crate) fn needs_argument(&self) -> bool {
        !matches!(self.argument, Argument::None | Argument::Flags(_) | Argument::OptionalText(_))
    }

    pub(crate) fn usage(&self) -> String {
        let argument = match self.argument {
            Argument::None => "",
            Argument::Flags(flags) => &format!("[{}]", flags.join("] [")),
            Argument::OneOf(_) => "CHOICE",
            Argument::Text(name) => name,
            Argument::OptionalText(name) => &format!("[{name}]"),
            Argument::Turn => "TURN",
            Argument::Model => "NAME",
            Argument::Session => "ID",
            Argument::Skill => "NAME [TASK]",
        };
        format!("/{} {argument}", self.name).trim_end().to_owned()
    }

    /// Fails if the command does not accept `argument`.
    pub fn check(&self, argument: &str) -> Result<()> {
        let wanted = match self.argument {
            Argument::None if !argument.is_empty() => "nothing more".to_owned(),
            Argument::Flags(flags)
                if argument.split_whitespace().any(|it| !flags.contains(&it)) =>
            {
                format!("only {}", flags.join(" and "))
            }
            Argument::OneOf(words) if !words.contains(&argument) => {
                format!("one of: {}", words.join(", "))
            }
            _ => return Ok(()),
        };
        Err(Error::usage(format_args!(
            "{:?} is not understood, so nothing is done",
            harness_display::excerpt(argument, 40)
        ))
        .with_hint(format_args!("/{} takes {wanted}.", self.name)))
    }
}
