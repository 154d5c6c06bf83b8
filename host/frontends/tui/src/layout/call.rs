//! Lays out a tool call as one line, followed by the start and end of its output, and its diff.

use harness_chat::{Call, CallState, Diff, DiffLine, FileDiff, LineKind};
use harness_display as display;
use ratatui::text::Span;

use super::{LayoutOptions, Rows, fold_marker, picture_label};
use crate::theme::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN};

const INDENT: &str = "    ";
/// How many of the first and of the last lines of a result are shown while it is folded.
const PREVIEW_LINES: [usize; 2] = [2, 3];
/// The same for a command of the user's own.
const USERS_LINES: [usize; 2] = [10, 20];
const LIVE_LINES: usize = 6;
const DIFF_LINES: usize = 24;
/// Output lines are truncated to this length, which is more than one row can show.
const LINE_BYTES: usize = 2000;

pub(super) fn lay_out(rows: &mut Rows, call: &Call, options: LayoutOptions) {
    let mark = match call.state {
        CallState::Running => Span::styled("  ○ ", ACCENT),
        CallState::Done => Span::styled("  ✓ ", GOOD),
        CallState::Failed => Span::styled("  ✗ ", BAD),
    };
    let agent = call.agent.as_ref().map(|id| format!("[{id}] ")).unwrap_or_default();
    let timer = call.started.map(|since| display::timer(since.elapsed())).unwrap_or_default();
    let remark = [call.remark.as_str(), &timer].join(" ");
    rows.clipped(
        &[
            mark,
            Span::styled(agent, DIM),
            Span::styled(&call.name, BOLD),
            " ".into(),
            Span::raw(&call.summary),
        ],
        &[Span::styled(format!("  {}", remark.trim()), DIM)],
    );
    let output = call.output.trim_end();
    if options.is_unfolded {
        for (text, style) in [(call.arguments.as_str(), ACCENT), (output, DIM)] {
            if !text.is_empty() {
                rows.wrapped(&[INDENT.into()], &[Span::styled(text, style)]);
            }
        }
    } else if call.shows_output {
        output_preview(rows, output, call);
    }
    if let Some(pictures) = picture_label(&call.pictures) {
        rows.clipped(&[INDENT.into(), Span::styled(pictures, DIM)], &[]);
    }
    diff(rows, &call.diff, if options.is_unfolded { usize::MAX } else { DIFF_LINES });
}

fn output_preview(rows: &mut Rows, output: &str, Call { state, is_users, .. }: &Call) {
    let lines: Vec<_> = output.lines().collect();
    if *state == CallState::Running {
        let latest = &lines[lines.len().saturating_sub(LIVE_LINES)..];
        return latest.iter().for_each(|it| rows.clipped(&[INDENT.into(), shortened(it)], &[]));
    }
    let [first, last] = if *is_users { USERS_LINES } else { PREVIEW_LINES };
    // Hiding a single line would save nothing, because the marker takes a line too.
    let hidden = if lines.len() > first + last + 1 { first..lines.len() - last } else { 0..0 };
    for (at, line) in lines.iter().enumerate() {
        let line = shortened(line);
        if hidden.contains(&at) {
            (at == hidden.start).then(|| fold_marker(rows, INDENT, hidden.len()));
        } else if *is_users || *state == CallState::Failed && lines.len() <= 2 {
            rows.wrapped(&[INDENT.into()], &[line]);
        } else {
            rows.clipped(&[INDENT.into(), line], &[]);
        }
    }
}

fn shortened(line: &str) -> Span<'_> {
    Span::styled(&line[..line.floor_char_boundary(LINE_BYTES)], DIM)
}

/// Lays out a diff. Every file gets a heading, and together they show at most `room` diff lines.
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
            fold_marker(rows, INDENT, hidden.len());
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
