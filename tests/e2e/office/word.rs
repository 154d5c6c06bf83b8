use serde_json::json;

use super::writer::{Archive, DOCUMENT, paragraph, run};
use super::{call, read, with_office};
use crate::pdf::Reading;

fn with_properties(properties: &str, text: &str) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr>{}</w:p>", run(text))
}

fn marked(properties: &str, text: &str) -> String {
    format!("<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>")
}

/// What one paragraph with these runs reads as.
fn read_runs(runs: &[&str]) -> String {
    let body = format!("<w:p>{}</w:p>", runs.concat());
    read(&Archive::document(&body).relate(DOCUMENT, "hyperlink", "https://example.com/a")).text
}

#[test]
fn headings_come_from_styles_in_any_language_and_from_outline_levels() {
    let styles = "<w:styles>
        <w:style w:styleId='berschrift1'><w:name w:val='heading 1'/></w:style>
        <w:style w:styleId='a2'><w:name w:val='标题 2'/></w:style>
        <w:style w:styleId='Annex'><w:name w:val='Annex'/><w:basedOn w:val='a2'/></w:style>
        <w:style w:styleId='Contents'><w:basedOn w:val='a2'/><w:pPr><w:outlineLvl w:val='9'/></w:pPr></w:style>
        <w:style w:styleId='Loop'><w:basedOn w:val='Loop'/></w:style></w:styles>";
    let styled = |style| with_properties(&format!("<w:pStyle w:val='{style}'/>"), style);
    let body = ["berschrift1", "Annex", "Contents", "Loop"].map(styled).concat()
        + &with_properties("<w:outlineLvl w:val='2'/>", "Direct")
        + &paragraph("# of items &amp; more");
    let reading =
        read(&Archive::document(&body).with(DOCUMENT, "styles", "word/styles.xml", styles));
    assert_eq!(reading.remarks, "file: a Word document\n");
    assert_eq!(
        reading.text,
        "# berschrift1\n\n## Annex\n\nContents\n\nLoop\n\n### Direct\n\n\\# of items & more"
    );
}

#[test]
fn lists_have_the_numbers_that_word_shows() {
    let level = |index, style, pattern| {
        format!(
            "<w:lvl w:ilvl='{index}'><w:start w:val='1'/><w:numFmt w:val='{style}'/><w:lvlText w:val='{pattern}'/></w:lvl>"
        )
    };
    let levels =
        level(0, "decimal", "%1.") + &level(1, "lowerRoman", "%1(%2)") + &level(2, "bullet", "o");
    let numbering = format!(
        "<w:numbering><w:abstractNum w:abstractNumId='7'>{levels}</w:abstractNum>
        <w:num w:numId='1'><w:abstractNumId w:val='7'/></w:num>
        <w:num w:numId='2'><w:abstractNumId w:val='7'/>
        <w:lvlOverride w:ilvl='0'><w:startOverride w:val='10'/></w:lvlOverride></w:num></w:numbering>"
    );
    let item = |list, level, text| {
        with_properties(
            &format!("<w:numPr><w:ilvl w:val='{level}'/><w:numId w:val='{list}'/></w:numPr>"),
            text,
        )
    };
    let body = [
        item(1, 0, "Terms"),
        item(1, 1, "Rent"),
        item(1, 2, "Monthly"),
        item(1, 1, "Deposit"),
        paragraph("Between."),
        item(1, 0, "Notice"),
        item(1, 1, "Written"),
        item(2, 0, "Restarted"),
        item(2, 0, "Next"),
    ];
    let archive =
        Archive::document(&body.concat()).with(DOCUMENT, "numbering", "word/n.xml", numbering);
    assert_eq!(
        read(&archive).text,
        "1. Terms\n    1(i) Rent\n        - Monthly\n    1(ii) Deposit\n\nBetween.\n\n\
         2. Notice\n    2(i) Written\n10. Restarted\n11. Next"
    );
}

#[test]
fn a_checklist_keeps_its_ticks_and_code_its_indentation() {
    let bullets = [
        ("\u{F0FE}", "Wingdings"),
        ("\u{F0A8}", "Wingdings"),
        ("✗", "Arial"),
        ("\u{F0B7}", "Symbol"),
    ];
    let (mut lists, mut body) = (String::new(), String::new());
    for ((bullet, font), id) in bullets.into_iter().zip(1..) {
        lists += &format!(
            "<w:abstractNum w:abstractNumId='{id}'><w:lvl w:ilvl='0'><w:numFmt w:val='bullet'/>
            <w:lvlText w:val='{bullet}'/><w:rPr><w:rFonts w:ascii='{font}'/></w:rPr></w:lvl></w:abstractNum>
            <w:num w:numId='{id}'><w:abstractNumId w:val='{id}'/></w:num>"
        );
        body += &with_properties(&format!("<w:numPr><w:numId w:val='{id}'/></w:numPr>"), " Task");
    }
    body.extend(["for x in xs:", "    total += x", "\treturn", " # of items"].map(paragraph));
    let numbering = format!("<w:numbering>{lists}</w:numbering>");
    assert_eq!(
        read(&Archive::document(&body).with(DOCUMENT, "numbering", "word/n.xml", numbering)).text,
        "- ☑ Task\n- ☐ Task\n- ✗ Task\n- Task\n\nfor x in xs:\n\n    total += x\n\n\treturn\n\n \\# of items"
    );
}

#[test]
fn shifted_text_and_a_style_with_a_symbol_font_keep_their_meaning() {
    let shifted = |shift, text| marked(&format!("<w:position w:val='{shift}'/>"), text);
    let body = format!(
        "<w:p>{}</w:p><w:p>{}</w:p>",
        [
            run("10"),
            shifted(6, "3"),
            shifted(1, " CO"),
            shifted(-4, "2"),
            marked("<w:rStyle w:val='Greek'/>", " m")
        ]
        .concat(),
        shifted(-10, "Drop cap")
    );
    let styles = "<w:styles><w:style w:styleId='Greek'><w:rPr><w:rFonts w:ascii='Symbol'/></w:rPr></w:style></w:styles>";
    assert_eq!(
        read(&Archive::document(&body).with(DOCUMENT, "styles", "word/s.xml", styles)).text,
        "10<sup>3</sup> CO<sub>2</sub> μ\n\nDrop cap"
    );
}

#[test]
fn a_table_keeps_its_columns_whatever_its_cells_hold() {
    let cell = |properties: &str, content: &str| {
        format!("<w:tc><w:tcPr>{properties}</w:tcPr>{content}</w:tc>")
    };
    let plain = |text| cell("", &paragraph(text));
    let table =
        |rows: &[String]| format!("<w:tbl><w:tr>{}</w:tr></w:tbl>", rows.join("</w:tr><w:tr>"));
    let body = table(&[
        cell("<w:gridSpan w:val='2'/>", &paragraph("Wide")) + &plain("a|b\\|c"),
        cell("<w:vMerge w:val='restart'/>", &(paragraph("One") + &paragraph("Two")))
            + &plain("")
            + &plain("5"),
        cell("<w:vMerge/>", "<w:p/>") + &cell("", &table(&[plain("x") + &plain("y")])),
        format!(
            "<w:trPr><w:gridBefore w:val='2'/></w:trPr><w:sdt><w:sdtContent>{}</w:sdtContent></w:sdt>",
            plain("Last")
        ),
    ]);
    let expected = [
        r"| Wide | [merged left] | a\|b\\\|c |",
        "|---|---|---|",
        "| One<br>Two | | 5 |",
        "| [merged above] | <table><tr><td>x</td><td>y</td></tr></table> | |",
        "| | | Last |",
    ];
    assert_eq!(read(&Archive::document(&body)).text, expected.join("\n"));
}

#[test]
fn changes_and_formatting_that_carry_meaning_are_marked() {
    let text = read_runs(&[
        &marked("<w:b/>", "Pa"),
        &marked("<w:b/>", "y "),
        "<w:del w:author='Reviewer'><w:r><w:delText>30</w:delText></w:r></w:del>",
        &format!("<w:ins w:author='Reviewer'>{}</w:ins>", run("45")),
        &marked("<w:b w:val='0'/>", " per m"),
        &marked("<w:vertAlign w:val='superscript'/>", "2"),
        &marked("<w:strike/>", " net"),
        "<w:r><w:t> </w:t><w:sym w:font='Symbol' w:char='F0A3'/><w:sym w:font='Symbol' w:char='F06D'/></w:r>",
        &marked("<w:vanish/>", "draft"),
    ]);
    assert_eq!(
        text,
        "**Pay** [deleted by Reviewer: 30][inserted by Reviewer: 45] per m<sup>2</sup> ~~net~~ ≤μ[hidden: draft]"
    );
}

#[test]
fn fields_links_forms_and_equations_show_their_values() {
    let field = |form: &str, instruction: &str, result: &str| {
        format!(
            "<w:r><w:fldChar w:fldCharType='begin'><w:ffData>{form}</w:ffData></w:fldChar></w:r>
            <w:r><w:instrText>{instruction}</w:instrText></w:r><w:r><w:fldChar w:fldCharType='separate'/></w:r>
            {}<w:r><w:fldChar w:fldCharType='end'/></w:r>",
            run(result)
        )
    };
    let control = |properties, text| {
        format!(
            "<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{}</w:sdtContent></w:sdt>",
            run(text)
        )
    };
    // The instruction's run is closed before the inner field, and opened again after it.
    let condition = |inner: &str| {
        format!(r#"IF </w:instrText></w:r>{inner}<w:r><w:instrText> = "M" "Mr" "Ms""#)
    };
    let simple = format!("<w:fldSimple w:instr='MERGEFIELD sex'>{}</w:fldSimple>", run("M"));
    let cases = [
        (field("", &condition(&field("", "MERGEFIELD sex", "M")), "Mr"), "Mr"),
        (field("", &condition(&simple), "Mr"), "Mr"),
        (field("", "DATE", "1 May"), "1 May"),
        (field("", "PAGE", ""), "[field: PAGE]"),
        (field("", r#"HYPERLINK "https://example.com/b" \l "top""#, "B"), "[B](https://example.com/b#top)"),
        (format!("<w:hyperlink r:id='https://example.com/a'>{}</w:hyperlink>", run("A")), "[A](https://example.com/a)"),
        (field("<w:checkBox><w:default w:val='0'/><w:checked/></w:checkBox>", "FORMCHECKBOX", ""), "☒"),
        (field("<w:ddList><w:result w:val='1'/><w:listEntry w:val='Red'/><w:listEntry w:val='Blue'/></w:ddList>", "FORMDROPDOWN", ""), "Blue"),
        (control("<w14:checkbox><w14:checked w14:val='0'/></w14:checkbox>", "o"), "☐"),
        (control("<w:showingPlcHdr/>", "Enter a name"), "[placeholder: Enter a name]"),
        (
            "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:sSup><m:e><m:r><m:t>x</m:t></m:r></m:e>
            <m:sup><m:r><m:t>2</m:t></m:r></m:sup></m:sSup></m:den></m:f></m:oMath>".into(),
            r"$\frac{1}{x^{2}}$",
        ),
    ];
    let runs = cases.each_ref().map(|(runs, _)| runs.as_str()).join(&run("; "));
    assert_eq!(read_runs(&[&runs]), cases.map(|(_, shown)| shown).join("; "));
}

#[test]
fn headers_notes_and_comments_are_read_once_each() {
    let body = format!(
        "<w:p><w:commentRangeStart w:id='4'/>{}<w:commentRangeEnd w:id='4'/><w:r><w:commentReference w:id='4'/>
        <w:footnoteReference w:id='9'/><w:endnoteReference w:id='9'/><w:footnoteReference w:id='9'/></w:r></w:p>
        <w:sectPr><w:headerReference r:id='/word/h.xml'/><w:headerReference r:id='/word/h.xml'/>
        <w:footerReference w:type='first' r:id='/word/f.xml'/></w:sectPr>",
        run("Tides")
    );
    let list = |item: &str, attributes: &str, text| {
        format!("<w:{item}s><w:{item} {attributes}>{}</w:{item}></w:{item}s>", paragraph(text))
    };
    let comment = "w:id='4' w:author='Reviewer' w:date='2024-05-01T10:00:00Z'";
    let archive = Archive::document(&body)
        .with(DOCUMENT, "header", "word/h.xml", format!("<w:hdr>{}</w:hdr>", paragraph("Draft")))
        .with(DOCUMENT, "footer", "word/f.xml", format!("<w:ftr>{}</w:ftr>", paragraph("Harbour")))
        .with(DOCUMENT, "footnotes", "word/a.xml", list("footnote", "w:id='9'", "Below."))
        .with(DOCUMENT, "endnotes", "word/b.xml", list("endnote", "w:id='9'", "At the end."))
        .with(DOCUMENT, "comments", "word/c.xml", list("comment", comment, "Which?"));
    assert_eq!(
        read(&archive).text,
        "[Header: Draft]\n\n[Footer for a first page: Harbour]\n\nTides[^c1][^1][^e1][^1]\n\n\
         [^1]: Below.\n\n[^e1]: At the end.\n\n[^c1]: Comment by Reviewer (2024-05-01) on \"Tides\": Which?"
    );
}

#[test]
fn replies_and_resolved_comments_are_told_apart() {
    let comment = |id, text| {
        format!(
            "<w:comment w:id='{id}' w:author='Ann'><w:p w14:paraId='P{id}'>{}</w:p></w:comment>",
            run(text)
        )
    };
    let comments =
        format!("<w:comments>{}{}</w:comments>", comment(1, "Why?"), comment(2, "Tides."));
    let states = "<w15:commentsEx><w15:commentEx w15:paraId='P1' w15:done='1'/>
        <w15:commentEx w15:paraId='P2' w15:paraIdParent='P1' w15:done='1'/></w15:commentsEx>";
    let archive = Archive::document(
        "<w:p><w:r><w:commentReference w:id='1'/><w:commentReference w:id='2'/></w:r></w:p>",
    )
    .with(DOCUMENT, "comments", "word/c.xml", comments)
    .with(DOCUMENT, "commentsExtended", "word/e.xml", states);
    assert_eq!(
        read(&archive).text,
        "[^c1][^c2]\n\n[^c1]: Resolved comment by Ann: Why?\n\n[^c2]: Reply by Ann: Tides."
    );
}

#[test]
fn a_text_box_is_read_once_and_an_image_is_saved() {
    let boxed = format!("<w:txbxContent>{}</w:txbxContent>", paragraph("Aside"));
    let body = format!(
        "<w:p><w:r><w:drawing><wp:docPr descr='A gauge'/><a:blip r:embed='/word/media/a.png'/></w:drawing>
        <mc:AlternateContent><mc:Choice Requires='wps'><w:drawing>{boxed}</w:drawing></mc:Choice>
        <mc:Fallback><w:pict>{boxed}</w:pict></mc:Fallback></mc:AlternateContent></w:r></w:p>"
    );
    let archive = Archive::document(&body).with(DOCUMENT, "image", "word/media/a.png", "pixels");
    let scratch = with_office();
    let text = Reading::of(call(&scratch, &archive.bytes(), json!({}))).text;
    let (path, rest) = text.strip_prefix("![A gauge](").unwrap().split_once(')').unwrap();
    assert_eq!(rest, "\n\n[Text box: Aside]");
    assert_eq!(std::fs::read_to_string(path).unwrap(), "pixels");
}

#[test]
fn a_strict_file_with_an_odd_name_and_encoding_is_read() {
    let xml = format!("\u{FEFF}<x:document><x:body>{}</x:body></x:document>", paragraph("Größe"));
    let mut archive = Archive::default().relate("", "officeDocument", "./Word/My%20Text.xml");
    archive.parts.insert(
        "word\\my text.xml".into(),
        xml.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    );
    archive.is_strict = true;
    assert_eq!(read(&archive).text, "Größe");
}
