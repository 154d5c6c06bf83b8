//! Lays out the conversation's entries as rows of styled text.

mod call;
mod markdown;
mod rows;
mod table;

use harness_chat::{Entry, Highlighter, Image, Level, Request};
use harness_display as display;
use harness_display::{ReceiptLine, Verdict};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

pub(crate) use self::rows::Rows;
use crate::theme::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, WARNING};

const MESSAGE_LINES: usize = 16;
const MESSAGE_BYTES: usize = 2000;
const GREETING: &str =
    "Say what to do. / lists commands, Shift+Tab switches modes, /help shows keys.";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct LayoutOptions {
    pub(crate) width: u16,
    pub(crate) is_unfolded: bool,
}

pub(crate) fn greeting(folder: &str, options: LayoutOptions) -> Vec<Line<'static>> {
    let mut rows = Rows::new(options.width);
    let about = format!(" {} in {folder}", env!("CARGO_PKG_VERSION"));
    rows.wrapped(&margin(), &[Span::styled("harness", BOLD), Span::styled(about, DIM)]);
    rows.wrapped(&margin(), &[Span::styled(GREETING, DIM)]);
    rows.into_lines()
}

/// Lays out an entry, after a blank separator row. Consecutive calls have no separator.
pub(crate) fn entry(
    entry: &Entry,
    follows_call: bool,
    options: LayoutOptions,
    highlighter: &mut Highlighter,
) -> Vec<Line<'static>> {
    let mut rows = Rows::new(options.width);
    if !matches!((entry, follows_call), (Entry::Hidden, _) | (Entry::Call(_), true)) {
        rows.blank();
    }
    match entry {
        Entry::User { text, attached, pictures, .. } => {
            message(&mut rows, text, options);
            let attached = attached.iter().cloned().chain(picture_label(pictures));
            attached.for_each(|line| rows.clipped(&["  ".into(), Span::styled(line, DIM)], &[]));
        }
        Entry::Reply { reasoning, text } => {
            thought(&mut rows, reasoning.trim(), options);
            markdown::lay_out(&mut rows, text, highlighter);
        }
        Entry::Call(call) => call::lay_out(&mut rows, call, options),
        Entry::Diff(diff) => call::diff(&mut rows, diff, usize::MAX),
        Entry::Request(it) => request(&mut rows, it, options),
        Entry::Receipt { lines } => receipt(&mut rows, lines),
        Entry::Hidden => {}
        Entry::Report { title, rows: table } => report(&mut rows, title, table),
        Entry::Notice { level, text } => {
            let (mark, style) = match level {
                Level::Info => ("· ", DIM),
                Level::Warning => ("! ", WARNING),
                Level::Error => ("✗ ", BAD),
            };
            rows.wrapped(&[Span::styled(mark, style)], &[Span::styled(text.as_str(), style)]);
        }
    }
    rows.into_lines()
}

fn message(rows: &mut Rows, text: &str, options: LayoutOptions) {
    let text = text.trim_end();
    let lines_end = text.match_indices('\n').nth(MESSAGE_LINES).map_or(text.len(), |(at, _)| at);
    let end = if options.is_unfolded {
        text.len()
    } else {
        text.floor_char_boundary(MESSAGE_BYTES).min(lines_end)
    };
    rows.wrapped(&[Span::styled("› ", ACCENT.patch(BOLD))], &[Span::styled(&text[..end], BOLD)]);
    if end < text.len() {
        fold_marker(rows, "  ", text[end..].trim_start_matches('\n').lines().count());
    }
}

/// Lays out the model's reasoning. When folded, it shows only the latest line.
fn thought(rows: &mut Rows, reasoning: &str, options: LayoutOptions) {
    let style = DIM.italic();
    match reasoning.lines().next_back() {
        Some(_) if options.is_unfolded => {
            rows.wrapped(&margin(), &[Span::styled(reasoning, style)])
        }
        Some(last) => rows.clipped(
            &[Span::styled(format!("  Thought: {}", display::excerpt(last, 400)), style)],
            &[],
        ),
        None => {}
    }
}

/// Lays out a question or permission request in full, since the user must decide on it.
fn request(
    rows: &mut Rows,
    Request { question, asker, details, diff, answer }: &Request,
    options: LayoutOptions,
) {
    rows.wrapped(
        &[Span::styled("? ", WARNING.patch(BOLD))],
        &[Span::styled(question.as_str(), BOLD)],
    );
    if let Some(asker) = asker {
        rows.wrapped(&["    ".into()], &[Span::styled(asker.as_str(), DIM)]);
    }
    details.iter().for_each(|detail| rows.wrapped(&["    ".into()], &[detail.as_str().into()]));
    // Once it is answered, the call shows what was changed.
    call::diff(rows, diff, if answer.is_none() || options.is_unfolded { usize::MAX } else { 0 });
    answer.iter().for_each(|answer| {
        rows.wrapped(&[Span::styled("  → ", ACCENT)], &[answer.as_str().into()])
    });
}

/// Lays out a receipt with a bar in the margin, where a reply has nothing, so that no reply can imitate it.
fn receipt(rows: &mut Rows, lines: &[ReceiptLine]) {
    for ReceiptLine { verdict, text } in lines {
        let style = match verdict {
            Verdict::Neutral => PLAIN,
            Verdict::Good => GOOD,
            Verdict::Doubtful => WARNING,
            Verdict::Bad => BAD,
        };
        let bar = Span::styled("┃ ", ACCENT);
        let mark = Span::styled(format!("{} ", verdict.mark()), style);
        rows.hanging(&[bar.clone(), mark], &[bar, "  ".into()], &[Span::styled(text, style)]);
    }
}

fn report(rows: &mut Rows, title: &str, table: &[[String; 2]]) {
    rows.wrapped(&margin(), &[Span::styled(title, BOLD)]);
    let column = table.iter().map(|[name, _]| name.width()).max().unwrap_or(0) + 2;
    for [name, about] in table {
        let name = Span::styled(name.as_str(), ACCENT);
        let about = [Span::styled(about.as_str(), PLAIN)];
        if column * 2 <= rows.width {
            let gap = " ".repeat(column - name.width());
            rows.wrapped(&["  ".into(), name, gap.into()], &about);
        } else {
            rows.wrapped(&margin(), &[name]);
            rows.wrapped(&["    ".into()], &about);
        }
    }
}

fn fold_marker(rows: &mut Rows, indent: &str, lines: usize) {
    let words = format!("{indent}… {} (Ctrl+O)", display::pluralize(lines as u64, "more line"));
    rows.clipped(&[Span::styled(words, DIM)], &[]);
}

fn picture_label(pictures: &[Image]) -> Option<String> {
    (!pictures.is_empty())
        .then(|| format!("[{}]", display::pluralize(pictures.len() as u64, "picture")))
}

fn margin() -> [Span<'static>; 1] {
    ["  ".into()]
}
