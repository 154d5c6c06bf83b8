//! Rewrites a reply wherever CommonMark would not read it as the model meant it.
//!
//! Two Unicode noncharacters carry the changes through the parser, and [`restore`] removes them.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{CowStr, Event, Parser, Tag};

use super::{OPTIONS, formula};

/// Stands for a line break in a formula, whose next line might be taken for a list or a heading.
const LINE_BREAK: &str = "\u{FDD0}";
/// Counts as a letter for the parser, and is not shown.
const LETTER: &str = "\u{FDD1}";

pub(super) fn prepare(text: &str) -> Cow<'_, str> {
    if !may_be_misread(text) {
        return text.into();
    }
    let mut literals = literals(text).peekable();
    let mut prepared = String::new();
    let mut at = 0;
    while at < text.len() {
        while literals.next_if(|it| it.start < at).is_some() {}
        let length = match literals.next_if(|it| it.start == at) {
            Some(literal) => copy(&text[literal], &mut prepared),
            None => rewrite_next(text.split_at(at), &mut prepared),
        };
        at += length;
    }
    prepared.into()
}

/// Undoes what [`prepare`] added to a piece of the text.
pub(super) fn restore(text: &mut CowStr<'_>) {
    if text.contains(LINE_BREAK) || text.contains(LETTER) {
        *text = text.replace(LINE_BREAK, "\n").replace(LETTER, "").into();
    }
}

fn may_be_misread(text: &str) -> bool {
    ["$$", r"\(", r"\[", r"\begin{"].iter().any(|it| text.contains(it))
        || text.lines().any(|line| line.trim_end().ends_with('='))
        || (!text.is_ascii() && text.contains(['*', '~']))
}

/// Returns where the code and the inline formulas are, in order.
fn literals(text: &str) -> impl Iterator<Item = Range<usize>> {
    Parser::new_ext(text, OPTIONS).into_offset_iter().filter_map(|(event, place)| {
        matches!(event, Event::Code(_) | Event::InlineMath(_) | Event::Start(Tag::CodeBlock(_)))
            .then_some(place)
    })
}

/// Writes the construct or the character that `rest` starts with, and returns its length.
fn rewrite_next((before, rest): (&str, &str), out: &mut String) -> usize {
    if let Some(found) = formula::at_start(before, rest) {
        out.extend([found.dollars, &found.source.replace('\n', LINE_BREAK), found.dollars]);
        return found.length;
    }
    let run_of = |mark| &rest[..rest.len() - rest.trim_start_matches(mark).len()];
    match rest.as_bytes()[0] {
        b'\\' => copy(&rest[..rest.ceil_char_boundary(2)], out),
        b'$' => copy(run_of('$'), out),
        mark @ (b'*' | b'~') => {
            let run = run_of(char::from(mark));
            let (last, next) = (before.chars().next_back(), rest[run.len()..].chars().next());
            let pad = |inner, outer| if needs_letter(run, inner, outer) { LETTER } else { "" };
            out.extend([pad(last, next), run, pad(next, last)]);
            run.len()
        }
        // Alone on a line, it joins the two sides of an equation, and underlines no heading.
        b'=' if formula::starts_line(before) && formula::ends_line(&rest[1..]) => {
            out.push_str(LETTER);
            copy("=", out)
        }
        _ => copy(&rest[..rest.ceil_char_boundary(1)], out),
    }
}

/// CommonMark ignores a mark that has punctuation on its inner side and a letter on its outer side.
/// That is the usual case in a language with no spaces between words, as in `**注意：**这里`.
fn needs_letter(run: &str, inner: Option<char>, outer: Option<char>) -> bool {
    inner.zip(outer).is_some_and(|(inner, outer)| {
        let is_punctuation = !inner.is_alphanumeric() && !inner.is_whitespace();
        // A single mark beside ASCII punctuation is more likely arithmetic, as in `长*(宽+高)*高`.
        let is_meant = match run {
            "~" => false,
            "*" => !inner.is_ascii(),
            _ => !inner.is_ascii() || !outer.is_ascii(),
        };
        is_punctuation && outer.is_alphanumeric() && is_meant
    })
}

fn copy(text: &str, out: &mut String) -> usize {
    out.push_str(text);
    text.len()
}
