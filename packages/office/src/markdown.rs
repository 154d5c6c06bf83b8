//! Writes Markdown's blocks: headings, paragraphs, lists and tables.

use std::fmt::Write;

/// These stand in the cells that a merged cell covers.
pub const MERGED_LEFT: &str = "[merged left]";
pub const MERGED_ABOVE: &str = "[merged above]";
/// The short rows of a larger table are not filled up with empty cells.
const MAX_PADDED_CELLS: usize = 1 << 20;

/// Blocks with a blank line between them, except within a list. An empty block is dropped.
#[derive(Default)]
pub struct Blocks {
    text: String,
    ends_in_list: bool,
}

impl Blocks {
    /// Adds text that is Markdown already.
    pub fn push(&mut self, block: &str) {
        if !block.is_empty() {
            self.text += if self.text.is_empty() { "" } else { "\n\n" };
            self.text += block;
            self.ends_in_list = false;
        }
    }

    pub fn heading(&mut self, level: usize, text: &str) {
        if !text.is_empty() {
            self.push(&format!("{} {}", "#".repeat(level.min(6)), one_line(text)));
        }
    }

    /// Adds text, no line of which can pass for a heading or a table's row.
    pub fn paragraph(&mut self, text: &str) {
        let escape = |line: &str| {
            let rest = line.trim_start_matches(' ');
            let indent = &line[..line.len() - rest.len()];
            let is_heading = rest.starts_with('#') && rest.trim_start_matches('#').starts_with(' ');
            // Markdown takes a line with four spaces for code, whatever follows them.
            if indent.len() < 4 && (is_heading || rest.starts_with('|')) {
                format!("{indent}\\{rest}")
            } else {
                line.to_owned()
            }
        };
        self.push(&Vec::from_iter(text.lines().map(escape)).join("\n"));
    }

    /// Adds a list item. `marker` starts with "-", or is the item's number as the document shows it.
    pub fn item(&mut self, depth: usize, marker: &str, text: &str) {
        if !self.text.is_empty() {
            self.text += if self.ends_in_list { "\n" } else { "\n\n" };
        }
        self.ends_in_list = true;
        let indent = "    ".repeat(depth);
        let text = text.trim_start().replace('\n', &format!("\n{indent}  "));
        self.text += format!("{indent}{marker} {text}").trim_end();
    }

    /// Adds text that stands outside the main flow, under a label such as "Text box".
    pub fn labelled(&mut self, label: &str, text: &str) {
        if text.contains('\n') {
            self.push(&format!("[{label}:\n{text}\n]"));
        } else if !text.is_empty() {
            self.push(&format!("[{label}: {}]", text.trim_start()));
        }
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// Leaves out the blank lines, as suits a table's cell or a note.
    pub fn finish_compact(self) -> String {
        self.text.replace("\n\n", "\n")
    }
}

pub fn one_line(text: &str) -> String {
    Vec::from_iter(text.split(['\n', '\r']).map(str::trim).filter(|it| !it.is_empty())).join(" ")
}

pub fn link(text: &str, url: &str) -> String {
    if text == url {
        return text.to_owned();
    }
    format!("[{text}]({})", one_line(url).replace(' ', "%20"))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first row stands as the header, since Markdown needs one.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let is_padded = width.saturating_mul(rows.len()) <= MAX_PADDED_CELLS;
    let mut lines = Vec::new();
    for row in rows.iter().filter(|_| width > 0) {
        let mut line = "|".to_owned();
        for cell in row {
            line += &if cell.is_empty() {
                " |".to_owned()
            } else {
                format!(" {} |", escape_cell(cell))
            };
        }
        if is_padded || lines.is_empty() {
            line += &" |".repeat(width - row.len());
        }
        lines.push(line);
        if lines.len() == 1 {
            lines.push(format!("|{}", "---|".repeat(width)));
        }
    }
    lines.join("\n")
}

/// Markdown's tables cannot nest, so one within a cell is written as HTML.
pub fn nested_table(rows: &[Vec<String>]) -> String {
    let mut html = "<table>".to_owned();
    for row in rows {
        let _ = write!(html, "<tr><td>{}</td></tr>", row.join("</td><td>"));
    }
    html + "</table>"
}

fn escape_cell(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\r' | '\u{B}' | '\u{C}' | '\u{85}' | '\u{2028}' | '\u{2029}' => {
                escaped += "<br>"
            }
            '|' => {
                // Backslashes before it are doubled, or the last would cancel the escape.
                let backslashes = escaped.len() - escaped.trim_end_matches('\\').len();
                escaped += &"\\".repeat(backslashes + 1);
                escaped.push('|');
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
