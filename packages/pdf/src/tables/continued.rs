//! A table that goes on from the page before often has no header, and may have a column with no
//! entry. It takes its columns from there, so that a credit does not slip under "Debit".

use std::collections::BTreeMap;
use std::ops::Range;

use super::columns::Columns;
use super::grid::Found;
use super::span::Span;
use crate::drawing::Drawn;

/// How far a column's edge may move from one page to the next, in points.
const SLACK: f64 = 4.0;

/// The columns of a page's last table.
#[derive(Clone, Default)]
pub struct LastColumns(Vec<Span>);

impl LastColumns {
    pub(super) fn of(found: &[Found], drawn: &Drawn) -> Self {
        let tables = found.iter().filter_map(|found| match found {
            Found::Table(cells) => Some(cells),
            Found::Doubtful(_) => None,
        });
        let bottom =
            |glyphs: &[Range<usize>]| Some(drawn.glyphs[glyphs.first()?.start].baseline as i64);
        let last =
            tables.max_by_key(|cells| cells.iter().filter_map(|it| bottom(&it.glyphs)).max());
        let mut columns = BTreeMap::<_, Span>::new();
        for cell in last.into_iter().flatten().filter(|cell| cell.columns.len() == 1) {
            if let Some(extent) = cell.extent(drawn) {
                columns
                    .entry(cell.columns.start)
                    .and_modify(|it| *it = it.union(extent))
                    .or_insert(extent);
            }
        }
        let columns: Vec<_> = columns.into_values().collect();
        let are_apart = columns.windows(2).all(|pair| pair[0].end < pair[1].start);
        Self(if are_apart { columns } else { Vec::new() })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns these columns, widened for the `own` ones, if each of those lines up with another.
    pub(super) fn adopted_for(&self, own: &Columns) -> Option<Columns> {
        let (mut columns, mut next) = (self.0.clone(), 0);
        for span in &own.0 {
            next += self.0[next..].iter().position(|it| it.is_in_line_with(*span, SLACK))? + 1;
            columns[next - 1] = columns[next - 1].union(*span);
        }
        let are_apart = columns.windows(2).all(|pair| pair[0].end < pair[1].start);
        (are_apart && own.len() >= 3).then_some(Columns(columns))
    }
}
