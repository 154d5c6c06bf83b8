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
