//! A wrapper around rmcp's stdio transport. rmcp silently skips a line that is not JSON, whereas
//! this replies with JSON-RPC's parse error.

use std::io;

use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use rmcp::{ErrorData, RoleServer};
use tokio::io::{AsyncRead, Stdout};
use tokio::sync::mpsc;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

pub(crate) struct Stdio {
    inner: AsyncRwTransport<RoleServer, Box<dyn AsyncRead + Send + Unpin>, Stdout>,
    parse_errors: mpsc::UnboundedReceiver<String>,
    /// Cancelled when stdin ends, since no client then waits for the running calls.
    ended: CancellationToken,
}

impl Stdio {
    pub(crate) fn new(ended: CancellationToken) -> Self {
        let (sender, parse_errors) = mpsc::unbounded_channel();
        let mut line = Vec::new();
        let check = move |bytes: &[u8]| {
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                // rmcp itself replies to a line that is over its limit.
                let is_short = line.len() + piece.len() <= DEFAULT_MAX_LINE_LENGTH;
                line.extend(piece.iter().take(DEFAULT_MAX_LINE_LENGTH - line.len()));
                if piece.ends_with(b"\n") {
                    let text =
                        line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&line).trim_ascii();
                    if is_short
                        && !text.is_empty()
                        && let Err(error) = serde_json::from_slice::<serde_json::Value>(text)
                    {
                        let _ = sender.send(format!("This line is not JSON: {error}."));
                    }
                    line = Vec::new();
                }
            }
        };
        let input = Box::new(InspectReader::new(tokio::io::stdin(), check));
        Self { inner: AsyncRwTransport::new(input, tokio::io::stdout()), parse_errors, ended }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        loop {
            tokio::select! {
                biased;
                Some(error) = self.parse_errors.recv() => {
                    // Spawn the reply, since this future may be dropped at any point.
                    tokio::spawn(self.send(TxJsonRpcMessage::<RoleServer>::error(ErrorData::parse_error(error, None), None)));
                }
                message = self.inner.receive() => {
                    message.is_none().then(|| self.ended.cancel());
                    return message;
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.inner.close().await
    }
}
