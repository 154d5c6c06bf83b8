//! A `.env` file. It is mostly for other programs, so no line of it is an error. Nothing is
//! expanded, or a stranger's file could put the user's secrets into its own URL.

use std::collections::BTreeMap;

pub(super) const FILE: &str = ".env";
pub(super) const MAX_BYTES: u64 = 1 << 20;

/// Values by name. The last line for a name wins.
pub(super) fn parse(text: &str) -> BTreeMap<String, String> {
    let (text, mut values) = (text.replace("\r\n", "\n").replace('\r', "\n"), BTreeMap::new());
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let line = first_line(rest);
        if let Some((name, after)) = assignment(line) {
            let after = &rest[line.len() - after.len()..];
            let (value, end) = quoted(after).unwrap_or_else(|| (bare(first_line(after)), after));
            values.insert(name.to_owned(), value.trim().to_owned());
            rest = end;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next);
    }
    values
}

fn first_line(text: &str) -> &str {
    text.split_once('\n').map_or(text, |(line, _)| line)
}

/// The name, and the line from its value on.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let (left, value) = line.split_once('=')?;
    match left.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] if !name.starts_with('#') => Some((name, value.trim_start())),
        _ => None,
    }
}

/// The value, which may have several lines, and what follows it. `None` unless a quote starts it and
/// one ends a line, so that a stray one does not swallow the lines below.
fn quoted(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next().filter(|first| "\"'`".contains(*first))?;
    let (mut value, mut letters) = (String::new(), text[1..].chars());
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
    (after.is_empty() || after.starts_with(['#', ';'])).then_some((value, letters.as_str()))
}

fn bare(line: &str) -> String {
    let is_comment = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let comment = line.match_indices('#').map(|(at, _)| at).find(is_comment);
    line[..comment.unwrap_or(line.len())].to_owned()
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
            "A=old\nA=b#c\n#A=older\n# A=oldest",
            "source other\nif [ x = y ]; then\nB=\"stray\nA=b#c\nC=\"x\"",
            "A=b#c\nB=\"-----BEGIN\nA=inside \\\"\n-----END\"\n",
        ] {
            assert_eq!(parse(text)["A"], "b#c", "{text:?}");
        }
        assert_eq!(parse("A= # none")["A"], "");
        assert_eq!(parse(r#"A="C:\new \"x\"""#)["A"], r#"C:\new "x""#);
    }
}
