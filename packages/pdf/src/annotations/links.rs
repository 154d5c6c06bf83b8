//! Where links lead, and which of them are worth a mark.

use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::object::{Dict, Object, String as PdfString};

use crate::destinations::Destinations;
use crate::strings;

/// When more pages are read, references such as "Figure 3" are left as they are. A book has
/// hundreds, and their numbers find them in its text.
const MAX_PAGES_FOR_REFERENCES: usize = 20;

pub struct Links<'a> {
    destinations: Destinations<'a>,
    marks_references: bool,
}

impl<'a> Links<'a> {
    pub fn new(pdf: &'a Pdf, pages_read: usize) -> Self {
        let marks_references = pages_read <= MAX_PAGES_FOR_REFERENCES;
        Self { destinations: Destinations::new(pdf), marks_references }
    }

    /// Returns the target of a link on `page` that lies on `text`, unless it should have no mark.
    pub(super) fn target(
        &self,
        link: &Dict<'a>,
        text: &str,
        is_code: bool,
        page: usize,
    ) -> Option<String> {
        outside_target(link).or_else(|| {
            // A bare number is a citation or a footnote, and a name in a listing must stay as it is.
            let has_word = text.chars().filter(|letter| letter.is_alphabetic()).count() > 3;
            let is_wanted =
                has_word && !is_code && (self.marks_references || !text.contains(char::is_numeric));
            let target = is_wanted.then(|| self.destinations.page_of(link))??;
            (target != page).then(|| format!("#page={target}"))
        })
    }
}

/// Returns the URL or the other file that a link leads to, in a form that cannot end its Markdown.
fn outside_target(link: &Dict) -> Option<String> {
    let action = link.get::<Dict>("A")?;
    let target = match action.get("URI").or_else(|| action.get("F"))? {
        Object::Dict(file) => file.get::<PdfString>("F")?,
        other => other.into_string()?,
    };
    let target = strings::one_line(target.as_bytes());
    Some(target.replace(' ', "%20").replace('(', "%28").replace(')', "%29"))
}
