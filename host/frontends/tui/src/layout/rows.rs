//! Wraps or truncates text to rows of a fixed width. All untrusted text is drawn through this
//! module, which turns control characters into visible escapes.

use harness_display as display;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

const TAB: &str = "    ";
/// However deep the indent, a row has room for this many columns of text.
const MIN_TEXT_WIDTH: usize = 4;

/// Collects lines that fit a given width.
pub(crate) struct Rows {
    pub(super) width: usize,
    lines: Vec<Line<'static>>,
}

/// A grapheme cluster, which a reader sees as one character.
#[derive(Clone, Copy)]
struct Glyph<'a> {
    text: &'a str,
    width: usize,
    style: Style,
}

impl Rows {
    pub(crate) fn new(width: u16) -> Self {
        Self { width: width.into(), lines: Vec::new() }
    }

    pub(crate) fn into_lines(self) -> Vec<Line<'static>> {
        self.lines
    }

    pub(super) fn blank(&mut self) {
        self.lines.push(Line::default());
    }

    /// Wraps `body`. The first row starts with `mark`, and later rows are indented by its width.
    pub(crate) fn wrapped(&mut self, mark: &[Span<'_>], body: &[Span<'_>]) {
        let indent = " ".repeat(width_of(mark));
        self.hanging(mark, &[indent.into()], body);
    }

    /// Wraps `body`, between words where possible. `first` prefixes the first row, and `others` the
    /// rest.
    pub(super) fn hanging(&mut self, first: &[Span<'_>], others: &[Span<'_>], body: &[Span<'_>]) {
        let first = escaped(first);
        let others = escaped(others);
        let body = escaped(body);
        let glyphs = glyphs(&body);
        let mut margin = &first;
        for mut rest in glyphs.split(|glyph| glyph.text == "\n") {
            loop {
                let room = self.width.saturating_sub(width_of(margin)).max(MIN_TEXT_WIDTH);
                let fitting = fitting(rest, room).max(1).min(rest.len());
                let is_space = |glyph: &Glyph<'_>| glyph.text == " ";
                let indent = rest.iter().take_while(|it| is_space(it)).count();
                let space = rest
                    .get(..=fitting)
                    .and_then(|row| row.iter().rposition(is_space))
                    .filter(|at| *at > indent);
                let (end, next) = space.map_or((fitting, fitting), |at| (at, at + 1));
                self.lines.push(margin.iter().cloned().chain(spans(&rest[..end])).collect());
                (rest, margin) = (&rest[next..], &others);
                if rest.is_empty() {
                    break;
                }
            }
        }
    }

    /// Adds a single row. If it is too long, `body` is truncated to leave room for `end`.
    pub(crate) fn clipped(&mut self, body: &[Span<'_>], end: &[Span<'_>]) {
        let body = escaped(body);
        let end = escaped(end);
        let mut glyphs = glyphs(&body);
        glyphs
            .iter_mut()
            .filter(|it| it.text == "\n")
            .for_each(|it| (it.text, it.width) = (" ", 1));
        let room = self.width.saturating_sub(width_of(&end)).max(self.width / 4);
        if fitting(&glyphs, room) < glyphs.len() {
            glyphs.truncate(fitting(&glyphs, room.saturating_sub(1)));
            glyphs.push(Glyph {
                text: "…",
                width: 1,
                style: glyphs.last().map_or(Style::new(), |it| it.style),
            });
        }
        self.lines.push(spans(&glyphs).chain(end).collect());
    }
}

/// Returns the width of `spans` once control characters are escaped and tabs expanded.
pub(super) fn drawn_width(spans: &[Span<'_>]) -> usize {
    glyphs(&escaped(spans)).iter().map(|glyph| glyph.width).sum()
}

fn width_of(spans: &[Span<'_>]) -> usize {
    spans.iter().map(Span::width).sum()
}

fn escaped(spans: &[Span<'_>]) -> Vec<Span<'static>> {
    spans
        .iter()
        .map(|it| Span::styled(display::escape_controls(&it.content).replace('\t', TAB), it.style))
        .collect()
}

fn glyphs<'a>(spans: &'a [Span<'_>]) -> Vec<Glyph<'a>> {
    let of = |span: &'a Span<'_>| {
        span.content.graphemes(true).map(|text| Glyph {
            text,
            width: text.width(),
            style: span.style,
        })
    };
    spans.iter().flat_map(of).collect()
}

fn fitting(glyphs: &[Glyph<'_>], room: usize) -> usize {
    let mut used = 0;
    let fits = |glyph: &&Glyph<'_>| {
        used += glyph.width;
        used <= room
    };
    glyphs.iter().take_while(fits).count()
}

fn spans(glyphs: &[Glyph<'_>]) -> impl Iterator<Item = Span<'static>> {
    let runs = glyphs.chunk_by(|a, b| a.style == b.style);
    runs.map(|run| Span::styled(run.iter().map(|it| it.text).collect::<String>(), run[0].style))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str, width: u16) -> Vec<String> {
        let mut rows = Rows::new(width);
        rows.wrapped(&["- ".into()], &[text.into()]);
        rows.into_lines().iter().map(Line::to_string).collect()
    }

    #[test]
    fn rows_break_between_words_and_count_wide_characters_twice() {
        assert_eq!(wrapped("one two three", 9), ["- one two", "  three"]);
        assert_eq!(wrapped("日本語のテスト", 9), ["- 日本語", "  のテス", "  ト"]);
        assert_eq!(wrapped("a\n\n\x1b[0m", 20), ["- a", "  ", "  \\u{1b}[0m"]);
        assert_eq!(wrapped("  abcdefgh", 8), ["-   abcd", "  efgh"]);
    }
}
