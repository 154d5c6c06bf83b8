//! Writes small Office files, from pieces of their XML.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub const DOCUMENT: &str = "word/document.xml";
pub const WORKBOOK: &str = "xl/workbook.xml";
pub const PRESENTATION: &str = "ppt/presentation.xml";
const TRANSITIONAL: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const STRICT: &str = "http://purl.oclc.org/ooxml/officeDocument/relationships";

#[derive(Default)]
pub struct Archive {
    pub parts: BTreeMap<String, Vec<u8>>,
    pub is_strict: bool,
    /// The kind and the target of each part's relationships. A target is also its own id.
    relationships: BTreeMap<String, Vec<(String, String)>>,
}

impl Archive {
    pub fn of(main_part: &str, xml: &str) -> Self {
        Self::default().with("", "officeDocument", main_part, xml)
    }

    pub fn document(body: &str) -> Self {
        Self::of(DOCUMENT, &format!("<w:document><w:body>{body}</w:body></w:document>"))
    }

    /// Each sheet has its attributes in the workbook, and its content. They are `xl/1.xml` and so on.
    pub fn workbook(settings: &str, sheets: &[(&str, &str)]) -> Self {
        let mut archive = Self::default();
        let mut list = String::new();
        for ((attributes, content), number) in sheets.iter().zip(1..) {
            let name = format!("xl/{number}.xml");
            list += &format!("<sheet {attributes} sheetId='{number}' r:id='/{name}'/>");
            archive = archive.with(
                WORKBOOK,
                "worksheet",
                &name,
                format!("<worksheet>{content}</worksheet>"),
            );
        }
        archive.with(
            "",
            "officeDocument",
            WORKBOOK,
            format!("<workbook>{settings}<sheets>{list}</sheets></workbook>"),
        )
    }

    /// Names its slides, which are then added with [`with`](Self::with).
    pub fn presentation(slides: &[&str]) -> Self {
        let list =
            String::from_iter(slides.iter().map(|it| format!("<p:sldId id='256' r:id='/{it}'/>")));
        Self::of(
            PRESENTATION,
            &format!("<p:presentation><p:sldIdLst>{list}</p:sldIdLst></p:presentation>"),
        )
    }

    /// Adds a part, which its owner knows by the id `/NAME`.
    pub fn with(mut self, owner: &str, kind: &str, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.parts.insert(name.into(), content.as_ref().into());
        self.relate(owner, kind, &format!("/{name}"))
    }

    pub fn relate(mut self, owner: &str, kind: &str, target: &str) -> Self {
        self.relationships.entry(owner.into()).or_default().push((kind.into(), target.into()));
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        let namespace = if self.is_strict { STRICT } else { TRANSITIONAL };
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
        for (owner, relationships) in &self.relationships {
            let (folder, file) = owner.split_at(owner.rfind('/').map_or(0, |slash| slash + 1));
            zip.start_file(format!("{folder}_rels/{file}.rels"), options).unwrap();
            let list = String::from_iter(relationships.iter().map(|(kind, target)| {
                format!("<Relationship Id='{target}' Type='{namespace}/{kind}' Target='{target}'/>")
            }));
            write!(zip, "<Relationships>{list}</Relationships>").unwrap();
        }
        for (name, content) in &self.parts {
            zip.start_file(name, options).unwrap();
            zip.write_all(content).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }
}

/// A run of text in Word.
pub fn run(text: &str) -> String {
    format!("<w:r><w:t>{text}</w:t></w:r>")
}

pub fn paragraph(text: &str) -> String {
    format!("<w:p>{}</w:p>", run(text))
}
