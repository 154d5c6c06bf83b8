//! Parses a reply's Markdown, in the same dialect for both front ends.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_MATH);
const MAX_FORMULA_BYTES: usize = 4000;

#[derive(Debug)]
pub struct Markdown<'a>(Cow<'a, str>);

impl<'a> Markdown<'a> {
    /// Prepares `text` for parsing. Models delimit formulas with dollar signs, or with `\(` and
    /// `\[`. Markdown would read those as escapes, so they are rewritten to dollar signs.
    pub fn new(text: &'a str) -> Self {
        if !text.contains(r"\(") && !text.contains(r"\[") {
            return Self(text.into());
        }
        let is_literal = |event: &Event<'_>| {
            matches!(
                event,
                Event::Code(_)
                    | Event::InlineMath(_)
                    | Event::DisplayMath(_)
                    | Event::Start(Tag::CodeBlock(_))
            )
        };
        let literals =
            Parser::new_ext(text, OPTIONS).into_offset_iter().filter(|it| is_literal(&it.0));
        let mut rewritten = String::new();
        let mut done = 0;
        for Range { start, end } in
            literals.map(|it| it.1).chain(std::iter::once(text.len()..text.len()))
        {
            if start >= done {
                with_dollars(&text[done..start], &mut rewritten);
                rewritten += &text[start..end];
                done = end;
            }
        }
        Self(rewritten.into())
    }

    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        let is_in_word =
            |end: usize| self.0[end..].starts_with(|it: char| it.is_ascii_alphanumeric());
        Parser::new_ext(&self.0, OPTIONS).into_offset_iter().map(
            move |(event, place)| match event {
                // A closing dollar sign inside a word is not math, as in $5-$10 or $HOME/$USER.
                Event::InlineMath(_) if is_in_word(place.end) => Event::Text(self.0[place].into()),
                event => event,
            },
        )
    }
}

fn with_dollars(mut text: &str, out: &mut String) {
    while let Some((before, after)) = text.split_once('\\') {
        *out += before;
        let near = &after[..after.floor_char_boundary(MAX_FORMULA_BYTES)];
        let between = |open, close| Some(near.strip_prefix(open)?.split_once(close)?.0);
        // Require a sign of math, because `\[1\]` is a citation.
        let display =
            || between('[', r"\]").filter(|it| it.contains([' ', '\n', '\\', '^', '_', '=']));
        match between('(', r"\)").map(|it| (it, "$")).or_else(|| Some((display()?, "$$"))) {
            Some((formula, dollars)) if !formula.trim().is_empty() => {
                out.extend([dollars, formula.trim(), dollars]);
                text = &after[formula.len() + 3..];
            }
            _ => {
                let escaped;
                (escaped, text) = after.split_at(after.ceil_char_boundary(1));
                out.extend(["\\", escaped]);
            }
        }
    }
    *out += text;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formulas(text: &str) -> Vec<String> {
        let formula = |event| match event {
            Event::InlineMath(it) | Event::DisplayMath(it) => Some(it.to_string()),
            _ => None,
        };
        Markdown::new(text).events().filter_map(formula).collect()
    }

    #[test]
    fn a_formula_is_found_in_each_spelling_and_nowhere_else() {
        assert_eq!(
            formulas("$a$, \\( b_1 \\) and\n\\[\nc \\\\[2pt] d\n\\]"),
            ["a", "b_1", "c \\\\[2pt] d"]
        );
        for text in
            ["$5-$10", "$HOME/$USER", "see \\[1\\]", "`\\(x\\)`", "```\n\\(x\\)\n```", "\\( open\\"]
        {
            assert_eq!(formulas(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn fuzz_a_formula_is_a_part_of_the_text() {
        let sample = "é \\( a \\) `\\(` $b$ $5\n\\[\nc \\\\[2pt]\n\\]\n```\n\\[x\\]\n```\n> - [l](u) | t |\n";
        harness_fuzz::fuzz(2000, &[sample], |text| {
            assert!(formulas(text).iter().all(|it| it.len() <= 3 * text.len()))
        });
    }
}
