//! Writes a page's pieces as Markdown. Lines stay as the page breaks them.

mod code;
mod headings;
mod line;
mod lists;
mod table;

use self::headings::BodyText;
use self::line::Line;
use self::lists::Lists;
use crate::page::Page;
use crate::text::{Kind, Vocabulary};

/// What the pages that are read have in common.
pub struct Writer<'p> {
    vocabulary: Vocabulary<'p>,
    body: BodyText,
}

impl<'p> Writer<'p> {
    pub fn new(pages: &'p [Page]) -> Self {
        let pieces = || pages.iter().flat_map(|page| &page.pieces);
        let lines = pieces().flat_map(|piece| {
            let rows = if let Kind::Table(rows) = &piece.kind { &rows[..] } else { &[] };
            let own = piece.is_text().then_some(piece.text.as_str());
            rows.iter().flatten().flat_map(|cell| cell.lines()).chain(own)
        });
        Self { vocabulary: Vocabulary::of(lines), body: BodyText::of(pieces()) }
    }

    /// The result is empty, or ends with one newline.
    pub fn page(&self, page: &Page) -> String {
        let lines = Line::all_of(page);
        let has_listings = code::may_have_listings(&lines);
        let (mut text, mut rest) = (String::new(), &lines[..]);
        // Running text is gathered, so that its broken words can be mended.
        let mut running = String::new();
        let mut lists = Lists::new(&lines);
        while let [line, ..] = rest {
            let above = lines[..lines.len() - rest.len()].last();
            let Some((length, block)) = self.block(above, rest, has_listings) else {
                lists.write(above, line, &mut running);
                rest = &rest[1..];
                continue;
            };
            text += &self.vocabulary.mend_hyphens(&std::mem::take(&mut running));
            let is_apart = !matches!(line.first().kind, Kind::Figure);
            if is_apart && !text.is_empty() && !text.ends_with("\n\n") {
                text.push('\n');
            }
            text.extend([block.as_str(), if is_apart { "\n\n" } else { "\n" }]);
            lists.end();
            rest = &rest[length..];
        }
        text += &self.vocabulary.mend_hyphens(&running);
        text.truncate(text.trim_end_matches('\n').len());
        text.extend((!text.is_empty()).then_some('\n'));
        text
    }

    /// Returns the block that `lines` begin with and its number of lines, unless that is running text.
    fn block(
        &self,
        above: Option<&Line>,
        lines: &[Line],
        has_listings: bool,
    ) -> Option<(usize, String)> {
        let piece = lines[0].first();
        let inset = match &piece.kind {
            Kind::Table(rows) => table::write(rows, &self.vocabulary),
            Kind::DoubtfulTable(pieces) => code::fenced(pieces.iter().collect()),
            Kind::Figure => {
                let description = lines[0].tag.and_then(|tag| tag.description.as_deref());
                let description = description.filter(|it| !it.is_empty());
                let description = description.map(|it| format!("\n[Description: {it}]"));
                format!("[Figure: {}]{}", piece.text, description.unwrap_or_default())
            }
            Kind::Text => {
                let heading =
                    headings::at_start(above, lines, &self.body).map(|(length, level)| {
                        let text: String = lines[..length]
                            .iter()
                            .flat_map(|it| [it.text.as_str(), "\n"])
                            .collect();
                        let text = self.vocabulary.mend_hyphens(&text);
                        (
                            length,
                            format!("{} {}", "#".repeat(level), text.trim_end().replace('\n', " ")),
                        )
                    });
                return heading
                    .or_else(|| has_listings.then(|| code::listing_at_start(above, lines))?);
            }
        };
        Some((1, inset))
    }
}
