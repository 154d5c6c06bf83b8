//! `harness gc` frees what nothing needs, and no more.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use harness_test_support::{Api, ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use super::python::{python_home, tool_file};
use super::{answer, named, sh};
use crate::conversations::against;
use crate::fixtures::{and_terminal, assert_has, bare_home, install};
use crate::protocols::Peer;

/// A home with nothing installed, whose cache is not the one that the other tests share.
pub fn with_own_cache() -> Scratch {
    let scratch = bare_home();
    fs::remove_file(scratch.home.join("cache")).unwrap();
    scratch
}

pub fn files_in(scratch: &Scratch, folder: &str) -> Vec<PathBuf> {
    scratch.snapshot(&scratch.home.join(folder)).into_keys().filter(|it| it.is_file()).collect()
}

/// Gives a home its own cache, with the compiled code of the packages that it has stored.
fn unshare_cache(scratch: &Scratch) {
    let cache = scratch.home.join("cache");
    let shared = cache.canonicalize().unwrap().join("compiled");
    fs::remove_file(&cache).unwrap();
    fs::create_dir_all(cache.join("compiled")).unwrap();
    let stored = scratch.snapshot(&scratch.home.join("packages/store"));
    for entry in shared.read_dir().unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if stored.values().any(|sha256| name.starts_with(&format!("{sha256}-"))) {
            fs::copy(entry.path(), cache.join("compiled").join(name)).unwrap();
        }
    }
}

#[track_caller]
fn gc(scratch: &Scratch, flags: &str) -> Value {
    sh(scratch, format!("gc --json {flags}").trim()).exits(0).json()
}

/// The names of what was removed of one kind, sorted. A file with no other name has its own.
fn removed(report: &Value, kind: &str) -> Vec<String> {
    let name = |item: &Value| {
        let file = item["path"].as_str().unwrap().rsplit('/').next();
        item["name"].as_str().or(file).unwrap().to_owned()
    };
    let items = report["items"].as_array().unwrap().iter();
    let mut names: Vec<_> = items.filter(|it| it["kind"] == kind).map(name).collect();
    names.sort();
    names
}

fn make_old(scratch: &Scratch, path: &Path) {
    let inner = path.is_dir().then(|| scratch.snapshot(path).into_keys());
    for path in inner.into_iter().flatten().chain([path.to_owned()]) {
        let time = SystemTime::now() - Duration::from_hours(40 * 24);
        File::open(path).unwrap().set_modified(time).unwrap();
    }
}

#[test]
fn a_version_stays_while_it_is_installed_locked_or_in_a_session() {
    let scratch = with_own_cache();
    let version = |version| named(&scratch, "notes", version, "");
    let other = scratch.root.join("other");
    fs::rename(version("1.0.0"), scratch.write("../other/readme", "").with_file_name("notes"))
        .unwrap();
    sh(&scratch, "pin ../other/notes --folder ../other --yes").ok();
    sh(&scratch, "trust --revoke --folder ../other").ok();
    install(&scratch, &version("2.0.0")).ok();
    assert_eq!(answer(&scratch, "notes"), "2.0.0");
    install(&scratch, &version("3.0.0")).ok();
    install(&scratch, &version("4.0.0")).ok();
    let code = &files_in(&scratch, "cache/compiled")[0];
    let of_other_engine = format!("{}-0.cwasm", code.to_str().unwrap().rsplit_once('-').unwrap().0);
    fs::copy(code, &of_other_engine).unwrap();

    let before = scratch.snapshot(&scratch.home);
    let planned = gc(&scratch, "--dry-run");
    assert_has(sh(&scratch, "gc --dry-run").says("sessions prune").ok(), "Would free");
    assert_eq!(scratch.snapshot(&scratch.home), before);
    let report = gc(&scratch, "");
    assert_eq!(report["items"], planned["items"]);
    assert_eq!(removed(&report, "versions"), ["notes 3.0.0"]);
    assert_eq!(removed(&report, "compiled_code").len(), 2);
    assert!(report["bytes"].as_u64().unwrap() > 1000);
    assert_eq!(files_in(&scratch, "cache/compiled").len(), 3);

    sh(&scratch, "sessions prune --older-than 0").ok();
    let lock = scratch.text("../other/harness.lock");
    scratch.write("../other/harness.lock", "<<<<<<< HEAD");
    let report = gc(&scratch, "");
    assert_eq!(report["items"], json!([]));
    assert_has(report["notes"].to_string(), "other/harness.lock");
    scratch.write("../other/harness.lock", lock);
    assert_eq!(removed(&gc(&scratch, ""), "versions"), ["notes 2.0.0"]);
    fs::remove_dir_all(other).unwrap();
    assert_eq!(removed(&gc(&scratch, ""), "versions"), ["notes 1.0.0"]);

    let called = scratch.call("notes", json!({}));
    assert_eq!((called.stdout.trim(), called.stderr.as_str()), ("4.0.0", ""));
}

#[test]
fn a_drop_in_file_keeps_its_latest_version_its_bytecode_and_its_interpreter() {
    let scratch = python_home();
    let edit = |result| {
        scratch.write("../home/tools/mine.py", tool_file("mine", result));
        sh(&scratch, "tools").ok();
    };
    edit("1");
    unshare_cache(&scratch);
    edit("2");
    edit("3");
    let report = gc(&scratch, "");
    assert_eq!(removed(&report, "versions"), ["mine 0.0.0"; 2]);
    assert_eq!(removed(&report, "compiled_code").len(), 2);
    let cached = scratch.snapshot(&scratch.home.join("cache/compiled"));
    let called = scratch.call("mine", json!({}));
    assert_eq!((called.stdout.trim(), called.stderr.as_str()), ("3", ""));
    assert_eq!(scratch.snapshot(&scratch.home.join("cache/compiled")), cached);
}

#[test]
fn a_running_server_keeps_its_versions_and_only_old_runs_and_leftovers_go() {
    let scratch = with_own_cache();
    install(&scratch, &named(&scratch, "notes", "1.0.0", "")).ok();
    let model = ModelServer::reacting(|_| Response::answer("Done."));
    let api = Api::start(&mut against(&scratch, &model, &["serve", "--port", "0"]));
    install(&scratch, &named(&scratch, "notes", "2.0.0", "")).ok();
    assert_eq!(gc(&scratch, "")["items"], json!([]));
    api.post(&json!({"messages": [{"role": "user", "content": "Hello"}]})).answer();
    let run = scratch.home.join("api-runs").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(gc(&scratch, "")["items"], json!([]));
    make_old(&scratch, &run);
    assert_eq!(removed(&gc(&scratch, ""), "api_runs").len(), 1);
    assert!(!run.exists());
    drop(api);

    let write = |path| scratch.write(&format!("../home/{path}"), "x");
    let kept = [write("cache/indexes/index"), write("api-runs/mine"), write("packages/.tmpNew")];
    let old =
        [write("cache/compiled/.tmpOld"), write("cache/indexes/git-old/HEAD").with_file_name("")];
    old.iter().chain(&kept[..2]).for_each(|path| make_old(&scratch, path));
    let fresh = write("cache/indexes/git-new/HEAD");
    write("packages/store/.staging/seal");
    write("cache/jail/running/killed/tmp/file");
    let outside = scratch.write("../outside/file", "x");
    scratch.link("../home/api-runs/run_link", outside.with_file_name(""));
    let report = gc(&scratch, "");
    assert_eq!(removed(&report, "leftovers"), [".staging", ".tmpOld", "killed"]);
    assert_eq!(removed(&report, "git_registries"), ["git-old"]);
    assert_eq!(removed(&report, "versions"), ["notes 1.0.0"]);
    assert!(fresh.exists());
    assert_eq!(removed(&gc(&scratch, "--older-than 0"), "api_runs"), ["run_link"]);
    assert!(kept.iter().chain([&outside]).all(|path| path.exists()));
}

#[test]
fn a_jails_home_goes_once_it_is_idle_but_for_what_the_project_points_into() {
    let scratch = and_terminal(bare_home());
    unshare_cache(&scratch);
    let outside = scratch.write("../outside/berry/file", "x");
    let command = format!(
        "cd; mkdir -p .local/share/uv/python go/mod; echo x | tee .local/share/uv/python/3 go/mod/a; \
         chmod 500 go/mod go; ln -s {} .yarn; pwd",
        scratch.root.join("outside").display()
    );
    let mut client = Peer::start(&mut scratch.command(&["mcp"]));
    let about = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about});
    client.ask("initialize", hello);
    let call = json!({"name": "run_command", "arguments": {"command": command}});
    let result = client.ask("tools/call", call)["result"]["content"][0]["text"].take();
    let home =
        PathBuf::from(result.as_str().unwrap().lines().find(|it| it.starts_with('/')).unwrap());
    assert_has(gc(&scratch, "")["notes"].to_string(), "Kept 1 jail home");
    assert!(home.join("go/mod/a").exists());
    assert_eq!(client.end(), Some(0));

    assert_eq!(removed(&gc(&scratch, ""), "jail_homes"), [scratch.project.to_str().unwrap()]);
    assert!(!home.join("go").exists() && home.join(".local/share/uv/python/3").exists());
    assert_has(scratch.call("run_command", json!({"command": "ls -a ~"})).ok(), ".local");
    sh(&scratch, "grants narrow terminal paths=docs/").ok();
    scratch.call("run_command", json!({"command": "mkdir -p ~/.local/share/uv/python/3"})).ok();
    fs::remove_dir_all(&scratch.project).unwrap();
    let mut elsewhere = scratch.command(&["gc"]);
    Outcome::of(elsewhere.current_dir(&scratch.root)).ok();
    assert_eq!(scratch.home.join("cache/jail/projects").read_dir().unwrap().count(), 0);
    assert!(outside.exists());
}
