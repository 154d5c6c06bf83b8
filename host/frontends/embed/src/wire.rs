//! The messages of JSON-RPC 2.0, each on a line of its own.

use std::io::{self, BufRead, Read};

use harness_base::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The longest message from the client.
const MAX_MIB: u64 = 80;

/// A request, a notification or a response from the client. Its fields tell which.
#[derive(Deserialize)]
pub(crate) struct Incoming {
    pub(crate) id: Option<u64>,
    pub(crate) method: Option<String>,
    #[serde(default)]
    pub(crate) params: Value,
    #[serde(default)]
    pub(crate) result: Value,
    pub(crate) error: Option<Failure>,
}

/// The `error` of a response, in either direction.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) code: i32,
    pub(crate) message: String,
}

impl Failure {
    /// These two are the command's exit statuses for the same faults.
    const FAILED: i32 = 1;
    const USAGE: i32 = 2;
    /// The client's model was sent more than its context holds.
    pub(crate) const CONTEXT_OVERFLOW: i32 = 3;
    const NOT_STARTED: i32 = 4;
    /// These two are JSON-RPC's own.
    pub(crate) const UNKNOWN_METHOD: i32 = -32601;
    pub(crate) const INVALID_PARAMS: i32 = -32602;

    pub(crate) fn new(code: i32, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    pub(crate) fn failed(message: impl ToString) -> Self {
        Self::new(Self::FAILED, message)
    }

    /// The request was cancelled while it waited, and has left no trace.
    pub(crate) fn not_started() -> Self {
        Self::new(Self::NOT_STARTED, "cancelled before it began")
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(if error.kind() == ErrorKind::Usage { Self::USAGE } else { Self::FAILED }, error)
    }
}

/// Reads the next message. Returns `None` once the input has ended, even within a message, as it does
/// when the client is killed.
pub(crate) fn read(input: &mut impl BufRead) -> io::Result<Option<Incoming>> {
    let mut line = Vec::new();
    let mut limited = input.take(MAX_MIB << 20);
    limited.read_until(b'\n', &mut line)?;
    match line.ends_with(b"\n") {
        true => Ok(serde_json::from_slice(&line).map(Some)?),
        false if limited.limit() > 0 => Ok(None),
        false => Err(io::Error::other(format!("a message has more than {MAX_MIB} MiB"))),
    }
}
