//! XML as a tree of bounded size, which keeps what came before a fault.
//!
//! Names lose their namespace. The strict and the transitional form of Office's formats differ in
//! little else, so both are read alike.

use std::io::BufRead;
use std::str::FromStr;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

const MAX_DEPTH: usize = 200;
/// The longest tag, or run of text.
const MAX_EVENT_BYTES: u64 = 16 << 20;
const MAX_TREE_BYTES: usize = 512 << 20;
/// About what an element or an attribute takes in memory, apart from its text.
const NODE_BYTES: usize = 80;
/// The extensions whose content is read in place of their fallback, by their usual prefixes.
const KNOWN_EXTENSIONS: [&str; 7] = ["wps", "wpg", "wpc", "wp14", "w14", "a14", "cx"];

#[derive(Default)]
pub struct Element {
    pub name: String,
    /// The text that stands directly in it.
    pub text: String,
    pub children: Vec<Element>,
    attributes: Vec<Attribute>,
}

struct Attribute {
    name: String,
    has_prefix: bool,
    value: String,
}

/// What a missing element reads as: it has no name, text, attributes or children.
static ABSENT: Element = Element {
    name: String::new(),
    text: String::new(),
    children: Vec::new(),
    attributes: Vec::new(),
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Damaged,
    TooDeep,
    TooLarge,
    CustomEntity,
}

/// Takes the children of the element named `parent` one by one, so that the tree need not hold them.
pub struct Stream<'a> {
    pub parent: &'a str,
    pub take: &'a mut dyn FnMut(Element),
}

impl Element {
    pub fn exists(&self) -> bool {
        !self.name.is_empty()
    }

    /// The first child of that name, or else an element that does not [exist](Self::exists).
    pub fn child(&self, name: &str) -> &Self {
        self.children.iter().find(|child| child.name == name).unwrap_or(&ABSENT)
    }

    pub fn has(&self, name: &str) -> bool {
        self.child(name).exists()
    }

    pub fn children_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// All elements beneath this one, in document order.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending: Vec<_> = self.children.iter().rev().collect();
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.children.iter().rev());
            Some(next)
        })
    }

    pub fn descendants_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.descendants().filter(move |element| element.name == name)
    }

    /// Like [`child`](Self::child), at any depth.
    pub fn descendant(&self, name: &str) -> &Self {
        self.descendants().find(|element| element.name == name).unwrap_or(&ABSENT)
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|it| it.name == name).map(|it| it.value.as_str())
    }

    /// The id of a relationship, such as `r:id`, which can stand beside a plain `id`.
    pub fn reference(&self, name: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|it| it.has_prefix && it.name == name);
        found.map(|it| it.value.as_str()).filter(|id| !id.is_empty())
    }

    pub fn number<T: FromStr>(&self, attribute: &str) -> Option<T> {
        self.attribute(attribute)?.trim().parse().ok()
    }

    pub fn flag(&self, attribute: &str) -> Option<bool> {
        self.attribute(attribute).map(|value| matches!(value, "1" | "true" | "on"))
    }

    pub fn is(&self, attribute: &str) -> bool {
        self.flag(attribute) == Some(true)
    }

    /// Reads a property that is written as `<child val="…"/>`.
    pub fn value(&self, child: &str) -> Option<&str> {
        self.child(child).attribute("val")
    }

    /// Reads a property that is on if its element is there, unless `val` turns it off.
    pub fn switch(&self, child: &str) -> Option<bool> {
        let child = self.child(child);
        child.exists().then(|| child.flag("val").unwrap_or(true))
    }

    /// Adds a child. Of content that is written in several ways, only one is kept.
    fn adopt(&mut self, mut child: Self) {
        if child.name != "AlternateContent" {
            return self.children.push(child);
        }
        let is_readable = |way: &Self| {
            let requires = way.attribute("Requires").unwrap_or_default();
            way.name == "Fallback" || KNOWN_EXTENSIONS.iter().any(|it| requires.starts_with(it))
        };
        let chosen = child.children.iter().position(is_readable).unwrap_or(0);
        if let Some(way) = child.children.get_mut(chosen) {
            self.children.append(&mut way.children);
        }
    }
}

/// Returns the root, with all that could be read of it.
pub fn parse(source: impl BufRead, stream: Option<Stream>) -> (Element, Option<Fault>) {
    let mut builder = Builder { open: Vec::new(), root: None, bytes: 0, stream };
    let fault = builder.read(source).err();
    // An unfinished row could hold a number that is cut short, so the stream gets no more.
    builder.stream = None;
    while !builder.open.is_empty() {
        builder.close();
    }
    (builder.root.unwrap_or_default(), fault)
}

struct Builder<'a> {
    /// Each with the size that the tree had before it.
    open: Vec<(Element, usize)>,
    root: Option<Element>,
    bytes: usize,
    stream: Option<Stream<'a>>,
}

impl Builder<'_> {
    fn read(&mut self, source: impl BufRead) -> Result<(), Fault> {
        let mut reader = Reader::from_reader(source.take(MAX_EVENT_BYTES));
        reader.config_mut().expand_empty_elements = true;
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            reader.get_mut().set_limit(MAX_EVENT_BYTES);
            let event = reader.read_event_into(&mut buffer);
            if reader.get_ref().limit() == 0 || self.bytes > MAX_TREE_BYTES {
                return Err(Fault::TooLarge);
            }
            match event.map_err(|_| Fault::Damaged)? {
                Event::Start(tag) => self.open(&tag)?,
                Event::End(_) => self.close(),
                Event::Text(text) => self.add_text(&text.xml10_content()),
                Event::CData(text) => self.add_text(&text.xml10_content()),
                Event::GeneralRef(entity) => self.add_entity(&entity)?,
                Event::Eof if self.open.is_empty() && self.root.is_some() => return Ok(()),
                Event::Eof => return Err(Fault::Damaged),
                _ => {}
            }
        }
    }

    fn open(&mut self, tag: &BytesStart) -> Result<(), Fault> {
        if self.open.len() == MAX_DEPTH {
            return Err(Fault::TooDeep);
        } else if self.root.is_some() {
            return Err(Fault::Damaged);
        }
        let mut element = Element { name: tag.local_name().as_ref().into(), ..Element::default() };
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|_| Fault::Damaged)?;
            if attribute.key.as_namespace_binding().is_none() {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0);
                element.attributes.push(Attribute {
                    name: attribute.key.local_name().as_ref().into(),
                    has_prefix: attribute.key.prefix().is_some(),
                    value: value.map_err(|_| Fault::Damaged)?.into(),
                });
            }
        }
        let bytes = tag.len() + NODE_BYTES * (1 + element.attributes.len());
        self.open.push((element, self.bytes));
        self.bytes += bytes;
        Ok(())
    }

    fn close(&mut self) {
        let Some((element, bytes_before)) = self.open.pop() else { return };
        match (self.open.last_mut(), &mut self.stream) {
            (Some((parent, _)), Some(stream)) if parent.name == stream.parent => {
                (stream.take)(element);
                self.bytes = bytes_before;
            }
            (Some((parent, _)), _) => parent.adopt(element),
            (None, _) => self.root = Some(element),
        }
    }

    fn add_text(&mut self, text: &str) {
        if let Some((element, _)) = self.open.last_mut() {
            element.text += text;
            self.bytes += text.len();
        }
    }

    /// Only XML's own entities are expanded, so none can multiply the text or name a file.
    fn add_entity(&mut self, entity: &BytesRef) -> Result<(), Fault> {
        match entity.resolve_char_ref().map_err(|_| Fault::Damaged)? {
            Some(character) => self.add_text(character.encode_utf8(&mut [0; 4])),
            None => self.add_text(resolve_xml_entity(entity).ok_or(Fault::CustomEntity)?),
        }
        Ok(())
    }
}
