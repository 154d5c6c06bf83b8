//! One Python program, run with our library and with ResearchHarness. Only its import differs.

use std::path::Path;
use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Response, Said, Scratch};
use serde_json::json;

use super::agents::python_with_research_harness;
use super::{ANSWER, has, reply};
use crate::measure::{Figure, RUNS, cost_of, median};

const LIBRARIES: [&str; 2] = ["harness", "researchharness"];
const MORE_CALLS: usize = 200;
const ONE_ANSWER: &str = "
from LIBRARY import run_agent
print(run_agent('Do the task', workspace_root='.'))
";
const WITH_FUNCTION: &str = "
from LIBRARY import run_agent, tool

@tool
def double(number: int) -> int:
    'Double a number.'
    return 1_000_000 + 2 * number

print(run_agent('Do the task', workspace_root='.', tools=[double]))
";

pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    // In a copy, the first run can leave its bytecode, as an installer would.
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../integrations/python");
    Outcome::of(Command::new("cp").arg("-R").arg(source).arg(scratch.root.join("library"))).ok();
    let round = || {
        LIBRARIES.map(|library| {
            let with_calls = |calls| wall_ms(scratch, library, WITH_FUNCTION, calls);
            let per_call = (with_calls(1 + MORE_CALLS) - with_calls(1)) / MORE_CALLS as f64;
            (wall_ms(scratch, library, ONE_ANSWER, 0), per_call)
        })
    };
    round();
    let rounds: Vec<_> = (0..RUNS).map(|_| round()).collect();
    let [ours, theirs] = [0, 1].map(|at| median(rounds.iter().map(|round| round[at].0)));
    let [our_call, their_call] = [0, 1].map(|at| median(rounds.iter().map(|round| round[at].1)));
    let one_answer =
        format!("import and one answer: {ours:.0} ms, of ResearchHarness's {theirs:.0} ms");
    vec![
        Figure::new(one_answer, 100.0 * ours / theirs, "%").at_most(10.0),
        Figure::new("each call of a Python function", our_call, "ms").at_most(1.0),
        Figure::new("the same in ResearchHarness", their_call, "ms"),
    ]
}

/// Times a program from start to exit. The model makes all its calls in one reply, so that no more
/// round trips to it are counted.
fn wall_ms(scratch: &Scratch, library: &str, program: &str, calls: usize) -> f64 {
    let server = ModelServer::unchecked(move |request| {
        let arguments = (1..=calls).map(|number| json!({"number": number}));
        if calls == 0 || has(request, &(1_000_000 + 2 * calls).to_string()) {
            reply(request, &Said::text(ANSWER))
        } else if has(request, r#""stream":true"#) {
            Response::calls(arguments.map(|it| ("double", it)))
        } else {
            let call = |it: serde_json::Value| {
                (&*format!("call_{}", it["number"]).leak(), "double".to_owned(), it.to_string())
            };
            reply(request, &Said { calls: arguments.map(call).collect(), ..Said::default() })
        }
    });
    let harness = scratch.command(&[]);
    let mut python = python_with_research_harness(scratch, &server);
    python.envs(harness.get_envs().filter_map(|(name, value)| Some((name, value?))));
    python.env("HARNESS_BINARY", harness.get_program());
    python.env("PYTHONPATH", scratch.root.join("library"));
    let cost = cost_of(python.args(["-c", &program.replace("LIBRARY", library)]));
    assert_eq!(String::from_utf8_lossy(&cost.stdout).trim(), ANSWER, "of {library}");
    cost.wall_ms
}
