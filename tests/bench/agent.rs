//! What the harness itself costs in a run.

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::json;

use crate::measure::{Cost, Figure, RUNS, cost_of, median};

const STEPS: usize = 100;
const FILE_BYTES: usize = 4096;

pub fn one_answer(scratch: &Scratch) -> Vec<Figure> {
    let costs = runs(scratch, || ModelServer::unchecked(|_| Response::answer("All done.")));
    let cpu = median(costs.iter().map(|cost| cost.cpu_ms));
    vec![Figure::new("one answer: CPU from start to exit", cpu, "ms").at_most(30.0)]
}

/// The whole run's CPU is shared out among the steps, so start-up and loading the package count.
pub fn hundred_steps(scratch: &Scratch) -> Vec<Figure> {
    (0..STEPS)
        .for_each(|file| _ = scratch.write(&format!("src/file_{file}.rs"), source_file(file)));
    let costs = runs(scratch, || {
        ModelServer::unchecked(|request| match request.number {
            STEPS if request.bytes.len() > STEPS * FILE_BYTES => Response::answer("All done."),
            STEPS => Response::error(400, "the files' text did not arrive"),
            file => Response::call("read_file", json!({"path": format!("src/file_{file}.rs")})),
        })
    });
    let (cpu, peak) =
        (median(costs.iter().map(|cost| cost.cpu_ms)), median(costs.iter().map(Cost::peak_mib)));
    vec![
        Figure::new("100 reads of 4 KB: CPU for each step", cpu / STEPS as f64, "ms").at_most(1.5),
        Figure::new("100 reads of 4 KB: peak memory", peak, "MiB").at_most(35.0),
    ]
}

pub fn source_file(number: usize) -> String {
    let line = |line| format!("    let value_{line} = compute(\"file {number}\", {line});\n");
    (0..110).map(line).collect::<String>()[..FILE_BYTES].to_owned()
}

fn runs(scratch: &Scratch, server: impl Fn() -> ModelServer) -> Vec<Cost> {
    // Large, so that nothing is compacted and each request holds all that was read.
    let context = ("HARNESS_CONTEXT_TOKENS", "1000000");
    let run = |_| cost_of(scratch.run_command(&server(), &[]).envs([context]));
    (0..RUNS).map(run).inspect(|cost| assert_eq!(cost.stdout, b"All done.\n")).collect()
}
