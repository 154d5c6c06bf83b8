//! Under any mix of compaction, cancel, kill and resume, every request pairs each call with its
//! result, fits the budget, and holds all that the user asked. Each seed is one conversation.

use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use harness_test_support::{Dialect, ModelServer, Request, Response, Said};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{against, read, write};
use crate::fixtures::{spawn, with_workspace};

const SEEDS: u64 = 18;
/// Its calls have arguments that are mostly quotes.
const ESCAPED_TWICE: u64 = 56;
const TURNS: usize = 8;
const FILES: usize = 12;
/// The scripted provider's way to count.
const BYTES_PER_TOKEN: usize = 4;
const IDS: [&str; 8] = ["c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7"];

fn text(random: &mut Rng, most: usize) -> String {
    let piece = random.choice(["plain words ", "a line\n", "\"quoted\\\"\t", "漢字é🦀"]).unwrap();
    let bytes = random.usize(..=most) >> random.u32(..5);
    piece.repeat(bytes / piece.len())
}

fn reply(random: &mut Rng, request: &Request, is_summary: bool, context: usize) -> Response {
    let mut said = Said {
        tokens: [(request.bytes.len() / BYTES_PER_TOKEN) as u64 * random.u64(..2), 0, 1],
        ..Said::default()
    };
    match random.u32(..24) {
        0 => return Response::error(400, "prompt is too long"),
        1 => return Response::error(400, "a passing fault"),
        2 => (said.text, said.is_cut) = ("Cut".to_owned(), true),
        _ if is_summary => said.text = format!("Summary. {}", text(random, context)),
        3 => said.text = "Done.".to_owned(),
        _ => {
            (said.text, said.thought) = (
                format!("<think>{}</think>{}", text(random, 2000), text(random, context)),
                "a thought",
            );
            for id in &IDS[..random.usize(1..=IDS.len())] {
                let (tool, arguments) = match random.u32(..12) {
                    0 => write(&format!("new{}", random.u32(..)), &text(random, 3 * context)),
                    1 => read(&format!("gone{}", random.u32(..))),
                    _ => read(&format!("f{}", random.usize(..FILES))),
                };
                said.calls.push((id, tool.to_owned(), arguments.to_string()));
            }
        }
    }
    Dialect::of(request).stream(&said)
}

/// Returns the events of each kind that it came to.
fn converse(seed: u64) -> Vec<String> {
    let (scratch, mut random) = (with_workspace(), Rng::with_seed(seed));
    let (context, dialect) = (random.usize(5000..20_000), Dialect::ALL[seed as usize % 3]);
    let trigger = random
        .choice([
            "",
            "compact_at_percent = 30",
            "compact_at_percent = 90",
            "compact_at_tokens = 1000",
        ])
        .unwrap();
    scratch.configure(&format!(
        "context_tokens = {context}\ndialect = '{}'\n{trigger}",
        dialect.name()
    ));
    for file in 0..FILES {
        scratch.write(&format!("f{file}"), text(&mut random, 60_000));
    }
    let is_summary =
        |request: &Request| String::from_utf8_lossy(&request.bytes).contains("Write a summary");
    let (paired, models) = (Arc::new(AtomicUsize::new(0)), Mutex::new(random.fork()));
    let counter = Arc::clone(&paired);
    let server = ModelServer::reacting(move |request| {
        counter.fetch_add(1, Relaxed);
        reply(&mut models.lock().unwrap(), request, is_summary(request), context)
    });

    let (mut seen, mut asked, mut checked) = (Vec::new(), Vec::new(), 0);
    for turn in 0..TURNS {
        let task = format!("Instruction {turn}.");
        let flags: &[_] = if turn == 0 { &[] } else { &["--continue"] };
        let mut child = spawn(
            against(&scratch, &server, &["run", &task, "--json", "--max-steps", "8"]).args(flags),
        );
        let (signal, mut after) =
            (random.choice([None, Some(Signal::INT), Some(Signal::KILL)]).unwrap(), None);
        for line in BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok) {
            let event: Value = serde_json::from_str(&line).unwrap_or_default();
            if event["type"] == "turn_started" {
                asked.push(task.clone());
                after = Some(random.usize(1..60));
            }
            after = after.and_then(|events| events.checked_sub(1));
            if let (Some(signal), Some(0)) = (signal, after) {
                kill_process(Pid::from_child(&child), signal).unwrap();
            }
            seen.push(
                json!([
                    event["type"],
                    event["status"],
                    event["reason"].as_str().filter(|_| event["type"] == "compacted"),
                    event["summary"].is_array()
                ])
                .to_string(),
            );
        }
        let output = child.wait_with_output().unwrap();
        assert!(output.stderr.is_empty() && asked.contains(&task), "seed {seed}: {output:?}");

        let requests = server.requests();
        for request in &requests[checked..] {
            let body = String::from_utf8_lossy(&request.bytes);
            assert!(
                body.len() / BYTES_PER_TOKEN <= context,
                "seed {seed}: {} bytes for {context} tokens",
                body.len()
            );
            // A request of a run that was killed can arrive during the next.
            let lost = asked[..turn].iter().find(|task| !body.contains(*task));
            assert!(
                is_summary(request) || body.is_empty() || lost.is_none(),
                "seed {seed}: {lost:?} is not in {body}"
            );
        }
        checked = requests.len();
    }
    assert_eq!(
        paired.load(Relaxed),
        server.requests().len(),
        "seed {seed}: a call and its result were not paired"
    );
    seen
}

#[test]
fn every_request_pairs_its_calls_fits_the_budget_and_keeps_the_instructions() {
    let seeds = std::env::var("HARNESS_TEST_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let seen: Vec<_> = (0..seeds).chain([ESCAPED_TWICE]).flat_map(converse).collect();
    for kind in [
        r#""budget",false"#,
        r#""budget",true"#,
        r#""overflow""#,
        r#""cancelled""#,
        r#""limit""#,
        r#""failed""#,
    ] {
        assert!(seen.iter().filter(|it| it.contains(kind)).count() >= 3, "too few of {kind}");
    }
}
