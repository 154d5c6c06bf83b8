//! A message from the user, its attached images, and the limits on its size.

use base64::Engine;
use harness_base::{Error, Result};
use harness_config::Settings;
use harness_prompt::Task;
use harness_tool::Content;
use serde::{Deserialize, Serialize};

use crate::commands::{self, Action, Timing};

pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_PICTURES: usize = 20;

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
}

/// An image attached to a message or returned by a tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    /// The image's bytes, in base64.
    pub data: String,
}

impl Message {
    pub(crate) fn timing(&self) -> Timing {
        commands::find(&self.text).map_or(Timing::Queued, |(command, _)| command.timing)
    }

    /// Returns whether the message starts a turn, rather than being handled by the chat itself.
    pub(crate) fn is_turn(&self) -> bool {
        commands::find(&self.text)
            .is_none_or(|(it, _)| matches!(it.action, Action::Skill | Action::Research))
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

    pub(crate) fn add_to(&self, task: Task, settings: &Settings) -> Result<Task> {
        let bytes =
            base64::engine::general_purpose::STANDARD.decode(&self.data).unwrap_or_default();
        task.with_picture(settings, "an attached file", &bytes)
    }
}
