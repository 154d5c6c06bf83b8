//! The document's outline, with the page that each entry leads to.

use std::collections::{HashMap, HashSet};

use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::object::{Array, Dict, Object, ObjectIdentifier, String as PdfString};

use crate::{document, strings};

const MAX_INDENT: usize = 8;

/// One line an entry, indented by its depth.
pub fn lines(pdf: &Pdf) -> Vec<String> {
    let Some(catalog) = document::catalog(pdf) else { return Vec::new() };
    let first = catalog.get::<Dict>("Outlines").and_then(|root| root.get_ref("First"));
    let Some(first) = first else { return Vec::new() };
    let targets = Targets::new(pdf, &catalog);
    let (mut lines, mut seen, mut waiting) = (Vec::new(), HashSet::new(), vec![(first, 0)]);
    while let Some((reference, depth)) = waiting.pop() {
        // The links may form a ring.
        let entry = pdf.xref().get::<Dict>(reference.into()).filter(|_| seen.insert(reference));
        let Some(entry) = entry else { continue };
        waiting.extend(entry.get_ref("Next").map(|next| (next, depth)));
        waiting.extend(entry.get_ref("First").map(|child| (child, depth + 1)));
        if let Some(title) = entry.get::<PdfString>("Title") {
            let page = targets.page_of(&entry).map(|page| format!(" ({page})")).unwrap_or_default();
            let indent = "  ".repeat(MAX_INDENT.min(depth));
            lines.push(format!("{indent}{}{page}", strings::one_line(title.as_bytes())));
        }
    }
    lines
}

struct Targets<'a> {
    page_numbers: HashMap<ObjectIdentifier, usize>,
    catalog: Dict<'a>,
}

impl<'a> Targets<'a> {
    fn new(pdf: &Pdf, catalog: &Dict<'a>) -> Self {
        let numbered = pdf.pages().iter().zip(1..);
        let page_numbers = numbered.filter_map(|(page, at)| Some((page.raw().obj_id()?, at)));
        Self { page_numbers: page_numbers.collect(), catalog: catalog.clone() }
    }

    fn page_of(&self, entry: &Dict<'a>) -> Option<usize> {
        let target = match entry.get("Dest").or_else(|| entry.get::<Dict>("A")?.get("D"))? {
            Object::Name(name) => self.catalog.get::<Dict>("Dests")?.get(name)?,
            Object::String(name) => {
                look_up(self.catalog.get::<Dict>("Names")?.get("Dests")?, name.as_bytes())?
            }
            direct => direct,
        };
        let place = match target {
            Object::Dict(wrapper) => wrapper.get::<Array>("D")?,
            other => other.into_array()?,
        };
        self.page_numbers.get(&place.raw_iter().next()?.as_obj_ref()?.into()).copied()
    }
}

/// Finds `name` in a name tree.
fn look_up<'a>(mut node: Dict<'a>, name: &[u8]) -> Option<Object<'a>> {
    const MAX_DEPTH: usize = 16;
    let may_hold = |kid: &Dict| {
        let last = kid.get::<Array>("Limits").and_then(|ends| ends.iter::<PdfString>().nth(1));
        last.is_none_or(|last| name <= last.as_bytes())
    };
    for _ in 0..MAX_DEPTH {
        let Some(kids) = node.get::<Array>("Kids") else { break };
        node = kids.iter::<Dict>().find(may_hold)?;
    }
    let mut pairs = node.get::<Array>("Names")?.flex_iter();
    loop {
        let (key, value) = (pairs.next::<PdfString>()?, pairs.next::<Object>()?);
        if key.as_bytes() == name {
            return Some(value);
        }
    }
}
