//! Commands write private copies of git's config and hooks, and only some settings are copied back.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use harness::model::Content;
use harness::{
    Agent, Answer, CancellationToken, Home, Options, PermissionRequest, Permissions, Settings,
};
use harness_test_support::Outcome;
use serde_json::{Value, json};

use super::git::make_repository;
use super::user::{NOBODY, User};
use super::{Jailed, NAMESPACES, SECRET, failed, passed, shell};
use crate::fixtures::assert_has;

const SUCCESS: &str = "p1 exited, exit code 0\n";
/// Does what husky's `prepare` does.
const PREPARE: &str = "git config core.hooksPath .husky/_ && mkdir -p .husky/_ && printf '*' >.husky/_/.gitignore && \
     rm -f .husky/_/pre-commit && echo 'sh .husky/pre-commit' >.husky/_/pre-commit && chmod +x .husky/_/pre-commit";
const COMMIT: &str = "git commit -q --allow-empty -m next 2>&1";

/// Makes the project a clone of a repository that has a second branch.
fn make_clone(jail: &Jailed) {
    make_repository(jail);
    jail.outside("git branch topic; git clone -q --bare . ../up; git branch -qD topic; git remote add origin ../up; git fetch -q");
}

/// One session through the library, in which the user can act between two commands.
struct Conversation {
    agent: Agent,
    user: Arc<Answers>,
}

#[derive(Default)]
struct Answers {
    next: Mutex<VecDeque<Answer>>,
    asked: Mutex<Vec<String>>,
}

struct Answering(Arc<Answers>);

#[async_trait::async_trait]
impl Permissions for Answering {
    async fn allows(&self, request: &PermissionRequest) -> bool {
        self.decide(request).await.answer.is_yes()
    }

    async fn decide(&self, request: &PermissionRequest) -> harness::Decision {
        self.0.asked.lock().unwrap().push(request.details.join("\n"));
        self.0.next.lock().unwrap().pop_front().unwrap().into()
    }
}

impl Conversation {
    async fn start(jail: &Jailed, answers: &[Answer]) -> Self {
        jail.outside("git config user.name Tester; git config user.email a@example.com");
        let mut options = Options::default();
        options.home = Some(Home::at(&jail.home).unwrap());
        options.folder = Some(jail.project.clone());
        let agent = Agent::start(&Settings::load(options).unwrap(), |_| {}).await.unwrap();
        let user = Arc::new(Answers::default());
        user.next.lock().unwrap().extend(answers);
        Self { agent: agent.with_permissions(Answering(Arc::clone(&user))), user }
    }

    async fn call(&self, (tool, arguments): (&str, Value)) -> String {
        let arguments = serde_json::from_value(arguments).unwrap();
        let result = self.agent.call(tool, arguments, &CancellationToken::new()).await.unwrap();
        Content::text_of(&result.content)
    }

    async fn passes(&self, script: &str) -> String {
        passed(self.call(shell(script)).await)
    }
}

#[test]
fn tracking_branches_reach_the_user_with_no_question_and_no_notice() {
    for uid in User::ids() {
        let user = User::new(NAMESPACES, uid, &[], make_clone);
        user.outside("echo '# A comment.' >>.git/config");
        let script = "git branch -qu origin/main && git branch -m trunk && git checkout -q topic && \
                      git branch -q gone origin/main && git branch -qD gone";
        assert_eq!(user.sh(script, &[]), SUCCESS);
        assert_eq!(
            user.outside("git branch --format='%(refname:short) %(upstream:short)'; grep -c 'comment\\|branch' .git/config"),
            "topic origin/topic\ntrunk origin/main\n3\n"
        );

        let hook = "echo 'echo it ran' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit";
        assert_has(user.sh(hook, &[]), "changed only in the jail: .git/hooks/pre-commit.");
        assert_has(passed(user.sh(COMMIT, &[])), "it ran");
        assert_eq!(user.outside(COMMIT), "");
        assert_no_way_to_mount(&user.sh(PROBE, &[]), "0");
    }
}

const PROBE: &str = "grep ^Cap /proc/self/status /proc/1/status; ls -A /dev/.staging; \
                     umount -l .git/hooks 2>/dev/null && echo unmounted; unshare -Um true 2>/dev/null && echo unshared; true";

#[track_caller]
fn assert_no_way_to_mount(probed: &str, allowed_capabilities: &str) {
    let sets: Vec<_> =
        probed.lines().skip(1).map(|line| line.split_once('\t').unwrap_or(("", line)).1).collect();
    let is_allowed = |set: &&str| allowed_capabilities.contains(set.trim_start_matches('0'));
    assert!(sets.len() == 10 && sets.iter().all(is_allowed), "{probed}");
}

#[test]
fn root_leaves_another_users_config_theirs() {
    let jail = Jailed::new(NAMESPACES);
    make_clone(&jail);
    if rustix::process::geteuid().is_root() {
        jail.outside(&format!("chown -R {NOBODY} ."));
    }
    let owner = jail.outside("stat -c %u .git/config");
    assert_eq!(jail.sh("git checkout -q topic"), SUCCESS);
    assert_has(jail.text(".git/config"), "refs/heads/topic");
    assert_eq!(jail.outside("stat -c %u .git/config"), owner);
    // Only CAP_DAC_OVERRIDE is left.
    assert_no_way_to_mount(&jail.sh(PROBE), "2");
}

#[test]
fn any_other_setting_holds_only_in_the_jail_unless_a_flag_names_it() {
    let jail = Jailed::new(NAMESPACES);
    make_clone(&jail);
    let before = jail.text(".git/config");
    let script = "git config core.fsmonitor 'touch ran'; git remote set-url origin ../evil; git config branch.main.remote ../evil; \
                  printf '[user]\\nname=Included' >more; git config include.path ../more; git config new.key 1";
    let outcome = Outcome::of(&mut jail.shell_command(script, &[]));
    let flags = "--git-config 'branch.main.remote=../evil' --git-config 'core.fsmonitor=touch ran' --git-config 'include.path=../more' \
                 --git-config 'new.key=1' --git-config 'remote.origin.url=../evil'.";
    let printed = outcome.says(flags).ok();
    assert_has(&printed, &format!("Nobody was asked. The user can allow that with {flags}"));
    assert_eq!(jail.text(".git/config"), before);
    assert_eq!(jail.sh("git config new.key"), format!("{SUCCESS}1\n"));

    // Each grant covers one key, and if it has a value, only that value.
    let flags = ["--git-config", "New.Key", "--git-config", "remote.origin.url=../good"];
    jail.sh_with("git config new.key 2", &flags);
    assert_eq!(jail.text(".git/config"), format!("{before}[new]\n\tkey = 2\n"));

    for bad in ["hooksPath", "core.*", "=1"] {
        jail.harness(&["tools", "--git-config", bad])
            .exits(2)
            .says("--git-config")
            .says("KEY=VALUE");
    }
}

#[tokio::test]
async fn the_user_is_asked_once_for_a_command_and_approved_hooks_are_then_guarded() {
    let jail = Jailed::new(NAMESPACES);
    jail.write(".husky/pre-commit", "echo it ran");
    make_clone(&jail);
    let chat = Conversation::start(&jail, &[Answer::No, Answer::Project]).await;
    assert_has(chat.passes("git remote add fork ../fork").await, "The user said no.");

    let installed = chat.passes(&format!("{PREPARE} && git config alias.a 'b\nc'")).await;
    assert!(!installed.contains('['), "{installed}");
    let asked = chat.user.asked.lock().unwrap().clone();
    assert_has(&asked[1], "alias.a = \"b\\nc\"");
    assert!(asked.len() == 2 && !asked[1].contains("fork"), "{asked:?}");
    assert_eq!(jail.outside(&format!("git remote; {COMMIT}")), "origin\nit ran\n");

    // The same install again is no change. A different one stays in the jail.
    let again = chat.passes(&format!("{PREPARE} && {COMMIT}")).await;
    assert!(again.trim_end().ends_with("exit code 0\nit ran"), "{again}");
    assert_has(chat.passes("echo 'echo evil' >.husky/_/pre-commit").await, "only in the jail");
    failed(chat.call(shell("mv .husky aside")).await);
    assert_eq!(jail.outside(COMMIT), "it ran\n");
    assert_has(
        chat.passes("echo >>.husky/pre-commit").await,
        "outside the jail: .husky/pre-commit.",
    );
}

#[tokio::test]
async fn an_always_answer_serves_later_sessions() {
    let jail = Jailed::new(NAMESPACES);
    make_repository(&jail);
    Conversation::start(&jail, &[Answer::Project]).await.passes("git config a.b 1").await;
    jail.outside("git config --unset a.b");
    assert_eq!(jail.sh("! git config a.b && git config a.b 1"), SUCCESS);
    assert_has(jail.sh("git config a.b 2"), "Nobody was asked");
    assert_eq!(jail.outside("git config a.b"), "1\n");
}

#[tokio::test]
async fn the_users_changes_are_kept_and_reach_the_jail() {
    let jail = Jailed::new(NAMESPACES);
    make_clone(&jail);
    let chat = Conversation::start(&jail, &[Answer::No]).await;
    chat.passes("git config only.jail 1; git config both.sides jail").await;
    jail.outside("printf '[in]\\nplace=2\\n' >>.git/config; echo 'echo it ran' >.git/hooks/pre-commit; chmod +x .git/hooks/*");
    assert_has(chat.passes(&format!("git config in.place; {COMMIT}")).await, "\n2\nit ran\n");
    jail.outside("git config both.sides user; rm .git/hooks/pre-commit");
    let script =
        format!("git config only.jail; {COMMIT}; git config both.sides; git checkout -q topic");
    assert_has(chat.passes(&script).await, "\n1\nuser\n");
    assert_eq!(
        jail.outside("git config --get-regexp '^(only|both|in|branch)[.]'"),
        "in.place 2\nboth.sides user\nbranch.topic.merge refs/heads/topic\nbranch.topic.remote origin\n"
    );
}

#[tokio::test]
async fn copying_back_keeps_the_jail_and_its_guard_and_respects_gits_lock() {
    let jail = Jailed::new(NAMESPACES);
    make_clone(&jail);
    let chat = Conversation::start(&jail, &[Answer::No]).await;
    let later = "read go; git config core.fsmonitor evil; rm .git/config; touch done";
    chat.call(("start_process", json!({"command": later}))).await;

    jail.write(".git/config.lock", "");
    let locked = chat.passes("touch /dev/shm/same-jail; git checkout -q topic").await;
    assert_has(locked, "config.lock is in the way");
    assert!(!jail.text(".git/config").contains("topic"));
    chat.passes("rm .git/config.lock").await;
    assert_has(jail.text(".git/config"), "refs/heads/topic");

    chat.call(("write_input", json!({"id": "p1", "input": "\n"}))).await;
    let waited =
        chat.passes("test -e /dev/shm/same-jail && until test -e done; do sleep 0.01; done").await;
    assert!(!waited.contains("changed while"), "{waited}");
    assert!(!jail.text(".git/config").contains("evil"));
}

#[tokio::test]
async fn nothing_that_a_command_plants_leads_the_harness_outside() {
    let jail = Jailed::new(NAMESPACES);
    make_repository(&jail);
    let outside = jail.write("../outside/.git/config", format!("[user]\nname = {SECRET}\n"));
    jail.write("../outside/.git/hooks/secret", SECRET);
    jail.outside("git init -q inner");
    let chat = Conversation::start(&jail, &[]).await;
    let before = [jail.text(".git/config"), jail.text("../outside/.git/config")];

    let link = format!("ln -s {} $copy", outside.display());
    for plant in
        [&link, "mkfifo $copy", "mkdir $copy $copy.lock", "echo '[' >$copy", "chmod 0 ${copy%/*}"]
    {
        let script = format!("copy=$(readlink .git/config); rm $copy; {plant}");
        assert_has(chat.passes(&script).await, "was reset to the real file");
        assert_has(chat.passes("git config user.name").await, "\nTester");
    }
    chat.passes("mv inner aside; ln -s ../outside inner; git -C aside config user.name Evil").await;
    assert!(!chat.passes("cat aside/.git/config aside/.git/hooks/*").await.contains(SECRET));
    assert_eq!([jail.text(".git/config"), jail.text("../outside/.git/config")], before);
}

#[test]
fn a_hidden_config_gets_no_copy() {
    let jail = Jailed::new(NAMESPACES);
    make_repository(&jail);
    jail.write(".git/hooks/.env", SECRET);
    jail.outside(&format!("git config a.b {SECRET}"));
    jail.configure("hide = ['config']");
    let printed = jail.sh("cat .git/config .git/hooks/.env");
    assert!(printed.matches("hides it").count() == 2 && !printed.contains(SECRET), "{printed}");
}

#[test]
fn submodules_linked_worktrees_and_subfolders_have_copies_too() {
    let jail = Jailed::new(NAMESPACES);
    make_clone(&jail);
    jail.write(".gitignore", "/library");
    jail.outside(
        "git clone -q --bare ../up library; git -c protocol.file.allow=always submodule -q add $PWD/library lib; \
         git commit -qm library; git submodule -q deinit lib; rm -rf .git/modules; git worktree add -q ../linked; mkdir part",
    );
    let update = "git -c protocol.file.allow=always submodule -q update --init && cat lib/file";
    let flags = ["--git-config", "submodule.lib.url", "--git-config", "submodule.lib.active"];
    assert_eq!(jail.sh_with(update, &flags), format!("{SUCCESS}one\n"));
    assert_eq!(jail.sh("git submodule -q update && git -C lib checkout -q topic"), SUCCESS);
    assert_eq!(jail.outside("git -C lib config branch.topic.remote"), "origin\n");
    let planted =
        "git init -q --bare .git/modules/new && git -C .git/modules/new config core.fsmonitor evil";
    assert_has(jail.passes(planted), "A command made .git/modules/new, with settings or hooks");

    assert_eq!(jail.sh_with("git checkout -q topic", &["--folder", "../linked"]), SUCCESS);
    let mut in_subfolder = jail.shell_command("git branch -qu origin/main", &[]);
    assert_eq!(Outcome::of(in_subfolder.current_dir(jail.project.join("part"))).ok(), SUCCESS);
    assert_eq!(
        jail.outside("git config branch.topic.remote; git config branch.main.remote"),
        "origin\norigin\n"
    );
}
