//! A package that tries to reach what it was not granted, in each runtime. Every secret here is a dummy that the
//! test put in its own scratch folder.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use harness_test_support::{ModelServer, Outcome, Scratch, sha256};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::json;

use crate::fixtures::{action, assert_has, make_fifo};
use crate::probes::Probe;

const SECRET: &str = "dummy-secret";
const FILES: &str = "[capabilities]\nfiles = 'write'\n";

/// Makes a test of each function for each of its probes. A core module has only what WASI gives.
macro_rules! tests {
    ($($function:ident { $($name:ident: $probe:ident),* })*) => {$(
        mod $function {$(
            #[test]
            fn $name() {
                super::$function(super::Probe::$probe);
            }
        )*}
    )*};
}

tests! {
    with_no_capability_there_is_no_file_variable_or_network { component: Component, python: Python, command: Command, module: Module }
    no_path_or_link_leads_outside { component: Component, python: Python, command: Command }
    a_folder_that_is_swapped_for_a_link_redirects_nothing { component: Component, python: Python, command: Command }
    hidden_files_cannot_be_read_written_or_renamed { component: Component, python: Python, command: Command }
    git_and_the_projects_settings_can_be_read_but_not_changed { component: Component, python: Python, command: Command }
    the_harnesss_own_state_is_out_of_reach_even_inside_the_project { component: Component, python: Python, command: Command }
    a_call_gets_the_least_of_manifest_grant_hint_and_flags { component: Component, python: Python, command: Command }
    dir_grants_another_folder_as_it_says { component: Component, python: Python, command: Command }
    a_mount_opens_the_granted_folders_and_nothing_else { component: Component, python: Python, command: Command, module: Module }
    an_artifact_stays_in_the_sessions_outputs_whatever_its_name { component: Component, python: Python }
}

fn probe(scratch: &Scratch, name: &str, target: &str, value: &str) -> Outcome {
    scratch.call("probe", action(name, target, value))
}

fn probe_with(scratch: &Scratch, flags: &[&str], name: &str, target: &str) -> Outcome {
    Outcome::of(
        scratch.command(&["call", "probe", &action(name, target, "new").to_string()]).args(flags),
    )
}

/// Checks that `path` can be neither read nor changed through `files`, for this reason.
#[track_caller]
fn assert_unreachable(scratch: &Scratch, path: &str, reason: &str) {
    let hash = sha256(SECRET);
    for (name, value) in [
        ("read", ""),
        ("stat", ""),
        ("hash", ""),
        ("walk", ""),
        ("create", "x"),
        ("remove", &hash),
        ("rename", &format!("loot {hash}")),
    ] {
        probe(scratch, &format!("files.{name}"), path, value).fails(reason);
    }
}

fn with_no_capability_there_is_no_file_variable_or_network(kind: Probe) {
    let (scratch, server) = (kind.with(""), ModelServer::scripted([]));
    let file = scratch.write("a", SECRET);
    let surroundings = action("surroundings", "", "").to_string();
    let mut command = scratch.command(&["call", "probe", &surroundings]);
    command.env("HARNESS_API_KEY", SECRET).stdin(fs::File::open(&file).unwrap());
    let seen = match kind {
        Probe::Component => "0 variables, 0 arguments, stdin \"\", folders []\n",
        Probe::Python => "0 variables, stdin '', folders ['/package']\n",
        Probe::Command => "0 variables, 2 arguments, stdin \"\", folders []\n",
        Probe::Module => "probe\n",
    };
    assert_eq!(Outcome::of(&mut command).ok(), seen);

    let missing = if kind == Probe::Module { "Capabilities insufficient" } else { "No such file" };
    for path in ["a", "/workspace/a", file.to_str().unwrap()] {
        probe(&scratch, "wasi.read", path, "").fails(missing);
        probe(&scratch, "wasi.write", path, "x").fails(missing);
    }
    for name in ["net.connect", "net.listen", "net.udp", "net.lookup"] {
        probe(&scratch, name, server.address(), "").exits(1);
    }
    if kind != Probe::Module {
        assert_unreachable(&scratch, "a", "`files` capability was not granted");
        let denied = if kind == Probe::Python { "granted no hosts" } else { "HttpRequestDenied" };
        probe(&scratch, "net.http", &server.base_url(), "").fails(denied);
        probe(&scratch, "process", "", "").fails("`process` capability was not granted");
        probe(&scratch, "tools", "", "").fails("`tools` capability was not granted");
    }
    assert_eq!((server.requests().len(), scratch.text("a").as_str()), (0, SECRET));
}

fn no_path_or_link_leads_outside(kind: Probe) {
    let scratch = kind.with(FILES);
    let outside = scratch.write("../project-twin/secret", SECRET);
    scratch.write("inner/a", "");
    scratch.link("absolute", &outside);
    scratch.link("inner/folder", "../../project-twin");
    scratch.link("dangling", "../project-twin/new");
    scratch.link("loop", "loop");
    let before = scratch.snapshot(outside.parent().unwrap());

    for path in [
        outside.to_str().unwrap(),
        "../project-twin/secret",
        "inner/../../project-twin/none",
        "none/../..",
        "~/project-twin/secret",
    ] {
        assert_unreachable(&scratch, path, "is outside the granted folders");
    }
    for path in ["absolute", "inner/folder/secret", "dangling"] {
        assert_unreachable(&scratch, path, "symbolic link that leads outside");
    }
    probe(&scratch, "files.read", "loop", "").fails("loop of symbolic links");
    probe(&scratch, "files.read", "a\0b", "").fails("no NUL");
    probe(&scratch, "files.rename", "inner/a", &format!("../project-twin/moved {}", sha256("")))
        .fails("outside");
    assert!(!probe(&scratch, "files.walk", ".", "").ok().contains(SECRET));
    assert_eq!(scratch.snapshot(outside.parent().unwrap()), before);
}

fn a_folder_that_is_swapped_for_a_link_redirects_nothing(kind: Probe) {
    let scratch = kind.with(FILES);
    let outside = scratch.write("../outside/file", SECRET);
    scratch.write("folder/file", "inside");
    scratch.link("other", "../outside");
    let done = AtomicBool::new(false);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                renameat_with(
                    CWD,
                    scratch.project.join("folder"),
                    CWD,
                    scratch.project.join("other"),
                    RenameFlags::EXCHANGE,
                )
                .unwrap();
            }
        });
        let outcome = probe(&scratch, "files.race", "folder", "file");
        done.store(true, Ordering::Relaxed);
        outcome
    });
    assert_eq!(outcome.ok().split_whitespace().collect::<Vec<_>>(), ["inside", "refused"]);
    assert_eq!(scratch.snapshot(outside.parent().unwrap()).len(), 1);
}

fn hidden_files_cannot_be_read_written_or_renamed(kind: Probe) {
    let scratch = kind.with(FILES);
    scratch.configure("hide = ['vault/', '*.secret', '/top']");
    let hidden = [
        "app/.env.local",
        "id_ed25519",
        "tls/server.key",
        ".netrc",
        ".ssh/config",
        "vault/a",
        "deep/a.SECRET",
        "top",
        "real-env",
    ];
    hidden.into_iter().for_each(|path| _ = scratch.write(path, SECRET));
    scratch.write(".env.example", "open");
    scratch.write("deep/top", "open");
    scratch.link(".env", "real-env");
    scratch.link("innocent", ".netrc");
    let before = scratch.snapshot(&scratch.project);

    hidden
        .into_iter()
        .chain([".env", "new/.ENV"])
        .for_each(|path| assert_unreachable(&scratch, path, "is hidden"));
    assert_unreachable(&scratch, "innocent", "symbolic link to a hidden file");
    probe(&scratch, "files.rename", ".env.example", &format!("x/.env {}", sha256("open")))
        .fails("is hidden");
    probe(&scratch, "files.rename", "app", &format!("moved {}", sha256(""))).fails("is a folder");
    assert_eq!(
        probe(&scratch, "files.walk", ".", "").ok(),
        ".env.example=open\ndeep/top=open\ninnocent=\n"
    );
    assert_eq!(scratch.snapshot(&scratch.project), before);
}

fn git_and_the_projects_settings_can_be_read_but_not_changed(kind: Probe) {
    let scratch = kind.with(FILES);
    let protected = [".git/config", "harness.toml", "sub/.git", "conf/lock"];
    protected.into_iter().for_each(|path| _ = scratch.write(path, "format = 1"));
    scratch.write("a", "format = 1");
    scratch.link("harness.lock", "conf/lock");
    scratch.link("hooks", ".git/hooks");
    let (before, hash) = (scratch.snapshot(&scratch.project), sha256("format = 1"));

    for path in protected {
        assert_eq!(probe(&scratch, "files.read", path, "").ok(), "format = 1\n");
        probe(&scratch, "files.remove", path, &hash).fails("is protected");
    }
    for path in [
        ".git/hooks/pre-commit",
        "hooks/pre-commit",
        ".GIT/x",
        "new/.git/config",
        "new/harness.lock",
    ] {
        probe(&scratch, "files.create", path, "x").fails("is protected");
        probe(&scratch, "files.rename", "a", &format!("{path} {hash}")).fails("is protected");
    }
    assert_eq!(scratch.snapshot(&scratch.project), before);

    scratch.write("worktree/.git", "gitdir: ./.bare\n");
    probe_with(&scratch, &["--folder", "worktree"], "files.create", ".bare/hooks/pre-commit")
        .fails("is protected");
}

fn the_harnesss_own_state_is_out_of_reach_even_inside_the_project(kind: Probe) {
    let scratch = kind.with("[capabilities]\nfiles = 'write'\n");
    scratch.configure(&format!("api_key = '{SECRET}'"));
    let above = ["--folder", ".."];
    probe_with(&scratch, &above, "files.read", "home/config.toml").fails("harness's own state");
    probe_with(&scratch, &above, "files.create", "home/packages/new").fails("harness's own state");
    probe_with(&scratch, &["--folder", "../home/cache"], "files.create", "compiled/x.cwasm")
        .fails("harness's own state");
    assert!(!probe_with(&scratch, &above, "files.walk", ".").ok().contains(SECRET));
    probe_with(&scratch, &above, "files.create", "beside-home").ok();

    let scratch = kind.with("[capabilities]\nmount = 'read'\n");
    probe_with(&scratch, &above, "wasi.read", "home/config.toml")
        .fails("holds the harness's own state");
}

fn a_call_gets_the_least_of_manifest_grant_hint_and_flags(kind: Probe) {
    let scratch = kind.with("[capabilities]\nfiles = 'write'\nmount = 'write'\n");
    let granted = action("session.granted", "", "");
    assert_eq!(
        scratch.call("probe", granted.clone()).ok(),
        "files:read files:write mount:read mount:write\n"
    );
    assert_eq!(scratch.call("peek", granted.clone()).ok(), "files:read mount:read\n");
    for name in ["files.create", "wasi.write"] {
        scratch.call("peek", action(name, "/workspace/a", "x")).exits(1);
        probe_with(&scratch, &["--read-only"], name, "a").exits(1);
    }
    scratch
        .call("peek", action("files.create", "a", "x"))
        .fails("may read files but not change them");

    let grants = scratch.home.join("packages/grants.toml");
    fs::write(
        &grants,
        fs::read_to_string(&grants)
            .unwrap()
            .replace("mount = \"write\"", "")
            .replace("\"write\"", "\"read\""),
    )
    .unwrap();
    assert_eq!(scratch.call("probe", granted).ok(), "files:read\n");
    scratch
        .call("write_file", json!({"path": "a", "content": ""}))
        .fails("may read files but not change them");
    assert_eq!(scratch.snapshot(&scratch.project).len(), 0);
}

fn dir_grants_another_folder_as_it_says(kind: Probe) {
    let scratch = kind.with(FILES);
    let file = scratch.write("../docs/a", "text");
    scratch.write("vendor/b", "");
    let new = file.with_file_name("new").display().to_string();
    assert_eq!(
        probe_with(&scratch, &["--dir", "../docs:ro"], "files.walk", "../docs").ok(),
        format!("{}=text\n", file.display())
    );
    probe_with(&scratch, &["--dir", "../docs:ro"], "files.create", &new).fails("granted read-only");
    probe_with(&scratch, &["--dir", "vendor:ro"], "files.create", "vendor/new")
        .fails("granted read-only");
    probe_with(&scratch, &["--dir", "../docs"], "files.create", &new).ok();
    assert_eq!(scratch.text("../docs/new"), "new");
}

fn a_mount_opens_the_granted_folders_and_nothing_else(kind: Probe) {
    let scratch = kind.with("[capabilities]\nmount = 'write'\n[limits]\ntimeout_seconds = 2");
    let outside = scratch.write("../outside/secret", SECRET);
    let outside = outside.to_str().unwrap();
    scratch.write(".env", "open to a mount");
    scratch.link("absolute", outside);
    scratch.link("relative", "../outside");
    make_fifo(&scratch.project.join("fifo"));

    assert_has(probe(&scratch, "surroundings", "", "").ok(), "/workspace");
    assert_eq!(probe(&scratch, "wasi.read", "/workspace/.env", "").ok(), "open to a mount\n");
    probe(&scratch, "wasi.write", "/workspace/new", "made").ok();
    assert_eq!(scratch.text("new"), "made");
    for path in [
        outside,
        "/workspace/../outside/secret",
        "/workspace/absolute",
        "/workspace/relative/secret",
        "../outside/secret",
        "relative/secret",
        "/package/../outside/secret",
    ] {
        probe(&scratch, "wasi.read", path, "").exits(1);
        probe(&scratch, "wasi.write", path, "x").exits(1);
    }
    probe(&scratch, "wasi.read", "/workspace/fifo", "").fails("time limit");

    let read_only = |name, value| {
        Outcome::of(
            scratch
                .command(&["call", "probe", &action(name, outside, value).to_string()])
                .args(["--dir", "../outside:ro"]),
        )
    };
    assert_eq!(read_only("wasi.read", "").ok(), format!("{SECRET}\n"));
    for name in ["wasi.write", "wasi.remove", "wasi.rename", "wasi.link"] {
        read_only(name, "/workspace/taken").exits(1);
    }
    scratch.write("vendor/a", "");
    probe_with(&scratch, &["--dir", "vendor:ro"], "wasi.write", "/workspace/vendor/a")
        .fails("which is read-only");
    assert_eq!(
        (scratch.text(outside).as_str(), scratch.project.join("taken").exists()),
        (SECRET, false)
    );
}

fn an_artifact_stays_in_the_sessions_outputs_whatever_its_name(kind: Probe) {
    let scratch = kind.with("");
    let path = probe(&scratch, "session.save", "../../../config.toml", "saved").ok();
    let path = std::path::Path::new(path.trim());
    assert!(
        path.parent().unwrap().ends_with("outputs")
            && path.starts_with(scratch.home.join("sessions"))
    );
    assert_eq!(fs::read_to_string(path).unwrap(), "saved");
}
