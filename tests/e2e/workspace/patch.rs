use std::process::Command;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use super::{mode, set_mode};
use crate::fixtures::{assert_has, with_workspace};

fn apply(scratch: &Scratch, patch: &str) -> Outcome {
    scratch.call("apply_patch", json!({"patch": patch}))
}

#[test]
fn a_patch_with_wrong_numbers_changes_creates_and_deletes() {
    let scratch = with_workspace();
    scratch.write("src/a.py", "def f():\r\n    return 1\r\n\r\ndef g():\r\n    return 2\r\n");
    scratch.write("old.txt", "gone\n");
    let patch = "Here is the fix:\n```diff\n--- a/src/a.py\n+++ b/src/a.py\n@@ -70,9 +70,1 @@\n def g():\n-    return 2\n+    return 3\n\n\
                 --- /dev/null\n+++ b/new/b.txt\n@@ -0,0 +1,5 @@\n+made\n--- a/old.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n```\n";
    let report = apply(&scratch, patch).ok();
    ["Patched src/a.py.", "Created new/b.txt.", "Deleted old.txt."]
        .into_iter()
        .for_each(|line| assert_has(&report, line));
    assert_eq!(
        scratch.text("src/a.py"),
        "def f():\r\n    return 1\r\n\r\ndef g():\r\n    return 3\r\n"
    );
    assert_eq!(
        (scratch.text("new/b.txt").as_str(), scratch.project.join("old.txt").exists()),
        ("made\n", false)
    );
}

#[test]
fn one_bad_part_leaves_every_file_as_it_was() {
    let scratch = with_workspace();
    scratch.write("a", "one\n");
    scratch.write("b", "two\nthree\n");
    scratch.link("link", "b");
    scratch.link("twin", "a");
    let before = scratch.snapshot(&scratch.root.join("project"));
    let good = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+1\n--- /dev/null\n+++ b/made/deep/c\n@@ -0,0 +1 @@\n+c\n";
    for (bad, words) in [
        ("--- a/b\n+++ b/b\n@@ -1 +1 @@\n-too\n+2\n", "Hunk 1 does not match b"),
        ("--- a/none\n+++ b/none\n@@ -1 +1 @@\n-x\n+y\n", "none does not exist"),
        ("--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+x\n", "b already exists"),
        ("--- /dev/null\n+++ b/.git/hooks/pre-commit\n@@ -0,0 +1 @@\n+x\n", "is protected"),
        ("--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+x\n", "outside the granted folders"),
        ("--- a/b\n+++ /dev/null\n@@ -1 +0,0 @@\n-two\n", "lines which the patch does not list"),
        ("--- a/link\n+++ /dev/null\n", "is a symbolic link"),
        ("--- a/twin\n+++ b/twin\n@@ -1 +1 @@\n-one\n+uno\n", "Two changes name a"),
        ("diff --git a/b b/b\nBinary files a/b and b/b differ\n", "is binary"),
    ] {
        apply(&scratch, &format!("{good}{bad}")).fails("No file was changed.").says(words);
        assert_eq!(scratch.snapshot(&scratch.project), before, "{bad}");
    }
    apply(&scratch, "Change one to 1 in a.\n").fails("Start each file with `--- a/PATH`");
}

#[test]
fn a_change_that_fails_late_takes_back_those_already_made() {
    let scratch = with_workspace();
    scratch.write("a", "one\n");
    scratch.write("b", "two\n");
    let before = scratch.snapshot(&scratch.project);
    // Both pass their checks; the clash of a file and a folder named `x` shows only at the rename.
    let patch = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+1\n--- a/b\n+++ /dev/null\n\
                 --- /dev/null\n+++ b/x\n@@ -0,0 +1 @@\n+x\n--- /dev/null\n+++ b/x/y\n@@ -0,0 +1 @@\n+y\n";
    apply(&scratch, patch).fails("x: File exists");
    assert_eq!(scratch.snapshot(&scratch.project), before);
}

#[test]
fn what_git_diff_writes_applies_exactly() {
    let scratch = with_workspace();
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(arguments.split(' '));
        Outcome::of(git.current_dir(&scratch.project).env("GIT_CONFIG_GLOBAL", "/dev/null")).ok()
    };
    let long: String = (0..40).map(|line| format!("line {line}\n")).collect();
    for (path, content) in [
        ("long", &*long),
        ("moved.sh", &long.to_uppercase()),
        ("é ü", "a"),
        ("mode", "m\n"),
        ("gone", "g\n"),
        ("crlf", "a\r\nb\r\n"),
    ] {
        scratch.write(path, content);
    }
    set_mode(&scratch, "moved.sh", 0o755);
    ["init -q", "add -A", "commit -qm before", "rm -q gone", "mv moved.sh there.sh"]
        .into_iter()
        .for_each(|step| _ = git(step));
    scratch.write("long", long.replace("line 3\n", "").replace("line 30\n", "thirty\n-- x\n"));
    scratch.write("there.sh", long.to_uppercase() + "MORE");
    for (path, content) in [
        ("é ü", "a\nb\n"),
        ("empty", ""),
        ("run.sh", "true\n"),
        ("crlf", "a\r\nc\r\n"),
        ("new crlf", "x\r\n"),
    ] {
        scratch.write(path, content);
    }
    ["mode", "run.sh"].into_iter().for_each(|path| set_mode(&scratch, path, 0o755));
    ["add -A", "commit -qm after"].into_iter().for_each(|step| _ = git(step));
    let (patch, expected) = (git("format-patch -1 --stdout"), git("rev-parse HEAD^{tree}"));

    git("reset -q --hard HEAD~");
    assert_has(apply(&scratch, &patch).ok(), "Renamed moved.sh to there.sh");
    git("add -A");
    assert_eq!((git("write-tree"), mode(&scratch, "there.sh")), (expected, 0o755));
}

#[test]
fn loose_headers_neither_move_a_file_nor_drop_a_change() {
    let scratch = with_workspace();
    let change = "@@ -1 +1 @@\n-old\n+new\n";
    let cases: [(String, &[&str]); 6] = [
        (format!("--- f\n+++ b/f\n{change}"), &["f", "other"]),
        (format!("--- a/f\n+++ b/f (modified)\n{change}"), &["f", "other"]),
        (format!("--- f.orig\n+++ f\n{change}"), &["f", "other"]),
        (format!("--- a/f\n+++ b/g\n{change}"), &["g", "other"]),
        (format!("--- a/other\n+++ b/dev/null\n--- a/f\n+++ b/f\n{change}"), &["f"]),
        (
            format!(
                "diff --git a/other b/moved\nrename from other\nrename to moved\n--- a/f\n+++ b/f\n{change}"
            ),
            &["f", "moved"],
        ),
    ];
    for (patch, names) in cases {
        scratch
            .snapshot(&scratch.project)
            .keys()
            .for_each(|path| std::fs::remove_file(path).unwrap());
        ["f", "other"].into_iter().for_each(|path| _ = scratch.write(path, "old\n"));
        apply(&scratch, &patch).ok();
        assert!(
            scratch
                .snapshot(&scratch.project)
                .into_keys()
                .eq(names.iter().map(|name| scratch.project.join(name))),
            "{patch}"
        );
        assert_eq!(scratch.text(names[0]), "new\n");
    }
    apply(&scratch, &format!("*** Delete File: moved\n--- a/f\n+++ b/f\n{change}"))
        .fails("does not end with `*** End Patch`");
    apply(&scratch, "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-new\n+new\r\n").fails("change nothing");
}
