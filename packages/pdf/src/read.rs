//! `read_pdf`.

use std::time::{Duration, Instant};

use harness_sdk::{Result, bail, context, tool, untrusted};
use page_ranges::{Selection, counted};
use serde::Deserialize;

use crate::report::Report;
use crate::{file, search};

/// Leaves a quarter of the manifest's time limit for the last page and the result.
const TIME_FOR_PAGES: Duration = Duration::from_secs(90);

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Pages {
    Ranges(String),
    One(usize),
}

/// Read a PDF as Markdown. Its figures are saved for read_image.
#[tool(read_only)]
pub fn read_pdf(
    path: String,
    /// Like "1-3,7,10-"
    #[schemars(with = "Option<String>", extend("type" = ["string", "integer"]))]
    pages: Option<Pages>,
    /// Only list the pages with this phrase.
    find: Option<String>,
    password: Option<String>,
) -> Result<String> {
    let deadline = Instant::now() + TIME_FOR_PAGES;
    let document = file::open(&path, password.as_deref())?;
    let ranges = match pages {
        Some(Pages::Ranges(ranges)) => ranges,
        Some(Pages::One(number)) => number.to_string(),
        None => String::new(),
    };
    let count = document.pdf.pages().len();
    let selection = Selection::parse(&ranges, count)?;
    let save = |name: &str, bytes: &[u8]| {
        context::save_artifact(name, bytes).map_err(|error| error.message().to_owned())
    };
    // Models fill an optional parameter with an empty string.
    let report = match find.filter(|phrase| !phrase.trim().is_empty()) {
        Some(phrase) if search::is_searchable(&phrase) => {
            Report::of_search(&document, &selection, &phrase, deadline)
        }
        Some(_) => bail!("`find` has only dashes or bars, which match any space. Give a word."),
        None => Report::of_text(&document, &selection, &save, deadline),
    };
    let Report { remarks, text } = report.map_err(|reason| format!("{path} {reason}"))?;
    Ok(format!("{path}: {}\n{remarks}{}", counted(count, "page"), untrusted(&text)))
}
