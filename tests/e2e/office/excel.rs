use serde_json::json;

use super::writer::{Archive, WORKBOOK};
use super::{call, read, read_with, with_office};
use crate::fixtures::assert_has;

/// Each of the cells stands in a row of its own, and has the style of the same index.
fn column_of(settings: &str, cells: &[(&str, &str, &str)]) -> Archive {
    let (mut formats, mut styles, mut rows) = (String::new(), String::new(), String::new());
    for (index, (format, kind, content)) in cells.iter().enumerate() {
        let id = format.parse().unwrap_or_else(|_| {
            formats += &format!("<numFmt numFmtId='{}' formatCode='{format}'/>", 164 + index);
            164 + index
        });
        styles += &format!("<xf numFmtId='{id}'/>");
        rows += &format!("<row><c s='{index}' t='{kind}'>{content}</c></row>");
    }
    let styles =
        format!("<styleSheet><numFmts>{formats}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>");
    let strings =
        "<sst><si><r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si></sst>";
    Archive::workbook(settings, &[("name='Data'", &format!("<sheetData>{rows}</sheetData>"))])
        .with(WORKBOOK, "styles", "xl/styles.xml", styles)
        .with(WORKBOOK, "sharedStrings", "xl/strings.xml", strings)
}

/// Each case has a format's id or code, a cell's type, its content, and what it shows.
#[track_caller]
fn assert_shown(settings: &str, cases: &[(&str, &str, &str, &str)]) -> String {
    let cells =
        Vec::from_iter(cases.iter().map(|&(format, kind, content, _)| (format, kind, content)));
    let reading = read(&column_of(settings, &cells));
    let rows = cases.iter().zip(1..).map(|(case, row)| format!("| {row} | {} |", case.3));
    assert_eq!(Vec::from_iter(reading.text.lines().skip(4)), Vec::from_iter(rows));
    reading.remarks
}

#[test]
fn cells_read_as_excel_shows_them() {
    let remarks = assert_shown(
        "",
        &[
            ("0", "n", "<v>0.30000000000000004</v>", "0.3"),
            ("14", "n", "<v>45351</v>", "2024-02-29"),
            ("31", "n", "<v>45351</v>", "2024-02-29"),
            ("55", "n", "<v>0.75</v>", "18:00:00"),
            ("46", "n", "<v>1.5</v>", "36:00:00"),
            ("10", "n", "<v>0.12345</v>", "12.35%"),
            ("40", "n", "<v>-1234.5</v>", "(1,234.50)"),
            ("000\\-00", "n", "<v>501</v>", "005-01"),
            ("#,##0.00\\ [$€-407]", "n", "<v>1234.5</v>", "1,234.50 €"),
            ("d mmm yyyy h:mm", "d", "<v>2024-02-29T13:05:00Z</v>", "29 Feb 2024 13:05"),
            (";;;", "n", "<v>7</v>", "[hidden: 7]"),
            ("0", "b", "<v>1</v>", "TRUE"),
            ("0", "e", "<f>1/0</f><v>#DIV/0!</v>", "#DIV/0!"),
            ("0", "s", "<v>0</v>", "東京"),
            (
                "14",
                "inlineStr",
                "<is><t>007|a_x000D_\nb_x005F_x0041_</t></is>",
                r"007\|a<br>b_x0041_",
            ),
            ("0", "n", "<f>A1-A1</f><v>0</v>", "0"),
        ],
    );
    assert_eq!(remarks, "file: an Excel workbook with 1 sheet\n");
    assert_shown("<workbookPr date1904='1'/>", &[("14", "n", "<v>43889</v>", "2024-02-29")]);
}

#[test]
fn text_in_a_symbol_font_reads_as_it_looks() {
    let styles = "<styleSheet><fonts><font/><font><name val='Wingdings'/></font><font><name val='Symbol'/></font></fonts>
        <cellXfs><xf/><xf fontId='1'/><xf fontId='2'/></cellXfs></styleSheet>";
    let run = |font, text| format!("<r><rPr><rFont val='{font}'/></rPr><t>{text}</t></r>");
    let (micro, gram) = (run("Symbol", "m"), run("Arial", "g"));
    let strings = format!(
        "<sst><si><t>ü</t></si><si><r><t>5 </t></r>{micro}{gram}</si><si><r><t>m</t></r>{gram}</si></sst>"
    );
    let cells = "<sheetData><row><c t='s'><v>0</v></c><c t='s' s='1'><v>0</v></c><c t='str' s='1'><v>û</v></c>
        <c t='s'><v>1</v></c><c t='s' s='2'><v>2</v></c></row></sheetData>";
    let archive = Archive::workbook("", &[("name='Data'", cells)])
        .with(WORKBOOK, "styles", "xl/styles.xml", styles)
        .with(WORKBOOK, "sharedStrings", "xl/strings.xml", strings);
    assert_has(read(&archive).text, "| 1 | ü | ✓ | ✗ | 5 μg | μg |");
}

#[test]
fn a_formula_with_no_true_result_is_shown_instead() {
    let remarks = assert_shown(
        "<calcPr fullCalcOnLoad='1'/>",
        &[
            ("0", "n", "<f t='shared' si='0'>B1*2</f><v/>", "[not calculated: =B1*2]"),
            ("0", "n", "<f t='shared' si='0'/>", "[not calculated: formula filled from A1]"),
            ("0", "n", "<f>SUM(B:B)</f><v>0</v>", "[not calculated: =SUM(B:B)]"),
        ],
    );
    assert_has(remarks, "Some formulas have no stored result");
}

#[test]
fn formulas_and_unrounded_values_are_added_on_request() {
    let archive = column_of("", &[("9", "n", "<f>1/8</f><v>0.125</v>")]);
    assert_has(read_with(&archive, json!({"formulas": true})).text, "| 1 | 13% [0.125] [=1/8] |");
}

#[test]
fn what_is_hidden_merged_far_away_or_attached_is_marked() {
    let content = "<cols><col min='2' max='3' hidden='1'/></cols><sheetData>
        <row r='1'><c r='A1'><v>1</v></c><c r='C1'><v>2</v></c><c r='D1' s='0'/></row>
        <row r='1048576' hidden='1'><c r='XFD1048576'><v>3</v></c></row></sheetData>
        <mergeCells><mergeCell ref='A1:B2'/></mergeCells>
        <hyperlinks><hyperlink ref='A1' r:id='https://example.com/'/></hyperlinks>
        <headerFooter><oddHeader>&amp;L&amp;\"Arial,Bold\"&amp;12R&amp;&amp;D&amp;RSecret</oddHeader></headerFooter>
        <drawing r:id='/xl/drawing.xml'/>";
    let notes = "<comments><authors><author>Auditor</author></authors><commentList>
        <comment ref='A1' authorId='0'><text><t>For older programs</t></text></comment>
        <comment ref='C1' authorId='0'><text><r><t>Checked</t></r></text></comment></commentList></comments>";
    let threads = "<ThreadedComments><threadedComment ref='A1' personId='p'><text>Why?</text></threadedComment></ThreadedComments>";
    let drawing =
        "<wsDr><twoCellAnchor><from><col>4</col><row>1</row></from><sp><nvSpPr><cNvPr/></nvSpPr>
        <txBody><a:p><a:r><a:t>In euros</a:t></a:r></a:p></txBody></sp></twoCellAnchor></wsDr>";
    let archive =
        Archive::workbook("", &[("name='Data'", content), ("name='Old' state='veryHidden'", "")])
            .relate("xl/1.xml", "hyperlink", "https://example.com/")
            .relate("xl/2.xml", "drawing", "never-written.xml")
            .relate(WORKBOOK, "sharedStrings", "never-written.xml")
            .with("xl/1.xml", "comments", "xl/notes.xml", notes)
            .with("xl/1.xml", "threadedComment", "xl/threads.xml", threads)
            .with("xl/1.xml", "drawing", "xl/drawing.xml", drawing)
            .with(
                WORKBOOK,
                "person",
                "xl/people.xml",
                "<personList><person id='p' displayName='Reviewer'/></personList>",
            );
    let expected = [
        "Sheet 1: Data\nSheet 2: Old (hidden)",
        "## Sheet 1: Data",
        "[Merged: A1:B2]",
        "| | A | C (hidden) | XFD |\n|---|---|---|---|\n| 1 | [1](https://example.com/) | 2 | |\n| 1048576 (hidden) | | | 3 |",
        "[Comment on A1 by Reviewer: Why?]",
        "[Comment on C1 by Auditor: Checked]",
        "[Printed header or footer: R&D Secret]",
        "[At E2: In euros]",
        "## Sheet 2: Old (hidden)",
        "[No values]",
    ];
    let reading = read(&archive);
    assert_eq!(reading.text, expected.join("\n\n"));
    assert_eq!(reading.remarks, "file: an Excel workbook with 2 sheets\n");
}

#[test]
fn a_sheet_and_a_range_can_be_chosen() {
    let row = "<row><c><v>1</v></c><c><v>2</v></c><c><v>3</v></c></row>";
    let content = format!("<sheetData>{}</sheetData>", row.repeat(3));
    let archive = Archive::workbook("", &[("name='2'", ""), ("name='Costs'", &content)]);
    let table = "## Sheet 2: Costs\n\n[The whole sheet: A1:C3]\n\n| | B | C |\n|---|---|---|\n| 3 | 2 | 3 |";
    assert_eq!(read_with(&archive, json!({"sheet": "costs", "range": "b3:$C$9"})).text, table);
    assert_eq!(read_with(&archive, json!({"sheet": 2, "range": "B3:"})).text, table);
    assert_has(read_with(&archive, json!({"sheet": "2"})).text, "## Sheet 1: 2");
    let scratch = with_office();
    call(&scratch, &archive.bytes(), json!({"sheet": "Sales"}))
        .fails("no such sheet")
        .says("Sheet 2: Costs");
    call(&scratch, &archive.bytes(), json!({"range": "Costs!A1"})).fails("is no range");
}

#[test]
fn a_long_sheet_is_read_on_from_where_it_stopped() {
    let row = format!("<row><c t='str'><v>{}</v></c></row>", "x".repeat(1000));
    let content = format!("<sheetData>{}</sheetData>", row.repeat(1500));
    let archive = Archive::workbook("", &[("name='Log'", &content), ("name='After'", "")]);
    let first = read(&archive);
    assert_has(&first.text, "## Sheet 2: After");
    let range =
        first.remarks.split_once("Read on with sheet=1, range=\"").unwrap().1.split('"').next();
    let second = read_with(&archive, json!({"sheet": 1, "range": range}));
    let both = format!("{}\n{}", first.text, second.text);
    let numbers =
        both.lines().filter_map(|line| line.split('|').nth(1)?.trim().parse::<u32>().ok());
    assert_eq!(Vec::from_iter(numbers), Vec::from_iter(1..=1500));
    assert_eq!(second.remarks.lines().count(), 1);
}
