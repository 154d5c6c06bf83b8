//! What `read_file` and `read_image` say of a file that another tool reads.

use serde_json::json;

use crate::fixtures::{assert_has, with_workspace};

/// A ZIP archive with one stored file, and zeros for all that does not locate it.
fn zip(name: &str, content: &[u8]) -> Vec<u8> {
    let file = [b"PK\x03\x04", &[0; 26][..], name.as_bytes(), content].concat();
    let directory = [b"PK\x01\x02", &[0; 42][..], name.as_bytes()].concat();
    let offset = u32::try_from(file.len()).unwrap().to_le_bytes();
    [&file[..], &directory, b"PK\x05\x06", &[0; 12], &offset, &[0; 2]].concat()
}

#[test]
fn the_tool_that_reads_a_file_is_named_by_its_content() {
    let scratch = with_workspace();
    let word = zip("word/document.xml", &[b'x'; 300_000]);
    let office =
        "use read_office. If that tool is missing, the user can run `harness install office`";
    let cases: [(&[u8], _); 13] = [
        (b"%PDF-1.7\n\0", "use read_pdf"),
        (&[b"%PDF-1.7\n", &[b' '; 20_000][..], b"\0"].concat(), "use read_pdf"),
        (&word, office),
        (&zip("xl/workbook.xml", b""), office),
        (&zip(r"xl\Workbook.xml", b""), office),
        (&zip("ppt/presentation.xml", b""), office),
        (b"II*\0\x08\0\0\0", "use ocr"),
        (b"BM\x46\0\0\0\0\0\0\0\x36\0", "`harness install ocr`"),
        (&word[..1000], "damaged or cut short"),
        (&zip("report.docx", &word), "It is a ZIP archive. Unpack it"),
        (&zip("xl/workbook.bin", b""), "It is a ZIP archive. Unpack it"),
        (
            &zip("mimetype", b"application/vnd.oasis.opendocument.text"),
            "OpenDocument file. No tool",
        ),
        (b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1\0", "or protected by a password. No tool"),
    ];
    for (bytes, words) in cases {
        scratch.write("file", bytes);
        for tool in ["read_file", "read_image"] {
            let error = scratch.call(tool, json!({"path": "file"})).fails(words).stderr;
            assert!(
                !error.contains("use read_image") && !error.contains("use read_file"),
                "{error}"
            );
        }
    }
}

#[test]
fn read_image_is_named_only_for_what_it_opens() {
    let scratch = with_workspace();
    scratch.write("picture.txt", b"\x89PNG\r\n\x1A\n\0");
    scratch.call("read_file", json!({"path": "picture.txt"})).fails("use read_image");
    for bytes in [&b"\x7FELF\0"[..], b"\0\0\0\x1CftypavifA", b"BMW is no bitmap\0"] {
        scratch.write("a.png", bytes);
        let error = scratch.call("read_file", json!({"path": "a.png"})).fails("not a text file");
        assert!(!error.stderr.contains("use "), "{error:?}");
    }
}

#[test]
fn a_pdf_that_is_all_text_is_shown_with_a_pointer_to_read_pdf() {
    let scratch = with_workspace();
    scratch.write("a.pdf", "%PDF-1.4\n%%EOF\n");
    assert_has(
        scratch.call("read_file", json!({"path": "a.pdf"})).ok(),
        "2\t%%EOF\n[This is the source of a PDF. To read its text, use read_pdf.]",
    );
}
