use super::text_of;
use super::writer::{Pdf, column, line, styled};

const BODY: [&str; 3] = [
    "The tide comes in twice a day along this coast, and",
    "each gauge records its height once in ten minutes,",
    "whatever the weather may be at the time.",
];

fn markdown(content: &[String]) -> String {
    text_of(Pdf::with_fonts(), &content.concat())
}

#[test]
fn larger_and_bolder_lines_are_headings() {
    let body = |top| column(50, top, &BODY).concat();
    let content = [
        styled("F", 20, 50, 760, "On tides, and on how they"),
        styled("F", 20, 50, 736, "are measured"),
        styled("F", 14, 50, 700, "1") + &styled("F", 14, 75, 700, "Method"),
        body(680),
        styled("Helvetica-Bold", 10, 50, 630, "Gauges"),
        body(616),
        styled("Helvetica-Bold", 10, 50, 560, "Note:")
            + &line(80, 560, "a bold start makes no heading"),
        styled("Helvetica-Bold", 10, 50, 530, "Nor does a whole sentence in bold."),
    ];
    let body = BODY.join("\n");
    assert_eq!(
        markdown(&content),
        format!(
            "# On tides, and on how they are measured\n\n## 1 Method\n\n{body}\n\n#### Gauges\n\n{body}\n\n\
             Note: a bold start makes no heading\n\nNor does a whole sentence in bold."
        )
    );
}

#[test]
fn lists_are_marked_and_nested() {
    let item = |x, y, mark, words| line(x, y, mark) + &line(x + 18, y, words);
    let content = [
        line(50, 700, "Bring these:"),
        item(50, 688, r"\225", "A gauge, which is long enough to"),
        line(68, 676, "reach the bottom"),
        item(68, 664, "o", "of brass"),
        item(50, 652, r"\225", "A clock."),
        line(50, 640, "Then do this:"),
        item(50, 628, "1.", "Wait"),
        item(68, 616, r"\225", "an hour"),
        item(50, 604, "2.", "Read"),
    ];
    assert_eq!(
        markdown(&content),
        "Bring these:\n- A gauge, which is long enough to\nreach the bottom\n  - of brass\n- A clock.\n\n\
         Then do this:\n1. Wait\n   - an hour\n2. Read"
    );
}

#[test]
fn a_listing_keeps_its_indentation_and_other_text_makes_no_markdown() {
    let code = ["# Sum it up.", "for tide in tides:", "    total += tide.height  # ```"];
    let listing = code.iter().zip(0..).map(|(it, at)| styled("Courier", 10, 50, 650 - 12 * at, it));
    let marks = ["# is the sign for a number, and", "| stands between the two sides"];
    let content =
        [column(50, 700, &BODY).concat(), listing.collect(), column(50, 590, &marks).concat()];
    assert_eq!(
        markdown(&content),
        format!(
            "{}\n\n````\n{}\n````\n\n\\{}",
            BODY.join("\n"),
            code.join("\n"),
            marks.join("\n\\")
        )
    );
}
