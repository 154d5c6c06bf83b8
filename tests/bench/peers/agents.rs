//! How each agent is started against a scripted server, with an empty environment and a home of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use harness_test_support::{ModelServer, Scratch};
use serde_json::{Value, json};

const TASK: &str = "Do the task";

/// A tool's name and its arguments.
pub type Call = (&'static str, Value);

pub struct Agent {
    pub name: &'static str,
    pub command: fn(&Scratch, &ModelServer) -> Command,
    pub read: fn(&str) -> Call,
    /// If its commands run in a jail.
    pub jailed: Option<fn(&str) -> Call>,
}

/// Ours first.
pub const ALL: [Agent; 4] = [
    Agent {
        name: "harness",
        command: harness,
        read: |path| ("read_file", json!({"path": path})),
        jailed: Some(|script| ("run_command", json!({"command": script}))),
    },
    Agent {
        name: "Codex",
        command: codex,
        // It has no tool that reads.
        read: |path| codex_shell(&format!("cat {path}")),
        jailed: Some(codex_shell),
    },
    Agent { name: "pi", command: pi, read: |path| ("read", json!({"path": path})), jailed: None },
    Agent {
        name: "ResearchHarness",
        command: research_harness,
        read: |path| ("Read", json!({"path": path})),
        jailed: None,
    },
];

fn harness(scratch: &Scratch, server: &ModelServer) -> Command {
    let mut command = scratch.run_command(server, &[]);
    command.env("HARNESS_CONTEXT_TOKENS", "1000000");
    command
}

fn codex(scratch: &Scratch, server: &ModelServer) -> Command {
    let config = format!(
        "model = 'scripted'\nmodel_provider = 'scripted'\nmodel_context_window = 1000000\n\
         sandbox_mode = 'workspace-write'\nweb_search = 'disabled'\ncheck_for_update_on_startup = false\n\
         [analytics]\nenabled = false\n[features]\napps = false\nplugins = false\n\
         [model_providers.scripted]\nname = 'scripted'\nbase_url = '{}'\nwire_api = 'responses'",
        server.base_url()
    );
    scratch.write("../.codex/config.toml", config);
    // The native program, without the Node script that would start it.
    let vendor = installed(&format!(
        "node_modules/@openai/codex-linux-{}/vendor",
        if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" }
    ));
    let program = fs::read_dir(vendor).unwrap().next().unwrap().unwrap().path().join("bin/codex");
    let mut command = bare(program, scratch);
    command.args(["exec", "--skip-git-repo-check", TASK]);
    command
}

fn codex_shell(script: &str) -> Call {
    ("exec_command", json!({"cmd": script, "login": false}))
}

fn pi(scratch: &Scratch, server: &ModelServer) -> Command {
    let model = json!({"id": "scripted", "contextWindow": 1_000_000});
    let provider = json!({"baseUrl": server.base_url(), "api": "openai-completions", "apiKey": "dummy", "models": [model]});
    scratch.write(
        "../.pi/agent/models.json",
        json!({"providers": {"scripted": provider}}).to_string(),
    );
    let mut command = bare(installed("node_modules/.bin/pi"), scratch);
    command.args(["--provider", "scripted", "--model", "scripted", "-p", TASK]);
    command.envs([("PI_OFFLINE", "1"), ("PI_TELEMETRY", "0"), ("PI_SKIP_VERSION_CHECK", "1")]);
    command
}

fn research_harness(scratch: &Scratch, server: &ModelServer) -> Command {
    let mut command = python_with_research_harness(scratch, server);
    command.arg(installed("bin/rh-agent"));
    command.args(["--no-chat", "--workspace-root"]).arg(&scratch.project).arg(TASK);
    command
}

/// A Python that has ResearchHarness, with the variables which that needs.
pub fn python_with_research_harness(scratch: &Scratch, server: &ModelServer) -> Command {
    let mut command = bare(installed("bin/python"), scratch);
    command.envs(["API_KEY", "SERPER_KEY", "JINA_KEY", "MINERU_TOKEN"].map(|name| (name, "dummy")));
    command.env("API_BASE", server.base_url()).env("MODEL_NAME", "scripted");
    command.env("TIKTOKEN_CACHE_DIR", installed("data/litellm/litellm_core_utils/tokenizers"));
    command.envs([("MAX_AGENT_ROUNDS", "200"), ("MAX_LLM_CALL_PER_RUN", "200")]);
    command.envs([("MAX_INPUT_TOKENS", "1000000"), ("AUTO_COMPACT_TRIGGER_TOKENS", "900k")]);
    command
}

fn bare(program: PathBuf, scratch: &Scratch) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", &scratch.root).env("PATH", std::env::var_os("PATH").unwrap());
    command.current_dir(&scratch.project).stdin(Stdio::null());
    command
}

fn installed(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("HARNESS_BENCH_PEERS").expect("scripts/bench to run this"))
        .join(path)
}
