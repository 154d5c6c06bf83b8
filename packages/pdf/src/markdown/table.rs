//! Writes a table's rows.

use crate::text::Vocabulary;

/// Each cell has its lines. Markdown takes the first row for the header.
pub fn write(rows: &[Vec<String>], vocabulary: &Vocabulary) -> String {
    let line = |cells: Vec<String>| {
        format!("| {} |", cells.join(" | ")).replace("|  |", "| |").replace("|  |", "| |")
    };
    let row = |cells: &Vec<String>| line(cells.iter().map(|it| cell(it, vocabulary)).collect());
    let mut lines: Vec<_> = rows.iter().map(row).collect();
    let first = rows.first().map(Vec::as_slice).unwrap_or_default();
    // A table that goes on from the page before may have no header.
    if first.iter().any(|cell| is_amount(cell)) {
        lines.insert(0, "| ".repeat(first.len()) + "|");
    }
    lines.insert(lines.len().min(1), "|---".repeat(first.len()) + "|");
    lines.join("\n")
}

/// Lines that were only wrapped are joined. Other breaks are kept.
fn cell(text: &str, vocabulary: &Vocabulary) -> String {
    // A hyphen after an amount is a minus sign.
    let text =
        if text.lines().any(is_amount) { text.to_owned() } else { vocabulary.mend_hyphens(text) };
    let mut joined = String::new();
    for line in text.lines() {
        let is_wrapped = line
            .starts_with(|first: char| first.is_lowercase() || "(&".contains(first))
            && !line.trim_start_matches('(').starts_with(char::is_numeric)
            || joined.ends_with([',', '/', '&']);
        joined.extend((!joined.is_empty()).then_some(if is_wrapped { " " } else { "<br>" }));
        joined += &line.replace('|', "\\|");
    }
    joined
}

fn is_amount(cell: &str) -> bool {
    let number = cell.trim_matches(|sign: char| !sign.is_alphanumeric());
    number.contains(['.', ',']) && number.chars().all(|it| it.is_ascii_digit() || ".,".contains(it))
}
