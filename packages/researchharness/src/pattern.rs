//! Glob patterns as Python's `pathlib` reads them: only `**` goes below the top folder.

/// Returns the pattern in a form for which `glob` and `grep` match as `pathlib` does.
pub fn anchored(pattern: &str) -> String {
    if pattern.starts_with('/') || pattern.starts_with("./") {
        pattern.to_owned()
    } else {
        format!("./{pattern}")
    }
}

/// Splits a pattern into the folders that it spells out, each with its slash, and the rest.
pub fn split_literal_folders(pattern: &str) -> (&str, &str) {
    let literal = &pattern[..pattern.find(['*', '?', '[', '{']).unwrap_or(pattern.len())];
    pattern.split_at(literal.rfind('/').map_or(0, |at| at + 1))
}

/// Returns a pattern that matches only this path.
pub fn escaped(path: &str) -> String {
    let escape = |it: char| "\\*?[]{}!".contains(it).then_some('\\').into_iter().chain([it]);
    path.chars().flat_map(escape).collect()
}

/// Whether a relative path matches the pattern.
pub fn matches(pattern: &str, path: &str) -> bool {
    if let Some((before, rest)) = pattern.split_once('{')
        && let Some((choices, after)) = rest.split_once('}')
    {
        return choices.split(',').any(|it| matches(&format!("{before}{it}{after}"), path));
    }
    let segments: Vec<_> = pattern.split('/').collect();
    let names: Vec<_> = path.split('/').collect();
    matches_with_stars(&segments, &names, |it| *it == "**", |it, name| matches_name(it, name))
}

fn matches_name(pattern: &str, name: &str) -> bool {
    let mut tokens = Vec::new();
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        // A `]` right after the opening bracket is a member of the class.
        let class_end = || rest.match_indices(']').map(|(at, _)| at + 1).find(|end| *end > 2);
        let length = if first == '[' { class_end() } else { None };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(first.len_utf8()));
        tokens.push(token);
    }
    let letters: Vec<_> = name.chars().collect();
    matches_with_stars(&tokens, &letters, |it| *it == "*", |it, letter| matches_letter(it, *letter))
}

fn matches_letter(token: &str, letter: char) -> bool {
    let Some(class) = token.strip_prefix('[').and_then(|it| it.strip_suffix(']')) else {
        return token == "?" || token.starts_with(letter);
    };
    let members: Vec<_> = class.strip_prefix('!').unwrap_or(class).chars().collect();
    let (mut rest, mut is_member) = (&members[..], false);
    while let [low, '-', high, after @ ..] | [low @ high, after @ ..] = rest {
        is_member |= (*low..=*high).contains(&letter);
        rest = after;
    }
    is_member != class.starts_with('!')
}

/// Matches a sequence, where a star stands for any number of items and any other token for one.
fn matches_with_stars<Token, Item>(
    tokens: &[Token],
    items: &[Item],
    is_star: impl Fn(&Token) -> bool,
    fits: impl Fn(&Token, &Item) -> bool,
) -> bool {
    // Entry `n` says whether the tokens so far match the first `n` items.
    let mut matched: Vec<_> = (0..=items.len()).map(|count| count == 0).collect();
    for token in tokens {
        if is_star(token) {
            (1..matched.len()).for_each(|count| matched[count] |= matched[count - 1]);
        } else {
            let longer = items.iter().zip(&matched).map(|(item, was)| *was && fits(token, item));
            matched = std::iter::once(false).chain(longer).collect();
        }
    }
    matched[items.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_pathlib() {
        for (pattern, yes, no) in [
            ("*", ".a", "a/b"),
            ("**/te?t*", "a/b/tests", "tests/a"),
            ("**/a", "a", "a/b"),
            ("a/**/c", "a/c", "b/c"),
            ("[a-cé]x", "éx", "dx"),
            ("[!a-c]", "-", "b"),
            ("a[", "a[", "a"),
            ("{src,lib}/*", "lib/a", "bin/a"),
        ] {
            assert!(matches(pattern, yes), "{pattern} {yes}");
            assert!(!matches(pattern, no), "{pattern} {no}");
        }
    }

    #[test]
    fn the_last_name_is_never_a_literal_folder() {
        assert_eq!(split_literal_folders("../a/b*/c"), ("../a/", "b*/c"));
        assert_eq!(split_literal_folders("/a/b"), ("/a/", "b"));
        assert_eq!(split_literal_folders("*"), ("", "*"));
    }
}
