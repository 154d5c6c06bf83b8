//! `Bash`.

use harness_sdk::{Result, tool};
use serde_json::json;

use crate::DEFAULT_MAX_CHARS;
use crate::call::{Target, reworded, tagged, target};
use crate::process::Process;
use crate::report::Report;
use crate::text::{save_whole, split_at_char};

const RUN_COMMAND: Target = target("terminal", "run_command");
const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
/// This many equal lines in a row are shown as one.
const MIN_REPEATS: usize = 3;

/// Run a shell command in a fresh, jailed shell with no input, and wait for it. Its stderr is part
/// of stdout.
#[tool]
pub fn Bash(
    command: String,
    /// In seconds. Default 30.
    #[schemars(range(min = 1))]
    timeout: Option<u64>,
    /// By default the project.
    workdir: Option<String>,
    /// Default 16384.
    #[schemars(range(min = 1))]
    max_output_chars: Option<usize>,
) -> Result<String> {
    tagged("Bash", || {
        let seconds = timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let arguments = json!({"command": command, "timeout_seconds": seconds, "workdir": workdir});
        let process = Process::parse(&RUN_COMMAND.text(arguments)?)?;
        let max_chars = max_output_chars.unwrap_or(DEFAULT_MAX_CHARS);
        let output = without_middle(&without_repeats(&process.output), max_chars, || {
            save_whole(&process.output)
        });
        let report = match process.state.as_str() {
            "timeout" => Report::titled("Bash", &format!("TimeoutError: it ran for {seconds} s.")),
            _ => Report::default(),
        };
        // The notes stay below the output, since the command may have printed them.
        let notes = process.notes.iter().map(|note| reworded(note));
        let lines: Vec<_> =
            Some(output).filter(|it| !it.is_empty()).into_iter().chain(notes).collect();
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        Ok(report.field("exit_code", process.return_code()).list("stdout", &lines).without_body())
    })
}

fn without_repeats(output: &str) -> String {
    let lines: Vec<_> = output.split('\n').collect();
    let shorten = |run: &[&str]| match run.len() {
        ..MIN_REPEATS => run.join("\n"),
        count => format!("{}\n[That line {} more times.]", run[0], count - 1),
    };
    lines.chunk_by(|a, b| a == b).map(shorten).collect::<Vec<_>>().join("\n")
}

/// Keeps the start and the end of a long output, where errors tend to be. `save` says where the rest is.
fn without_middle(output: &str, max_chars: usize, save: impl FnOnce() -> String) -> String {
    let left_out = output.chars().count().saturating_sub(max_chars);
    if left_out == 0 {
        return output.to_owned();
    }
    let (head, rest) = split_at_char(output, max_chars.div_ceil(2));
    let (_, tail) = split_at_char(rest, left_out);
    format!("{head}\n[output truncated: {left_out} characters are left out. {}]\n{tail}", save())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_equal_lines_are_shown_once() {
        assert_eq!(without_repeats("a\na\nb\nb\nb\na"), "a\na\nb\n[That line 2 more times.]\na");
    }

    #[test]
    fn a_long_output_keeps_both_ends() {
        let cut = |max_chars| without_middle("éb123yz", max_chars, || "Saved.".to_owned());
        assert_eq!(cut(4), "éb\n[output truncated: 3 characters are left out. Saved.]\nyz");
        assert_eq!(cut(7), "éb123yz");
    }
}
