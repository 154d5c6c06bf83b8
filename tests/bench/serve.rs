//! `harness serve` under load.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use harness_test_support::{Api, ModelServer, Pending, Response, Scratch};
use serde_json::json;

use crate::measure::{Figure, median, peak_mib_of};

const RUNS: usize = 256;
const STEPS: usize = 10;
const REPLY_TIME: Duration = Duration::from_millis(100);
const BETWEEN_CHECKS: Duration = Duration::from_millis(10);

/// Each run writes a file of 4 KB, and reads it nine times.
pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    let (running, most_at_once) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let most = Arc::clone(&most_at_once);
    let model = ModelServer::unchecked(move |request| {
        let body = std::str::from_utf8(&request.bytes).unwrap();
        std::thread::sleep(REPLY_TIME);
        match body.matches("\"role\":\"tool\"").count() {
            0 => {
                most.fetch_max(running.fetch_add(1, Relaxed) + 1, Relaxed);
                Response::call(
                    "write_file",
                    json!({"path": "a.txt", "content": "A line of the file, with 32 bytes\n".repeat(128)}),
                )
            }
            STEPS => {
                running.fetch_sub(1, Relaxed);
                Response::answer(if body.contains("Error: ") { "A call failed." } else { "Done." })
            }
            _ => Response::call("read_file", json!({"path": "a.txt"})),
        }
    });
    let mut command =
        scratch.command(&["serve", "--port", "0", "--max-concurrent-runs", &RUNS.to_string()]);
    let api = Api::start(
        command.env("HARNESS_BASE_URL", model.base_url()).env("HARNESS_MODEL", "scripted"),
    );

    // So that no check waits for the kernel to grow our own table of files.
    rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), 1000).unwrap();
    let (start, request) =
        (Instant::now(), json!({"messages": [{"role": "user", "content": "Go"}]}));
    let (failures, seconds, checks) = std::thread::scope(|scope| {
        let clients = scope.spawn(|| {
            let pending: Vec<_> = (0..RUNS).map(|_| api.begin(&request)).collect();
            let failures = pending
                .into_iter()
                .map(Pending::finish)
                .filter(|it| it.status != 200 || it.answer() != "Done.")
                .count();
            (failures, start.elapsed().as_secs_f64())
        });
        let check = || {
            std::thread::sleep(BETWEEN_CHECKS);
            let start = Instant::now();
            assert_eq!(api.get("health", &[]).status, 200);
            start.elapsed().as_secs_f64() * 1000.0
        };
        let checks: Vec<_> =
            std::iter::repeat_with(check).take_while(|_| !clients.is_finished()).collect();
        let (failures, seconds) = clients.join().unwrap();
        (failures, seconds, checks)
    });

    let figure = |name: &str, value, unit, target| Figure {
        name: format!("serve, {RUNS} runs of {STEPS} steps: {name}"),
        value,
        unit,
        target,
    };
    vec![
        figure("those that failed", failures as f64, "", Some(0.0)),
        figure(
            "those that did not run at once with the rest",
            (RUNS - most_at_once.load(Relaxed)) as f64,
            "",
            Some(0.0),
        ),
        figure("until the last has its answer", seconds, "s", None),
        figure("peak memory", peak_mib_of(api.id()), "MiB", Some(300.0)),
        figure("/v1/health, the median", median(checks.clone()), "ms", None),
        figure("/v1/health, the slowest", checks.into_iter().fold(0.0, f64::max), "ms", Some(50.0)),
    ]
}
