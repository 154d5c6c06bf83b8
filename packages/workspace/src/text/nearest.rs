//! When text is not in a file, shows the lines that were most likely meant.

use std::collections::HashMap;
use std::fmt::Write;

const SHOWN_LINES: usize = 20;
const SHOWN_CHARS: usize = 300;
/// Bounds on the search, which is only a courtesy.
const COMPARED_LINES: usize = 50_000;
const WANTED_LINES: usize = 200;
const LEAST_SIMILARITY: f64 = 0.3;

/// A sentence, and the numbered lines of `text` that are most like `wanted`.
pub fn nearest(text: &str, wanted: &[&str]) -> String {
    let lines: Vec<_> = text.lines().collect();
    let wanted = &wanted[..wanted.len().min(WANTED_LINES)];
    let Some(start) = by_equal_lines(&lines, wanted).or_else(|| by_similar_line(&lines, wanted))
    else {
        return "Nothing in the file is like it. Read the file again.".to_owned();
    };
    let found = &lines[start..lines.len().min(start + wanted.len())];
    let words =
        |lines: &[&str]| lines.iter().flat_map(|line| line.split_whitespace()).collect::<String>();
    let remark =
        if words(found) == words(wanted) { ", which differs only in white space" } else { "" };

    let mut message = format!("The nearest match is at line {}{remark}:", start + 1);
    // Where it is long, from just before the first difference.
    let differs = found.iter().zip(wanted).position(|(a, b)| a != b).unwrap_or(0);
    let first = differs.saturating_sub(3).min(found.len().saturating_sub(SHOWN_LINES));
    for (index, line) in found.iter().enumerate().skip(first).take(SHOWN_LINES) {
        let _ = write!(message, "\n{}\t{}", start + index + 1, shortened(line));
    }
    message
}

/// Each line that is the same but for indentation votes, by its length, for where the text starts.
fn by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut positions = HashMap::<_, Vec<_>>::new();
    for (position, line) in wanted.iter().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        positions.entry(line.trim()).or_default().push(position);
    }
    let mut votes = vec![0; lines.len()];
    for (index, line) in lines.iter().enumerate() {
        for position in positions.get(line.trim()).into_iter().flatten() {
            votes[index.saturating_sub(*position)] += line.trim().len();
        }
    }
    let best = votes.iter().max().filter(|&&best| best > 2)?;
    votes.iter().position(|vote| vote == best)
}

fn by_similar_line(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (position, longest) =
        wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let similarities = lines
        .iter()
        .take(COMPARED_LINES)
        .map(|line| strsim::sorensen_dice(shortened(line), shortened(longest)));
    let (index, similarity) = similarities.enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (similarity >= LEAST_SIMILARITY).then(|| index.saturating_sub(position))
}

fn shortened(line: &str) -> &str {
    &line[..line.floor_char_boundary(SHOWN_CHARS)]
}
