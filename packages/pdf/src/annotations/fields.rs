//! Reads what was entered in a form's fields.

use std::iter;

use hayro::hayro_syntax::object::{Array, Dict, Name, Object, String as PdfString};
use hayro::kurbo::Rect;

use super::Annotation;
use crate::{inflate, strings};

const BLANK: &str = "___";
const MAX_ANCESTORS: usize = 32;
const MAX_VALUE_BYTES: usize = 1 << 20;
// The flags of a field.
const RADIO: u32 = 1 << 15;
const PUSH_BUTTON: u32 = 1 << 16;

pub struct Field {
    pub area: Rect,
    /// What the form calls it, which may be nothing.
    pub name: String,
    pub value: String,
    pub is_box: bool,
}

/// Returns `None` if the annotation is no field, or if only its appearance says what it holds.
pub fn read(annotation: &Annotation, has_appearance: bool) -> Option<Field> {
    let area = annotation.area;
    if &*annotation.kind == b"FreeText" {
        let value = annotation.comment()?;
        return Some(Field { area, name: String::new(), value, is_box: false });
    } else if &*annotation.kind != b"Widget" {
        return None;
    }
    let widget = &annotation.dict;
    let flags = inherited(widget, "Ff").and_then(Object::into_i32).unwrap_or(0).cast_unsigned();
    let kind = inherited(widget, "FT")?.into_name()?;
    let value = inherited(widget, "V");
    let (value, is_box) = match &*kind {
        b"Btn" if flags & PUSH_BUTTON != 0 => return None,
        b"Btn" => tick(widget, value.map(|it| text(widget, it)), flags & RADIO != 0),
        b"Sig" if value.is_some() && has_appearance => return None,
        _ => match value.map(|value| text(widget, value)).filter(|text| !text.is_empty()) {
            Some(text) => (text, false),
            None if has_appearance => return None,
            None => (BLANK.to_owned(), false),
        },
    };
    let name = ["TU", "T"].iter().find_map(|key| inherited(widget, key)?.into_string());
    let name = name.map(|name| strings::one_line(name.as_bytes())).unwrap_or_default();
    Some(Field { area, name, value, is_box })
}

fn inherited<'a>(widget: &Dict<'a>, key: &str) -> Option<Object<'a>> {
    let ancestors = iter::successors(Some(widget.clone()), |field| field.get("Parent"));
    ancestors.take(MAX_ANCESTORS).find_map(|field| field.get(key))
}

/// Returns the text of a check box or a radio button, and whether that is a box.
fn tick(widget: &Dict, value: Option<String>, is_radio: bool) -> (String, bool) {
    let shown = widget.get::<Name>("AS").map(|state| &*state != b"Off");
    let states = widget.get::<Dict>("AP").and_then(|looks| looks.get::<Dict>("N"));
    let is_own =
        |value: &str| states.iter().flat_map(Dict::keys).any(|it| strings::one_line(&it) == value);
    // A program that fills a form may set the value and leave the appearance.
    let is_ticked = match value.as_deref() {
        None | Some("") => shown == Some(true),
        Some("Off") => false,
        Some(value) if is_own(value) => true,
        // Nothing says which of the buttons this is, so the choice is given by its name.
        Some(value) if is_radio && states.is_none() && shown.is_none() => {
            return (value.into(), false);
        }
        Some(_) if is_radio || states.is_some() && widget.contains_key("Parent") => {
            states.is_none() && shown == Some(true)
        }
        Some(value) => {
            let says = |words: [&str; 4]| words.iter().any(|it| it.eq_ignore_ascii_case(value));
            says(["yes", "on", "true", "1"])
                || !says(["no", "off", "false", "0"]) && shown.unwrap_or(true)
        }
    };
    (box_text(is_ticked), true)
}

pub fn box_text(is_ticked: bool) -> String {
    if is_ticked { "x" } else { " " }.to_owned()
}

fn text(widget: &Dict, value: Object) -> String {
    match value {
        Object::String(text) => {
            strings::one_line(label_of(widget, &text).unwrap_or(text).as_bytes())
        }
        Object::Name(name) => strings::one_line(&name),
        Object::Number(number) => number.as_f64().to_string(),
        Object::Stream(stream) => match inflate::unpack(&stream, MAX_VALUE_BYTES) {
            Some(unpacked) => strings::one_line(&unpacked.bytes),
            None => "too long to read".to_owned(),
        },
        Object::Array(choices) => {
            let choices = choices.iter::<PdfString>().map(|it| text(widget, Object::String(it)));
            choices.collect::<Vec<_>>().join(", ")
        }
        Object::Dict(signature) => match signature.get::<PdfString>("Name") {
            Some(signer) => {
                format!("signed by {}, not verified", strings::one_line(signer.as_bytes()))
            }
            None => "signed, not verified".to_owned(),
        },
        Object::Null(_) | Object::Boolean(_) => String::new(),
    }
}

/// A list may store a code for each choice that it shows.
fn label_of<'a>(widget: &Dict<'a>, code: &PdfString) -> Option<PdfString<'a>> {
    let options = inherited(widget, "Opt")?.into_array()?;
    options.iter::<Object>().filter_map(Object::into_array).find_map(|pair: Array| {
        let mut pair = pair.iter::<PdfString>();
        pair.next().filter(|stored| stored.as_bytes() == code.as_bytes()).and(pair.next())
    })
}
