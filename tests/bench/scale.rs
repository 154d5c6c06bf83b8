//! Each job at its usual size and at ten times that. Neither time nor memory may grow more than tenfold.

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::{Value, json};

use crate::agent::source_file;
use crate::measure::{Cost, Figure, cost_of, median, new_home};
use crate::packages::home_with;

const RUNS: usize = 5;

/// Sets a job of this size up, and returns what runs it once.
type Job = fn(usize) -> Box<dyn Fn() -> Cost>;

/// The smallest come first, while our own memory is less than theirs.
const JOBS: [(&str, usize, Job); 6] = [
    ("packages, for one answer", 10, packages),
    ("stored sessions, for --continue", 200, |count| {
        sessions(count, &["run", "--continue", "Go on"])
    }),
    ("stored sessions, for sessions list --all", 200, |count| {
        sessions(count, &["sessions", "list", "--all"])
    }),
    ("files, which a turn lists, searches and runs a command among", 5000, files),
    ("lines in a file that is read, searched and edited", 25_000, file_size),
    ("steps that each read 4 KB", 100, steps),
];

pub fn figures(_: &Scratch) -> Vec<Figure> {
    let of_job = |(what, size, job): (&str, usize, Job)| {
        let runs = [job(size), job(size * 10)];
        // The first pair warms the caches.
        let costs: Vec<_> = (0..=RUNS).map(|_| runs.each_ref().map(|run| run())).collect();
        let ratio = |unit: &str, of: fn(&Cost) -> f64| {
            let [usual, large] = [0, 1].map(|at| median(costs[1..].iter().map(|it| of(&it[at]))));
            let name = format!("{size} and {} {what}: {usual:.0} and {large:.0} {unit}", size * 10);
            Figure::new(name, large / usual, "x").at_most(10.0)
        };
        [ratio("ms", |it| it.wall_ms), ratio("MiB", Cost::peak_mib)]
    };
    JOBS.into_iter().flat_map(of_job).collect()
}

fn files(count: usize) -> Box<dyn Fn() -> Cost> {
    let scratch = new_home();
    for file in 0..count {
        scratch.write(
            &format!("{}/{}/file_{file}.rs", file / 1000, file / 20),
            format!("// {file}\n"),
        );
    }
    let calls = vec![
        ("glob", json!({"pattern": "**/file_7.rs"})),
        ("grep", json!({"pattern": "// 7$"})),
        ("run_command", json!({"command": "date +%N >stamp"})),
    ];
    Box::new(move || turn(&scratch, calls.clone()))
}

fn file_size(lines: usize) -> Box<dyn Fn() -> Cost> {
    let scratch = new_home();
    scratch.write(
        "large.rs",
        (0..lines)
            .map(|it| format!("    let value_{it} = compute(\"text\");\n"))
            .collect::<String>()
            + "// Old end\n",
    );
    let edit =
        |old, new| ("edit_file", json!({"path": "large.rs", "old_str": old, "new_str": new}));
    let calls = vec![
        ("read_file", json!({"path": "large.rs", "start_line": lines - 10})),
        ("grep", json!({"pattern": "Old end"})),
        edit("Old end", "New end"),
        edit("New end", "Old end"),
    ];
    Box::new(move || turn(&scratch, calls.clone()))
}

fn steps(count: usize) -> Box<dyn Fn() -> Cost> {
    let scratch = new_home();
    let read = |file| {
        scratch.write(&format!("{file}.rs"), source_file(file));
        ("read_file", json!({"path": format!("{file}.rs")}))
    };
    let calls: Vec<_> = (0..count).map(read).collect();
    // A context that both runs fill, as a request that grows must cost more.
    scratch.configure("context_tokens = 32000\nmax_steps = 2000");
    Box::new(move || turn(&scratch, calls.clone()))
}

fn packages(count: usize) -> Box<dyn Fn() -> Cost> {
    let scratch = home_with(count);
    Box::new(move || turn(&scratch, Vec::new()))
}

fn sessions(count: usize, arguments: &'static [&'static str]) -> Box<dyn Fn() -> Cost> {
    let (scratch, server) = (new_home(), ModelServer::unchecked(|_| Response::answer("Done.")));
    scratch.write("tasks", "Answer\n\n".repeat(count));
    let run = move |arguments: &[&str]| {
        let mut command = scratch.command(arguments);
        cost_of(command.env("HARNESS_BASE_URL", server.base_url()).env("HARNESS_MODEL", "scripted"))
    };
    run(&["batch", "tasks"]);
    Box::new(move || run(arguments))
}

/// A step for each call. None may fail.
fn turn(scratch: &Scratch, calls: Vec<(&'static str, Value)>) -> Cost {
    let (count, calls) = (calls.len(), std::sync::Mutex::new(calls.into_iter()));
    let server = ModelServer::unchecked(move |request| {
        let text = std::str::from_utf8(&request.bytes).unwrap();
        if text.contains("Write a summary") {
            return Response::answer("Files were read.");
        }
        match calls.lock().unwrap().next() {
            Some((tool, arguments)) => Response::call(tool, arguments),
            None if count > 0 && text.contains("\"Error: ") => {
                Response::error(400, "a call failed")
            }
            None => Response::answer("All done."),
        }
    });
    cost_of(&mut scratch.run_command(&server, &[]))
}
