//! Tells headings by their tags, or else by type that is larger or bolder than the body's.

use std::collections::BTreeMap;

use super::line::Line;
use crate::tags::Role;
use crate::text::{Piece, Style};

/// The least size of each level, as a multiple of the body's. The next level is only bold. Fixed
/// steps give a heading the same level whichever other pages are read.
const LEVEL_SIZES: [f64; 3] = [1.6, 1.3, 1.12];
/// Bold strokes are at least this many times as thick as the body's.
const BOLD: f32 = 1.25;
const MAX_LINES: usize = 3;
const MAX_CHARS: usize = 160;
const MAX_BOLD_CHARS: usize = 100;

/// The type that most of the text has.
pub struct BodyText {
    size: f64,
    weight: f32,
    is_typed: bool,
}

impl BodyText {
    pub fn of<'p>(pieces: impl Iterator<Item = &'p Piece>) -> Self {
        let mut sizes = BTreeMap::<_, (usize, Vec<f32>)>::new();
        let mut is_typed = true;
        for piece in pieces.filter(|piece| piece.style.size > 0.0) {
            let (amount, weights) =
                sizes.entry((piece.style.size * 2.0).round() as u32).or_default();
            // Listings and tables may outweigh the text that they belong to.
            let is_code = piece.style.is_monospace == Some(true);
            is_typed &= is_code || !piece.is_prose();
            *amount += if is_code {
                1
            } else if piece.is_text() {
                piece.bytes()
            } else {
                piece.bytes() / 4
            };
            weights.extend(
                Some(piece.style.weight).filter(|weight| *weight > 0.0 && piece.is_prose()),
            );
        }
        let commonest = sizes.into_iter().max_by_key(|(_, (amount, _))| *amount);
        let (half_points, (_, mut weights)) = commonest.unwrap_or_default();
        weights.sort_by(f32::total_cmp);
        let weight = weights.get(weights.len() / 2).copied().unwrap_or(f32::INFINITY);
        Self { size: f64::from(half_points) / 2.0, weight, is_typed }
    }

    fn level_of(&self, style: Style) -> Option<usize> {
        if self.size == 0.0 {
            return None;
        }
        let by_size = LEVEL_SIZES.iter().position(|least| style.size >= least * self.size);
        let is_bold = style.weight > BOLD * self.weight
            && style.size > 0.9 * self.size
            && (self.is_typed || style.is_monospace != Some(true));
        by_size.or(is_bold.then_some(LEVEL_SIZES.len())).map(|index| index + 1)
    }
}

/// Returns the number of lines and the level of the heading that `lines` begin with.
pub fn at_start(above: Option<&Line>, lines: &[Line], body: &BodyText) -> Option<(usize, usize)> {
    let first = &lines[0];
    let run = |goes_on: &dyn Fn(&Line, &Line) -> bool| {
        let pairs = lines.windows(2).take(2 * MAX_LINES);
        1 + pairs
            .take_while(|pair| pair[1].first().is_text() && goes_on(&pair[0], &pair[1]))
            .count()
    };
    match first.role() {
        Role::Heading(level) => {
            return Some((run(&|line, next| line.shares_block_with(next) == Some(true)), level));
        }
        Role::ListItem(_) | Role::Paragraph => {}
    }
    let level = body.level_of(first.style())?;
    let goes_on = |line: &Line, next: &Line| {
        let step = next.first().baseline - line.last().baseline;
        let is_alike = (line.style().size - next.style().size).abs() < 0.05 * line.style().size;
        is_alike
            && (0.0..1.7 * line.style().size).contains(&step)
            && body.level_of(next.style()) == Some(level)
            && line.shares_block_with(next) != Some(false)
    };
    let length = run(&goes_on);
    let text: String = lines[..length].iter().map(|line| line.text.as_str()).collect();
    let letters = text.chars().filter(|letter| letter.is_alphabetic()).count();
    let is_only_bold = level > LEVEL_SIZES.len();
    let stands_alone = above.is_none_or(|above| {
        let is_set_off = first.first().baseline - above.last().baseline > 1.45 * first.style().size
            || first.first().baseline < above.last().baseline
            || body.level_of(above.style()).is_some()
            || above.text.ends_with('.')
            || !above.first().is_text();
        !goes_on(above, first) && (is_set_off || !is_only_bold)
    });
    let is_sentence = text.ends_with([',', ';'])
        || text.ends_with('.') && (is_only_bold || length > 1)
        || text.starts_with(char::is_lowercase) && is_only_bold;
    let is_heading = stands_alone
        && length <= MAX_LINES
        && !is_sentence
        && letters >= 2
        && letters * 2 >= text.chars().count()
        && letters <= if is_only_bold { MAX_BOLD_CHARS } else { MAX_CHARS }
        && is_one_phrase(first);
    is_heading.then_some((length, level))
}

/// A heading may have its number set apart, but no page number or other column beside it.
fn is_one_phrase(line: &Line) -> bool {
    match line.pieces {
        [_] => true,
        [number, title] => {
            number.text.chars().count() <= 12 && title.left - number.right < 5.0 * title.size
        }
        _ => false,
    }
}
