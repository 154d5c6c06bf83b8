//! What a program of one line costs, in a session that has run one before.

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::json;

use crate::measure::{Figure, RUNS, cost_of, median, new_home};

const CALLS: usize = 100;

/// A whole step counts: the time of a run with one more call, less that of a run with one.
pub fn one_line(_: &Scratch) -> Vec<Figure> {
    // In a home of its own, as the other parts measure the default packages.
    let scratch = new_home();
    scratch.harness(&["install", "python", "--yes"]).ok();
    let wall_ms = |calls: usize| {
        let server = ModelServer::unchecked(move |request| match request.number {
            done if done < calls => {
                Response::call("run_python", json!({"code": format!("{done} * 1001")}))
            }
            _ if request.results().last() == Some(&((calls - 1) * 1001).to_string()) => {
                Response::answer("All done.")
            }
            _ => Response::error(400, "the program's value did not arrive"),
        });
        cost_of(&mut scratch.run_command(&server, &[])).wall_ms
    };
    let value = median((0..RUNS).map(|_| (wall_ms(CALLS + 1) - wall_ms(1)) / CALLS as f64));
    vec![Figure::new("a warm run_python of one line", value, "ms").at_most(10.0)]
}
