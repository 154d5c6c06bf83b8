//! Which text of a page to show, and where in it to start.

use std::ops::Range;

use crate::Page;
use crate::text::Text;

/// The text that answers one request.
#[derive(Debug)]
pub struct View<'a> {
    pub text: &'a str,
    /// The bytes of `text` that the fragment leads to.
    pub section: Option<Range<usize>>,
    /// Whether there is a fragment, and it leads nowhere.
    pub is_fragment_missing: bool,
    /// Whether the fragment lies outside the main content, so that `text` is the full page.
    is_widened: bool,
    left_out: Option<u64>,
}

impl Page {
    /// The main content, or the full page if that is asked for or the fragment needs it. The same
    /// arguments always give the same text, so its line numbers hold from call to call.
    pub fn view(&self, full_page: bool, fragment: Option<&str>) -> View<'_> {
        // What follows `:~:` tells a browser which words to highlight.
        let fragment = fragment.and_then(|it| it.split(":~:").next()).filter(|it| !it.is_empty());
        let full = self.full.as_ref().unwrap_or(&self.main);
        let asked = if full_page { full } else { &self.main };
        let found = fragment.and_then(|fragment| {
            [Text::section_by_anchor, Text::section_by_heading].into_iter().find_map(|find| {
                [asked, full].into_iter().find_map(|text| Some((text, find(text, fragment)?)))
            })
        });
        let (text, section) = found.map_or((asked, None), |(text, it)| (text, Some(it)));
        View {
            text: &text.markdown,
            // As in a browser, `#top` and a script's route need no element.
            is_fragment_missing: section.is_none()
                && fragment.is_some_and(|it| it != "top" && !it.starts_with(['/', '!'])),
            section,
            is_widened: !std::ptr::eq(text, asked),
            left_out: self.left_out.filter(|_| !std::ptr::eq(text, full)),
        }
    }
}

impl View<'_> {
    /// What the reader should know about the text. None of it is the page's own words.
    pub fn remarks(&self) -> Vec<String> {
        let remarks = [
            self.is_fragment_missing.then(|| "[The URL's fragment was not found.]".to_owned()),
            self.is_widened.then(|| {
                "[The URL's fragment is outside the main content, so this is from full_page.]"
                    .into()
            }),
            self.left_out.map(|percent| format!("[{percent}% left out; see full_page.]")),
        ];
        remarks.into_iter().flatten().collect()
    }
}
