//! Reaches the desktop's clipboard through its usual program. Everything here blocks.

use std::io::Write;
use std::process::{Command, Stdio};

use harness_base::{Error, Result};
use harness_chat::{Chat, Image};

use crate::platform::desktop;

const OTHER_WAYS: &str = "You can also drop a file here, or type /image PATH.";

/// Copies `text`, for the terminals that ignore the escape code for that. As the terminal is sent the
/// code too, a missing program is no error.
pub(crate) fn copy(chat: &Chat, text: &str) {
    let Some(mut command) = program(chat, desktop().copies_text) else { return };
    if let Ok(mut child) = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn() {
        let _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
        let _ = child.wait();
    }
}

/// Returns the picture on the clipboard. Fails if there is none, or no program to read it.
pub(crate) fn picture(chat: &Chat) -> Result<Image> {
    let words = desktop().pastes_picture;
    let mut command = program(chat, words).ok_or_else(|| {
        Error::usage(format_args!("pasting a picture needs {}", words[0])).with_hint(OTHER_WAYS)
    })?;
    let output = command.stdin(Stdio::null()).output()?;
    if !output.status.success() || output.stdout.is_empty() {
        return Err(Error::usage("there is no picture on the clipboard").with_hint(OTHER_WAYS));
    }
    chat.picture("what is on the clipboard", &output.stdout)
}

fn program(chat: &Chat, words: &[&str]) -> Option<Command> {
    let mut command = chat.users_program(words[0])?;
    command.args(&words[1..]).stderr(Stdio::null());
    Some(command)
}
