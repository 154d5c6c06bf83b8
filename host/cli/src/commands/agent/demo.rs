//! `harness demo`: the real loop, sandbox and tools, with a script in the model's place.

use std::collections::BTreeMap;

use harness_base::{Error, Result};
use harness_config::{Options, Settings};
use harness_loop::Status;
use harness_models::{Message, Model, ModelError, OnProgress, Reply, Transcript};
use harness_tool::Content;
use serde::Deserialize;

use super::run::{Job, Printing, one_turn};
use crate::arguments::Format;
use crate::terminal::{self, BAD, BOLD, GOOD};

#[derive(Deserialize)]
struct Demo {
    task: String,
    files: BTreeMap<String, String>,
    replies: Vec<Reply>,
    /// Maps the id of each call to text that its result must contain.
    expected: BTreeMap<String, String>,
}

pub async fn demo(mut options: Options, format: Format) -> Result<Status> {
    let demo: Demo =
        toml::from_str(include_str!("../../../demo/demo.toml")).map_err(Error::failed)?;
    options.scratch = true;
    let settings = Settings::load(options)?;
    let project = settings.folder();
    for (name, content) in &demo.files {
        let path = project.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(project))?;
        std::fs::write(path, content)?;
    }

    terminal::note(
        "The model in this demo is scripted. The tools, the sandbox and the files are real.",
    );
    terminal::say(&[(BOLD, &format!("Task: {}", demo.task))]);
    let printing = Printing { json: format.json, traces: None, answer_file: None };
    let status =
        one_turn(&settings, None, (Job::Task, &demo, demo.task.as_str().into()), printing).await?;

    for (name, before) in &demo.files {
        let after = std::fs::read_to_string(project.join(name))?;
        for (old, new) in before.lines().zip(after.lines()).filter(|(old, new)| old != new) {
            terminal::say(&[
                (BOLD, &format!("\nChanged on disk, in {name}:\n")),
                (BAD, &format!("-{old}\n")),
                (GOOD, &format!("+{new}")),
            ]);
        }
    }
    Ok(status)
}

#[async_trait::async_trait]
impl Model for Demo {
    fn name(&self) -> &str {
        "scripted-demo"
    }

    /// A script cannot react, so after a failed call it stops, and does not claim success.
    async fn reply(&self, transcript: &Transcript, _: OnProgress<'_>) -> Result<Reply, ModelError> {
        let mut replies = self.replies.iter();
        for message in transcript.messages() {
            match message {
                Message::Assistant(_) => _ = replies.next(),
                Message::ToolResult(result) => {
                    let (tool, text) = (&result.name, Content::text_of(&result.content));
                    let is_expected =
                        self.expected.get(&result.id).is_none_or(|words| text.contains(words));
                    if result.is_error || !is_expected {
                        let fix = "The demo needs a jail, and the packages workspace and terminal; `harness doctor` checks them.";
                        return Err(ModelError::permanent(format!(
                            "the script cannot go on, as {tool} failed: {text}\n{fix}"
                        )));
                    }
                }
                _ => {}
            }
        }
        let mut reply = replies
            .next()
            .cloned()
            .ok_or_else(|| ModelError::permanent("the script has no more replies"))?;
        // Without a cost, a `max_cost` in the user's settings would stop the demo.
        reply.usage.cost = Some(0.0);
        Ok(reply)
    }
}
