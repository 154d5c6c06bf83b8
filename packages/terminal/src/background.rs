//! The tools for processes that outlive a call.

use std::time::{Duration, Instant};

use harness_sdk::process::{self, Command, ProcessStatus, TerminalSize};
use harness_sdk::{Result, tool};

use crate::report::Redrawn;
use crate::seen::Seen;
use crate::{given, in_shell, network_of, report, screen};

/// Wide, so that few lines are wrapped.
const SIZE: TerminalSize = TerminalSize { columns: 200, rows: 50 };
const START_WAIT_MS: u64 = 500;
const INPUT_WAIT_MS: u64 = 1000;
const MAX_WAIT_MS: u64 = 600_000;
/// Output that has paused for this long has come to rest.
const QUIET_MS: u64 = 100;
/// How long a process gets to end of a signal.
const SIGNAL_WAIT_MS: u64 = 1500;
/// What a terminal takes of a line that no program is editing.
const MAX_TYPED_LINE: usize = 4095;
const LISTED_AT_MOST: usize = 30;
const COMMAND_CHARS: usize = 100;

/// What ends a wait early, beside the end of the process.
#[derive(PartialEq)]
enum Until {
    /// A terminal echoes at once, so mere output would be too soon.
    Prompt,
    Output,
}

/// Start a background process, and get its id. With no command it is an interactive shell. It lasts
/// until it ends or the session does.
#[tool]
pub fn start_process(
    command: Option<String>,
    /// Give it a terminal, as a REPL or a prompt needs.
    pty: Option<bool>,
    workdir: Option<String>,
    /// As for run_command.
    network: Option<bool>,
    description: Option<String>,
) -> Result<String> {
    // It only says what the command is for.
    drop(description);
    let command = given(command);
    let is_terminal = pty.unwrap_or(command.is_none());
    let id = process::start(&Command {
        argv: in_shell(command),
        workdir: given(workdir),
        env: Vec::new(),
        terminal: is_terminal.then_some(SIZE),
        network: network_of(network),
        timeout_ms: None,
        background: true,
    })?;
    Seen { is_terminal, bytes: 0 }.save(&id)?;
    news(&id, START_WAIT_MS, Until::Prompt, Vec::new())
}

/// Type into a process and read its answer. End a line with \n. \u0003 is Ctrl+C, \u0004 is Ctrl+D.
#[tool]
pub fn write_input(
    id: String,
    input: String,
    /// The longest wait for the next prompt. Default 1000.
    wait_ms: Option<u64>,
) -> Result<String> {
    let mut notes = Vec::new();
    if Seen::of(&id)?.is_terminal {
        // What the Enter key sends. The terminal turns it back for a program that reads lines.
        process::write(&id, input.replace("\r\n", "\r").replace('\n', "\r").as_bytes())?;
        if input.lines().any(|line| line.len() > MAX_TYPED_LINE) {
            notes.push(format!(
                "A terminal may cut a line at {MAX_TYPED_LINE} bytes. Put long text in a file."
            ));
        }
    } else {
        // Pipes have no keys, so these two are done for it.
        let text = input.trim_end_matches(['\x03', '\x04']);
        if !text.is_empty() || input.is_empty() {
            process::write(&id, text.as_bytes())?;
        }
        match input.chars().last() {
            Some('\x03') => process::signal(&id, "INT")?,
            Some('\x04') => process::close_input(&id)?,
            _ => {}
        }
    }
    news(&id, wait_ms.unwrap_or(INPUT_WAIT_MS), Until::Prompt, notes)
}

/// Read a process's new output. With offset or length, read that range of all its bytes.
#[tool(read_only)]
pub fn read_output(
    id: String,
    offset: Option<u64>,
    length: Option<u64>,
    /// How long to wait if there is nothing new.
    wait_ms: Option<u64>,
) -> Result<String> {
    let wait_ms = wait_ms.unwrap_or(0);
    if offset.is_none() && length.is_none() {
        return news(&id, wait_ms, Until::Output, Vec::new());
    }
    let before = Seen::of(&id)?;
    let start = offset.unwrap_or(before.bytes);
    wait(&id, start, wait_ms, &Until::Output)?;
    let mut status = process::status(&id, 0)?;
    let total = status.output_bytes;
    let bytes = start.min(total)..start.saturating_add(length.unwrap_or(u64::MAX)).min(total);
    status.notes.push(format!("Bytes {} to {} of {total}.", bytes.start, bytes.end));
    if offset.is_none() {
        Seen { bytes: bytes.end, ..before }.save(&id)?;
    }
    report::whole(status, bytes, Redrawn::Shown)
}

/// Give a process's state, or list all.
#[tool(read_only)]
pub fn process_status(id: Option<String>) -> Result<String> {
    if let Some(id) = given(id) {
        return Ok(summary(&process::status(&id, 0)?));
    }
    let all = process::statuses()?;
    let first_listed = all.len().saturating_sub(LISTED_AT_MOST);
    let listed =
        all.iter().enumerate().filter(|(at, it)| *at >= first_listed || it.state == "running");
    let mut lines: Vec<_> = listed.map(|(_, status)| summary(status)).collect();
    if all.is_empty() {
        lines.push("No process was started in this session.".to_owned());
    } else if lines.len() < all.len() {
        lines.push(format!(
            "[{} older ones that have ended are not listed.]",
            all.len() - lines.len()
        ));
    }
    Ok(lines.join("\n"))
}

/// End a process and all that it started.
#[tool]
pub fn cancel_process(
    id: String,
    /// Send only this, such as INT or KILL. By default TERM, then KILL.
    signal: Option<String>,
) -> Result<String> {
    let signal = given(signal);
    let first = if Seen::of(&id)?.is_terminal { "HUP" } else { "TERM" };
    process::signal(&id, signal.as_deref().unwrap_or(first))?;
    let mut status = process::status(&id, SIGNAL_WAIT_MS)?;
    let must_end = signal.is_none_or(|name| name.to_uppercase().ends_with("KILL") || name == "9");
    if status.state == "running" && must_end {
        process::signal(&id, "KILL")?;
        status.notes.extend(process::status(&id, u64::MAX)?.notes);
    }
    news(&id, 0, Until::Output, status.notes)
}

/// The state, and the output that the model has not had. `notes` go before the host's own.
fn news(id: &str, wait_ms: u64, until: Until, mut notes: Vec<String>) -> Result<String> {
    let before = Seen::of(id)?;
    wait(id, before.bytes, wait_ms, &until)?;
    let mut status = process::status(id, 0)?;
    notes.retain(|note| !status.notes.contains(note));
    notes.dedup();
    status.notes.splice(..0, notes);

    let start = before.bytes.min(status.output_bytes);
    let mut end = status.output_bytes;
    if status.state == "running" {
        end -= screen::unfinished(&last_bytes(id, start, end)?) as u64;
    }
    let redrawn = if before.is_terminal { Redrawn::Dropped } else { Redrawn::Noted };
    let text = report::whole(status, start..end, redrawn)?;
    if end != before.bytes {
        Seen { bytes: end, ..before }.save(id)?;
    }
    Ok(text)
}

/// Returns when the process ends, the time is up, or the output after `start` comes to rest.
fn wait(id: &str, start: u64, wait_ms: u64, until: &Until) -> Result<()> {
    let deadline = Instant::now() + Duration::from_millis(wait_ms.min(MAX_WAIT_MS));
    let left = || deadline.saturating_duration_since(Instant::now()).as_millis() as u64;
    let mut printed = start;
    while left() > 0 && !process::read(id, printed, 1, left())?.data.is_empty() {
        // Asked for no bytes, a read tells how far the output has come.
        printed = process::read(id, u64::MAX, 0, 0)?.offset;
        let is_quiet = process::read(id, printed, 1, QUIET_MS.min(left()))?.data.is_empty();
        let is_at_prompt = || {
            let text = screen::plain(&last_bytes(id, start, printed).unwrap_or_default());
            !text.is_empty() && !text.ends_with('\n')
        };
        if is_quiet && (*until == Until::Output || is_at_prompt()) {
            break;
        }
    }
    Ok(())
}

fn last_bytes(id: &str, start: u64, end: u64) -> Result<Vec<u8>> {
    let start = start.max(end.saturating_sub(256));
    Ok(process::read(id, start, end - start, 0)?.data)
}

fn summary(status: &ProcessStatus) -> String {
    let script = status.argv.get(2).map_or("a shell", String::as_str);
    let words = script.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut shown: String = screen::plain(words.as_bytes()).chars().take(COMMAND_CHARS).collect();
    shown.extend((words.chars().count() > COMMAND_CHARS).then_some('…'));
    let seconds = status.elapsed_ms as f64 / 1000.0;
    let notes: String = status.notes.iter().map(|note| format!("\n  [{note}]")).collect();
    format!(
        "{}, {seconds:.1} s, {} bytes printed: {shown}{notes}",
        report::state(status),
        status.output_bytes
    )
}
