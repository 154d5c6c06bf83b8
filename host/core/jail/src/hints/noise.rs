//! Tells the errors in a command's output from text that merely holds the same words.
//!
//! A pipe or a `;` hides a failure's exit status, so the output of a command that succeeded is
//! searched too. But that is as often source code or a log.

use std::borrow::Cow;

use harness_jail_plan::MASK;

use crate::Command;

/// Programs whose output is the content of files, or the command's own words.
const VIEWERS: [&str; 24] = [
    "awk", "cat", "cd", "cut", "diff", "echo", "egrep", "find", "grep", "head", "jq", "ls", "nl",
    "printf", "pwd", "rg", "sed", "sort", "stat", "tail", "test", "true", "uniq", "wc",
];
const GIT_VIEWERS: [&str; 7] = ["blame", "check-ignore", "diff", "grep", "log", "show", "status"];
const SHELLS: [&str; 4] = ["bash", "dash", "sh", "zsh"];
const CODE_STARTS: [&str; 7] = ["//", "#", "/*", "* ", "+", "\"", "'"];

/// Returns the part of `printed` that may report errors.
pub(crate) fn errors_in<'a>(
    printed: &'a [u8],
    command: &Command,
    exit_code: Option<i32>,
) -> Cow<'a, str> {
    let printed = String::from_utf8_lossy(printed);
    if exit_code != Some(0) {
        return printed;
    }
    let only_views = only_views(command);
    let is_error = |line: &&str| {
        line.trim() == MASK.trim() || if only_views { is_complaint(line) } else { !is_code(line) }
    };
    printed.lines().filter(is_error).collect::<Vec<_>>().join("\n").into()
}

/// Whether every program of the command only shows files or text.
pub(super) fn only_views(command: &Command) -> bool {
    let script = match command.argv.as_slice() {
        [_, option, script] if option == "-c" => script.clone(),
        words => words.join(" "),
    };
    let script = without_quoted(&script).replace(">&", ">");
    script.split(['|', ';', '&', '\n', '(', ')', '`']).all(|step| {
        let mut words = step.split_whitespace().filter(|word| *word != "xargs");
        match words.next() {
            Some("git") => words.any(|word| GIT_VIEWERS.contains(&word)),
            program => program.is_none_or(|program| VIEWERS.contains(&program)),
        }
    })
}

/// Removes each quoted string, so that the `|` of a pattern is not taken for a pipe.
fn without_quoted(script: &str) -> String {
    let mut open = None;
    let is_kept = |letter: &char| match open {
        None if "'\"".contains(*letter) => open.replace(*letter).is_some(),
        None => true,
        Some(_) => {
            open.take_if(|quote| quote == letter);
            false
        }
    };
    script.chars().filter(is_kept).collect()
}

/// Whether the shell or a viewer itself complains, as in `sed: cannot rename x: ...`.
fn is_complaint(line: &str) -> bool {
    let program = line.split_once(": ").and_then(|(program, _)| program.rsplit('/').next());
    program.is_some_and(|program| VIEWERS.contains(&program) || SHELLS.contains(&program))
}

/// Whether a line looks like source code, a diff or a match of `grep -n`.
fn is_code(line: &str) -> bool {
    let line = line.trim();
    let is_number = |field: &str| field.parse::<u32>().is_ok();
    CODE_STARTS.iter().any(|start| line.starts_with(start))
        || line.ends_with([';', '{', ':']) && !line.contains("Error: ")
        || line.split(':').take(2).any(is_number)
}
