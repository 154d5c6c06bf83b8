//! Undo and git's history.

use harness_test_support::Scratch;

use super::Step::{Agent, User};
use super::backups::one_command;
use super::{interleaved, pad};
use crate::conversations::{assert_lacks, by_hand, shell, turn, with_tools, write};
use crate::fixtures::assert_has;

/// Packed and loose objects and refs, three stashes, and something staged.
const HISTORY: &str = r#"git init -q -b main
    commit() { echo $1 > $2; git add $2; git commit -qm $1; }
    mkdir sub; commit one a; commit two sub/b; git tag -a v1 -m v1
    git switch -qc packed; commit three c; git switch -q main; git gc -q
    git switch -qc topic/loose; commit four d; git switch -q main
    commit five a; commit six a
    for n in 1 2 3; do echo stash$n > a; git stash -q; done
    echo staged > e; git add e"#;
const DESCRIBE: &str = "git fsck --no-dangling 2>&1; git symbolic-ref HEAD; git for-each-ref
    git stash list --format='%gd %H'; git status --short; git log --all --format=%H | sort";
const NO_JAIL: [&str; 2] = ["--sandbox", "off"];

pub fn with_history() -> Scratch {
    let scratch = with_tools();
    scratch.write("../.gitconfig", "[user]\nname = a\nemail = a@example.com\n");
    by_hand(&scratch, HISTORY);
    scratch
}

fn describe(scratch: &Scratch) -> String {
    by_hand(scratch, DESCRIBE)
}

#[test]
fn deleted_objects_branches_and_stashes_come_back() {
    let scratch = with_history();
    turn(&scratch, [write("earlier", "")], &[]);
    let before = describe(&scratch);
    for (at, (script, said)) in [
        ("rm -rf .git/objects", "of git's object files"),
        ("git branch -D packed topic/loose; git tag -d v1", "Restored the branch topic/loose at"),
        ("git stash drop 'stash@{1}'", "Restored 1 stash."),
        ("git stash clear", "Restored 3 stashes."),
        ("git reset -q --hard HEAD~3", "Moved the branch main from"),
        ("git add -A; git commit -qm x; rm -rf .git/objects", "Moved the branch main from"),
        ("rm -rf .git/refs .git/packed-refs .git/logs .git/HEAD .git/index", "Restored HEAD."),
        ("git stash -q; git stash pop -q; git stash pop -q", "Restored 1 stash."),
        (
            "git branch -D topic/loose; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
            "Restored 3 stashes.",
        ),
        ("git stash drop; git branch -D packed", "Restored the branch packed"),
    ]
    .into_iter()
    .enumerate()
    {
        if at == 5 {
            pad(&scratch);
            by_hand(&scratch, "echo padding/ > .git/info/exclude");
        }
        turn(&scratch, [shell(script)], &[]);
        let undo = scratch.harness(&["undo"]).says(said).exits(0);
        assert_eq!(describe(&scratch), before, "{script}\n{}", undo.stderr);
        assert_lacks(undo.stderr, "--git");
    }
}

#[test]
fn a_deleted_branch_comes_back_after_the_user_has_pruned_its_objects_and_other_sessions() {
    let scratch = with_history();
    let before = describe(&scratch);
    let other = turn(&scratch, [shell("true")], &[]);
    turn(&scratch, [shell("git branch -D topic/loose")], &[]);
    by_hand(
        &scratch,
        "git reflog expire --expire=now HEAD; git gc -q --prune=now; rm ../home/snapshots/indexes/*",
    );
    scratch.harness(&["sessions", "prune", &other]).ok();
    scratch.harness(&["undo"]).ok();
    assert_eq!(describe(&scratch), before);
}

#[test]
fn a_commit_stays_and_undo_names_the_flag_that_takes_it_back() {
    let scratch = with_history();
    turn(&scratch, [write("earlier", "")], &[]);
    let before = describe(&scratch);
    let script = "echo 1 > a; git commit -qam x; git switch -qc new; git tag v2; echo 2 > a; git stash -q; git pack-refs --all";
    turn(&scratch, [shell(script)], &[]);
    let after = describe(&scratch);

    scratch.harness(&["undo"]).says("The turn moved the branch main from").says("with --git").ok();
    assert_eq!(by_hand(&scratch, "cat a; git log -1 --format=%s main"), "six\nx\n");
    scratch.harness(&["undo", "--git"]).says("Deleted the branch new").ok();
    assert_eq!(describe(&scratch), before);
    scratch.harness(&["redo"]).ok();
    assert_eq!(describe(&scratch), after);
    scratch.harness(&["undo", "--git"]).ok();
    assert_eq!(describe(&scratch), before);
    assert_eq!(scratch.harness(&["undo", "--git"]).ok(), "removed  earlier\n");
}

#[test]
fn it_stops_at_a_turn_that_only_committed_and_passes_over_one_that_only_looked() {
    let scratch = with_history();
    turn(&scratch, [write("earlier", "")], &[]);
    let before = describe(&scratch);
    turn(&scratch, [shell("git commit -qm x")], &[]);
    turn(&scratch, [shell("touch a; git status")], &[]);
    scratch.harness(&["undo"]).fails("nothing is undone").says("With --git");
    scratch.harness(&["undo", "--git"]).says("changed nothing").ok();
    assert_eq!(describe(&scratch), before);
}

#[test]
fn a_commit_that_undo_took_back_can_be_recovered_after_git_has_pruned_it() {
    let scratch = with_history();
    turn(&scratch, [shell("git commit -qm precious")], &[]);
    scratch.harness(&["undo", "--git"]).says("harness sessions recover").ok();
    by_hand(&scratch, "git reflog expire --expire=now main HEAD; git gc -q --prune=now");
    let folder = scratch.harness(&["sessions", "recover", "-o", "../out"]).ok();
    assert_eq!(folder, "../out/2-git-before-undo-of-turn-1\n");
    let rescue =
        "cp -rn ../out/*/objects .git/; git log -1 --format=%s $(cat ../out/*/refs/heads/main)";
    assert_eq!(by_hand(&scratch, rescue), "precious\n");
}

#[test]
fn the_users_commits_branches_and_stashes_survive() {
    let scratch = with_history();
    interleaved(
        &scratch,
        [
            Agent(shell("git commit -qm agent; git stash drop -q; git branch -qD packed")),
            User("git branch during; echo during > a; git stash -q; git branch -qD topic/loose"),
            Agent(shell("git branch agents")),
        ],
    );
    by_hand(
        &scratch,
        "git commit -qm later --allow-empty; echo later > a; git stash -q; echo x > f; git add f",
    );
    let before = describe(&scratch);
    scratch.harness(&["undo", "--git"]).fails("has changed since that turn: the branch main");
    assert_eq!(describe(&scratch), before);

    scratch.harness(&["undo", "--git", "--partly"]).says("Left the branch main alone").ok();
    let left =
        "git fsck --no-dangling; git log -2 --format=%s; git branch --format='%(refname:short)'
        for n in 0 1 2 3 4; do git show stash@{$n}:a; done; git status --short";
    assert_eq!(
        by_hand(&scratch, left).replace('\n', " "),
        "later agent during main packed later during stash3 stash2 stash1 A  f "
    );
}

#[test]
fn a_removed_git_folder_comes_back_without_its_config_and_hooks_and_no_program_runs() {
    let scratch = with_history();
    let before = describe(&scratch);
    let plant = r#"printf '#!/bin/sh\ntouch %s/../ran\n' "$PWD" > .git/hooks/reference-transaction; chmod +x .git/hooks/ref*
        git config core.fsmonitor "$PWD/.git/hooks/reference-transaction""#;
    turn(&scratch, [shell(plant)], &NO_JAIL);
    turn(&scratch, [shell("rm -rf .git/objects .git/index .git/refs")], &NO_JAIL);
    scratch.harness(&["undo"]).ok();
    turn(&scratch, [shell("rm -rf .git")], &NO_JAIL);
    let undo =
        scratch.harness(&["undo"]).says("Read .git/config.before-undo and .git/hooks.before-undo");
    assert_lacks(undo.exits(0).stderr, "protected");
    assert_eq!(describe(&scratch), before);
    assert_lacks(scratch.text(".git/config"), "fsmonitor");
    assert_has(scratch.text(".git/config.before-undo"), "fsmonitor");
    assert!(!scratch.project.join(".git/hooks").exists() && !scratch.root.join("ran").exists());
}

#[test]
fn no_ref_is_written_through_a_symlink_or_outside_refs() {
    let scratch = with_history();
    by_hand(
        &scratch,
        "mkdir ../outside; echo $(git rev-parse HEAD) refs/../planted >> .git/packed-refs",
    );
    let script = "sed -i /planted/d .git/packed-refs; rm -r .git/refs/heads/topic; ln -s ../../../../outside .git/refs/heads/topic";
    turn(&scratch, [shell(script)], &[]);
    scratch.harness(&["undo"]).says("Could not set the branch topic/loose");
    assert_eq!(by_hand(&scratch, "ls ../outside; ls .git | grep planted || true"), "");
}

#[test]
fn history_comes_back_in_a_subfolder_and_in_a_linked_worktree() {
    let scratch = with_history();
    by_hand(&scratch, "git worktree add -q ../linked -b linked");
    let describe = || describe(&scratch) + &by_hand(&scratch, &format!("cd ../linked; {DESCRIBE}"));
    let before = describe();
    for folder in ["sub", "../linked"] {
        let script =
            "echo 1 > new; git add new; git commit -qm x; git branch -D packed; git stash clear
            rm -rf $(git rev-parse --git-common-dir)/objects/pack";
        turn(&scratch, [shell(script)], &["--folder", folder]);
        assert_eq!(scratch.harness(&["undo", "--git", "--folder", folder]).ok(), "removed  new\n");
        assert_eq!(describe(), before, "{folder}");
    }
}

#[test]
fn a_submodule_a_worktree_and_a_nested_repository_come_back() {
    let scratch = with_history();
    by_hand(
        &scratch,
        "git clone -q . ../origin; git -c protocol.file.allow=always submodule -q add ../origin lib/module
        git -C lib/module commit -qm unpushed --allow-empty; git worktree add -q tree -b tree
        git clone -q . nested; echo nested > .gitignore",
    );
    let describe = || {
        let of = |folder| by_hand(&scratch, &format!("cd {folder}; {DESCRIBE}"));
        [".", "lib/module", "tree", "nested"].map(of)
    };
    let before = describe();
    turn(&scratch, [shell("rm -rf lib .git/modules nested; git worktree remove tree")], &NO_JAIL);
    assert_lacks(scratch.harness(&["undo"]).exits(0).stderr, "warning");
    assert_eq!(describe(), before);
}

#[test]
fn what_a_search_and_replace_rewrote_in_git_comes_back() {
    let scratch = with_history();
    turn(&scratch, [write("earlier", "")], &[]);
    let describe = || describe(&scratch) + &scratch.text(".git/info/exclude");
    let before = describe();
    for (script, said) in [
        (r"find . -type f -exec sed -i s/a/A/g {} \;", "Restored the damaged packed-refs."),
        ("find .git/objects/?? -type f -exec sed -i s/x/y/ {} +", "of git's object files."),
        ("echo junk >> .git/packed-refs", "Restored the damaged packed-refs."),
        ("echo x > .git/info/exclude", "Restored info/exclude."),
    ] {
        turn(&scratch, [shell(script)], &[]);
        let undo = scratch.harness(&["undo"]).says(said).exits(0);
        assert_eq!(describe(), before, "{script}\n{}", undo.stderr);
    }
}

#[test]
fn a_rewritten_file_that_git_derives_from_its_objects_is_removed() {
    let scratch = with_history();
    let derive = "git -c pack.writeReverseIndex=true repack -adbq; git multi-pack-index write
        git commit-graph write --reachable";
    let before = describe(&scratch);
    for files in ["pack/*.rev", "pack/*.bitmap", "pack/multi-pack-index", "info/commit-graph"] {
        by_hand(&scratch, derive);
        turn(&scratch, [shell(&format!("sed -i 1s/^/junk/ .git/objects/{files}"))], &[]);
        scratch.harness(&["undo"]).says("git can do without").exits(0);
        assert_eq!(describe(&scratch), before, "{files}");
    }
}

#[test]
fn what_git_loses_for_good_is_named_and_undo_stops_there() {
    let scratch = with_history();
    by_hand(&scratch, "mkdir -p .git/lfs/objects/aa; echo x > .git/lfs/objects/aa/x");
    turn(&scratch, [write("earlier", "")], &[]);
    for (script, lost) in [
        ("rm -rf .git/lfs", "Git LFS objects"),
        (": > .git/index", "what was staged"),
        (
            "chmod u+w .git/objects/pack/*; truncate -s 0 .git/objects/pack/*.pack",
            "1 of git's object files",
        ),
    ] {
        scratch.run(&one_command(script), &[]).says(&format!("overwrote: {lost}")).ok();
        scratch.harness(&["undo"]).fails("nothing is undone").says(lost);
    }
}

#[test]
fn if_the_user_has_staged_since_it_warns_and_the_earlier_index_can_be_recovered() {
    let scratch = with_history();
    by_hand(&scratch, "echo precious > a; git add a; echo other > a");
    turn(&scratch, [shell("git reset -q --hard")], &[]);
    by_hand(&scratch, "echo u > u; git add u");
    scratch.harness(&["undo"]).says("You have staged something since").ok();
    scratch.harness(&["sessions", "recover", "-o", "../out"]).ok();
    let show = "GIT_INDEX_FILE=$(realpath ../out/*/earlier-index-1) git show :a";
    assert_eq!(by_hand(&scratch, show), "precious\n");

    turn(&scratch, [shell("git switch -qc f; echo x > a; git commit -qam x")], &[]);
    by_hand(&scratch, "echo v > v; git add v");
    scratch.harness(&["undo", "--git"]).says("You have staged something since").ok();
}

#[test]
fn a_commit_that_the_turn_dropped_before_the_user_committed_is_named() {
    let scratch = with_history();
    let dropped = by_hand(&scratch, "git rev-parse HEAD");
    interleaved(
        &scratch,
        [
            Agent(shell("git reset -q --hard HEAD~")),
            User("git commit -qm user --allow-empty"),
            Agent(shell("git commit -qm agent --allow-empty")),
        ],
    );
    scratch.harness(&["undo"]).says(&format!("It was at {} before.", &dropped[..10])).ok();
}

#[test]
fn head_stays_on_a_branch_that_undo_leaves() {
    let scratch = with_history();
    turn(&scratch, [shell("git switch -qc f; git commit -qm agent")], &[]);
    by_hand(&scratch, "git commit -qm user --allow-empty");
    scratch.harness(&["undo", "--git", "--partly"]).says("Left HEAD on the branch f.").ok();
    assert_eq!(by_hand(&scratch, "git symbolic-ref HEAD"), "refs/heads/f\n");
}
