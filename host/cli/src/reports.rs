//! Shows what package management reports, with a bar for each download.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};

use harness_manager::Report;
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal;

const BAR: &str = "{msg} [{bar:24}] {bytes}/{total_bytes}";
const COUNTER: &str = "{msg} {bytes}";

/// Returns a listener that prints each report. Without a terminal, a download is one line and has no bar.
pub fn listener() -> impl Fn(Report<'_>) + Send + Sync {
    let download = Mutex::new(None::<ProgressBar>);
    move |report| {
        let mut download = download.lock().unwrap_or_else(PoisonError::into_inner);
        match report {
            Report::Note(note) => terminal::note(note),
            Report::Warning(warning) => terminal::warning(warning),
            Report::Downloading { file, received, total } => {
                download.get_or_insert_with(|| start(file, total)).set_position(received);
            }
            Report::Downloaded => download.take().iter().for_each(ProgressBar::finish_and_clear),
            _ => {}
        }
    }
}

fn start(url: &str, total: Option<u64>) -> ProgressBar {
    if !io::stderr().is_terminal() {
        terminal::note(&format!("Downloading {url}"));
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template(if total.is_some() { BAR } else { COUNTER });
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    let file = terminal::excerpt(url.rsplit('/').next().unwrap_or(url), 40);
    ProgressBar::new(total.unwrap_or_default()).with_style(style).with_message(file)
}
