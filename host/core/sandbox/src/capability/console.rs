//! Captures a guest's stdout and stderr. The output never reaches the terminal. It is a command's
//! result, and otherwise explains a crash.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use harness_base::lock;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use crate::limits::{Limit, OUTPUT_MIB, PRINTED_MIB};

const TAIL_BYTES: usize = 1000;

#[derive(Clone, Default)]
pub(crate) struct Console(Arc<Mutex<Printed>>);

#[derive(Default)]
struct Printed {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// How much of the two counts towards [`PRINTED_MIB`].
    logged_bytes: usize,
}

/// One of a console's streams.
#[derive(Clone)]
pub(crate) struct Stream {
    console: Console,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Stdout,
    Stderr,
    /// A command's stdout, which may be as large as any result.
    Result,
}

impl Console {
    pub(crate) fn stream(&self, role: Role) -> Stream {
        Stream { console: self.clone(), role }
    }

    /// Returns stdout and stderr.
    pub(crate) fn printed(&self) -> (Vec<u8>, Vec<u8>) {
        let printed = lock(&self.0);
        (printed.stdout.clone(), printed.stderr.clone())
    }

    /// Returns the end of stdout followed by stderr, where a panic's message is.
    pub(crate) fn tail(&self) -> String {
        let tail = |bytes: &[u8]| bytes[bytes.len().saturating_sub(TAIL_BYTES)..].to_vec();
        let printed = lock(&self.0);
        let both = [tail(&printed.stdout), tail(&printed.stderr)].concat();
        String::from_utf8_lossy(&tail(&both)).trim().to_owned()
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        let printed = &mut *lock(&self.console.0);
        if self.role != Role::Result {
            printed.logged_bytes += bytes.len();
        }
        if printed.logged_bytes > PRINTED_MIB << 20 {
            return Err(StreamError::Trap(Limit::Printed.into()));
        }
        let text =
            if self.role == Role::Stderr { &mut printed.stderr } else { &mut printed.stdout };
        if text.len() + bytes.len() > OUTPUT_MIB << 20 {
            return Err(StreamError::Trap(Limit::Output.into()));
        }
        text.extend_from_slice(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(64 << 10)
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl StdoutStream for Stream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Discards the output. Only WASI 0.3 calls this, and that is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}
