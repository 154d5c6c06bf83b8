//! Builds the user's message, with its slash command expanded and its attachments.

mod attachments;
mod candidates;
mod commands;
mod input_images;
mod mentions;
mod picture;
mod server_prompts;

use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_schema::OutputSchema;
use harness_tool::Content;

pub use self::commands::PromptCommand;
pub use self::input_images::{save_input_image, saved_image_note};
pub use self::mentions::starts_mention;
use self::server_prompts::ServerCommand;

/// A message from the user. A task that is converted from a string is sent unchanged.
#[derive(Debug, Clone)]
pub struct Task {
    /// The text, followed by any attachments.
    pub content: Vec<Content>,
    /// The user's own words, without what a command's file or an attachment added.
    pub typed: String,
    pub notices: Vec<String>,
    pub check: Option<String>,
    /// The schema that the answer must match. A research turn ignores it.
    pub output_schema: Option<OutputSchema>,
    /// The MCP server that wrote the text, if one did. The text is then treated like an attachment.
    pub from_server: Option<String>,
    /// The command that [`Self::expand_server_command`] has yet to expand.
    server_command: Option<ServerCommand>,
}

impl Task {
    /// Builds a task from what the user typed. A leading `/NAME` expands one of their commands, and
    /// each `@path` attaches a file. Fails if the text is empty or there is no such command. The command
    /// of an MCP server is left to [`Self::expand_server_command`].
    pub fn compose(settings: &Settings, typed: &str) -> Result<Self> {
        if typed.trim().is_empty() {
            return Err(Error::usage("the task is empty")
                .with_hint("Say what to do: harness run \"Explain this project\""));
        } else if !typed.contains('@') && !typed.trim_start().starts_with('/') {
            return Ok(typed.into());
        }
        let folders = settings.open_folders()?;
        let mut notices = Vec::new();
        let expanded = commands::expand(typed, settings, &folders, &mut notices)?;
        let server_command = match expanded {
            Some(_) => None,
            None => ServerCommand::parse(typed, settings)?,
        };
        if expanded.is_none() && server_command.is_none() {
            commands::refuse_unknown(typed, settings, &folders, &notices)?;
        }
        let text = expanded.as_deref().unwrap_or(typed);
        let attached = attachments::of(text, settings, &folders, &mut notices)?;
        Ok(Self {
            content: std::iter::once(Content::text(text)).chain(attached).collect(),
            typed: typed.to_owned(),
            notices,
            check: None,
            output_schema: None,
            from_server: None,
            server_command,
        })
    }

    /// Like [`Self::compose`], but a leading `/NAME` is only text.
    pub fn compose_without_command(settings: &Settings, text: &str) -> Result<Self> {
        let mut task = Self::from(text);
        let folders = settings.open_folders()?;
        task.content.extend(attachments::of(text, settings, &folders, &mut task.notices)?);
        Ok(task)
    }

    /// Adds a PNG, JPEG, GIF or WebP image, scaled down if it is large. Fails on any other data.
    pub fn with_picture(mut self, settings: &Settings, name: &str, bytes: &[u8]) -> Result<Self> {
        let picture = picture::for_model(bytes, picture::limits(settings)?).map_err(|cause| {
            Error::usage(format_args!("{name} {cause}"))
                .with_hint("Give a PNG, JPEG, GIF or WebP picture.")
        })?;
        self.content.push(picture);
        Ok(self)
    }

    /// Like [`Self::with_picture`], but reads a file, which may be outside the granted folders.
    pub fn with_picture_file(self, settings: &Settings, path: &Path) -> Result<Self> {
        self.with_picture(settings, &path.display().to_string(), &picture::read(path)?)
    }

    /// Like [`Self::with_picture_file`], for several files.
    pub fn with_picture_files(self, settings: &Settings, paths: &[PathBuf]) -> Result<Self> {
        paths.iter().try_fold(self, |task, path| task.with_picture_file(settings, path))
    }

    /// Adds the text of a file that the caller has read.
    #[must_use]
    pub fn with_text(mut self, name: &str, text: &str) -> Self {
        self.content.push(Content::text(format!("Attached file: {name}\n{text}")));
        self
    }

    /// Accepts an answer only once this shell command passes in the jail. Until then the model is
    /// shown the command's output and continues. A research turn ignores the check.
    #[must_use]
    pub fn until(self, command: impl Into<String>) -> Self {
        Self { check: Some(command.into()), ..self }
    }

    /// Lists the project's paths that `@` can attach, without ignored files and up to a large
    /// limit. A folder's path ends in a slash.
    pub fn attachable(settings: &Settings) -> Result<Vec<String>> {
        Ok(candidates::list(&settings.open_folders()?)?)
    }

    /// Returns the content as the model receives it.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// Returns notices for the user, such as a file that was not attached. A turn also emits them.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}

impl From<&str> for Task {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for Task {
    fn from(text: String) -> Self {
        vec![Content::text(text)].into()
    }
}

impl From<Vec<Content>> for Task {
    fn from(content: Vec<Content>) -> Self {
        let typed = content.first().and_then(Content::as_text).unwrap_or_default().to_owned();
        Self {
            typed,
            content,
            notices: Vec::new(),
            check: None,
            output_schema: None,
            from_server: None,
            server_command: None,
        }
    }
}
