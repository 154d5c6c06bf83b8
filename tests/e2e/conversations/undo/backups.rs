//! Ignored and large files, what undo cannot cover, and a full disk.

use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};

use super::pad;
use crate::conversations::{assert_lacks, by_hand, shell, state, turn, with_tools, write};
use crate::fixtures::assert_has;

pub fn one_command(script: &str) -> ModelServer {
    ModelServer::scripted([Response::calls([shell(script)]), Response::answer("Done.")])
}

/// Runs `script` with the snapshots on a file system of their own, which only it sees. There,
/// `harness` is the program and `run` is a turn against `server`.
fn with_own_disk(scratch: &Scratch, size: &str, server: &ModelServer, script: &str) -> Outcome {
    let run = scratch.run_command(server, &[]);
    let script = format!(
        r#"harness() {{ "$0" "$@"; }}; run() {{ harness run "Do the task."; }}
        disk=$HARNESS_HOME/snapshots; mkdir -p $disk; mount -t tmpfs -o size={size} tmpfs $disk
        {script}"#
    );
    let mut command = Command::new("unshare");
    command.args(["-Urm", "sh", "-ec", &script]).arg(run.get_program()).env_clear();
    command.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Outcome::of(command.current_dir(&scratch.project))
}

#[test]
fn what_git_clean_removes_comes_back_and_what_cannot_is_named_when_the_turn_ends() {
    let scratch = with_tools();
    by_hand(
        &scratch,
        "git init -q; printf '%s\n' data/ dev.db large node_modules/ .env .venv/ cache/ > .gitignore; git add .
        mkdir -p data/deep node_modules/a .venv cache; echo rows > data/deep/x.csv; echo tables > dev.db
        head -c 9437184 /dev/urandom > large; echo dummy-secret | tee .env data/tls.key
        echo rebuilt | tee node_modules/a/index.js .venv/pyvenv.cfg cache/CACHEDIR.TAG",
    );
    let mut before = state(&scratch);
    let run = scratch.run(&one_command("git clean -fdx"), &["--sandbox", "off", "--json"]).exits(0);
    let notices = run.events_of("notice");
    let notice = notices.last().unwrap()["message"].as_str().unwrap();
    assert_has(notice, "Undo cannot bring back what this turn removed or overwrote: .env (hidden");
    let lost = [".env", "data/tls.key", "node_modules", ".venv", "cache"];
    lost.iter().for_each(|path| assert_has(notice, &format!(" {path} (")));
    ["dev.db", "large", "x.csv"].iter().for_each(|path| assert_lacks(notice, path));
    assert_eq!(
        by_hand(&scratch, "grep -rlE 'dummy-secret|^rebuilt' ../home/snapshots || true"),
        ""
    );

    scratch.harness(&["undo"]).says("node_modules (can be rebuilt, and the turn removed").ok();
    before.retain(|path, _| !lost.iter().any(|it| path.starts_with(it)));
    assert_eq!(state(&scratch), before);
}

#[test]
fn a_file_is_covered_whatever_size_it_had_before_or_after_and_the_patch_has_no_backup() {
    let scratch = with_tools();
    scratch.configure("max_snapshot_file_mib = 1");
    pad(&scratch);
    by_hand(
        &scratch,
        "echo out/ > .gitignore; mkdir out; echo 0 | tee grows out/x; seq 300000 | tee shrinks db >/dev/null",
    );
    let before = state(&scratch);
    let script = "seq 300000 | tee -a grows new >/dev/null; echo 1 | tee shrinks out/x out/y plain; echo 1 | dd of=db conv=notrunc";
    turn(&scratch, [shell(script), write("out/z", "1"), shell("echo 2 >> db")], &[]);
    let after = state(&scratch);
    let patched_files = || {
        let patch = scratch.harness(&["sessions", "export", "--format", "patch"]).ok();
        patch.lines().filter(|it| it.starts_with("diff ")).collect::<String>()
    };
    assert_eq!(patched_files(), "diff --git a/plain b/plain");

    assert_lacks(scratch.harness(&["undo"]).exits(0).stderr, "warning");
    assert_eq!((state(&scratch), patched_files()), (before, String::new()));
    scratch.harness(&["redo"]).ok();
    assert_eq!((state(&scratch), patched_files()), (after, "diff --git a/plain b/plain".into()));
    scratch.harness(&["sessions", "replay"]).ok();
}

#[test]
fn past_the_budget_a_file_is_linked_and_content_that_was_written_in_place_is_never_restored() {
    let scratch = with_tools();
    scratch.configure("max_snapshot_mib = 1\nmax_snapshot_file_mib = 1");
    by_hand(
        &scratch,
        "for name in removed moved written; do yes $name | head -c 2000000 > $name; done",
    );
    let before = state(&scratch);
    let script = "rm removed; mv moved elsewhere; echo x | dd of=written conv=notrunc";
    let run = scratch.run(&one_command(script), &[]).exits(0);
    let undo = scratch.harness(&["undo"]).exits(0);
    let mut after = state(&scratch);
    if !can_reflink(&scratch) {
        let lost = "written (past max_snapshot_mib, so it was only hard-linked, and then written in place)";
        run.says(&format!("overwrote: {lost}."));
        undo.says(lost);
        assert!(scratch.text("written").starts_with("x\n"));
        after.extend(before.clone().into_iter().filter(|(path, _)| path == "written"));
    }
    assert_eq!(after, before);
    scratch.harness(&["redo"]).ok();
    assert_eq!(by_hand(&scratch, "ls"), "elsewhere\nwritten\n");
}

#[test]
fn where_no_link_can_be_made_the_budget_decides_and_the_turn_says_so() {
    let scratch = with_tools();
    scratch.configure("max_snapshot_mib = 1\nmax_snapshot_file_mib = 1");
    by_hand(&scratch, "seq 300000 > large; echo 0 > grows; git init -q; git add grows");
    let server = one_command("mv large grows; rm -rf .git/objects/*");
    let outcome = with_own_disk(&scratch, "8m", &server, "run; harness undo; git fsck")
        .says("Raise max_snapshot_mib")
        .says("overwrote: large (past max_snapshot_mib, and the turn removed or moved it).")
        .says("so that is now grows.before-undo");
    outcome.says("Restored 1 of git's object files").ok();
    assert_eq!(by_hand(&scratch, "cat grows; tail -1 grows.before-undo"), "0\n300000\n");
}

#[test]
fn a_full_disk_under_the_snapshots_stops_the_turn_before_the_write() {
    let scratch = with_tools();
    by_hand(
        &scratch,
        "for n in 0 1 2 3 4 5 6 7 8 9; do head -c 100000 /dev/urandom > file$n; done",
    );
    let before = state(&scratch);
    let server = ModelServer::reacting(|request| match request.results().len() {
        0 => Response::calls([shell("rm file*")]),
        _ => Response::answer("Done."),
    });
    let script = r#"run && exit 9; ls; mount -o remount,size=8m $disk; run; harness undo"#;
    let outcome = with_own_disk(&scratch, "300k", &server, script)
        .says("home/snapshots: No space left on device")
        .says("harness sessions prune");
    assert_has(outcome.ok(), "file8\nfile9\nDone.\nrestored  file0\n");
    assert_eq!((state(&scratch), server.requests().len()), (before, 3));
}

#[test]
fn a_disk_that_fills_up_during_a_turn_stops_it_and_loses_nothing() {
    let scratch = with_tools();
    by_hand(&scratch, "echo 0 | tee a b c");
    let calls = [shell("rm a; head -c 900000 /dev/urandom > b"), shell("rm c")];
    let server = ModelServer::scripted([Response::calls(calls)]);
    with_own_disk(&scratch, "300k", &server, "run && exit 9; cat c; harness undo")
        .says("No space left on device")
        .ok();
    assert_eq!(by_hand(&scratch, "cat a b c; wc -c < b.before-undo"), "0\n0\n0\n900000\n");
}

#[test]
fn it_stops_at_a_turn_that_it_cannot_undo_and_says_when_it_passes_over_one() {
    let scratch = with_tools();
    by_hand(
        &scratch,
        "echo node_modules/ > .gitignore; mkdir -p node_modules/a; echo 0 > node_modules/a/x",
    );
    turn(&scratch, [write("earlier", "")], &[]);
    turn(&scratch, [shell("ls")], &[]);
    turn(&scratch, [shell("echo 1 > node_modules/a/x")], &[]);
    turn(&scratch, [shell("mkdir node_modules/b")], &[]);
    for _ in 0..2 {
        scratch
            .harness(&["undo"])
            .fails("nothing is undone")
            .says("Not covered: node_modules (can be rebuilt)")
            .says("With --partly");
        assert_eq!(scratch.harness(&["undo", "--partly"]).ok(), "");
    }
    let undo =
        scratch.harness(&["undo"]).says("The turn after it, \"Do the task.\", changed nothing");
    assert_eq!(undo.ok(), "removed  earlier\n");
}

#[test]
fn a_turn_that_changes_only_an_ignored_folder_is_the_one_that_is_undone() {
    let scratch = with_tools();
    by_hand(&scratch, "echo out/ > .gitignore; mkdir -p out/deep; echo 0 > out/deep/x");
    turn(&scratch, [write("earlier", "")], &[]);
    turn(&scratch, [shell("echo 1 > out/deep/x")], &[]);
    assert_eq!(scratch.harness(&["undo"]).ok(), "restored  out/deep/x\n");
    assert_eq!(by_hand(&scratch, "cat earlier out/deep/x"), "0\n");
}

fn can_reflink(scratch: &Scratch) -> bool {
    !by_hand(scratch, "echo x > ../x; cp --reflink=always ../x ../y && echo yes || true").is_empty()
}

#[test]
fn the_last_bytes_of_a_linked_file_are_never_out_of_reach() {
    let scratch = with_tools();
    scratch.configure("max_snapshot_mib = 1\nmax_snapshot_file_mib = 1");
    by_hand(&scratch, "seq 300000 | tee moved touched > ../original");
    turn(&scratch, [shell("mv moved new; echo x >> new; touch touched made; rm touched")], &[]);
    let undo = scratch.harness(&["undo"]).exits(0);
    if can_reflink(&scratch) {
        by_hand(&scratch, "cmp moved ../original; cmp touched ../original");
        return;
    }
    undo.says("new (moved here, and undo has no other copy")
        .says("its last bytes, which may differ");
    assert_eq!(by_hand(&scratch, "ls; tail -2 new"), "new\n300000\nx\n");
    scratch.harness(&["sessions", "recover", "-o", "../out"]).ok();
    by_hand(&scratch, "cmp ../out/unverified-from-turn-1/touched ../original");
}

#[test]
fn what_a_turn_could_only_link_is_copied_by_the_next_snapshot_and_no_more_after_that() {
    let scratch = with_tools();
    scratch.configure("max_snapshot_mib = 3\nmax_snapshot_file_mib = 1");
    by_hand(&scratch, "seq 300000 > db");
    let fill = "for n in 1 2 3; do yes $n | head -c 2000000 > rows$n; done";
    turn(&scratch, [shell("echo a >> db"), shell("echo b >> db"), shell(fill)], &[]);
    let before = state(&scratch);
    turn(&scratch, [shell("echo x | dd of=db conv=notrunc")], &[]);
    assert_eq!(scratch.harness(&["undo"]).ok(), "restored  db\n");
    assert_eq!(state(&scratch), before);

    turn(&scratch, [shell("true")], &[]);
    let count = || by_hand(&scratch, "find ../home/snapshots/objects -size +1M | wc -l");
    let copies = count();
    turn(&scratch, [shell("true")], &[]);
    assert_eq!(count(), copies);
}

#[test]
fn a_target_folder_of_no_build_is_covered_and_a_removed_cache_gets_no_notice() {
    let scratch = with_tools();
    by_hand(
        &scratch,
        "printf '%s\n' data/ __pycache__/ > .gitignore; mkdir -p data/target __pycache__; echo labels > data/target/y",
    );
    let run = scratch.run(&one_command("rm -r data/target/y __pycache__"), &[]).exits(0);
    assert_lacks(run.stderr, "Undo cannot bring back");
    assert_eq!(scratch.harness(&["undo"]).ok(), "restored  data/target/y\n");
}
