use serde_json::json;

use super::writer::{Archive, DOCUMENT, PRESENTATION, WORKBOOK, paragraph, run};
use super::{call, read, with_office};
use crate::fixtures::assert_has;

#[test]
fn a_file_of_another_kind_is_named_with_what_to_do() {
    let compound = |stream: &str| {
        let mut bytes = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1".to_vec();
        bytes.resize(1024, 0);
        bytes.extend(stream.encode_utf16().flat_map(u16::to_le_bytes));
        bytes
    };
    let zip_of = |names: &[&str]| {
        let mut archive = Archive::default();
        archive.parts.extend(names.iter().map(|name| (name.to_string(), Vec::new())));
        archive.bytes()
    };
    let whole = Archive::document(&paragraph("Text")).bytes();
    let scratch = with_office();
    for (bytes, reason) in [
        (compound("EncryptedPackage"), "is encrypted"),
        ([compound("WordDocument"), whole.clone()].concat(), "old binary format"),
        (zip_of(&["mimetype", "content.xml"]), "is an OpenDocument file"),
        (zip_of(&["a.txt"]), "a ZIP archive of another kind"),
        (Archive::of("xl/workbook.bin", "").bytes(), "a binary workbook"),
        (Archive::of(DOCUMENT, "<w:document><w:body><w:p").bytes(), "the main part is damaged"),
        (whole[..whole.len() / 2].to_vec(), "damaged or cut short"),
        (b"%PDF-1.7".to_vec(), "Use read_pdf"),
        (b"date,amount".to_vec(), "Use read_file"),
        (Vec::new(), "is empty"),
    ] {
        call(&scratch, &bytes, json!({})).fails(reason);
    }
    scratch.write("docs/~$port.docx", b"\x06Editor\0\0");
    scratch.call("read_office", json!({"path": "docs/~$port.docx"})).fails("is the lock file");
    std::fs::File::create(scratch.project.join("huge")).unwrap().set_len(257 << 20).unwrap();
    scratch.call("read_office", json!({"path": "huge"})).fails("larger than the 256 MiB");
}

#[test]
fn a_part_is_read_up_to_its_fault_and_marked_partial() {
    let entities =
        "<!DOCTYPE d [<!ENTITY a 'ha'><!ENTITY b '&a;&a;&a;'><!ENTITY c SYSTEM 'secret.txt'>]>";
    for (fault, reason) in [
        ("<w:p></w:tbl>".to_owned(), "is damaged"),
        ("<w:sdt>".repeat(100_000), "is nested too deeply"),
        (paragraph("&b;&c;"), "uses an XML entity of its own"),
        (" ".repeat(17 << 20), "is too large when unpacked"),
    ] {
        let body = [paragraph("Before"), fault, paragraph("After")].concat();
        let reading = read(&Archive::of(
            DOCUMENT,
            &format!("{entities}<w:document><w:body>{body}</w:body></w:document>"),
        ));
        assert_has(reading.remarks, &format!("Partial: the main part {reason}"));
        assert_eq!(reading.text, "Before");
    }
}

#[test]
fn a_damaged_sheet_gives_no_cut_number_and_spares_the_others() {
    let sheet = "<sheetData><row><c><v>56</v></c></row></sheetData>";
    let mut archive =
        Archive::workbook("", &[("name='A'", ""), ("name='B'", ""), ("name='C'", sheet)]);
    let cut = "<worksheet><sheetData><row><c><v>1</v></c></row><row><c><v>234";
    archive.parts.insert("xl/1.xml".into(), cut.into());
    archive.parts.remove("xl/2.xml");
    let reading = read(&archive);
    assert_has(&reading.remarks, "Partial: sheet 1 is damaged");
    assert_has(&reading.remarks, "Partial: sheet 2 is missing");
    assert_eq!(
        Vec::from_iter(reading.text.lines().filter(|it| it.starts_with("| ") && !it.contains('A'))),
        ["| 1 | 1 |", "| 1 | 56 |"]
    );
}

#[test]
fn a_part_that_is_used_without_end_stops_at_the_limit_on_unpacking() {
    let slide = format!("<p:sld><!--{}--></p:sld>", " ".repeat(8 << 20));
    let archive =
        Archive::presentation(&["ppt/a.xml"; 5000]).with(PRESENTATION, "slide", "ppt/a.xml", slide);
    let remarks = read(&archive).remarks;
    assert_has(&remarks, "Partial: the file unpacks to more than 512 MiB");
    assert_has(&remarks, "slide 65 and any after it were not read");
}

#[test]
fn text_that_is_referred_to_without_end_stops_at_the_limit_on_text() {
    let long = "x".repeat(1 << 20);
    let row =
        format!("<sheetData><row>{}</row></sheetData>", "<c t='s'><v>0</v></c>".repeat(10_000));
    let workbook = Archive::workbook("", &[("name='A'", &row)]).with(
        WORKBOOK,
        "sharedStrings",
        "xl/s.xml",
        format!("<sst><si><t>{long}</t></si></sst>"),
    );
    let link = format!("<w:p><w:hyperlink r:id='a'>{}</w:hyperlink></w:p>", run("a"));
    let mut document = Archive::document(&link.repeat(10_000));
    let relationships =
        format!("<Relationships><Relationship Id='a' Target='{long}'/></Relationships>");
    document.parts.insert("word/_rels/document.xml.rels".into(), relationships.into());
    for archive in [workbook, document] {
        let reading = read(&archive);
        assert_has(reading.remarks, "Partial: the text passes 16 MiB");
        assert!(reading.text.len() < 17 << 20);
    }
}
