//! The operations that need the agent: turns, reviews, the user's own commands and compaction.

use std::sync::Arc;

use harness_agent::{AddedDir, Agent};
use harness_base::{Error, Result};
use harness_history::{Direction, Traces};
use harness_loop::TurnResult;
use harness_runtime::Catalog;
use tokio_util::sync::CancellationToken;

use super::opening::{Restores, unless_cancelled};
use crate::commands::{self, Action};
use crate::project::Project;
use crate::prompter::UserPrompter;
use crate::shared::Shared;
use crate::{Entry, Message, has_plan};

const SKILL_PROMPT: &str = include_str!("../../prompts/skill.md");

pub(super) struct Conversation {
    pub(super) shared: Arc<Shared>,
    pub(super) prompter: UserPrompter,
    /// Opened on first use, so that a chat with no messages leaves no session on disk.
    pub(super) agent: Option<Agent>,
    /// The loaded tools, kept here until the agent is opened.
    pub(super) catalog: Option<Arc<Catalog>>,
    traces: Option<Traces>,
    /// Whether the user has agreed, in this chat, that tools get their whole home folder.
    pub(super) is_home_allowed: bool,
}

impl Conversation {
    pub(super) fn new(shared: Arc<Shared>, traces: Option<Traces>) -> Self {
        Self {
            prompter: UserPrompter::new(Arc::clone(&shared)),
            shared,
            agent: None,
            catalog: None,
            traces,
            is_home_allowed: false,
        }
    }

    pub(super) async fn perform(
        &mut self,
        message: &Message,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let Some((command, argument)) = message.command() else {
            return match commands::shell_command(&message.text) {
                Some(command) => self.run_command(command, cancel).await,
                None => self.turn(message, &message.text, false, cancel).await,
            };
        };
        match command.action {
            Action::Research => self.turn(message, argument, true, cancel).await,
            Action::Skill => self.turn(message, &self.with_skill(argument)?, false, cancel).await,
            Action::Compact => self.compact(cancel).await,
            Action::Review => self.review(argument, cancel).await,
            Action::Undo => self.undo_or_redo(Direction::Undo, argument, cancel).await,
            Action::Redo => self.undo_or_redo(Direction::Redo, argument, cancel).await,
            Action::Rewind => self.rewind(message, argument, cancel).await,
            Action::Fork => self.fork(argument, cancel).await,
            Action::New => {
                let project = self.refresh_project()?;
                self.switch_to(project, None, Restores::NOTHING, cancel).await
            }
            Action::AddDir => {
                let settings = self.refresh_project()?.settings;
                let dir = AddedDir::parse(argument, &settings)?;
                self.confirm_home(&settings, dir.home.as_deref(), cancel).await?;
                self.agent(cancel).await?.add_dir(&dir).await?;
                self.shared.push_entry(Entry::info(dir.describe()));
                Ok(())
            }
            Action::Resume => self.resume(argument, cancel).await,
            Action::Folder => {
                let project =
                    self.load_project(self.shared.project().find_folder(argument)?, cancel).await?;
                self.switch_to(project, None, Restores::NOTHING, cancel).await
            }
            _ => Ok(()),
        }
    }

    async fn turn(
        &mut self,
        message: &Message,
        text: &str,
        is_research: bool,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let Project { settings, model, .. } = self.refresh_project()?;
        let mut task = message.to_task(text, &settings)?;
        let shared = Arc::clone(&self.shared);
        let agent = self.agent(cancel).await?;
        if task.has_server_command() {
            unless_cancelled(cancel, task.expand_server_command(agent.tools().catalog())).await?;
        }
        shared.change(|state| {
            state.view.work.iter_mut().for_each(|it| it.can_be_steered = !is_research)
        });
        let result = match is_research {
            true => agent.research(&*model, task, cancel).await,
            false => agent.run(&*model, task, cancel).await,
        };
        self.end_turn(&result);
        if !is_research && has_plan(&result) {
            self.shared.change(|state| state.offer_to_start_work(&message.sender));
        }
        Ok(())
    }

    async fn review(&mut self, focus: &str, cancel: &CancellationToken) -> Result<()> {
        let model = self.refresh_project()?.model;
        self.shared.change(|state| state.view.set_activity("Reviewing"));
        let result = self.agent(cancel).await?.review(&*model, focus, cancel).await?;
        self.end_turn(&result);
        Ok(())
    }

    fn end_turn(&self, result: &TurnResult) {
        self.refresh_status();
        if let Some(Err(error)) = self.traces.as_ref().map(|it| it.write_last_turn(&result.session))
        {
            self.shared.push_entry(Entry::error(error));
        }
    }

    async fn run_command(&mut self, command: &str, cancel: &CancellationToken) -> Result<()> {
        self.refresh_project()?;
        let shared = Arc::clone(&self.shared);
        let agent = self.agent(cancel).await?;
        shared.change(|state| state.transcript.start_users_command(&mut state.view, command));
        let outcome = agent.run_command(command, cancel).await;
        shared.change(|state| state.transcript.abandon_calls(&mut state.view));
        outcome
    }

    fn with_skill(&self, argument: &str) -> Result<String> {
        let resources = Arc::clone(&self.shared.lock().resources);
        let task_after = |name: &str| {
            argument
                .strip_prefix(name)
                .filter(|it| it.is_empty() || it.starts_with(char::is_whitespace))
        };
        let mut named =
            resources.skills.iter().filter_map(|skill| Some((skill, task_after(&skill.name)?)));
        let (skill, task) = named.next().ok_or_else(|| {
            let name = argument.split_whitespace().next().unwrap_or_default();
            Error::usage(format_args!("there is no skill {name:?}"))
                .with_hint("/skill alone lists them.")
        })?;
        let prompt = SKILL_PROMPT
            .replace("{name}", &skill.name)
            .replace("{path}", &skill.path.to_string_lossy());
        Ok(format!("{prompt}\n{}", task.trim()).trim_end().to_owned())
    }

    async fn compact(&mut self, cancel: &CancellationToken) -> Result<()> {
        let model = self.refresh_project()?.model;
        self.shared.change(|state| state.view.set_activity("Compacting"));
        if !self.has_begun() || !self.agent(cancel).await?.compact(&*model, cancel).await? {
            self.shared.push_entry(Entry::info("The conversation is as short as it gets."));
        }
        self.refresh_status();
        Ok(())
    }
}
