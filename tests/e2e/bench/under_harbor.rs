//! Harbor's own code runs our agent, and checks our trajectories.

use std::path::Path;
use std::process::Command;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use super::runners::{command, full_trajectory, only_trial, write_greeting_task};
use super::running;
use crate::conversations::{last_text, with_tools};
use crate::fixtures::BINARY;

fn python(scratch: &Scratch) -> Command {
    command(scratch, "harbor", "python")
}

fn validate(scratch: &Scratch, file: &Path) -> Outcome {
    Outcome::of(python(scratch).args(["-m", "harbor.utils.trajectory_validator"]).arg(file))
}

#[test]
#[ignore = "needs Harbor"]
fn harbor_runs_the_agent_in_a_container_and_grades_it() {
    let scratch = Scratch::new(BINARY);
    write_greeting_task(&scratch, "");

    let server = running("echo hello >greeting");
    let mut harbor = python(&scratch);
    harbor.args([
        "-c",
        "from harbor.cli.main import app; app()",
        "run",
        "--env=podman",
        "--path=tasks/greet",
    ]);
    harbor.args(["--agent=harness_agent:Harness", "--model=scripted", "--job-name=job", "--yes"]);
    harbor.args(["--ak", &format!("binary={BINARY}"), "--ak", "max_steps=5"]);
    harbor.args(["--ae", &format!("HARNESS_BASE_URL={}", server.base_url())]);
    Outcome::of(&mut harbor).ok();

    let (trial, result) = only_trial(&scratch);
    assert_eq!(result["exception_info"], json!(null));
    assert_eq!(result["verifier_result"]["rewards"]["reward"], 1.0);
    assert_eq!(last_text(&server.requests()[0]), "Make /app/greeting say hello.\n");
    validate(&scratch, &trial.join("agent/trajectory.json")).ok();
}

#[test]
#[ignore = "needs Harbor"]
fn its_validator_accepts_a_trajectory_with_all_that_a_session_can_have() {
    let scratch = with_tools();
    let trajectory = full_trajectory(&scratch);
    validate(&scratch, &scratch.write("good.json", &trajectory)).ok();
    validate(&scratch, &scratch.write("bad.json", trajectory.replacen("step_id", "step", 1)))
        .exits(1);
}
