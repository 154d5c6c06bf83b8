//! Finds the page that a link or an entry of the outline leads to.

use std::collections::HashMap;

use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::object::{Array, Dict, Object, ObjectIdentifier, String as PdfString};

use crate::document;

pub struct Destinations<'a> {
    page_numbers: HashMap<ObjectIdentifier, usize>,
    catalog: Dict<'a>,
}

impl<'a> Destinations<'a> {
    pub fn new(pdf: &'a Pdf) -> Self {
        let numbered = pdf.pages().iter().zip(1..);
        let page_numbers = numbered.filter_map(|(page, at)| Some((page.raw().obj_id()?, at)));
        Self {
            page_numbers: page_numbers.collect(),
            catalog: document::catalog(pdf).unwrap_or_default(),
        }
    }

    pub fn page_of(&self, entry: &Dict<'a>) -> Option<usize> {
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
