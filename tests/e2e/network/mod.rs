//! The `hosts`, `secrets` and `data` capabilities, tried by the probe. Every server is the test's own,
//! on loopback, and no real name is ever looked up.

mod bodies;
mod data;
mod filtered;
mod guard;
mod secrets;

use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};

use crate::fixtures::action;

pub const ANY_HOST: &str = "[capabilities]\nhosts = ['*']\n";

fn serving(response: Response) -> ModelServer {
    ModelServer::reacting(move |_| response.clone())
}

fn url_of(server: &ModelServer) -> String {
    format!("http://{}/", server.address())
}

fn port_of(server: &ModelServer) -> &str {
    server.address().rsplit(':').next().unwrap()
}

/// A call of the probe, with these servers opened.
fn probe(scratch: &Scratch, [name, target, value]: [&str; 3], opened: &[&ModelServer]) -> Command {
    let mut command = scratch.command(&["call", "probe", &action(name, target, value).to_string()]);
    command.args(opened.iter().flat_map(|server| ["--allow-host", server.address()]));
    command
}

fn fetch(scratch: &Scratch, url: &str, opened: &[&ModelServer]) -> Outcome {
    Outcome::of(&mut probe(scratch, ["net.http", url, ""], opened))
}
