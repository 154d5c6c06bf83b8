use super::writer::{Pdf, cells, column, line, rule, styled};
use super::{read, text_of};
use crate::fixtures::assert_has;

const STATEMENT: [&[&str]; 5] = [
    &["Date", "Description", "Debit", "Credit", "Balance"],
    &["03 May", "Rent", "950.00", "", "1,050.00"],
    &["05 May", "Refund of a deposit for\nthe old flat", "", "950.00", "2,000.00"],
    &["09 May", "Groceries", "41.20", "", "1,958.80"],
    &["31 May", "Interest", "", "0.35", "1,959.15"],
];
const STATEMENT_LEFTS: [usize; 5] = [50, 110, 260, 330, 400];
const STATEMENT_TABLE: &str = "\
| Date | Description | Debit | Credit | Balance |
|---|---|---|---|---|
| 03 May | Rent | 950.00 | | 1,050.00 |
| 05 May | Refund of a deposit for the old flat | | 950.00 | 2,000.00 |
| 09 May | Groceries | 41.20 | | 1,958.80 |
| 31 May | Interest | | 0.35 | 1,959.15 |";

fn across(heights: &[usize], left: usize, right: usize) -> String {
    heights.iter().map(|&y| rule([left, y], [right, y])).collect()
}

fn down(positions: &[usize], top: usize, bottom: usize) -> String {
    positions.iter().map(|&x| rule([x, top], [x, bottom])).collect()
}

fn markdown(content: &str) -> String {
    text_of(Pdf::with_fonts(), content)
}

#[test]
fn a_debit_and_a_credit_differ_however_the_table_is_ruled() {
    let rows = across(&[714, 694, 674, 643, 623, 603], 45, 460);
    let columns = down(&[45, 105, 255, 325, 395, 460], 714, 603);
    let frame = across(&[714, 694, 603], 45, 460);
    let stripes = "0.9 g 45 674 415 20 re 45 623 415 20 re f 0 g\n";
    for ruling in
        ["", &rows, &frame, stripes, &(rows.clone() + &columns), &(frame.clone() + &columns)]
    {
        let (above, below) = (line(50, 750, "Your account in May."), line(50, 560, "Thank you."));
        let content = [ruling, &above, &cells(&STATEMENT_LEFTS, 700, &STATEMENT), &below].concat();
        let expected = format!("Your account in May.\n\n{STATEMENT_TABLE}\n\nThank you.");
        assert_eq!(markdown(&content), expected, "{ruling}");
    }
}

#[test]
fn a_turned_table_reads_the_same() {
    let content = cells(&STATEMENT_LEFTS, 700, &STATEMENT);
    assert_eq!(markdown(&format!("0 1 -1 0 800 0 cm {content}")), STATEMENT_TABLE);
}

#[test]
fn a_typewritten_table_is_a_table() {
    let rows = [
        "Date    Item        Debit   Credit",
        "----------------------------------",
        "03/05   Rent       950.00",
        "05/05   Refund              950.00",
        "09/05   Food        41.20",
    ];
    let set = |(words, at): (&&str, usize)| styled("Courier", 10, 50, 700 - 12 * at, words);
    assert_eq!(
        markdown(&rows.iter().zip(0..).map(set).collect::<String>()),
        "| Date | Item | Debit | Credit |\n|---|---|---|---|\n\
         | 03/05 | Rent | 950.00 | |\n| 05/05 | Refund | | 950.00 |\n| 09/05 | Food | 41.20 | |"
    );
}

#[test]
fn a_column_with_only_a_heading_stays_and_a_table_with_no_header_gets_none() {
    let only_debits = [STATEMENT[0], STATEMENT[1], STATEMENT[3]];
    assert_has(
        markdown(&cells(&STATEMENT_LEFTS, 700, &only_debits)),
        "| Groceries | 41.20 | | 1,958.80 |",
    );
    let (_, body) = STATEMENT_TABLE.split_once('\n').unwrap();
    assert_eq!(
        markdown(&cells(&STATEMENT_LEFTS, 700, &STATEMENT[1..])),
        format!("| | | | | |\n{body}")
    );
}

#[test]
fn a_merged_cell_is_repeated_and_a_title_is_not() {
    let rows: [&[&str]; 5] = [
        &["Harvest"],
        &["Region", "Fruit", "Tonnes in both years"],
        &["North", "Apples", "12", "14"],
        &["", "Pears | quinces", "7", "9"],
        &["South", "Plums", "", "3"],
    ];
    let content = [
        cells(&[50, 110, 210, 270], 700, &rows),
        across(&[714, 694, 674, 634, 614], 45, 325),
        across(&[654], 105, 325),
        down(&[45, 325], 714, 614),
        down(&[105, 205], 694, 614),
        down(&[265], 674, 614),
    ];
    assert_eq!(
        markdown(&content.concat()),
        "| Harvest | | | |\n|---|---|---|---|\n\
         | Region | Fruit | Tonnes in both years | Tonnes in both years |\n\
         | North | Apples | 12 | 14 |\n| North | Pears \\| quinces | 7 | 9 |\n| South | Plums | | 3 |"
    );
}

#[test]
fn groups_of_columns_sections_signs_and_leaders_need_no_rules() {
    let rows: [&[&str]; 5] = [
        &["Item", "", "2025", "2026", "2025", "2026"],
        &["Income:"],
        &["Sales . . . . . . . . . .", "$", "1,200", "1,350", "310", "295"],
        &["Fees from licences and\nother rights", "", "75", "80", "12", "14"],
        &["Total . . . . . . . . . .", "$", "1,275", "1,430", "322", "309"],
    ];
    let groups = line(222, 714, "Domestic") + &line(345, 714, "Abroad");
    assert_eq!(
        markdown(&(groups + &cells(&[50, 185, 200, 260, 320, 380], 700, &rows))),
        "| | Domestic | Domestic | Abroad | Abroad |\n|---|---|---|---|---|\n\
         | Item | 2025 | 2026 | 2025 | 2026 |\n| Income: | | | | |\n\
         | Sales | $ 1,200 | 1,350 | 310 | 295 |\n\
         | Fees from licences and other rights | 75 | 80 | 12 | 14 |\n\
         | Total | $ 1,275 | 1,430 | 322 | 309 |"
    );
}

#[test]
fn a_heading_that_stands_on_end_stays_over_its_column() {
    let on_end = |x, words| format!("BT /F 10 Tf 0 1 -1 0 {x} 680 Tm ({words}) Tj ET\n");
    let content = [
        cells(&[50, 130, 160], 680, &[&["Tool"], &["Hammer", "12", "1"], &["Saw", "3", ""]]),
        on_end(140, "In stock") + &on_end(170, "Broken"),
        across(&[730, 674, 654, 634], 45, 185),
        down(&[45, 125, 155, 185], 730, 634),
    ];
    assert_eq!(
        markdown(&content.concat()),
        "| Tool | In stock | Broken |\n|---|---|---|\n| Hammer | 12 | 1 |\n| Saw | 3 | |"
    );
}

#[test]
fn a_table_beside_running_text_takes_none_of_it() {
    let prose = [
        "The first column begins right here and",
        "runs down the left side of the paper",
        "until the room runs out, and all along",
        "a table is standing at its right hand,",
        "level with some of the lines that it has.",
    ];
    let rows: [&[&str]; 3] =
        [&["Crop", "Sown", "Reaped"], &["Rye", "12", "90"], &["Oats", "7", "41"]];
    assert_eq!(
        markdown(&(column(50, 700, &prose).concat() + &cells(&[300, 370, 440], 700, &rows))),
        prose.join("\n")
            + "\n\n| Crop | Sown | Reaped |\n|---|---|---|\n| Rye | 12 | 90 |\n| Oats | 7 | 41 |"
    );
}

#[test]
fn a_doubtful_table_keeps_its_layout_and_is_reported() {
    let mut pdf = Pdf::default();
    let content = [
        cells(&[50, 150, 250], 700, &[&["Site", "Spring", "Autumn"], &["Bay", "1,012.50", "14.0"]]),
        cells(&[50, 150, 250], 660, &[&["Cove", "8.25", "9.75"], &["Dune", "3.50", "4.25"]]),
        cells(&[50, 138, 170, 250], 620, &[&["Eyot", "1.25", "2.50", "3.75"]]),
        cells(&[50, 138, 170, 250], 600, &[&["Fen", "6.25", "7.50", "8.75"]]),
    ];
    pdf.page(&content.concat());
    let reading = read(&pdf);
    assert_has(reading.remarks, "A table on page 1 has no clear cells, so its layout is kept");
    let lines: Vec<_> = reading.text.lines().collect();
    assert_eq!([lines[1], lines[lines.len() - 1]], ["```", "```"]);
    let column_of = |word| lines.iter().find_map(|line| line.find(word)).unwrap();
    assert_eq!(["14.0", "9.75", "3.75"].map(column_of), [column_of("Autumn"); 3]);
    assert!(column_of("1.25") < column_of("1,012.50") && column_of("1,012.50") < column_of("2.50"));
}

#[test]
fn what_only_lines_up_is_no_table() {
    let contents: [&[&str]; 4] = [
        &["1", "Tides and their causes", "3"],
        &["2", "Gauges of the north", "9"],
        &["3", "Results for each site", "14"],
        &["4", "What remains to do", "27"],
    ];
    let formulas: [&[&str]; 4] = [
        &["area", "=", "2 r h", "(1)"],
        &["mass", "=", "3 v d", "(2)"],
        &["rate", "=", "4 s t", "(3)"],
        &["cost", "=", "5 n p", "(4)"],
    ];
    let axes: [&[&str]; 4] =
        [&["300", "Rainfall", "30"], &["200", "", "20"], &["100", "Warmth", "10"], &["0", "", "0"]];
    let chart = across(&[704, 684, 664, 644], 75, 290)
        + &down(&[75, 180, 290], 704, 644)
        + "75 644 m 120 700 200 640 290 700 c S\n";
    let set = |rows: &[&[&str]]| cells(&[50, 100, 300, 400], 700, rows);
    for content in [set(&contents), set(&formulas), set(&axes) + &chart] {
        let text = markdown(&content);
        assert!(!text.contains('|') && !text.contains("```"), "{text}");
    }
}

#[test]
fn a_table_that_goes_on_takes_its_columns_from_the_page_before() {
    let mut pdf = Pdf::default();
    pdf.page(&cells(&STATEMENT_LEFTS, 700, &STATEMENT));
    pdf.page(&cells(&STATEMENT_LEFTS, 700, &STATEMENT[4..]));
    assert_has(
        read(&pdf).text,
        "[Page 2]\n| | | | | |\n|---|---|---|---|---|\n| 31 May | Interest | | 0.35 | 1,959.15 |",
    );
}

#[test]
fn a_ruled_column_stays_though_it_is_empty_and_totals_need_no_rules() {
    let rows: [&[&str]; 3] = [STATEMENT[4], STATEMENT[4], &["", "Totals", "", "0.70", "1,959.15"]];
    let content = [
        cells(&STATEMENT_LEFTS, 700, &rows),
        across(&[714, 694, 674, 654], 45, 460),
        down(&[45, 460], 714, 654),
        down(&[105, 255, 325, 395], 714, 674),
    ];
    let text = markdown(&content.concat());
    assert!(
        text.ends_with(
            "| 31 May | Interest | | 0.35 | 1,959.15 |\n| | Totals | | 0.70 | 1,959.15 |"
        ),
        "{text}"
    );
}

#[test]
fn each_row_stays_a_row() {
    let accounts: [&[&str]; 6] = [
        &["Item", "This year", "Last year"],
        &["Revenue", "1,200", "1,100"],
        &["Cost of sales", "(700)", "(650)"],
        &["Gross profit", "500", "450"],
        &["Tax", "(70)", "(60)"],
        &["Net profit", "430", "390"],
    ];
    let names: [&[&str]; 5] = [
        &["Library", "State", "Team"],
        &["Pillow", "pending", "web"],
        &["requests", "banned", "data"],
        &["Django", "approved", "web"],
        &["numpy", "approved", "data"],
    ];
    let hours: [&[&str]; 4] = [
        &["Project", "Mon", "Tue", "Wed", "Thu"],
        &["Alpha", "8"],
        &["Beta", "", "", "", "8"],
        &["Gamma", "", "8"],
    ];
    let subtotals = across(&[714, 694, 654, 614], 45, 300);
    for (rows, ruling) in [(&accounts[..], &subtotals[..]), (&names, ""), (&hours, "")] {
        let text = markdown(&(cells(&[50, 150, 240, 330, 420], 700, rows) + ruling));
        let found = text.lines().filter(|line| !line.starts_with("|---"));
        let found =
            found.map(|line| line.trim_end_matches(['|', ' ']).split('|').skip(1).map(str::trim));
        assert_eq!(found.map(Vec::from_iter).collect::<Vec<_>>(), rows);
    }
}

#[test]
fn an_amount_on_the_last_line_of_its_entry_stays_with_it() {
    let lines: [&[&str]; 6] = [
        &["Date", "Description", "Debit", "Credit"],
        &["02 May", "GROCER"],
        &["", "HIGH STREET", "12.50"],
        &["", "EMPLOYER"],
        &["", "SALARY MAY", "", "2,000.00"],
        &["03 May", "RENT", "900.00"],
    ];
    let set = |(row, at): (&&[&str], usize)| cells(&STATEMENT_LEFTS, 700 - 12 * at, &[row]);
    assert_has(
        markdown(&lines.iter().zip(0..).map(set).collect::<String>()),
        "| 02 May | GROCER<br>HIGH STREET | 12.50 | |\n| | EMPLOYER<br>SALARY MAY | | 2,000.00 |\n",
    );
}

#[test]
fn clipped_text_stays_in_its_cell_and_a_merged_amount_comes_once() {
    let content = [
        cells(
            &[50, 110, 170],
            700,
            &[&["Customer", "Units", "Spare"], &["", "12", "3"], &["Both", "600"]],
        ),
        format!("q 45 674 60 20 re W n {} Q\n", line(50, 680, "Northern Mills 2024")),
        across(&[714, 694, 674, 654], 45, 225),
        down(&[45, 105, 225], 714, 654),
        down(&[165], 714, 674),
    ];
    assert_has(markdown(&content.concat()), "| Northern Mills 2024 | 12 | 3 |\n| Both | 600 | ← |");
}

#[test]
fn the_text_of_a_crooked_scan_is_a_table() {
    let content = cells(&STATEMENT_LEFTS, 700, &STATEMENT);
    assert_eq!(
        markdown(&format!("0.9994 0.035 -0.035 0.9994 30 0 cm 3 Tr {content}")),
        STATEMENT_TABLE
    );
}
