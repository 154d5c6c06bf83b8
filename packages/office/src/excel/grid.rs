//! Gathers a sheet's cells, row by row, until its table is full.
//!
//! Only rows and columns with content get a place, so a cell far from the rest costs little.

use std::collections::{BTreeMap, BTreeSet};

use super::address::{Address, Range, column_name};
use super::cells::{Cells, SharedFormulas, has_content};
use crate::markdown;
use crate::xml::Element;

const MAX_TABLE_BYTES: usize = 1 << 20;
/// What the borders of a cell take, with or without text.
const BORDER_BYTES: usize = 3;

pub struct Grid<'a> {
    cells: &'a Cells<'a>,
    wanted: Range,
    shared_formulas: SharedFormulas,
    last_row: u32,
    /// The first of the wanted rows that did not fit.
    next_row: Option<u32>,
    text_bytes: usize,
    columns: BTreeSet<u32>,
    /// Whether each row is hidden, by its number.
    rows: BTreeMap<u32, bool>,
    pub texts: BTreeMap<Address, String>,
    /// Encloses all cells with content, wanted or not.
    pub extent: Option<Range>,
}

impl<'a> Grid<'a> {
    pub fn new(cells: &'a Cells, wanted: Range) -> Self {
        Self {
            cells,
            wanted,
            shared_formulas: SharedFormulas::new(),
            last_row: 0,
            next_row: None,
            text_bytes: 0,
            columns: BTreeSet::new(),
            rows: BTreeMap::new(),
            texts: BTreeMap::new(),
            extent: None,
        }
    }

    pub fn add_row(&mut self, row: &Element) {
        let wanted = self.locate_cells(row);
        if self.next_row.is_none() {
            let text = |(address, cell): &(Address, &Element)| {
                (*address, self.cells.text(cell, &self.shared_formulas))
            };
            let texts =
                Vec::from_iter(wanted.iter().map(text).filter(|(_, text)| !text.is_empty()));
            self.text_bytes += texts.iter().map(|(_, text)| text.len()).sum::<usize>();
            let new_columns = texts.iter().filter(|(it, _)| !self.columns.contains(&it.column));
            let places =
                (self.rows.len() + 1).saturating_mul(self.columns.len() + new_columns.count() + 1);
            let bytes = places.saturating_mul(BORDER_BYTES).saturating_add(self.text_bytes);
            if self.rows.is_empty() || bytes <= MAX_TABLE_BYTES {
                let is_hidden = row.is("hidden") || row.number("ht") == Some(0.0);
                for (address, text) in texts {
                    self.rows.insert(address.row, is_hidden);
                    self.columns.insert(address.column);
                    self.texts.insert(address, text);
                }
                return;
            }
        }
        self.next_row = wanted.iter().map(|(address, _)| address.row).chain(self.next_row).min();
    }

    /// Returns the wanted cells that have content. A row or a cell with no address follows the last.
    fn locate_cells<'e>(&mut self, row: &'e Element) -> Vec<(Address, &'e Element)> {
        let mut address =
            Address { row: row.number("r").unwrap_or(self.last_row.saturating_add(1)), column: 0 };
        let mut wanted = Vec::new();
        for cell in row.children_named("c") {
            let next = Address { column: address.column + 1, ..address };
            address = cell.attribute("r").and_then(Address::parse).unwrap_or(next);
            if let Some(id) = cell.child("f").number("si") {
                self.shared_formulas.entry(id).or_insert(address);
            }
            if has_content(cell) {
                self.extent = Some(self.extent.unwrap_or(Range::of(address)).including(address));
                wanted.extend(self.wanted.contains(address).then_some((address, cell)));
            }
        }
        self.last_row = address.row;
        wanted
    }

    /// The part of the sheet that the table covers.
    pub fn covered(&self) -> Range {
        let row = self.next_row.map_or(self.wanted.last.row, |next| next.saturating_sub(1));
        Range { last: Address { row, ..self.wanted.last }, ..self.wanted }
    }

    /// The rest of what was asked for, if the table is full.
    pub fn remaining(&self) -> Option<Range> {
        Some(Range { first: Address { row: self.next_row?, ..self.wanted.first }, ..self.wanted })
    }

    /// `columns` is the sheet's `cols` element.
    pub fn into_table(mut self, columns: &Element) -> String {
        let mut hidden_columns = BTreeSet::<u32>::new();
        for span in
            columns.children.iter().filter(|it| it.is("hidden") || it.number("width") == Some(0.0))
        {
            let first: u32 = span.number("min").unwrap_or(0);
            hidden_columns
                .extend(self.columns.range(first..=span.number("max").unwrap_or(0).max(first)));
        }
        let label = |name: String, is_hidden| if is_hidden { name + " (hidden)" } else { name };
        let letters =
            self.columns.iter().map(|it| label(column_name(*it), hidden_columns.contains(it)));
        let mut rows = vec![Vec::from_iter([String::new()].into_iter().chain(letters))];
        for (&row, &is_hidden) in &self.rows {
            let text = |&column| self.texts.remove(&Address { row, column }).unwrap_or_default();
            let number = label(row.to_string(), is_hidden);
            rows.push([number].into_iter().chain(self.columns.iter().map(text)).collect());
        }
        markdown::table(&rows)
    }
}
