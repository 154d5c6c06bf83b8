use serde_json::json;

use super::writer::{Pdf, deflate, line};
use super::{Reading, call_read, with_pdf};
use crate::fixtures::assert_has;

/// Reads a document with a bad page between two good ones, and checks that only that page fails.
fn around(add_bad_page: impl FnOnce(&mut Pdf), remark: &str) -> String {
    let (scratch, mut pdf) = (with_pdf(), Pdf::of_pages(&["First"]));
    add_bad_page(&mut pdf);
    pdf.page(&line(50, 700, "Last"));
    let reading = Reading::of(call_read(&scratch, &pdf.bytes()));
    assert_eq!(reading.remarks, format!("a.pdf: 3 pages\n{remark}\n"));
    let flowing = reading.flowing();
    let rest = flowing.strip_prefix("[Page 1] First [Page 2]").unwrap();
    if !remark.contains("damaged") {
        let drawn = scratch.call("render_pdf_page", json!({"path": "a.pdf", "page": 2}));
        drawn.fails("Page 2 of a.pdf cannot be drawn");
    }
    rest.strip_suffix("[Page 3] Last").unwrap().trim().into()
}

/// A few kilobytes that unpack to 80 MiB.
fn add_bomb(pdf: &mut Pdf) -> String {
    pdf.stream("/Filter [/FlateDecode /FlateDecode]", &deflate(&deflate(&vec![b' '; 80 << 20])))
}

#[test]
fn what_is_no_pdf_is_named() {
    let scratch = with_pdf();
    for (bytes, kind) in [
        (&b""[..], "empty"),
        (b"<!DOCTYPE html><title>Sign in</title>", "an HTML page"),
        (b"\x89PNG\r\n", "a picture. Use read_image"),
        (b"PK\x03\x04", "a ZIP archive"),
        (b"Dear reader", "text. Use read_file"),
        (b"\0\x01\x02", "binary data"),
    ] {
        call_read(&scratch, bytes).fails(&format!("a.pdf is not a PDF: it seems to be {kind}"));
    }
    scratch.call("read_pdf", json!({"path": "absent.pdf"})).fails("absent.pdf");
}

#[test]
fn a_file_with_nothing_to_recover_is_an_error() {
    let scratch = with_pdf();
    call_read(&scratch, &Pdf::of_pages(&["One"]).bytes()[..40]).fails("is cut short, and no page");
    call_read(&scratch, b"%PDF-1.4\nnoise\n%%EOF").fails("is damaged, and no page");
    call_read(&scratch, &Pdf::default().bytes()).fails("has no pages");
    let mut hollow = Pdf::default();
    hollow.bare_page("/Contents 99 0 R");
    call_read(&scratch, &hollow.bytes()).fails("a.pdf cannot be read. Could not read page 1");
}

#[test]
fn a_cut_file_gives_what_is_left_and_says_so() {
    let (scratch, whole) = (with_pdf(), Pdf::of_pages(&["One", "Two", "Three"]).bytes());
    let last_stream = whole.windows(9).rposition(|bytes| bytes == b"endstream").unwrap();
    let reading = Reading::of(call_read(&scratch, &whole[..last_stream - 5]));
    assert_has(&reading.remarks, "Partial: the file is cut short");
    assert_eq!(reading.flowing(), "[Page 1] One [Page 2] Two");
}

#[test]
fn text_is_recovered_when_no_page_object_is_left() {
    let (scratch, whole) = (with_pdf(), Pdf::of_pages(&["One", "Two"]).bytes());
    let first_page = whole.windows(7).position(|bytes| bytes == b"5 0 obj").unwrap();
    let reading = Reading::of(call_read(&scratch, &whole[..first_page]));
    assert_has(&reading.remarks, "Partial: the file is cut short; only loose text was found");
    assert_eq!(reading.flowing(), "[Page 1] One");
}

#[test]
fn a_page_with_a_broken_font_is_named() {
    let add = |pdf: &mut Pdf| {
        pdf.fonts = "/Bad << /Subtype /Type0 >>".into();
        pdf.page("BT /Bad 10 Tf 50 700 Td (Kept) Tj (\\377) Tj ET");
    };
    assert_eq!(around(add, "Read only part of page 2: content is damaged or missing."), "Kept");
}

#[test]
fn a_lost_page_is_counted() {
    let (scratch, mut bytes) = (with_pdf(), Pdf::of_pages(&["One", "Two"]).bytes());
    let page = bytes.windows(7).position(|bytes| bytes == b"5 0 obj").unwrap();
    bytes[page..page + 30].fill(b'?');
    let reading = Reading::of(call_read(&scratch, &bytes));
    assert_has(&reading.remarks, "Partial: the file is damaged; only 1 of its 2 pages were found");
    assert_eq!(reading.flowing(), "[Page 1] Two");
}

#[test]
fn a_page_with_damaged_content_is_named() {
    let add = |pdf: &mut Pdf| {
        let noise = pdf.stream("/Filter /FlateDecode", &[0xFF; 40]);
        pdf.bare_page(&format!("/Contents {noise}"));
    };
    assert_eq!(around(add, "Could not read page 2: content is damaged or missing."), "");
}

#[test]
fn forms_that_multiply_are_left_out() {
    let remark = "Read only part of page 2: drawings repeat without bound.";
    let content = line(50, 700, "Kept") + "/L0 Do";
    let ring = |pdf: &mut Pdf| {
        pdf.form("L0", "/L0 Do /L0 Do");
        pdf.page(&content);
    };
    assert_eq!(around(ring, remark), "Kept");
    let tree = |pdf: &mut Pdf| {
        for level in 0..12 {
            pdf.form(&format!("L{level}"), &format!("/L{} Do ", level + 1).repeat(10));
        }
        pdf.form("L12", "");
        pdf.page(&content);
    };
    assert_eq!(around(tree, remark), "Kept");
}

#[test]
fn a_page_that_would_fill_the_memory_is_left_out() {
    let remark = "Could not read page 2: content is too large to unpack.";
    let inflating = |pdf: &mut Pdf| {
        let bomb = add_bomb(pdf);
        pdf.bare_page(&format!("/Contents {bomb}"));
    };
    assert_eq!(around(inflating, remark), "");
    assert_eq!(around(|pdf| drop(pdf.page(&"q ".repeat(1 << 20))), remark), "");
}

#[test]
fn a_font_that_would_fill_the_memory_costs_only_the_pages_that_use_it() {
    let add = |pdf: &mut Pdf| {
        let bomb = add_bomb(pdf);
        pdf.fonts = format!("/Bad << /Subtype /Type1 /BaseFont /Courier /ToUnicode {bomb} >>");
        pdf.page("BT /Bad 10 Tf 50 700 Td (Kept) Tj ET");
    };
    assert_eq!(around(add, "Read only part of page 2: content is too large to unpack."), "Kept");
}
