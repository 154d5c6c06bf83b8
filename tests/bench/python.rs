//! Python: a warm call, the time from saving a tool to its result, and what 20 tools add to a start.

use std::env;
use std::process::Command;

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::{Value, json};

use crate::measure::{Figure, RUNS, cost_of, median, new_home};
use crate::packages::start_up_ratio;

const CALLS: usize = 100;
const TOOLS: usize = 20;
/// A loop of release 0.1.0 takes most of a minute.
const EDITS: usize = 3;

pub fn warm_calls(_: &Scratch) -> Vec<Figure> {
    let with = |package: &str| {
        let scratch = new_home();
        scratch.write("multiply.py", tool_file("multiply"));
        scratch.harness(&["install", package, "--yes"]).ok();
        scratch
    };
    let program = |number| json!({"code": format!("{number} * 1001")});
    let homes = ["multiply.py", "python", "python@=0.1.0"].map(with);
    let round = |_| {
        [
            step_ms(&homes[0], "multiply", |number| json!({"number": number})),
            step_ms(&homes[1], "run_python", program),
            step_ms(&homes[2], "run_python", program),
        ]
    };
    let rounds: Vec<_> = (0..RUNS).map(round).collect();
    let [tool, now, released] = [0, 1, 2].map(|at| median(rounds.iter().map(|it| it[at])));
    vec![
        Figure::new("a warm run_python of one line", now, "ms").at_most(10.0),
        Figure::new("the same with the package python 0.1.0", released, "ms"),
        Figure::new("a warm call of a Python tool", tool, "ms"),
        Figure::new("that call / the faster run_python", tool / now.min(released), "x")
            .at_most(2.0),
    ]
}

pub fn authoring(_: &Scratch) -> Vec<Figure> {
    let released = env::var_os("HARNESS_BENCH_RELEASED").expect("scripts/bench to run this");
    let now = edit_to_result_ms(&new_home(), false);
    let before = edit_to_result_ms(&Scratch::new(released), true);
    let mut figures = vec![
        Figure::new("from saving a Python tool to its result", now, "ms").at_most(1000.0),
        Figure::new("the same with release 0.1.0, which builds it", before / 1000.0, "s"),
        Figure::new("the same, now / release 0.1.0", 100.0 * now / before, "%").at_most(2.0),
    ];
    for kind in ["linked files", "linked folders", "files of the user's", "files of the project's"]
    {
        let name = format!("one answer with {TOOLS} {kind}, by that with none");
        figures.extend(start_up_ratio(&name, [new_home(), with_tools(kind)]));
    }
    figures
}

fn tool_file(name: &str) -> String {
    format!(
        "from harness_sdk import tool\n\n@tool\ndef {name}(number: int) -> int:\n    \
         \"\"\"Multiply a number.\"\"\"\n    return number * 1001\n"
    )
}

/// A whole step counts: the time of a run with more calls, less that of a run with one.
fn step_ms(scratch: &Scratch, tool: &'static str, arguments: fn(usize) -> Value) -> f64 {
    let wall_ms = |calls: usize| {
        let server = ModelServer::unchecked(move |request| match request.number {
            done if done < calls => Response::call(tool, arguments(done)),
            _ if request.results().last() == Some(&((calls - 1) * 1001).to_string()) => {
                Response::answer("All done.")
            }
            _ => Response::error(400, "the call's value did not arrive"),
        });
        cost_of(&mut scratch.run_command(&server, &[])).wall_ms
    };
    (wall_ms(CALLS + 1) - wall_ms(1)) / CALLS as f64
}

/// The template is linked, and has been called before.
fn edit_to_result_ms(scratch: &Scratch, needs_build: bool) -> f64 {
    let build = || {
        if needs_build { cost_of(&mut scratch.command(&["build", "hello"])).wall_ms } else { 0.0 }
    };
    let call = || -> Command { scratch.command(&["call", "greet", r#"{"name": "Ada"}"#]) };
    scratch.harness(&["new", "hello", "--lang", "python"]).ok();
    let source = scratch.text("hello/tools.py");
    build();
    scratch.harness(&["install", "hello", "--link", "--yes"]).ok();
    cost_of(&mut call());
    median((0..EDITS).map(|edit| {
        scratch.write("hello/tools.py", source.replace("Hello", &format!("Edit {edit}")));
        let building_ms = build();
        let called = cost_of(&mut call());
        assert_eq!(called.stdout, format!("Edit {edit}, Ada!\n").as_bytes());
        building_ms + called.wall_ms
    }))
}

fn with_tools(kind: &str) -> Scratch {
    let scratch = new_home();
    for name in (0..TOOLS).map(|number| format!("tool{number}")) {
        let path = match kind {
            "linked files" => format!("../{name}.py"),
            "linked folders" => {
                scratch.harness(&["new", &format!("../{name}"), "--lang", "python"]).ok();
                format!("../{name}/tools.py")
            }
            "files of the user's" => format!("../home/tools/{name}.py"),
            _ => format!(".harness/tools/{name}.py"),
        };
        scratch.write(&path, tool_file(&name));
        if kind.starts_with("linked") {
            scratch
                .harness(&["install", path.trim_end_matches("/tools.py"), "--link", "--yes"])
                .ok();
        }
    }
    scratch.harness(&["trust", "--yes"]).ok();
    assert_eq!(scratch.harness(&["tools"]).ok().matches("Multiply a number").count(), TOOLS);
    scratch
}
