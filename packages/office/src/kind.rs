//! Tells from a file's content what it is. Each error goes after the file's name.

use crate::container::{Container, Part};
use crate::xml::Element;

const NOT_OFFICE: &str = "is no Word, Excel or PowerPoint file";
const SAVE_AGAIN: &str = "Ask for a copy that is saved as .docx, .xlsx or .pptx, or convert it, \
    as with `soffice --headless --convert-to docx`.";
/// Office used this container until 2003, and still wraps encrypted files in it.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Document,
    Workbook,
    Presentation,
}

/// Finds the part that the others hang from, and parses it.
pub fn main_part(container: &Container) -> Result<(Kind, Part<'_>, Element), String> {
    let usual = ["word/document.xml", "xl/workbook.xml", "ppt/presentation.xml"];
    let named = container.part("").first_of_kind("officeDocument");
    let found = || usual.into_iter().find(|name| container.has(name)).map(|it| container.part(it));
    let Some(part) = named.or_else(found) else {
        return Err(if container.has("mimetype") && container.has("content.xml") {
            format!("is an OpenDocument file, which this tool cannot read. {SAVE_AGAIN}")
        } else {
            format!("{NOT_OFFICE}: it is a ZIP archive of another kind.")
        });
    };
    if part.name.ends_with(".bin") {
        return Err(format!(
            "is a binary workbook (.xlsb), which this tool cannot read. {SAVE_AGAIN}"
        ));
    }
    let root = part.xml("the main part");
    let kind = match root.name.as_str() {
        "document" => Kind::Document,
        "workbook" => Kind::Workbook,
        "presentation" => Kind::Presentation,
        _ if container.is_partial() => {
            return Err(format!("cannot be read. {}", container.remarks().trim_end()));
        }
        _ => return Err(format!("{NOT_OFFICE}: it is an Office file of another kind.")),
    };
    Ok((kind, part, root))
}

/// Says what a file seems to be that does not open as a ZIP archive, and what to do about it.
pub fn explain_no_zip(path: &str, bytes: &[u8]) -> String {
    let has_stream = |name: &str| {
        let name: Vec<_> = name.encode_utf16().flat_map(u16::to_le_bytes).collect();
        // A compound file's directory has entries of 128 bytes, each of which starts with its name.
        bytes.chunks(128).any(|entry| entry.starts_with(&name))
    };
    let seems = |what: &str| format!("{NOT_OFFICE}: it seems to be {what}.");
    match bytes {
        _ if path.rsplit('/').next().is_some_and(|name| name.starts_with("~$")) => {
            "is the lock file that Office keeps beside an open document. \
             Read the document itself, whose name does not start with ~$."
                .into()
        }
        _ if bytes.starts_with(COMPOUND_FILE) && has_stream("EncryptedPackage") => {
            "is encrypted. Ask for a copy that is saved with no password.".into()
        }
        _ if bytes.starts_with(COMPOUND_FILE) => format!(
            "is in an old binary format (.doc, .xls or .ppt), which this tool cannot read. {SAVE_AGAIN}"
        ),
        [] => "is empty.".into(),
        [b'P', b'K', ..] => {
            "is damaged or cut short: its ZIP directory cannot be read. Ask for a new copy.".into()
        }
        [b'%', b'P', b'D', b'F', ..] => seems("a PDF. Use read_pdf"),
        [0xFF, 0xFE, ..] => seems("text. Use read_file"),
        _ if bytes.iter().take(1024).any(|byte| *byte == 0) => seems("binary data of another kind"),
        _ => seems("text, such as CSV, HTML or RTF. Use read_file"),
    }
}
