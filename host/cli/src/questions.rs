//! Questions on stderr, answered by lines of stdin, whether a person types them or a script does.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use harness_base::{Error, Result};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use crate::terminal;

const MAX_ANSWER_KIB: u64 = 64;

pub fn is_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks until it has an answer. An empty one accepts the suggestion. Fails if stdin ends first.
pub fn require(question: &str, suggested: Option<&str>) -> Result<String> {
    let hint = suggested.map(|it| format!(" [{}]", terminal::excerpt(it, 200))).unwrap_or_default();
    loop {
        match (answer(&format!("{question}{hint}: "))?, suggested) {
            (Some(answer), _) if !answer.is_empty() => return Ok(answer),
            (Some(_), Some(suggested)) => return Ok(suggested.to_owned()),
            (Some(_), None) if is_terminal() => {}
            _ => {
                return Err(Error::usage(format_args!(
                    "\"{question}\" got no answer, and nothing was saved"
                ))
                .with_hint("Answer in a terminal, or give one answer a line on stdin."));
            }
        }
    }
}

/// Asks without echoing what is typed. Returns `None` for an empty answer.
pub fn ask_secret(question: &str) -> Result<Option<String>> {
    let prompt = format!("{question}: ");
    let key = if is_terminal() {
        show(&prompt)?;
        Some(console::Term::stderr().read_secure_line()?.trim().to_owned())
    } else {
        answer(&prompt)?
    };
    Ok(key.filter(|key| !key.is_empty()))
}

/// Asks a yes-or-no question. Any answer but yes counts as no.
pub fn confirm(question: &str) -> io::Result<bool> {
    Ok(is_yes(answer(&format!("{question} [y/N] "))?))
}

pub fn is_yes(answer: Option<String>) -> bool {
    matches!(answer.unwrap_or_default().to_lowercase().as_str(), "y" | "yes")
}

/// Reads a line on another thread. If the future is dropped, the next caller takes that read over,
/// but never gets a line that was entered before its own prompt.
pub async fn typed_line(prompt: &str) -> io::Result<Option<String>> {
    static READING: Mutex<Option<JoinHandle<io::Result<Option<String>>>>> = Mutex::const_new(None);
    let mut reading = READING.lock().await;
    reading.take_if(|earlier| earlier.is_finished());
    show(prompt)?;
    let line = reading.get_or_insert_with(|| tokio::task::spawn_blocking(|| answer(""))).await;
    *reading = None;
    line?
}

/// Prints the prompt and reads a line. Returns `None` once stdin has ended.
pub fn answer(prompt: &str) -> io::Result<Option<String>> {
    show(prompt)?;
    let mut input = io::stdin().lock().take(MAX_ANSWER_KIB << 10);
    let line = (&mut input).lines().next().transpose()?;
    if input.limit() == 0 {
        return Err(io::Error::other(format!(
            "an answer has more than {MAX_ANSWER_KIB} KiB\nGive one short line."
        )));
    }
    if line.is_none() || !is_terminal() {
        show("\n")?;
    }
    Ok(line.map(|line| line.trim_start_matches('\u{FEFF}').trim().to_owned()))
}

fn show(text: &str) -> io::Result<()> {
    io::stderr().write_all(terminal::escape_controls(text).as_bytes())
}
