//! The ZIP archive of an Office file: its parts, their relationships, and the limits on one call.
//!
//! A part that cannot be read is no error. It reads as far as it goes, and leaves a remark.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::rc::Rc;

use percent_encoding::percent_decode_str;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::xml::{self, Element, Fault, Stream};

pub const MAX_TEXT_BYTES: usize = 16 << 20;
/// A part counts each time that it is read.
const MAX_UNPACKED_MIB: u64 = 512;
/// Opening a part takes time however small it is.
const LEAST_PART_BYTES: u64 = 4096;
const MAX_REMARKS: usize = 50;
const PARTIAL: &str = "Partial: ";

pub struct Container {
    archive: ZipArchive<Cursor<Rc<[u8]>>>,
    /// The index of each entry, by its normalised name.
    entries: HashMap<String, usize>,
    unpacked_bytes_left: Cell<u64>,
    text_bytes_left: Cell<usize>,
    remarks: RefCell<Vec<String>>,
    /// The path of each image that was saved, by its part's name.
    pub saved_images: RefCell<HashMap<String, String>>,
}

/// A file in the archive, which may be missing.
pub struct Part<'a> {
    pub container: &'a Container,
    pub name: String,
    /// The targets of its relationships, by id.
    targets: HashMap<String, String>,
    /// The ids of its relationships, by the last word of their type.
    ids: HashMap<String, Vec<String>>,
}

impl Container {
    /// Gives the bytes back if they are no ZIP archive.
    pub fn open(bytes: Vec<u8>) -> Result<Self, Rc<[u8]>> {
        let bytes = Rc::<[u8]>::from(bytes);
        // An old binary file can hold an archive, such as its theme, which must not be taken for it.
        let archive = bytes.starts_with(b"PK").then(|| ZipArchive::new(Cursor::new(bytes.clone())));
        let archive = archive.and_then(Result::ok).ok_or(bytes)?;
        let names = archive.file_names().enumerate();
        let entries =
            names.filter_map(|(index, name)| Some((normalise(&name.ok()?), index))).collect();
        Ok(Self {
            archive,
            entries,
            unpacked_bytes_left: Cell::new(MAX_UNPACKED_MIB << 20),
            text_bytes_left: Cell::new(MAX_TEXT_BYTES),
            remarks: RefCell::default(),
            saved_images: RefCell::default(),
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// The empty name stands for the archive itself, which has relationships too.
    pub fn part(&self, name: &str) -> Part<'_> {
        let mut part = Part {
            container: self,
            name: name.into(),
            targets: HashMap::new(),
            ids: HashMap::new(),
        };
        let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
        let list = normalise(&format!("{folder}/_rels/{file}.rels"));
        if self.has(&list) {
            for relationship in self.parse(&list, "a list of related parts", None).children {
                let [id, kind, target] = ["Id", "Type", "Target"]
                    .map(|name| relationship.attribute(name).unwrap_or_default());
                let kind = kind.rsplit('/').next().unwrap_or_default();
                part.ids.entry(kind.into()).or_default().push(id.into());
                part.targets.insert(id.into(), target.into());
            }
        }
        part
    }

    /// Notes something for the model, once. It must hold nothing that the document wrote.
    pub fn remark(&self, remark: &str) {
        let mut remarks = self.remarks.borrow_mut();
        let remark = if remarks.len() < MAX_REMARKS {
            remark
        } else {
            "Partial: there are more remarks than can be listed."
        };
        if !remarks.iter().any(|earlier| earlier == remark) {
            remarks.push(remark.into());
        }
    }

    /// Notes that content is lost.
    pub fn remark_partial(&self, reason: &str) {
        self.remark(&format!("{PARTIAL}{reason}."));
    }

    pub fn is_partial(&self) -> bool {
        self.remarks.borrow().iter().any(|remark| remark.starts_with(PARTIAL))
    }

    /// Each on a line.
    pub fn remarks(&self) -> String {
        self.remarks.borrow().iter().flat_map(|remark| [remark, "\n"]).collect()
    }

    /// Counts text against the call's limit, and returns as much of it as fits. A file can refer
    /// to one long text any number of times, so each use must be counted.
    pub fn admit<'t>(&self, text: &'t str) -> &'t str {
        let left = self.text_bytes_left.get();
        if text.len() > left {
            self.stop_text();
            return &text[..text.floor_char_boundary(left)];
        }
        self.text_bytes_left.set(left - text.len());
        text
    }

    pub fn stop_text(&self) {
        self.text_bytes_left.set(0);
        let limit = MAX_TEXT_BYTES >> 20;
        self.remark_partial(&format!("the text passes {limit} MiB, and the rest is left out"));
    }

    /// Whether the call can read nothing more.
    pub fn is_exhausted(&self) -> bool {
        self.text_bytes_left.get() == 0 || self.unpacked_bytes_left.get() == 0
    }

    /// Hands an entry's content to `read`. The error completes a sentence about the entry.
    fn unpack<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut dyn Read) -> T,
    ) -> Result<T, &'static str> {
        let mut archive = self.archive.clone();
        let index = *self.entries.get(name).ok_or("is missing")?;
        let entry = archive.by_index(index).map_err(|error| match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => "is encrypted",
            _ => "is damaged, or compressed in an unknown way",
        })?;
        let mut limited = entry.take(self.unpacked_bytes_left.get());
        let result = read(&mut limited);
        self.unpacked_bytes_left.set(limited.limit().saturating_sub(LEAST_PART_BYTES));
        if self.unpacked_bytes_left.get() == 0 {
            self.remark_partial(&format!("the file unpacks to more than {MAX_UNPACKED_MIB} MiB"));
        }
        Ok(result)
    }

    fn parse(&self, name: &str, what: &str, stream: Option<Stream>) -> Element {
        let (root, fault) = match self.unpack(name, |entry| parse_entry(entry, stream)) {
            Ok(parsed) => parsed,
            Err(reason) => {
                self.remark_partial(&format!("{what} {reason}"));
                return Element::default();
            }
        };
        let reason = match fault {
            None => return root,
            Some(_) if self.unpacked_bytes_left.get() == 0 => "passes that limit",
            Some(Fault::Damaged) => "is damaged",
            Some(Fault::TooDeep) => "is nested too deeply",
            Some(Fault::TooLarge) => "is too large when unpacked",
            Some(Fault::CustomEntity) => "uses an XML entity of its own",
        };
        self.remark_partial(&format!("{what} {reason}, and was read only up to there"));
        root
    }
}

impl<'a> Part<'a> {
    /// Where a relationship leads, as the file has it. That of a hyperlink is its URL.
    pub fn target(&self, id: Option<&str>) -> Option<&str> {
        self.targets.get(id?).map(String::as_str)
    }

    /// The part that a relationship leads to. With an unknown id, that part is missing.
    pub fn related(&self, id: Option<&str>) -> Part<'a> {
        let name = match self.target(id) {
            Some(target) if target.starts_with(['/', '\\']) => normalise(target),
            Some(target) => normalise(&format!("{}/../{target}", self.name)),
            None => "?".to_owned(),
        };
        self.container.part(&name)
    }

    pub fn all_of_kind(&self, kind: &str) -> impl Iterator<Item = Part<'a>> {
        self.ids.get(kind).into_iter().flatten().map(|id| self.related(Some(id)))
    }

    pub fn first_of_kind(&self, kind: &str) -> Option<Part<'a>> {
        self.all_of_kind(kind).next()
    }

    /// Parses the related part of a kind that a file need not have.
    pub fn xml_of_kind(&self, kind: &str, what: &str) -> Element {
        self.first_of_kind(kind).map(|part| part.xml(what)).unwrap_or_default()
    }

    /// Parses the part. `what` names it in a remark, as in "slide 3".
    pub fn xml(&self, what: &str) -> Element {
        self.container.parse(&self.name, what, None)
    }

    pub fn stream_xml(&self, what: &str, stream: Stream) -> Element {
        self.container.parse(&self.name, what, Some(stream))
    }

    /// The error completes a sentence about the part.
    pub fn bytes(&self, max_bytes: u64) -> Result<Vec<u8>, &'static str> {
        let mut bytes = Vec::new();
        let read = |entry: &mut dyn Read| entry.take(max_bytes + 1).read_to_end(&mut bytes);
        let length = self.container.unpack(&self.name, read)?.map_err(|_| "is damaged")?;
        if length as u64 > max_bytes || self.container.unpacked_bytes_left.get() == 0 {
            return Err("is too large");
        }
        Ok(bytes)
    }
}

/// A part is in UTF-8, or seldom in UTF-16.
fn parse_entry(entry: &mut dyn Read, stream: Option<Stream>) -> (Element, Option<Fault>) {
    const MAX_UTF16_BYTES: u64 = 128 << 20;
    let mut source = BufReader::with_capacity(32 << 10, entry);
    let decode = match source.fill_buf() {
        Ok([0xFF, 0xFE, ..]) => u16::from_le_bytes,
        Ok([0xFE, 0xFF, ..]) => u16::from_be_bytes,
        _ => return xml::parse(source, stream),
    };
    let mut bytes = Vec::new();
    let damage = source.take(MAX_UTF16_BYTES).read_to_end(&mut bytes).err().map(|_| Fault::Damaged);
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(decode).collect();
    let (root, fault) = xml::parse(String::from_utf16_lossy(&units).as_bytes(), stream);
    (root, fault.or(damage))
}

/// Names of parts are URL paths that ignore case. Some writers use backslashes in them.
fn normalise(name: &str) -> String {
    let name = percent_decode_str(name).decode_utf8_lossy().to_ascii_lowercase();
    let mut segments = Vec::new();
    for segment in name.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    segments.join("/")
}
