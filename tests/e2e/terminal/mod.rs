//! The `terminal` package and the jail. Each secret is a dummy, and each server the test's own.

mod container;
mod file_tools;
mod git;
mod git_copies;
mod hidden;
mod hints;
mod home;
pub mod hosts;
mod landlock;
mod lifetimes;
mod limits;
mod matrix;
mod modes;
mod monorepo;
mod nearest_pins;
mod network;
mod output;
mod package_managers;
pub mod ports;
mod reach;
mod reveal;
mod toolchains;
mod tools;
mod user;
mod without_bubblewrap;

use std::process::Command;
use std::time::{Duration, Instant};

use harness::{Agent, Home, Options, Settings};
use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use crate::fixtures::{and_terminal, assert_has, bare_home};

const NAMESPACES: &str = "namespaces";
const LANDLOCK: &str = "landlock";
const SECRET: &str = "dummy-secret-value";

/// A scratch project whose commands run in one kind of jail.
struct Jailed {
    scratch: Scratch,
    mode: &'static str,
}

impl std::ops::Deref for Jailed {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Jailed {
    fn new(mode: &'static str) -> Self {
        let jailed = Self { scratch: and_terminal(bare_home()), mode };
        jailed.configure("");
        jailed
    }

    /// A home with the file tools too.
    fn with_file_tools(mode: &'static str) -> Self {
        let jailed = Self { scratch: crate::conversations::with_tools(), mode };
        jailed.configure("");
        jailed
    }

    fn configure(&self, more: &str) {
        self.scratch.configure(&format!("sandbox = '{}'\n{more}", self.mode));
    }

    fn shell_command(&self, script: &str, flags: &[&str]) -> Command {
        let mut command = self.command(&["call", "run_command", &shell(script).1.to_string()]);
        command.args(flags);
        command
    }

    /// One command in a session of its own.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        self.sh_with(script, &[])
    }

    #[track_caller]
    fn sh_with(&self, script: &str, flags: &[&str]) -> String {
        Outcome::of(&mut self.shell_command(script, flags)).ok()
    }

    #[track_caller]
    fn passes(&self, script: &str) -> String {
        passed(self.sh(script))
    }

    #[track_caller]
    fn is_refused(&self, script: &str) -> String {
        failed(self.sh(script))
    }

    /// The results of these calls, which a scripted model makes one by one in a single session.
    #[track_caller]
    fn session<const N: usize>(&self, calls: [(&str, Value); N]) -> [String; N] {
        let server = script(calls);
        self.run(&server, &[]).ok();
        server.last_request().results().try_into().unwrap()
    }

    /// An agent of the library, in this test's own process.
    async fn agent(&self) -> Agent {
        let mut options = Options::default();
        options.home = Some(Home::at(&self.home).unwrap());
        options.folder = Some(self.project.clone());
        Agent::start(&Settings::load(options).unwrap(), |_| {}).await.unwrap()
    }

    /// Runs on the host, as the user would.
    #[track_caller]
    fn outside(&self, script: &str) -> String {
        let mut sh = Command::new("sh");
        sh.args(["-ec", script]).current_dir(&self.project).env("HOME", &self.root);
        Outcome::of(sh.env_remove("XDG_CONFIG_HOME")).ok()
    }
}

fn in_both(test: impl Fn(&Jailed)) {
    for mode in [NAMESPACES, LANDLOCK] {
        println!("In the {mode} jail:");
        test(&Jailed::new(mode));
    }
}

fn shell(script: &str) -> (&'static str, Value) {
    ("run_command", json!({"command": script}))
}

/// Waits for a process to print something, however busy the machine is.
fn first_output(id: &str) -> (&'static str, Value) {
    ("read_output", json!({"id": id, "offset": 0, "wait_ms": 60_000}))
}

fn script<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> ModelServer {
    let calls = calls.into_iter().map(|(tool, arguments)| Response::call(tool, arguments));
    ModelServer::scripted(calls.chain([Response::answer("Done.")]))
}

#[track_caller]
fn passed(result: String) -> String {
    assert!(result.lines().next().unwrap().ends_with(" exited, exit code 0"), "{result}");
    result
}

/// Also checks that no secret got out.
#[track_caller]
fn failed(result: String) -> String {
    assert_has(&result, " exited, exit code ");
    let is_missing_program = result.contains("exit code 127");
    assert!(
        !result.contains("exit code 0") && !is_missing_program && !result.contains(SECRET),
        "{result}"
    );
    result
}

/// A length of sleep by which its processes can be told from every other test's.
fn unique_seconds() -> String {
    format!("9{:08}", fastrand::u32(..100_000_000))
}

fn is_sleeping(seconds: &str) -> bool {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let wanted = format!("sleep\0{seconds}\0");
    processes
        .flat_map(|it| std::fs::read(it.path().join("cmdline")))
        .any(|it| it == wanted.as_bytes())
}

/// The limit is only so that a broken build fails and does not hang.
#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
