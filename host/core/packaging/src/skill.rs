//! A skill is `NAME/SKILL.md`: instructions that the model reads when it needs them.

use serde::{Deserialize, Serialize};

pub const SKILL_FILE: &str = "SKILL.md";
pub(crate) const SKILLS_FOLDER: &str = "skills";
const MAX_DESCRIPTION_CHARS: usize = 1024;

/// A skill's name and description, without its instructions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    /// The name of its folder.
    pub name: String,
    /// A description on one line.
    pub description: String,
}

/// A Markdown text, split into the lines of its front matter and of its body.
#[derive(Debug)]
pub struct Markdown<'a> {
    front: Vec<&'a str>,
    pub body: Vec<&'a str>,
    is_unclosed: bool,
}

impl<'a> Markdown<'a> {
    pub fn split(text: &'a str) -> Self {
        let lines: Vec<_> = text.lines().flat_map(|line| line.split('\r')).collect();
        let is_fence = |line: &&str| line.trim_end() == "---";
        let start = lines.iter().take_while(|line| line.trim().is_empty()).count();
        let (front, body, is_unclosed) = match lines[start..].split_first() {
            Some((first, rest)) if is_fence(first) => match rest.iter().position(is_fence) {
                Some(end) => (&rest[..end], &rest[end + 1..], false),
                None => (rest, &[][..], true),
            },
            _ => (&[][..], &lines[..], false),
        };
        Self { front: front.to_vec(), body: body.to_vec(), is_unclosed }
    }

    /// Returns what is wrong with the front matter and how to fix it, or `None` if it is fine.
    pub fn flaw(&self, needs_description: bool) -> Option<&'static str> {
        if self.is_unclosed {
            Some("its front matter has no end. Close it with a line of ---")
        } else if needs_description
            && !self.front.is_empty()
            && description_in(&self.front).is_none()
        {
            Some("its front matter has no description. Add a line `description: WHEN TO USE IT`")
        } else {
            None
        }
    }
}

impl Skill {
    /// Parses a skill. The description comes from the front matter, or else from the first line of
    /// the body.
    pub fn parse(name: &str, text: &str) -> Self {
        let Markdown { front, body, .. } = Markdown::split(text);
        let first_line = || {
            let mut lines = body.iter().map(|line| line.trim_start_matches(['#', ' ']));
            lines.find(|line| !line.trim().is_empty()).unwrap_or_default().to_owned()
        };
        let description = description_in(&front).unwrap_or_else(first_line);
        let words: Vec<_> = description.split_whitespace().collect();
        let line = words.join(" ");
        let letters = line.chars().filter(|letter| !letter.is_control());
        Self { name: name.to_owned(), description: letters.take(MAX_DESCRIPTION_CHARS).collect() }
    }

    /// Returns whether [`Self::parse`] could have produced this, since an untrusted archive may
    /// contain anything.
    pub(crate) fn is_plain(&self) -> bool {
        crate::archive::is_plain_relative(&self.name)
            && !self.name.contains('/')
            && !self.description.contains(char::is_control)
            && self.description.chars().count() <= MAX_DESCRIPTION_CHARS
    }
}

/// Extracts `description` from the front matter. This uses no YAML parser, since real files have
/// unquoted colons that a parser would reject.
fn description_in(front: &[&str]) -> Option<String> {
    let mut lines = front.iter();
    let first = lines.find_map(|line| line.strip_prefix("description:"))?.trim();
    let first = if matches!(first.trim_end_matches(['-', '+']), ">" | "|") { "" } else { first };
    let more = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    let text = more.fold(first.to_owned(), |text, line| text + " " + line);
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    let unquoted = (inside('"').map(|text| text.replace("\\\"", "\"")))
        .or_else(|| inside('\'').map(|text| text.replace("''", "'")));
    Some(unquoted.unwrap_or_else(|| text.to_owned())).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_description_is_found_as_people_write_it() {
        for (text, expected) in [
            ("---\nname: a\ndescription: Use when: it rains\n---\nBody", "Use when: it rains"),
            ("---\r\ndescription: >-\r\n  Two\r\n  lines\r\nname: a\r\n---\r\n", "Two lines"),
            ("---\ndescription: \"Say \\\"hi\\\"\"\n---\n", "Say \"hi\""),
            ("---\ndescription: 'It''s'\n---\n", "It's"),
            ("---\nname: a\n---\n\n# Title\n", "Title"),
            ("No front \x1b matter\ndescription: no", "No front  matter"),
            ("", ""),
        ] {
            assert_eq!(Skill::parse("a", text).description, expected);
        }
    }

    #[test]
    fn fuzz_a_description_is_one_plain_line() {
        let samples = [
            "---\r\nname: a\ndescription: >-\n  é\n  b\n---\n# T",
            "---\ndescription: \"a\\\"é\" # c\n---",
            "---\ndescription: 'é''s'\n---",
        ];
        harness_fuzz::fuzz(3000, &samples, |text| assert!(Skill::parse("a", text).is_plain()));
    }
}
