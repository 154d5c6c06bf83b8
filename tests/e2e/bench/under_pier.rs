//! Pier's own code runs our agent, and checks our trajectories.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use super::runners::{command, full_trajectory, only_trial, write_greeting_task};
use crate::conversations::{last_text, with_tools};
use crate::fixtures::{BINARY, assert_has, checkout};

/// Pier knows only Docker. This stands in for the `docker` command.
const DOCKER: &str = r#"#!/bin/sh
if [ "$1" = compose ]; then shift; exec docker-compose "$@"; fi
exec podman "$@"
"#;

/// Runs Pier, while Podman serves Docker's API on a socket of this test's own.
const PIER_ON_PODMAN: &str = r#"export DOCKER_HOST="unix://$PWD/podman.sock"
    podman system service --time=0 "$DOCKER_HOST" >/dev/null &
    trap 'kill $!' EXIT
    until [ -S podman.sock ]; do kill -0 $!; sleep 0.1; done
    pier "$@""#;

/// The steps of one task share a container, which is cheaper than a trial for each case. The agent
/// is not root, which Pier's folder for logs must allow.
const STEPS: &str = "[agent]\nuser = 1234\n\
    [[steps]]\nname = 'limit'\n\
    [[steps]]\nname = 'stall'\nagent.timeout_sec = 3\n\
    [[steps]]\nname = 'refuse'";

/// Makes the agent with each of the given sets of arguments, and prints its allowlist or its error.
const TRY_ARGUMENTS: &str = "
import json, pathlib, sys
from harness_pier import Harness

def attempt(arguments):
    try:
        agent = Harness(pathlib.Path(), **{'binary': sys.executable, **arguments})
        return ' '.join(agent.network_allowlist().domains)
    except (ValueError, RuntimeError) as error:
        return str(error)

print(json.dumps([attempt(it) for it in json.loads(sys.argv[1])]))";

/// Pier has no command that validates, so this uses the model by which it reads trajectories.
const VALIDATE: &str = "
import pathlib, sys
from pier.models.trajectories import Trajectory

Trajectory.model_validate_json(pathlib.Path(sys.argv[1]).read_bytes())";

const CONVERT: &str = "
import pathlib, sys
from harness_pier import convert_trajectory

convert_trajectory(pathlib.Path(sys.argv[1]))";

fn python(scratch: &Scratch, code: &str, argument: impl AsRef<OsStr>) -> Outcome {
    Outcome::of(command(scratch, "pier", "python").args(["-c", code]).arg(argument))
}

fn answer_with_usage() -> Response {
    let chunk = json!({
        "choices": [{"index": 0, "delta": {"content": "Done."}, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": 100,
            "prompt_tokens_details": {"cached_tokens": 40},
            "completion_tokens": 7,
            "cost": 0.25,
        },
    });
    Response::events([chunk.to_string(), "[DONE]".to_owned()])
}

#[test]
#[ignore = "needs Pier"]
fn pier_grades_work_that_a_limit_ended_and_not_a_refused_request() {
    let scratch = Scratch::new(BINARY);
    fs::set_permissions(scratch.write("bin/docker", DOCKER), Permissions::from_mode(0o755))
        .unwrap();
    write_greeting_task(&scratch, STEPS);
    let instruction = |step: &str| format!("/{step} '$(exit 1)' @greeting");
    for step in ["limit", "stall", "refuse"] {
        scratch.write(&format!("tasks/greet/steps/{step}/instruction.md"), instruction(step));
    }
    let server = ModelServer::reacting(|request| match last_text(request) {
        text if text.starts_with("/limit") => {
            Response::call("run_command", json!({"command": "echo hello >greeting"}))
        }
        text if text.starts_with("/stall") => Response::events([json!({})]).then_stall(),
        text if text.starts_with("/refuse") => Response::error(401, "the key has expired"),
        _ => answer_with_usage(),
    });

    let mut pier = command(&scratch, "pier", "sh");
    pier.args(["-ec", PIER_ON_PODMAN, "sh", "run", "--path=tasks/greet", "--job-name=job"]);
    // Pier would delete the image, which the test of Harbor uses too.
    pier.args(["--no-delete", "--yes"]);
    pier.args(["--agent-import-path=harness_pier:Harness", "--model=scripted"]);
    pier.args(["--ak", &format!("binary={BINARY}"), "--ak", "max_steps=1"]);
    pier.args(["--ae", &format!("HARNESS_BASE_URL={}", server.base_url())]);
    Outcome::of(&mut pier).ok();

    let (trial, result) = only_trial(&scratch);
    assert_eq!(last_text(&server.requests()[0]), instruction("limit"));
    let expected = [
        ("/step_results/0/exception_info", json!(null)),
        ("/step_results/0/verifier_result/rewards/reward", json!(1.0)),
        ("/step_results/0/agent_result/n_input_tokens", json!(100)),
        ("/step_results/0/agent_result/n_cache_tokens", json!(40)),
        ("/step_results/0/agent_result/n_output_tokens", json!(7)),
        ("/step_results/0/agent_result/cost_usd", json!(0.25)),
        ("/step_results/0/agent_result/peak_context_tokens", json!(100)),
        ("/step_results/1/exception_info/exception_type", json!("TimeoutError")),
        ("/step_results/1/verifier_result/rewards/reward", json!(1.0)),
        ("/step_results/2/verifier_result", json!(null)),
        ("/exception_info/exception_type", json!("HarnessSetupError")),
    ];
    for (pointer, value) in expected {
        assert_eq!(result.pointer(pointer), Some(&value), "{pointer} in {result:#}");
    }
    let cause = result["exception_info"]["exception_message"].as_str().unwrap();
    assert_has(cause, "the key has expired");
    let logs = trial.join("steps/limit/agent");
    assert_has(fs::read_to_string(logs.join("events.jsonl")).unwrap(), r#""status":"limit""#);
    python(&scratch, VALIDATE, logs.join("trajectory.json")).ok();
}

#[test]
#[ignore = "needs Pier"]
fn it_reads_a_converted_trajectory_with_all_that_a_session_can_have() {
    let scratch = with_tools();
    let file = scratch.write("trajectory.json", full_trajectory(&scratch));
    python(&scratch, VALIDATE, &file).fails("schema_version");
    python(&scratch, CONVERT, &file).ok();
    python(&scratch, VALIDATE, &file).ok();
}

/// Each case is the agent's arguments and its allowlist, for every key of a built-in provider.
fn provider_cases() -> Vec<(Value, String)> {
    let defaults = fs::read_to_string(checkout().join("host/core/config/defaults.toml")).unwrap();
    let defaults: Value = toml::from_str(&defaults).unwrap();
    let mut cases = Vec::new();
    for provider in defaults["providers"].as_object().unwrap().values() {
        let url = provider["base_url"].as_str().unwrap().replace("REGION", "eu-west-1");
        let domain = url.split('/').nth(2).unwrap();
        let mut variables = json!({"AWS_REGION": "eu-west-1"});
        for key in provider["key_variables"].as_array().into_iter().flatten() {
            variables = json!({"AWS_REGION": "eu-west-1"});
            variables[key.as_str().unwrap()] = json!("key");
            cases.push((json!({"extra_env": variables}), domain.to_owned()));
        }
        if let Some(name) = provider["base_url_variable"].as_str() {
            variables[name] = json!("https://moved.example.com/v1");
            cases.push((json!({"extra_env": variables}), "moved.example.com".to_owned()));
        }
    }
    cases
}

#[test]
#[ignore = "needs Pier"]
fn the_allowlist_follows_the_keys_and_bad_arguments_are_named() {
    let endpoint = |url: &str| json!({"extra_env": {"HARNESS_BASE_URL": url}});
    let mut allowlists = provider_cases();
    allowlists.extend([
        (endpoint("https://user:secret@llm.example.com/v1"), "llm.example.com".to_owned()),
        (endpoint("http://localhost:8000/v1"), String::new()),
        (json!({"allow_domains": "a.example,.b.example"}), ".b.example a.example".to_owned()),
    ]);
    let errors = [
        (json!({"max_step": 5}), "no --agent-kwarg max_step. It has binary,"),
        (json!({"max_steps": "many"}), "max_steps\n  Input should be a valid integer"),
        (json!({"binary": "missing"}), "missing is not a file"),
        (json!({"allow_domains": "*.example"}), "*.example in --agent-kwarg allow_domains"),
        (endpoint("llm.example.com"), "HARNESS_BASE_URL must be a URL"),
    ];

    let all: Vec<_> =
        allowlists.iter().map(|it| &it.0).chain(errors.iter().map(|it| &it.0)).collect();
    let printed = python(&Scratch::new(BINARY), TRY_ARGUMENTS, json!(all).to_string()).ok();
    let mut answers = serde_json::from_str::<Vec<String>>(&printed).unwrap().into_iter();
    for (arguments, domains) in allowlists {
        assert_eq!(answers.next().unwrap(), domains, "{arguments}");
    }
    for (_, words) in errors {
        assert_has(answers.next().unwrap(), words);
    }
}
