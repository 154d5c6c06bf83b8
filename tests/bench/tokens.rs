//! How many bytes the model is sent, which is what a user pays for.

use std::env;
use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Response, Scratch, mcp_server_with_150_tools};
use serde_json::{Value, json};

use crate::measure::{Figure, new_home};

const SOURCE: &str = "more_itertools/more.py";
const TESTS: &str = "tests/test_more.py";
const RUN_TESTS: &str = "python3 -m unittest tests.test_more.NumericRangeTests";

pub fn figures(_: &Scratch) -> Vec<Figure> {
    let released = env::var_os("HARNESS_BENCH_RELEASED").expect("scripts/bench to run this");
    let [now, before] = [new_home(), Scratch::new(released)].map(|it| bug_fix_kb(&it));
    let server = mcp_server_with_150_tools();
    let with_mcp = format!("[mcp_servers.tracker]\nurl = '{}'", server.base_url());
    vec![
        Figure::new("the first request, with all default tools", first_kb("", "web_search"), "KB")
            .at_most(8.0),
        Figure::new(
            "the same with 150 MCP tools",
            first_kb(&with_mcp, "tracker__watch_notification"),
            "KB",
        )
        .at_most(16.0),
        Figure::new("a scripted bug fix: all its requests", now, "KB"),
        Figure::new("the same with release 0.1.0", before, "KB"),
        Figure::new("the same, now / release 0.1.0", now / before, "").at_most(0.8),
    ]
}

/// Returns the size of the first request in a repository. It must mention `tool`.
fn first_kb(settings: &str, tool: &str) -> f64 {
    let scratch = new_home();
    check_out(&scratch);
    scratch.configure(settings);
    let model = ModelServer::scripted([Response::answer("Done.")]);
    // The key only makes `web_search` one of the tools.
    Outcome::of(scratch.run_command(&model, &[]).env("SERPER_API_KEY", "dummy")).ok();
    let request = model.last_request();
    assert!(request.offered_tools().iter().any(|name| name == tool));
    request.bytes.len() as f64 / 1000.0
}

/// Returns the size of all requests in a turn that fixes a real bug of more-itertools 10.5.0:
/// `reversed(numeric_range(0))` raises an `IndexError`.
fn bug_fix_kb(scratch: &Scratch) -> f64 {
    check_out(scratch);
    let steps = bug_fix().map(|(tool, arguments)| Response::call(tool, arguments));
    let model = ModelServer::scripted(steps.into_iter().chain([Response::answer("Fixed.")]));
    let outcome = scratch.run(&model, &["--json"]).exits(0);
    assert!(outcome.events_of("call_finished").iter().all(|it| it["is_error"] == false));
    let results = model.last_request().results();
    let test_runs: Vec<_> = results.iter().filter(|it| it.contains("\nRan ")).collect();
    assert!(test_runs[0].contains("IndexError") && test_runs[1].ends_with("OK"), "{test_runs:?}");
    let sent = model.requests().into_iter().map(|request| request.bytes.len());
    sent.sum::<usize>() as f64 / 1000.0
}

fn bug_fix() -> [(&'static str, Value); 13] {
    let read = |path, first: u32, last: u32| {
        ("read_file", json!({"path": path, "start_line": first, "end_line": last}))
    };
    let edit = |path, old: &str, new: &str| {
        ("edit_file", json!({"path": path, "old_str": old, "new_str": format!("{old}{new}")}))
    };
    let shell = |command| ("run_command", json!({"command": command}));
    [
        ("glob", json!({"pattern": "*.py"})),
        ("grep", json!({"pattern": "numeric_range"})),
        ("grep", json!({"pattern": "__reversed__|_get_by_index", "context": 3})),
        read(SOURCE, 2103, 2320),
        shell("python3 -c 'import more_itertools as mi; reversed(mi.numeric_range(0))'"),
        ("grep", json!({"pattern": "reversed\\(", "path": "tests", "context": 2})),
        read(TESTS, 2900, 2960),
        edit(
            TESTS,
            "    def test_reversed(self):\n        for args, expected in [\n",
            "            ((0,), []),\n",
        ),
        shell(RUN_TESTS),
        edit(
            SOURCE,
            "    def __reversed__(self):\n",
            "        if not self:\n            return iter(())\n",
        ),
        read(SOURCE, 2280, 2300),
        shell(RUN_TESTS),
        shell("git diff"),
    ]
}

/// Makes the project a repository with the source of more-itertools.
fn check_out(scratch: &Scratch) {
    let archive = env::var("HARNESS_BENCH_PROJECT").expect("scripts/bench to run this");
    let script = "tar --extract --strip-components=1 --no-same-owner --file \"$0\"
        echo __pycache__ >.gitignore; git init --quiet; git add .
        git -c user.name=bench -c user.email=bench@example.com commit --quiet --message=Start";
    Outcome::of(Command::new("sh").args(["-ec", script, &archive]).current_dir(&scratch.project))
        .ok();
}
