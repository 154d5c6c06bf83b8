//! Sessions whose granted folders hold the user's home folder. Here that is the scratch root.

use harness_test_support::Outcome;
use serde_json::json;

use super::{Jailed, LANDLOCK, NAMESPACES, SECRET, failed, passed, script, shell};
use crate::conversations::assert_lacks;
use crate::fixtures::assert_has;

const IN_HOME: [&str; 2] = ["--folder", ".."];
const TOKENS: [&str; 5] = [
    ".config/gh/hosts.yml",
    ".kube/config",
    ".docker/config.json",
    ".cargo/credentials.toml",
    "dotfiles/zshrc",
];

fn with_dotfiles(mode: &'static str) -> Jailed {
    println!("In the {mode} jail:");
    let jail = Jailed::with_file_tools(mode);
    TOKENS.iter().for_each(|path| _ = jail.write(&format!("../{path}"), SECRET));
    jail.write("../.bashrc", "mine");
    jail.write("../notes.txt", "plain");
    jail.link("../.zshrc", "dotfiles/zshrc");
    jail
}

#[test]
fn file_tools_can_neither_read_change_nor_make_a_dot_file() {
    let jail = with_dotfiles(NAMESPACES);
    for flags in [IN_HOME, ["--dir", ".."]] {
        let call = |tool, path: &str, mut arguments: serde_json::Value| {
            arguments["path"] = json!(jail.root.join(path));
            jail.harness(&["call", tool, &arguments.to_string(), flags[0], flags[1]])
        };
        for path in TOKENS.into_iter().chain([".zshrc"]) {
            call("read_file", path, json!({})).fails("is hidden").says("holds your home folder");
        }
        for path in [".bashrc", ".bash_profile", ".ssh/authorized_keys", ".local/bin/git"] {
            call("write_file", path, json!({"content": "theirs"})).fails("is hidden");
        }
        let found = call("grep", "", json!({"pattern": format!("plain|{SECRET}")})).ok();
        assert_has(&found, "notes.txt");
        assert_lacks(found, SECRET);
    }
    assert_eq!(jail.text("../.bashrc"), "mine");
}

#[test]
fn commands_can_neither_read_change_nor_make_a_dot_file() {
    let attempts = "echo theirs >>.bashrc; echo theirs >.bash_profile; mkdir .ssh; echo theirs >.config/new; \
        echo theirs >project/a; mv project/a .profile; ln -s ../.zshenv project/link; echo theirs >project/link; \
        (cd project; ln -s a ../.zlogin); rm .zshrc; echo theirs >>dotfiles/zshrc; mv dotfiles moved; mv .kube kube";
    for mode in [NAMESPACES, LANDLOCK] {
        let jail = with_dotfiles(mode);
        let read = jail.sh_with(&format!("cat notes.txt .zshrc {}", TOKENS.join(" ")), &IN_HOME);
        assert_has(failed(read), "plain");
        let names = jail.outside("ls -A .. ../.config");
        assert_has(
            jail.sh_with(attempts, &IN_HOME),
            "dot folders in the user's home folder are hidden",
        );
        assert_eq!(jail.outside("ls -A .. ../.config"), names);
        assert_eq!([jail.text("../.bashrc"), jail.text("../.zshrc")], ["mine", SECRET]);
        passed(
            jail.sh_with(
                "echo more >>notes.txt && touch project/.own ~/.own >/dev/stdout",
                &IN_HOME,
            ),
        );
        if mode == NAMESPACES {
            passed(jail.sh_with("mkdir -p new/.git && sed -i s/more/less/ notes.txt", &IN_HOME));
        }
    }
}

#[test]
fn a_dot_folder_that_appears_during_the_session_is_hidden_from_the_next_command() {
    let jail = with_dotfiles(NAMESPACES);
    let server = script([
        shell("touch waits; until [ -e go ]; do sleep 0.05; done"),
        shell("cat .late/token"),
    ]);
    let mut harness = crate::fixtures::spawn(&mut jail.run_command(&server, &IN_HOME));
    super::eventually("the first command ran", || jail.root.join("waits").exists());
    jail.write("../.late/token", SECRET);
    jail.write("../go", "");
    assert!(harness.wait().unwrap().success());
    failed(server.last_request().results().remove(1));
}

#[test]
fn toolchains_caches_and_skills_in_dot_folders_work_as_in_any_project() {
    for mode in [NAMESPACES, LANDLOCK] {
        let jail = with_dotfiles(mode);
        jail.write("../.local/bin/greet", "#!/bin/sh\necho hello");
        jail.write("../.cache/pip/wheel", "cached");
        jail.write(
            "../.agents/skills/tidy/SKILL.md",
            "---\nname: tidy\ndescription: Tidies\n---\nSteps",
        );
        jail.outside("chmod +x ../.local/bin/greet");
        let script = "greet && cat .cache/pip/wheel && ! touch .local/bin/planted";
        let mut command = jail.shell_command(script, &IN_HOME);
        command.env("PATH", format!("{}/.local/bin:/usr/bin:/bin", jail.root.display()));
        assert_has(passed(Outcome::of(&mut command).ok()), "hello\ncached");
        let skill = json!({"path": ".agents/skills/tidy/SKILL.md"}).to_string();
        assert_has(jail.harness(&["call", "read_file", &skill, "--folder", ".."]).ok(), "Steps");
    }
}

#[test]
fn a_dot_folder_is_open_if_it_is_the_project_or_is_granted_or_unhidden() {
    let jail = with_dotfiles(NAMESPACES);
    jail.write("../.config/nvim/init.lua", "lua");
    let inside =
        Outcome::of(&mut jail.shell_command("echo >>init.lua", &["--folder", "../.config/nvim"]));
    assert_lacks(&inside.stderr, "home folder");
    passed(inside.ok());

    let both = ["--folder", "..", "--dir", "../.config/nvim"];
    passed(jail.sh_with("echo >>.config/nvim/init.lua && ! cat .config/gh/hosts.yml", &both));
    let read = json!({"path": ".config/nvim/init.lua"}).to_string();
    assert_has(jail.harness(&[&["call", "read_file", &read], &both[..]].concat()).ok(), "lua");

    jail.configure("hide = ['!.bashrc']");
    assert_has(passed(jail.sh_with("cat .bashrc", &IN_HOME)), "mine");
}

#[test]
fn with_no_jail_the_user_is_told_that_commands_reach_them() {
    let jail = Jailed::new("off");
    Outcome::of(&mut jail.shell_command("true", &IN_HOME))
        .says("commands can read and change them");
}

#[test]
fn a_path_through_proc_or_a_descriptor_is_resolved_as_the_command_sees_it() {
    let jail = with_dotfiles(NAMESPACES);
    let ways = "/proc/self/cwd /proc/thread-self/cwd /proc/$$/cwd /proc/self/task/$$/cwd /dev/fd/3 \
        /proc/$$/fd/3 /proc/self/root$PWD /proc/thread-self/../../cwd";
    let each = |action: &str| format!("exec 3<.; for way in {ways}; do {action}; done");
    jail.link("../x", ".bash_profile");
    let names = jail.outside("ls -A ..");
    let refused = jail.sh_with(&each("echo b >$way/x; echo b >$way/.profile"), &IN_HOME);
    assert_eq!(refused.matches("Read-only file system").count(), 16, "{refused}");
    // This is `openat2` with `O_CREAT` and `RESOLVE_IN_ROOT`.
    let in_root = "/usr/bin/python3 -c \"import ctypes as c, os; how = (c.c_uint64 * 3)(64, 0o600, 16); \
        print(c.CDLL(None).syscall(437, os.open('.', 0), b'/.profile', how, c.c_size_t(24)))\"";
    assert_has(passed(jail.sh_with(in_root, &IN_HOME)), "\n-1");
    assert_eq!(jail.outside("ls -A .."), names);

    let harmless = each("echo a >>$way/.own");
    passed(
        jail.sh_with(&format!("cd project; {harmless}; echo >/dev/stderr >/dev/fd/1"), &IN_HOME),
    );
    assert_eq!(jail.text(".own"), "a\n".repeat(8));
}

#[test]
fn what_a_symlink_in_a_dot_folder_leads_to_is_hidden_wherever_it_lies_in_the_grant() {
    let links = [
        (".docker/config.json", "stow/docker.json"),
        (".config/fish/conf.d/a.fish", "stow/a.fish"),
        (".zshrc", "other/zshrc"),
    ];
    for mode in [NAMESPACES, LANDLOCK] {
        let jail = Jailed::with_file_tools(mode);
        let home = jail.root.join("user");
        let link = |name: &str, target: &std::path::Path| {
            std::fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(target, home.join(name)).unwrap();
        };
        let at_home = |mut command: std::process::Command| Outcome::of(command.env("HOME", &home));
        for (name, target) in links {
            link(name, &jail.write(&format!("../{target}"), SECRET));
        }
        // None of these hides anything.
        link(".cache/a/notes", &jail.write("../user/notes.txt", "plain"));
        link(".wine/dosdevices/z:", &jail.root);
        link(".bash_history", "/dev/null".as_ref());
        link(".local/bin/show", "/usr/bin/cat".as_ref());

        for (_, target) in links {
            let read = json!({"path": target}).to_string();
            at_home(jail.command(&["call", "read_file", &read, "--folder", ".."]))
                .fails("is hidden");
        }
        let script = "for f in stow/* other/*; do cat $f; echo theirs >>$f; done 2>/dev/null; cat user/notes.txt";
        let seen = at_home(jail.shell_command(script, &IN_HOME)).ok();
        assert_has(&seen, "plain");
        assert_lacks(seen, SECRET);
        assert_eq!(links.map(|(_, target)| jail.text(&format!("../{target}"))), [SECRET; 3]);
    }
}
