//! `harness embed`: one agent as a subprocess of another program, which is called the client. The
//! Python library is such a client.
//!
//! They speak JSON-RPC on stdin and stdout, as `docs/embed.md` describes. The client's requests are
//! carried out one at a time. Meanwhile it gets events, and requests for whatever it runs itself: its
//! functions, its model, its check of an answer, and the user's consent.
//!
//! Internal to `harness`: this API may change in any release.

mod agent;
mod callbacks;
mod chat;
mod client;
mod setup;
mod wire;

use harness_base::{Error, Result};
use serde_json::json;

use self::agent::EmbeddedAgent;
pub use self::chat::ChatRequest;
use self::client::Client;

/// The version of the protocol. A new method or field does not change it.
pub const PROTOCOL: u32 = 1;

/// Serves the client until it closes stdin. If it wants a chat instead, returns that request at once.
///
/// Fails if the client breaks the protocol.
pub async fn serve() -> Result<Option<ChatRequest>> {
    let (client, mut requests) = Client::connect()?;
    client.notify("hello", &json!({"protocol": PROTOCOL, "version": env!("CARGO_PKG_VERSION")}));

    let mut agent = None::<EmbeddedAgent>;
    while let Some(request) = requests.recv().await.transpose()? {
        let outcome = match (request.method.as_str(), &mut agent) {
            ("open", None) => EmbeddedAgent::open(&client, &request)
                .await
                .map(|opened| agent.insert(opened).describe()),
            ("chat", None) => match ChatRequest::read(&client, &request) {
                Ok(chat) => return Ok(Some(chat)),
                Err(failure) => Err(failure),
            },
            (_, None) => Err(Error::usage("the first request must be `open` or `chat`").into()),
            (_, Some(agent)) => agent.handle(&request).await,
        };
        client.respond(request.id, outcome);
    }
    agent.into_iter().for_each(EmbeddedAgent::close);
    Ok(None)
}
