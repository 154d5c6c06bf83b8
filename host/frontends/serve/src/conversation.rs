//! Converts a request's messages into the agent's input: instructions, earlier turns and the task.

use std::path::Path;

use harness_agent::Agent;
use harness_config::Settings;
use harness_loop::Speaker;
use harness_prompt::{Task, saved_image_note};
use harness_tool::Content;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::error::ApiError;
use crate::images::Image;
use crate::request::{Message, Part, Role};

/// The task for a request that does not end with a user message.
const DEFAULT_TASK: &str = "Do what is asked above.";

pub(crate) struct Conversation {
    /// The messages in order. The last is always a user message.
    messages: Vec<PreparedMessage>,
    paths: Vec<String>,
}

struct PreparedMessage {
    role: Role,
    text: String,
    unsaved: Vec<Image>,
    /// The images, in the form that is sent to the model.
    images: Vec<Content>,
    /// One line for each saved image, giving its path.
    saved_image_notes: String,
}

impl Conversation {
    /// Converts the request's messages. Fails if an image cannot be decoded.
    pub(crate) fn read(
        given: Vec<Message>,
        settings: &Settings,
        cancel: &CancellationToken,
    ) -> Result<Self, ApiError> {
        let mut messages = Vec::new();
        for (at, Message { role, parts }) in
            given.into_iter().enumerate().filter(|it| !it.1.parts.is_empty())
        {
            let mut message = PreparedMessage::new(role, "");
            let mut texts = Vec::new();
            for part in parts {
                match part {
                    Part::Text(text) => texts.push(text),
                    Part::Image(_) if cancel.is_cancelled() => {
                        return Err(ApiError::failed("cancelled"));
                    }
                    Part::Image(image) => {
                        let fitted = Task::from("").with_picture(
                            settings,
                            &format!("An image of messages[{at}]"),
                            &image.bytes,
                        );
                        message
                            .images
                            .extend(fitted.map_err(ApiError::invalid)?.content().last().cloned());
                        message.unsaved.push(image);
                    }
                }
            }
            messages.push(PreparedMessage { text: texts.join("\n"), ..message });
        }
        let last_turn = messages
            .iter()
            .rposition(|it| it.role != Role::System)
            .filter(|at| messages[*at].role == Role::User);
        let mut last = last_turn.map_or_else(
            || PreparedMessage::new(Role::User, DEFAULT_TASK),
            |at| messages.remove(at),
        );
        // Only user messages can hold images, so move all other images to the last message.
        for message in messages.iter_mut().filter(|it| it.role != Role::User) {
            last.images.append(&mut message.images);
        }
        messages.push(last);
        Ok(Self { messages, paths: Vec::new() })
    }

    pub(crate) fn save_images(&mut self, workspace: &Path) -> Result<(), ApiError> {
        for message in &mut self.messages {
            for image in std::mem::take(&mut message.unsaved) {
                let path = image.save(workspace).map_err(|error| {
                    ApiError::failed(format_args!("An image cannot be saved in inputs/images of the workspace, which must be a folder and no link: {error}"))
                })?;
                message.saved_image_notes += &saved_image_note(&path);
                self.paths.push(path);
            }
        }
        Ok(())
    }

    /// Returns the text of each system message.
    pub(crate) fn instructions(&self) -> Vec<String> {
        self.messages
            .iter()
            .filter(|it| it.role == Role::System)
            .map(PreparedMessage::full_text)
            .collect()
    }

    pub(crate) fn last_message_text(&self) -> String {
        self.messages.last().map(|it| it.text.clone()).unwrap_or_default()
    }

    pub(crate) fn for_wrappers(&self) -> Value {
        let messages: Vec<_> = self
            .messages
            .iter()
            .map(|it| json!({"role": it.role, "content": it.full_text()}))
            .collect();
        json!({"messages": messages, "saved_image_paths": self.paths})
    }

    /// Adds the earlier messages to the agent's history, and returns the last one as the task, with
    /// its text replaced by `text`.
    pub(crate) fn into_task(
        mut self,
        agent: &mut Agent,
        text: String,
    ) -> harness_base::Result<Task> {
        let last = self.messages.pop().unwrap_or_else(|| PreparedMessage::new(Role::User, ""));
        for message in self.messages {
            match message.role {
                Role::System => {}
                Role::User => agent.recall(Speaker::User, message.into_content())?,
                Role::Assistant => agent.recall(Speaker::Assistant, message.into_content())?,
            }
        }
        Ok(PreparedMessage { text, ..last }.into_content().into())
    }
}

impl PreparedMessage {
    fn new(role: Role, text: &str) -> Self {
        Self {
            role,
            text: text.to_owned(),
            unsaved: Vec::new(),
            images: Vec::new(),
            saved_image_notes: String::new(),
        }
    }

    fn full_text(&self) -> String {
        format!("{}{}", self.text, self.saved_image_notes)
    }

    fn into_content(self) -> Vec<Content> {
        std::iter::once(Content::text(self.full_text())).chain(self.images).collect()
    }
}
