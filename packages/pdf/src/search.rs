//! Finds a phrase in the pages' Markdown, whatever its case, line breaks, quotes and dashes.

use memchr::memmem;
use page_ranges::{counted, named};
use unicode_normalization::UnicodeNormalization;

const MAX_EXCERPTS: usize = 40;
/// How much is shown on each side of a match.
const CONTEXT_BYTES: usize = 80;

pub struct Matches {
    /// Ours. It holds nothing that the document wrote.
    pub summary: String,
    pub excerpts: String,
}

/// Returns whether the phrase has anything to look for.
pub fn is_searchable(phrase: &str) -> bool {
    !Folded::of(phrase).text.is_empty()
}

/// `pages` has the number and the text of each page, in order.
pub fn find(phrase: &str, pages: &[(usize, String)]) -> Matches {
    let phrase = Folded::of(phrase);
    let (finder, length) = (memmem::Finder::new(&phrase.text), phrase.text.len());
    let (mut count, mut numbers, mut excerpts) = (0, Vec::new(), Vec::new());
    for (at, (number, own)) in pages.iter().enumerate() {
        // A phrase may run on to the next page, and counts for the page on which it begins.
        let next = pages.get(at + 1).filter(|(next, _)| *next == number + 1);
        let run_on = next.map_or("", |(_, next)| &next[..next.floor_char_boundary(4 * length)]);
        let text = format!("{own}{run_on}");
        let folded = Folded::of(&text);
        let mut shown_to = 0;
        let starts = finder.find_iter(folded.text.as_bytes());
        for start in starts.filter(|&start| folded.is_spaced_like(&phrase, start)) {
            let (from, to) = (folded.origins[start], folded.origins[start + length - 1]);
            if from >= own.len() {
                break;
            }
            count += 1;
            numbers.push(*number);
            // Each page's first match is shown before any page's second.
            if from >= shown_to {
                excerpts.push((shown_to > 0, *number, excerpt(&text, from, to)));
                shown_to = to + CONTEXT_BYTES;
            }
        }
    }
    numbers.dedup();
    let mut summary = match count {
        0 => "The phrase was not found. Try fewer words.".to_owned(),
        _ => format!("Found {}, on {}.", counted(count, "time"), named(&numbers)),
    };
    if excerpts.len() > MAX_EXCERPTS {
        summary +=
            &format!(" Only {MAX_EXCERPTS} places are shown; narrow `pages` for the others.");
        excerpts.sort_by_key(|(is_repeat, ..)| *is_repeat);
        excerpts.truncate(MAX_EXCERPTS);
        excerpts.sort_by_key(|(_, number, _)| *number);
    }
    let lines = excerpts.iter().map(|(_, number, excerpt)| format!("[Page {number}] {excerpt}"));
    Matches { summary, excerpts: lines.collect::<Vec<_>>().join("\n") }
}

/// Returns whole words around the match, on one line.
fn excerpt(text: &str, from: usize, to: usize) -> String {
    let start = text.floor_char_boundary(from.saturating_sub(CONTEXT_BYTES));
    let end = text.ceil_char_boundary(to + CONTEXT_BYTES);
    let first_break = text[start..from].find(char::is_whitespace).filter(|_| start > 0);
    let last_break = text[to..end].rfind(char::is_whitespace).filter(|_| end < text.len());
    let words = &text[start + first_break.unwrap_or(0)..last_break.map_or(end, |it| to + it)];
    let words = words.split_whitespace().collect::<Vec<_>>().join(" ");
    format!(
        "{}{words}{}",
        if start > 0 { "…" } else { "" },
        if end < text.len() { "…" } else { "" }
    )
}

/// Text in lower case, with no accents, and with its spaces and hyphens noted apart.
#[derive(Default)]
struct Folded {
    text: String,
    /// For each byte of `text`, where its character begins in the original.
    origins: Vec<usize>,
    /// For each byte of `text`, what stands before it.
    gaps: Vec<Gap>,
}

#[derive(Clone, Copy, PartialEq)]
enum Gap {
    None,
    /// A hyphen or a line break, which may stand within a word.
    Break,
    Space,
}

impl Folded {
    fn of(original: &str) -> Self {
        let (mut folded, mut gap) = (Self::default(), Gap::None);
        // The same length keeps the positions.
        for (at, letter) in original.replace("<br>", "\n\n\n\n").char_indices() {
            for letter in letter.nfkd().flat_map(char::to_lowercase) {
                match letter {
                    '\\' | '\u{300}'..='\u{36F}' => {}
                    '\n' | '-' | '‐'..='―' | '−' => {
                        gap = if gap == Gap::None { Gap::Break } else { gap }
                    }
                    _ if letter == '|' || letter.is_whitespace() => gap = Gap::Space,
                    _ => folded.push(letter, at, std::mem::replace(&mut gap, Gap::None)),
                }
            }
        }
        folded
    }

    fn push(&mut self, letter: char, origin: usize, gap: Gap) {
        self.text.push(match letter {
            '‘' | '’' | '‚' => '\'',
            '“' | '”' | '„' => '"',
            _ => letter,
        });
        self.gaps.push(gap);
        self.gaps.resize(self.text.len(), Gap::None);
        self.origins.resize(self.text.len(), origin);
    }

    /// Returns whether the match at `start` has no space within a word of the phrase. It may lack
    /// one of the phrase's, since a hyphen at the end of a line may have been taken out.
    fn is_spaced_like(&self, phrase: &Self, start: usize) -> bool {
        let mut gaps = self.gaps[start..].iter().zip(&phrase.gaps).skip(1);
        gaps.all(|(own, wanted)| *own != Gap::Space || *wanted != Gap::None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_any_text_finds_itself() {
        harness_fuzz::fuzz(
            2000,
            &["Ein ﬁnes „Wort“<br>— İ 日本\n語", "a|b \\# c"],
            |text| {
                if is_searchable(text) {
                    let found = find(text, &[(1, format!("x {text}\n")), (2, text.to_owned())]);
                    assert!(found.summary.contains("on pages 1-2"), "{}", found.summary);
                }
            },
        );
    }
}
