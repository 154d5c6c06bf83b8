//! A session that the editor has open, and the handling of its prompts.

use std::io::Write;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandsUpdate, ContentBlock, SessionInfoUpdate, SessionUpdate,
    StopReason,
};
use harness_agent::{AddedDir, Agent};
use harness_base::{AgentMode, Error, Result, blocking, lock};
use harness_chat::commands::{self, Action, COMMANDS};
use harness_chat::{PLAN_ACCEPTED, StoredChoices, has_plan};
use harness_config::Settings;
use harness_history::{Direction, Reversal, RewindOptions, Sessions};
use harness_loop::{Event, Status, StopCause, TurnResult};
use harness_prompt::{PromptCommand, Task, load_catalog};
use harness_runtime::{Catalog, ModeSwitch};
use tokio_util::sync::CancellationToken;

use crate::model::SessionModel;
use crate::permissions::EditorPermissions;
use crate::updates::Updates;
use crate::{Editor, prompt};

pub(crate) struct Session {
    pub(crate) id: String,
    settings: Settings,
    model: SessionModel,
    /// The prompts of its MCP servers, as they were when it was opened.
    server_commands: Vec<PromptCommand>,
    /// The agent, or `None` once the session is closed. The lock makes prompts run one at a time.
    agent: tokio::sync::Mutex<Option<Agent>>,
    pub(crate) mode: ModeSwitch,
    permissions: EditorPermissions,
    pub(crate) updates: Arc<Mutex<Updates>>,
    /// Cancels every running or waiting prompt.
    cancel: Mutex<CancellationToken>,
}

impl Session {
    /// Opens a new or stored session. A stored one is replayed to the editor before this returns.
    pub(crate) async fn open(
        editor: Editor,
        settings: Settings,
        stored: Option<&str>,
    ) -> Result<Self> {
        let model = SessionModel::new(&settings)?;
        let catalog = Arc::new(load_catalog(&settings).await?);
        let stored = stored.map(str::to_owned);
        // Reading a stored log, and the diffs in it, must not hold up the editor's other sessions.
        blocking(move || Self::with_tools(editor, settings, model, catalog, stored.as_deref()))
            .await
    }

    fn with_tools(
        editor: Editor,
        settings: Settings,
        model: SessionModel,
        catalog: Arc<Catalog>,
        stored: Option<&str>,
    ) -> Result<Self> {
        let updates = Arc::new(Mutex::new(Updates::new(
            editor.clone(),
            &settings,
            catalog.tools(),
            model.current().context_tokens(),
        )));
        let read = |id| Sessions::new(&settings).records(id)?.collect::<Result<Vec<_>>>();
        let past = stored.map(read).transpose()?.unwrap_or_default();
        let listener = Arc::clone(&updates);
        let agent = Agent::open(&settings, catalog, stored, move |event: &Event| {
            lock(&listener).show(event)
        })?;
        let id = stored.unwrap_or(agent.session()).to_owned();
        let mode = agent.mode_switch();
        if settings.options().mode.is_none() {
            mode.set(mode.get().max(StoredChoices::of(&past).mode));
        }
        lock(&updates).replay(&id, past);
        let permissions = EditorPermissions::new(editor, id.clone(), Arc::clone(&updates));
        let agent = agent.with_permissions(permissions.clone()).with_live_output();
        Ok(Self {
            id,
            settings,
            model,
            server_commands: PromptCommand::of_servers(agent.tools().catalog()),
            agent: Some(agent).into(),
            mode,
            permissions,
            updates,
            cancel: Mutex::default(),
        })
    }

    /// Sends the available commands and any buffered events. Call it after the response, since the
    /// editor must know the session before it gets updates.
    pub(crate) fn announce(&self) {
        let mut custom = PromptCommand::all(&self.settings).unwrap_or_default();
        custom.extend(self.server_commands.iter().cloned());
        let built_in = COMMANDS.iter().filter(|command| command.is_for_editors());
        let (built_in, custom) = commands::without_shadowed(built_in, custom);
        let built_in = built_in.iter().map(|it| AvailableCommand::new(it.name, it.about));
        let custom = custom.into_iter().map(|it| AvailableCommand::new(it.name, it.description));
        let commands = built_in.chain(custom).collect();
        let mut updates = lock(&self.updates);
        updates
            .send(SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands)));
        updates.start_streaming();
    }

    pub(crate) fn cancel_token(&self) -> CancellationToken {
        lock(&self.cancel).clone()
    }

    pub(crate) fn cancel(&self) {
        std::mem::take(&mut *lock(&self.cancel)).cancel();
    }

    pub(crate) async fn close(&self) {
        self.cancel();
        let Some(agent) = self.agent.lock().await.take() else { return };
        for warning in tokio::task::spawn_blocking(|| agent.close()).await.unwrap_or_default() {
            lock(&self.updates).send_notice(&warning);
            // Also write to stderr, which the editor logs, in case it has disconnected.
            let _ = writeln!(std::io::stderr(), "{}", harness_display::escape_controls(&warning));
        }
    }

    pub(crate) async fn prompt(
        &self,
        blocks: Vec<ContentBlock>,
        cancel: &CancellationToken,
    ) -> Result<StopReason> {
        let mut agent = self.agent.lock().await;
        let Some(agent) = agent.as_mut().filter(|_| !cancel.is_cancelled()) else {
            return Ok(StopReason::Cancelled);
        };
        if let Err(error) = self.model.refresh(&self.settings) {
            lock(&self.updates)
                .send_notice(&format!("Your changed settings are not used: {error}"));
        }
        let model = self.model.current();
        let (text, attached) = prompt::read(blocks)?;
        let command = commands::find(&text)
            .filter(|(it, _)| it.is_for_editors() && !it.is_replaced(&self.settings));
        let task = |text| prompt::task(&self.settings, text, attached);
        let reply = match command.map(|(command, argument)| (command.action, command, argument)) {
            Some((action @ (Action::Undo | Action::Redo), command, flag)) => {
                command.check(flag)?;
                let (direction, done) = match action {
                    Action::Undo => (Direction::Undo, "Undid"),
                    _ => (Direction::Redo, "Redid"),
                };
                describe_reversal(
                    done,
                    &agent.rewind(RewindOptions::from_flags(direction, flag)).await?,
                )
            }
            Some((Action::Compact, ..)) => match agent.compact(&*model, cancel).await {
                _ if cancel.is_cancelled() => return Ok(StopReason::Cancelled),
                Ok(true) => "The conversation is shorter now.".to_owned(),
                Ok(false) => "The conversation is as short as it gets.".to_owned(),
                Err(error) => return Err(error),
            },
            Some((Action::AddDir, _, typed)) => {
                let dir = AddedDir::parse(typed, &self.settings)?;
                agent.add_dir(&dir).await?;
                harness_base::fenced(&dir.describe())
            }
            Some((Action::Research, _, question)) => {
                return self.stop_reason(agent.research(&*model, task(question)?, cancel).await);
            }
            Some((Action::Review, _, focus)) => {
                return match agent.review(&*model, focus, cancel).await {
                    Err(_) if cancel.is_cancelled() => Ok(StopReason::Cancelled),
                    result => self.stop_reason(result?),
                };
            }
            Some((Action::Rename, _, name)) => {
                let session = Sessions::new(&self.settings).rename(agent.session(), name)?;
                let title = SessionInfoUpdate::new().title(session.name.unwrap_or(session.title));
                lock(&self.updates).send(SessionUpdate::SessionInfoUpdate(title));
                "The conversation is renamed.".to_owned()
            }
            Some((Action::Plan, _, "")) => {
                self.switch_mode(AgentMode::Plan);
                "Plan mode is on, so no file can be changed.".to_owned()
            }
            Some((Action::Plan, _, text)) => {
                let task = task(text)?;
                self.switch_mode(AgentMode::Plan);
                return self.run(agent, task, cancel).await;
            }
            _ => return self.run(agent, task(&text)?, cancel).await,
        };
        lock(&self.updates).send_message(&reply);
        Ok(StopReason::EndTurn)
    }

    /// Runs a turn. If that ends with a plan and the user accepts it, also runs the turn that does the work.
    async fn run(
        &self,
        agent: &mut Agent,
        mut task: Task,
        cancel: &CancellationToken,
    ) -> Result<StopReason> {
        let expanding = task.expand_server_command(agent.tools().catalog());
        if cancel.run_until_cancelled(expanding).await.transpose()?.is_none() {
            return Ok(StopReason::Cancelled);
        }
        let model = self.model.current();
        let mut result = agent.run(&*model, task, cancel).await;
        if self.mode.get() == AgentMode::Plan && has_plan(&result) {
            let Some(accepted) = cancel.run_until_cancelled(self.permissions.offer_plan()).await
            else {
                return Ok(StopReason::Cancelled);
            };
            if let Some(mode) = accepted {
                self.switch_mode(mode);
                lock(&self.updates).send_message("\n\n");
                result = agent.run(&*model, PLAN_ACCEPTED, cancel).await;
            }
        }
        self.stop_reason(result)
    }

    fn stop_reason(&self, result: TurnResult) -> Result<StopReason> {
        let TurnResult { status, limit, .. } = result;
        let error =
            result.error().unwrap_or_else(|| Error::failed("the turn did not say why it ended"));
        match status {
            Status::Done => Ok(StopReason::EndTurn),
            Status::Cancelled => Ok(StopReason::Cancelled),
            Status::Failed => Err(error),
            Status::Limit => {
                lock(&self.updates).send_message(&format!("\n\nStopped: {error}"));
                let is_of_tokens =
                    matches!(limit, Some(StopCause::OutputTokens | StopCause::Context { .. }));
                Ok(if is_of_tokens { StopReason::MaxTokens } else { StopReason::MaxTurnRequests })
            }
        }
    }
}

/// Describes an undo or redo. The files go in a code fence, so that their names are not read as
/// Markdown.
fn describe_reversal(
    done: &str,
    Reversal { turn, changed, left, git, notes, .. }: &Reversal,
) -> String {
    let changed = changed.iter().map(|it| format!("{} {}", it.note, it.path));
    let left = left.iter().map(|it| format!("left {} ({})", it.path, it.note));
    let lines: Vec<_> = changed.chain(left).chain(git.iter().chain(notes).cloned()).collect();
    format!("{done} turn {turn}.\n\n{}", harness_base::fenced(&lines.join("\n")))
}
