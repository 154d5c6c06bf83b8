//! What tests and benchmarks share: a scripted model behind real HTTP, a scratch home and
//! project to run the real binary in, and a terminal and a browser to use it from.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "a test should stop where its set-up fails"
)]

mod api;
mod browser;
mod dialect;
mod many_tools;
mod response;
mod scratch;
mod server;
mod socks;
mod strict;
mod terminal;
mod tiny;
mod tls;

pub use api::{Api, ApiReply, Pending};
pub use browser::Browser;
pub use dialect::{Dialect, Said};
pub use many_tools::mcp_server_with_150_tools;
pub use response::Response;
pub use scratch::{Outcome, Scratch, sha256};
pub use server::{ModelServer, Request};
pub use socks::SocksProxy;
pub use strict::{Refusal, StrictServer};
pub use terminal::{Terminal, open_pty};
pub use tiny::Tiny;
pub use tls::{TlsAcceptor, TlsProxy};

/// Waits until `find` has something, and with nothing after two minutes, panics with `describe`.
#[track_caller]
pub fn eventually<T>(mut find: impl FnMut() -> Option<T>, describe: impl FnOnce() -> String) -> T {
    for _ in 0..24_000 {
        if let Some(found) = find() {
            return found;
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    panic!("gave up waiting for {}", describe());
}
