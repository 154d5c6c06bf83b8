//! Turns a page's words upright.
//!
//! Tesseract reads a turned or skewed page, but gives places as they are in the image. It can also
//! give a few lines that run across the rest, so no single line may decide.

use std::f32::consts::{FRAC_PI_2, PI};

use crate::words::{Bounds, Line, Page, Word, median};

/// In sizes of the text: the least length of a line whose slope can be trusted.
const LONG_LINE: f32 = 10.0;
/// A line of fewer letters can be taller than it is long.
const VOTING_LETTERS: usize = 3;

pub struct Orientation {
    /// The way that a line is read, in radians from the image's `x`.
    angle: f32,
    /// -1 if lines follow each other the other way than usual, as where they run from right to left.
    line_order: f32,
    is_sideways: bool,
    /// Whether the lines follow each other down the image.
    pub is_upright: bool,
}

impl Orientation {
    pub fn of(page: &Page) -> Self {
        let lines = || page.blocks.iter().flatten();
        let letters = |line: &Line| line.iter().map(|it| it.text.chars().count()).sum::<usize>();
        let is_tall = |line: &Line| Bounds::of(line).height() > Bounds::of(line).width();
        let voters = lines().filter(|line| letters(line) >= VOTING_LETTERS);
        let is_sideways = tally(voters.map(|line| if is_tall(line) { 1.0 } else { -1.0 })) > 0.0;

        // This gives a word's place along the lines and across them, but for skew and signs.
        let place = |word: &Word| if is_sideways { (word.y, -word.x) } else { (word.x, word.y) };
        let span = |line: &Line| {
            let (first, last) = (place(&line[0]), place(&line[line.len() - 1]));
            (last.0 - first.0, last.1 - first.1)
        };
        let spans = || lines().map(span).filter(|(along, across)| along.abs() > across.abs());
        let steps = page.blocks.iter().flat_map(|block| block.windows(2));
        let steps = steps.map(|pair| place(&pair[1][0]).1 - place(&pair[0][0]).1);
        let downwards = tally(steps);
        let forwards = tally(spans().map(|(along, _)| along));
        // Where every line is a single word, only the order of the lines tells which way is up.
        let is_backwards = if forwards == 0.0 { downwards < 0.0 } else { forwards < 0.0 };

        let least_length = LONG_LINE * page.text_size();
        let long_spans = spans().filter(|(along, _)| along.abs() > least_length);
        let skew = median(long_spans.map(|(along, across)| (across / along).atan()));
        let downwards = if downwards == 0.0 {
            tally(lines().zip(lines().skip(1)).map(|(a, b)| place(&b[0]).1 - place(&a[0]).1))
        } else {
            downwards
        };
        let is_upwards = if downwards == 0.0 { is_backwards } else { downwards < 0.0 };
        let quadrant =
            if is_sideways { FRAC_PI_2 } else { 0.0 } + if is_backwards { PI } else { 0.0 };
        Self {
            angle: quadrant + skew,
            line_order: if is_upwards == is_backwards { 1.0 } else { -1.0 },
            is_sideways,
            is_upright: !is_sideways && !is_upwards,
        }
    }

    /// Afterwards `x` runs the way that a line is read, and `y` from one line to the next.
    pub fn straighten(&self, mut page: Page) -> Page {
        let (sin, cos) = self.angle.sin_cos();
        for word in page.blocks.iter_mut().flatten().flatten() {
            let across = (word.y * cos - word.x * sin) * self.line_order;
            word.x = word.x * cos + word.y * sin;
            word.y = across;
            if self.is_sideways {
                std::mem::swap(&mut word.width, &mut word.height);
            }
        }
        page
    }
}

/// How many more of the values are positive than negative.
fn tally(values: impl Iterator<Item = f32>) -> f32 {
    values.filter(|value| *value != 0.0).map(f32::signum).sum()
}
