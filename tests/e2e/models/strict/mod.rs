//! Our requests, as judged by servers that are as strict as the providers.
//!
//! `HARNESS_TEST_BINARY` runs the conversations with another build, and `HARNESS_TEST_REFUSED` names
//! a folder in which to save the first request of each that is refused.

mod conversations;
mod lab;
mod refusals;
mod rules;
mod structured;

use std::path::Path;

use harness_test_support::{Dialect, ModelServer, Outcome, Said, Scratch, StrictServer};
use serde_json::{Value, json};

use super::{providers_at, run_in};
use crate::fixtures::empty_home;

/// A home with a provider for each dialect at a strict server, and with the MCP server `lab`.
struct Setup {
    server: StrictServer,
    lab: ModelServer,
    scratch: Scratch,
}

impl Setup {
    /// `settings` goes at the top of the user's settings.
    fn new(server: StrictServer, settings: &str) -> Self {
        let scratch =
            std::env::var("HARNESS_TEST_BINARY").map_or_else(|_| empty_home(), Scratch::new);
        let lab = lab::start();
        let table = format!("[mcp_servers.lab]\nurl = 'http://{}/mcp'", lab.address());
        scratch.configure(&format!("{settings}\n{table}\n{}", providers_at(&server)));
        Self { server, lab, scratch }
    }

    fn saying(script: impl IntoIterator<Item = Said>) -> Self {
        Self::new(StrictServer::saying(script), "")
    }

    fn run(&self, dialect: Dialect, flags: &[&str]) -> Outcome {
        run_in(&self.scratch, dialect, flags)
    }

    /// Runs a turn, which must succeed without a single refusal.
    #[track_caller]
    fn accepted(&self, dialect: Dialect, flags: &[&str]) -> Outcome {
        let outcome = self.run(dialect, flags);
        if let Ok(folder) = std::env::var("HARNESS_TEST_REFUSED")
            && let Some((request, _)) = self.server.refused().first()
        {
            let test = std::thread::current().name().unwrap().to_owned();
            let name = test.split_once("conversations::").unwrap().1.replace("::", ".");
            let text = request.text().replace(self.scratch.root.to_str().unwrap(), "@ROOT@");
            std::fs::write(Path::new(&folder).join(name + ".json"), text + "\n").unwrap();
        }
        self.server.assert_accepted_all();
        outcome.exits(0)
    }
}

fn call(id: &'static str, tool: &str, arguments: Value) -> Said {
    Said::call(id, tool, &arguments.to_string())
}

/// A call that gives images of these widths, each two pixels high. One of width 0 is damaged.
fn images(id: &'static str, widths: &[u32]) -> Said {
    call(id, "lab__images", json!({"widths": widths}))
}
