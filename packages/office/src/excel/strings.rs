//! A workbook's strings.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::container::Part;
use crate::symbols::{self, Font};
use crate::xml::{Element, Stream};

/// The strings that cells refer to by number. There can be millions, so they share one buffer.
#[derive(Default)]
pub struct SharedStrings {
    text: String,
    ends: Vec<usize>,
    /// For each string that has runs in fonts of their own, where the first of those starts.
    own_font_starts: HashMap<usize, usize>,
}

/// A cell's text, whose start can take the cell's font.
pub struct CellText<'a> {
    pub text: &'a str,
    pub own_font_start: Option<usize>,
}

impl CellText<'_> {
    pub fn in_font(&self, font: Font) -> Cow<'_, str> {
        if !font.is_symbolic() {
            return self.text.into();
        }
        let (start, rest) = self.text.split_at(self.own_font_start.unwrap_or(self.text.len()));
        (symbols::in_font(start, font) + rest).into()
    }
}

impl SharedStrings {
    pub fn of(workbook: &Part) -> Self {
        let mut strings = Self::default();
        let mut take = |item: Element| {
            strings.text += &rich_text(&item);
            strings
                .own_font_starts
                .extend(own_font_start(&item).map(|at| (strings.ends.len(), at)));
            strings.ends.push(strings.text.len());
        };
        // Some programs name a table that they had no need to write.
        let part = workbook.first_of_kind("sharedStrings");
        if let Some(part) = part.filter(|part| workbook.container.has(&part.name)) {
            part.stream_xml("the table of strings", Stream { parent: "sst", take: &mut take });
        }
        strings
    }

    pub fn get(&self, index: usize) -> Option<CellText<'_>> {
        let end = *self.ends.get(index)?;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        let own_font_start = self.own_font_starts.get(&index).copied();
        Some(CellText { text: &self.text[start..end], own_font_start })
    }
}

/// Joins the runs of a string. Phonetic guides are left out, as they are no part of the value.
pub fn rich_text(item: &Element) -> String {
    let mut text = unescape(&item.child("t").text);
    for run in item.children_named("r") {
        let properties = run.child("rPr");
        let font = Font::named(properties.value("rFont").unwrap_or_default());
        let piece = symbols::in_font(&unescape(&run.child("t").text), font);
        text += &match properties.value("vertAlign") {
            _ if properties.switch("strike") == Some(true) => format!("~~{piece}~~"),
            Some("superscript") => format!("<sup>{piece}</sup>"),
            Some("subscript") => format!("<sub>{piece}</sub>"),
            _ => piece,
        };
    }
    text
}

/// Where in its [`rich_text`] the first run with properties of its own starts.
pub fn own_font_start(item: &Element) -> Option<usize> {
    let plain_runs = item.children_named("r").position(|run| run.has("rPr"))?;
    let pieces = [item].into_iter().chain(item.children_named("r").take(plain_runs));
    Some(pieces.map(|it| unescape(&it.child("t").text).len()).sum())
}

/// Decodes `_x000D_`, which is how Excel writes the characters that XML cannot hold.
pub fn unescape(mut text: &str) -> String {
    let escape = |text: &str| {
        let digits = text.strip_prefix("_x")?.get(..5)?.strip_suffix('_')?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut decoded = String::with_capacity(text.len());
    while let Some(start) = text.find("_x") {
        decoded += &text[..start];
        text = &text[start..];
        let mut units = Vec::new();
        while let Some(unit) = escape(text) {
            units.push(unit);
            text = &text["_x0000_".len()..];
        }
        if units.is_empty() {
            decoded.push('_');
            text = &text[1..];
        }
        decoded += &String::from_utf16_lossy(&units);
    }
    decoded + text
}
