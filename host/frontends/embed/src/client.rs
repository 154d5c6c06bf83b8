//! The connection to the client. It can be used from any thread and any runtime.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use harness_base::{Error, Result, lock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::wire::{self, Failure, Incoming};

/// A notification, in either direction, that a request's answer is no longer wanted.
const CANCEL: &str = "cancel";

/// The client's requests, in order. An error means that it broke the protocol.
type Requests = mpsc::UnboundedReceiver<Result<Request>>;

#[derive(Debug)]
pub(crate) struct Client {
    output: Mutex<File>,
    /// Cancelled once the client has closed its end, or has died.
    pub(crate) gone: CancellationToken,
    /// The client's requests that have no response yet.
    theirs: Mutex<HashMap<u64, CancellationToken>>,
    /// Our requests that have no response yet.
    ours: Mutex<HashMap<u64, oneshot::Sender<Result<Value, Failure>>>>,
    next_id: AtomicU64,
}

#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) id: u64,
    pub(crate) method: String,
    params: Value,
    pub(crate) cancel: CancellationToken,
}

/// Tells the client if a request of ours is dropped before its response.
struct Awaited<'a> {
    client: &'a Client,
    id: u64,
}

impl Client {
    /// Takes over stdin and stdout. No subprocess inherits them, and so none can disturb the protocol.
    pub(crate) fn connect() -> io::Result<(Arc<Self>, Requests)> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        point_stdio_at("/dev/null")?;
        let client = Arc::new(Self {
            output: Mutex::new(output),
            gone: CancellationToken::new(),
            theirs: Mutex::default(),
            ours: Mutex::default(),
            next_id: AtomicU64::new(1),
        });
        let (sender, requests) = mpsc::unbounded_channel();
        let reader = Arc::clone(&client);
        std::thread::Builder::new().spawn(move || {
            if let Err(error) = reader.read_all(input, &sender) {
                let error = Error::from(error).context("the client broke the protocol");
                let _ = sender.send(Err(error.with_hint("docs/embed.md describes it.")));
            }
            reader.gone.cancel();
        })?;
        Ok((client, requests))
    }

    pub(crate) fn notify(&self, method: &str, params: &impl Serialize) {
        self.send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub(crate) fn respond(&self, id: u64, outcome: Result<Value, Failure>) {
        lock(&self.theirs).remove(&id);
        self.send(&match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }

    /// Sends a request, and waits for its response. Dropping the future cancels the request.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<T, Failure> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, response) = oneshot::channel();
        lock(&self.ours).insert(id, sender);
        let _awaited = Awaited { client: self, id };
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));

        let response = self.gone.run_until_cancelled(response).await.and_then(Result::ok);
        let result = response.ok_or_else(|| Failure::failed("the calling program has ended"))??;
        serde_path_to_error::deserialize(result).map_err(|error| {
            Failure::failed(format_args!("the result of `{method}` is wrong: {error}"))
        })
    }

    fn send(&self, message: &Value) {
        if lock(&self.output).write_all(format!("{message}\n").as_bytes()).is_err() {
            self.gone.cancel();
        }
    }

    fn read_all(
        &self,
        input: File,
        requests: &mpsc::UnboundedSender<Result<Request>>,
    ) -> io::Result<()> {
        let mut input = BufReader::new(input);
        while let Some(Incoming { id, method, params, result, error }) = wire::read(&mut input)? {
            match (id, method) {
                (Some(id), Some(method)) => {
                    let cancel = self.gone.child_token();
                    lock(&self.theirs).insert(id, cancel.clone());
                    let _ = requests.send(Ok(Request { id, method, params, cancel }));
                }
                // A response may cross our cancel of its request, and then nobody waits for it.
                (Some(id), None) => {
                    if let Some(waiting) = lock(&self.ours).remove(&id) {
                        let _ = waiting.send(error.map_or(Ok(result), Err));
                    }
                }
                (None, Some(method)) if method == CANCEL => {
                    let token = params["id"].as_u64().and_then(|id| lock(&self.theirs).remove(&id));
                    token.iter().for_each(CancellationToken::cancel);
                }
                // JSON-RPC has no way to refuse a notification.
                (None, _) => {}
            }
        }
        Ok(())
    }
}

impl Request {
    pub(crate) fn params<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_path_to_error::deserialize(&self.params)
            .map_err(|error| Failure::new(Failure::INVALID_PARAMS, error))
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let is_open = lock(&self.client.ours).remove(&self.id).is_some();
        if is_open {
            self.client.notify(CANCEL, &json!({"id": self.id}));
        }
    }
}

/// Replaces this process's stdin and stdout by a device.
pub(crate) fn point_stdio_at(device: &str) -> io::Result<()> {
    let device = File::options().read(true).write(true).open(device)?;
    rustix::stdio::dup2_stdin(&device)?;
    Ok(rustix::stdio::dup2_stdout(&device)?)
}
