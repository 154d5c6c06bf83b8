//! Executes one request: creates its folders, runs the wrappers and the agent, and writes the
//! traces.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::StatusCode;
use harness_agent::Agent;
use harness_config::Settings;
use harness_history::Sessions;
use harness_loop::{Event, Status, StopCause, TurnResult};
use harness_models::{Finish, Model, Usage};
use harness_providers::configured_model;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use crate::Service;
use crate::api_trace::ApiTrace;
use crate::conversation::Conversation;
use crate::error::ApiError;
use crate::request::{Request, WORKSPACE_FIELD};
use crate::wrappers::{self, Exchange, Plan};

pub(crate) struct Answer {
    pub(crate) text: String,
    /// Whether a limit truncated the answer.
    pub(crate) is_truncated: bool,
    pub(crate) usage: Usage,
}

/// A request that has left the queue and is being executed.
pub(crate) struct Run {
    pub(crate) service: Arc<Service>,
    /// The run's id, which is also the name of its folder.
    pub(crate) name: String,
    pub(crate) request: Request,
    pub(crate) cancel: CancellationToken,
    /// Receives a description of each step, if the client asked for a stream.
    pub(crate) progress: mpsc::UnboundedSender<String>,
}

pub(crate) fn new_name() -> String {
    format!("run_{}_{:016x}", jiff::Timestamp::now().strftime("%Y%m%d_%H%M%S"), fastrand::u64(..))
}

impl Run {
    pub(crate) async fn execute(mut self) -> Result<Answer, ApiError> {
        let outcome = self.answer().await.map_err(|error| match self.cancel.is_cancelled() {
            true => ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "The run was cancelled, as the server stopped or the client left.",
            ),
            false => error,
        });
        self.log(&outcome.as_ref().map_or_else(
            |error| format!("{}, {}", error.status.as_u16(), error.message),
            |_| "done".to_owned(),
        ));
        outcome
    }

    async fn answer(&mut self) -> Result<Answer, ApiError> {
        let service = Arc::clone(&self.service);
        let model = self.model(None)?;
        let chosen =
            self.request.workspace_root.as_deref().map(|it| service.roots.claim(it)).transpose()?;
        let messages = std::mem::take(&mut self.request.messages);
        let mut conversation =
            block_in_place(|| Conversation::read(messages, &service.settings, &self.cancel))?;
        // `harness gc` removes no run whose folder is locked.
        let _running = harness_fs::lock_folder(&service.runs_dir.join(&self.name))?;
        let (workspace, traces, mut trace) = self.make_folders(chosen.as_deref())?;
        let models =
            json!({"requested_model_label": self.request.label, "backend_model": model.name()});
        trace.add("model_selection", models.clone())?;
        block_in_place(|| conversation.save_images(&workspace))?;

        let mut wrapper_input = conversation.for_wrappers();
        wrapper_input["response_format"] = json!(self.request.response_format);
        let (plan, split) = match service.config.input_wrapper {
            true => wrappers::split(&*model, &wrapper_input, &self.cancel)
                .await
                .map(|(plan, it)| (plan, Some(it)))?,
            false => (Plan::plain(conversation.last_message_text()), None),
        };
        trace.add(
            "input_wrapper",
            wrapper_row(models.clone(), split.as_ref(), ("input_plan", json!(plan))),
        )?;

        let settings = service.settings.for_run(workspace, conversation.instructions())?;
        let result = self.take_turn(&settings, &*model, conversation, &plan).await?;
        let written =
            block_in_place(|| Sessions::new(&settings).write_traces(&result.session, 1, &traces));
        let path = written
            .inspect_err(|error| self.log(&format!("its trace cannot be written: {error}")))
            .ok()
            .and_then(|mut it| it.pop());
        let row = json!({"termination": harness_history::termination(&result), "result_text": result.answer, "trace_path": path.unwrap_or_default().to_string_lossy(), "session": result.session});
        trace.add("agent_result", row)?;
        let mut answer = answer_of(result)?;

        let mut formatted = None;
        // An answer that matches a schema is in its format already, and a rewrite could only break it.
        if service.config.output_wrapper && self.request.output_schema.is_none() {
            (wrapper_input["output_contract"], wrapper_input["agent_result_text"]) =
                (plan.output_contract, answer.text.into());
            let model =
                self.request.max_tokens.map_or(Ok(model), |limit| self.model(Some(limit)))?;
            let reply = &formatted
                .insert(wrappers::format(&*model, &wrapper_input, &self.cancel).await?)
                .reply;
            (answer.text, answer.is_truncated) = (
                reply.text.trim().to_owned(),
                answer.is_truncated || reply.finish == Finish::Length,
            );
        }
        split.iter().chain(&formatted).for_each(|it| answer.usage += it.reply.usage);
        trace.add(
            "output_wrapper",
            wrapper_row(models, formatted.as_ref(), ("response_text", json!(answer.text))),
        )?;
        Ok(answer)
    }

    /// Creates a model client. Each run has its own, so that one run's switch to a fallback model
    /// does not affect the next run.
    fn model(&self, max_output_tokens: Option<u64>) -> Result<Box<dyn Model>, ApiError> {
        let chosen = self.request.model.clone();
        let refuse = if chosen.is_some() { ApiError::invalid } else { ApiError::failed };
        self.service
            .settings
            .with_model(chosen, max_output_tokens)
            .and_then(|it| configured_model(&it))
            .map_err(refuse)
    }

    /// Creates the run's folders, and returns the workspace, the trace folder and the API trace.
    fn make_folders(
        &self,
        chosen: Option<&Path>,
    ) -> Result<(PathBuf, PathBuf, ApiTrace), ApiError> {
        let folder = self.service.runs_dir.join(&self.name);
        let own = folder.join("agent_workspace");
        let traces = folder.join("agent_trace");
        fs_err::create_dir_all(if chosen.is_some() { &folder } else { &own })?;
        let workspace = chosen.unwrap_or(&own).to_owned();
        let mut trace = ApiTrace::create(&traces)?;
        let (source, reason) = chosen
            .map_or(("default", "not_provided"), |_| ("request", "request_workspace_root_exists"));
        let selection = json!({
            "field": WORKSPACE_FIELD,
            "requested_workspace_root": self.request.workspace_root.as_deref().unwrap_or_default(),
            "default_workspace_root": own.to_string_lossy(),
            "workspace_root": workspace.to_string_lossy(),
            "source": source,
            "reason": reason,
        });
        trace.add("workspace_selection", selection)?;
        Ok((workspace, traces, trace))
    }

    async fn take_turn(
        &self,
        settings: &Settings,
        model: &dyn Model,
        conversation: Conversation,
        plan: &Plan,
    ) -> Result<TurnResult, ApiError> {
        let service = Arc::clone(&self.service);
        let name = self.name.clone();
        let progress = self.progress.clone();
        let listener = move |event: &Event| match event {
            Event::Notice { message } if !service.notices.contains(message) => {
                (service.config.log)(&format!("{name}: {message}"))
            }
            Event::Reply(reply) if !reply.calls.is_empty() && !progress.is_closed() => {
                _ = progress.send(crate::response::describe_step(reply))
            }
            _ => {}
        };
        let opening = self.cancel.run_until_cancelled(Agent::load(settings, None, listener));
        let mut agent = opening.await.ok_or_else(|| ApiError::failed("cancelled"))??;
        let mut task = conversation.into_task(&mut agent, plan.task())?;
        task.output_schema.clone_from(&self.request.output_schema);
        let result = agent.run(model, task, &self.cancel).await;
        block_in_place(|| agent.close()).iter().for_each(|remark| self.log(remark));
        Ok(result)
    }

    fn log(&self, line: &str) {
        (self.service.config.log)(&format!("{}: {line}", self.name));
    }
}

fn answer_of(
    TurnResult { status, answer, reason, limit, usage, .. }: TurnResult,
) -> Result<Answer, ApiError> {
    // At any other limit, the text is only the model's last intermediate message, not an answer.
    let is_truncated = matches!(limit, Some(StopCause::Steps | StopCause::OutputTokens));
    if (status == Status::Done || is_truncated) && !answer.trim().is_empty() {
        return Ok(Answer { text: answer, is_truncated, usage });
    }
    Err(ApiError::failed(format_args!(
        "The run failed: {}",
        reason.as_deref().unwrap_or("the model gave no answer")
    )))
}

fn wrapper_row(mut row: Value, exchange: Option<&Exchange>, (name, value): (&str, Value)) -> Value {
    row["enabled"] = exchange.is_some().into();
    if let Some(Exchange { request, reply }) = exchange {
        (row["request"], row["response_text"]) = (request.clone(), json!(reply.text));
    }
    row[name] = value;
    row
}
