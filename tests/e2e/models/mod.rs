//! Models: their dialects, providers, keys, limits and fallbacks.

mod auth;
mod aws;
mod chat;
mod dialects;
mod discovery;
mod doctor;
mod fallback;
mod faults;
mod providers;
mod real;
mod replies;
mod setup;
mod setup_import;
mod strict;
mod text;
mod tuning;

use harness_test_support::{Dialect, ModelServer, Outcome, Said, Scratch};

use crate::fixtures::with_workspace;

const KEY: &str = "sk-test-0123456789abcdefghij";
const GLOB: &str = r#"{"pattern": "*"}"#;

/// Says these things in order, in whichever dialect it is asked, and then "Done."
fn saying(script: impl IntoIterator<Item = Said>) -> ModelServer {
    let script: Vec<_> = script.into_iter().collect();
    ModelServer::reacting(move |request| {
        Dialect::of(request).stream(script.get(request.number).unwrap_or(&Said::text("Done.")))
    })
}

/// Has a provider for each dialect, named after it, all at `server`. `more` is the top of its settings.
fn with_providers(server: &ModelServer, more: &str) -> Scratch {
    let scratch = with_workspace();
    scratch.configure(&format!("{more}\n{}", providers_at(server)));
    scratch
}

fn providers_at(server: &ModelServer) -> String {
    let row = |dialect: Dialect| {
        let (name, url) = (dialect.name(), server.base_url());
        format!("\n[providers.{name}]\nbase_url = '{url}'\ndialect = '{name}'\napi_key = '{KEY}'")
    };
    Dialect::ALL.map(row).concat()
}

/// Runs a task on the model `m` of that dialect's provider.
fn run_in(scratch: &Scratch, dialect: Dialect, flags: &[&str]) -> Outcome {
    let model = format!("{}/m", dialect.name());
    Outcome::of(scratch.command(&["run", "Do the task.", "--model", &model]).args(flags))
}

/// Checks that `secret` is neither in the output nor in anything stored but the settings and keys.
#[track_caller]
pub fn assert_unseen(secret: &str, outcome: &Outcome, scratch: &Scratch) {
    assert!(!outcome.stdout.contains(secret) && !outcome.stderr.contains(secret), "{outcome:#?}");
    let files = scratch.snapshot(&scratch.home).into_keys().filter(|path| path.is_file());
    for file in files.filter(|path| !path.ends_with("config.toml") && !path.ends_with("keys.toml"))
    {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains(secret),
            "{file:?}"
        );
    }
}
