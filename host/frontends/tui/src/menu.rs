//! A list to choose from, beneath the input.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::layout::Rows;
use crate::theme::{ACCENT, BOLD, DIM, PLAIN};

const MAX_ROWS: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct Menu {
    /// The label and the detail of each row.
    rows: Vec<[String; 2]>,
    pub(crate) selected: Option<usize>,
}

impl Menu {
    pub(crate) fn new(
        rows: impl IntoIterator<Item = [String; 2]>,
        selected: Option<usize>,
    ) -> Self {
        Self { rows: rows.into_iter().collect(), selected }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Moves the selection by one row, wrapping around at either end.
    pub(crate) fn step(&mut self, is_down: bool) {
        let count = self.rows.len();
        self.selected = (count > 0).then(|| match (self.selected, is_down) {
            (None, true) => 0,
            (Some(at), true) => (at + 1) % count,
            (at, false) => (at.unwrap_or(0) + count - 1) % count,
        });
    }

    /// Lays out as many rows as fit in `room` lines, always including the selected one.
    pub(crate) fn lines(&self, width: u16, room: usize) -> Vec<Line<'static>> {
        let fitting = (1..=MAX_ROWS)
            .rev()
            .map(|shown| self.lay_out(width, shown))
            .find(|it| it.len() <= room);
        fitting.unwrap_or_else(|| self.lay_out(width, 1))
    }

    /// Lays out `shown` rows. A label with no detail is wrapped rather than truncated.
    fn lay_out(&self, width: u16, shown: usize) -> Vec<Line<'static>> {
        let first = (self.selected.unwrap_or(0) + 1).saturating_sub(shown);
        let column = self.rows.iter().map(|[label, _]| label.width()).max().unwrap_or(0);
        let column = column.min(usize::from(width) / 2);
        let mut rows = Rows::new(width);
        for (at, [label, detail]) in self.rows.iter().enumerate().skip(first).take(shown) {
            let (mark, style) = if self.selected == Some(at) {
                ("› ", ACCENT.patch(BOLD))
            } else {
                ("  ", PLAIN)
            };
            let mark = Span::styled(mark, style);
            let name = Span::styled(label.as_str(), style);
            if detail.is_empty() {
                rows.wrapped(&[mark], &[name]);
            } else {
                let gap = " ".repeat(column.saturating_sub(label.width()) + 2);
                rows.clipped(&[mark, name, gap.into(), Span::styled(detail.as_str(), DIM)], &[]);
            }
        }
        if self.rows.len() > shown {
            let place =
                format!("  {} of {}", self.selected.map_or(0, |at| at + 1), self.rows.len());
            rows.clipped(&[Span::styled(place, DIM)], &[]);
        }
        rows.into_lines()
    }
}
