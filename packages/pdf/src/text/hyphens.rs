//! Mends words that were broken at the end of a line. The document's own words tell which hyphens
//! are real, so this needs no dictionary and suits any language.

use std::collections::HashSet;

const SOFT_HYPHEN: char = '\u{AD}';
const HYPHENS: [char; 3] = ['-', '\u{2010}', SOFT_HYPHEN];
/// Before these a hyphen stands for a shared ending, as in "pre- and post-war".
const CONJUNCTIONS: [&str; 7] = ["and", "or", "und", "oder", "bzw", "och", "og"];
/// Shorter words are too often syllables as well.
const LEAST_WORD: usize = 4;

/// The words that stand unbroken somewhere, compounds with their hyphens.
pub struct Vocabulary<'t>(HashSet<&'t str>);

impl<'t> Vocabulary<'t> {
    pub fn of(lines: impl Iterator<Item = &'t str>) -> Self {
        let (mut words, mut follows_break) = (HashSet::new(), false);
        for line in lines {
            let whole = line.split(|letter| !is_in_word(letter)).skip(follows_break.into());
            words.extend(whole.filter(|word| word.len() > 2));
            follows_break = broken_word(line).is_some();
        }
        Self(words)
    }

    /// The rest of a broken word moves up to its start.
    pub fn mend_hyphens(&self, page: &str) -> String {
        let mut text = String::with_capacity(page.len());
        for mut line in page.lines() {
            let rest = line.split(|letter| !is_in_word(letter)).next().unwrap_or_default();
            if let Some((start, hyphen)) = text.strip_suffix('\n').and_then(broken_word)
                && rest.starts_with(char::is_alphanumeric)
                && (!CONJUNCTIONS.contains(&rest) || self.has(&format!("{start}{rest}")))
            {
                let token = text.trim_end().rsplit(char::is_whitespace).next().unwrap_or_default();
                let is_address = token.contains("://") || token.contains("www.");
                let is_real =
                    hyphen != SOFT_HYPHEN && (is_address || self.is_compound(start, rest));
                text.truncate(text.len() - 1 - if is_real { 0 } else { hyphen.len_utf8() });
                let moved;
                (moved, line) = line.split_once(' ').unwrap_or((line, ""));
                text.extend([moved, "\n"]);
                if line.is_empty() {
                    continue;
                }
            }
            text.extend([line, "\n"]);
        }
        // Some fonts give this character for every hyphen, and it was drawn, so it is to be seen.
        text.replace(SOFT_HYPHEN, "-")
    }

    fn is_compound(&self, start: &str, rest: &str) -> bool {
        let is_word = |part: &str| part.chars().count() >= LEAST_WORD && self.has(part);
        if self.has(&format!("{start}{rest}")) {
            false
        } else if self.has(&format!("{start}-{rest}")) {
            true
        } else {
            let is_in_capitals =
                |part: &str| part.chars().nth(1).is_some() && !part.contains(char::is_lowercase);
            let has_capital =
                start.ends_with(char::is_uppercase) || rest.starts_with(char::is_uppercase);
            has_capital && !(is_in_capitals(start) && is_in_capitals(rest))
                || start.ends_with(char::is_numeric)
                || rest.starts_with(char::is_numeric)
                || start.contains(HYPHENS)
                    && start.rsplit(HYPHENS).next().is_some_and(|it| self.has(it))
                || is_word(start)
                    && (is_word(rest) || rest.trim_end_matches(HYPHENS).contains(HYPHENS))
        }
    }

    fn has(&self, word: &str) -> bool {
        self.0.contains(word) || self.0.contains(word.to_lowercase().as_str())
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || HYPHENS.contains(&letter)
}

/// The start of a word, and the hyphen after it, that `text` ends with.
fn broken_word(text: &str) -> Option<(&str, char)> {
    let before = text.strip_suffix(HYPHENS).filter(|it| it.ends_with(char::is_alphanumeric))?;
    before.rsplit(|letter| !is_in_word(letter)).next().zip(text.chars().next_back())
}
