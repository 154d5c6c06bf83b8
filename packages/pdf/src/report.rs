//! Puts together what `read_pdf` says. It makes no call to the host.

use std::collections::BTreeMap;
use std::time::Instant;

use hayro::hayro_syntax::Pdf;

use crate::document::Document;
use crate::figures::{Figures, Omission, Save};
use crate::guard::Fault;
use crate::pages::{Selection, counted, named};
use crate::text::{Extractor, Legibility, Vocabulary};
use crate::{outline, strings};

const MAX_TEXT_BYTES: usize = 24 << 20;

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
    Garbled,
}

impl Report {
    /// Fails if none of the pages can be read. The error goes after the file's name.
    pub fn new(
        document: &Document,
        selection: &Selection,
        save: Save,
        deadline: Instant,
    ) -> Result<Self, String> {
        let (mut extractor, mut figures) = (Extractor::new(&document.pdf), Figures::new(save));
        let (mut pages, mut bytes) = (Vec::new(), 0);
        let mut problems = BTreeMap::<_, Vec<_>>::new();
        for &number in &selection.numbers {
            if bytes > MAX_TEXT_BYTES || Instant::now() > deadline {
                problems.entry(Problem::NotReached).or_default().push(number);
                continue;
            }
            let page = extractor.page(number, &mut figures);
            let problem = match (page.fault, page.legibility) {
                (Some(fault), _) if page.text.is_empty() => Some(Problem::Lost(fault)),
                (Some(fault), _) => Some(Problem::Partial(fault)),
                (None, Legibility::NoText) => Some(Problem::NoText),
                (None, Legibility::Garbled) => Some(Problem::Garbled),
                (None, Legibility::Legible) => None,
            };
            if let Some(problem) = problem {
                problems.entry(problem).or_default().push(number);
            }
            bytes += page.text.len();
            pages.push((number, page.text));
        }

        let mut remarks = Vec::from_iter(document.damage.clone());
        if selection.overshoots {
            remarks.push("The other pages that you asked for do not exist.".into());
        }
        remarks.extend(problems.iter().map(|(problem, pages)| problem.remark(pages)));
        if problems.keys().all(|problem| matches!(problem, Problem::Lost(_)))
            && problems.values().map(Vec::len).sum::<usize>() == pages.len()
        {
            return Err(format!("cannot be read. {}", remarks.join(" ")));
        }
        remarks.extend(omissions(&figures));

        let is_start = selection.numbers.first() == Some(&1);
        let mut text = front_matter(&document.pdf, is_start);
        let vocabulary = Vocabulary::of(pages.iter().map(|(_, text)| text.as_str()));
        for (number, page) in &pages {
            text += &format!("[Page {number}]\n{}\n", vocabulary.mend_hyphens(page));
        }
        text.truncate(text.trim_end().len());
        Ok(Self { remarks: remarks.into_iter().map(|remark| remark + "\n").collect(), text })
    }
}

impl Problem {
    fn remark(self, pages: &[usize]) -> String {
        let pages = named(pages);
        match self {
            Self::NotReached => format!("Stopped at this call's limits. Ask again for {pages}."),
            Self::Lost(fault) => format!("Could not read {pages}: {}.", fault.reason()),
            Self::Partial(fault) => format!("Read only part of {pages}: {}.", fault.reason()),
            Self::NoText => format!("No text on {pages}. Use render_pdf_page."),
            Self::Garbled => {
                format!("The fonts on {pages} leave many letters unnamed. Use render_pdf_page.")
            }
        }
    }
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
