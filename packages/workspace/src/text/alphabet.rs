//! Chooses the bytes for new text.
//!
//! One character can have several spellings: legacy encodings have duplicate codes, and stray or
//! malformed bytes are shown as characters too. What an edit keeps of the old text keeps its spelling.

use std::collections::BTreeMap;

use super::Encoding;

pub(super) struct Alphabet<'a> {
    encoding: Encoding,
    /// How the replaced text spells each character, or `None` if it does so in several ways.
    spellings: BTreeMap<char, Option<&'a [u8]>>,
}

impl<'a> Alphabet<'a> {
    /// `replaced` is the part of a body that the new text takes the place of.
    pub(super) fn new(encoding: Encoding, replaced: &'a [u8]) -> Self {
        let mut spellings = BTreeMap::new();
        let mut note = |letter: char, bytes| {
            let known = spellings.entry(letter).or_insert(Some(bytes));
            *known = known.filter(|&known| known == bytes);
        };
        for (text, bytes) in encoding.characters(replaced) {
            if text.as_bytes() == bytes {
                for (at, letter) in text.char_indices().filter(|(_, letter)| !letter.is_ascii()) {
                    note(letter, &bytes[at..at + letter.len_utf8()]);
                }
            } else if let Ok(letter) = text.parse() {
                note(letter, bytes);
            }
        }
        Self { encoding, spellings }
    }

    /// Appends the bytes of `text`. Fails with a sentence on a character that has none.
    pub(super) fn encode(&self, text: &str, body: &mut Vec<u8>) -> Result<(), String> {
        for letter in text.chars() {
            match self.spellings.get(&letter) {
                Some(Some(bytes)) => body.extend_from_slice(bytes),
                // Duplicate codes mean the same, but stray and malformed bytes do not.
                Some(None) if self.encoding.legacy().is_none() || letter == '\u{FFFD}' => {
                    return Err(format!(
                        "{letter:?} stands for different bytes in the old text, some not valid {}. Make a smaller change, with edit_file.",
                        self.encoding.name()
                    ));
                }
                _ if letter.is_ascii() && !letter.is_control() => body.push(letter as u8),
                _ => body.extend(self.encoding.encode(letter).ok_or_else(|| self.lacks(letter))?),
            }
        }
        Ok(())
    }

    fn lacks(&self, letter: char) -> String {
        format!(
            "{letter:?} (U+{:04X}) cannot be written in {}. Use an escape or another character. If the file is in another encoding, pass encoding. To convert the file, use write_file with encoding \"UTF-8\".",
            u32::from(letter),
            self.encoding.name()
        )
    }
}
