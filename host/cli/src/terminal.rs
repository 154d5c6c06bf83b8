//! All that is printed. Data goes to stdout and the rest to stderr, and no text from a model, a file
//! or a package can send a terminal a command.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

/// A longer cell pushes its own row out, and no other.
const WIDEST_COLUMN: usize = 120;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();

/// Shows control characters as escapes, and those that reorder text too. Newlines and tabs stay.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_command = |letter: char| {
        (letter.is_control() && !matches!(letter, '\n' | '\t'))
            || matches!(letter, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_command) {
        return text.into();
    }
    let show = |letter: char| {
        if is_command(letter) { letter.escape_default().to_string() } else { letter.to_string() }
    };
    text.replace("\r\n", "\n").chars().map(show).collect()
}

/// Such as `1 file` and `2 files`.
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The start of `text`, safe and on one line.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let mut letters =
        text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let start: String = letters.by_ref().take(max_chars).collect();
    format!("{}{}", plain(&start), if letters.next().is_some() { "…" } else { "" })
}

/// Prints a line of data. A pipe gets it exactly as it is, and a closed pipe is no error.
pub fn data(text: &str) -> io::Result<()> {
    let text = if io::stdout().is_terminal() { plain(text) } else { text.into() };
    print((if text.ends_with('\n') { text } else { text + "\n" }).as_bytes())
}

/// For data that need not be text. A terminal gets what can be shown of it.
pub fn bytes(bytes: &[u8]) -> io::Result<()> {
    if io::stdout().is_terminal() && !bytes.is_empty() {
        return data(&String::from_utf8_lossy(bytes));
    }
    print(bytes)
}

fn print(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|error| {
            io::Error::new(error.kind(), format!("stdout cannot be written: {error}"))
        }),
    }
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    data(&serde_json::to_string(value)?)
}

/// Prints rows of data, with the columns lined up.
pub fn table<const COLUMNS: usize>(
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> io::Result<()> {
    let rows: Vec<_> =
        rows.into_iter().map(|row| row.map(|cell| plain(&cell).into_owned())).collect();
    let widths: [_; COLUMNS] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        data(cells.join("  ").trim_end())
    })
}

/// Prints a line for the user, made of styled pieces.
pub fn say(pieces: &[(Style, &str)]) {
    let mut line: String =
        pieces.iter().map(|(style, text)| format!("{style}{}{style:#}", plain(text))).collect();
    line.push('\n');
    // It drops the styles where there is no terminal, or NO_COLOR is set.
    let mut stderr =
        anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&io::stderr()));
    let _ = stderr
        .write_all(line.as_bytes())
        .and_then(|()| io::stderr().write_all(&stderr.into_inner()));
}

pub fn note(text: &str) {
    say(&[(Style::new(), text)]);
}

/// Prints a cause, and beneath it the lines of its fix.
pub fn error(message: &str) {
    labelled(BAD, "error", message);
}

pub fn warning(message: &str) {
    labelled(WARNING, "warning", message);
}

pub fn labelled(style: Style, label: &str, message: &str) {
    say(&[(style.bold(), &format!("{label}: ")), (Style::new(), &message.replace('\n', "\n  "))]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_for_a_terminal_are_shown_as_text() {
        assert_eq!(plain("a\x1b[2J\u{9b}\r\u{202E}\tb\r\n"), "a\\u{1b}[2J\\u{9b}\\r\\u{202e}\tb\n");
        assert_eq!(excerpt("one\n  two\x07 three", 8), "one two\\u{7}…");
    }
}
