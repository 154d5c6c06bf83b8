//! `read_office`.

use harness_sdk::{Result, bail, files, tool, untrusted};

use crate::container::{Container, MAX_TEXT_BYTES};
use crate::excel::{Request, SheetChoice};
use crate::kind::{self, Kind};
use crate::{excel, powerpoint, word};

const MAX_FILE_MIB: u64 = 256;

/// Read a Word, Excel or PowerPoint file (.docx, .xlsx, .pptx) as Markdown. Its images are saved for read_image.
#[tool(read_only)]
pub fn read_office(
    path: String,
    /// Excel: one sheet's name or number
    #[schemars(with = "Option<String>", extend("type" = ["string", "integer"]))]
    sheet: Option<SheetChoice>,
    /// Excel: like "A1:F50", "B:D" or "200:300"
    range: Option<String>,
    /// Excel: add formulas and unrounded values
    formulas: Option<bool>,
) -> Result<String> {
    let request = Request::new(sheet, range.as_deref(), formulas.unwrap_or_default())?;
    if files::stat(&path)?.size > MAX_FILE_MIB << 20 {
        bail!("{path} is larger than the {MAX_FILE_MIB} MiB that an Office file may be.");
    }
    Ok(convert(&path, files::read(&path)?, &request).map_err(|why| format!("{path} {why}"))?)
}

/// The error goes after the file's name.
fn convert(path: &str, bytes: Vec<u8>, request: &Request) -> Result<String, String> {
    let container = Container::open(bytes).map_err(|bytes| kind::explain_no_zip(path, &bytes))?;
    let (kind, part, root) = kind::main_part(&container)?;
    if kind != Kind::Workbook && request.selects_cells() {
        container.remark("All of it was read: `sheet` and `range` are only for workbooks.");
    }
    let (summary, mut text) = match kind {
        Kind::Document => ("a Word document".to_owned(), word::convert(&part, &root)),
        Kind::Workbook => excel::convert(&part, &root, request)?,
        Kind::Presentation => powerpoint::convert(&part, &root),
    };
    // Markup is not counted while the text is gathered, so the whole can still be too long.
    if text.len() > 2 * MAX_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(2 * MAX_TEXT_BYTES));
        container.stop_text();
    }
    if text.is_empty() && container.is_partial() {
        return Err(format!("cannot be read. {}", container.remarks().trim_end()));
    } else if text.is_empty() {
        container.remark("It has no text.");
    }
    Ok(format!("{path}: {summary}\n{}{}", container.remarks(), untrusted(&text)))
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use zip::write::SimpleFileOptions;
    use zip::{CompressionMethod, ZipWriter};

    use super::*;

    /// Every relationship leads back to the one part, so that it is read in every role.
    fn file_of(xml: &[u8]) -> Vec<u8> {
        let kinds = "officeDocument styles numbering footnotes comments sharedStrings drawing \
            notesSlide slideLayout slideMaster";
        let relationship = |kind| format!("<Relationship Id='a' Type='/{kind}' Target='a.xml'/>");
        let relationships =
            format!("<r>{}</r>", String::from_iter(kinds.split(' ').map(relationship)));
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        let relationships = relationships.as_bytes();
        for (name, content) in
            [("_rels/.rels", relationships), ("_rels/a.xml.rels", relationships), ("a.xml", xml)]
        {
            zip.start_file(name, options).unwrap();
            zip.write_all(content).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    #[test]
    fn fuzz_files_are_read_or_explained() {
        let samples = [
            "<document><style styleId='s'><basedOn val='s'/></style><abstractNum abstractNumId='1'>\
             <lvl ilvl='1'><start val='9'/><numFmt val='upperRoman'/><lvlText val='%1.%2'/></lvl>\
             </abstractNum><num numId='1'><abstractNumId val='1'/></num>\
             <footnote id='1'><p><r><footnoteReference id='1'/></r></p></footnote>\
             <body><tbl><tr><tc><tcPr><gridSpan val='2'/></tcPr><p><pPr><pStyle val='s'/><numPr>\
             <ilvl val='1'/><numId val='1'/></numPr></pPr><r><t>é</t><sym font='Symbol' char='F061'/>\
             <footnoteReference id='1'/></r></p></tc></tr></tbl></body></document>",
            "<workbook><sheets><sheet name='é' r:id='a'/></sheets><cellXfs><xf numFmtId='22'/></cellXfs>\
             <cols><col min='1' max='2' hidden='1'/></cols><sheetData><row r='2'><c r='B2'><v>45000.5</v></c>\
             <c t='s'><v>0</v></c><c t='d'><v>2024-02-29</v></c><c t='str'><v>_x000A_</v></c></row></sheetData>\
             <hyperlinks><hyperlink ref='B2:C3' location='A1'/></hyperlinks></workbook>",
            "<presentation><sldIdLst><sldId r:id='a'/></sldIdLst><cSld><spTree><sp><txBody><p>\
             <pPr lvl='1'><buAutoNum type='alphaLcPeriod' startAt='3'/></pPr><r><t>é</t></r></p></txBody></sp>\
             <graphicFrame><relIds r:dm='a'/><chart r:id='a'/></graphicFrame></spTree></cSld>\
             <ser><val><pt idx='1'><v>2</v></pt></val></ser></presentation>",
        ];
        let request = Request::new(None, None, true).unwrap();
        harness_fuzz::fuzz_bytes(1500, &samples, |xml| {
            match convert("a", file_of(xml), &request) {
                Ok(result) => assert!(result.contains("<untrusted_")),
                Err(reason) => assert!(reason.ends_with('.'), "{reason}"),
            }
        });
    }
}
