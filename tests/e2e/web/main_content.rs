//! What is kept of a page, what is said of the rest, and how to get it.

use serde_json::json;

use super::pages::{CLOSING, OPENING, article, read};
use super::{Site, assert_lacks, content, html};
use crate::fixtures::assert_has;

const NEWS: &str = r#"<script type="application/ld+json">{"@type": "NewsArticle"}</script>"#;

/// A news article, with `middle` in its text and its readers' comments after it.
pub fn story(middle: &str) -> String {
    commented_story(middle, 3)
}

fn commented_story(middle: &str, comments: usize) -> String {
    let comment = |number| {
        format!(
            "<div id=comment-{number}><div><a href=/u/{number}>Reader {number}</a></div>\
             <div><p>Opinion {number}: {CLOSING}</div></div>"
        )
    };
    let comments: String = (0..comments).map(comment).collect();
    let page = article(NEWS, middle).replace("<article>", "<h1>Tides</h1><article>");
    page.replace("<footer>", &format!("<div>{comments}</div><footer>"))
}

#[test]
fn no_section_is_dropped_for_its_id_or_its_class() {
    let names =
        ["related-objects", "shared-memory", "login", "comments", "sidebar", "ads", "footer"];
    let sections = |tag: &str| {
        names
            .map(|it| {
                format!("<{tag} id={it} class={it}><h2>On {it}</h2><p>{it}: {OPENING}</{tag}>")
            })
            .concat()
    };
    let pages = [
        format!("<h1>Manual</h1>{}", sections("div")),
        format!("<nav><a href=/>Home</a></nav><main>{}</main>", sections("section")),
        article("<meta property=og:type content=article>", &sections("section")),
        story(&sections("div")),
    ];
    let site = Site::numbered(pages.map(html));
    for number in 0..4 {
        let result = site.fetch(&format!("/{number}")).ok();
        for name in names {
            assert_has(&result, &format!("## On {name}\n\n{name}: {OPENING}"));
        }
    }
}

#[test]
fn a_story_loses_its_clutter_and_keeps_its_own_boxes() {
    let clutter = "<div>Advertisement</div><div><a href=/next>Ten more things about the sea</a></div>\
        <figure><img src=a.jpg alt='A boat'><figcaption>A boat at dawn</figcaption></figure>";
    let own = "<aside><p>Tides turn twice a day.</aside><div><blockquote>It rose.</blockquote></div>\
        <figure><img src=b.jpg><figcaption>Figure 1: Heights</figcaption></figure>";
    let kept = "Tides turn twice a day.\n\n> It rose.\n\nFigure 1: Heights";
    let result = read(story(&format!("{clutter}{own}")));
    assert_eq!(content(&result), format!("{OPENING}\n\n{kept}\n\n{CLOSING}"));
}

#[test]
fn a_story_keeps_the_entries_of_its_list() {
    let entry =
        |n| format!("<div class=entry><h2>Harbour {n}</h2><div>{n} May</div><p>{CLOSING}</div>");
    let entries: String = (0..5).map(entry).collect();
    let opening = format!("<p>{OPENING}").repeat(8);
    let result =
        read(format!("{NEWS}<h1>Harbours</h1><div class=lead>{opening}</div><div>{entries}</div>"));
    assert_eq!(result.matches(CLOSING).count(), 5, "{result}");
}

#[test]
fn dated_comments_are_no_passage_of_a_story() {
    let comment =
        |n| format!("<div><p>Opinion {n}: {CLOSING}<p>Posted on 3 May 2024 at 10:15</div>");
    let (text, comments) =
        (format!("<p>{OPENING}").repeat(8), (0..4).map(comment).collect::<String>());
    let result =
        read(format!("{NEWS}<h1>Tides</h1><div id=text>{text}</div><div id=talk>{comments}</div>"));
    assert_lacks(&result, "Opinion");
    assert_has(&result, "% left out; see full_page.]");
}

#[test]
fn a_notable_loss_is_said_and_full_page_has_it_all() {
    let site = Site::numbered([html(story("")), html(article("", ""))]);
    let main = site.fetch("/0").ok();
    assert_lacks(&main, "Opinion");
    assert!(main.trim_end().ends_with(">\n[64% left out; see full_page.]"), "{main}");

    let full = site.fetch_with("/0", json!({"full_page": true})).ok();
    for words in ["Front page", OPENING, "Reader 2", "Opinion 2", "All rights reserved"] {
        assert_has(&full, words);
    }
    assert_lacks(&full, "left out");
    assert_eq!(site.server.requests().len(), 1);
    // A menu and a footer are no loss.
    assert_lacks(&site.fetch("/1").ok(), "left out");
}

#[test]
fn comments_never_take_the_place_of_a_text_that_has_no_headline() {
    assert_has(read(commented_story("", 20).replace("<h1>Tides</h1>", "")), OPENING);
}

#[test]
fn a_landmark_that_is_never_closed_hides_nothing() {
    let result = read(format!("<nav><a href=/>Home</a><h1>Tides</h1><p>{OPENING}<p>{CLOSING}"));
    assert_has(result, &format!("{OPENING}\n\n{CLOSING}"));
}
