//! Which pages are read as stories, and what is left out of them.

use super::assert_lacks;
use super::pages::{CLOSING, OPENING, read};
use crate::fixtures::assert_has;

const ARTICLE: &str = "<meta property=og:type content=article>";
/// Only a story loses this.
const PHOTOGRAPH: &str = "<figure><img src=a.jpg><figcaption>A boat at dawn</figcaption></figure>";

fn numbered(count: usize, make: impl Fn(usize) -> String) -> String {
    (1..=count).map(make).collect()
}

fn paragraphs(count: usize) -> String {
    numbered(count, |n| format!("<p>Paragraph {n}: {OPENING}</p>"))
}

/// An article under a menu, with `middle` between its paragraphs and `end` after them.
fn page(head: &str, middle: &str, end: &str) -> String {
    let menu = numbered(12, |n| format!("<a href=/desk/{n}>Desk {n}</a> "));
    format!(
        "{head}<nav>{menu}</nav><h1>Tides</h1>\
         <div class=text>{}{middle}<p>{CLOSING}</p>{end}</div>",
        paragraphs(8)
    )
}

#[test]
fn a_publishers_metadata_marks_a_story() {
    assert_has(read(page("", PHOTOGRAPH, "")), "A boat");
    for mark in ["<meta name=news_keywords content=sea>", "<meta property=og:type content=blog>"] {
        assert_lacks(&read(page(mark, PHOTOGRAPH, "")), "A boat");
    }
}

#[test]
fn backticks_that_are_typed_as_quotation_marks_are_no_code() {
    let with = |words: &str| read(page(ARTICLE, &format!("<p>{words}<p>{words}{PHOTOGRAPH}"), ""));
    assert_lacks(&with("It was `high`."), "A boat");
    assert_has(with("It was <code>high</code>."), "A boat");
}

#[test]
fn a_gallery_is_not_taken_for_the_text() {
    let slides = numbered(6, |n| {
        format!("<div class=slide><img src={n}.jpg><p>Caption of slide {n}: {CLOSING}</p></div>")
    });
    let text = paragraphs(8);
    let result =
        read(format!("{ARTICLE}<h1>Tides</h1><div>{slides}</div><div class=a>{text}</div>"));
    assert_has(&result, "Paragraph 1");
    assert_lacks(&result, "Caption");
}

#[test]
fn a_slideshow_is_left_out_and_numbered_steps_are_not() {
    let with = |count: usize| {
        let items = numbered(count, |n| format!("<li><h2>{n}/{count} Pier</h2><p>Item: {CLOSING}"));
        read(page(ARTICLE, &format!("<img src=a><img src=b><img src=c><div><ul>{items}</div>"), ""))
    };
    assert_lacks(&with(15), "Item");
    assert_eq!(with(5).matches("Item").count(), 5);
}

#[test]
fn a_videos_controls_and_a_titled_caption_are_left_out() {
    let boxes = "<div><video></video><div>Playback rate</div><div>Font size</div></div>\
        <figure><img src=a.jpg><figcaption><h2>A boat at dawn</h2></figcaption></figure>";
    let result = read(page(ARTICLE, boxes, ""));
    assert_lacks(&result, "Playback");
    assert_lacks(&result, "A boat");
}

#[test]
fn a_paragraph_that_a_box_repeats_is_given_once() {
    let result = read(page(ARTICLE, &format!("<div class=narrow><p>{CLOSING}</div>"), ""));
    assert_eq!(result.matches(CLOSING).count(), 1, "{result}");
}

#[test]
fn a_closing_list_loses_the_sites_own_stories_and_keeps_its_sources() {
    let list = "<ul><li><a href=/next>Ten more things to know about the open sea</a>\
        <li><a href=https://journal.test/1>A century of tide records from one coast</a></ul>";
    let result = read(page(ARTICLE, "", list));
    assert_lacks(&result, "Ten more");
    assert_has(&result, "A century");
    assert_has(read(page(ARTICLE, list, "")), "Ten more");
}

#[test]
fn a_digest_keeps_its_links() {
    let links = numbered(20, |n| {
        format!("<p><a href=https://shop.test/{n}>A brass barometer for the wall, model {n}</a>")
    });
    let result = read(format!("{ARTICLE}<h1>Offers</h1><div>{}{links}</div>", paragraphs(2)));
    assert_eq!(result.matches("barometer").count(), 20, "{result}");
}

#[test]
fn the_next_story_of_an_endless_page_is_left_out() {
    let story = |title: &str, text: String| {
        format!("<article><header><h1>{title}</h1></header><div class=text>{text}</div></article>")
    };
    let first = story("Tides", paragraphs(4));
    let next = story("Storms", format!("<p>{CLOSING}").repeat(4));
    let result = read(format!("{ARTICLE}<title>Tides</title>{first}{next}"));
    assert_has(&result, "Paragraph 4");
    assert_lacks(&result, CLOSING);
    assert_has(&result, "% left out; see full_page.]");
}

#[test]
fn modules_that_open_with_links_are_no_thread() {
    let module = |class: &str, text: &str| {
        format!(
            "<div class=module><div class={class}><a href=/{class}>More</a></div>\
             <div class=text>{text}</div></div>"
        )
    };
    let first = module("byline", &format!("{}{PHOTOGRAPH}", paragraphs(4)));
    let second = module("tools", CLOSING);
    assert_lacks(&read(format!("{ARTICLE}<h1>Tides</h1><div>{first}{second}</div>")), "A boat");
}

#[test]
fn replies_are_kept_if_one_has_code() {
    let replies = numbered(2, |n| {
        format!(
            "<div class=reply><div><a href=/u/{n}>Reader {n}</a></div>\
             <div><p>Try this.<pre>reset({n})</pre></div></div>"
        )
    });
    let text = paragraphs(8);
    let result =
        read(format!("{ARTICLE}<article><h1>Tides</h1>{text}</article><div>{replies}</div>"));
    for words in ["Reader 1", "reset(1)", "Reader 2", "reset(2)"] {
        assert_has(&result, words);
    }
}

#[test]
fn a_notice_under_short_lines_is_no_story() {
    let lines = numbered(40, |n| format!("<div class=row>Gauge {n} works again</div>"));
    let notice = format!("<div class=notice><p>{OPENING}<p>{CLOSING}</div>");
    let result = read(format!("{ARTICLE}<main><div>{lines}</div>{notice}</main>"));
    assert_eq!(result.matches("works again").count(), 40, "{result}");
}

#[test]
fn a_date_by_the_headline_marks_a_story_unless_a_reply_has_one_too() {
    let with = |after: &str| {
        read(format!(
            "<nav><img src=a><img src=b><img src=c></nav><h1>Tides</h1><div>3 May 2024</div>\
             <div class=text>{}{PHOTOGRAPH}<p>{CLOSING}</div>{after}",
            paragraphs(8)
        ))
    };
    assert_lacks(&with(""), "A boat");
    assert_has(with("<div><div>4 May 2024</div><div>Same here</div></div>"), "Same here");
}

#[test]
fn a_box_of_other_stories_is_no_reply() {
    let titles = numbered(6, |n| {
        format!(
            "<div><img src={n}.jpg><a href=/{n}>Ten more things to know about sea {n}</a></div>"
        )
    });
    let others = format!("<article>{titles}<div><p>More every day.</div></article>");
    let result = read(page("", PHOTOGRAPH, "") + &others);
    assert_has(&result, CLOSING);
    assert_lacks(&result, "A boat");
}
