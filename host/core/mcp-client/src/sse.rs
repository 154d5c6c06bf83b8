//! The transport of revision 2024-11-05, "HTTP with SSE", which rmcp no longer has. The server
//! sends everything on one event stream, whose first event says where to post our messages.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::StreamExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::StreamableHttpClient;
use url::Url;

use crate::http::{Events, HttpClient, HttpError};

pub(crate) struct SseTransport {
    client: HttpClient,
    events: Events,
    post_to: Arc<str>,
}

impl SseTransport {
    pub(crate) async fn open(client: HttpClient, url: &Url) -> Result<Self, HttpError> {
        let mut events =
            client.get_stream(url.as_str().into(), None, None, None, HashMap::new()).await?;
        loop {
            let event = events.next().await.ok_or(HttpError::UnexpectedEndOfStream)??;
            if event.event.as_deref() != Some("endpoint") {
                continue;
            }
            // Our messages carry the server's key, which no other origin may get.
            let post_to = url.join(event.data.unwrap_or_default().trim()).ok();
            let post_to = post_to.filter(|it| it.origin() == url.origin()).ok_or_else(|| {
                HttpError::UnexpectedServerResponse(
                    "it wants its messages at another origin".into(),
                )
            })?;
            return Ok(Self { client, events, post_to: post_to.as_str().into() });
        }
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let (client, uri) = (self.client.clone(), Arc::clone(&self.post_to));
        async move {
            match client.post_message(uri, message, None, None, HashMap::new()).await {
                // Some servers acknowledge with 200. The answer comes on the stream all the same.
                Ok(_) | Err(HttpError::UnexpectedContentType(_)) => Ok(()),
                Err(error) => Err(error),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let data = self.events.next().await?.ok()?.data.unwrap_or_default();
            if let Ok(message) = serde_json::from_str(&data) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}
