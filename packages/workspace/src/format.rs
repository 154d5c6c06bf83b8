//! Recognises a file that is not text by its content, and names the tool that reads it.

use std::io::Read;

use harness_sdk::Result;
use harness_sdk::files::{self, Reader};
use image::ImageFormat;
use memchr::memmem;

/// A ZIP archive ends with a record of 22 bytes and a comment of up to 64 KiB.
const ZIP_TAIL_BYTES: u64 = 22 + (64 << 10);
const ZIP_DIRECTORY_BYTES: u64 = 1 << 20;
/// The main part of each kind of Office file, with or without macros, and of its templates.
const OFFICE_PARTS: [(&str, &str); 3] = [
    ("word/document", "a Word document"),
    ("xl/workbook.xml", "an Excel workbook"),
    ("ppt/presentation.xml", "a PowerPoint presentation"),
];

pub fn is_pdf(start: &[u8]) -> bool {
    start.starts_with(b"%PDF-")
}

/// Returns sentences on what the file is and how to read it, if its format is a known one. `start`
/// is at least its first KiB.
pub fn advice(path: &str, start: &[u8]) -> Option<String> {
    let in_package = |what: &str, tool: &str, package: &str| {
        format!(
            "It is {what}. To read it, use {tool}. If that tool is missing, the user can run `harness install {package}`."
        )
    };
    let unsupported = |what: &str| {
        format!(
            "It is {what}. No tool reads that: it must first be saved as PDF, or as a plain .docx, .xlsx or .pptx file."
        )
    };
    Some(match image::guess_format(start) {
        Ok(format) if format.reading_enabled() => {
            "It is a picture. To see it, use read_image.".to_owned()
        }
        Ok(ImageFormat::Tiff) => in_package("a TIFF picture", "ocr", "ocr"),
        // The signature has only two letters, so the reserved bytes after it are checked too.
        Ok(ImageFormat::Bmp) if start.get(6..10) == Some(&[0; 4]) => {
            in_package("a BMP picture", "ocr", "ocr")
        }
        _ if start.starts_with(b"\xD0\xCF\x11\xE0") => {
            unsupported("in an old Office format, or protected by a password")
        }
        _ if start.starts_with(b"PK\x03\x04") => match zip_directory(path) {
            Err(_) => {
                "It is a ZIP archive or an Office file that is damaged or cut short.".to_owned()
            }
            Ok(_) if has(start, 100, "mimetypeapplication/vnd.oasis.opendocument") => {
                unsupported("an OpenDocument file")
            }
            Ok(directory) => match office_kind(&directory) {
                Some(kind) => in_package(kind, "read_office", "office"),
                None => "It is a ZIP archive. Unpack it with a command.".to_owned(),
            },
        },
        // Readers allow other bytes before the header of a PDF.
        _ if has(start, 1024, "%PDF-") => "It is a PDF. To read it, use read_pdf.".to_owned(),
        _ => return None,
    })
}

fn has(start: &[u8], within: usize, signature: &str) -> bool {
    memmem::find(&start[..start.len().min(within)], signature.as_bytes()).is_some()
}

/// Returns the start of the archive's central directory, which lists its files.
fn zip_directory(path: &str) -> Result<Vec<u8>> {
    let read = |offset: u64, length: u64| -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        Reader::new(path, offset).take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let tail = read(files::stat(path)?.size.saturating_sub(ZIP_TAIL_BYTES), ZIP_TAIL_BYTES)?;
    let offset = memmem::rfind(&tail, b"PK\x05\x06")
        .and_then(|record| tail.get(record + 16..)?.first_chunk().copied())
        .ok_or("The archive has no end.")?;
    match u32::from_le_bytes(offset) {
        // ZIP64 keeps the offset elsewhere. The directory ends in the tail all the same.
        u32::MAX => Ok(tail),
        offset => read(offset.into(), ZIP_DIRECTORY_BYTES),
    }
}

fn office_kind(directory: &[u8]) -> Option<&'static str> {
    const NAME_OFFSET: usize = 46;
    memmem::find_iter(directory, b"PK\x01\x02").find_map(|entry| {
        let name = directory.get(entry + NAME_OFFSET..)?;
        // Some programs write backslashes, and the names of parts ignore case.
        let usual = |&byte: &u8| if byte == b'\\' { b'/' } else { byte.to_ascii_lowercase() };
        let is_named = |part: &str| name.iter().take(part.len()).map(usual).eq(part.bytes());
        let (_, kind) = OFFICE_PARTS.iter().find(|(part, _)| is_named(part))?;
        Some(*kind)
    })
}
