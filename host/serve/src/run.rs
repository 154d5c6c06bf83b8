//! One request, from its folder to its answer.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::StatusCode;
use harness::event::StopCause;
use harness::model::{Finish, Model, Usage};
use harness::{Agent, CancellationToken, Event, Sessions, Settings, Status, TurnResult};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use crate::Service;
use crate::api_trace::ApiTrace;
use crate::conversation::Conversation;
use crate::error::ApiError;
use crate::request::{Request, WORKSPACE_FIELD};
use crate::wrappers::{self, Exchange, Plan};

pub(crate) struct Answer {
    pub(crate) text: String,
    /// Whether a limit cut it short.
    pub(crate) is_cut: bool,
    pub(crate) usage: Usage,
}

pub(crate) struct Run {
    pub(crate) service: Arc<Service>,
    /// That of its folder.
    pub(crate) name: String,
    pub(crate) request: Request,
    pub(crate) cancel: CancellationToken,
    /// Gets a line for each step, if the client streams.
    pub(crate) progress: mpsc::UnboundedSender<String>,
}

pub(crate) fn new_name() -> String {
    format!("run_{}_{:016x}", jiff::Timestamp::now().strftime("%Y%m%d_%H%M%S"), fastrand::u64(..))
}

impl Run {
    pub(crate) async fn perform(mut self) -> Result<Answer, ApiError> {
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
        let (service, model) = (Arc::clone(&self.service), self.model(None)?);
        let chosen =
            self.request.workspace_root.as_deref().map(|it| service.roots.claim(it)).transpose()?;
        let messages = std::mem::take(&mut self.request.messages);
        let mut conversation =
            block_in_place(|| Conversation::read(messages, &service.settings, &self.cancel))?;
        let (workspace, traces, mut trace) = self.make_folders(chosen.as_deref())?;
        let models =
            json!({"requested_model_label": self.request.label, "backend_model": model.name()});
        trace.add("model_selection", models.clone())?;
        block_in_place(|| conversation.save_pictures(&workspace))?;

        let mut about = conversation.for_wrappers();
        about["response_format"] = json!(self.request.response_format);
        let (plan, split) = match service.config.input_wrapper {
            true => wrappers::split(&*model, &about, &self.cancel)
                .await
                .map(|(plan, it)| (plan, Some(it)))?,
            false => (self.plain_plan(&conversation), None),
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
        let row = json!({"termination": harness::termination(&result), "result_text": result.answer, "trace_path": path.unwrap_or_default().to_string_lossy(), "session": result.session});
        trace.add("agent_result", row)?;
        let mut answer = answer_of(result)?;

        let mut formatted = None;
        if service.config.output_wrapper {
            (about["output_contract"], about["agent_result_text"]) =
                (plan.output_contract, answer.text.into());
            let model =
                self.request.max_tokens.map_or(Ok(model), |limit| self.model(Some(limit)))?;
            let reply =
                &formatted.insert(wrappers::format(&*model, &about, &self.cancel).await?).reply;
            (answer.text, answer.is_cut) =
                (reply.text.trim().to_owned(), answer.is_cut || reply.finish == Finish::Length);
        }
        split.iter().chain(&formatted).for_each(|it| answer.usage += it.reply.usage);
        trace.add(
            "output_wrapper",
            wrapper_row(models, formatted.as_ref(), ("response_text", json!(answer.text))),
        )?;
        Ok(answer)
    }

    /// Each run has its own, so that one's fallback is not the next one's.
    fn model(&self, max_output_tokens: Option<u64>) -> Result<Box<dyn Model>, ApiError> {
        let chosen = self.request.model.clone();
        let refuse = if chosen.is_some() { ApiError::invalid } else { ApiError::failed };
        self.service
            .settings
            .with_model(chosen, max_output_tokens)
            .and_then(|it| it.model())
            .map_err(refuse)
    }

    /// Returns the workspace and the folder of the traces.
    fn make_folders(
        &self,
        chosen: Option<&Path>,
    ) -> Result<(PathBuf, PathBuf, ApiTrace), ApiError> {
        let folder = self.service.runs_dir.join(&self.name);
        let (own, traces) = (folder.join("agent_workspace"), folder.join("agent_trace"));
        fs_err::create_dir_all(if chosen.is_some() { &folder } else { &own })?;
        let (workspace, mut trace) =
            (chosen.unwrap_or(&own).to_owned(), ApiTrace::create(&traces)?);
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

    fn plain_plan(&self, conversation: &Conversation) -> Plan {
        let contract = self
            .request
            .response_format
            .as_ref()
            .map(|it| format!("only what fits this response_format: {it}"));
        Plan {
            agent_instruction: conversation.last_words(),
            output_contract: contract.unwrap_or_default().into(),
            wrapper_notes: "".into(),
        }
    }

    async fn take_turn(
        &self,
        settings: &Settings,
        model: &dyn Model,
        conversation: Conversation,
        plan: &Plan,
    ) -> Result<TurnResult, ApiError> {
        let (service, name, progress) =
            (Arc::clone(&self.service), self.name.clone(), self.progress.clone());
        let listener = move |event: &Event| match event {
            Event::Notice { message } if !service.notices.contains(message) => {
                (service.config.log)(&format!("{name}: {message}"))
            }
            Event::Reply(reply) if !reply.calls.is_empty() && !progress.is_closed() => {
                _ = progress.send(crate::response::step_in_words(reply))
            }
            _ => {}
        };
        let opening = self.cancel.run_until_cancelled(Agent::start(settings, listener));
        let mut agent = opening.await.ok_or_else(|| ApiError::failed("cancelled"))??;
        let task = conversation.tell(&mut agent, plan.task())?;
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
    // At any other limit, the text is only what the model last said in passing.
    let is_cut = matches!(limit, Some(StopCause::Steps | StopCause::OutputTokens));
    if (status == Status::Done || is_cut) && !answer.trim().is_empty() {
        return Ok(Answer { text: answer, is_cut, usage });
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
