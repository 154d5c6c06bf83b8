//! Parses a reply's Markdown, in the same dialect for both front ends.

mod formula;
mod prepare;

use std::borrow::Cow;

use pulldown_cmark::{Event, Options, Parser, Tag};

use self::prepare::{prepare, restore};

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_MATH);

#[derive(Debug)]
pub struct Markdown<'a>(Cow<'a, str>);

impl<'a> Markdown<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(prepare(text))
    }

    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        let is_in_word =
            |end: usize| self.0[end..].starts_with(|it: char| it.is_ascii_alphanumeric());
        let events = Parser::new_ext(&self.0, OPTIONS).into_offset_iter();
        events.map(move |(mut event, place)| {
            // A closing dollar sign inside a word is not math, as in $5-$10 or $HOME/$USER.
            if matches!(event, Event::InlineMath(_)) && is_in_word(place.end) {
                event = Event::Text(self.0[place].into());
            }
            if let Event::Text(text)
            | Event::Code(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::Start(
                Tag::Link { dest_url: text, .. } | Tag::Image { dest_url: text, .. },
            ) = &mut event
            {
                restore(text);
            }
            event
        })
    }
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::TagEnd;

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

    /// Writes the text with a short tag for each element that it is read as.
    fn outline(text: &str) -> String {
        let piece = |event| match event {
            Event::Text(text) => text.to_string(),
            Event::Code(code) => format!("<code {code}>"),
            Event::InlineMath(it) | Event::DisplayMath(it) => format!("<math {}>", it.trim()),
            Event::SoftBreak => "\n".to_owned(),
            Event::Start(Tag::Link { dest_url, .. }) => format!("<link {dest_url}>"),
            Event::Start(Tag::Strong) => "<b>".to_owned(),
            Event::Start(Tag::Emphasis) => "<i>".to_owned(),
            Event::Start(Tag::Strikethrough) => "<s>".to_owned(),
            Event::Start(Tag::Item) => "<li>".to_owned(),
            Event::Start(Tag::Heading { .. }) => "<h>".to_owned(),
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough) => "</>".into(),
            _ => String::new(),
        };
        Markdown::new(text).events().map(piece).collect()
    }

    #[test]
    fn no_line_of_a_formula_is_read_as_markdown() {
        for lines in [
            "y = a x^2\n- b x\n+ c",
            "a\n=\nb",
            "a\n-\nb\n---\nc",
            "a\n\n* b\n> c\n# d\n1. e",
            "|x| \\\\\n|-|",
        ] {
            for (open, close) in [("$$\n", "\n$$"), ("$$", "$$"), ("\\[\n", "\n\\]")] {
                let formula = format!("{open}{lines}{close}");
                for text in [
                    format!("So:\n{formula}\nand\n{formula}"),
                    format!("{formula}\n\n{formula}").replace('\n', "\r\n"),
                    format!("1. {formula}\n\n{formula}").replace('\n', "\n   "),
                    format!("> {formula}\n{formula}").replace('\n', "\n> "),
                ] {
                    assert_eq!(
                        formulas(&text).iter().map(|it| it.trim()).collect::<Vec<_>>(),
                        [lines; 2],
                        "{text}"
                    );
                }
            }
        }
        for (text, expected) in [
            ("$$\na\n=\n    b\n$$", "<math a\n=\nb>"),
            ("So $$a = b\n- c$$, then", "So <math a = b\n- c>, then"),
            (
                "\\begin{align*}\na \\\\\n- b\n\\end{align*}",
                "<math \\begin{align*}\na \\\\\n- b\n\\end{align*}>",
            ),
            ("$$a$$\n=\n$$b$$", "<math a>\n=\n<math b>"),
            ("So: $$\na\n- b\n$$\nand\n$$\nc\n$$", "So: <math a\n- b>\nand\n<math c>"),
            ("2 + 2\n=\n4", "2 + 2\n=\n4"),
            ("Title\n===", "<h>Title"),
            ("- Cafe: $$\n- Bar: $$", "<li>Cafe: $$<li>Bar: $$"),
            ("$$ is a PID.\n\n- a_b\n\nSo is $$ here.", "$$ is a PID.<li>a_bSo is $$ here."),
            ("```\n$$\n- a\n=\n$$\n```", "$$\n- a\n=\n$$\n"),
        ] {
            assert_eq!(outline(text), expected);
        }
    }

    #[test]
    fn emphasis_needs_no_space_around_it() {
        for (text, expected) in [
            ("**注意：**这里", "<b>注意：</>这里"),
            (
                "这是**“重点”**的，**甲**。**乙。**abc",
                "这是<b>“重点”</>的，<b>甲</>。<b>乙。</>abc",
            ),
            ("用**`ls`**和***「これ」***を", "用<b><code ls></>和<i><b>「これ」</></>を"),
            ("**값(value)**은 *注：*见~~旧。~~文", "<b>값(value)</>은 <i>注：</>见<s>旧。</>文"),
            (
                "长*(宽+高)*高 `**注：**这` \\*\\*注：\\*\\*这",
                "长*(宽+高)*高 <code **注：**这> **注：**这",
            ),
            ("[甲](http://a/**乙)：**丙", "<link http://a/**乙>甲：**丙"),
            ("**a:**b", "**a:**b"),
        ] {
            assert_eq!(outline(text), expected);
        }
    }

    #[test]
    fn fuzz_a_formula_is_a_part_of_the_text() {
        let sample = "é \\( a \\) `\\(` $b$ $5\n\\[\nc \\\\[2pt]\n\\]\n```\n\\[x\\]\n```\n> - [l](u) | t |\n$$\n=\n$$ **注：**这";
        harness_fuzz::fuzz(2000, &[sample], |text| {
            assert!(formulas(text).iter().all(|it| it.len() <= 3 * text.len()))
        });
    }
}
