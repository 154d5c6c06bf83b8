//! Sets of page numbers, written as "1-3,7,10-". Pages count from 1.

use std::collections::BTreeSet;

#[derive(Debug)]
pub struct Selection {
    pub numbers: Vec<usize>,
    /// Whether pages beyond the last were asked for too.
    pub overshoots: bool,
}

impl Selection {
    /// Blank means all. Fails if `ranges` is malformed, or names none of the `count` pages.
    pub fn parse(ranges: &str, count: usize) -> Result<Self, String> {
        let is_all = ["", "all"].contains(&ranges.trim());
        let (mut numbers, mut overshoots) = (BTreeSet::new(), false);
        let parts = if is_all { "1-" } else { ranges }.split(',');
        for part in parts.filter(|part| !part.trim().is_empty()) {
            let (first, last) = bounds(part, count).ok_or_else(|| {
                format!("{part:?} is no page range. Write `pages` like \"1-3,7,10-\", from 1.")
            })?;
            overshoots |= last > count;
            numbers.extend(first..=last.min(count));
        }
        if numbers.is_empty() {
            return Err(no_such_page(ranges, count));
        }
        Ok(Self { numbers: numbers.into_iter().collect(), overshoots })
    }
}

fn bounds(range: &str, count: usize) -> Option<(usize, usize)> {
    let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
    let number = |text: &str, open: usize| match text.trim() {
        "" => Some(open),
        digits => digits.parse().ok(),
    };
    let first = number(first, 1)?;
    let last = number(last, count.max(first))?;
    (1..=last).contains(&first).then_some((first, last))
}

pub fn no_such_page(asked: &str, count: usize) -> String {
    format!("There is no page {asked}: the document has {}.", counted(count, "page"))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "page 2" or "pages 1-3,7", from rising numbers.
pub fn named(numbers: &[usize]) -> String {
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(usize::to_string).collect(),
    };
    let ranges: Vec<_> = numbers.chunk_by(|page, next| page + 1 == *next).map(range).collect();
    format!("page{} {}", if numbers.len() == 1 { "" } else { "s" }, ranges.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_ranges_are_read_or_explained() {
        harness_fuzz::fuzz(2000, &["1-3, 7,9-", "-2;5 – 6"], |ranges| {
            assert!(Selection::parse(ranges, 9).err().is_none_or(|message| !message.is_empty()));
        });
    }
}
