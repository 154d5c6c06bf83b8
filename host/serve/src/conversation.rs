//! A request's messages as the agent gets them: instructions, earlier turns, and the task.

use std::path::Path;

use harness::model::Content;
use harness::{Agent, CancellationToken, Settings, Speaker, Task};
use serde_json::{Value, json};

use crate::error::ApiError;
use crate::pictures::Picture;
use crate::request::{Message, Part, Role};

/// For a request that does not end in a user's message.
const GO_ON: &str = "Do what is asked above.";

pub(crate) struct Conversation {
    /// The last is the user's.
    messages: Vec<Said>,
    paths: Vec<String>,
}

struct Said {
    role: Role,
    text: String,
    unsaved: Vec<Picture>,
    /// Each picture as the model gets it.
    pictures: Vec<Content>,
    /// A line for each that was saved.
    whereabouts: String,
}

impl Conversation {
    /// Fails if a picture cannot be decoded.
    pub(crate) fn read(
        given: Vec<Message>,
        settings: &Settings,
        cancel: &CancellationToken,
    ) -> Result<Self, ApiError> {
        let mut messages = Vec::new();
        for (at, Message { role, parts }) in
            given.into_iter().enumerate().filter(|it| !it.1.parts.is_empty())
        {
            let (mut said, mut texts) = (Said::new(role, ""), Vec::new());
            for part in parts {
                match part {
                    Part::Text(text) => texts.push(text),
                    Part::Picture(_) if cancel.is_cancelled() => {
                        return Err(ApiError::failed("cancelled"));
                    }
                    Part::Picture(picture) => {
                        let fitted = Task::from("").with_picture(
                            settings,
                            &format!("An image of messages[{at}]"),
                            &picture.bytes,
                        );
                        said.pictures
                            .extend(fitted.map_err(ApiError::invalid)?.content().last().cloned());
                        said.unsaved.push(picture);
                    }
                }
            }
            messages.push(Said { text: texts.join("\n"), ..said });
        }
        let last_turn = messages
            .iter()
            .rposition(|it| it.role != Role::System)
            .filter(|at| messages[*at].role == Role::User);
        let mut last =
            last_turn.map_or_else(|| Said::new(Role::User, GO_ON), |at| messages.remove(at));
        // Only a user's message can hold one.
        for said in messages.iter_mut().filter(|it| it.role != Role::User) {
            last.pictures.append(&mut said.pictures);
        }
        messages.push(last);
        Ok(Self { messages, paths: Vec::new() })
    }

    pub(crate) fn save_pictures(&mut self, workspace: &Path) -> Result<(), ApiError> {
        for said in &mut self.messages {
            for picture in std::mem::take(&mut said.unsaved) {
                let path = picture.save(workspace).map_err(|error| {
                    ApiError::failed(format_args!("An image cannot be saved in inputs/images of the workspace, which must be a folder and no link: {error}"))
                })?;
                said.whereabouts += &format!("\n[An image is saved at {path}]");
                self.paths.push(path);
            }
        }
        Ok(())
    }

    /// Those of the system messages.
    pub(crate) fn instructions(&self) -> Vec<String> {
        self.messages.iter().filter(|it| it.role == Role::System).map(Said::in_full).collect()
    }

    pub(crate) fn last_words(&self) -> String {
        self.messages.last().map(|it| it.text.clone()).unwrap_or_default()
    }

    pub(crate) fn for_wrappers(&self) -> Value {
        let messages: Vec<_> = self
            .messages
            .iter()
            .map(|it| json!({"role": it.role, "content": it.in_full()}))
            .collect();
        json!({"messages": messages, "saved_image_paths": self.paths})
    }

    /// Gives the agent the earlier messages, and returns the last with `words` as its text.
    pub(crate) fn tell(mut self, agent: &mut Agent, words: String) -> harness::Result<Task> {
        let last = self.messages.pop().unwrap_or_else(|| Said::new(Role::User, ""));
        for said in self.messages {
            match said.role {
                Role::System => {}
                Role::User => agent.recall(Speaker::User, said.into_content())?,
                Role::Assistant => agent.recall(Speaker::Assistant, said.into_content())?,
            }
        }
        Ok(Said { text: words, ..last }.into_content().into())
    }
}

impl Said {
    fn new(role: Role, text: &str) -> Self {
        Self {
            role,
            text: text.to_owned(),
            unsaved: Vec::new(),
            pictures: Vec::new(),
            whereabouts: String::new(),
        }
    }

    fn in_full(&self) -> String {
        format!("{}{}", self.text, self.whereabouts)
    }

    fn into_content(self) -> Vec<Content> {
        std::iter::once(Content::text(self.in_full())).chain(self.pictures).collect()
    }
}
