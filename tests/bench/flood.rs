//! The chat in a pseudo-terminal, while a command prints 10 MB a second.

use std::time::{Duration, Instant};

use harness_test_support::{ModelServer, Response, Scratch, Terminal};
use serde_json::json;

use crate::chat::{INSTANT_MS, SIZE, key_times};
use crate::measure::{Figure, median, peak_mib_of};

/// Prints 100 KB every 10 ms. Each line starts with the number of megabytes so far.
const FLOOD: &str = r#"
import itertools, sys, time
start = time.monotonic()
for tick in itertools.count():
    sys.stdout.write((f"MB={tick // 10} ".ljust(99, ".") + "\n") * 1000)
    time.sleep(max(0, start + tick / 100 - time.monotonic()))
"#;
const WARM_UP: Duration = Duration::from_secs(3);
/// Spreads the keys over half a minute. It is no multiple of the pace at which output is drawn.
const KEY_PAUSE: Duration = Duration::from_millis(137);

pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    scratch.write("flood.py", FLOOD);
    let call = json!({"command": "python3 flood.py", "timeout_seconds": 300});
    let server = ModelServer::scripted([Response::call("run_command", call)]);
    let mut command = scratch.command(&["Go ahead"]);
    command.env("HARNESS_BASE_URL", server.base_url()).env("HARNESS_MODEL", "scripted");
    let mut chat = Terminal::start(&mut command, SIZE);
    chat.shows("MB=");
    std::thread::sleep(WARM_UP);

    let (start, early_mb, early_mib) = (Instant::now(), printed_mb(&chat), peak_mib_of(chat.id()));
    let mut keys = key_times(&chat, KEY_PAUSE);
    let (printed, late_mib) = (printed_mb(&chat) - early_mb, peak_mib_of(chat.id()));
    let rate = printed / start.elapsed().as_secs_f64();
    assert!(rate > 9.5, "the command was held to {rate} MB a second");
    chat.press("\x03").shows("Cancelled.").press("\x04");
    chat.end();

    keys.sort_by(f64::total_cmp);
    let figure = |name: &str, value, unit| Figure::new(format!("flood: {name}"), value, unit);
    vec![
        figure("printed while keys were typed", printed, "MB"),
        figure("key to screen", median(keys.clone()), "ms").at_most(INSTANT_MS),
        figure("the same, 99th percentile", keys[keys.len() * 99 / 100 - 1], "ms")
            .at_most(INSTANT_MS),
        figure("the slowest key", keys[keys.len() - 1], "ms"),
        figure("peak memory at the end", late_mib, "MiB"),
        figure("that by the peak after 3 s", late_mib / early_mib, "x").at_most(1.05),
    ]
}

/// Reads from the live output how much the command has printed.
fn printed_mb(chat: &Terminal) -> f64 {
    let read = || chat.text().rsplit_once("MB=")?.1.split_once(' ')?.0.parse().ok();
    harness_test_support::eventually(read, || chat.text())
}
