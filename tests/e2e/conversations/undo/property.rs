//! Seeded runs that interleave destructive commands, the user's work and kills. After all turns are
//! undone, each file has the bytes that the user last saved, and git has all of the user's history.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use fastrand::Rng;
use harness_test_support::{ModelServer, Outcome, Response, Scratch};

use super::git::with_history;
use super::pad;
use crate::conversations::{by_hand, shell};
use crate::fixtures::spawn;

const SEEDS: u64 = 12;
/// Longer than the time after a kill in which a change may still be the turn's.
const AFTER_KILL: Duration = Duration::from_millis(250);
const FILES: [&str; 8] =
    ["a", "sub/b", "sub/new", "notes/deep/todo", "data/rows.csv", "dev.db", "large", "untracked"];
const COMMANDS: [&str; 17] = [
    r"find . -type f -exec sed -i s/a/A/g {} \;",
    "rm -rf ./*",
    "rm -rf sub data",
    "git clean -fdxq",
    "git reset -q --hard",
    "git reset -q --hard HEAD~1",
    "git stash -qu",
    "git stash clear",
    "git add -A; git commit -qm agent",
    "git branch --format='%(refname:short)' | grep -v main | xargs git branch -D",
    "git reflog expire --expire=now --all; git gc -q --prune=now",
    "rm -rf .git/objects/*",
    "mv sub moved$$; mv data sub",
    "for file in a dev.db large data/rows.csv; do echo junk | dd of=$file conv=notrunc; done",
    "find . -name .git -prune -o -type f -print | xargs truncate -s 0",
    "seq 300000 >> a; echo small > large",
    "rm .gitignore; chmod 600 a; ln -sf a untracked",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Answer,
    KillWhileThinking,
    KillDuringCommand,
    KillAfterCommand,
}

/// The user, who remembers all that they saved.
struct User {
    project: PathBuf,
    random: Rng,
    files: BTreeMap<&'static str, Vec<u8>>,
    branches: BTreeMap<String, String>,
    /// What has happened, for the message of a failure.
    story: Vec<String>,
}

impl User {
    fn save(&mut self, name: &'static str) {
        let line = format!("saved as number {}\n", self.story.len());
        let content = line.repeat(if name == "large" { 60_000 } else { 1 }).into_bytes();
        let path = self.project.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Some editors write in place, and others make a new file.
        if path.is_symlink() || self.random.bool() {
            let _ = std::fs::remove_file(&path);
        }
        std::fs::write(path, &content).unwrap();
        self.files.insert(name, content);
        self.story.push(format!("the user saves {name}"));
    }

    fn make_branch(&mut self) {
        let name = format!("mine{}", self.story.len());
        let script = format!(
            "tree=$(printf '100644 blob %s\\tx\\n' $(echo {name} | git hash-object -w --stdin) | git mktree)
            git branch {name} $(git commit-tree -m {name} $tree); git rev-parse {name}"
        );
        // Git refuses to work in a repository that a command has damaged.
        let made = shell_in(&self.project, &script);
        self.story.push(format!("the user makes {name}, and git exits with {:?}", made.code));
        self.branches.extend((made.code == Some(0)).then_some((name, made.stdout)));
    }

    fn work(&mut self) {
        for _ in 0..self.random.usize(..3) {
            match FILES.get(self.random.usize(..FILES.len() + 2)) {
                Some(name) => self.save(name),
                None => self.make_branch(),
            }
        }
    }
}

fn shell_in(project: &Path, script: &str) -> Outcome {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(project).env("HOME", project.join(".."));
    Outcome::of(&mut command)
}

fn take_turn(scratch: &Scratch, user: &Arc<Mutex<User>>, random: &mut Rng) -> Ending {
    use Ending::*;
    let ending = random
        .choice([Answer, Answer, KillWhileThinking, KillDuringCommand, KillAfterCommand])
        .unwrap();
    let commands: Vec<_> =
        (0..random.usize(1..5)).map(|_| random.choice(COMMANDS).unwrap()).collect();
    let (time_to_kill, kill) = mpsc::channel();
    let working = Arc::clone(user);
    let marker = format!("ran{}", random.u32(..));
    let wait = format!("; touch {marker}; sleep 300");
    let server = ModelServer::reacting(move |request| {
        let mut user = working.lock().unwrap();
        user.work();
        let is_last = request.number + 1 == commands.len();
        match commands.get(request.number) {
            Some(command) => {
                user.story.push(format!("the agent runs {command}"));
                let is_killed = is_last && ending >= KillDuringCommand;
                is_killed.then(|| time_to_kill.send(()));
                Response::calls([shell(&format!(
                    "{command}{}",
                    if is_killed { &wait } else { "" }
                ))])
            }
            None if ending == Answer => Response::answer("Done."),
            None => {
                time_to_kill.send(()).unwrap();
                Response::raw(200, "").then_stall()
            }
        }
    });
    let mut child = spawn(&mut scratch.run_command(&server, &[]));
    if ending == Answer {
        Outcome::from(child.wait_with_output().unwrap()).ok();
    } else {
        kill.recv_timeout(Duration::from_secs(120)).unwrap();
        while ending == KillAfterCommand && !scratch.project.join(&marker).exists() {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(5));
        }
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        child.kill().and_then(|()| child.wait()).unwrap();
        std::thread::sleep(if ending == KillWhileThinking { Duration::ZERO } else { AFTER_KILL });
        by_hand(scratch, "find .git -name '*.lock' -delete");
    }
    let mut user = user.lock().unwrap();
    user.story.push(format!("{ending:?}"));
    user.work();
    ending
}

fn run_and_undo(seed: u64) -> Vec<Ending> {
    let (scratch, mut random) = (with_history(), Rng::with_seed(seed));
    let keeps_commits = seed % 3 == 1;
    let has_small_budget = seed % 4 == 2;
    let budget = if has_small_budget { 1 } else { 512 };
    scratch.configure(&format!("max_snapshot_file_mib = 1\nmax_snapshot_mib = {budget}"));
    scratch.write(".gitignore", "data/\ndev.db\n");
    if random.bool() {
        pad(&scratch);
    }
    let (files, branches, story) = Default::default();
    let project = scratch.project.clone();
    let mut user = User { project, random: random.fork(), files, branches, story };
    FILES.iter().for_each(|name| user.save(name));
    for name in ["packed", "topic/loose", "v1"] {
        user.branches.insert(name.to_owned(), by_hand(&scratch, &format!("git rev-parse {name}")));
    }
    let history = "git log --format=%H main; git stash list --format=%H";
    let history_before = by_hand(&scratch, history);

    let user = Arc::new(Mutex::new(user));
    let endings: Vec<_> =
        (0..random.usize(1..4)).map(|_| take_turn(&scratch, &user, &mut random)).collect();
    let undo = |_| match keeps_commits.then(|| scratch.harness(&["undo"])) {
        Some(plain) if plain.code == Some(0) => plain,
        Some(_) => scratch.harness(&["undo", "--partly"]),
        None => scratch.harness(&["undo", "--git", "--partly"]),
    };
    let undos: Vec<_> = (0..=endings.len()).map(undo).collect();

    let User { files, branches, story, .. } = &*user.lock().unwrap();
    let context = format!("seed {seed}: {story:#?}\n{undos:#?}");
    assert!(undos.last().unwrap().stderr.contains("nothing to undo"), "{context}");
    for (name, content) in files {
        // These are the only ways in which a file may stay changed, and undo must name it.
        let is_named = |why| undos.iter().any(|it| it.stderr.contains(&format!(" {name} ({why}")));
        if keeps_commits && is_named("ignored, and you")
            || has_small_budget
                && (is_named("past max_snapshot_mib") || is_named("only hard-linked"))
        {
            continue;
        }
        let found = std::fs::read(scratch.project.join(name)).ok();
        assert!(
            found.as_ref() == Some(content),
            "{name} is not as the user saved it, with {context}"
        );
    }
    let git = |script: &str| shell_in(&scratch.project, script);
    for (name, id) in branches {
        assert_eq!(git(&format!("git rev-parse {name}")).stdout, *id, "{context}");
    }
    if keeps_commits {
        let kept = git(&format!("git rev-list --objects {}", history_before.replace('\n', " ")));
        assert_eq!(kept.code, Some(0), "{kept:#?} with {context}");
    } else {
        assert_eq!(git(history).stdout, history_before, "{context}");
    }
    let check = git("git fsck --no-dangling");
    assert_eq!(check.code, Some(0), "{check:#?} with {context}");
    let stored = scratch.harness(&["verify"]);
    assert_eq!(stored.code, Some(0), "{stored:#?} with {context}");
    endings
}

#[test]
fn after_destructive_commands_the_users_edits_and_kills_undo_leaves_every_byte_of_the_users() {
    let seeds = std::env::var("HARNESS_TEST_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let mut endings: Vec<_> = (0..seeds).flat_map(run_and_undo).collect();
    endings.sort();
    endings.dedup();
    assert_eq!(endings.len(), 4, "{endings:?}");
}
