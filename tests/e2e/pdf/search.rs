use serde_json::{Value, json};

use super::writer::{Pdf, column};
use super::{Reading, with_pdf};
use crate::fixtures::assert_has;

fn search(pdf: &Pdf, mut arguments: Value) -> Reading {
    let scratch = with_pdf();
    scratch.write("a.pdf", pdf.bytes());
    arguments["path"] = "a.pdf".into();
    Reading::of(scratch.call("read_pdf", arguments))
}

#[test]
fn a_phrase_is_found_across_lines_hyphens_ligatures_and_pages() {
    let mut pdf = Pdf::of_pages(&["Nothing here.", r"The \001nal tide is high."]);
    pdf.page(
        &column(50, 700, &["Wait for the FINAL", "TIDE, or for the fi-", "nal tide, or the final"])
            .concat(),
    );
    pdf.page(&column(50, 700, &["tide of all."]).concat());
    pdf.page("");
    let reading = search(&pdf, json!({"find": "final  tide"}));
    assert_has(&reading.remarks, "Found 4 times, on pages 2-3.\n");
    assert_has(&reading.remarks, "No text on page 5.");
    assert!(reading.text.starts_with("[Page 2] The final tide is high."), "{}", reading.text);
    assert_has(reading.text, "\n[Page 3] Wait for the FINAL TIDE, or for the final tide");

    assert_has(
        search(&pdf, json!({"find": "final tide", "pages": "2"})).remarks,
        "1 time, on page 2.",
    );
    assert_has(search(&pdf, json!({"find": "fi-nal tide"})).remarks, "Found 4 times");
    assert_has(search(&pdf, json!({"find": "ishigh"})).remarks, "The phrase was not found.");
    assert_has(search(&pdf, json!({"find": "neap"})).remarks, "The phrase was not found.");
    assert_has(search(&pdf, json!({"find": " "})).text, "[Page 1]\nNothing here.");
}

#[test]
fn every_page_is_named_though_only_some_places_are_shown() {
    let reading = search(&Pdf::of_pages(&["A tide"; 60]), json!({"find": "tide"}));
    assert_has(reading.remarks, "Found 60 times, on pages 1-60. Only 40 places are shown");
    assert_eq!(reading.text.lines().count(), 40);
}
