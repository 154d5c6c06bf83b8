//! Conversations that last: what the model is told, compaction, resuming, undo, replay and sub-agents.

mod answer_file;
mod batch;
mod brief;
mod context;
mod environment;
mod exports;
mod forks;
mod instructions;
mod kills;
mod limits;
mod modes;
mod on_demand;
mod output_schema;
mod places;
mod property;
mod receipts;
mod replay;
mod research;
mod steps;
mod stored;
mod sub_agents;
mod undo;
mod until;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch};
use serde_json::{Value, json};

use crate::fixtures::{and_terminal, with_workspace};

pub fn with_tools() -> Scratch {
    and_terminal(with_workspace())
}

pub fn against(scratch: &Scratch, server: &ModelServer, arguments: &[&str]) -> Command {
    let mut command = scratch.command(arguments);
    command.env("HARNESS_BASE_URL", server.base_url()).env("HARNESS_MODEL", "scripted");
    command
}

/// Like [`against`], through a shell script that has the binary as `$0`. `wrapper` ends in `sh`.
pub fn script_against(
    scratch: &Scratch,
    server: &ModelServer,
    wrapper: &[&str],
    script: &str,
) -> Command {
    let plain = against(scratch, server, &[]);
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).args(["-c", script]).arg(plain.get_program()).env_clear();
    command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.current_dir(&scratch.project).stdin(std::process::Stdio::null());
    command
}

pub fn answering() -> ModelServer {
    ModelServer::reacting(|_| Response::answer("Done."))
}

/// A turn with one of these calls in each step. Returns its session.
#[track_caller]
pub fn turn<'a>(
    scratch: &Scratch,
    calls: impl IntoIterator<Item = (&'a str, Value)>,
    flags: &[&str],
) -> String {
    let steps = calls.into_iter().map(|(tool, arguments)| Response::call(tool, arguments));
    let server = ModelServer::scripted(steps.chain([Response::answer("Done.")]));
    let outcome = scratch.run(&server, &[flags, &["--json"]].concat()).exits(0);
    outcome.turn_result()["session"].as_str().unwrap().to_owned()
}

pub fn shell(script: &str) -> (&'static str, Value) {
    ("run_command", json!({"command": script}))
}

pub fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({"path": path, "old_str": old, "new_str": new}))
}

pub fn read(path: &str) -> (&'static str, Value) {
    ("read_file", json!({"path": path}))
}

/// Runs a script in the project, as the user would.
#[track_caller]
pub fn by_hand(scratch: &Scratch, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(&scratch.project).env("HOME", &scratch.root);
    Outcome::of(&mut command).ok()
}

/// Each path of the project, with its mode, and its hash or its link's target.
fn state(scratch: &Scratch) -> BTreeMap<PathBuf, String> {
    let describe = |(path, hash): (PathBuf, String)| {
        let (mode, target) =
            (path.symlink_metadata().unwrap().permissions().mode(), path.read_link().ok());
        (
            path.strip_prefix(&scratch.project).unwrap().to_owned(),
            format!("{mode:o} {hash} {target:?}"),
        )
    };
    scratch.snapshot(&scratch.project).into_iter().map(describe).collect()
}

fn log_of(scratch: &Scratch, session: &str) -> PathBuf {
    scratch.home.join("sessions").join(session).join("log.jsonl")
}

pub fn system_of(request: &Request) -> String {
    request.messages()[0]["content"].as_str().unwrap().to_owned()
}

pub fn last_text(request: &Request) -> String {
    request.messages().pop().unwrap()["content"].as_str().unwrap().to_owned()
}

/// All its messages but the system prompt, as JSON text.
pub fn said(request: &Request) -> String {
    json!(request.messages()[1..]).to_string()
}

pub fn is_for_summary(request: &Request) -> bool {
    system_of(request).contains("Write a summary")
}

pub fn is_sub_agents(request: &Request) -> bool {
    system_of(request).contains("You are a sub-agent")
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, words: &str) {
    assert!(!text.as_ref().contains(words), "did not expect {words:?} in:\n{}", text.as_ref());
}
