//! Completes one reading of a page from another. Both must be straightened alike.
//!
//! When Tesseract looks for a page's blocks, it can lose a whole column of a table, or take a column
//! of single digits for one vertical line, and still be confident. A reading that looks for no
//! blocks has neither fault, but would mix columns of running text, so it only fills in.

use crate::words::{Bounds, Line, Page, Word, are_confident, confidence};

/// In sizes of the text: the least height of a vertical line.
const VERTICAL_LINE: f32 = 2.5;
/// The confidence of a label that is really printed vertically. Misread digits can come close.
const PRINTED_LABEL: f32 = 90.0;

pub fn complete(mut page: Page, other: Page) -> Page {
    let size = page.text_size();
    let lines = other.blocks.into_iter().flatten().filter(|line| !is_vertical(line, size));
    let found = Vec::from_iter(lines.flat_map(credible_words));
    page.retain_lines(|line| !is_vertical(line, size) || !is_better_read(line, &found));
    let is_missing = |word: &Word| !page.words().any(|it| overlap(it, word));
    for word in Vec::from_iter(found.into_iter().filter(is_missing)) {
        insert(&mut page, word);
    }
    page
}

/// Whether a line runs across the rest, and is not plainly a label that is printed so.
pub fn has_doubtful_vertical_line(page: &Page) -> bool {
    let size = page.text_size();
    let mut lines = page.blocks.iter().flatten();
    lines.any(|line| is_vertical(line, size) && confidence(line) < PRINTED_LABEL)
}

/// A vertical line stays unless all of it is read anew, as it is the only sign of what is there.
fn is_better_read(line: &Line, found: &[Word]) -> bool {
    let rivals = || found.iter().filter(|word| line.iter().any(|it| overlap(it, word)));
    rivals().count() >= line.len() && confidence(rivals()) > confidence(line)
}

fn is_vertical(line: &Line, text_size: f32) -> bool {
    let bounds = Bounds::of(line);
    bounds.height() > VERTICAL_LINE * text_size && bounds.height() > 2.0 * bounds.width()
}

/// Leaves out what may be a rule or a speck. A doubtful number in a sound line is better kept.
fn credible_words(mut line: Line) -> Line {
    let is_sound = are_confident(&line);
    line.retain(|word| {
        (are_confident([word]) && word.text.contains(char::is_alphanumeric))
            || (is_sound && word.text.contains(char::is_numeric))
    });
    line
}

/// Tesseract's boxes can be too tall, so those of neighbouring lines may touch.
fn overlap(a: &Word, b: &Word) -> bool {
    a.left() < b.right() && b.left() < a.right() && (a.y - b.y).abs() < a.height.max(b.height) / 2.0
}

/// Puts a word into the line or the block that surrounds it, and else into a block of its own.
fn insert(page: &mut Page, word: Word) {
    let blocks = &mut page.blocks;
    let bounds = Vec::from_iter(blocks.iter().map(|block| Bounds::of(block.iter().flatten())));
    let Some(index) = bounds.iter().position(|it| it.has_centre_of(&word)) else {
        let previous = bounds.iter().rposition(|it| it.top < word.y);
        return blocks.insert(previous.map_or(0, |index| index + 1), vec![vec![word]]);
    };
    match blocks[index].iter_mut().find(|line| Bounds::of(line.iter()).has_centre_of(&word)) {
        Some(line) => line.insert(line.iter().take_while(|it| it.x < word.x).count(), word),
        None => blocks[index].push(vec![word]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout;
    use crate::orientation::Orientation;

    /// A table's first column, and a vertical line beside it.
    fn with_vertical_line(confidence: u8) -> Page {
        let page = Page::of_lines(&[
            &[("Figs", 0, 0, 80, 25, 96)],
            &[("Nuts", 0, 200, 80, 25, 96)],
            &[("Oats", 0, 400, 80, 25, 96)],
            &[("ON", 200, 400, 25, 25, confidence), ("FP", 200, 0, 25, 225, confidence)],
        ]);
        Orientation::of(&page).straighten(page)
    }

    fn digits(confidence: u8) -> Page {
        Page::of_lines(&[
            &[("3", 204, 0, 16, 25, confidence)],
            &[("1", 204, 200, 16, 25, confidence)],
            &[("7", 204, 400, 16, 25, confidence)],
        ])
    }

    fn rows(page: Page) -> Vec<String> {
        let text = layout::text(page);
        text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
    }

    #[test]
    fn a_vertical_line_gives_way_only_to_a_more_confident_reading() {
        assert!(has_doubtful_vertical_line(&with_vertical_line(80)));
        assert_eq!(
            rows(complete(with_vertical_line(80), digits(95))),
            ["Figs 3", "Nuts 1", "Oats 7"]
        );
        let again = complete(with_vertical_line(50), with_vertical_line(90));
        assert!(has_doubtful_vertical_line(&again));
        let label = complete(with_vertical_line(96), digits(80));
        assert!(label.words().map(|it| &it.text).eq(["Figs", "Nuts", "Oats", "ON", "FP"]));
    }

    #[test]
    fn lost_words_are_put_in_their_places_and_specks_are_not() {
        let page = Page::of_lines(&[&[("Rent", 0, 0, 80, 25, 96), ("May", 400, 0, 60, 25, 96)]]);
        let other = Page::of_lines(&[
            &[
                ("Bent", 0, 0, 80, 25, 97),
                ("|", 100, 0, 4, 25, 90),
                ("950.00", 200, 0, 120, 25, 96),
                ("ee", 500, 0, 20, 25, 30),
                ("5", 600, 0, 16, 25, 40),
            ],
            &[("88", 0, 100, 30, 25, 20)],
        ]);
        assert_eq!(rows(complete(page, other)), ["Rent 950.00 May 5[?]"]);
    }
}
