//! A limited package's commands, in each kind of jail.

use std::fs;

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::json;

use super::{PRIVATE, narrow, sh, with_docs};
use crate::conversations::{assert_lacks, by_hand, shell, turn};
use crate::fixtures::{action, and_terminal, assert_has, bare_home, with_probe};
use crate::podman;

#[track_caller]
fn run(scratch: &Scratch, script: &str, flags: &[&str]) -> String {
    scratch.harness(&[&["call", "run_command", &shell(script).1.to_string()], flags].concat()).ok()
}

#[test]
fn each_jail_holds_them_to_the_paths() {
    for mode in ["namespaces", "landlock", "container"] {
        println!("In the {mode} jail:");
        let scratch = with_docs(and_terminal(bare_home()));
        let image = format!("container_image = '{}'", *podman::IMAGE);
        podman::configure(&scratch, "paths", &format!("sandbox = '{mode}'\n{image}"));
        scratch.write(".git/packed-refs", PRIVATE);
        scratch.write("docs/.env", "dummy-secret");
        narrow(&scratch, "terminal paths=docs/ paths=README.md paths=out/");

        let script = "cat docs/guide.md README.md; echo
            cat notes.txt docs/to-file docs-private/* .git/packed-refs ../beside/file
            for file in docs/new out/new README.md new notes.txt docs/to-folder/new docs/api/new; do
                (echo changed >>$file) && echo \"wrote $file\"
            done; cat docs/.env";
        let printed = run(&scratch, script, &["--dir", "../beside", "--dir", "docs/api:ro"]);
        assert_has(&printed, "guidereadme");
        assert_lacks(&printed, PRIVATE);
        assert_eq!(printed.contains("dummy-secret"), mode == "landlock");
        assert_has(&printed, "limited to README.md, docs/ and out/.");
        let written: Vec<_> = printed.lines().filter_map(|it| it.strip_prefix("wrote ")).collect();
        // Landlock cannot add a file to a folder that holds a read-only one.
        let expected = &["docs/new", "out/new", "README.md"][usize::from(mode == "landlock")..];
        assert_eq!(written, expected, "{printed}");
        assert_eq!(scratch.text("README.md"), "readmechanged\n");
        assert_eq!(scratch.text("out/new"), "changed\n");

        fs::remove_dir_all(scratch.project.join("docs")).unwrap();
        scratch.link("docs", "src");
        let printed =
            run(&scratch, "cat docs/main.rs src/main.rs; touch out/more", &["--read-only"]);
        assert_lacks(printed, PRIVATE);
        assert!(!scratch.project.join("out/more").exists());
    }
}

#[test]
fn they_share_no_temp_folder_or_home_with_other_commands_and_follow_a_replaced_file() {
    for mode in ["namespaces", "landlock"] {
        let scratch = with_docs(and_terminal(with_probe("[capabilities]\nprocess = true")));
        narrow(&scratch, "terminal paths=docs/ paths=README.md");
        let unlimited = |script| ("probe", action("process.run", script, ""));
        let calls = [
            shell("echo own >$TMPDIR/own; cat README.md"),
            unlimited("cp notes.txt $TMPDIR; cp notes.txt ~; echo new >next; mv next README.md"),
            shell("cat $TMPDIR/* ~/notes.txt README.md; echo made >docs/made"),
        ];
        let steps = calls.map(|(tool, arguments)| Response::call(tool, arguments));
        let model = ModelServer::scripted(steps.into_iter().chain([Response::answer("Done.")]));
        scratch.run(&model, &["--sandbox", mode]).ok();
        let last = model.last_request().results().remove(2);
        assert_lacks(&last, PRIVATE);
        assert_has(&last, "\nown\n");
        assert_has(&last, "\nnew\n");

        assert_eq!(scratch.text("docs/made"), "made\n");
        sh(&scratch, "undo").ok();
        assert!(!scratch.project.join("docs/made").exists());
    }
}

#[test]
fn a_path_opens_nothing_that_any_other_command_is_kept_from() {
    let scratch = with_docs(and_terminal(bare_home()));
    by_hand(&scratch, "git init -q; git config core.hooksPath hooks");
    let guarded = ["hooks/pre-commit", ".git/hooks/pre-push", "harness.toml", ".env"];
    guarded.iter().for_each(|path| _ = scratch.write(path, "# before\n"));
    narrow(&scratch, &format!("terminal paths=docs paths={}", guarded.join(" paths=")));
    let script = format!("for file in {} docs/new; do echo after >$file; done", guarded.join(" "));
    turn(&scratch, [shell(&script)], &[]);
    assert_eq!(scratch.text("docs/new"), "after\n");
    guarded.iter().for_each(|path| assert_eq!(scratch.text(path), "# before\n", "{path}"));
}

#[test]
fn with_no_jail_they_are_refused_and_so_is_a_working_folder_outside() {
    let scratch = with_docs(and_terminal(bare_home()));
    narrow(&scratch, "terminal paths=docs/");
    scratch
        .call("run_command", json!({"command": "true", "workdir": "src"}))
        .fails("src is outside the granted paths");
    scratch.configure("sandbox = 'off'");
    scratch
        .call("run_command", json!({"command": "touch ran"}))
        .fails("nothing can hold a command to the granted paths")
        .says("`harness grants reset terminal`");
    assert!(!scratch.project.join("ran").exists());
}
