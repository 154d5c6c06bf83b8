//! Opens a session and connects its tools, prompt and undo journal to the agent loop.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use harness_base::{AgentMode, Permissions, Result, blocking, lock};
use harness_config::{Settings, folders_error};
use harness_fs::Access;
use harness_history::{Journal, Reversal, RewindOptions, Rewinder};
use harness_loop::{
    AgentLoop, Event, Instructions, Questions, Recorder, RestoredConversations, Speaker, TurnResult,
};
use harness_models::{Model, Transcript};
use harness_prompt::{Prompt, Task, load_catalog, offered_tools};
use harness_runtime::{Catalog, ModeSwitch, Router, ToolSession, UserMessage, log_opened};
use harness_session::{LastRun, StoredSession, truncate};
use harness_tool::Content;
use tokio_util::sync::CancellationToken;

use crate::AddedDir;
use crate::briefings::MODE_TOPIC;
use crate::hooks::{AnswerCheck, Hooks, Inbox};
use crate::review::{self, Reviewed};
use crate::users_answers::UsersAnswers;

/// One stored conversation in one project, with its tools. Dropping it ends the session's
/// processes.
#[derive(Debug)]
pub struct Agent {
    tools: ToolSession,
    agent_loop: AgentLoop,
    hooks: Arc<Hooks>,
    recorder: Recorder,
    instructions: Instructions,
    rewinder: Rewinder,
}

impl Agent {
    /// Loads the tools, and then opens a session as [`Self::open`] does.
    pub async fn load(
        settings: &Settings,
        session: Option<&str>,
        on_event: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::load_for(&mut "".into(), settings, session, on_event).await
    }

    /// Like [`Self::load`], but first has an MCP server expand the task if that is its command. A
    /// mistyped command thus leaves no session behind.
    pub async fn load_for(
        task: &mut Task,
        settings: &Settings,
        session: Option<&str>,
        on_event: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        // Report an invalid folder before anything is installed or started.
        settings.open_folders()?;
        let catalog = load_catalog(settings).await?;
        task.expand_server_command(&catalog).await?;
        Self::open(settings, catalog.into(), session, on_event)
    }

    /// Starts a new session, or resumes the stored one that `session` names. No other agent may
    /// have used `catalog`. `on_event` gets every event in order, from any thread.
    ///
    /// Fails if a folder or a role prompt cannot be opened, if the session cannot be stored, or if
    /// the stored one is unknown, in use, or another project's. It blocks while it reads a stored
    /// log.
    pub fn open(
        settings: &Settings,
        catalog: Arc<Catalog>,
        session: Option<&str>,
        on_event: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        // Validate the request first, so that an invalid one leaves no session behind.
        let mut folders = settings.open_folders()?;
        let Prompt { mut instructions, notices, project_files, .. } =
            Prompt::build_and_grant(&catalog, settings, &mut folders)?;

        let root = settings.home.sessions();
        let listener = Arc::new(on_event);
        let (recorder, last_run, restored) = match session {
            Some(id) => {
                let (recorder, last_run) =
                    Recorder::resume(StoredSession::find(&root, id)?, folders.project(), listener)?;
                let restored = RestoredConversations::read(&recorder)?;
                (recorder, last_run, restored)
            }
            None => (
                Recorder::create(&root, folders.project(), listener)?,
                LastRun::default(),
                RestoredConversations::default(),
            ),
        };
        let session = Arc::clone(recorder.session());
        for outputs in session.readable_outputs(&last_run) {
            folders.grant(&outputs, Access::Read).map_err(folders_error)?;
        }
        let folders = Arc::new(folders);
        let package_changes = log_opened(&session, &last_run, &catalog, settings, &notices)?;

        let rewinder = Rewinder::new(settings, Arc::clone(&folders));
        if let Err(error) = rewinder.complete_log(&recorder) {
            recorder.notify(format!(
                "Undo cannot cover the last moments of the turn that was stopped: {error}"
            ));
        }

        let journal = Journal::new(settings, Arc::clone(&folders), recorder.clone());
        let router = Arc::new(Router::new(
            catalog,
            settings,
            Arc::clone(&folders),
            session,
            Some(Arc::clone(&journal) as _),
        )?);
        router.mode_switch().set(settings.mode);
        project_files.iter().for_each(|path| router.provenance().see_private(&format!("{path:?}")));
        settings.options.role_prompts.iter().for_each(|it| router.provenance().add_users_words(it));
        harness_secrets::known().mask_text(&mut instructions.system_prompt);
        let hooks = Arc::new(Hooks::new(Arc::clone(&router), folders, journal, recorder.clone()));
        let mut agent_loop = AgentLoop::new(
            recorder.clone(),
            restored,
            Arc::clone(&router) as _,
            Arc::clone(&hooks) as _,
            settings.budget,
        );
        let has_planned = agent_loop.conversation().briefing_on(MODE_TOPIC).is_some();
        hooks.briefings.has_planned.store(has_planned, Relaxed);
        for text in package_changes.into_iter().chain(router.take_lost_processes()?) {
            agent_loop.record(Event::News { text })?;
        }
        Ok(Self {
            tools: ToolSession::new(router),
            agent_loop,
            hooks,
            recorder,
            instructions,
            rewinder,
        })
    }

    /// Like [`ToolSession::open`], but the tools can also read the skills, and a stored
    /// conversation is brought up to date as it is for a turn.
    pub fn open_tools(
        settings: &Settings,
        catalog: Arc<Catalog>,
        session: Option<&str>,
        on_message: impl Fn(UserMessage<'_>) + Send + Sync + 'static,
    ) -> Result<ToolSession> {
        let on_event = move |event: &Event| match event {
            Event::Notice { message } => on_message(UserMessage::Notice(message)),
            Event::CallProgress { message, .. } => on_message(UserMessage::Progress(message)),
            _ => {}
        };
        let agent = Self::open(settings, catalog, session, on_event)?;
        agent.mode_switch().set(AgentMode::Auto);
        Ok(agent.tools)
    }

    /// Sets who is asked when a call wants more than was granted. By default the answer is no.
    #[must_use]
    pub fn with_permissions(self, permissions: impl Permissions + 'static) -> Self {
        self.tools.set_permissions(permissions);
        self
    }

    /// Sets who answers the model's questions. Without that, the model is not offered `ask_user`.
    #[must_use]
    pub fn with_questions(mut self, questions: impl Questions + 'static) -> Self {
        let router = Arc::clone(&self.hooks.router);
        self.agent_loop.set_questions(Arc::new(UsersAnswers { questions, router }));
        let (loaded, on_demand) = offered_tools(self.tools.catalog(), true);
        self.instructions = Instructions::new(self.instructions.system_prompt, loaded, on_demand);
        self
    }

    /// Sets where messages come from that the user sends during a turn.
    #[must_use]
    pub fn with_inbox(self, inbox: impl Inbox + 'static) -> Self {
        self.hooks.inbox.get_or_init(|| Box::new(inbox));
        self
    }

    /// Sets what must accept the answers of the next turns, besides a task's own command.
    pub fn set_answer_check(&self, check: Option<Arc<dyn AnswerCheck>>) {
        *lock(&self.hooks.answer_check) = check;
    }

    /// Has running commands report their output, as [`Event::CallOutput`].
    #[must_use]
    pub fn with_live_output(self) -> Self {
        self.hooks.router.report_live_output();
        self
    }

    /// Returns the switch for the mode, which also works during a turn.
    pub fn mode_switch(&self) -> ModeSwitch {
        self.hooks.router.mode_switch().clone()
    }

    /// Ends the session's processes, and returns notices about that for the user.
    pub fn close(self) -> Vec<String> {
        self.tools.close()
    }

    /// The session's id.
    pub fn session(&self) -> &str {
        self.tools.id()
    }

    /// The session's tools, for calls that the conversation does not see.
    pub fn tools(&self) -> &ToolSession {
        &self.tools
    }

    /// Adds a message of an earlier conversation, which the model then gets as part of this one.
    pub fn recall(&mut self, speaker: Speaker, content: Vec<Content>) -> Result<()> {
        let provenance = self.hooks.router.provenance();
        match speaker {
            Speaker::User => provenance.add_users_words(&Content::text_of(&content)),
            Speaker::Assistant => provenance.see_private("an earlier conversation"),
        }
        Ok(self.agent_loop.record(Event::Recalled { speaker, content })?)
    }

    /// Grants a folder until this agent is closed, and tells the model.
    pub async fn add_dir(&mut self, dir: &AddedDir) -> Result<()> {
        self.hooks.router.add_folder(&dir.real, dir.access).await?;
        self.tell(dir.news_for_model())
    }

    /// Tells the model something along with the user's next message.
    pub fn tell(&mut self, text: String) -> Result<()> {
        Ok(self.agent_loop.record(Event::News { text })?)
    }

    /// Runs a command of the user's in the session's jail. The model gets it and its output along with
    /// the next message. Fails if the command cannot be started.
    pub async fn run_command(&mut self, command: &str, cancel: &CancellationToken) -> Result<()> {
        let router = &self.hooks.router;
        let start = Instant::now();
        let ended = router.run_users_command(command, cancel).await?;
        let max_chars = router.settings().budget.result_chars(None);
        let (text, _) = truncate::to_chars(ended.output, max_chars, router.session());
        let mut command = command.to_owned();
        harness_secrets::known().mask_text(&mut command);
        let (exit_code, duration_ms) = (ended.exit_code, start.elapsed().as_millis() as u64);
        Ok(self.agent_loop.record(Event::UserCommand { command, exit_code, text, duration_ms })?)
    }

    /// Runs a command in the session's jail, unseen by the model. Returns its exit code, which is `None`
    /// if it was stopped, and its output. Fails if it cannot be started.
    pub async fn run_check(
        &self,
        command: &str,
        timeout: Duration,
        cancel: &CancellationToken,
    ) -> Result<(Option<i32>, String)> {
        let ended = self.hooks.router.run_check(command, timeout, cancel).await?;
        Ok((ended.exit_code, ended.output))
    }

    /// Returns the conversation as the model gets it.
    pub fn transcript(&self) -> &Transcript {
        self.agent_loop.conversation().transcript()
    }

    /// Estimates how many tokens the conversation has.
    pub fn tokens(&self) -> u64 {
        self.agent_loop.conversation().tokens()
    }

    /// Runs one turn. However it ends, the conversation can go on with another.
    pub async fn run(
        &mut self,
        model: &dyn Model,
        task: impl Into<Task>,
        cancel: &CancellationToken,
    ) -> TurnResult {
        let message = self.begin_turn(task.into()).await;
        self.agent_loop.run(model, &self.instructions, message, cancel).await
    }

    /// Runs a turn in which sub-agents with the read-only tools research the parts of a question.
    pub async fn research(
        &mut self,
        model: &dyn Model,
        question: impl Into<Task>,
        cancel: &CancellationToken,
    ) -> TurnResult {
        let message = self.begin_turn(question.into()).await;
        self.agent_loop.set_output_schema(None);
        self.agent_loop.research(model, &self.instructions, message, cancel).await
    }

    /// Runs a turn in which a sub-agent with the read-only tools reviews the conversation's changes, or
    /// else the uncommitted ones. `focus` says what to look for, and may be empty. Fails, and starts no
    /// turn, if there is nothing to review.
    pub async fn review(
        &mut self,
        model: &dyn Model,
        focus: &str,
        cancel: &CancellationToken,
    ) -> Result<TurnResult> {
        let Reviewed { name, diff } = review::changes(&self.hooks.router, cancel).await?;
        self.hooks.router.provenance().see_private(name);
        let request = format!("Review {name}. {focus}");
        let message = self.begin_turn(request.trim_end().into()).await;
        Ok(self.agent_loop.review(model, &self.instructions, message, diff, cancel).await)
    }

    /// Compacts the conversation now, and returns whether it got shorter. If that fails, nothing is
    /// lost.
    pub async fn compact(&mut self, model: &dyn Model, cancel: &CancellationToken) -> Result<bool> {
        self.agent_loop.compact(model, cancel).await
    }

    /// Undoes or redoes one of this conversation's turns on a blocking thread. Do not drop the
    /// future early, or the files change without the log recording it.
    pub async fn rewind(&mut self, options: RewindOptions) -> Result<Reversal> {
        let rewinder = self.rewinder.clone();
        let stored = self.recorder.session().stored().clone();
        let rewound = blocking(move || rewinder.rewind_within(&stored, options)).await?;
        self.record_rewind(rewound)
    }

    /// Undoes the turn `first` and every later one, as [`Rewinder::undo_since`] does. Do not drop the
    /// future early.
    pub async fn undo_since(
        &mut self,
        first: u32,
        options: RewindOptions,
    ) -> Result<Vec<Reversal>> {
        let rewinder = self.rewinder.clone();
        let stored = self.recorder.session().stored().clone();
        let (events, reversals) = blocking(move || {
            let mut events = Vec::new();
            let reversals =
                rewinder.undo_since(&stored, first, options, |event| events.push(event));
            Ok((events, reversals))
        })
        .await?;
        // The turns that were undone before a failure are logged too.
        events.into_iter().try_for_each(|event| self.agent_loop.record(event))?;
        reversals
    }

    /// Like [`Self::rewind`], but blocks the calling thread.
    pub fn rewind_blocking(&mut self, options: RewindOptions) -> Result<Reversal> {
        self.record_rewind(self.rewinder.rewind_within(self.recorder.session().stored(), options)?)
    }

    fn record_rewind(&mut self, (events, reversal): (Vec<Event>, Reversal)) -> Result<Reversal> {
        events.into_iter().try_for_each(|event| self.agent_loop.record(event))?;
        Ok(reversal)
    }

    async fn begin_turn(&mut self, mut task: Task) -> Vec<Content> {
        // The front ends have done this already, so that they can refuse the message.
        if let Err(error) = task.expand_server_command(self.tools.catalog()).await {
            self.recorder.notify(format!("The message is sent as it was typed: {error}"));
        }
        self.agent_loop.set_output_schema(task.output_schema.take());
        let check = task.check.take();
        let content = self.hooks.admit(task);
        self.hooks.begin_turn(check).await;
        content
    }
}
