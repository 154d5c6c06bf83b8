//! Fixtures for the tests in which Harbor or Pier runs our agent. `HARNESS_TEST_HARBOR` is the Python
//! environment that `scripts/install-harbor` makes, and has both.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use super::harbor::write_task;
use crate::conversations::is_sub_agents;
use crate::fixtures::{BINARY, assert_has, checkout, picture};

/// The runners want bash, and the harness its libraries.
const MAKE_IMAGE: &str = r#"mkdir bin app tmp; chmod 1777 app tmp; cp /bin/busybox /bin/bash bin; bin/busybox --install bin
    for it in $(ldd /bin/bash "$1" | grep -o '[[:space:]]/[^ ]*'); do cp --parents -L "$it" .; done
    mkdir etc; echo root:x:0:0::/tmp:/bin/sh >etc/passwd; tar -c . | podman import --change 'WORKDIR /app' - "$0""#;

static IMAGE: LazyLock<&str> = LazyLock::new(|| {
    let (name, root) = ("localhost/harness-test-glibc", tempfile::tempdir().unwrap());
    Outcome::of(Command::new("sh").args(["-ec", MAKE_IMAGE, name, BINARY]).current_dir(&root)).ok();
    name
});

/// Starts `program` in the project, with the runners and the project's `bin/` on `PATH`, and with
/// the adapter for `runner` importable.
pub fn command(scratch: &Scratch, runner: &str, program: &str) -> Command {
    let installed = std::env::var("HARNESS_TEST_HARBOR").unwrap_or_else(|_| {
        panic!("set HARNESS_TEST_HARBOR to the folder that scripts/install-harbor makes")
    });
    let own = scratch.project.join("bin");
    let path = format!("{}:{installed}/bin:{}", own.display(), std::env::var("PATH").unwrap());
    let limits = "default_ulimits = ['nofile=1024:1024', 'nproc=1024:1024']";
    let podman = scratch.write(
        "containers.conf",
        format!("[containers]\n{limits}\nhttp_proxy = false\n[engine]\nruntime = 'runc'"),
    );
    let mut command = Command::new(program);
    command.env("PATH", path).env("CONTAINERS_CONF", podman).current_dir(&scratch.project);
    // Left unset, these would lead to the internet.
    command.env("HARBOR_TELEMETRY", "0").env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    // Without cached bytecode, each start of a runner takes many seconds more.
    command.env_remove("PYTHONDONTWRITEBYTECODE");
    command.env("PYTHONPATH", checkout().join("integrations").join(runner));
    command
}

/// Writes `tasks/greet`, with `more` at the end of its `task.toml`. It passes if the greeting is
/// there and the agent no longer runs.
pub fn write_greeting_task(scratch: &Scratch, more: &str) {
    let config = format!("[environment]\ndocker_image = '{}'\n{more}", *IMAGE);
    write_task(scratch, "greet", &config, "grep -q hello /app/greeting && ! pidof harness");
    // The scripted model is on this machine's loopback.
    scratch.write(
        "tasks/greet/environment/docker-compose.yaml",
        "services:\n  main:\n    network_mode: host\n",
    );
}

/// Returns the folder and the result of the one trial in `jobs/job`, which our agent must have run.
pub fn only_trial(scratch: &Scratch) -> (PathBuf, Value) {
    let folders = std::fs::read_dir(scratch.project.join("jobs/job")).unwrap();
    let trial = folders.map(|it| it.unwrap().path()).find(|it| it.is_dir()).unwrap();
    let result: Value =
        serde_json::from_slice(&std::fs::read(trial.join("result.json")).unwrap()).unwrap();
    assert_eq!(result["agent_info"]["name"], "harness");
    assert_eq!(result["agent_info"]["version"], env!("CARGO_PKG_VERSION"), "{result:#}");
    (trial, result)
}

/// Exports a session that has pictures, a failed call, a sub-agent and a failed `--until` check.
pub fn full_trajectory(scratch: &Scratch) -> String {
    picture(scratch, "a.png");
    let server = ModelServer::reacting(|request| match request.results().len() {
        0 if is_sub_agents(request) => Response::call("glob", json!({"pattern": "*"})),
        0 => Response::calls([
            ("read_file", json!({"path": "a.png"})),
            ("no_such_tool", json!({})),
            ("spawn_agent", json!({"task": "Look around"})),
        ]),
        _ => Response::answer("Done."),
    });
    scratch.run(&server, &["--images", "a.png"]).exits(0);
    scratch.run(&server, &["--continue", "--until", "false"]).exits(3);
    let trajectory = scratch.harness(&["sessions", "export", "--format", "atif"]).ok();
    assert_has(&trajectory, "subagent_trajectory_ref");
    trajectory
}
