//! Tables whose cells are told by where their text stands, with few rules or none.
//!
//! A page is parted into zones, and each zone is searched for regions whose lines share gutters.
//! A region is read as a table, and only then judged, since much that is no table lines up too.

mod body;
mod evidence;
mod header;
mod regions;
mod table;
mod verdict;
pub mod zones;

use self::table::Table;
use self::verdict::Verdict;
use super::continued::LastColumns;
use super::grid::Found;
use super::phrases::{self, Phrase};
use super::ruling::Ruling;

/// Returns the tables among the phrases of one zone.
pub fn find(phrases: Vec<&Phrase>, ruling: &Ruling, before: &LastColumns) -> Vec<Found> {
    let mut found = Vec::new();
    // One line can only be the end of a table.
    let least_lines = if before.is_empty() { 2 } else { 1 };
    regions::find(&phrases::lines(phrases), ruling, least_lines, |lines| {
        let Some(table) = Table::read(lines, ruling, before) else { return false };
        found.push(match verdict::of(&table, ruling) {
            Verdict::Table => Found::Table(table.cells(ruling)),
            Verdict::Doubtful => Found::doubtful(phrases::in_lines(lines)),
            Verdict::NoTable => return false,
        });
        true
    });
    found
}
