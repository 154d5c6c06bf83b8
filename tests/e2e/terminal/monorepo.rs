//! A session that starts in a subfolder of a repository, and folders that are granted later.

use std::path::PathBuf;

use harness_test_support::{Outcome, Terminal};
use serde_json::json;

use super::git::make_repository;
use super::{Jailed, LANDLOCK, NAMESPACES, SECRET, failed, passed, script, shell};
use crate::chat::READY;
use crate::conversations::{against, assert_lacks, read, said, write};
use crate::fixtures::{action, assert_has, with_probe};
use crate::protocols::Editor;

/// Returns a project in `packages/app`, and the root of its repository.
pub(super) fn monorepo(mode: &'static str) -> (Jailed, PathBuf) {
    let mut jail = Jailed::with_file_tools(mode);
    for file in ["package.json", "packages/app/main.js", "packages/lib/src/lib.js"] {
        jail.write(file, format!("in {file}\n"));
    }
    make_repository(&jail);
    let root = jail.project.clone();
    jail.scratch.project = root.join("packages/app");
    (jail, root)
}

#[test]
fn the_repository_is_readable_and_git_works_but_nothing_more_is_open() {
    for mode in [NAMESPACES, LANDLOCK] {
        let (jail, root) = monorepo(mode);
        for file in ["../../.env", "../lib/tls.key", "../../../outside"] {
            jail.write(file, SECRET);
        }
        let [by_tool, hidden, unasked, committed, unseen, refused] = jail.session([
            read("../../package.json"),
            read("../../.env"),
            write("../lib/src/new.js", "new"),
            shell("cat ../lib/src/lib.js && echo 2 >main.js && git add -A && git commit -qm 2"),
            shell(&format!("grep -rs {SECRET} ../../..")),
            shell("echo x >../../made; echo x >../lib/src/lib.js; true"),
        ]);
        assert_has(by_tool, "in package.json");
        assert_has(hidden, "is hidden");
        let nobody =
            format!("Nobody was asked. The user can allow it with --dir {}", root.display());
        assert_has(unasked, &format!("{nobody}/packages/lib."));
        assert_has(passed(committed), "in packages/lib/src/lib.js");
        failed(unseen);
        assert_has(refused, &format!("{nobody}."));
        assert_eq!(jail.outside("git show --format= --name-only"), "packages/app/main.js\n");
        assert_eq!(jail.outside("git status --porcelain"), "?? .env\n?? packages/lib/tls.key\n");
    }
}

#[test]
fn its_git_folder_is_guarded_and_read_only_holds() {
    let (jail, root) = monorepo(NAMESPACES);
    let before = jail.snapshot(&root);
    jail.sh("echo x >../../.git/hooks/pre-commit; git config core.pager planted");
    assert_lacks(jail.is_refused("mv ../../.git ../../old"), "Nobody was asked");
    failed(jail.sh_with("git commit --allow-empty -m no", &["--read-only"]));
    let explicit = jail.sh_with("git commit --allow-empty -m no", &["--dir", "../..:ro"]);
    assert_lacks(failed(explicit), "Nobody was asked");
    assert_eq!(jail.snapshot(&root), before);
}

#[test]
fn a_subfolder_of_a_worktree_or_a_submodule_can_commit() {
    let (mut jail, root) = monorepo(NAMESPACES);
    jail.outside(
        "cd ../..; git worktree add -q ../tree; git clone -q . ../source
        git -c protocol.file.allow=always submodule add -q ../source inner",
    );
    for top in [jail.root.join("tree"), root.join("inner")] {
        jail.scratch.project = top.join("packages/app");
        jail.passes("cat ../../package.json && echo 2 >main.js && git commit -qam second");
        assert_eq!(jail.outside("git log -1 --format=%s"), "second\n");
        let hook = "\"$(git rev-parse --git-path hooks)/pre-commit\"";
        jail.sh(&format!("echo x >{hook}"));
        jail.outside(&format!("test ! -e {hook}"));
        jail.is_refused(&format!("cat {}/package.json", root.display()));
    }
}

#[test]
fn a_named_folder_and_a_repository_at_the_home_grant_nothing() {
    let (jail, root) = monorepo(NAMESPACES);
    let [call, arguments] = ["read_file", r#"{"path": "../../package.json"}"#];
    let assert_shut = |flags: &[&str], home: &PathBuf| {
        let mut reading = jail.command(&[&["call", call, arguments], flags].concat());
        Outcome::of(reading.env("HOME", home)).fails("outside the granted folders");
        let mut command = jail.shell_command("cat ../../package.json || git status", flags);
        failed(Outcome::of(command.env("HOME", home)).ok());
    };
    assert_shut(&["--folder", "."], &jail.root);
    assert_shut(&[], &root);
    assert_shut(&[], &root.join("packages"));
    jail.configure(&format!("folder = '{}'", jail.project.display()));
    assert_shut(&[], &jail.root);
}

#[test]
fn a_package_that_mounts_the_granted_folders_does_not_get_it() {
    let mut scratch = with_probe("[capabilities]\nfiles = 'read'\nmount = 'read'");
    for file in [".git/HEAD", "app/main.js"] {
        scratch.write(file, "");
    }
    let file = scratch.write("package.json", "at the root").display().to_string();
    scratch.project.push("app");
    assert_has(scratch.call("peek", action("files.read", &file, "")).ok(), "at the root");
    scratch.call("peek", action("wasi.read", "/workspace/main.js", "")).ok();
    scratch.call("peek", action("wasi.read", &file, "")).exits(1);
}

#[test]
fn a_file_tool_asks_for_the_one_folder_that_it_needs() {
    let (jail, root) = monorepo(NAMESPACES);
    let mut editor = Editor::open(&jail);
    let (question, result) = editor.answers(write("../lib/src/no.js", "no"), "reject_once");
    assert_has(question, &format!("to change files in {}/packages/lib?", root.display()));
    assert_has(result, "The user said no");
    editor.answers(write("../lib/src/once.js", "once"), "allow_once");
    editor.answers(write("../lib/src/always.js", "always"), "allow_in_project");
    passed(editor.unasked(shell("touch ../lib/by-command")));
    assert_has(editor.unasked(write("../../harness.toml", "")), "protected");
    editor.answers(write("../../no.json", "no"), "reject_once");
    editor.close();
    let made =
        "?? packages/lib/by-command\n?? packages/lib/src/always.js\n?? packages/lib/src/once.js\n";
    assert_eq!(jail.outside("git status --porcelain"), made);

    jail.passes("touch ../lib/later");
    failed(jail.sh_with("touch ../lib/later", &["--dir", "../lib:ro"]));
    jail.outside("rm -r ../lib; ln -s ../.. ../lib");
    let swapped = Outcome::of(&mut jail.shell_command("touch ../lib/outside", &[]));
    failed(swapped.says("is skipped, as that is gone or has become a link").ok());
}

#[test]
fn a_command_that_meets_the_read_only_repository_asks_once_and_then_works() {
    let (jail, root) = monorepo(NAMESPACES);
    jail.write("../../package.json", r#"{"name": "all", "workspaces": ["packages/*"]}"#);
    jail.write("package.json", r#"{"name": "app", "version": "1.0.0"}"#);
    jail.write("../../.env", SECRET);
    let install = || shell("npm install --offline --no-audit --no-update-notifier 2>&1 | tail -20");
    let mut editor = Editor::open(&jail);
    let (question, result) = editor.answers(install(), "allow_always");
    assert_has(question, &format!("Allow commands to change files in {}?", root.display()));
    assert_has(result, "run the command again");
    assert_lacks(editor.unasked(install()), "should be checked");
    assert!(root.join("package-lock.json").exists());
    failed(editor.unasked(shell(&format!("grep -r {SECRET} ../.."))));
    editor.unasked(shell("echo \"sandbox = 'off'\" >../../harness.toml"));
    editor.close();
    let later = Outcome::of(&mut jail.shell_command("touch ../../later", &["--trust"]));
    failed(later.says("a tool or a command may have written it").ok());

    let mut editor = Editor::open(&jail);
    editor.answers(shell("touch ../../later"), "reject_once");
    assert_has(editor.unasked(shell("touch ../../later")), "The user said no");
    editor.close();
}

#[test]
fn add_dir_grants_a_folder_without_a_restart() {
    let jail = Jailed::with_file_tools(NAMESPACES);
    for file in ["../my docs/a.txt", "../out/.env", "../other/a.txt"] {
        jail.write(file, if file.contains("docs") { "a manual" } else { SECRET });
    }
    let mut editor = Editor::open(&jail);
    editor.unasked(("start_process", json!({"command": "read a; cat '../my docs/a.txt'"})));
    for (typed, cause) in [
        ("", "no folder"),
        ("nowhere", "cannot be opened"),
        (".", "project"),
        ("../home", "own state"),
    ] {
        assert_has(editor.say(&format!("/add-dir {typed}"), "").1["error"].to_string(), cause);
    }
    editor.say("/add-dir \"~/my docs\":ro", "");
    editor.say("/add-dir ../out", "");
    assert_has(editor.unasked(read("../my docs/a.txt")), "a manual");
    assert_has(said(&editor.model.last_request()), "my docs' (read-only)");
    assert_has(editor.unasked(write("../my docs/b.txt", "")), "granted read-only");
    passed(editor.unasked(shell("cat '../my docs/a.txt' && touch ../out/made")));
    let script = format!("touch '../my docs/b' || grep -r {SECRET} ../out ../other");
    failed(editor.unasked(shell(&script)));
    let typed = editor.unasked(("write_input", json!({"id": "p1", "input": "\n"})));
    let rest = editor.unasked(super::first_output("p1"));
    assert_has(typed + &rest, "No such file");
    editor.close();
}

#[test]
fn add_dir_works_in_the_terminal_and_the_dir_setting_does_the_same() {
    let jail = Jailed::with_file_tools(NAMESPACES);
    jail.write("../docs/a.txt", "a manual");
    let server = script([read("../docs/a.txt")]);
    let mut terminal = Terminal::start(&mut against(&jail, &server, &[]), (120, 40));
    terminal.shows(READY).send("/add-dir ../docs:ro").shows("(read-only) until");
    terminal.send("Read it.").shows("Done.").send("/exit");
    assert_eq!(terminal.end(), Some(0));
    assert_has(&server.last_request().results()[0], "a manual");

    jail.write("harness.toml", "dir = ['../docs:ro', 'gone']");
    jail.call("read_file", json!({"path": "../docs/a.txt"})).fails("not trusted");
    let trusted =
        Outcome::of(&mut jail.shell_command("cat ../docs/a.txt >../docs/b", &["--trust"]));
    assert_has(trusted.says("\"gone\", which is no folder").ok(), "Read-only file system");

    jail.configure("dir = ['out/']");
    jail.link("out", "../docs");
    failed(
        Outcome::of(&mut jail.shell_command("touch ../docs/b", &[])).says("through a symlink").ok(),
    );
}
