//! Ways to use up the host. None ends by itself.

use std::hint::black_box;
use std::io::{self, Write};
use std::time::Duration;

use harness_sdk::files::{Walk, WalkOptions};
use harness_sdk::{Output, Result, bail, context};

pub fn run(action: &str) -> Result<Output> {
    context::report_progress("running away");
    match action {
        "loop" => forever(|| _ = black_box(0)),
        "sleep" => forever(|| std::thread::sleep(Duration::from_secs(1000))),
        "recurse" => Ok(Output::text(recurse(0).to_string())),
        "memory" => forever(|| std::mem::forget(black_box(vec![0_u8; 8 << 20]))),
        "handles" => {
            forever(|| std::mem::forget(wasip2::clocks::monotonic_clock::subscribe_duration(1)))
        }
        "walks" => forever(|| std::mem::forget(Walk::start(".", &WalkOptions::default()))),
        "stdout" => forever(|| _ = io::stdout().write_all(&[b'x'; 4096])),
        "gigabyte" => Ok(Output::default().with("text/plain", black_box(vec![0; 1 << 30]))),
        "state" => (0..)
            .try_for_each(|key| context::set_state(&key.to_string(), &"x".repeat(100_000)))
            .map(|()| Output::default()),
        "log" => (0..)
            .try_for_each(|value| context::set_state("key", &value))
            .map(|()| Output::default()),
        "artifacts" => (0..)
            .try_for_each(|_| context::save_artifact("same", b"same").map(drop))
            .map(|()| Output::default()),
        "panic" => panic!("the probe gave up"),
        "exit" => std::process::exit(1),
        _ => bail!("unknown action {action}"),
    }
}

fn forever(mut step: impl FnMut()) -> ! {
    loop {
        step();
    }
}

/// It keeps nothing in linear memory, so it is the host's stack that runs out.
fn recurse(depth: u32) -> u32 {
    if depth == u32::MAX { 0 } else { recurse(depth + 1).rotate_left(1) ^ recurse(depth + 2) }
}
