use serde_json::json;

use super::writer::{Pdf, cells, column, line};
use super::{Reading, call_read, only_page, read, with_pdf};
use crate::fixtures::assert_has;

fn annotated(mut pdf: Pdf, annotations: &[String], content: &str) -> String {
    pdf.page_with(&format!("/Annots [{}]", annotations.concat()), content);
    only_page(&pdf)
}

/// It covers the line at the height `y`, from `left` to `right`.
fn annotation(kind: &str, [left, right, y]: [usize; 3], entries: &str) -> String {
    format!("<< /Subtype /{kind} /Rect [{left} {} {right} {}] {entries} >> ", y - 2, y + 9)
}

#[test]
fn a_filled_form_with_no_appearances_has_each_value_beside_its_label() {
    let mut pdf = Pdf::default();
    let choice = pdf.object("<< /FT /Btn /Ff 32768 /T (Pay) /V /Card >>");
    let radio = |state| format!("/Parent {choice} /AP << /N << /{state} null >> >>");
    let fields = [
        annotation("Widget", [300, 400, 700], "/FT /Tx /T (f2) /V <FEFF004B00F6006C006E>"),
        annotation("Widget", [100, 220, 700], "/FT /Tx /T (f1) /V (Mill Lane 4)"),
        annotation(
            "Widget",
            [100, 220, 688],
            "/FT /Ch /V (DE) /Opt [[(FR) (France)] [(DE) (Germany)]]",
        ),
        annotation("Widget", [100, 220, 676], "/FT /Tx /T (f3)"),
        annotation("Widget", [50, 60, 664], "/FT /Btn /V /Yes"),
        annotation("Widget", [150, 160, 664], "/FT /Btn /V /Off /AS /Off"),
        annotation("Widget", [80, 90, 652], &radio("Cash")),
        annotation("Widget", [150, 160, 652], &radio("Card")),
        annotation("Widget", [50, 220, 628], "/FT /Tx /T (f4) /V (Ring twice)"),
        annotation("Widget", [50, 220, 560], "/FT /Tx /T (f5) /TU (Remarks) /V (None)"),
        annotation("Widget", [50, 220, 600], "/FT /Tx /F 2 /V (Hidden)"),
    ];
    let labels = [
        line(50, 640, "Anything else?"),
        column(50, 700, &["Street:", "Country:", "Phone:"]).concat(),
        line(260, 700, "Town:") + &line(64, 664, "Insured") + &line(164, 664, "Express"),
        line(50, 652, "Cash") + &line(120, 652, "Card"),
    ];
    assert_eq!(
        annotated(pdf, &fields, &labels.concat()),
        "Street: [Mill Lane 4] Town: [Köln]\nCountry: [Germany]\nPhone: [___]\n\
         [x] Insured [ ] Express\nCash [ ] Card [x]\nAnything else? [Ring twice]\n\n[Remarks: None]"
    );
}

#[test]
fn a_value_wins_over_its_old_appearance_which_counts_if_there_is_none() {
    let mut pdf = Pdf::default();
    let looks = pdf.stream("/Subtype /Form /BBox [0 0 120 11]", line(2, 2, "Drawn").as_bytes());
    let fields = [
        annotation(
            "Widget",
            [100, 220, 700],
            &format!("/FT /Tx /V (Entered) /AP << /N {looks} >>"),
        ),
        annotation("Widget", [100, 220, 688], &format!("/FT /Tx /AP << /N {looks} >>")),
    ];
    let labels = column(50, 700, &["First:", "Second:"]).concat();
    assert_eq!(annotated(pdf, &fields, &labels), "First: [Entered]\nSecond: Drawn");
}

#[test]
fn fields_stay_in_their_cells() {
    let rows: [&[&str]; 4] = [&["Check", "Passed", "Failed"], &["Brakes"], &["Lights"], &["Tyres"]];
    let tick = |left, y, state| {
        annotation("Widget", [left, left + 10, y], &format!("/FT /Btn /AS /{state}"))
    };
    let states = [(680, "On", "Off"), (660, "Off", "On"), (640, "On", "Off")];
    let fields = states.map(|(y, passed, failed)| tick(155, y, passed) + &tick(255, y, failed));
    assert_eq!(
        annotated(Pdf::default(), &fields, &cells(&[50, 150, 250], 700, &rows)),
        "| Check | Passed | Failed |\n|---|---|---|\n\
         | Brakes | [x] | [ ] |\n| Lights | [ ] | [x] |\n| Tyres | [x] | [ ] |"
    );
}

#[test]
fn comments_stand_where_they_were_made() {
    let lines = ["The fee is 100 a month.", "It is due in advance.", "Notice takes a year."];
    let notes = [
        annotation("StrikeOut", [95, 113, 700], "/T (Reviewer) /Contents (Make it\\n90)"),
        annotation("Text", [400, 420, 688], "/T (Reviewer) /Contents (Why?)"),
        annotation("Text", [400, 420, 688], "/T (Author) /IRT 1 0 R /Contents (Custom.)"),
        annotation("Popup", [400, 500, 688], "/Contents (Why?)"),
        "999 0 R ".into(),
        annotation("Highlight", [106, 140, 676], ""),
        annotation("FreeText", [300, 400, 676], "/Contents (Too long)"),
    ];
    assert_eq!(
        annotated(Pdf::default(), &notes, &column(50, 700, &lines).concat()),
        "The fee is ~~100~~ [Comment by Reviewer: Make it 90] a month.\n\
         It is due in advance. [Comment by Reviewer: Why?] [Reply by Author: Custom.]\n\
         Notice takes ==a year.== [Note: Too long]"
    );
}

#[test]
fn a_comment_on_a_scan_is_kept_and_the_page_still_has_no_text() {
    let mut pdf = Pdf::default();
    pdf.page_with(
        &format!("/Annots [{}]", annotation("Text", [50, 70, 700], "/Contents (Blurred)")),
        "",
    );
    let reading = read(&pdf);
    assert_has(reading.remarks, "No text on page 1.");
    assert_eq!(reading.text, "[Page 1]\n[Comment: Blurred]");
}

#[test]
fn links_give_their_targets() {
    let mut pdf = Pdf::default();
    let second = pdf.upcoming(3);
    let web = |place, url| annotation("Link", place, &format!("/A << /S /URI /URI ({url}) >>"));
    let links = [
        web([92, 120, 700], "https://example.com/a (b)"),
        web([50, 76, 688], "https://example.com/a (b)"),
        web([50, 130, 676], "https://example.org/"),
        annotation("Link", [69, 130, 664], &format!("/Dest [{second} /Fit]")),
        web([300, 400, 652], "https://example.net/logo"),
    ];
    let lines = ["Read the tide", "tables first.", "example.org", "See Appendix B", "Our sponsor:"];
    pdf.page_with(&format!("/Annots [{}]", links.concat()), &column(50, 700, &lines).concat());
    pdf.page(&line(50, 700, "Appendix"));
    assert_eq!(
        read(&pdf).text,
        "[Page 1]\nRead the [tide\ntables](https://example.com/a%20%28b%29) first.\nexample.org\n\
         See [Appendix B](#page=2)\nOur sponsor: [Link](https://example.net/logo)\n\n[Page 2]\nAppendix"
    );
}

#[test]
fn a_reference_by_number_is_marked_unless_a_whole_book_is_read() {
    let mut pdf = Pdf::default();
    let last = pdf.upcoming(2 * 21 - 1);
    let link = annotation("Link", [50, 130, 700], &format!("/Dest [{last} /Fit]"));
    for _ in 0..21 {
        pdf.page_with(&format!("/Annots [{link}]"), &line(50, 700, "Figure 3"));
    }
    let scratch = with_pdf();
    assert_has(Reading::of(call_read(&scratch, &pdf.bytes())).text, "[Page 1]\nFigure 3\n");
    let first = scratch.call("read_pdf", json!({"path": "a.pdf", "pages": 1}));
    assert_eq!(Reading::of(first).text, "[Page 1]\n[Figure 3](#page=21)");
}

#[test]
fn an_xfa_form_is_reported_as_partial() {
    let mut pdf = Pdf::of_pages(&["Please wait..."]);
    pdf.catalog = "/AcroForm << /Fields [] /XFA [] >>".into();
    assert_has(read(&pdf).remarks, "Partial: this is an XFA form");
}

#[test]
fn a_box_is_ticked_by_its_value_however_that_was_stored() {
    let looks = "/AP << /N << /On null >> >>";
    let entries =
        ["/V /On /AS /Off", "/V (Yes)", "/V /False /AS /Off", "/V /Off /AS /On", "/AS /On"];
    let field = |(entries, at): (&&str, usize)| {
        annotation("Widget", [50, 60, 700 - 12 * at], &format!("/FT /Btn {looks} {entries}"))
    };
    let fields: Vec<_> = entries.iter().zip(0..).map(field).collect();
    assert_eq!(
        annotated(
            Pdf::default(),
            &fields,
            &column(64, 700, &["One", "Two", "Three", "Four", "Five"]).concat()
        ),
        "[x] One\n[x] Two\n[ ] Three\n[ ] Four\n[x] Five"
    );
}

#[test]
fn an_insertion_stands_at_its_caret() {
    let caret = annotation("Caret", [108, 116, 694], "/RC (<body><p>not</p></body>)");
    let lines = column(50, 700, &["The firm shall pay, and", "the agent shall not."]).concat();
    assert_eq!(
        annotated(Pdf::default(), &[caret], &lines),
        "The firm shall [Insertion: not] pay, and\nthe agent shall not."
    );
}

#[test]
fn what_is_only_drawn_on_a_printed_form_is_read_too() {
    let content = [
        &line(50, 700, "Name: ______________ Age: _____"),
        &line(64, 680, "Fire"),
        &line(164, 680, "Flood"),
        &line(264, 680, "Theft"),
        "50 679 9 9 re S 150 679 9 9 re S 250 679 9 9 re S 152 684 m 154 681 l 158 687 l S\n",
        &line(50, 660, "Fee: 100 80 Due: 1,250"),
        "72 663 m 89 663 l S 1 g 127 657 30 12 re f 0 g\n",
        &line(129, 660, "1,980"),
        &line(90, 701, "Tenant"),
        &line(188, 701, "44"),
    ];
    assert_eq!(
        annotated(Pdf::default(), &[], &content.concat()),
        "Name: Tenant Age: 44\n\n[ ] Fire [x] Flood [ ] Theft\n\nFee: ~~100~~ 80 Due: ~~1,250~~ 1,980"
    );
}
