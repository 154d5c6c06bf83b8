//! A list to choose from, beneath the input.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::layout::Rows;
use crate::theme::{ACCENT, BOLD, DIM, PLAIN};

const SHOWN: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct Menu {
    /// Each a label and a detail.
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

    /// It goes round at either end.
    pub(crate) fn step(&mut self, is_down: bool) {
        let count = self.rows.len();
        self.selected = (count > 0).then(|| match (self.selected, is_down) {
            (None, true) => 0,
            (Some(at), true) => (at + 1) % count,
            (at, false) => (at.unwrap_or(0) + count - 1) % count,
        });
    }

    /// As many as have room, up to the selected one at least.
    pub(crate) fn lines(&self, width: u16, room: usize) -> Vec<Line<'static>> {
        let fitting =
            (1..=SHOWN).rev().map(|shown| self.some(width, shown)).find(|it| it.len() <= room);
        fitting.unwrap_or_else(|| self.some(width, 1))
    }

    /// A label with no detail is wrapped, and never cut.
    fn some(&self, width: u16, shown: usize) -> Vec<Line<'static>> {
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
            let (mark, name) = (Span::styled(mark, style), Span::styled(label.as_str(), style));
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
