//! The five `Terminal` tools. A session is a background process with a terminal.

use std::time::{Duration, Instant};

use harness_sdk::{Result, bail, context, tool};
use serde_json::json;

use crate::DEFAULT_MAX_CHARS;
use crate::call::{Target, tagged, target};
use crate::process::Process;
use crate::report::Report;
use crate::text::{given, save_whole, split_at_char};

const START_PROCESS: Target = target("terminal", "start_process");
const WRITE_INPUT: Target = target("terminal", "write_input");
const READ_OUTPUT: Target = target("terminal", "read_output");
const CANCEL_PROCESS: Target = target("terminal", "cancel_process");

const DEFAULT_ROWS: u16 = 30;
const DEFAULT_COLUMNS: u16 = 120;
const DEFAULT_WAIT_MS: u64 = 200;
const MAX_WAIT_MS: u64 = 600_000;
/// How much unread output is kept for the next read. What is older goes to a file.
const MAX_UNREAD_CHARS: usize = 200_000;

/// Start a shell in a terminal that lasts between calls, and get its session_id.
#[tool]
pub fn TerminalStart(
    /// By default the project.
    cwd: Option<String>,
    /// A program's name or path. Default bash.
    shell: Option<String>,
    /// Default 30.
    #[schemars(range(min = 1))]
    rows: Option<u16>,
    /// Default 120.
    #[schemars(range(min = 1))]
    cols: Option<u16>,
) -> Result<String> {
    tagged("TerminalStart", || {
        let cwd = given(cwd).unwrap_or_else(|| ".".to_owned());
        let shell = given(shell).unwrap_or_else(|| "bash".to_owned());
        let command =
            start_script(&shell, rows.unwrap_or(DEFAULT_ROWS), cols.unwrap_or(DEFAULT_COLUMNS))?;
        let result =
            START_PROCESS.text(json!({"command": command, "pty": true, "workdir": cwd}))?;
        let process = Process::parse(&result)?;
        if !process.is_alive() {
            bail!("The shell {shell:?} ended at once. Name one that is installed.\n{result}");
        }
        keep_unread(&process.id, &process.output)?;
        Ok(Report::titled("TerminalStart", "The terminal is open.")
            .field("session_id", &process.id)
            .field("cwd", &cwd)
            .field("shell", &shell)
            .field("alive", true)
            .field("returncode", process.return_code())
            .notes(&process.notes)
            .without_body())
    })
}

/// Type into a terminal, wait, and read its new output.
#[tool]
pub fn TerminalWrite(
    session_id: String,
    input: String,
    /// Press Enter after the input. Default true.
    append_newline: Option<bool>,
    /// How long to wait before reading. Default 200.
    yield_time_ms: Option<u64>,
    /// Default 16384. The rest stays for the next read.
    #[schemars(range(min = 1))]
    max_output_chars: Option<usize>,
) -> Result<String> {
    tagged("TerminalWrite", || {
        let input = if append_newline == Some(false) { input } else { input + "\n" };
        let process = type_and_read(&session_id, &input, yield_time_ms)?;
        show(Report::titled("TerminalWrite", "The input was sent."), process, max_output_chars)
    })
}

/// Wait, and read a terminal's new output.
#[tool(read_only)]
pub fn TerminalRead(
    session_id: String,
    /// How long to wait before reading. Default 200.
    yield_time_ms: Option<u64>,
    /// Default 16384. The rest stays for the next read.
    #[schemars(range(min = 1))]
    max_output_chars: Option<usize>,
) -> Result<String> {
    tagged("TerminalRead", || {
        let (wait_ms, note) = limited_wait(yield_time_ms);
        let mut process = read_after(&session_id, Duration::from_millis(wait_ms))?;
        process.notes.extend(note);
        show(Report::titled("TerminalRead", "This is the new output."), process, max_output_chars)
    })
}

/// Press Ctrl+C in a terminal. Its shell goes on.
#[tool]
pub fn TerminalInterrupt(
    session_id: String,
    /// Default 16384. The rest stays for the next read.
    #[schemars(range(min = 1))]
    max_output_chars: Option<usize>,
) -> Result<String> {
    tagged("TerminalInterrupt", || {
        let process = type_and_read(&session_id, "\x03", None)?;
        show(Report::titled("TerminalInterrupt", "Ctrl+C was sent."), process, max_output_chars)
    })
}

/// End a terminal and all that it started.
#[tool]
pub fn TerminalKill(
    session_id: String,
    /// Kill it at once, with no time to clean up. Default false.
    force: Option<bool>,
) -> Result<String> {
    tagged("TerminalKill", || {
        let signal = (force == Some(true)).then_some("KILL");
        let process =
            Process::parse(&CANCEL_PROCESS.text(json!({"id": session_id, "signal": signal}))?)?;
        show(Report::titled("TerminalKill", "The terminal is closed."), process, None)
    })
}

/// Returns the script that sets up the terminal and starts the shell, with no echo and no prompt.
fn start_script(shell: &str, rows: u16, columns: u16) -> Result<String> {
    if shell.starts_with('-') {
        bail!("The shell {shell:?} starts with a dash. Give a program's name or path.");
    }
    let options = if shell.rsplit('/').next() == Some("bash") { " --noprofile --norc" } else { "" };
    let quoted = shell.replace('\'', r"'\''");
    Ok(format!("stty rows {rows} cols {columns} -echo; export PS1= PS2=; exec '{quoted}'{options}"))
}

/// Returns how long to wait, and a note if that is less than was asked for.
fn limited_wait(asked_ms: Option<u64>) -> (u64, Option<String>) {
    let asked_ms = asked_ms.unwrap_or(DEFAULT_WAIT_MS);
    let note = (asked_ms > MAX_WAIT_MS).then(|| format!("A wait ends after {MAX_WAIT_MS} ms."));
    (asked_ms.min(MAX_WAIT_MS), note)
}

fn type_and_read(id: &str, input: &str, asked_ms: Option<u64>) -> Result<Process> {
    let (wait_ms, note) = limited_wait(asked_ms);
    let deadline = Instant::now() + Duration::from_millis(wait_ms);
    let result = WRITE_INPUT.text(json!({"id": id, "input": input, "wait_ms": wait_ms}))?;
    let mut process = Process::parse(&result)?;
    // `write_input` returns early at an unfinished line, which it takes for a prompt.
    let left = deadline.saturating_duration_since(Instant::now());
    if process.is_alive() && !left.is_zero() {
        let mut later = read_after(id, left)?;
        later.output.insert_str(0, &process.output);
        process.notes.retain(|note| !later.notes.contains(note));
        later.notes.splice(..0, process.notes);
        process = later;
    }
    process.notes.extend(note);
    Ok(process)
}

fn read_after(id: &str, wait: Duration) -> Result<Process> {
    std::thread::sleep(wait);
    Process::parse(&READ_OUTPUT.text(json!({"id": id}))?)
}

/// Reports the state and the oldest unread output, and keeps the rest for the next read.
fn show(report: Report, process: Process, max_chars: Option<usize>) -> Result<String> {
    let mut unread: String = context::state(&process.id)?.unwrap_or_default();
    if !unread.is_empty() && !process.output.is_empty() {
        unread.push('\n');
    }
    unread += &process.output;
    let (shown, rest) = split_at_char(&unread, max_chars.unwrap_or(DEFAULT_MAX_CHARS));
    let (mut dropped, mut kept) =
        split_at_char(rest, rest.chars().count().saturating_sub(MAX_UNREAD_CHARS));
    if keep_unread(&process.id, kept).is_err() {
        (dropped, kept) = (rest, "");
        keep_unread(&process.id, kept)?;
    }
    let saved = (!dropped.is_empty())
        .then(|| format!("The output that follows this was dropped. {}", save_whole(dropped)));
    Ok(report
        .field("session_id", &process.id)
        .field("alive", process.is_alive())
        .field("returncode", process.return_code())
        .field("truncated", !rest.is_empty())
        .field("remaining_output_chars", kept.chars().count())
        .field("dropped_output_chars", dropped.chars().count())
        .notes(saved)
        .notes(&process.notes)
        .with_body("output", shown))
}

/// Fails if the package's state is full.
fn keep_unread(id: &str, output: &str) -> Result<()> {
    if !output.is_empty() {
        context::set_state(id, &output)
    } else if context::state_keys().iter().any(|key| key == id) {
        context::remove_state(id)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_is_one_word_whatever_it_holds() {
        assert!(start_script("a'; $(b)", 1, 2).unwrap().ends_with(r"exec 'a'\''; $(b)'"));
        assert!(
            start_script("/bin/bash", 1, 2).unwrap().ends_with("'/bin/bash' --noprofile --norc")
        );
        assert!(start_script("-c", 1, 2).is_err());
    }
}
