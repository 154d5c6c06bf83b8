//! A call as one line, with its changes and the ends of its output beneath.

use harness_chat::{Call, CallState, Diff, DiffLine, FileDiff, LineKind};
use ratatui::text::Span;

use super::{Rows, Shape, folded, pictures_in_words};
use crate::theme::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN};

const INDENT: &str = "    ";
const FIRST_LINES: usize = 2;
const LAST_LINES: usize = 3;
const DIFF_LINES: usize = 24;
/// More than a screen is wide, and so all that a folded line can show.
const LINE_BYTES: usize = 2000;

pub(super) fn lay_out(rows: &mut Rows, call: &Call, shape: Shape) {
    let mark = match call.state {
        CallState::Running => Span::styled("  ○ ", ACCENT),
        CallState::Done => Span::styled("  ✓ ", GOOD),
        CallState::Failed => Span::styled("  ✗ ", BAD),
    };
    let agent = call.agent.as_ref().map(|id| format!("[{id}] ")).unwrap_or_default();
    rows.clipped(
        &[
            mark,
            Span::styled(agent, DIM),
            Span::styled(&call.name, BOLD),
            " ".into(),
            Span::raw(&call.summary),
        ],
        &[Span::styled(format!("  {}", call.remark), DIM)],
    );
    let output = call.output.trim_end();
    if shape.is_unfolded {
        for (text, style) in [(call.arguments.as_str(), ACCENT), (output, DIM)] {
            if !text.is_empty() {
                rows.wrapped(&[INDENT.into()], &[Span::styled(text, style)]);
            }
        }
    } else if call.shows_output {
        ends_of(rows, output, call.state);
    }
    if let Some(pictures) = pictures_in_words(&call.pictures) {
        rows.clipped(&[INDENT.into(), Span::styled(pictures, DIM)], &[]);
    }
    diff(rows, &call.diff, if shape.is_unfolded { usize::MAX } else { DIFF_LINES });
}

fn ends_of(rows: &mut Rows, output: &str, state: CallState) {
    let lines: Vec<_> = output.lines().collect();
    // To fold a single line would save none.
    let hidden = if lines.len() > FIRST_LINES + LAST_LINES + 1 {
        FIRST_LINES..lines.len() - LAST_LINES
    } else {
        0..0
    };
    for (at, line) in lines.iter().enumerate() {
        let line = Span::styled(&line[..line.floor_char_boundary(LINE_BYTES)], DIM);
        if hidden.contains(&at) {
            (at == hidden.start).then(|| folded(rows, INDENT, hidden.len()));
        } else if state == CallState::Failed && lines.len() <= 2 {
            rows.wrapped(&[INDENT.into()], &[line]);
        } else {
            rows.clipped(&[INDENT.into(), line], &[]);
        }
    }
}

/// Every file is named, and they share `room` lines.
pub(super) fn diff(rows: &mut Rows, diff: &Diff, mut room: usize) {
    for FileDiff { path, remark, added, removed, lines } in &diff.files {
        let remark = if remark.is_empty() { String::new() } else { format!(" ({remark})") };
        let counts = [
            Span::styled(remark, DIM),
            Span::styled(format!(" +{added}"), GOOD),
            Span::styled(format!(" -{removed}"), BAD),
        ];
        rows.clipped(&[INDENT.into(), Span::styled(path, PLAIN.underlined())], &counts);
        let (shown, hidden) = lines.split_at(room.min(lines.len()));
        let digits = shown.iter().map(|line| line.number).max().unwrap_or(0).to_string().len();
        shown.iter().for_each(|line| diff_line(rows, line, digits));
        if !hidden.is_empty() && !shown.is_empty() {
            folded(rows, INDENT, hidden.len());
        }
        room -= shown.len();
    }
    diff.notes.iter().for_each(|note| rows.wrapped(&[INDENT.into()], &[Span::styled(note, DIM)]));
}

fn diff_line(rows: &mut Rows, DiffLine { kind, number, text }: &DiffLine, digits: usize) {
    let (mark, style) = match kind {
        LineKind::Same => ("  ", DIM),
        LineKind::Added => ("+ ", GOOD),
        LineKind::Removed => ("- ", BAD),
        LineKind::Gap => {
            return rows.clipped(&[Span::styled(format!("{INDENT}{:>digits$}", "⋮"), DIM)], &[]);
        }
    };
    let gutter =
        [Span::styled(format!("{INDENT}{number:>digits$} "), DIM), Span::styled(mark, style)];
    rows.wrapped(&gutter, &[Span::styled(text, style)]);
}
