//! Fields, such as dates, cross-references and the boxes of a form.
//!
//! A field is a flat series of marks: its start, an instruction, a separator, the result that Word
//! last worked out, and its end. The result is ordinary text, so most fields need nothing here.

use std::rc::Rc;

use crate::symbols;
use crate::xml::Element;

/// These only mark a place or set a value, and show nothing.
const INVISIBLE: [&str; 8] = ["XE", "TC", "TA", "RD", "SET", "ASK", "ADVANCE", "PRIVATE"];

/// The fields that have begun and not ended, outermost first.
#[derive(Default)]
pub struct Fields(Vec<Field>);

#[derive(Default)]
struct Field {
    instruction: String,
    is_past_instruction: bool,
    /// Whether it stands in the instruction of another field, so that its result is not shown.
    is_argument: bool,
    has_result: bool,
    link: Option<Rc<str>>,
    /// What a checkbox or a drop-down list shows.
    choice: Option<String>,
}

impl Fields {
    /// Takes a mark or a piece of an instruction, and returns the text to show in its place.
    pub fn advance(&mut self, element: &Element) -> String {
        let link = self.link();
        let is_argument = self.is_in_instruction();
        match (element.attribute("fldCharType"), self.0.last_mut()) {
            (Some("begin"), _) => {
                self.0.push(Field {
                    choice: choice(element.child("ffData")),
                    link,
                    is_argument,
                    ..Field::default()
                });
            }
            (Some("separate"), Some(field)) => {
                field.is_past_instruction = true;
                field.link = url(&field.instruction).map(Rc::from).or(link);
            }
            (Some("end"), _) => return self.end().unwrap_or_default(),
            (None, Some(field)) => field.instruction += &element.text,
            _ => {}
        }
        String::new()
    }

    fn end(&mut self) -> Option<String> {
        let field = self.0.pop()?;
        match self.0.last_mut() {
            Some(outer) if !outer.is_past_instruction => {
                outer.instruction += &field.instruction;
                return None;
            }
            Some(outer) => outer.has_result = true,
            None => {}
        }
        (!field.has_result)
            .then(|| field.choice.unwrap_or_else(|| without_result(&field.instruction)))
    }

    pub fn is_in_instruction(&self) -> bool {
        self.0.last().is_some_and(|field| field.is_argument || !field.is_past_instruction)
    }

    /// Whether the current text belongs to a field that only feeds another, as in `IF`.
    pub fn is_in_nested_argument(&self) -> bool {
        self.0.last().is_some_and(|field| field.is_argument)
    }

    pub fn note_result(&mut self) {
        if let Some(field) = self.0.last_mut() {
            field.has_result = true;
        }
    }

    /// Where the current text leads, if it is the result of a hyperlink.
    pub fn link(&self) -> Option<Rc<str>> {
        self.0.last()?.link.clone()
    }
}

fn choice(form: &Element) -> Option<String> {
    if form.has("checkBox") {
        let state =
            form.child("checkBox").switch("checked").or(form.child("checkBox").switch("default"));
        return Some(symbols::checkbox(state == Some(true)).to_owned());
    }
    let list = form.child("ddList");
    let index = list.child("result").number("val").or(list.child("default").number("val"));
    Some(list.children_named("listEntry").nth(index.unwrap_or(0))?.attribute("val")?.to_owned())
}

/// What stands for a field that Word has not worked out yet.
pub fn without_result(instruction: &str) -> String {
    match instruction.split_whitespace().next() {
        Some(name) if !INVISIBLE.contains(&name) => format!("[field: {}]", instruction.trim()),
        _ => String::new(),
    }
}

/// Reads `HYPERLINK "url" \l "anchor"`. A link within the document has no URL.
pub fn url(instruction: &str) -> Option<String> {
    let arguments = instruction.trim().strip_prefix("HYPERLINK")?.trim_start();
    let url = match arguments.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next()?,
        None => arguments.split_whitespace().next().filter(|word| !word.starts_with('\\'))?,
    };
    let anchor = arguments.split_once(" \\l ").and_then(|(_, rest)| rest.split('"').nth(1));
    (!url.is_empty()).then(|| with_anchor(url, anchor))
}

pub fn with_anchor(url: &str, anchor: Option<&str>) -> String {
    anchor.map_or_else(|| url.to_owned(), |anchor| format!("{url}#{anchor}"))
}
