//! Commits work, and git's ways to run code are shut or reported.

use harness_test_support::Outcome;
use serde_json::json;

use super::{Jailed, LANDLOCK, NAMESPACES, SECRET, in_both, passed};
use crate::fixtures::assert_has;

pub fn make_repository(jail: &Jailed) {
    jail.write("../.gitconfig", format!("[user]\nname = A \\\"B\\\" Tester\nemail = a@example.com\n[http]\nextraHeader = {SECRET}\n"));
    jail.write("file", "one\n");
    jail.outside("git init -q -b main; git add -A; git commit -qm first");
}

#[test]
fn a_commit_is_the_users_and_the_jail_adds_nothing_to_it() {
    in_both(|jail| {
        jail.write(".env", "TRACKED=1\n");
        make_repository(jail);
        jail.write("../.config/git/ignore", "*.swp\n");
        jail.write("a.swp", "");
        let before = jail.snapshot(&jail.project);
        assert!(!jail.passes("git config --list && cat ~/.gitconfig || true").contains(SECRET));
        assert_eq!(jail.snapshot(&jail.project), before);

        jail.passes("echo two >file && git add -A && git commit -qam second && git checkout -qb side && git gc -q");
        assert_eq!(
            jail.outside("git show --format=%an --name-only; git show HEAD:.env"),
            "A \"B\" Tester\n\nfile\nTRACKED=1\n"
        );
    });
}

#[test]
fn a_masked_file_is_not_committed_and_a_tracked_one_is_named() {
    let jail = Jailed::new(NAMESPACES);
    jail.write("test.key", "tracked");
    make_repository(&jail);
    jail.write("a [b]/.env", SECRET);
    let commit = Outcome::of(
        &mut jail.shell_command("touch new && git add -A && git commit -qm second", &[]),
    );
    passed(commit.says("as git tracks them: test.key.").ok());
    assert_eq!(jail.outside("git ls-files"), "file\nnew\ntest.key\n");
}

#[test]
fn no_pager_editor_or_prompt_hangs_a_terminal() {
    in_both(|jail| {
        make_repository(jail);
        jail.outside("for i in $(seq 30); do git commit -q --allow-empty -m $i; done; git config core.pager less; git config core.editor vi");
        let command = "git log; echo two >file; git commit -a; printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill";
        let [_, _, printed] = jail.session([
            ("start_process", json!({"command": command, "pty": true})),
            ("read_output", json!({"id": "p1", "offset": 1 << 20, "wait_ms": 60_000})),
            ("read_output", json!({"id": "p1", "offset": 0})),
        ]);
        for words in ["p1 exited", "    first", "empty commit message", "terminal prompts disabled"]
        {
            assert_has(&printed, words);
        }
    });
}

#[test]
fn a_linked_worktree_can_commit_and_a_forged_one_gets_nothing() {
    in_both(|jail| {
        make_repository(jail);
        jail.outside("git worktree add -q ../linked; mkdir ../forged; cp ../linked/.git ../forged");
        passed(
            jail.sh_with("echo two >file && git commit -qam second", &["--folder", "../linked"]),
        );
        assert_eq!(jail.outside("git log -1 --format=%s linked"), "second\n");
        for (folder, script) in
            [("../linked", "cat ../project/file"), ("../forged", "cat ../project/.git/HEAD")]
        {
            super::failed(jail.sh_with(script, &["--folder", folder]));
        }
        if jail.mode == NAMESPACES {
            jail.sh_with("touch ../project/.git/hooks/a", &["--folder", "../linked"]);
            assert!(!jail.project.join(".git/hooks/a").exists());
            for script in ["echo >.git", "echo >../project/.git/worktrees/linked/commondir"] {
                super::failed(jail.sh_with(script, &["--folder", "../linked"]));
            }
        }
    });
}

pub const PLANTINGS: [(&str, &str); 5] = [
    ("echo x >hook && mv hook .git/hooks/pre-commit", ".git/hooks/pre-commit"),
    ("git config core.fsmonitor evil || echo >>.git/config", ".git/config"),
    ("echo /elsewhere >.git/commondir", ".git/commondir"),
    ("echo >>harness.toml", "harness.toml"),
    ("cp -r .git copy && mv .git aside && mv copy .git", ".git/config"),
];

#[test]
fn namespaces_refuse_each_way_to_plant_code() {
    let jail = Jailed::new(NAMESPACES);
    jail.write("harness.toml", "");
    jail.write(".husky/pre-commit", "");
    make_repository(&jail);
    jail.outside(
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library libs/a; \
         git commit -qm library; git config core.hooksPath .husky",
    );
    let before = jail.snapshot(&jail.project.join(".git"));
    let more = [
        "rm .git/config",
        "echo x >copy && mv copy .git/config",
        "echo .. >.git/modules/libs/a/commondir",
        "mv .git/modules .git/aside",
        "mv .git/modules/libs .git/modules/aside",
        "mv .git/hooks .git/aside",
        "echo >libs/a/.git",
        "echo >.husky/pre-commit",
    ];
    let [hook, setting, refused @ ..] = PLANTINGS.map(|(script, _)| script);
    for script in refused.iter().chain(&more) {
        jail.is_refused(script);
        jail.outside("rm -rf copy");
    }
    // These reach only the jail's own copies.
    for script in [
        hook,
        setting,
        "touch .git/modules/libs/a/hooks/pre-commit",
        "echo '[a]b' >>.git/modules/libs/a/config",
    ] {
        assert_has(jail.passes(script), "only in the jail");
    }
    assert_eq!(jail.snapshot(&jail.project.join(".git")), before);
    jail.passes("cd libs/a && echo two >file && git commit -qam second && cd ../.. && git commit -qam update");
}

#[test]
fn landlock_reports_each_to_the_user_and_the_model() {
    for (script, path) in PLANTINGS {
        let jail = Jailed::new(LANDLOCK);
        make_repository(&jail);
        let outcome = Outcome::of(&mut jail.shell_command(script, &[]));
        let report = outcome.stdout.lines().last().unwrap().trim_matches(['[', ']']).to_owned();
        assert!(report.contains("outside the jail") && report.contains(path), "{outcome:?}");
        outcome.says(&report);
    }
}

#[test]
fn a_new_repository_or_harness_toml_is_reported() {
    in_both(|jail| {
        assert_has(
            jail.passes("git init -q && touch harness.toml"),
            "outside the jail: .git/config, harness.toml.",
        );
    });
}

#[test]
fn worktrees_that_are_out_of_sight_are_not_pruned_and_a_read_only_grant_holds() {
    in_both(|jail| {
        make_repository(jail);
        jail.outside("git worktree add -q ../linked");
        assert_eq!(
            jail.sh("git worktree prune --verbose && git gc -q"),
            "p1 exited, exit code 0\n"
        );
        let flags = ["--folder", "../linked", "--dir", ".:ro"];
        super::failed(jail.sh_with("git commit --allow-empty -m second", &flags));
    });
}

#[test]
fn a_repository_above_the_project_is_named_and_guarded_once_granted() {
    let jail = Jailed::new(NAMESPACES);
    jail.write("part/.env", "TRACKED=1\n");
    make_repository(&jail);
    let hint = format!("--dir {}.", jail.project.display());
    assert_has(jail.sh_with("git status", &["--folder", "part"]), &hint);
    for granted in [".", ".git"] {
        let flags = ["--folder", "part", "--dir", granted];
        assert_has(jail.sh_with("cat .env", &flags), "TRACKED");
        jail.sh_with("touch ../.git/hooks/pre-commit", &flags);
        assert!(!jail.project.join(".git/hooks/pre-commit").exists());
    }
}

#[test]
fn a_bare_repository_stays_bare_and_an_ignored_one_can_be_removed() {
    let jail = Jailed::new(NAMESPACES);
    jail.write(".gitignore", "/build\n");
    make_repository(&jail);
    jail.outside("git init -q build/a; git init -q --bare data.git; git clone -q --bare . ../other/.bare; echo gitdir: .bare >../other/.git");
    let reported = jail.passes("touch build/a/.git/hooks/a data.git/hooks/b");
    assert_has(reported, "build/a/.git/hooks/a, data.git/hooks/b");
    assert_eq!(jail.sh("rm -r build"), "p1 exited, exit code 0\n");
    assert_has(
        jail.sh_with("git rev-parse --is-bare-repository", &["--folder", "../other"]),
        "\ntrue",
    );
}
