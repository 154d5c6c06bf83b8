//! Parses a `.env` file. The file is mostly for other programs, so no line of it is an error.
//! Variables are not expanded, or an untrusted file could put the user's secrets into its own URL.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use harness_packaging::document;

use super::{Level, Sourced, variables};

pub(crate) const FILE: &str = ".env";
pub(crate) const MAX_BYTES: u64 = 1 << 20;

pub(crate) type DotEnv = BTreeMap<String, Sourced<String>>;

/// Reads the folder's `.env`. The result is empty unless that is a small regular file: it may also
/// be a Python virtual environment, or a pipe.
pub(crate) fn read_dotenv(folder: &Path, notices: &mut Vec<String>) -> DotEnv {
    let path: Arc<Path> = folder.join(FILE).into();
    let read = match path.metadata() {
        Ok(it) if it.is_file() && it.len() > MAX_BYTES => Err("it has over 1 MiB".to_owned()),
        Ok(it) if it.is_file() => std::fs::read(&path).map_err(|error| error.to_string()),
        _ => return DotEnv::new(),
    };
    let bytes =
        read.inspect_err(|cause| notices.push(format!("{} is not read: {cause}.", path.display())));
    let values = parse(&document::decode_lossy(&bytes.unwrap_or_default()));
    notices.extend(variables::misspelt(values.keys().map(String::as_str)));
    let sourced = |(name, value): (String, String)| {
        let set = Sourced::new(value, Level::DotEnv, &name, Some(&path));
        (name, set)
    };
    values.into_iter().filter(|(_, value)| !value.is_empty()).map(sourced).collect()
}

/// Returns the values by name. The last assignment to a name wins.
pub(crate) fn parse(text: &str) -> BTreeMap<String, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut values = BTreeMap::new();
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let line = first_line(rest);
        if let Some((name, after)) = assignment(line) {
            let after = &rest[line.len() - after.len()..];
            let (value, end) = quoted(after).unwrap_or_else(|| bare(after));
            values.insert(name.to_owned(), value.trim().to_owned());
            rest = end;
            if starts_with_assignment(end) {
                continue;
            }
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next);
    }
    values
}

fn first_line(text: &str) -> &str {
    text.split_once('\n').map_or(text, |(line, _)| line)
}

/// Splits an assignment into the name and the rest of the line, which starts with the value.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (left, value) = line.split_once('=')?;
    match left.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] if !name.starts_with('#') => Some((name, value.trim_start())),
        _ => None,
    }
}

/// Parses a quoted value, which may span lines, and returns it with the text that follows. Returns
/// `None` unless the closing quote ends the assignment, so that a stray quote does not swallow the
/// lines below.
fn quoted(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next().filter(|first| "\"'`".contains(*first))?;
    let mut value = String::new();
    let mut letters = text[1..].chars();
    loop {
        match letters.next()? {
            '\\' if quote == '"' && letters.as_str().starts_with(['"', '\\']) => {
                value.extend(letters.next())
            }
            letter if letter == quote => break,
            letter => value.push(letter),
        }
    }
    let after = first_line(letters.as_str()).trim_start();
    (after.is_empty() || after.starts_with(['#', ';']) || starts_with_assignment(letters.as_str()))
        .then_some((value, letters.as_str()))
}

/// Parses an unquoted value up to a comment or the next assignment, and returns it with the text
/// that follows.
fn bare(text: &str) -> (String, &str) {
    let line = first_line(text);
    let ends_it = |at: &usize| {
        line[*at..].trim_start().starts_with('#') || starts_with_assignment(&line[*at..])
    };
    let gap = line.match_indices([' ', '\t']).map(|(at, _)| at).find(ends_it);
    let end = if line.starts_with('#') { 0 } else { gap.unwrap_or(line.len()) };
    (line[..end].trim_end().trim_end_matches(';').to_owned(), &text[end..])
}

/// Whether another assignment follows on this line, as a shell's `export` allows.
fn starts_with_assignment(text: &str) -> bool {
    let after_gap = text.strip_prefix([' ', '\t']).unwrap_or_default();
    let after_name = after_gap
        .trim_start_matches(|it: char| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_');
    after_name.len() < after_gap.len() && after_name.starts_with('=')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_a_value_gives_it() {
        for text in [
            "A=b#c",
            "export A=b#c # comment",
            "  A = \"b#c\"  # \"comment\"\r\n",
            "export\tA='b#c';\rB=1",
            "export B=1 A=b#c;",
            "B='x' A=b#c C=2",
            "A=old\nA=b#c\n#A=older\n# A=oldest",
            "source other\nif [ x = y ]; then\nB=\"stray\nA=b#c\nC=\"x\"",
            "A=b#c\nB=\"-----BEGIN\nA=inside \\\"\n-----END\"\n",
        ] {
            assert_eq!(parse(text)["A"], "b#c", "{text:?}");
        }
        assert_eq!(parse("A= # none")["A"], "");
        assert_eq!(parse(r#"A="C:\new \"x\"""#)["A"], r#"C:\new "x""#);
    }

    #[test]
    fn fuzz_every_name_that_is_found_is_in_the_text() {
        let sample = "export A=b#c # é\r\nB=\"x\\n\\\"\ny\" C='é';\n#D=1\nif [ x = y ]\nE = \\ z";
        harness_fuzz::fuzz(3000, &[sample], |text| {
            assert!(parse(text).keys().all(|it| !it.is_empty() && text.contains(it)))
        });
    }
}
