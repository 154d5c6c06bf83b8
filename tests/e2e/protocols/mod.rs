//! The agent for other programs, with the official SDKs for Python on the other side.

mod acp;
mod acp_control;
mod editor;
mod embed;
mod mcp_client;
mod mcp_server;
mod serve;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch};
use serde_json::{Value, json};

pub use self::editor::Editor;
use crate::conversations::against;
use crate::fixtures::{BINARY, checkout, spawn};

/// `scripts/install-test-tools` makes it.
const PYTHON: &str = "python-with-sdks";

fn script(name: &str) -> PathBuf {
    checkout().join("tests/e2e/protocols").join(name).canonicalize().unwrap()
}

/// Runs one of the scripts here, in the environment that the binary would have. It has its own checks.
#[track_caller]
fn run_script(scratch: &Scratch, model: &ModelServer, name: &str, arguments: &[&str]) -> String {
    let (harness, mut python) = (against(scratch, model, &[]), Command::new(PYTHON));
    python.env_clear().envs(harness.get_envs().map(|(name, value)| (name, value.unwrap())));
    python
        .env("PROGRAM", BINARY)
        .current_dir(&scratch.project)
        .arg("-B")
        .arg(script(name))
        .args(arguments);
    Outcome::of(&mut python).ok()
}

fn last_said(request: &Request) -> String {
    let message = request.messages().into_iter().rfind(|it| it["role"] == "user").unwrap();
    let content = &message["content"];
    content.as_str().or(content[0]["text"].as_str()).unwrap().to_owned()
}

/// Does what the first line of the user's last message says: `fail`, `stall`, or `TOOL JSON` and then
/// perhaps one of those two. Its answer is that tool's result, or else the message.
pub fn obedient() -> ModelServer {
    ModelServer::reacting(|request| {
        let (said, last) = (last_said(request), request.messages().pop().unwrap());
        let order = said.lines().next().unwrap_or_default().split_once(" {");
        let delta = match (order, last["role"] == "tool") {
            (Some((tool, rest)), false) => {
                let arguments = format!("{{{}}}", rest.rsplit_once('}').unwrap().0);
                return Response::call(tool, serde_json::from_str(&arguments).unwrap());
            }
            _ if said.ends_with("fail") => return Response::error(400, "the script says no"),
            _ if said.ends_with("stall") => return Response::events([""; 0]).then_stall(),
            (_, true) => json!({"content": last["content"]}),
            _ => json!({"content": format!("You said: {said}")}),
        };
        let usage = json!({"prompt_tokens": 5000, "completion_tokens": 7});
        Response::events([json!({"choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}], "usage": usage}).to_string(), "[DONE]".into()])
    })
}

/// JSON-RPC by hand, for what no SDK would send.
pub struct Peer {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Peer {
    pub fn start(command: &mut Command) -> Self {
        let mut child = spawn(command.stdin(Stdio::piped()));
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn messages(&mut self) -> impl Iterator<Item = Value> {
        (&mut self.output).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap())
    }

    /// The next response, past any notifications.
    fn read(&mut self) -> Value {
        self.messages().find(|message| message["method"].is_null()).unwrap()
    }

    /// Those before the next message that has an id.
    pub fn notifications(&mut self) -> Vec<Value> {
        self.messages().take_while(|message| message["id"].is_null()).collect()
    }

    pub fn send(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.read()
    }

    /// By the end of its input.
    pub fn end(mut self) -> Option<i32> {
        self.child.stdin = None;
        self.child.wait().unwrap().code()
    }
}

#[track_caller]
fn wait_for_file(scratch: &Scratch, name: &str) {
    harness_test_support::eventually(
        || scratch.project.join(name).exists().then_some(()),
        || name.to_owned(),
    );
}

fn statuses(scratch: &Scratch) -> Vec<Value> {
    let listed = scratch.harness(&["sessions", "list", "--json"]).json();
    listed.as_array().unwrap().iter().map(|session| session["status"].clone()).collect()
}
