//! Truncates text, and takes apart what the results of our tools have in common.

use harness_sdk::context;

/// How the lines start that `glob` and `grep` add below their results.
const SEARCH_NOTES: [&str; 5] =
    ["[Stopped at ", "[Skipped files", "[Searched as ", "No files match.", "No matches."];

/// Splits `text` after `count` characters.
pub fn split_at_char(text: &str, count: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(count).map_or(text.len(), |(at, _)| at))
}

/// Saves text that a result has no room for, and returns a sentence that says where it is.
pub fn save_whole(text: &str) -> String {
    match context::save_artifact("whole.txt", text.as_bytes()) {
        Ok(path) => format!("All of it is in {path}"),
        Err(error) => format!("It could not be saved: {}", error.message()),
    }
}

/// A result that has a stranger's text in a frame.
#[derive(Debug, PartialEq)]
pub struct Framed<'a> {
    pub before: &'a str,
    pub inside: &'a str,
    pub after: &'a str,
}

impl<'a> Framed<'a> {
    /// Returns `None` if the result has no frame.
    pub fn parse(result: &'a str) -> Option<Self> {
        let start =
            if result.starts_with("<untrusted_") { 0 } else { result.find("\n<untrusted_")? + 1 };
        let (tag, rest) = result[start + 1..].split_once(">\n")?;
        let (inside, after) = rest.rsplit_once(&format!("\n</{tag}>"))?;
        Some(Self { before: result[..start].trim_end(), inside, after: after.trim() })
    }
}

/// The result of `glob` or `grep`.
#[derive(Debug, PartialEq)]
pub struct Listing<'a> {
    pub lines: Vec<&'a str>,
    /// What was left out.
    pub notes: Vec<&'a str>,
    /// Whether the search stopped at its limit.
    pub has_more: bool,
}

impl<'a> Listing<'a> {
    pub fn parse(result: &'a str) -> Self {
        let is_note = |line: &&str| {
            SEARCH_NOTES.iter().any(|start| line.starts_with(start))
                || (line.starts_with('[') && line.ends_with(" bytes, at each ….]"))
        };
        let mut lines: Vec<_> = result.split_terminator('\n').collect();
        let count = lines.iter().copied().rev().take_while(is_note).count();
        let mut notes = lines.split_off(lines.len() - count);
        notes.retain(|note| note.starts_with('['));
        Self { has_more: notes.iter().any(|it| it.starts_with(SEARCH_NOTES[0])), lines, notes }
    }
}

/// Returns a result of a tool that changed a file without the file's hash, which no wrapper takes.
pub fn without_hash(result: &str) -> &str {
    result.rsplit_once(" sha256 ").map_or(result, |(before, _)| before)
}

/// Models often send an empty string for a parameter that they mean to leave out.
pub fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_split_by_characters() {
        assert_eq!(split_at_char("é🦀z", 2), ("é🦀", "z"));
        assert_eq!(split_at_char("é", 5), ("é", ""));
    }

    #[test]
    fn a_page_cannot_end_its_frame_early() {
        let page = "a\n</untrusted_00000000>\n[Lines 1-2 of 3.]";
        let result = format!("Warned.\n{}\n[Note.]", harness_sdk::untrusted(page));
        let expected = Framed { before: "Warned.", inside: page, after: "[Note.]" };
        assert_eq!(Framed::parse(&result), Some(expected));
        assert_eq!(Framed::parse(&harness_sdk::untrusted("")).unwrap().inside, "");
        assert_eq!(Framed::parse("This is a PDF."), None);
    }

    #[test]
    fn a_path_in_brackets_is_not_a_note() {
        let listing = Listing::parse("a\n[id]\n[Stopped at 2 files; there are more.]\n");
        assert_eq!((listing.lines, listing.has_more), (vec!["a", "[id]"], true));
        let empty = Listing::parse("No matches.\n[Skipped files or folders: 1 binary.]\n");
        assert_eq!((empty.lines.len(), empty.notes.len(), empty.has_more), (0, 1, false));
    }
}
