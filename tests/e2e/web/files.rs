//! What `web_fetch` does with all that is not HTML.

use super::{Site, content, html, typed};
use crate::fixtures::assert_has;

#[test]
fn text_json_and_csv_come_as_they_are() {
    let cases = [
        ("text/plain", "<html> is a tag\n\n\tand *this*  stays"),
        ("application/json", "{ \"b\": \"<p>\",\n  \"a\": 1.50 }"),
        ("text/csv", "name,size\r\n\"a_b\",2"),
        ("application/octet-stream", "fn main() {}"),
    ];
    let site = Site::numbered(cases.map(|(media_type, text)| typed(media_type, text)));
    for (number, (_, text)) in cases.into_iter().enumerate() {
        assert_eq!(content(&site.fetch(&format!("/{number}")).ok()), text);
    }
}

#[test]
fn a_pdf_or_an_image_is_saved_whatever_its_label() {
    let cases: [(&[u8], _, _); 3] = [
        (b"%PDF-1.7\n\0\xFF", "0.pdf", "read_pdf"),
        (b"\x89PNG\r\n\x1A\n\0", "1.png", "read_image"),
        (b"RIFF\0\0\0\0WEBPVP8 ", "2.webp", "read_image"),
    ];
    let site = Site::numbered(cases.map(|(bytes, ..)| html(bytes)));
    for (number, (bytes, name, tool)) in cases.into_iter().enumerate() {
        let result = site.fetch(&format!("/{number}")).ok();
        assert_has(&result, tool);
        assert!(result.trim_end().ends_with(name), "{result}");
        assert_eq!(std::fs::read(result.lines().last().unwrap()).unwrap(), bytes);
    }
}

#[test]
fn a_page_that_is_labelled_as_a_pdf_is_read_as_a_page() {
    let site = Site::numbered([typed("application/pdf", "<!DOCTYPE html><p>Please log in.")]);
    assert_eq!(content(&site.fetch("/0").ok()), "Please log in.");
}

#[test]
fn another_binary_file_is_refused_with_its_type() {
    let site = Site::numbered([typed("application/zip", *b"PK\x03\x04\0\0")]);
    site.fetch("/0").fails("binary file of 6 bytes").says("application/zip");
}
