//! A message from the user, its attached images, and the limits on its size.

use base64::Engine;
use harness_base::{Error, Result};
use harness_config::Settings;
use harness_prompt::Task;
use harness_tool::Content;
use serde::{Deserialize, Serialize};

use crate::commands::{self, Action, Command, Timing};

pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_PICTURES: usize = 20;
pub(crate) const SEND_AS_TEXT: &str = r"To send it as a message, put a backslash before it: \/";

/// A message for the model, or a slash command, as the user sent it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Message {
    pub text: String,
    #[serde(default)]
    pub pictures: Vec<Image>,
    /// The id of the [`Ask`](crate::Ask) that was open when the user began typing. The text may be
    /// an answer to it, or the number of a choice.
    #[serde(default, skip_serializing)]
    pub ask: Option<u64>,
    /// Identifies the browser tab that sent the message.
    #[serde(default, skip_serializing)]
    pub sender: String,
    /// Whether the message waits for the running turn to end. If not, it reaches the model with that
    /// turn's next step.
    #[serde(default, skip_serializing)]
    pub waits: bool,
    /// Whether a button sent it, and so means the built-in command even if the user has replaced that.
    #[serde(default, skip_serializing)]
    pub is_from_control: bool,
    /// Whether it names a command of the user's that replaces a built-in one.
    #[serde(skip)]
    pub is_custom: bool,
}

/// An image attached to a message or returned by a tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    /// The image's bytes, in base64.
    pub data: String,
}

impl Message {
    /// Rebuilds the message that began a turn, for sending again.
    pub(crate) fn of_turn(content: &[Content], sender: &str) -> Self {
        let text = content.iter().find_map(Content::as_text).unwrap_or_default();
        // A picture that an `@path` attached follows its label, and is attached again by the text.
        let is_label =
            |it: &Content| it.as_text().is_some_and(|it| it.starts_with("Attached picture: "));
        let pasted = content.windows(2).filter(|pair| !is_label(&pair[0]));
        let pictures = pasted.flat_map(|pair| Image::all_in(&pair[1..])).collect();
        Self { text: escaped(text), pictures, sender: sender.to_owned(), ..Self::default() }
    }

    /// Returns the built-in command that the message is, and its argument.
    pub(crate) fn command(&self) -> Option<(&'static Command, &str)> {
        commands::find(&self.text).filter(|_| !self.is_custom)
    }

    pub(crate) fn timing(&self) -> Timing {
        self.command().map_or(Timing::Queued, |(command, _)| command.timing)
    }

    /// Returns whether the message starts a turn, rather than being handled by the chat itself.
    pub(crate) fn is_turn(&self) -> bool {
        match self.command() {
            Some((it, _)) => matches!(it.action, Action::Skill | Action::Research | Action::Review),
            None => commands::shell_command(&self.text).is_none(),
        }
    }

    /// Returns whether the message is only words for the model, and so can join a running turn.
    pub(crate) fn is_plain(&self) -> bool {
        !looks_like_command(&self.text)
    }

    /// Builds what the model gets from `text` and this message's pictures.
    pub(crate) fn to_task(&self, text: &str, settings: &Settings) -> Result<Task> {
        let unescaped =
            text.trim_start().strip_prefix('\\').filter(|it| it.starts_with(['/', '!']));
        let task = match unescaped {
            Some(text) => Task::compose_without_command(settings, text)?,
            None => {
                Task::compose(settings, text).map_err(|error| match looks_like_command(text) {
                    true => error.with_hint(SEND_AS_TEXT),
                    false => error,
                })?
            }
        };
        self.pictures.iter().try_fold(task, |task, it| it.add_to(task, settings))
    }

    /// Fails, with a hint, if a text of `bytes` bytes is too long for a message.
    pub fn check_length(bytes: usize) -> Result<()> {
        if bytes <= MAX_MESSAGE_BYTES {
            return Ok(());
        }
        Err(Error::usage(format_args!("{:.1} MB of text is more than the {} MiB that a message may have", bytes as f64 / 1e6, MAX_MESSAGE_BYTES >> 20)).with_hint("Save it in the project, and name the file: the model can search it and read it in parts."))
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        if self.pictures.len() > MAX_PICTURES {
            return Err(Error::usage(format_args!(
                "a message has at most {MAX_PICTURES} pictures"
            ))
            .with_hint("Remove some."));
        }
        Self::check_length(self.text.len())
    }
}

/// Returns what to type so that `text` is sent as a message, even if it starts like a command.
pub(crate) fn escaped(text: &str) -> String {
    if looks_like_command(text) { format!("\\{}", text.trim_start()) } else { text.to_owned() }
}

/// A word with a second slash is a path.
fn looks_like_command(text: &str) -> bool {
    commands::shell_command(text).is_some()
        || commands::split(text).is_some_and(|(name, _)| !name.contains('/'))
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

impl Image {
    pub fn all_in(content: &[Content]) -> Vec<Self> {
        let picture = |content: &Content| match content {
            Content::Image { media_type, data } => {
                Some(Self { media_type: media_type.clone(), data: data.clone() })
            }
            _ => None,
        };
        content.iter().filter_map(picture).collect()
    }

    fn add_to(&self, task: Task, settings: &Settings) -> Result<Task> {
        let bytes =
            base64::engine::general_purpose::STANDARD.decode(&self.data).unwrap_or_default();
        task.with_picture(settings, "an attached file", &bytes)
    }
}
