//! The same runs by us and by other agents, taking turns.

mod agents;
pub mod library;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use harness_test_support::{Dialect, ModelServer, Request, Response, Said, Scratch};
use serde_json::json;

use self::agents::{ALL, Agent, Call};
use crate::agent::source_file;
use crate::measure::{Cost, Figure, cost_of, median};

const ROUNDS: usize = 5;
const STEPS: usize = 100;
const ANSWER: &str = "All done.";

/// One agent's figures in one round.
struct Round {
    answer_cpu_ms: f64,
    step_cpu_ms: f64,
    peak_mib: f64,
    command_wall_ms: Option<f64>,
    request_kb: f64,
}

pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    let interfaces = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(interfaces.lines().count() <= 1, "the peers must have no network: use scripts/bench");
    (0..STEPS)
        .for_each(|file| _ = scratch.write(&format!("src/file_{file}.rs"), source_file(file)));
    // Each makes its caches.
    ALL.iter()
        .for_each(|agent| _ = run(scratch, agent, vec![(agent.read)("src/file_0.rs")], "file 0"));
    let rounds: Vec<_> = (0..ROUNDS).map(|_| ALL.each_ref().map(|it| round(scratch, it))).collect();

    let compare = |what: &str, unit: &str, of: fn(&Round) -> Option<f64>, share: Option<f64>| {
        let medians = (0..ALL.len()).filter_map(|agent| {
            let values: Option<Vec<_>> = rounds.iter().map(|round| of(&round[agent])).collect();
            Some((ALL[agent].name, median(values?)))
        });
        let medians: Vec<_> = medians.collect();
        let best = medians[1..].iter().map(|(_, it)| *it).fold(f64::INFINITY, f64::min);
        let each: Vec<_> = medians.iter().map(|(name, it)| format!("{name} {it:.2}")).collect();
        let name = format!("{what}, in {unit}: {}. Of the best peer's", each.join(", "));
        Figure {
            name,
            value: 100.0 * medians[0].1 / best,
            unit: "%",
            target: share.map(|it| 100.0 / it),
        }
    };
    vec![
        compare("one answer: CPU", "ms", |it| Some(it.answer_cpu_ms), Some(20.0)),
        compare("100 reads: CPU for each step", "ms", |it| Some(it.step_cpu_ms), Some(10.0)),
        compare("100 reads: peak memory", "MiB", |it| Some(it.peak_mib), Some(3.0)),
        compare("100 jailed commands: time for each", "ms", |it| it.command_wall_ms, Some(8.0)),
        compare("the first request", "KB", |it| Some(it.request_kb), None),
    ]
}

fn round(scratch: &Scratch, agent: &Agent) -> Round {
    let (answer, request_bytes) = run(scratch, agent, Vec::new(), "");
    let reads = (0..STEPS).map(|file| (agent.read)(&format!("src/file_{file}.rs")));
    let (reads, _) = run(scratch, agent, reads.collect(), "file 99");
    let commands = agent.jailed.map(|shell| {
        let commands = (0..STEPS).map(|step| shell(&format!("echo $((1000000 + {step}))")));
        run(scratch, agent, commands.collect(), "1000099").0
    });
    Round {
        answer_cpu_ms: answer.cpu_ms,
        step_cpu_ms: (reads.cpu_ms - answer.cpu_ms) / STEPS as f64,
        peak_mib: reads.peak_mib(),
        command_wall_ms: commands.map(|it| (it.wall_ms - answer.wall_ms) / STEPS as f64),
        request_kb: request_bytes as f64 / 1000.0,
    }
}

/// A step for each call, then the answer, which comes only if `proof` of the last call has arrived.
/// Also returns the size of the first request.
fn run(scratch: &Scratch, agent: &Agent, calls: Vec<Call>, proof: &'static str) -> (Cost, usize) {
    let first_bytes = Arc::new(AtomicUsize::new(0));
    let (seen, steps) = (Arc::clone(&first_bytes), AtomicUsize::new(0));
    let server = ModelServer::unchecked(move |request| {
        if request.bytes.is_empty() {
            return Response::error(404, "there is no list of models");
        }
        let step = steps.fetch_add(1, Ordering::Relaxed);
        if step == 0 {
            seen.store(request.bytes.len(), Ordering::Relaxed);
        }
        match calls.get(step) {
            Some((tool, arguments)) => reply(
                request,
                &Said::call(format!("call_{step}").leak(), tool, &arguments.to_string()),
            ),
            None if has(request, proof) => reply(request, &Said::text(ANSWER)),
            None => Response::error(400, "the last call's result did not arrive"),
        }
    });
    let cost = cost_of(&mut (agent.command)(scratch, &server));
    assert!(
        String::from_utf8_lossy(&cost.stdout).contains(ANSWER),
        "{} did not answer",
        agent.name
    );
    (cost, first_bytes.load(Ordering::Relaxed))
}

/// With the fields that the peers insist on.
fn reply(request: &Request, said: &Said) -> Response {
    let dialect = Dialect::of(request);
    let fill = |mut text: String| {
        for (field, more) in [
            (r#""function":{"#, r#""index":0,"type":"function","#),
            (r#""type":"message""#, r#""role":"assistant","#),
            (r#""output":["#, r#""id":"response","#),
            (r#""input_tokens":"#, r#""total_tokens":0,"#),
        ] {
            text = text.replace(field, &format!("{more}{field}"));
        }
        text
    };
    match has(request, r#""stream":true"#) {
        true => Response::events(dialect.events(said).iter().map(|it| fill(it.to_string()))),
        false => Response::raw(200, fill(json!(dialect.whole(said)).to_string()))
            .header("content-type", "application/json"),
    }
}

fn has(request: &Request, text: &str) -> bool {
    std::str::from_utf8(&request.bytes).unwrap().contains(text)
}
