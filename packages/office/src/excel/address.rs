//! Addresses of cells and ranges, such as `B7` and `A1:F50`. Rows and columns count from 1.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub row: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub first: Address,
    pub last: Address,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let (column, row) = coordinates(text)?;
        Some(Self { row: row?, column: column? })
    }

    fn combine(self, other: Self, pick: fn(u32, u32) -> u32) -> Self {
        Self { row: pick(self.row, other.row), column: pick(self.column, other.column) }
    }
}

impl Range {
    pub const ALL: Self = Self {
        first: Address { row: 1, column: 1 },
        last: Address { row: u32::MAX, column: u32::MAX },
    };

    /// Where a corner lacks its row or its column, the range is open on that side.
    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once([':', '-']).unwrap_or((text, text));
        let corner = |text, open: Address| {
            let (column, row) = coordinates(text)?;
            Some(Address { row: row.unwrap_or(open.row), column: column.unwrap_or(open.column) })
        };
        Some(Self::of(corner(first, Self::ALL.first)?).including(corner(last, Self::ALL.last)?))
    }

    pub fn of(cell: Address) -> Self {
        Self { first: cell, last: cell }
    }

    pub fn including(self, cell: Address) -> Self {
        Self { first: self.first.combine(cell, u32::min), last: self.last.combine(cell, u32::max) }
    }

    pub fn contains(self, cell: Address) -> bool {
        self.including(cell) == self
    }

    pub fn overlaps(self, other: Self) -> bool {
        let corner = self.first.combine(other.first, u32::max);
        self.contains(corner) && other.contains(corner)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The open end of a range has no column, or no row.
        if self.column < u32::MAX {
            formatter.write_str(&column_name(self.column))?;
        }
        if self.row < u32::MAX {
            write!(formatter, "{}", self.row)?;
        }
        Ok(())
    }
}

impl fmt::Display for Range {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.first, self.last)
    }
}

pub fn column_name(column: u32) -> String {
    let Some(index) = column.checked_sub(1) else { return String::new() };
    format!("{}{}", column_name(index / 26), char::from(b'A' + (index % 26) as u8))
}

/// Reads a column and a row, either of which may be absent.
fn coordinates(text: &str) -> Option<(Option<u32>, Option<u32>)> {
    let text = text.trim().trim_start_matches('$');
    let digits = text.trim_start_matches(|it: char| it.is_ascii_alphabetic());
    let letters = &text[..text.len() - digits.len()];
    let add = |column, letter: u8| column * 26 + u32::from(letter.to_ascii_uppercase() - b'A') + 1;
    let column = match letters.len() {
        0 => None,
        1..=3 => Some(letters.bytes().fold(0, add)),
        _ => return None,
    };
    let row = match digits.trim_start_matches('$') {
        "" => None,
        digits => Some(digits.parse().ok().filter(|row| *row > 0)?),
    };
    Some((column, row))
}
