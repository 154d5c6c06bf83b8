//! The agent that the client has opened, and the requests that it serves.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use harness_agent::Agent;
use harness_base::{AgentMode, Error, Result};
use harness_history::{Direction, RewindOptions};
use harness_loop::Event;
use harness_models::{Model, TranscriptExt};
use harness_prompt::{Task, load_catalog};
use harness_providers::configured_model;
use harness_runtime::Catalog;
use harness_schema::OutputSchema;
use harness_session::FinishedCall;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::callbacks::AskClient;
use crate::client::{Client, Request};
use crate::setup::{AgentSetup, AgentSpec};
use crate::wire::Failure;

pub(crate) struct EmbeddedAgent {
    client: Arc<Client>,
    setup: AgentSetup,
    catalog: Arc<Catalog>,
    /// This is `None` if the client only calls tools.
    model: Option<Arc<dyn Model>>,
    /// Opened on first use, so that an agent that does nothing leaves no session on disk.
    agent: Option<Agent>,
    answers_permissions: bool,
    answers_questions: bool,
    /// Whether the client gets every event, and not only the notices.
    sends_all_events: Arc<AtomicBool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Open {
    agent: AgentSpec,
    without_model: bool,
    answers_permissions: bool,
    answers_questions: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Run {
    task: String,
    research: bool,
    images: Vec<PathBuf>,
    copies_images: bool,
    output_schema: Option<Value>,
    until: Option<String>,
    checks_answer: bool,
    all_events: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    tool: String,
    arguments: Map<String, Value>,
    /// Whether a model wrote the arguments, and will read the result.
    #[serde(default)]
    for_model: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Command {
    command: String,
    timeout_ms: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rewind {
    partly: bool,
    git: bool,
}

impl EmbeddedAgent {
    /// Loads the settings, the model and the tools, so that a mistake in any of them shows now.
    pub(crate) async fn open(client: &Arc<Client>, request: &Request) -> Result<Self, Failure> {
        let Open { agent, without_model, answers_permissions, answers_questions } =
            request.params()?;
        let setup = agent.load(client)?;
        let catalog = request.cancel.run_until_cancelled(load_catalog(&setup.settings)).await;
        let catalog = catalog.ok_or_else(Failure::not_started)??.into();
        let model = match &setup.own_model {
            None if !without_model => {
                // A notice may say why a variable was not read.
                let explain = |error| setup.settings.notices.iter().fold(error, Error::with_hint);
                Some(configured_model(&setup.settings).map_err(explain)?.into())
            }
            own => own.clone(),
        };
        let mut opened = Self {
            client: Arc::clone(client),
            setup,
            catalog,
            model,
            agent: None,
            answers_permissions,
            answers_questions,
            sends_all_events: Arc::default(),
        };
        if opened.setup.session.is_some() {
            opened.agent()?;
        }
        Ok(opened)
    }

    /// Returns the result of `open`.
    pub(crate) fn describe(&self) -> Value {
        let folder = self.setup.settings.folder();
        json!({
            "folder": folder.canonicalize().as_deref().unwrap_or(folder).to_string_lossy(),
            "model": self.model.as_ref().map(|model| model.name()),
            "max_seconds": self.setup.settings.budget.max_time.map(|time| time.as_secs()),
            "max_steps": self.setup.settings.budget.max_steps,
            "dotenv": self.setup.settings.secrets.own_dotenv(),
            "role_prompts": self.setup.settings.options.role_prompts,
            "tools": self.catalog.tools(),
        })
    }

    pub(crate) async fn handle(&mut self, request: &Request) -> Result<Value, Failure> {
        let cancel = &request.cancel;
        if cancel.is_cancelled() {
            return Err(Failure::not_started());
        }
        Ok(match request.method.as_str() {
            "run" => self.run(request.params()?, cancel).await?,
            "call" => self.call(request.params()?, cancel).await?,
            "command" => self.command(request.params()?, cancel).await?,
            "messages" => self.agent()?.transcript().to_chat_messages().into(),
            "undo" => self.rewind(Direction::Undo, request.params()?).await?,
            "redo" => self.rewind(Direction::Redo, request.params()?).await?,
            other => {
                let message = format!("an open agent has no method {other:?}");
                return Err(Failure::new(Failure::UNKNOWN_METHOD, message));
            }
        })
    }

    /// Ends the session's processes, and sends the notices about that.
    pub(crate) fn close(self) {
        for message in self.agent.map(Agent::close).unwrap_or_default() {
            self.client.notify("event", &Event::Notice { message });
        }
    }

    async fn run(&mut self, run: Run, cancel: &CancellationToken) -> Result<Value> {
        let model = self.model.clone().ok_or_else(|| Error::usage("this agent has no model"))?;
        let task = self.task(&run)?;
        let check = run.checks_answer.then(|| Arc::new(AskClient(Arc::clone(&self.client))) as _);
        self.sends_all_events.store(run.all_events, Relaxed);
        let agent = self.agent()?;
        agent.set_answer_check(check);
        let result = match run.research {
            true => agent.research(&*model, task, cancel).await,
            false => agent.run(&*model, task, cancel).await,
        };
        self.sends_all_events.store(false, Relaxed);

        // The answer is worth more than its trace, so that failure is only a notice.
        let traced = self.setup.traces.as_ref().map(|it| it.write_last_turn(&result.session));
        let trace = traced.unwrap_or(Ok(None)).unwrap_or_else(|error| {
            self.client.notify("event", &Event::Notice { message: error.to_string() });
            None
        });
        let mut response = json!(result);
        response["trace"] = json!(trace.map(|path| path.to_string_lossy().into_owned()));
        Ok(response)
    }

    /// Builds the message. Its text is sent as it is, since it may come from the client's own users.
    fn task(&self, run: &Run) -> Result<Task> {
        if run.task.trim().is_empty() {
            return Err(Error::usage("the task is empty").with_hint("Say what to do."));
        } else if run.until.as_ref().is_some_and(|command| command.trim().is_empty()) {
            return Err(
                Error::usage("`until` has no command").with_hint("Give one, or leave it out.")
            );
        }
        let mut task = Task::from(run.task.as_str());
        task.check.clone_from(&run.until);
        task.output_schema = run.output_schema.clone().map(OutputSchema::new).transpose()?;
        match run.copies_images {
            true => task.with_copied_pictures(&self.setup.settings, &run.images),
            false => task.with_picture_files(&self.setup.settings, &run.images),
        }
    }

    async fn call(&mut self, call: Call, cancel: &CancellationToken) -> Result<Value> {
        let Call { tool, arguments, for_model } = call;
        let agent = self.agent()?;
        // The mode is for the calls of a model, and does not apply to the user's own.
        let switch = agent.mode_switch();
        let finished = if for_model {
            agent.tools().call_as_model(&tool, arguments, cancel).await
        } else {
            let mode = switch.get();
            switch.set(AgentMode::Auto);
            let finished = agent.tools().call(&tool, arguments, cancel).await;
            switch.set(mode);
            finished
        };
        let FinishedCall { result, failed, .. } = finished?;
        Ok(json!({"content": result.content, "is_error": result.is_error, "failed": failed}))
    }

    async fn command(&mut self, command: Command, cancel: &CancellationToken) -> Result<Value> {
        let timeout = Duration::from_millis(command.timeout_ms);
        let (exit_code, output) =
            self.agent()?.run_check(&command.command, timeout, cancel).await?;
        Ok(json!({"exit_code": exit_code, "output": output}))
    }

    async fn rewind(&mut self, direction: Direction, rewind: Rewind) -> Result<Value> {
        let Rewind { partly, git } = rewind;
        Ok(json!(self.agent()?.rewind(RewindOptions { direction, partly, git }).await?))
    }

    fn agent(&mut self) -> Result<&mut Agent> {
        let agent = match self.agent.take() {
            Some(agent) => agent,
            None => self.open_session()?,
        };
        Ok(self.agent.insert(agent))
    }

    fn open_session(&self) -> Result<Agent> {
        let client = Arc::clone(&self.client);
        let sends_all = Arc::clone(&self.sends_all_events);
        let on_event = move |event: &Event| {
            if sends_all.load(Relaxed) || is_always_sent(event) {
                client.notify("event", event);
            }
        };
        let AgentSetup { settings, session, .. } = &self.setup;
        let catalog = Arc::clone(&self.catalog);
        let mut agent = Agent::open(settings, catalog, session.as_deref(), on_event)?;
        let client = || AskClient(Arc::clone(&self.client));
        if self.answers_permissions {
            agent = agent.with_permissions(client());
        }
        if self.answers_questions {
            agent = agent.with_questions(client());
        }
        Ok(agent)
    }
}

/// The client needs the session's id to go on after a crash, and must not miss a notice.
fn is_always_sent(event: &Event) -> bool {
    match event {
        Event::SubAgent { event, .. } => is_always_sent(event),
        _ => matches!(event, Event::SessionOpened { .. } | Event::Notice { .. }),
    }
}
