use super::only_page;
use super::writer::{Pdf, line};
use crate::fixtures::assert_has;

/// A page whose lines have the content ids 0, 1 and so on, and whose structure is `elements`.
fn tagged(lines: &[(usize, usize, &str)], elements: &str) -> String {
    let mut pdf = Pdf::default();
    let marked = |(&(x, y, words), id): (&(usize, usize, &str), u8)| {
        format!("/Span << /MCID {id} >> BDC {} EMC\n", line(x, y, words))
    };
    let page = pdf.page(&lines.iter().zip(0..).map(marked).collect::<String>());
    let root = pdf.upcoming(0);
    pdf.object(format!("<< /S /Document /Pg {page} /K [{elements} {root}] >>"));
    pdf.catalog = format!("/StructTreeRoot << /K {root} /RoleMap << /Chapter /H1 >> >>");
    only_page(&pdf)
}

fn element(kind: &str, children: &str) -> String {
    format!("<< /S /{kind} /K [{children}] >> ")
}

/// Each row has its cells' content ids, perhaps with more entries after a `]`.
fn table(rows: &[&[&str]]) -> String {
    let cell =
        |it: &&str| format!("<< /S /TD /K [{it}{} >> ", if it.contains(']') { "" } else { "]" });
    let row = |cells: &&[&str]| element("TR", &cells.iter().map(cell).collect::<String>());
    element("Table", &rows.iter().map(row).collect::<String>())
}

#[test]
fn tags_give_headings_lists_and_the_order() {
    let lines = [
        (300, 700, "Last."),
        (50, 700, "Tides"),
        (50, 688, "Causes"),
        (50, 676, "The moon"),
        (50, 664, "Its phases"),
        (50, 652, "The sun"),
    ];
    let inner = element("L", &element("LI", "4"));
    let items = element("LI", &element("LBody", &format!("3 {inner}"))) + &element("LI", "5");
    let elements =
        [element("Chapter", "1"), element("H2", "2"), element("L", &items), element("P", "0")];
    assert_eq!(
        tagged(&lines, &elements.concat()),
        "# Tides\n\n## Causes\n\n- The moon\n  - Its phases\n- The sun\n\nLast."
    );
}

#[test]
fn tags_give_cells_that_the_layout_does_not_show() {
    let lines = [
        (50, 700, "Site"),
        (75, 700, "Levels"),
        (50, 688, "Bay"),
        (71, 688, "low"),
        (90, 688, "high"),
        (71, 676, "flat"),
    ];
    let rows: [&[&str]; 3] = [
        &["0", "1] /A << /O /Table /ColSpan 2 >>"],
        &["2] /A [<< /O /Table /RowSpan 2 >>]", "3", "4"],
        &["", "5"],
    ];
    assert_eq!(
        tagged(&lines, &table(&rows)),
        "| Site | Levels | Levels |\n|---|---|---|\n| Bay | low | high |\n| Bay | | flat |"
    );
}

#[test]
fn cells_are_placed_by_position_where_the_empty_ones_have_no_tag() {
    let lines = [
        (50, 700, "Item"),
        (150, 700, "Debit"),
        (250, 700, "Credit"),
        (50, 688, "Refund"),
        (250, 688, "950"),
    ];
    assert_eq!(
        tagged(&lines, &table(&[&["0", "1", "2"], &["3", "4"]])),
        "| Item | Debit | Credit |\n|---|---|---|\n| Refund | | 950 |"
    );
}

#[test]
fn a_tagged_column_that_covers_two_is_not_believed() {
    let lines = [
        (50, 700, "Rent"),
        (150, 700, "950.00"),
        (350, 700, "50.00"),
        (50, 688, "Refund"),
        (250, 688, "950.00"),
        (350, 688, "1,000.00"),
        (50, 676, "Food"),
        (150, 676, "41.20"),
        (350, 676, "958.80"),
    ];
    let text = tagged(&lines, &table(&[&["0", "1", "2"], &["3", "4", "5"], &["6", "7", "8"]]));
    assert_has(text, "| Rent | 950.00 | | 50.00 |\n| Refund | | 950.00 | 1,000.00 |");
}
