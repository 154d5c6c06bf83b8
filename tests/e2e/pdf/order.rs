use super::read;
use super::writer::{Pdf, column, line};

const LEFT: [&str; 4] = [
    "The first column begins right here and",
    "runs down the left side of the paper",
    "until the room runs out, so that one",
    "sentence has to go over the col-",
];
const RIGHT: [&str; 4] = [
    "umn break and on at the very top of",
    "the second column, where it is read",
    "as if nothing at all had happened to",
    "it on the way from the one side.",
];
const TITLE: &str = "A title that is long enough to reach across both of the columns beneath it";

fn flowing(entries: &str, content: &str) -> String {
    let mut pdf = Pdf::default();
    pdf.page_with(entries, content);
    read(&pdf).flowing().strip_prefix("[Page 1] ").unwrap().into()
}

fn both_columns() -> String {
    [LEFT, RIGHT].concat().join(" ").replace("col- umn", "column")
}

fn interleaved() -> String {
    let rows = column(50, 700, &LEFT).into_iter().zip(column(240, 700, &RIGHT));
    rows.flat_map(<[String; 2]>::from).collect()
}

#[test]
fn columns_are_read_in_order_however_they_are_drawn() {
    let (left, right) = (column(50, 700, &LEFT).concat(), column(240, 700, &RIGHT).concat());
    for columns in [left.clone() + &right, right + &left, interleaved()] {
        let content = [line(50, 740, TITLE), columns, line(50, 60, "7")].concat();
        assert_eq!(flowing("", &content), format!("{TITLE} {} 7", both_columns()));
    }
}

#[test]
fn a_turned_page_reads_the_same() {
    assert_eq!(flowing("/Rotate 90", &interleaved()), both_columns());
    assert_eq!(flowing("/Rotate 180", &interleaved()), both_columns());
    assert_eq!(flowing("", &format!("0 1 -1 0 800 0 cm {}", interleaved())), both_columns());
}

#[test]
fn a_footnote_or_a_stamp_does_not_break_into_a_sentence() {
    let content = [
        &column(50, 700, &LEFT).concat(),
        "BT /F 8 Tf 50 640 Td (1 A note.) Tj ET BT /F 10 Tf 0 1 -1 0 20 400 Tm (Draft) Tj ET ",
        &column(240, 700, &RIGHT).concat(),
    ];
    assert_eq!(flowing("", &content.concat()), format!("{} 1 A note. Draft", both_columns()));
}

#[test]
fn lines_drawn_from_the_bottom_are_read_from_the_top() {
    let content: String = column(50, 700, &RIGHT).into_iter().rev().collect();
    assert_eq!(flowing("", &content), RIGHT.join(" "));
}

#[test]
fn a_table_keeps_its_rows() {
    let rows = [
        ["Apples from the northern valley", "Picked late in the autumn"],
        ["Pears from the southern slopes", "Picked early in the summer"],
        ["Plums from the eastern orchard", "Picked whenever they fall"],
    ];
    let cells = |(row, y): (&[&str; 2], usize)| line(50, y, row[0]) + &line(240, y, row[1]);
    let content: String = rows.iter().zip([700, 688, 676]).map(cells).collect();
    assert_eq!(flowing("", &content), rows.concat().join(" "));
}
