//! `ocr`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use harness_sdk::{Result, bail, context, tool, untrusted};
use page_ranges::{Selection, counted, named};
use serde::Deserialize;
use serde_json::Value;

use crate::source::Source;
use crate::tesseract::Tesseract;
use crate::{layout, merge};

/// Leaves a third of the manifest's time limit for the last page.
const MAX_SECONDS_PER_CALL: u64 = 600;
const CAUTION: &str =
    "Recognised by OCR, so letters and digits may be wrong. [?] follows a doubtful word.";

#[derive(Deserialize)]
struct Settings {
    language: String,
    seconds_per_call: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Problem {
    NotReached,
    Failed(String),
    PartlyDrawn,
    NoText,
    LowConfidence,
    UnreadArea,
    VerticalLine,
}

/// Recognise the text of a scanned PDF or an image (OCR).
#[tool]
pub fn ocr(
    path: String,
    /// Like "1-3,7,10-"
    #[schemars(with = "Option<String>", extend("type" = ["string", "integer"]))]
    pages: Option<Value>,
    /// Tesseract's, like "deu" or "eng+chi_sim"
    language: Option<String>,
    password: Option<String>,
) -> Result<String> {
    let settings: Settings = context::settings()?;
    let deadline =
        Instant::now() + Duration::from_secs(settings.seconds_per_call.min(MAX_SECONDS_PER_CALL));
    let source = Source::open(&path, password)?;
    let ranges = pages.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
    let selection = Selection::parse(&ranges.unwrap_or_default(), source.page_count)?;
    let language = language.filter(|it| !it.trim().is_empty()).unwrap_or(settings.language);
    let tesseract = Tesseract::find(language.trim())?;

    let mut texts = Vec::new();
    let mut problems = BTreeMap::<_, Vec<_>>::new();
    for (index, &number) in selection.numbers.iter().enumerate() {
        let mut note = |problem| problems.entry(problem).or_default().push(number);
        if index > 0 && Instant::now() >= deadline {
            note(Problem::NotReached);
            continue;
        }
        context::report_progress(&format!("Page {number} of {}", source.page_count));
        match read_page(&source, &tesseract, number, &mut note) {
            Ok(text) => texts.push(format!("[Page {number}]\n{text}")),
            Err(error) => note(Problem::Failed(error.message().to_owned())),
        }
    }

    let mut remarks = Vec::from_iter(source.damage.clone());
    remarks.extend(
        selection.overshoots.then(|| "The other pages that you asked for do not exist.".into()),
    );
    remarks.extend(problems.iter().map(|(problem, pages)| problem.remark(pages)));
    if texts.is_empty() {
        bail!("{path} cannot be read. {}", remarks.join("\n"));
    }
    remarks.extend(tesseract.remarks());
    let remarks = String::from_iter(remarks.iter().flat_map(|remark| [remark, "\n"]));
    let text = untrusted(texts.join("\n").trim_end());
    Ok(format!("{path}: {}\n{CAUTION}\n{remarks}{text}", counted(source.page_count, "page")))
}

fn read_page(
    source: &Source,
    tesseract: &Tesseract,
    number: usize,
    note: &mut impl FnMut(Problem),
) -> Result<String> {
    let scan = source.page(number)?;
    let page = tesseract.recognise(&scan)?;
    if scan.is_partial {
        note(Problem::PartlyDrawn);
    }
    if page.is_blank() {
        note(Problem::NoText);
    } else if !page.is_confident() {
        note(Problem::LowConfidence);
    }
    if page.has_unread_area {
        note(Problem::UnreadArea);
    }
    if page.is_confident() && merge::has_doubtful_vertical_line(&page) {
        note(Problem::VerticalLine);
    }
    Ok(layout::text(page))
}

impl Problem {
    fn remark(&self, pages: &[usize]) -> String {
        let pages = named(pages);
        match self {
            Self::NotReached => {
                format!("Stopped at this call's time limit. Ask again for {pages}.")
            }
            Self::Failed(reason) => format!("Could not read {pages}: {reason}"),
            Self::PartlyDrawn => format!("Partial: not all of {pages} could be drawn."),
            Self::NoText => format!("No text was found on {pages}."),
            Self::UnreadArea => {
                format!("Part of {pages} seems to be a picture, and any text in it was not read.")
            }
            Self::VerticalLine => format!(
                "Some text on {pages} was read as a vertical line, and may be a column of digits."
            ),
            Self::LowConfidence => format!(
                "Low confidence on {pages}. Check `language`, or look with read_image or render_pdf_page."
            ),
        }
    }
}
