//! A request for the terminal chat, on an agent that the client describes.

use std::sync::Arc;

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_history::Traces;
use harness_models::Model;
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::client::{Client, Request, point_stdio_at};
use crate::setup::{AgentSetup, AgentSpec};
use crate::wire::Failure;

/// The client wants the chat. Stdin and stdout are now the terminal.
pub struct ChatRequest {
    pub settings: Settings,
    /// The client's model, which takes the place of the one in the settings.
    pub own_model: Option<Arc<dyn Model>>,
    pub traces: Option<Traces>,
    /// The stored session to go on with.
    pub session: Option<String>,
    /// The first message, if there is one.
    pub task: Option<String>,
    /// Cancelled if the client withdraws the request, or dies.
    pub cancel: CancellationToken,
    client: Arc<Client>,
    id: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    agent: AgentSpec,
    task: Option<String>,
}

impl ChatRequest {
    pub(crate) fn read(client: &Arc<Client>, request: &Request) -> Result<Self, Failure> {
        let Params { agent, task } = request.params()?;
        let AgentSetup { settings, own_model, traces, session } = agent.load(client)?;
        point_stdio_at("/dev/tty").map_err(|error| {
            Error::usage("a chat needs a terminal")
                .with_hint("Start the program from one, or run turns without the chat.")
                .with_source(error)
        })?;
        let cancel = request.cancel.clone();
        let client = Arc::clone(client);
        Ok(Self { settings, own_model, traces, session, task, cancel, client, id: request.id })
    }

    /// Tells the client that the chat has ended, and in which session, if it had one.
    pub fn finish(self, session: Result<Option<String>>) {
        self.client.respond(self.id, session.map(|id| json!({"session": id})).map_err(Into::into));
    }
}

impl std::fmt::Debug for ChatRequest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("ChatRequest").field("id", &self.id).finish_non_exhaustive()
    }
}
