//! The words that Tesseract found on a page, from its table of tab-separated values.

/// Tesseract's confidence is a percentage. Clean print gets over 90.
const CONFIDENT_MEAN: f32 = 75.0;
const CONFIDENT_WORD: f32 = 60.0;

/// Its blocks are in reading order. No block or line is empty.
#[derive(Default)]
pub struct Page {
    pub blocks: Vec<Block>,
    /// Whether Tesseract took part of it for a picture, and read nothing there.
    pub has_unread_area: bool,
}

pub type Block = Vec<Line>;
pub type Line = Vec<Word>;

/// `x` and `y` are its centre, in pixels.
pub struct Word {
    pub text: String,
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
    confidence: f32,
}

/// The box around some words.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub left: f32,
    pub right: f32,
    pub top: f32,
    pub bottom: f32,
}

impl Bounds {
    pub fn of<'a>(words: impl IntoIterator<Item = &'a Word>) -> Self {
        let empty = Self { left: f32::MAX, right: f32::MIN, top: f32::MAX, bottom: f32::MIN };
        words.into_iter().fold(empty, |bounds, word| Self {
            left: bounds.left.min(word.left()),
            right: bounds.right.max(word.right()),
            top: bounds.top.min(word.y - word.height / 2.0),
            bottom: bounds.bottom.max(word.y + word.height / 2.0),
        })
    }

    pub fn width(self) -> f32 {
        self.right - self.left
    }

    pub fn height(self) -> f32 {
        self.bottom - self.top
    }

    pub fn has_centre_of(self, word: &Word) -> bool {
        (self.left..=self.right).contains(&word.x) && (self.top..=self.bottom).contains(&word.y)
    }
}

pub fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

/// The mean over all letters, so that stray specks count for little.
pub fn confidence<'a>(words: impl IntoIterator<Item = &'a Word>) -> f32 {
    let (mut total, mut letters) = (0.0, 0.0_f32);
    for word in words {
        let count = word.text.chars().count() as f32;
        total += word.confidence * count;
        letters += count;
    }
    total / letters.max(1.0)
}

pub fn are_confident<'a>(words: impl IntoIterator<Item = &'a Word>) -> bool {
    confidence(words) >= CONFIDENT_MEAN
}

impl Word {
    fn parse(fields: &[&str]) -> Option<Self> {
        let [_, _, _, _, _, _, left, top, width, height, confidence, text] = fields else {
            return None;
        };
        let [left, top, width, height, confidence] =
            [left, top, width, height, confidence].map(|it| it.parse::<f32>().unwrap_or(0.0));
        let text = text.trim().to_owned();
        Some(Self { text, x: left + width / 2.0, y: top + height / 2.0, width, height, confidence })
    }

    /// Pictures and rules come as words with no text. A rule is thin, even on a skewed page.
    fn is_picture(&self) -> bool {
        let thickness = self.width.min(self.height);
        self.text.is_empty() && thickness > 50.0 && thickness * 15.0 > self.width.max(self.height)
    }

    pub fn is_doubtful(&self) -> bool {
        self.confidence < CONFIDENT_WORD
    }

    pub fn left(&self) -> f32 {
        self.x - self.width / 2.0
    }

    pub fn right(&self) -> f32 {
        self.x + self.width / 2.0
    }
}

impl Page {
    /// Returns `None` if the table has no page, not even a blank one.
    pub fn parse(table: &str) -> Option<Self> {
        let mut page = None;
        for row in table.lines() {
            let fields = Vec::from_iter(row.split('\t'));
            // The first field says what a row is: a page, a block, a paragraph, a line or a word.
            match (fields[0], &mut page) {
                ("1", None) => page = Some(Self::default()),
                ("2", Some(page)) => page.blocks.push(Block::new()),
                ("4", Some(page)) => page.blocks.last_mut()?.push(Line::new()),
                ("5", Some(page)) => {
                    page.blocks.last_mut()?.last_mut()?.extend(Word::parse(&fields))
                }
                _ => {}
            }
        }
        let mut page = page?;
        let has_unread_area = page.words().any(Word::is_picture);
        page.blocks.iter_mut().flatten().for_each(|line| line.retain(|word| !word.text.is_empty()));
        page.retain_lines(|line| !line.is_empty());
        Some(Self { has_unread_area, ..page })
    }

    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.blocks.iter().flatten().flatten()
    }

    pub fn is_blank(&self) -> bool {
        self.blocks.is_empty()
    }

    /// About the height of a line of text, whichever way up the page is.
    pub fn text_size(&self) -> f32 {
        median(self.words().map(|word| word.width.min(word.height)))
    }

    /// Drops the blocks that it leaves empty, too.
    pub fn retain_lines(&mut self, mut keeps: impl FnMut(&Line) -> bool) {
        self.blocks.iter_mut().for_each(|block| block.retain(&mut keeps));
        self.blocks.retain(|block| !block.is_empty());
    }

    /// Of two confident readings the fuller is better, and otherwise the more confident.
    pub fn or_better(self, other: Self) -> Self {
        let sure_words = |page: &Self| page.words().filter(|word| !word.is_doubtful()).count();
        let is_better = if self.is_confident() {
            other.is_confident() && sure_words(&other) > sure_words(&self)
        } else {
            confidence(other.words()) > confidence(self.words())
        };
        if is_better { other } else { self }
    }

    pub fn is_confident(&self) -> bool {
        are_confident(self.words())
    }
}

/// A word's text, left, top, width, height and confidence.
#[cfg(test)]
type WordRow<'a> = (&'a str, u16, u16, u16, u16, u8);

#[cfg(test)]
impl Page {
    /// Makes a page of one block.
    pub fn of_lines(lines: &[&[WordRow]]) -> Self {
        let mut table = "1\n2\n".to_owned();
        for line in lines {
            table += "4\n";
            for (text, left, top, width, height, confidence) in *line {
                table += &format!(
                    "5\t\t\t\t\t\t{left}\t{top}\t{width}\t{height}\t{confidence}\t{text}\n"
                );
            }
        }
        Self::parse(&table).unwrap()
    }
}
