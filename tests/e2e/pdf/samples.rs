//! Public files from real writers, under `pdf/` in the folder in `HARNESS_TEST_SAMPLES`.

use std::fs;
use std::path::Path;

use harness_test_support::Scratch;
use serde_json::json;

use super::{Reading, call_read, with_pdf};
use crate::fixtures::assert_has;

fn sample(name: &str) -> Vec<u8> {
    let Some(samples) = std::env::var_os("HARNESS_TEST_SAMPLES") else {
        panic!("HARNESS_TEST_SAMPLES is not set");
    };
    fs::read(Path::new(&samples).join("pdf").join(name)).unwrap()
}

fn read_sample(scratch: &Scratch, name: &str) -> Reading {
    Reading::of(call_read(scratch, &sample(name)))
}

#[test]
#[ignore = "needs the samples"]
fn an_empty_password_opens() {
    assert_has(read_sample(&with_pdf(), "r6-empty-password.pdf").text, "pdf encryption test");
}

#[test]
#[ignore = "needs the samples"]
fn a_real_password_is_asked_for_and_checked() {
    let scratch = with_pdf();
    call_read(&scratch, &sample("libreoffice-writer-password.pdf")).fails("a password is needed");
    let with = |password| scratch.call("read_pdf", json!({"path": "a.pdf", "password": password}));
    with("guess").fails("that password is wrong");
    assert_has(with("openpassword").ok(), "Lorem ipsum dolor sit amet");
    let arguments = json!({"path": "a.pdf", "page": 1, "password": "openpassword"});
    assert_has(scratch.call("render_pdf_page", arguments).ok(), "page 1 of 1");
}

#[test]
#[ignore = "needs the samples"]
fn a_sentence_crosses_the_column_break_of_a_paper() {
    assert_has(
        read_sample(&with_pdf(), "multicolumn.pdf").flowing(),
        "Vivamus viverra fermentum felis. Donec nonummy pellentesque ante. Phasellus",
    );
}

#[test]
#[ignore = "needs the samples"]
fn a_scan_has_a_figure_and_no_text() {
    let reading = read_sample(&with_pdf(), "grayscale-image.pdf");
    assert_has(reading.remarks, "No text on page 1. Use render_pdf_page.");
    assert_has(reading.text, "[Figure: ");
}

#[test]
#[ignore = "needs the samples"]
fn an_outline_leads_to_its_pages() {
    assert_has(read_sample(&with_pdf(), "pdflatex-outline.pdf").text, "Outline (page):\nFoo (2)\n");
}
