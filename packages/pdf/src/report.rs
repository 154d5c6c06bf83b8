//! Puts together what `read_pdf` says. It makes no call to the host.

use std::collections::BTreeMap;
use std::time::Instant;

use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::object::{Array, Dict};
use page_ranges::{Selection, counted, named};

use crate::document::{self, Document};
use crate::drawing::Legibility;
use crate::figures::{Figures, Omission, Save};
use crate::guard::Fault;
use crate::markdown::Writer;
use crate::page::{Extractor, Page};
use crate::text::{Kind, Piece};
use crate::{outline, search, strings};

const MAX_TEXT_BYTES: usize = 24 << 20;
const MAX_PIECES: usize = 3_000_000;
const OCR: &str = "The tool ocr reads scans; the user adds it with `harness install ocr`.";

pub struct Report {
    /// Ours, each on a line. They hold nothing that the document wrote.
    pub remarks: String,
    /// The document's.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Problem {
    NotReached,
    Lost(Fault),
    Partial(Fault),
    NoText,
    Scan,
    Garbled,
    DoubtfulTable,
    Crowded,
}

/// The pages that could be read, and what went wrong on which.
struct Reading {
    pages: Vec<Page>,
    problems: BTreeMap<Problem, Vec<usize>>,
}

impl Report {
    /// Gives the pages' text. Fails if none can be read; the error goes after the file's name.
    pub fn of_text(
        document: &Document,
        selection: &Selection,
        save: Save,
        deadline: Instant,
    ) -> Result<Self, String> {
        let mut figures = Figures::new(save);
        let reading = Reading::of(document, selection, Some(&mut figures), deadline);
        let mut remarks = reading.remarks(document, selection)?;
        remarks.extend(omissions(&figures));

        let mut text = front_matter(&document.pdf, selection.numbers.first() == Some(&1));
        for (number, page) in reading.markdown() {
            text += &format!("[Page {number}]\n{page}\n");
        }
        text.truncate(text.trim_end().len());
        Ok(Self::new(remarks, text))
    }

    /// Gives the places where the pages have `phrase`, and fails as [`Self::of_text`] does.
    pub fn of_search(
        document: &Document,
        selection: &Selection,
        phrase: &str,
        deadline: Instant,
    ) -> Result<Self, String> {
        let mut reading = Reading::of(document, selection, None, deadline);
        reading.problems.remove(&Problem::DoubtfulTable);
        let mut remarks = reading.remarks(document, selection)?;
        let matches = search::find(phrase, &reading.markdown());
        remarks.push(matches.summary);
        Ok(Self::new(remarks, matches.excerpts))
    }

    fn new(remarks: Vec<String>, text: String) -> Self {
        Self { remarks: remarks.into_iter().map(|remark| remark + "\n").collect(), text }
    }
}

impl Reading {
    fn of(
        document: &Document,
        selection: &Selection,
        mut figures: Option<&mut Figures>,
        deadline: Instant,
    ) -> Self {
        let mut extractor = Extractor::new(&document.pdf, selection.numbers.len());
        let mut reading = Self { pages: Vec::new(), problems: BTreeMap::new() };
        let (mut bytes, mut pieces) = (0, 0);
        for &number in &selection.numbers {
            if bytes > MAX_TEXT_BYTES || pieces > MAX_PIECES || Instant::now() > deadline {
                reading.problems.entry(Problem::NotReached).or_default().push(number);
                continue;
            }
            let page = extractor.page(number, figures.as_deref_mut());
            for problem in Problem::all_of(&page) {
                reading.problems.entry(problem).or_default().push(number);
            }
            bytes += page.pieces.iter().map(Piece::bytes).sum::<usize>();
            pieces += page.pieces.len();
            reading.pages.push(page);
        }
        reading
    }

    fn remarks(&self, document: &Document, selection: &Selection) -> Result<Vec<String>, String> {
        let mut remarks = Vec::from_iter(document.damage.clone());
        if selection.overshoots {
            remarks.push("The other pages that you asked for do not exist.".into());
        }
        if has_only_xfa_fields(&document.pdf) {
            remarks.push(
                "Partial: this is an XFA form, whose fields and values cannot be read.".into(),
            );
        }
        remarks.extend(self.problems.iter().map(|(problem, pages)| problem.remark(pages)));
        if self.problems.keys().all(|problem| matches!(problem, Problem::Lost(_)))
            && self.problems.values().map(Vec::len).sum::<usize>() == self.pages.len()
        {
            return Err(format!("cannot be read. {}", remarks.join(" ")));
        }
        let needs_ocr = [Problem::NoText, Problem::Scan, Problem::Garbled];
        remarks
            .extend(needs_ocr.iter().any(|it| self.problems.contains_key(it)).then(|| OCR.into()));
        Ok(remarks)
    }

    fn markdown(&self) -> Vec<(usize, String)> {
        let writer = Writer::new(&self.pages);
        self.pages.iter().map(|page| (page.number, writer.page(page))).collect()
    }
}

impl Problem {
    fn all_of(page: &Page) -> impl Iterator<Item = Self> {
        let of_text = match (page.fault, page.legibility) {
            (Some(fault), _) if page.pieces.is_empty() => Some(Self::Lost(fault)),
            (Some(fault), _) => Some(Self::Partial(fault)),
            (None, Legibility::NoText) => Some(Self::NoText),
            (None, Legibility::Scan) => Some(Self::Scan),
            (None, Legibility::Garbled) => Some(Self::Garbled),
            (None, Legibility::Legible) => None,
        };
        let is_doubtful = page.pieces.iter().any(|it| matches!(it.kind, Kind::DoubtfulTable(_)));
        of_text
            .into_iter()
            .chain(is_doubtful.then_some(Self::DoubtfulTable))
            .chain(page.is_crowded.then_some(Self::Crowded))
    }

    fn remark(self, pages: &[usize]) -> String {
        let pages = named(pages);
        match self {
            Self::NotReached => format!("Stopped at this call's limits. Ask again for {pages}."),
            Self::Lost(fault) => format!("Could not read {pages}: {}.", fault.reason()),
            Self::Partial(fault) => format!("Read only part of {pages}: {}.", fault.reason()),
            Self::NoText => format!("No text on {pages}. Use render_pdf_page."),
            Self::Scan => format!("An image with little text fills {pages}. Use render_pdf_page."),
            Self::Garbled => {
                format!("The fonts on {pages} leave many letters unnamed. Use render_pdf_page.")
            }
            Self::Crowded => {
                format!("There is too much text on {pages} to find tables, so any come as lines.")
            }
            Self::DoubtfulTable => format!(
                "A table on {pages} has no clear cells, so its layout is kept in a code block. To check it, use render_pdf_page."
            ),
        }
    }
}

/// The pages of such a form only ask for another viewer.
fn has_only_xfa_fields(pdf: &Pdf) -> bool {
    let form = document::catalog(pdf).and_then(|catalog| catalog.get::<Dict>("AcroForm"));
    form.is_some_and(|form| {
        let first_field = form.get::<Array>("Fields").and_then(|fields| fields.raw_iter().next());
        form.contains_key("XFA") && first_field.is_none()
    })
}

fn omissions(figures: &Figures) -> Vec<String> {
    let remark = |(omission, pages): (&Omission, &Vec<usize>)| {
        let mut distinct = pages.clone();
        distinct.dedup();
        let (images, place) = (counted(pages.len(), "image"), named(&distinct));
        let reason = match omission {
            Omission::Tiny => {
                return format!("Skipped as tiny: {images}; render_pdf_page shows all.");
            }
            Omission::Repeated => return format!("Skipped as repeats: {images}."),
            Omission::OverBudget => "over this call's limit. Ask for fewer pages, or render them",
            Omission::TooLarge => "too large to decode",
            Omission::Undecodable => "damaged, or in an unknown format",
            Omission::NotStored => "no room to store more. Use render_pdf_page",
        };
        format!("Not saved: {images} on {place}: {reason}.")
    };
    figures.omitted.iter().map(remark).collect()
}

/// The outline comes only with the first page, so that reading on does not repeat it.
fn front_matter(pdf: &Pdf, with_outline: bool) -> String {
    let title = pdf.metadata().title.as_deref().map(strings::one_line).unwrap_or_default();
    let mut text = if title.is_empty() { title } else { format!("Title: {title}\n\n") };
    let entries = if with_outline { outline::lines(pdf) } else { Vec::new() };
    if !entries.is_empty() {
        text += &format!("Outline (page):\n{}\n\n", entries.join("\n"));
    }
    text
}
