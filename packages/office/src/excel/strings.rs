//! A workbook's strings.

use crate::container::Part;
use crate::xml::{Element, Stream};

/// The strings that cells refer to by number. There can be millions, so they share one buffer.
#[derive(Default)]
pub struct SharedStrings {
    text: String,
    ends: Vec<usize>,
}

impl SharedStrings {
    pub fn of(workbook: &Part) -> Self {
        let mut strings = Self::default();
        let mut take = |item: Element| {
            strings.text += &rich_text(&item);
            strings.ends.push(strings.text.len());
        };
        // Some programs name a table that they had no need to write.
        let part = workbook.first_of_kind("sharedStrings");
        if let Some(part) = part.filter(|part| workbook.container.has(&part.name)) {
            part.stream_xml("the table of strings", Stream { parent: "sst", take: &mut take });
        }
        strings
    }

    pub fn get(&self, index: usize) -> Option<&str> {
        let end = *self.ends.get(index)?;
        Some(&self.text[index.checked_sub(1).map_or(0, |previous| self.ends[previous])..end])
    }
}

/// Joins the runs of a string. Phonetic guides are left out, as they are no part of the value.
pub fn rich_text(item: &Element) -> String {
    let mut text = unescape(&item.child("t").text);
    for run in item.children_named("r") {
        let piece = unescape(&run.child("t").text);
        let properties = run.child("rPr");
        text += &match properties.value("vertAlign") {
            _ if properties.switch("strike") == Some(true) => format!("~~{piece}~~"),
            Some("superscript") => format!("<sup>{piece}</sup>"),
            Some("subscript") => format!("<sub>{piece}</sub>"),
            _ => piece,
        };
    }
    text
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
