//! Harbor's task folders, in real Podman containers.

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::json;

use super::{assert_verdicts, bench, reason, running};
use crate::conversations::{
    against, answering, assert_lacks, edit, last_text, read, said, shell, system_of, with_tools,
};
use crate::fixtures::assert_has;
use crate::podman::{self, IMAGE, containers};

const REWARD: &str = "/logs/verifier/reward.txt";

fn on_podman(label: &str) -> Scratch {
    let scratch = with_tools();
    podman::configure(&scratch, label, "pass_env = ['SHARED']");
    scratch
}

/// `tests` is a shell's condition, or with a newline a whole script.
pub fn write_task(scratch: &Scratch, name: &str, config: &str, tests: &str) {
    let file = |path: &str, text: &str| scratch.write(&format!("tasks/{name}/{path}"), text);
    file("task.toml", &config.replace("IMAGE", *IMAGE));
    file("instruction.md", "<!-- canary 1234 -->\n\nMake /app/greeting say hello.\n");
    let script = match tests.contains('\n') {
        true => tests.to_owned(),
        false => format!("if {tests}; then echo 1; else echo 0; fi >{REWARD}"),
    };
    file("tests/test.sh", &format!("#!/bin/sh\n{script}\n"));
}

fn prebuilt(more: &str) -> String {
    format!(
        "[environment]\ndocker_image = 'IMAGE'\nworkdir = '/app'\nnetwork_mode = 'no-network'\n{more}"
    )
}

#[test]
fn a_task_is_built_worked_on_and_graded_in_its_container() {
    let scratch = on_podman("harbor-built");
    let tests = "grep -q hello greeting && test -e /installed && pidof sleep >/dev/null";
    write_task(&scratch, "greet", "[environment]\nnetwork_mode = 'no-network'", tests);
    scratch.write(
        "tasks/greet/environment/Dockerfile",
        format!("FROM {}\nWORKDIR /app\nCOPY greeting .\n", *IMAGE),
    );
    scratch.write("tasks/greet/environment/greeting", "goodbye\n");
    scratch.write(
        "tasks/greet/solution/solve.sh",
        "#!/bin/sh\necho hello >greeting; touch /installed; sleep 600 >/dev/null 2>&1 &",
    );
    for (control, verdict) in [("untouched", "failed"), ("reference", "passed")] {
        assert_verdicts(
            &scratch.harness(&["bench", ".", "--json", "--control", control]).json(),
            &[verdict],
        );
    }

    let steps = [
        read("/app/greeting"),
        edit("greeting", "goodbye", "hello"),
        shell("pwd; cat greeting; touch /installed; ls /tests /solution /sys/class/net"),
        ("start_process", json!({"command": "sleep 600"})),
    ];
    let steps = steps.map(|(tool, arguments)| Response::call(tool, arguments));
    let server = ModelServer::scripted(steps.into_iter().chain([Response::answer("Done.")]));
    assert_verdicts(
        &bench(&scratch, &server, &["tasks/greet", "--json", "-o", "run"]).json(),
        &["passed"],
    );
    let requests = server.requests();
    assert_eq!(last_text(&requests[0]), "Make /app/greeting say hello.");
    assert_has(system_of(&requests[0]), "Project: /app");
    assert_has(last_text(&requests[1]), "goodbye");
    for printed in
        ["/app\nhello\n", "/tests: No such file", "/solution: No such file", "/sys/class/net:\nlo"]
    {
        assert_has(last_text(&requests[3]), printed);
    }
    assert_has(scratch.text("run/trials/greet/1/changes.patch"), "+hello");
    assert_eq!(containers("harbor-built"), 0);
}

#[test]
fn a_failed_set_up_is_reported_for_its_task_and_the_others_run() {
    let scratch = on_podman("harbor-broken");
    let json_too =
        format!("echo 0 >{REWARD}\necho '{{\"reward\": 1}}' >/logs/verifier/reward.json");
    let tasks = [
        ("a", "[environment".to_owned(), "true", "task.toml"),
        ("b", String::new(), "true", "has no environment/Dockerfile"),
        (
            "c",
            prebuilt("").replace("IMAGE", "localhost/no-such-image"),
            "true",
            "localhost/no-such-image could not be run",
        ),
        ("d", prebuilt(""), "echo no pytest here\nexit 5", "status 5 and wrote no reward"),
        ("e", prebuilt(""), &format!("\necho yes >{REWARD}"), "reward.txt has no reward"),
        ("f", prebuilt("gpus = 1"), "true", "needs a GPU"),
        ("g", prebuilt("[verifier.env]\nKEY = '${PRIVATE}'"), "true", "add it to `pass_env`"),
        (
            "h",
            prebuilt("[environment.healthcheck]\ncommand = 'false'\nretries = 1"),
            "true",
            "healthcheck",
        ),
        ("h1", prebuilt("").replace("no-network", "public"), "true", "--allow-net"),
        ("h2", prebuilt("[verifier.environment]\nworkdir = '/etc:/x'"), "true", "with no colon"),
        ("i", prebuilt("[verifier]\ntimeout_sec = 1"), "sleep 600", "did not end within 1 s"),
        ("j", prebuilt("env = { A = '${SHARED}', B = '${PRIVATE:-b}' }"), "[ $A$B = ab ]", ""),
        ("k", prebuilt(""), &json_too, ""),
    ];
    tasks.iter().for_each(|(name, config, tests, _)| write_task(&scratch, name, config, tests));
    // A reward that is there before the tests start is none.
    let server = running(format!("echo 1 >{REWARD}"));
    let mut command = against(&scratch, &server, &["bench", "tasks", "--json", "-j3"]);
    let report = Outcome::of(command.env("SHARED", "a").env("PRIVATE", "p")).exits(1).json();
    assert_verdicts(&report, &[&["error"; 10][..], &["failed", "passed", "passed"]].concat());
    tasks.iter().for_each(|(name, .., cause)| assert_has(reason(&report, name), cause));
    assert_has(reason(&report, "d"), "no pytest here");

    assert_eq!(containers("harbor-broken"), 0);
}

/// As DeepSWE's are made.
#[test]
fn a_separate_verifier_gets_only_what_was_collected() {
    let scratch = on_podman("harbor-separate");
    let config = prebuilt(
        "[metadata]\nbase_commit_hash = 'abc'\n[agent]\nuser = 1234\n\
         [verifier]\nenvironment_mode = 'separate'\n\
         [[verifier.collect]]\ncommand = 'cp greeting /logs/artifacts/model.patch'",
    );
    let tests = "grep -q 1234 /logs/artifacts/model.patch && test -s /logs/agent/listed && test ! -e /logs/agent/other";
    write_task(&scratch, "swe", &format!("artifacts = ['/logs/agent/listed']\n{config}"), tests);
    scratch.write("tasks/swe/environment/greeting", "goodbye\n");
    let server = running("id -u | tee -a greeting /logs/agent/listed /logs/agent/other");
    assert_verdicts(&bench(&scratch, &server, &["tasks", "--json"]).json(), &["passed"]);
    assert_lacks(said(&server.requests()[1]), "denied");
    assert_verdicts(&bench(&scratch, &answering(), &["tasks", "--json"]).json(), &["failed"]);
    assert_eq!(containers("harbor-separate"), 0);
}

#[test]
fn a_task_with_no_network_has_no_web_tools() {
    let scratch = crate::fixtures::empty_home();
    podman::configure(&scratch, "harbor-web", "");
    write_task(&scratch, "closed", &prebuilt(""), "true");
    write_task(&scratch, "open", &prebuilt("").replace("no-network", "public"), "true");
    let server = answering();
    bench(&scratch, &server, &["tasks", "--allow-net"]).exits(0);
    let has_web = |it: &harness_test_support::Request| {
        it.offered_tools().iter().any(|name| name == "web_fetch")
    };
    assert_eq!(server.requests().iter().map(has_web).collect::<Vec<_>>(), [false, true]);
}
