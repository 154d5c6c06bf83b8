//! Finds byte strings of which every match of a pattern holds one, so that the host can pass over
//! the lines that hold none.

use encoding_rs::Encoding;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::literal::{Extractor, Literal, Seq};
use regex_syntax::hir::{Hir, HirKind};

use super::spellings;

/// The most that the host's SIMD search takes; with more it is ten times slower.
const FAST_LITERALS: usize = 64;
const MAX_LITERALS: usize = 256;
/// How far along a long pattern to look.
const MAX_STARTS: usize = 32;
/// Every notebook has this, and little else does.
const NOTEBOOK_MARK: &[u8] = b"\"nbformat\"";

/// Returns such strings for files in any encoding, and for notebooks. `named_encodings` gives those
/// that the model has chosen for a file. The result is empty if no such strings are known.
pub fn in_any_file(
    pattern: &str,
    ignore_case: bool,
    named_encodings: impl FnOnce() -> Vec<&'static Encoding>,
) -> Vec<Vec<u8>> {
    let mut literals = required(pattern, ignore_case);
    let is_beyond_ascii = !literals.iter().all(|it| it.is_ascii()) && names_non_ascii(pattern);
    let is_escaped_in_json = |&byte: &u8| byte < b' ' || byte == b'"' || byte == b'\\';
    if !is_beyond_ascii && !literals.iter().flatten().any(is_escaped_in_json) {
        return literals;
    }
    if is_beyond_ascii {
        // A literal may have been shortened to a part of a character.
        let whole = literals.iter().filter_map(|it| Some(it.utf8_chunks().next()?.valid()));
        let legacy = spellings::in_legacy_encodings(&Vec::from_iter(whole), &named_encodings());
        literals.extend(legacy);
    }
    literals.push(NOTEBOOK_MARK.to_vec());
    bytes_of(tidied(Seq::new(literals)))
}

/// A pattern that does not may still have such literals, since ignoring case adds the Kelvin sign to
/// `k` and the long s to `s`. Those are not worth slowing down such a common search for.
fn names_non_ascii(pattern: &str) -> bool {
    !pattern.is_ascii() || [r"\x", r"\u", r"\U", r"\p", r"\P"].iter().any(|it| pattern.contains(it))
}

/// Returns such strings for UTF-8.
fn required(pattern: &str, ignore_case: bool) -> Vec<Vec<u8>> {
    let parsed = ParserBuilder::new()
        .utf8(false)
        .multi_line(true)
        .crlf(true)
        .case_insensitive(ignore_case)
        .build()
        .parse(pattern);
    bytes_of(parsed.ok().and_then(|hir| best_in(&hir)))
}

fn bytes_of(set: Option<Seq>) -> Vec<Vec<u8>> {
    set.iter()
        .flat_map(|set| set.literals().unwrap_or_default())
        .map(|literal| literal.as_bytes().to_vec())
        .collect()
}

fn best_in(hir: &Hir) -> Option<Seq> {
    let inner = match hir.kind() {
        HirKind::Capture(capture) => vec![best_in(&capture.sub)],
        HirKind::Repetition(repetition) if repetition.min > 0 => vec![best_in(&repetition.sub)],
        HirKind::Alternation(branches) => {
            let sets: Option<Vec<_>> = branches.iter().map(best_in).collect();
            vec![sets.and_then(|sets| {
                tidied(
                    sets.iter()
                        .flat_map(|set| set.literals().unwrap_or_default())
                        .cloned()
                        .collect(),
                )
            })]
        }
        HirKind::Concat(parts) => {
            let starts = 0..parts.len().min(MAX_STARTS);
            starts
                .flat_map(|start| {
                    [prefixes(&Hir::concat(parts[start..].to_vec())), best_in(&parts[start])]
                })
                .collect()
        }
        _ => Vec::new(),
    };
    inner
        .into_iter()
        .chain([prefixes(hir)])
        .flatten()
        .min_by(|a, b| frequency(a).total_cmp(&frequency(b)))
}

/// The strings that a match can start with.
fn prefixes(hir: &Hir) -> Option<Seq> {
    tidied(Extractor::new().extract(hir))
}

/// Shortens the literals until few enough differ. `None` if the set rules nothing out.
fn tidied(mut set: Seq) -> Option<Seq> {
    set.make_inexact();
    loop {
        set.sort();
        set.dedup();
        let (count, longest) = (set.len()?, set.max_literal_len()?);
        if count <= FAST_LITERALS || longest <= 2 {
            return (count <= MAX_LITERALS && set.min_literal_len()? > 0).then_some(set);
        }
        set.keep_first_bytes(longest - 1);
    }
}

/// A rough guess at how often a place in source code starts one of these literals.
fn frequency(set: &Seq) -> f64 {
    let of_byte = |byte: &u8| {
        if byte.is_ascii_lowercase() || b" _".contains(byte) { 1.0 / 15.0 } else { 1.0 / 50.0 }
    };
    let of_literal = |literal: &Literal| literal.as_bytes().iter().map(of_byte).product::<f64>();
    set.literals().unwrap_or_default().iter().map(of_literal).sum()
}

#[cfg(test)]
mod tests {
    use grep_matcher::Matcher;

    use super::*;

    #[test]
    fn the_most_telling_part_is_chosen() {
        let required = |pattern| {
            required(pattern, false)
                .into_iter()
                .map(|bytes| String::from_utf8(bytes).unwrap())
                .collect::<Vec<_>>()
        };
        assert_eq!(required(r"fn \w+_capacity\("), ["_capacity("]);
        assert_eq!(required(r"^\s*(\w+Lock|mutex)\b"), ["Lock", "mutex"]);
        assert!(
            required(r"\w+\s\w+").is_empty()
                && required("abc|").is_empty()
                && required("(abc)*").is_empty()
        );
    }

    #[test]
    fn an_ascii_search_costs_nothing_more_for_other_encodings() {
        for (pattern, ignore_case) in [("unsafe impl", false), ("deadlocks", true)] {
            assert_eq!(in_any_file(pattern, ignore_case, Vec::new), required(pattern, ignore_case));
        }
        for pattern in ["总价", "привет мир", "café"] {
            assert!((1..=FAST_LITERALS).contains(&in_any_file(pattern, true, Vec::new).len()));
        }
    }

    #[test]
    fn whatever_matches_holds_a_literal() {
        let atoms = [
            "a", "b", "ab", "K", "é", "[ab]", "[^a]", "[a-z]", ".", "^", "$", r"\b", "(a|bk)",
            "(|a)", "(?i:k)", "|",
        ];
        let (repeats, letters) = (
            ["", "", "", "", "?", "*", "+", "{2}"],
            ['a', 'b', 'k', 'K', '\u{212A}', 'é', 'É', ' '],
        );
        let (mut random, mut checked) = (fastrand::Rng::with_seed(11), 0);
        for _ in 0..200 {
            let pattern: String = (0..random.usize(1..6))
                .flat_map(|_| [random.choice(atoms).unwrap(), random.choice(repeats).unwrap()])
                .collect();
            let ignore_case = random.bool();
            let (Ok(matcher), literals) =
                (super::super::matcher(&pattern, ignore_case), required(&pattern, ignore_case))
            else {
                continue;
            };
            for _ in 0..30 {
                let text: String =
                    (0..random.usize(..8)).map(|_| random.choice(letters).unwrap()).collect();
                if !literals.is_empty() && matcher.is_match(text.as_bytes()).unwrap() {
                    checked += 1;
                    let is_held = |literal: &Vec<u8>| {
                        memchr::memmem::find(text.as_bytes(), literal).is_some()
                    };
                    assert!(
                        literals.iter().any(is_held),
                        "{pattern:?} matches {text:?}, which has none of {literals:?}"
                    );
                }
            }
        }
        assert!(checked > 250, "{checked}");
    }
}
