//! What tests and benchmarks share: a scripted model behind real HTTP, and a scratch home and
//! project to run the real binary in.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "a test should stop where its set-up fails"
)]

mod dialect;
mod response;
mod scratch;
mod server;
mod tiny;
mod tls;

pub use dialect::{Dialect, Said};
pub use response::Response;
pub use scratch::{Outcome, Scratch, sha256};
pub use server::{ModelServer, Request};
pub use tiny::Tiny;
pub use tls::TlsProxy;
