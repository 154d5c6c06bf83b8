//! Markdown, with the places in it that a URL's fragment can name.

use std::collections::HashSet;
use std::ops::Range;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};

use crate::outline::{Kind, Outline};
use crate::{element, inline};

/// GitHub and GitLab put this before each id that a user wrote, and a script takes it off again.
const USER_PREFIX: &str = "user-content-";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Text {
    pub markdown: String,
    /// Each name, with the bytes of its element.
    anchors: Vec<(String, Range<usize>)>,
    headings: Vec<Heading>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Heading {
    start: usize,
    level: usize,
    slug: String,
}

impl Text {
    pub fn plain(markdown: String) -> Self {
        Self { markdown, ..Self::default() }
    }

    /// Joins the blocks that are `kept`.
    pub fn of_blocks(outline: &Outline, kept: &[bool]) -> Self {
        let mut text = Self::default();
        let mut inner_anchors = Vec::new();
        // The index of each block that is kept, and its bytes.
        let mut places: Vec<(usize, Range<usize>)> = Vec::new();
        for (index, block) in outline.blocks.iter().enumerate().filter(|(index, _)| kept[*index]) {
            let previous = places.last().map(|(index, _)| outline.blocks[*index].kind);
            text.markdown.push_str(match (previous, block.kind) {
                (None, _) => "",
                (Some(Kind::Item), Kind::Item) => "\n",
                _ => "\n\n",
            });
            let start = text.markdown.len();
            text.markdown.push_str(&block.content.markdown);
            places.push((index, start..text.markdown.len()));
            if let Kind::Heading { level } = block.kind {
                text.headings.push(Heading { start, level, slug: slug(&block.content.letters) });
            }
            let mut line_starts = vec![start];
            line_starts
                .extend(block.content.markdown.match_indices('\n').map(|it| start + it.0 + 1));
            for anchor in &block.content.anchors {
                let at = line_starts.get(anchor.line).copied().unwrap_or(start);
                inner_anchors.push((anchor.name.clone(), at..at));
            }
        }
        for part in &outline.parts {
            for name in element::anchor_names(&part.node) {
                let place = |block| places.partition_point(|(index, _)| *index < block);
                // An empty element stands for the block after it.
                let end = part.blocks.end.max(part.blocks.start + 1);
                let own = &places[place(part.blocks.start)..place(end)];
                let bytes = own.first().zip(own.last()).map(|(a, b)| a.1.start..b.1.end);
                text.anchors.extend(bytes.map(|bytes| (name, bytes)));
            }
        }
        text.anchors.append(&mut inner_anchors);
        text
    }

    pub fn of_markdown(markdown: String) -> Self {
        let (mut anchors, mut headings) = (Vec::new(), Vec::<Heading>::new());
        let mut is_in_heading = false;
        let options =
            Options::ENABLE_HEADING_ATTRIBUTES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
        for (event, bytes) in Parser::new_ext(&markdown, options).into_offset_iter() {
            match (event, headings.last_mut().filter(|_| is_in_heading)) {
                (Event::Start(Tag::Heading { level, id, .. }), _) => {
                    let start = bytes.start;
                    headings.push(Heading { start, level: level as usize, slug: String::new() });
                    anchors.extend(id.map(|id| (id.into_string(), bytes)));
                    is_in_heading = true;
                }
                (Event::End(TagEnd::Heading(_)), _) => is_in_heading = false,
                (Event::Text(words) | Event::Code(words), Some(heading)) => {
                    heading.slug += &slug(&words);
                }
                (Event::Html(tags) | Event::InlineHtml(tags), heading) => {
                    let start = heading.map_or(bytes.start, |heading| heading.start);
                    anchors.extend(names_in(&tags).map(|name| (name.to_owned(), start..start)));
                }
                _ => {}
            }
        }
        Self { markdown, anchors, headings }
    }

    /// Its distinct words, but for those in the targets of links.
    pub fn words(&self) -> HashSet<&str> {
        let pieces = self.markdown.split_whitespace().filter_map(|piece| piece.split("](").next());
        let words = pieces.flat_map(|piece| piece.split(|it: char| !it.is_alphanumeric()));
        words.filter(|word| !word.is_empty()).collect()
    }

    /// The bytes that an id or a name leads to.
    pub fn section_by_anchor(&self, fragment: &str) -> Option<Range<usize>> {
        let decoded = percent_decode_str(fragment).decode_utf8_lossy();
        let names = [fragment, &decoded, &format!("{USER_PREFIX}{decoded}")];
        let find = |name: &&str| self.anchors.iter().find(|(known, _)| known == name);
        names.iter().find_map(find).map(|(_, element)| self.section_around(element))
    }

    /// The bytes under the heading that a site would make this fragment from.
    pub fn section_by_heading(&self, fragment: &str) -> Option<Range<usize>> {
        let decoded = percent_decode_str(fragment).decode_utf8_lossy();
        let find = |words: &str, nth| {
            let wanted = Some(slug(words)).filter(|slug| !slug.is_empty())?;
            self.headings.iter().filter(|heading| heading.slug == wanted).nth(nth)
        };
        // The second heading that reads "Usage" is `usage-1`.
        let repeated = || {
            let (words, number) = decoded.rsplit_once(['-', '_'])?;
            find(words, number.parse().ok()?)
        };
        let start = find(&decoded, 0).or_else(repeated)?.start;
        Some(self.section_around(&(start..start)))
    }

    /// A heading's section ends at the next heading of its rank. Any other has no known end.
    fn section_around(&self, element: &Range<usize>) -> Range<usize> {
        let mut headings = self.headings.iter().skip_while(|it| it.start < element.start);
        let own = headings.next().filter(|heading| heading.start == element.start);
        let next = own.and_then(|own| {
            headings.find(|next| next.level <= own.level && next.start >= element.end)
        });
        let end = next.map_or(self.markdown.len(), |next| next.start);
        element.start..element.start + self.markdown[element.start..end].trim_end().len()
    }
}

/// Sites differ in how they join a heading's words, so only its letters are compared.
fn slug(words: &str) -> String {
    inline::letters(words).flat_map(char::to_lowercase).collect()
}

/// The ids and names in a piece of HTML within Markdown.
fn names_in(tags: &str) -> impl Iterator<Item = &str> {
    let values = [" id=", " name="].into_iter().flat_map(|key| tags.split(key).skip(1));
    values.filter_map(|it| it.trim_start_matches(['"', '\'']).split(['"', '\'', ' ', '>']).next())
}
