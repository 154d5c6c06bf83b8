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
    let mut joined = String::new();
    for line in vocabulary.mend_hyphens(text).lines() {
        let is_wrapped = line
            .starts_with(|first: char| first.is_lowercase() || "(&".contains(first))
            || joined.ends_with([',', '/', '&'])
            || joined.ends_with(char::is_alphabetic)
                && !line.contains(' ')
                && line.starts_with(char::is_alphabetic);
        joined.extend((!joined.is_empty()).then_some(if is_wrapped { " " } else { "<br>" }));
        joined += &line.replace('|', "\\|");
    }
    joined
}

fn is_amount(cell: &str) -> bool {
    let number = cell.trim_matches(|sign: char| !sign.is_alphanumeric());
    number.contains(['.', ',']) && number.chars().all(|it| it.is_ascii_digit() || ".,".contains(it))
}
