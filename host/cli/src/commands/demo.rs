//! `harness demo`: the real loop, sandbox and tools, with a script in the model's place.

use std::collections::BTreeMap;

use harness::model::{Content, Message, Model, ModelError, OnProgress, Reply, Transcript};
use harness::{Error, Options, Result, Settings, Status};
use serde::Deserialize;

use crate::arguments::Format;
use crate::terminal::{self, BAD, BOLD, GOOD};

#[derive(Deserialize)]
struct Demo {
    task: String,
    files: BTreeMap<String, String>,
    replies: Vec<Reply>,
}

pub async fn demo(format: Format) -> Result<Status> {
    let demo: Demo = toml::from_str(include_str!("../../demo/demo.toml")).map_err(Error::failed)?;
    let project = tempfile::Builder::new().prefix("harness-demo-").tempdir()?;
    for (name, content) in &demo.files {
        let path = project.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(project.path()))?;
        std::fs::write(path, content)?;
    }
    let mut options = Options::default();
    options.folder = Some(project.path().to_owned());

    terminal::note(
        "The model in this demo is scripted. The tools, the sandbox and the files are real.",
    );
    terminal::say(&[(BOLD, &format!("Task: {}", demo.task))]);
    let status =
        super::run::turn(&Settings::load(options)?, None, &demo, &demo.task, format.json).await?;

    for (name, before) in &demo.files {
        let after = std::fs::read_to_string(project.path().join(name))?;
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
                Message::ToolResult(result) if result.is_error => {
                    let (tool, error) = (&result.name, Content::text_of(&result.content));
                    let fix = "The demo needs the default packages; `harness install workspace` restores that one.";
                    return Err(ModelError::permanent(format!(
                        "the script cannot go on, as {tool} failed: {error}\n{fix}"
                    )));
                }
                _ => {}
            }
        }
        replies
            .next()
            .cloned()
            .ok_or_else(|| ModelError::permanent("the script has no more replies"))
    }
}
