//! What a model is told: the prompt, and the user's message.

use std::path::Path;

use harness_schema::OutputSchema;
use serde::Serialize;

use crate::model::{Content, ToolSpec};
use crate::{Result, Settings, Skill};

/// What the model is told before any message.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Prompt {
    /// The system prompt, exactly as it is sent.
    pub system_prompt: String,
    /// The tools that each request defines.
    pub tools: Vec<ToolSpec>,
    /// The other tools that the model may call. It loads their definitions on demand.
    pub on_demand: Vec<ToolSpec>,
    /// The skills that the model can read, the nearest first.
    pub skills: Vec<Skill>,
    /// Notices for the user, such as that a file was left out.
    pub notices: Vec<String>,
}

/// A prompt that `/NAME` stands for.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PromptCommand {
    /// The command's name, without the slash.
    pub name: String,
    /// A one-line description.
    pub description: String,
}

/// A message from the user. One made from a string is sent as it is.
#[derive(Debug, Clone)]
pub struct Task(pub(crate) harness_prompt::Task);

impl Prompt {
    /// Builds the prompt as a new session would have it. Fails as [`Catalog::load`](crate::Catalog::load) does,
    /// or if a folder or a role prompt cannot be opened.
    pub async fn load(settings: &Settings) -> Result<Self> {
        let harness_prompt::Prompt { instructions, skills, notices, .. } =
            harness_prompt::Prompt::load(&settings.0).await?;
        Ok(Self {
            system_prompt: instructions.sent_system_prompt(),
            tools: instructions.sent_tools(),
            on_demand: instructions.on_demand().to_vec(),
            skills,
            notices,
        })
    }
}

impl PromptCommand {
    /// Lists the project's commands and the user's, sorted by name.
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        let all = harness_prompt::PromptCommand::all(&settings.0)?.into_iter();
        Ok(all.map(|it| Self { name: it.name, description: it.description }).collect())
    }
}

impl Task {
    /// Parses what the user typed: a leading `/NAME` is one of their commands, and each `@path`
    /// attaches a file. Fails if the text is empty, or there is no such command.
    pub fn compose(settings: &Settings, typed: &str) -> Result<Self> {
        harness_prompt::Task::compose(&settings.0, typed).map(Self)
    }

    /// Adds a PNG, JPEG, GIF or WebP image, scaled down if it is large. Fails if `bytes` are in
    /// none of these formats.
    pub fn with_picture(self, settings: &Settings, name: &str, bytes: &[u8]) -> Result<Self> {
        self.0.with_picture(&settings.0, name, bytes).map(Self)
    }

    /// Adds an image from a file, which may be outside the granted folders.
    pub fn with_picture_file(self, settings: &Settings, path: &Path) -> Result<Self> {
        self.0.with_picture_file(&settings.0, path).map(Self)
    }

    /// Adds the text of a file that the caller has read.
    #[must_use]
    pub fn with_text(self, name: &str, text: &str) -> Self {
        Self(self.0.with_text(name, text))
    }

    /// Accepts an answer only once this shell command passes, in the jail. Until then the model is
    /// shown its output, and goes on. Research ignores it.
    #[must_use]
    pub fn until(self, command: impl Into<String>) -> Self {
        Self(self.0.until(command))
    }

    /// Accepts only an answer that matches this JSON Schema. The turn's `answer` is then the JSON
    /// alone, or empty if the turn ended with no such answer. Research ignores it.
    ///
    /// Fails if the schema is invalid, or has a `$ref` that points outside it.
    pub fn with_output_schema(mut self, schema: impl Into<serde_json::Value>) -> Result<Self> {
        let schema = OutputSchema::new(schema.into());
        self.0.output_schema = Some(schema.map_err(|error| error.context("the output schema"))?);
        Ok(self)
    }

    /// Returns the message as the model gets it.
    pub fn content(&self) -> &[Content] {
        self.0.content()
    }

    /// Returns notices for the user, such as that a file was not attached. A turn also reports them
    /// itself.
    pub fn notices(&self) -> &[String] {
        self.0.notices()
    }
}

impl From<&str> for Task {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Task {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<Vec<Content>> for Task {
    fn from(content: Vec<Content>) -> Self {
        Self(content.into())
    }
}
