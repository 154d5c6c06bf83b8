//! Turns a cell's stored value into the text that Excel shows.

use std::collections::HashMap;

use super::address::Address;
use super::strings::{CellText, SharedStrings, own_font_start, rich_text, unescape};
use crate::container::{Container, Part};
use crate::number_format::{Epoch, Format, general};
use crate::symbols::Font;
use crate::xml::Element;

/// Excel allows about 65,000 styles, and 250 formats.
const MAX_FORMATS: usize = 10_000;

pub struct Cells<'a> {
    container: &'a Container,
    strings: SharedStrings,
    styles: Vec<Style>,
    formats: HashMap<u32, Format>,
    epoch: Epoch,
    /// Whether the file asks to be calculated when it is opened. Programs that cannot calculate do
    /// that, and some store 0 as the result of every formula.
    awaits_calculation: bool,
    shows_formulas: bool,
}

#[derive(Clone, Copy, Default)]
struct Style {
    format: u32,
    font: Font,
    is_struck: bool,
}

/// Where each formula stands that other cells of a sheet repeat, by its id.
pub type SharedFormulas = HashMap<u32, Address>;

/// Many cells have only a style.
pub fn has_content(cell: &Element) -> bool {
    !cell.child("v").text.is_empty() || cell.has("is") || cell.has("f")
}

impl<'a> Cells<'a> {
    pub fn new(workbook: &Part<'a>, root: &Element, shows_formulas: bool) -> Self {
        let sheet = workbook.xml_of_kind("styles", "the list of number formats");
        let look = |font: &Element| Style {
            format: 0,
            font: Font::named(font.value("name").unwrap_or_default()),
            is_struck: font.switch("strike") == Some(true),
        };
        let looks = Vec::from_iter(sheet.child("fonts").children.iter().map(look));
        let style = |it: &Element| Style {
            format: it.number("numFmtId").unwrap_or(0),
            ..looks.get(it.number::<usize>("fontId").unwrap_or(0)).copied().unwrap_or_default()
        };
        let custom = &sheet.child("numFmts").children;
        if custom.len() > MAX_FORMATS {
            workbook
                .container
                .remark_partial("there are too many number formats, and not all were applied");
        }
        let custom = custom.iter().take(MAX_FORMATS).filter_map(|it| {
            Some((it.number("numFmtId")?, Format::parse(&unescape(it.attribute("formatCode")?))))
        });
        Self {
            container: workbook.container,
            strings: SharedStrings::of(workbook),
            styles: sheet.child("cellXfs").children.iter().map(style).collect(),
            formats: (0..=81).map(|id| (id, Format::built_in(id))).chain(custom).collect(),
            epoch: Epoch::new(root.child("workbookPr").is("date1904")),
            awaits_calculation: root.child("calcPr").is("fullCalcOnLoad"),
            shows_formulas,
        }
    }

    pub fn text(&self, cell: &Element, shared: &SharedFormulas) -> String {
        let stored = cell.child("v").text.trim();
        let formula = formula(cell.child("f"), shared);
        let is_text = matches!(cell.attribute("t"), Some("str" | "inlineStr"));
        let has_result = match stored {
            "" => is_text && (cell.has("v") || cell.has("is")),
            "0" => !self.awaits_calculation,
            _ => true,
        };
        if let Some(formula) = formula.as_ref().filter(|_| !has_result) {
            self.container.remark(
                "Some formulas have no stored result, and are shown instead. \
                 A spreadsheet program stores the results when it saves the file.",
            );
            return format!("[not calculated: {}]", self.container.admit(formula));
        }
        let style = self.styles.get(cell.number::<usize>("s").unwrap_or(0));
        let style = style.copied().unwrap_or_default();
        let format = self.formats.get(&style.format).unwrap_or(&self.formats[&0]);
        let mut text = self.value(cell, format, style.font);
        if style.is_struck && !text.is_empty() {
            text = format!("~~{}~~", text.replace("~~", ""));
        }
        match formula {
            Some(formula) if self.shows_formulas => {
                format!("{text} [{}]", self.container.admit(&formula))
            }
            _ => text,
        }
    }

    fn value(&self, cell: &Element, format: &Format, font: Font) -> String {
        let stored = cell.child("v").text.trim();
        let as_stored = || self.container.admit(stored).to_owned();
        let string = |text: CellText| self.string(&text.in_font(font), format);
        match cell.attribute("t") {
            Some("s") => match stored.parse().ok().and_then(|index| self.strings.get(index)) {
                Some(text) => string(text),
                None => {
                    self.container.remark_partial("the text of some cells is missing");
                    "[missing text]".into()
                }
            },
            _ if cell.has("is") => {
                let item = cell.child("is");
                string(CellText { text: &rich_text(item), own_font_start: own_font_start(item) })
            }
            Some("str" | "inlineStr") => {
                string(CellText { text: &unescape(&cell.child("v").text), own_font_start: None })
            }
            Some("b") => if matches!(stored, "1" | "true") { "TRUE" } else { "FALSE" }.into(),
            // For older programs, such a cell is stored as an error.
            Some("e") if stored == "#VALUE!" && cell.attribute("vm").is_some() => {
                self.container.remark("Pictures and linked data within cells were not read.");
                "[picture or linked data]".into()
            }
            Some("d") => match self.epoch.days_of(stored) {
                Some(days) if days >= 0.0 && format.is_date() => self.number(days, format),
                _ => as_stored(),
            },
            _ => match stored.parse::<f64>() {
                Ok(number) if number.is_finite() => self.number(number, format),
                _ => as_stored(),
            },
        }
    }

    fn string(&self, text: &str, format: &Format) -> String {
        let shown = String::from_iter(format.text(text).iter().map(|it| self.container.admit(it)));
        match shown.trim() {
            "" if !text.trim().is_empty() && !self.container.is_exhausted() => {
                format!("[hidden: {}]", self.container.admit(text))
            }
            shown => shown.to_owned(),
        }
    }

    fn number(&self, number: f64, format: &Format) -> String {
        let mut text = format.number(number, self.epoch);
        if text.is_empty() && number != 0.0 {
            text = format!("[hidden: {}]", general(number));
        } else if self.shows_formulas && !format.is_date() && text != general(number) {
            text += &format!(" [{}]", general(number));
        }
        self.container.admit(&text).to_owned()
    }
}

fn formula(element: &Element, shared: &SharedFormulas) -> Option<String> {
    let origin = element.number("si").and_then(|id| shared.get(&id));
    element.exists().then(|| match origin {
        Some(origin) if element.text.is_empty() => format!("formula filled from {origin}"),
        _ => format!("={}", unescape(&element.text)),
    })
}
