//! The parts of an agent that the client provides. Each use of one is a request to the client.

use std::sync::Arc;

use harness_agent::AnswerCheck;
use harness_base::{Answer, Decision, Error, PermissionRequest, Permissions, Result};
use harness_loop::{Question, Questions};
use harness_models::{
    ErrorKind, Model, ModelError, OnProgress, Progress, Reply, Transcript, TranscriptExt,
};
use harness_tool::Function;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::Client;
use crate::wire::Failure;

/// Describes one of the client's functions.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FunctionSpec {
    name: String,
    description: String,
    parameters: Value,
    #[serde(default)]
    read_only: bool,
}

/// A model that the client runs.
#[derive(Debug)]
pub(crate) struct ClientModel {
    pub(crate) client: Arc<Client>,
    pub(crate) name: String,
}

/// Passes requests for permission, the model's questions and its answers to the client.
#[derive(Debug)]
pub(crate) struct AskClient(pub(crate) Arc<Client>);

impl FunctionSpec {
    pub(crate) fn connect(self, client: &Arc<Client>) -> Function {
        let Self { name, description, parameters, read_only } = self;
        let client = Arc::clone(client);
        let called = name.clone();
        let call = move |arguments: Value| {
            let client = Arc::clone(&client);
            let params = json!({"name": called, "arguments": arguments});
            async move { client.ask("function", params).await.map_err(|it| it.message.into()) }
        };
        let function = Function::with_schema(&name, &description, parameters, call);
        if read_only { function.read_only() } else { function }
    }
}

#[async_trait::async_trait]
impl Model for ClientModel {
    fn name(&self) -> &str {
        &self.name
    }

    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let tools = if transcript.forbids_calls() { &[] } else { transcript.tools() };
        let params = json!({"messages": transcript.to_chat_messages(), "tools": tools});
        let reply: Reply = self.client.ask("model", params).await.map_err(|failure| {
            let kind = match failure.code {
                Failure::CONTEXT_OVERFLOW => ErrorKind::ContextOverflow,
                _ => ErrorKind::Permanent,
            };
            ModelError::new(kind, failure.message)
        })?;
        if !reply.text.is_empty() {
            on_progress(Progress::Text(&reply.text));
        }
        Ok(reply)
    }
}

#[async_trait::async_trait]
impl Permissions for AskClient {
    async fn allows(&self, request: &PermissionRequest) -> bool {
        self.decide(request).await.answer.is_yes()
    }

    async fn decide(&self, request: &PermissionRequest) -> Decision {
        let changes = request.changes.iter();
        let mut params = json!(request);
        params["changes"] = changes
            .map(|it| json!({"path": it.path, "before": it.before, "after": it.after}))
            .collect();
        let decision = self.0.ask::<Decision>("permission", params).await.ok();
        decision.filter(|it| request.answers.contains(&it.answer)).unwrap_or(Answer::No.into())
    }
}

#[async_trait::async_trait]
impl Questions for AskClient {
    async fn answer(&self, question: &Question) -> Option<String> {
        let params = json!({"question": question.question, "options": question.options});
        self.0.ask("question", params).await.ok().flatten()
    }
}

#[async_trait::async_trait]
impl AnswerCheck for AskClient {
    async fn objection(&self, answer: &str, transcript: &Transcript) -> Result<Option<String>> {
        let params = json!({"answer": answer, "messages": transcript.to_chat_messages()});
        let checked = self.0.ask("check", params).await;
        checked.map_err(|it| Error::failed(it.message).context("the check could not be run"))
    }
}
