//! The chat, in a pseudo-terminal and in Chromium: its first frame, its rest, and its keys.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use harness_test_support::{Browser, ModelServer, Response, Scratch, Terminal};

use crate::measure::{Figure, RUNS, median};

pub const SIZE: (u16, u16) = (120, 40);
const READY: &str = "Message, /command or @file";
const TURNS: usize = 2500;
const KEYS: usize = 200;
const REST: Duration = Duration::from_secs(5);
/// One frame of a screen at 60 Hz.
pub const INSTANT_MS: f64 = 16.0;
const REPLY: &str =
    "A reply with **some** Markdown:\n\n- one `item`\n- another\n\n```rust\nfn main() {}\n```\n";

pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    scratch.configure("context_tokens = 10000000");
    let server =
        ModelServer::unchecked(|it| Response::answer(&format!("{REPLY}Answer {}.", it.number + 1)));
    let command = |arguments: &[&str]| {
        let mut command = scratch.command(arguments);
        command.env("HARNESS_BASE_URL", server.base_url()).env("HARNESS_MODEL", "scripted");
        command
    };
    let time_until = |arguments: &[&str], words: &str| {
        median((0..RUNS).map(|_| {
            let start = Instant::now();
            let chat = Terminal::start(&mut command(arguments), SIZE);
            let elapsed = (chat.shows(words), milliseconds(start)).1;
            leave(chat);
            elapsed
        }))
    };
    let first_frame = time_until(&[], "harness 0");

    let chat = Terminal::start(&mut command(&[]), SIZE);
    let keys_at_first = key_times(chat.shows(READY), Duration::ZERO);
    let last = format!("Answer {TURNS}.");
    for turn in 1..=TURNS {
        chat.send(&format!("Message {turn}")).shows(&format!("Answer {turn}."));
    }
    chat.shows(READY);
    let (keys, idle) = (key_times(&chat, Duration::ZERO), cpu_at_rest(chat.id()));
    leave(chat);
    let (first_long_frame, resumed) =
        (time_until(&["--continue"], "harness 0"), time_until(&["--continue"], &last));
    let (page_keys, server_idle) =
        page(command(&["ui", "--continue", "--no-browser", "--port", "0"]), &last);
    scratch.configure("");

    let figure = |name: &str, value, target| Figure {
        name: format!("chat: {name}"),
        value,
        unit: "ms",
        target,
    };
    vec![
        figure("start to the first frame", first_frame, Some(50.0)),
        figure("the same with --continue and 5,000 messages", first_long_frame, Some(50.0)),
        figure("until those messages are on the screen", resumed, None),
        figure("key to screen, in an empty conversation", median(keys_at_first), Some(INSTANT_MS)),
        figure("key to screen, with 5,000 messages", median(keys.clone()), Some(INSTANT_MS)),
        figure("the slowest of those keys", keys.into_iter().fold(0.0, f64::max), None),
        figure("CPU in 5 s of rest, with 5,000 messages", idle, Some(0.0)),
        figure("on the page, key to layout, with 5,000 messages", page_keys, Some(INSTANT_MS)),
        figure("CPU of `ui` in 5 s of rest, with that page open", server_idle, Some(0.0)),
    ]
}

/// Times each letter from its write until the emulator has it on its screen, with a `pause` before each.
pub fn key_times(chat: &Terminal, pause: Duration) -> Vec<f64> {
    let time = |count: usize| {
        std::thread::sleep(pause);
        let (start, typed) = (Instant::now(), count % 50 + 1);
        chat.press("x")
            .until("the letter", |screen| usize::from(screen.cursor_position().1) == 2 + typed);
        let elapsed = milliseconds(start);
        if typed == 50 {
            chat.press("\x15").hides("xxx");
        }
        elapsed
    };
    (0..KEYS).map(time).collect()
}

/// The time of a key includes two trips over the debugging pipe.
fn page(mut command: Command, last: &str) -> (f64, f64) {
    let (mut ui, mut url) =
        (command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(), String::new());
    BufReader::new(ui.stdout.take().unwrap()).read_line(&mut url).unwrap();
    let page = Browser::open(url.trim());
    page.shows("#entries", last);
    let time = |_| {
        let start = Instant::now();
        page.write("x").evaluate("document.querySelector('#message').offsetHeight");
        milliseconds(start)
    };
    let figures = (median((0..KEYS).map(time)), cpu_at_rest(ui.id()));
    ui.kill().and_then(|()| ui.wait()).unwrap();
    figures
}

/// Of all its threads, as the scheduler counts it. First it waits for the spare threads to end.
fn cpu_at_rest(process: u32) -> f64 {
    let nanoseconds = || -> u64 {
        let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap();
        let read = |thread: std::fs::DirEntry| {
            std::fs::read_to_string(thread.path().join("schedstat")).unwrap()
        };
        threads
            .flatten()
            .map(|thread| read(thread).split(' ').next().unwrap().parse::<u64>().unwrap())
            .sum()
    };
    std::thread::sleep(Duration::from_secs(12));
    let before = nanoseconds();
    assert!(before > 0, "this kernel keeps no times for threads");
    std::thread::sleep(REST);
    nanoseconds().abs_diff(before) as f64 / 1e6
}

fn leave(mut chat: Terminal) {
    chat.press("\x04");
    assert_eq!(chat.end(), Some(0));
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}
