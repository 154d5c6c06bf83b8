//! Sets a page's words as text, in which the columns of a table line up.
//!
//! Tesseract often takes a table's columns for blocks of their own, and gives them one after the
//! other, which parts each amount from its row. So blocks that stand side by side are joined
//! again, unless they are columns of running text.

use crate::words::{Block, Line, Page, Word, median};

/// A block whose lines have this many letters on average, and no wide gap, is running text.
const PROSE_LETTERS: usize = 25;
/// In heights of a word: the least gap between two cells.
const CELL_GAP: f32 = 1.5;
const MAX_COLUMN: usize = 400;

/// The sizes that the whole page is set by, in pixels.
struct Scale {
    margin: f32,
    letter_width: f32,
    word_height: f32,
}

/// Blocks that are set together, row by row.
struct Group {
    lines: Vec<Line>,
    left: f32,
    right: f32,
    top: f32,
    bottom: f32,
    is_prose: bool,
}

/// The page must be straightened.
pub fn text(page: Page) -> String {
    let letter_width = |word: &Word| word.width / word.text.chars().count() as f32;
    let scale = Scale {
        margin: page.words().map(Word::left).fold(f32::MAX, f32::min),
        // Narrow letters leave a cell's text room, so that it does not push the next cell along.
        letter_width: (median(page.words().map(letter_width)) * 0.85).max(1.0),
        word_height: median(page.words().map(|word| word.height)),
    };
    let groups = join_tables(page.blocks.into_iter().map(|it| Group::of(it, &scale)).collect());
    Vec::from_iter(groups.into_iter().map(|group| group.into_text(&scale))).join("\n")
}

fn join_tables(blocks: Vec<Group>) -> Vec<Group> {
    let prose = || blocks.iter().filter(|block| block.is_prose);
    let pairs = prose().flat_map(|left| prose().map(move |right| (left, right)));
    let columns =
        pairs.filter(|(left, right)| left.right < right.left && left.is_level_with(right));
    let gutters = Vec::from_iter(columns.map(|(left, right)| (left.right + right.left) / 2.0));
    let belong_together = |a: &Group, b: &Group| {
        let between = a.right.min(b.right)..a.left.max(b.left);
        let are_text_columns =
            (a.is_prose || b.is_prose) && gutters.iter().any(|x| between.contains(x));
        a.is_level_with(b) && !are_text_columns
    };

    let mut groups: Vec<Group> = Vec::new();
    for mut block in blocks {
        let place = groups.iter().position(|group| belong_together(group, &block));
        for group in Vec::from_iter(groups.extract_if(.., |group| belong_together(group, &block))) {
            block.absorb(group);
        }
        groups.insert(place.unwrap_or(groups.len()), block);
    }
    groups
}

impl Scale {
    fn are_apart(&self, word: &Word, next: &Word) -> bool {
        next.left() - word.right() > CELL_GAP * self.word_height.max(word.height.min(next.height))
    }
}

impl Group {
    fn of(lines: Block, scale: &Scale) -> Self {
        let words = || lines.iter().flatten();
        let letters: usize = words().map(|word| word.text.chars().count()).sum();
        let has_gap = |line: &&Line| line.windows(2).any(|it| scale.are_apart(&it[0], &it[1]));
        Self {
            left: words().map(Word::left).fold(f32::MAX, f32::min),
            right: words().map(Word::right).fold(f32::MIN, f32::max),
            top: words().map(|word| word.y).fold(f32::MAX, f32::min) - scale.word_height / 4.0,
            bottom: words().map(|word| word.y).fold(f32::MIN, f32::max) + scale.word_height / 4.0,
            is_prose: letters >= PROSE_LETTERS * lines.len()
                && lines.iter().filter(has_gap).count() * 4 < lines.len(),
            lines,
        }
    }

    fn is_level_with(&self, other: &Self) -> bool {
        self.top < other.bottom && other.top < self.bottom
    }

    fn absorb(&mut self, other: Self) {
        self.lines.extend(other.lines);
        self.left = self.left.min(other.left);
        self.right = self.right.max(other.right);
        self.top = self.top.min(other.top);
        self.bottom = self.bottom.max(other.bottom);
        self.is_prose &= other.is_prose;
    }

    fn into_text(self, scale: &Scale) -> String {
        let middle = |line: &Line| median(line.iter().map(|word| word.y));
        let mut lines = Vec::from_iter(self.lines.into_iter().map(|line| (middle(&line), line)));
        lines.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut rows =
            Vec::from_iter(lines.chunk_by_mut(|a, b| b.0 - a.0 < scale.word_height * 0.6));
        let pitch = median(rows.windows(2).map(|pair| pair[1][0].0 - pair[0][0].0));
        let margin = if self.is_prose { None } else { Some(scale.margin) };

        let mut text = String::new();
        let mut last_y = f32::MAX;
        for row in &mut rows {
            if row[0].0 - last_y > pitch * 1.5 {
                text.push('\n');
            }
            last_y = row[0].0;
            row.sort_by(|a, b| a.1[0].x.total_cmp(&b.1[0].x));
            text += &set_row(row.iter().flat_map(|(_, line)| line), margin, scale);
            text.push('\n');
        }
        text
    }
}

/// With a `margin`, each cell stands as far from it as it does on the page.
fn set_row<'a>(
    words: impl Iterator<Item = &'a Word>,
    margin: Option<f32>,
    scale: &Scale,
) -> String {
    // Chinese and Japanese have no spaces, though Tesseract gives their signs as words.
    let is_unspaced = |sign: char| matches!(sign, '\u{3000}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{FF00}'..='\u{FFEF}');
    let mut row = String::new();
    let mut previous: Option<&Word> = None;
    for word in words {
        let column = margin.map_or(0.0, |margin| (word.left() - margin) / scale.letter_width);
        let to_column = (column as usize).min(MAX_COLUMN).saturating_sub(row.chars().count());
        let spaces = match previous {
            None => to_column,
            Some(previous) if scale.are_apart(previous, word) => to_column.max(2),
            Some(_) => {
                usize::from(!(row.ends_with(is_unspaced) && word.text.starts_with(is_unspaced)))
            }
        };
        row.extend([
            " ".repeat(spaces).as_str(),
            &word.text,
            if word.is_doubtful() { "[?]" } else { "" },
        ]);
        previous = Some(word);
    }
    row
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::orientation::Orientation;

    fn set(page: Page) -> String {
        text(Orientation::of(&page).straighten(page))
    }

    #[test]
    fn lines_that_run_from_right_to_left_keep_their_order() {
        let page = Page::of_lines(&[
            &[("שלום", 420, 0, 80, 25, 96), ("עולם", 330, 0, 80, 25, 96)],
            &[("בוקר", 420, 40, 80, 25, 96), ("טוב", 350, 40, 60, 25, 96)],
        ]);
        assert!(Orientation::of(&page).is_upright);
        assert_eq!(set(page), "שלום עולם\nבוקר טוב\n");
    }

    #[test]
    fn chinese_and_japanese_words_are_joined_and_others_are_not() {
        let words = ["東京", "の", "天気", "。", "OK", "서울", "날씨"];
        let line = words.into_iter().zip(0..).map(|(word, at)| (word, at * 55, 0, 50, 25, 96));
        assert_eq!(set(Page::of_lines(&[&Vec::from_iter(line)])), "東京の天気。 OK 서울 날씨\n");
    }
}
