//! What a long conversation costs, and what undo does.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use crate::agent::source_file;
use crate::commands::large_project;
use crate::measure::{Cost, Figure, RUNS, cost_of, median};

const STEPS: usize = 1000;
/// Small, so that the run goes through many folds and summaries.
const CONTEXT_TOKENS: &str = "32000";

struct Long {
    cpu_ms: f64,
    session_mib: f64,
    summaries: usize,
    resume_ms: f64,
    fork_ms: f64,
}

pub fn long(scratch: &Scratch) -> Vec<Figure> {
    (0..STEPS).for_each(|file| _ = scratch.write(&format!("../long/{file}.rs"), source_file(file)));
    let rounds: Vec<_> =
        (0..RUNS).map(|_| [1, STEPS / 2, STEPS].map(|steps| converse(scratch, steps))).collect();
    let of = |value: fn(&[Long; 3]) -> f64| median(rounds.iter().map(value));
    let figure = |name: &str, value, unit, target| Figure {
        name: format!("1,000 steps: {name}"),
        value,
        unit,
        target,
    };
    let half = (STEPS / 2) as f64;
    let (early, late) = (
        of(|[one, half, _]| half.cpu_ms - one.cpu_ms) / half,
        of(|[_, half, all]| all.cpu_ms - half.cpu_ms) / half,
    );
    vec![
        figure("summaries", of(|[.., all]| all.summaries as f64), "", None),
        figure("CPU for each of the first 500", early, "ms", None),
        figure("CPU for each of the last 500", late, "ms", None),
        figure("the last by the first", late / early, "x", Some(1.25)),
        figure("the session's size", of(|[.., all]| all.session_mib), "MiB", None),
        figure(
            "that by its size at 500",
            of(|[_, half, all]| all.session_mib / half.session_mib),
            "x",
            Some(2.1),
        ),
        figure(
            "resume and one answer, from start to exit",
            of(|[.., all]| all.resume_ms),
            "ms",
            Some(100.0),
        ),
        figure("`sessions fork`, from start to exit", of(|[.., all]| all.fork_ms), "ms", None),
        figure(
            "the fork by the resume",
            of(|[.., all]| all.fork_ms / all.resume_ms),
            "x",
            Some(2.0),
        ),
    ]
}

fn converse(scratch: &Scratch, steps: usize) -> Long {
    let summaries = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&summaries);
    let server = ModelServer::unchecked(move |request| {
        if String::from_utf8_lossy(&request.bytes[..200]).contains("Write a summary") {
            counted.fetch_add(1, Relaxed);
            return Response::answer(&"A summary. ".repeat(20));
        }
        match request.number - counted.load(Relaxed) {
            file if file < steps => {
                Response::call("read_file", json!({"path": format!("{file}.rs")}))
            }
            _ => Response::answer("All done."),
        }
    });
    let run = |flags: &[&str]| {
        let mut command =
            scratch.run_command(&server, &["--folder", "../long", "--max-steps", "2000"]);
        cost_of(command.args(flags).env("HARNESS_CONTEXT_TOKENS", CONTEXT_TOKENS))
    };
    scratch.harness(&["sessions", "prune", "--older-than", "0"]).ok();
    let cpu_ms = run(&[]).cpu_ms;
    let files =
        scratch.snapshot(&scratch.home.join("sessions")).into_keys().filter(|path| path.is_file());
    let session_mib =
        files.map(|path| path.metadata().unwrap().len()).sum::<u64>() as f64 / f64::from(1 << 20);
    Long {
        cpu_ms,
        session_mib,
        summaries: summaries.load(Relaxed),
        resume_ms: run(&["--continue"]).wall_ms,
        fork_ms: cost_of(&mut scratch.command(&["sessions", "fork", "--folder", "../long"]))
            .wall_ms,
    }
}

/// What a turn takes in a large project, beyond what it takes in one of a single file.
pub fn undo(scratch: &Scratch) -> Vec<Figure> {
    let (large, small) =
        (large_project(scratch), scratch.write("../small/notes", "0").with_file_name(""));
    let (small, edits) = (small.to_str().unwrap(), AtomicUsize::new(0));
    scratch.write("../large/notes", "0");
    let edit = |folder: &str| {
        let old = std::fs::read_to_string(format!("{folder}/notes")).unwrap();
        let new = (edits.fetch_add(1, Relaxed) + 1).to_string();
        one_call(
            scratch,
            folder,
            "edit_file",
            json!({"path": "notes", "old_str": old, "new_str": new}),
        )
        .wall_ms
    };
    let read =
        |folder: &str| one_call(scratch, folder, "read_file", json!({"path": "notes"})).wall_ms;
    let git_status = || cost_of(Command::new("git").arg("status").current_dir(&large)).wall_ms;

    let figures = |case: &str| {
        let _ = std::fs::remove_dir_all(scratch.home.join("snapshots"));
        let first = edit(&large) - edit(small);
        let rounds: Vec<_> =
            (0..2 * RUNS + 1).map(|_| [edit(&large) - edit(small), git_status()]).collect();
        let [added, git] = [0, 1].map(|at| median(rounds.iter().map(|round| round[at])));
        // Apart, since whatever follows a walk of the tree finds the processor's caches cold.
        let reading = median((0..10 * RUNS + 1).map(|_| read(&large) - read(small)));
        let figure = |name: &str, value, unit, target| Figure {
            name: format!("undo among 50,000 files{case}: {name}"),
            value,
            unit,
            target,
        };
        [
            figure("the first snapshot, once", first, "ms", None),
            figure("added to each later turn that writes", added, "ms", None),
            figure("`git status`", git, "ms", None),
            figure("the one by the other", added / git, "x", Some(2.0)),
            figure("added to a turn that only reads", reading, "ms", Some(1.0)),
        ]
    };
    let plain = figures("");
    add_history_and_dependencies(scratch, &large);
    plain.into_iter().chain(figures(", a 1 GB .git and node_modules")).collect()
}

/// Adds 1 GB of packs and 1,000 tags to the project's 50,000 loose objects, and an ignored
/// `node_modules` of 100,000 files.
fn add_history_and_dependencies(scratch: &Scratch, project: &str) {
    for file in 0..100_000 {
        scratch.write(&format!("../large/node_modules/package{}/{file}.js", file / 50), "");
    }
    let script = "for n in 1 2 3 4; do
            head -c 256M /dev/urandom > ../blob
            git tag blob$n $(git -c core.bigFileThreshold=1 -c core.compression=0 hash-object -w ../blob)
        done
        rm ../blob; seq -f 'create refs/tags/v%g HEAD' 1000 | git update-ref --stdin; git pack-refs; sync";
    Outcome::of(Command::new("sh").args(["-ec", script]).current_dir(project)).ok();
}

fn one_call(scratch: &Scratch, folder: &str, tool: &'static str, arguments: Value) -> Cost {
    let server = ModelServer::unchecked(move |request| match request.results().as_slice() {
        [] => Response::call(tool, arguments.clone()),
        [result] if !result.starts_with("Error") => Response::answer("All done."),
        _ => Response::error(400, "the call failed"),
    });
    cost_of(&mut scratch.run_command(&server, &["--folder", folder]))
}
