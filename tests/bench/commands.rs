//! What the jail adds to a command.

use std::process::{Command, Stdio};

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::json;

use crate::measure::{Cost, Figure, RUNS, cost_of, median};

const COMMANDS: usize = 100;
const FOLDERS: usize = 2500;
const FILES_IN_EACH: usize = 20;

pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    let large = large_project(scratch);
    // Without its path it is forked, and with a socket for its input it reads `~/.bashrc`.
    let mut bash = Command::new("/bin/bash");
    bash.args(["-c", "true"]).env_clear().stdin(Stdio::null());
    let mut plain = || cost_of(&mut bash).wall_ms;
    let mut figures = Vec::new();
    for mode in ["namespaces", "landlock"] {
        let flags = ["--sandbox", mode, "--folder", &large];
        let session = |commands, script| run(scratch, &flags, commands, script);
        // The scripted model's round trip counts against the harness.
        let added = (0..RUNS).map(|_| {
            let further = session(COMMANDS + 1, "true").wall_ms - session(1, "true").wall_ms;
            further / COMMANDS as f64 - median((0..COMMANDS).map(|_| plain()))
        });
        let first = (0..RUNS).map(|_| {
            let call = ["call", "run_command", r#"{"command": "true"}"#];
            cost_of(scratch.command(&call).args(flags)).wall_ms
        });
        let flood = (0..RUNS).map(|_| session(1, "yes 123456789 | head -c 200000000").peak_mib());
        let figure = |name, value, unit, target| {
            Figure::new(format!("{mode}: {name}"), value, unit).at_most(target)
        };
        figures.extend([
            figure("each further `true`, beyond plain `bash -c true`", median(added), "ms", 8.0),
            figure(
                "`harness call` of a first `true`, among 50,000 files",
                median(first),
                "ms",
                200.0,
            ),
            figure("peak memory while a command prints 200 MB", median(flood), "MiB", 50.0),
        ]);
    }
    figures
}

fn run(scratch: &Scratch, flags: &[&str], commands: usize, script: &'static str) -> Cost {
    let server = ModelServer::unchecked(move |request| {
        let passed = || request.results().iter().all(|result| result.contains("exit code 0"));
        match request.number {
            number if number < commands => {
                Response::call("run_command", json!({"command": script}))
            }
            _ if passed() => Response::answer("All done."),
            _ => Response::error(400, "a command failed"),
        }
    });
    cost_of(&mut scratch.run_command(&server, flags))
}

/// A repository with a hidden file, so that the jail has something to guard.
pub fn large_project(scratch: &Scratch) -> String {
    let project = scratch.write("../large/.env", "KEY=dummy").with_file_name("");
    if !project.join(".git").exists() {
        for (folder, file) in
            (0..FOLDERS).flat_map(|it| (0..FILES_IN_EACH).map(move |file| (it, file)))
        {
            scratch.write(
                &format!("../large/{}/{folder}/file_{file}.rs", folder % 50),
                format!("// {folder} {file}\n"),
            );
        }
        scratch.write(
            "../large/.gitignore",
            ".env\ntarget/\nnode_modules/\n*.log\n*.py[cod]\n/dist\n",
        );
        let commit = "git init -q && git add . && git -c gc.auto=0 -c maintenance.auto=false -c user.name=a -c user.email=a@example.com commit -qm a";
        Outcome::of(Command::new("sh").args(["-c", commit]).current_dir(&project)).ok();
    }
    project.display().to_string()
}
