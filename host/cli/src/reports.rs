//! Shows what package management reports, with one bar for the downloads that are under way.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::sync::Mutex;

use harness_base::lock;
use harness_manager::Report;
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal;

const BAR: &str = "{msg} [{bar:24}] {bytes}/{total_bytes}";
const COUNTER: &str = "{msg} {bytes}";

#[derive(Default)]
struct Downloads {
    bar: Option<ProgressBar>,
    /// The bytes received, by URL.
    received: HashMap<String, u64>,
}

/// Returns a listener that prints each report. Without a terminal, a download is one line and has no bar.
pub fn listener() -> impl Fn(Report<'_>) + Send + Sync {
    let downloads = Mutex::new(Downloads::default());
    move |report| {
        let mut downloads = lock(&downloads);
        let bar = downloads.bar.clone().unwrap_or_else(ProgressBar::hidden);
        match report {
            Report::Note(note) => bar.suspend(|| terminal::note(note)),
            Report::Warning(warning) => bar.suspend(|| terminal::warning(warning)),
            Report::Downloading { file, received, total } => downloads.show(file, received, total),
            Report::Downloaded => {
                bar.finish_and_clear();
                *downloads = Downloads::default();
            }
            _ => {}
        }
    }
}

impl Downloads {
    fn show(&mut self, url: &str, received: u64, total: Option<u64>) {
        let is_new = self.received.insert(url.to_owned(), received).is_none();
        if !io::stderr().is_terminal() {
            if is_new {
                terminal::note(&format!("Downloading {url}"));
            }
            return;
        }
        let bar = self.bar.get_or_insert_with(|| start(url, total));
        if is_new && self.received.len() > 1 {
            bar.inc_length(total.unwrap_or_default());
            bar.set_message(format!("{} files", self.received.len()));
        }
        bar.set_position(self.received.values().sum());
    }
}

fn start(url: &str, total: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template(if total.is_some() { BAR } else { COUNTER });
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    let file = terminal::excerpt(url.rsplit('/').next().unwrap_or(url), 40);
    ProgressBar::new(total.unwrap_or_default()).with_style(style).with_message(file)
}
