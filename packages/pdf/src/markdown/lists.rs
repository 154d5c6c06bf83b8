//! Writes the lines of running text, with the items of lists marked and nested.

use super::line::Line;
use crate::drawing::letters;
use crate::tags::Role;

/// Shapes that are bullets, unless a form uses two of them for what is chosen and what is not.
const SHAPES: [char; 6] = ['●', '○', '■', '□', '◆', '◇'];

struct Item {
    left: f64,
    /// The width of its Markdown mark, by which the items inside it are indented.
    mark_width: usize,
}

pub struct Lists {
    /// The current item, after those that it is nested in.
    open: Vec<Item>,
    /// Where each line that begins with a shape starts, and the shape.
    shapes: Vec<(f64, char)>,
}

impl Lists {
    pub fn new(lines: &[Line]) -> Self {
        let shape = |line: &Line| line.text.chars().next().filter(|first| SHAPES.contains(first));
        let shapes = lines.iter().filter_map(|line| Some((line.first().left, shape(line)?)));
        let mut shapes: Vec<_> = shapes.collect();
        shapes.dedup();
        Self { open: Vec::new(), shapes }
    }

    pub fn end(&mut self) {
        self.open.clear();
    }

    /// Adds the line to `text`, which is empty after a block of another kind.
    pub fn write(&mut self, above: Option<&Line>, line: &Line, text: &mut String) {
        let above = above.filter(|_| !text.is_empty());
        let is_apart = above.is_some_and(|above| line.begins_paragraph(above));
        let (left, slack) = (line.first().left, 0.5 * line.first().size);
        let Some((mark, rest)) = self.item(above, line, is_apart) else {
            // Text that returns to the margin of the marks is no longer part of the list.
            let is_after_list = self.open.first().is_some_and(|item| left < item.left + slack)
                && line.text.starts_with(char::is_uppercase)
                && above.is_some_and(|above| above.text.ends_with('.') || !above.last().is_prose());
            if is_apart || is_after_list {
                text.push('\n');
                self.open.retain(|item| item.left + slack < left);
            }
            text.extend([escape(&line.text), &line.text, "\n"]);
            return;
        };
        if is_apart && self.open.is_empty() {
            text.push('\n');
        }
        match line.role() {
            Role::ListItem(depth) => self.open.truncate(depth - 1),
            _ => self.open.retain(|item| item.left + slack < left),
        }
        let indent: usize = self.open.iter().map(|item| item.mark_width).sum();
        text.extend([&" ".repeat(indent), mark, " ", escape(rest), rest, "\n"]);
        self.open.push(Item { left, mark_width: mark.len() + 1 });
    }

    /// Returns the Markdown mark and the text of the item that the line begins.
    fn item<'l>(
        &self,
        above: Option<&Line>,
        line: &'l Line,
        is_apart: bool,
    ) -> Option<(&'l str, &'l str)> {
        let is_tagged = matches!(line.role(), Role::ListItem(_));
        let is_first = above.is_none_or(|above| line.shares_block_with(above) != Some(true));
        let (word, rest) = line.text.split_once(' ').unwrap_or((&line.text, ""));
        let is_set_off = line.pieces.len() > 1 && line.first().text == word;
        let may_begin = is_set_off
            || is_apart
            || is_tagged && is_first
            || above.is_none_or(|above| above.text.ends_with([':', '.', ';']))
            || self.open.iter().any(|item| (item.left - line.first().left).abs() < 3.0);
        let is_number = word
            .strip_suffix(['.', ')'])
            .is_some_and(|it| it.len() < 4 && it.parse::<u16>().is_ok());
        let first = line.text.chars().next()?;
        if letters::is_bullet(first) || SHAPES.contains(&first) && !self.is_choice(line, first) {
            Some(("-", line.text[first.len_utf8()..].trim_start()))
                .filter(|(_, rest)| !rest.is_empty())
        } else if rest.is_empty() || !may_begin {
            (is_tagged && is_first).then_some(("-", &line.text))
        } else if is_number {
            Some((word, rest))
        } else if ["-", "·"].contains(&word) || word == "o" && (is_set_off || is_tagged) {
            Some(("-", rest))
        } else {
            // An unnamed symbol stays, since it may be a tick.
            let is_symbol = word.len() == first.len_utf8() && first == letters::UNKNOWN;
            (is_tagged && is_first || is_symbol && line.last().is_prose())
                .then_some(("-", &line.text))
        }
    }

    fn is_choice(&self, line: &Line, shape: char) -> bool {
        let is_rival =
            |(left, other): &(f64, char)| (left - line.first().left).abs() < 3.0 && *other != shape;
        shape == '□' || line.text.matches(SHAPES).count() > 1 || self.shapes.iter().any(is_rival)
    }
}

/// Returns a backslash if the text would otherwise begin a heading, a table or a listing.
fn escape(text: &str) -> &'static str {
    let is_heading = text.starts_with('#') && text.trim_start_matches('#').starts_with(' ');
    if is_heading || ["|", "```", "~~~"].iter().any(|mark| text.starts_with(mark)) {
        "\\"
    } else {
        ""
    }
}
