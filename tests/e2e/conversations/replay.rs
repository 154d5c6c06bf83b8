//! `harness sessions replay`.

use harness_test_support::{ModelServer, Response, Tiny};
use serde_json::json;

use super::{by_hand, edit, log_of, read, shell, state, turn, with_tools, write};
use crate::fixtures::{assert_has, install, versioned, with_workspace};
use crate::web::and_web;

#[test]
fn a_session_replays_from_its_starting_files_with_commands_and_fetches_from_the_record() {
    let (scratch, site) =
        (and_web(with_tools()), ModelServer::reacting(|_| Response::raw(200, "A page.")));
    by_hand(
        &scratch,
        "echo one > a; seq 20000 > long; echo 'out/' > .gitignore; mkdir out; echo x > out/x; echo KEY=1 > .env; git init -q",
    );
    let absolute = scratch.project.join("a").display().to_string();
    let calls = [
        read("long"),
        edit(&absolute, "one", "two"),
        shell("od -An -N8 -tx8 /dev/urandom > random; echo three >> a"),
        read("random"),
        shell("echo again >> random"),
        ("grep", json!({"pattern": "again|three|absent"})),
        ("grep", json!({"pattern": "absent"})),
        ("web_fetch", json!({"url": format!("http://{}/", site.address())})),
        read("gone"),
        read("out/x"),
        edit("out/x", "x", "y"),
        ("no_such_tool", json!({})),
    ];
    let session = turn(&scratch, calls, &["--allow-host", site.address()]);
    scratch.write("a", "by the user\n");
    turn(&scratch, [read("a"), write("b", &absolute), read("b")], &["--continue"]);
    scratch.harness(&["undo"]).ok();
    turn(&scratch, [read("b")], &["--continue"]);
    by_hand(&scratch, "rm a long random");
    let (before, log) = (state(&scratch), std::fs::read(log_of(&scratch, &session)).unwrap());

    let outcome = scratch
        .harness(&["sessions", "replay", &session])
        .says("Ran 10 calls again, and took 6 from the record");
    assert_eq!(outcome.ok(), "No result differs.\n");
    let live = scratch.harness(&["sessions", "replay", "--live", "--json"]).exits(1).json();
    assert_eq!(
        [&live["difference"]["step"], &live["difference"]["tool"]],
        [&json!(3), &json!("run_command")]
    );
    assert_has(live["difference"]["replayed"].as_str().unwrap(), "random has the sha256");
    assert_eq!(
        (state(&scratch), std::fs::read(log_of(&scratch, &session)).unwrap()),
        (before, log)
    );
    assert_eq!(
        (site.requests().len(), std::fs::read_dir(scratch.home.join("sessions")).unwrap().count()),
        (1, 1)
    );
}

#[test]
fn live_commands_run_in_the_copy() {
    let scratch = with_tools();
    let path = scratch.project.join("count").display().to_string();
    turn(
        &scratch,
        [
            (
                "run_command",
                json!({"command": "echo ran >> $FILE; cat count", "env": {"FILE": path}}),
            ),
            read("count"),
        ],
        &[],
    );
    scratch.harness(&["sessions", "replay", "--live"]).says("Ran 2 calls again").ok();
    scratch
        .harness(&["sessions", "replay", "--live", "--sandbox", "off"])
        .exits(2)
        .says("needs a jail");
    assert_eq!(scratch.text("count"), "ran\n");
}

#[test]
fn the_first_result_that_differs_is_reported() {
    let scratch = with_workspace();
    by_hand(&scratch, "echo same > a; seq 20000 > b; echo old > c");
    turn(
        &scratch,
        [read("a"), ("grep", json!({"pattern": "0", "path": "b", "max_results": 9000})), read("c")],
        &[],
    );
    by_hand(&scratch, "sed -i s/^10500$/10500x/ b; echo new > c");
    let report = scratch.harness(&["sessions", "replay"]).exits(1).says("has no snapshot").stdout;
    assert_has(&report, "turn 1, step 2: grep");
    assert_has(&report, "Replayed:\n  b:10500:10500x\n");
}

#[test]
fn it_uses_the_recorded_package_version_or_says_how_to_get_it() {
    let scratch = with_workspace();
    scratch.configure("registries = ['../registry']");
    for version in ["0.1.0", "0.2.0"] {
        scratch
            .harness(&[
                "publish",
                &versioned(&scratch, "notes", version, ""),
                "--registry",
                "../registry",
            ])
            .ok();
    }
    install(&scratch, "notes@=0.1.0").ok();
    turn(&scratch, [("version", json!({}))], &[]);
    scratch.harness(&["uninstall", "notes"]).ok();
    scratch
        .harness(&["sessions", "replay"])
        .fails("the session had notes 0.1.0")
        .says("harness install notes@=0.1.0");

    install(&scratch, &scratch.package("notes", "0.3.0", "", &Tiny::default().component())).ok();
    scratch.harness(&["sessions", "replay"]).says("Ran 1 call again").ok();
    assert_eq!(scratch.call("version", json!({})).ok(), "ok\n");
}
