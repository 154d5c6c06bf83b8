use super::read;
use super::writer::{Archive, PRESENTATION};

const SLIDE: &str = "ppt/a.xml";

fn slide(attributes: &str, shapes: &str) -> String {
    format!("<p:sld {attributes}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>")
}

fn shape(placeholder: &str, paragraphs: &str) -> String {
    format!(
        "<p:sp><p:nvSpPr><p:cNvPr/><p:nvPr>{placeholder}</p:nvPr></p:nvSpPr><p:txBody>{paragraphs}</p:txBody></p:sp>"
    )
}

fn line(properties: &str, text: &str) -> String {
    format!("<a:p>{properties}<a:r><a:t>{text}</a:t></a:r></a:p>")
}

fn frame(graphic: &str) -> String {
    format!(
        "<p:graphicFrame><p:nvGraphicFramePr><p:cNvPr/></p:nvGraphicFramePr><a:graphic>{graphic}</a:graphic></p:graphicFrame>"
    )
}

fn one_slide(shapes: &str) -> Archive {
    Archive::presentation(&[SLIDE]).with(PRESENTATION, "slide", SLIDE, slide("", shapes))
}

#[test]
fn slides_come_in_their_order_with_titles_bullets_notes_and_comments() {
    let numbered = "<a:pPr lvl='1'><a:buAutoNum type='alphaLcParenR'/></a:pPr>";
    let bullets = [
        line("", "Costs"),
        line(numbered, "Rent"),
        line(numbered, "Fuel"),
        line("<a:pPr><a:buNone/></a:pPr>", "Plain"),
    ];
    let group = format!(
        "<p:grpSp><p:nvGrpSpPr><p:cNvPr/></p:nvGrpSpPr>{}</p:grpSp>",
        shape("", &line("", "Grouped"))
    );
    let shapes = shape("<p:ph idx='1'/>", &bullets.concat())
        + &group
        + &shape("<p:ph type='title'/>", &line("", "Plan"));
    let notes = shape("<p:ph type='body'/>", &line("", "Speak slowly."))
        + &shape("<p:ph type='sldNum'/>", &line("", "1"));
    let master = "<p:sldMaster><p:txStyles><p:bodyStyle><a:lvl1pPr><a:buChar/></a:lvl1pPr></p:bodyStyle></p:txStyles></p:sldMaster>";
    let archive = Archive::presentation(&["ppt/z.xml", SLIDE])
        .with(PRESENTATION, "slide", SLIDE, slide("show='0'", &shape("", &line("", "Spare"))))
        .with(PRESENTATION, "slide", "ppt/z.xml", slide("", &shapes))
        .with(
            PRESENTATION,
            "commentAuthors",
            "ppt/authors.xml",
            "<p:cmAuthorLst><p:cmAuthor id='0' name='Reviewer'/></p:cmAuthorLst>",
        )
        .with("ppt/z.xml", "slideLayout", "ppt/layout.xml", "<p:sldLayout/>")
        .with("ppt/layout.xml", "slideMaster", "ppt/master.xml", master)
        .with("ppt/z.xml", "notesSlide", "ppt/notes.xml", slide("", &notes))
        .with(
            SLIDE,
            "comments",
            "ppt/comments.xml",
            "<p:cmLst><p:cm authorId='0'><p:text>Drop it.</p:text></p:cm></p:cmLst>",
        );
    let reading = read(&archive);
    assert_eq!(reading.remarks, "file: a PowerPoint presentation with 2 slides\n");
    assert_eq!(
        reading.text,
        "## Slide 1: Plan\n\n- Costs\n    a) Rent\n    b) Fuel\n\nPlain\n\nGrouped\n\n[Speaker notes: Speak slowly.]\n\n\
         ## Slide 2 (hidden)\n\nSpare\n\n[Comment by Reviewer: Drop it.]"
    );
}

#[test]
fn tables_charts_and_smartart_give_their_data() {
    let cell = |attributes, text| {
        format!("<a:tc {attributes}><a:txBody>{}</a:txBody></a:tc>", line("", text))
    };
    let table = format!(
        "<a:tbl><a:tr>{}{}</a:tr></a:tbl>",
        cell("gridSpan='2'", "Year"),
        cell("hMerge='1'", "")
    );
    let series = |name, points| {
        format!(
            "<c:ser><c:tx><c:v>{name}</c:v></c:tx><c:cat><c:numRef><c:numCache><c:formatCode>mmm yy</c:formatCode>
            <c:pt idx='0'><c:v>45292</c:v></c:pt><c:pt idx='1'><c:v>45323</c:v></c:pt></c:numCache></c:numRef></c:cat>
            <c:val><c:numLit>{points}</c:numLit></c:val></c:ser>"
        )
    };
    let chart = format!(
        "<c:chartSpace><c:chart><c:title>{}</c:title><c:plotArea><c:barChart>{}{}</c:barChart></c:plotArea></c:chart></c:chartSpace>",
        line("", "Sales"),
        series("North", "<c:pt idx='0'><c:v>4.4000000000000004</c:v></c:pt>"),
        series("South", "<c:pt idx='1'><c:v>7</c:v></c:pt>"),
    );
    let point = |id| format!("<dgm:pt modelId='{id}'><dgm:t>{}</dgm:t></dgm:pt>", line("", id));
    let diagram = format!(
        "<dgm:dataModel><dgm:ptLst>{}<dgm:pt modelId='0' type='doc'/></dgm:ptLst><dgm:cxnLst>
        <dgm:cxn srcId='Board' destId='Sales' srcOrd='1'/><dgm:cxn srcId='Board' destId='Audit' srcOrd='0'/>
        <dgm:cxn srcId='0' destId='Board'/><dgm:cxn srcId='Sales' destId='Board'/></dgm:cxnLst></dgm:dataModel>",
        ["Sales", "Audit", "Board"].map(point).concat()
    );
    let graphics =
        [&table, "<c:chart r:id='/ppt/chart.xml'/>", "<dgm:relIds r:dm='/ppt/data.xml'/>"];
    let archive = one_slide(&graphics.map(frame).concat())
        .with(SLIDE, "chart", "ppt/chart.xml", chart)
        .with(SLIDE, "diagramData", "ppt/data.xml", diagram);
    assert_eq!(
        read(&archive).text,
        "## Slide 1\n\n| Year | [merged left] |\n|---|---|\n\n[Chart (bar):\nSales\n\n\
         | Category | North | South |\n|---|---|---|\n| Jan 24 | 4.4 | |\n| Feb 24 | | 7 |\n]\n\n\
         [SmartArt:\n- Board\n    - Audit\n    - Sales\n]"
    );
}

#[test]
fn text_and_bullets_in_symbol_fonts_read_as_they_look() {
    let run = |font: &str, text| format!("<a:r><a:rPr>{font}</a:rPr><a:t>{text}</a:t></a:r>");
    let runs = [
        run("", "5 "),
        run("<a:latin typeface='Symbol'/>", "m"),
        run("<a:sym typeface='Symbol'/>", "g \u{F0B3} "),
        run("<a:latin typeface='Wingdings'/>", "ü"),
    ];
    let dose = format!("<a:p>{}</a:p>", runs.concat());
    let ticked =
        line("<a:pPr><a:buFont typeface='Wingdings'/><a:buChar char='þ'/></a:pPr>", "Done");
    let chart =
        format!("<c:chartSpace><c:chart><c:title>{dose}</c:title></c:chart></c:chartSpace>");
    let shapes = shape("", &(dose + &ticked)) + &frame("<c:chart r:id='/ppt/c.xml'/>");
    assert_eq!(
        read(&one_slide(&shapes).with(SLIDE, "chart", "ppt/c.xml", chart)).text,
        "## Slide 1\n\n5 μg ≥ ✓\n\n- ☑ Done\n\n[Chart: 5 μg ≥ ✓]"
    );
}

#[test]
fn newer_charts_and_comments_are_read() {
    let level = |attributes, [first, second]: [&str; 2]| {
        format!(
            "<cx:lvl {attributes}><cx:pt idx='0'>{first}</cx:pt><cx:pt idx='1'>{second}</cx:pt></cx:lvl>"
        )
    };
    let chart = |layout, categories: &str, values| {
        format!(
            "<cx:chartSpace><cx:chartData><cx:data id='0'><cx:strDim>{categories}</cx:strDim>
            <cx:numDim>{}</cx:numDim></cx:data></cx:chartData><cx:chart><cx:plotArea><cx:plotAreaRegion>
            <cx:series layoutId='{layout}'><cx:tx><cx:txData><cx:f>Data!$B$1</cx:f><cx:v>Cash</cx:v></cx:txData></cx:tx>
            <cx:dataId val='0'/></cx:series></cx:plotAreaRegion></cx:plotArea></cx:chart></cx:chartSpace>",
            level("formatCode='#,##0'", values)
        )
    };
    let graphic = |name| {
        format!(
            "<mc:AlternateContent><mc:Choice Requires='cx1'>{}</mc:Choice><mc:Fallback>{}</mc:Fallback></mc:AlternateContent>",
            frame(&format!("<cx:chart r:id='/ppt/{name}.xml'/>")),
            shape("", &line("", "This chart is not available."))
        )
    };
    let leaves = level("", ["Sales", "Rent"]);
    let tree = leaves.clone() + &level("", ["In", "Out"]);
    let comments = format!(
        "<p188:cmLst><p188:cm authorId='A' status='resolved'><p188:replyLst><p188:reply authorId='B'>
        <p188:txBody>{}</p188:txBody></p188:reply></p188:replyLst><p188:txBody>{}</p188:txBody></p188:cm></p188:cmLst>",
        line("", "Yes."),
        line("", "Net?")
    );
    let authors = "<p188:authorLst><p188:author id='A' name='Ann'/><p188:author id='B' name='Bo'/></p188:authorLst>";
    let archive = one_slide(&["w", "t"].map(graphic).concat())
        .with(SLIDE, "chartEx", "ppt/w.xml", chart("waterfall", &leaves, ["1200", "-950"]))
        .with(SLIDE, "chartEx", "ppt/t.xml", chart("treemap", &tree, ["3", "2"]))
        .with(SLIDE, "comments", "ppt/comments.xml", comments)
        .with(PRESENTATION, "authors", "ppt/authors.xml", authors);
    assert_eq!(
        read(&archive).text,
        "## Slide 1\n\n[Chart:\n| Category | Cash |\n|---|---|\n| Sales | 1,200 |\n| Rent | -950 |\n]\n\n\
         [Chart:\n| Category | Category | Cash |\n|---|---|---|\n| In | Sales | 3 |\n| Out | Rent | 2 |\n]\n\n\
         [Resolved comment by Ann: Net?]\n\n[Reply by Bo: Yes.]"
    );
}

#[test]
fn what_cannot_be_read_is_marked_and_remarked_on() {
    let picture = "<p:pic><p:nvPicPr><p:cNvPr descr='A map'/></p:nvPicPr><p:blipFill><a:blip r:embed='gone'/></p:blipFill></p:pic>";
    let reading = read(&one_slide(&(frame("<p:oleObj progId='Excel.Sheet.12'/>") + picture)));
    assert_eq!(
        reading.text,
        "## Slide 1\n\n[Embedded file: Excel.Sheet.12]\n\n![A map](not saved)"
    );
    assert_eq!(
        Vec::from_iter(reading.remarks.lines().skip(1)),
        [
            "Embedded files were not read. Their places are marked.",
            "Not saved: an image that is missing."
        ]
    );
}
