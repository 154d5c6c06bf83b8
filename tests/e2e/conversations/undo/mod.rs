//! `harness undo` and `harness redo`.

mod backups;
mod git;
mod property;
mod users_changes;

use std::process::Command;
use std::sync::{Mutex, mpsc};

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use super::{
    answering, assert_lacks, by_hand, edit, read, said, shell, state, turn, with_tools, write,
};
use crate::fixtures::{assert_has, spawn, with_workspace};

const START: &str = r#"mkdir -p src/deep empty was-folder moved/inner; echo one > src/a; echo two > src/deep/b; echo x > was-file
    echo x > was-folder/x; echo x > moved/inner/x; printf '\0\377' > binary; echo secret > private; chmod 600 private
    echo run > script; ln -s src/a link; echo x > "$(printf 'odd\nname\351')""#;
const UPHEAVAL: &str = r#"rm -r src/deep empty was-file was-folder link private odd*; mkdir -p was-file/in new/empty; echo y > was-folder
    echo y > was-file/in/y; printf '\0\376' > binary; chmod 755 script; ln -s /nowhere link; mv moved elsewhere
    mkdir locked; echo y > locked/y; chmod 555 locked"#;

/// With this many files the project is watched, and no longer looked through after each call.
fn pad(scratch: &Scratch) {
    (0..400).for_each(|file| _ = scratch.write(&format!("padding/{}/{file}", file % 20), ""));
}

enum Step {
    Agent((&'static str, Value)),
    /// A script that the user runs while the model thinks.
    User(&'static str),
}

/// Runs a turn of these steps with `--json`.
#[track_caller]
fn interleaved<const COUNT: usize>(scratch: &Scratch, steps: [Step; COUNT]) -> Outcome {
    let steps = Mutex::new(steps.into_iter());
    let (project, home) = (scratch.project.clone(), scratch.root.clone());
    let server = ModelServer::reacting(move |_| {
        for step in steps.lock().unwrap().by_ref() {
            let script = match step {
                Step::Agent(call) => return Response::calls([call]),
                Step::User(script) => script,
            };
            let mut command = Command::new("sh");
            Outcome::of(command.args(["-ec", script]).current_dir(&project).env("HOME", &home))
                .ok();
        }
        Response::answer("Done.")
    });
    scratch.run(&server, &["--json"]).exits(0)
}

#[test]
fn a_turns_changes_by_tools_and_commands_are_taken_back_and_made_again() {
    for (is_large, git) in [
        (false, "true"),
        (
            true,
            "git init -q; git add src; git -c user.name=a -c user.email=a@example.com commit -qm a; git add script",
        ),
    ] {
        let scratch = with_tools();
        by_hand(&scratch, &format!("{START}\n{git}"));
        if is_large {
            pad(&scratch);
        }
        let before = state(&scratch);
        let later = "echo more >> elsewhere/inner/x; mkdir moved; echo z > moved/z; rm -r new; mkdir -p new/again; echo z > new/again/z";
        turn(
            &scratch,
            [
                edit("src/a", "one", "1"),
                shell("true"),
                shell(UPHEAVAL),
                shell(later),
                shell("echo zz > new/again/z"),
                write("made/by/tool", ""),
            ],
            &[],
        );
        let after = state(&scratch);
        assert_eq!(scratch.text("new/again/z"), "zz\n");

        assert_has(scratch.harness(&["undo"]).says("Undid turn 1").ok(), "restored  src/a\n");
        assert_eq!(state(&scratch), before);
        scratch.harness(&["undo"]).fails("nothing to undo");
        scratch.harness(&["redo"]).says("Redid turn 1").ok();
        assert_eq!(state(&scratch), after);
        scratch.harness(&["redo"]).fails("nothing to redo");
        scratch.harness(&["undo"]).ok();
    }
}

#[test]
fn it_goes_back_turn_by_turn_across_sessions_and_the_model_is_told() {
    let scratch = with_workspace();
    scratch.write("a", "0");
    let first = turn(&scratch, [edit("a", "0", "1")], &[]);
    turn(&scratch, [edit("a", "1", "2")], &[]);
    scratch.write("mine", "between turns");
    turn(&scratch, [edit("a", "2", "3")], &["--session", &first]);
    turn(&scratch, [read("a"), edit("a", "no match", "")], &[]);
    for (command, expected) in
        [("undo", "2"), ("undo", "1"), ("undo", "0"), ("redo", "1"), ("redo", "2"), ("undo", "1")]
    {
        scratch.harness(&[command]).ok();
        assert_eq!(scratch.text("a"), expected);
    }
    assert_eq!(scratch.text("mine"), "between turns");

    let server = answering();
    scratch.run(&server, &["--session", &first]).ok();
    assert_has(
        said(&server.last_request()),
        "The user took back an earlier turn's changes to these files, so read them again before you rely on them: a",
    );
    turn(&scratch, [write("b", "")], &[]);
    scratch.harness(&["redo"]).fails("nothing to redo");
}

#[test]
fn what_changed_since_is_never_overwritten() {
    let scratch = with_tools();
    by_hand(
        &scratch,
        "echo 0 > a; echo 0 > b; echo 0 > gone; echo 0 > f; mkdir d ../outside; echo 0 > d/x",
    );
    turn(
        &scratch,
        [shell(
            "echo 1 > a; echo 1 > b; rm gone d/x f; mkdir -p f/deep; mkdir new; echo 1 > new/made",
        )],
        &[],
    );
    by_hand(
        &scratch,
        "echo mine > a; echo mine > gone; echo mine > new/mine; touch f/deep/mine; rmdir d; ln -s ../outside d",
    );
    let before = state(&scratch);
    scratch
        .harness(&["undo"])
        .fails("would overwrite what has changed since that turn: a, d/x, f, gone")
        .says("--partly");
    assert_eq!(state(&scratch), before);

    let undone = scratch.harness(&["undo", "--partly", "--json"]).exits(0).json();
    assert_eq!(
        undone["changed"],
        json!([{"path": "b", "note": "restored"}, {"path": "new/made", "note": "removed"}])
    );
    assert_eq!(by_hand(&scratch, "cat a b gone new/*; ls ../outside"), "mine\n0\nmine\nmine\n");
    scratch.write("b", "mine");
    scratch.harness(&["redo"]).fails("changed since the undo: b");
}

#[test]
fn what_is_out_of_scope_stays_and_is_named() {
    let scratch = with_tools();
    by_hand(
        &scratch,
        "touch Cargo.toml; echo target/ > .gitignore; mkdir -p target/deep ../other; echo 0 > target/kept; echo dummy-secret > .env",
    );
    let other = scratch.root.join("other/x").display().to_string();
    let calls = [
        write("target/deep/made", ""),
        write(&other, ""),
        shell("echo 1 > new.pem; rm .gitignore; echo 1 > plain"),
    ];
    turn(&scratch, calls, &["--dir", "../other"]);

    let outcome = scratch.harness(&["undo"]).exits(0);
    assert_eq!(outcome.stdout, "restored  .gitignore\nremoved   plain\n");
    for line in
        ["target/deep/made (can be rebuilt)", "new.pem (hidden)", "other/x (outside the project)"]
    {
        assert_has(&outcome.stderr, line);
    }
    assert_eq!(
        by_hand(
            &scratch,
            "cat target/kept new.pem; grep -rl dummy-secret ../home/snapshots || true"
        ),
        "0\n1\n"
    );
}

#[test]
fn small_files_past_the_budget_are_covered_too() {
    let scratch = with_workspace();
    scratch.configure("max_snapshot_mib = 1");
    ["a", "b", "c"].iter().for_each(|name| {
        _ = scratch.write(name, format!("start {name}\n{}", "x\n".repeat(200_000)))
    });
    let before = state(&scratch);
    turn(&scratch, [edit("a", "start", "changed"), edit("c", "start", "changed")], &[]);
    assert_eq!(scratch.harness(&["undo"]).ok(), "restored  a\nrestored  c\n");
    assert_eq!(state(&scratch), before);
}

#[test]
fn a_turn_that_only_reads_takes_no_snapshot() {
    let scratch = with_tools();
    scratch.write("a", "");
    turn(&scratch, [read("a"), ("grep", json!({"pattern": "x"}))], &[]);
    turn(&scratch, [shell("ls")], &["--read-only"]);
    assert!(!scratch.home.join("snapshots").exists());
}

#[test]
fn a_background_process_is_covered_until_the_turn_ends_and_a_running_turn_is_not_undone() {
    let (scratch, (asked, is_asked), (go_on, may_go_on)) =
        (with_tools(), mpsc::channel(), mpsc::channel());
    pad(&scratch);
    let (before, may_go_on) = (state(&scratch), Mutex::new(may_go_on));
    let server = ModelServer::reacting(move |request| match request.number {
        0 => Response::call(
            "start_process",
            json!({"command": "until [ -e go ]; do sleep 0.02; done; echo late > padding/3/late; sleep 300"}),
        ),
        _ => {
            asked.send(()).unwrap();
            may_go_on.lock().unwrap().recv().map(|()| Response::answer("Done.")).unwrap()
        }
    });
    let mut child = spawn(&mut scratch.run_command(&server, &[]));
    is_asked.recv().unwrap();
    scratch.harness(&["undo"]).fails("is open in another process");
    by_hand(&scratch, "touch go; until [ -s padding/3/late ]; do sleep 0.02; done");
    go_on.send(()).unwrap();
    assert!(child.wait().unwrap().success());
    assert_lacks(scratch.harness(&["undo"]).exits(0).stderr, "warning");
    assert_eq!(state(&scratch), before);
}

#[test]
fn a_damaged_copy_is_found_before_anything_is_changed() {
    let scratch = with_workspace();
    by_hand(&scratch, "echo first > a; echo second > b");
    turn(&scratch, [edit("a", "first", "1"), edit("b", "second", "2")], &[]);
    by_hand(&scratch, "echo rubbish > $(grep -rl second ../home/snapshots/objects)");
    scratch.harness(&["undo"]).fails("is damaged");
    assert_eq!(scratch.text("a"), "1\n");
}

#[test]
fn a_file_that_came_from_an_uncovered_place_is_not_removed() {
    let scratch = with_tools();
    by_hand(
        &scratch,
        "touch pom.xml; echo target/ > .gitignore; mkdir target; echo only > target/x; git init -q inner; echo kept > inner/y",
    );
    turn(
        &scratch,
        [shell("mv target/x x; rmdir target; mv inner moved")],
        &["--sandbox", "landlock"],
    );
    let outcome = scratch
        .harness(&["undo"])
        .says("x (moved here from a place that is not covered")
        .says("target (can be rebuilt, and the turn removed or moved it)");
    assert_eq!(
        outcome.says("moved/.git (a repository that the turn made or moved here stays)").ok(),
        "restored  inner/y\nremoved   moved/y\n"
    );
    assert_eq!(scratch.text("x"), "only\n");
}

#[test]
fn a_flood_of_new_files_or_a_lock_on_the_project_costs_no_kept_file_its_cover() {
    let scratch = with_tools();
    scratch.configure("max_snapshot_mib = 1");
    scratch.write("a", "0");
    let calls = [
        shell("touch $(seq -f new%g 600)"),
        ("start_process", json!({"command": "flock . sleep 300"})),
        shell("echo 1 > a"),
    ];
    let server = ModelServer::scripted([Response::calls(calls), Response::answer("Done.")]);
    let turn = scratch.run(&server, &[]).says("Raise max_snapshot_mib").exits(0);
    let undo = scratch.harness(&["undo"]).exits(0);
    assert_eq!(scratch.text("a"), "0", "{}\n{}{}", turn.stderr, undo.stdout, undo.stderr);
}

#[test]
fn if_no_copy_can_be_made_the_turn_stops_and_says_why() {
    let scratch = with_workspace();
    scratch.write("../home/snapshots", "");
    let server =
        ModelServer::scripted([Response::calls([write("a", "made")]), Response::answer("Done.")]);
    scratch.run(&server, &[]).fails("undo cannot keep copies").says("snapshots");
    assert!(!scratch.project.join("a").exists());
}
