//! The document's outline, with the page that each entry leads to.

use std::collections::HashSet;

use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::object::{Dict, String as PdfString};

use crate::destinations::Destinations;
use crate::{document, strings};

const MAX_INDENT: usize = 8;

/// One line an entry, indented by its depth.
pub fn lines(pdf: &Pdf) -> Vec<String> {
    let Some(catalog) = document::catalog(pdf) else { return Vec::new() };
    let first = catalog.get::<Dict>("Outlines").and_then(|root| root.get_ref("First"));
    let Some(first) = first else { return Vec::new() };
    let targets = Destinations::new(pdf);
    let (mut lines, mut seen, mut waiting) = (Vec::new(), HashSet::new(), vec![(first, 0)]);
    while let Some((reference, depth)) = waiting.pop() {
        // The links may form a ring.
        let entry = pdf.xref().get::<Dict>(reference.into()).filter(|_| seen.insert(reference));
        let Some(entry) = entry else { continue };
        waiting.extend(entry.get_ref("Next").map(|next| (next, depth)));
        waiting.extend(entry.get_ref("First").map(|child| (child, depth + 1)));
        if let Some(title) = entry.get::<PdfString>("Title") {
            let page = targets.page_of(&entry).map(|page| format!(" ({page})")).unwrap_or_default();
            let indent = "  ".repeat(MAX_INDENT.min(depth));
            lines.push(format!("{indent}{}{page}", strings::one_line(title.as_bytes())));
        }
    }
    lines
}
