//! All that is printed. Data goes to stdout and the rest to stderr, and no text from a model, a file
//! or a package can send a terminal a command.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
pub use harness_display::{escape_controls, excerpt, pluralize};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

/// No column is padded beyond this width, so one long cell misaligns only its own row.
const WIDEST_COLUMN: usize = 120;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();

/// Prints a line of data. A pipe gets it exactly as it is, and a closed pipe is no error.
pub fn data(text: &str) -> io::Result<()> {
    let text = if io::stdout().is_terminal() { escape_controls(text) } else { text.into() };
    print((if text.ends_with('\n') { text } else { text + "\n" }).as_bytes())
}

/// Prints data that may be binary. A terminal gets only its printable text.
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
        rows.into_iter().map(|row| row.map(|cell| escape_controls(&cell).into_owned())).collect();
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
    let mut line: String = pieces
        .iter()
        .map(|(style, text)| format!("{style}{}{style:#}", escape_controls(text)))
        .collect();
    line.push('\n');
    // It drops the styles where there is no terminal, or NO_COLOR is set.
    let mut stderr =
        anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&io::stderr()));
    let _ = stderr
        .write_all(line.as_bytes())
        .and_then(|()| io::stderr().write_all(&stderr.into_inner()));
}

/// Creates a progress bar, which is drawn only on a terminal.
pub fn progress_bar(done: usize, all: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("[{bar:30}] {pos}/{len}, {elapsed}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    let bar = ProgressBar::new(all as u64).with_style(style).with_position(done as u64);
    bar.tick();
    bar
}

pub fn note(text: &str) {
    say(&[(Style::new(), text)]);
}

/// Prints an error's message, with its hint on the lines below.
pub fn error(message: &str) {
    labelled(BAD, "error", message);
}

pub fn warning(message: &str) {
    labelled(WARNING, "warning", message);
}

pub fn labelled(style: Style, label: &str, message: &str) {
    say(&[(style.bold(), &format!("{label}: ")), (Style::new(), &message.replace('\n', "\n  "))]);
}
