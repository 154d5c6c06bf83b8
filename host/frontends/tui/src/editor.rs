//! Lets the user write a message in their own editor.

use std::io::Write;

use harness_base::{Error, Result};
use harness_chat::{Chat, Message};
use harness_packaging::document;

/// As git does, the shell reads the variable, since it may hold arguments.
const OPEN_EDITOR: &str = r#"eval "${VISUAL:-${EDITOR:-vi}}" '"$1"'"#;
const NOT_FOUND: i32 = 127;

/// Opens `draft` in the editor, and returns the text that was saved. This blocks until the editor has
/// closed. If what was saved cannot be used, the file is kept and the error names it.
pub(crate) fn edit(chat: &Chat, draft: &str) -> Result<String> {
    let mut file = tempfile::Builder::new().prefix("harness-message-").suffix(".md").tempfile()?;
    file.write_all(draft.as_bytes())?;
    let path = file.into_temp_path();
    let mut shell = chat.users_program("sh").ok_or_else(|| Error::failed("there is no sh"))?;
    let status = shell.args(["-c", OPEN_EDITOR, "sh"]).arg(&path).status()?;

    let bytes = std::fs::read(&path)?;
    let saved = match status.code() {
        Some(0) => decode(&bytes),
        Some(NOT_FOUND) => Err(Error::usage("your editor was not found")
            .with_hint("Set $EDITOR to a program that is installed outside the project.")),
        _ => Err(Error::failed(format_args!("your editor ended with {status}"))),
    };
    saved.map_err(|error| match (bytes != draft.as_bytes()).then(|| path.keep()) {
        Some(Ok(kept)) => error.with_hint(format_args!("What you saved is in {}.", kept.display())),
        _ => error,
    })
}

fn decode(bytes: &[u8]) -> Result<String> {
    let text =
        document::decode(bytes).ok_or_else(|| Error::usage("the text is not saved as UTF-8"))?;
    Message::check_length(text.len())?;
    Ok(document::without_crlf(&text).trim_end_matches('\n').to_owned())
}
