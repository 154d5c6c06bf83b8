//! Issues, forums and questions keep their replies, with authors and code.

use serde_json::json;

use super::forums::{FORUMS, SUBJECT};
use super::pages::{CLOSING, OPENING, read};
use super::{Site, assert_lacks, content, html};
use crate::fixtures::assert_has;

#[test]
fn every_post_comes_with_its_author_and_its_code() {
    let long = format!("<p>{OPENING}</p>").repeat(12);
    let threads = [
        vec![
            ("ada", "<p>It drifts.</p>".to_owned()),
            ("grace", format!("<p>Check the cable. {CLOSING}</p>")),
            ("linus", "<p>Same here</p>".to_owned()),
            ("edsger", format!("<p>Do this. {CLOSING}</p><pre>if drift:\n    reset()</pre>")),
        ],
        vec![("ada", format!("<p>It drifts.</p>{long}")), ("linus", "<p>Same here</p>".to_owned())],
    ];
    let cases: Vec<_> =
        FORUMS.iter().flat_map(|forum| threads.iter().map(move |it| (forum, it))).collect();
    let site = Site::numbered(cases.iter().map(|(forum, posts)| html(forum.thread(posts))));
    for (number, (forum, posts)) in cases.iter().enumerate() {
        let result = site.fetch(&format!("/{number}")).ok();
        let has = |words: &str| {
            assert!(result.contains(words), "{}: no {words:?} in {result}", forum.name)
        };
        has(SUBJECT);
        for (author, text) in *posts {
            has(author);
            has(text.split(['<', '>']).nth(2).unwrap());
            if text.contains("<pre>") {
                has("    reset()\n");
            }
        }
    }
}

#[test]
fn replies_that_a_script_would_show_are_read_from_the_pages_data() {
    let post = |name: &str, text: &str| json!({"author": {"login": name}, "createdAt": "2024-03-01", "body": text, "bodyHTML": format!("<p>{text}</p>")});
    let mut issue = post("ada", OPENING);
    issue["timeline"] =
        json!([{"node": post("grace", "Try <code>--reset</code>.")}, {"node": {"label": "bug"}}]);
    let answers = json!({"@type": "QAPage", "mainEntity": {"acceptedAnswer": {"text": "Oil it.", "author": {"name": "linus"}}}});
    let result = read(format!(
        "<main><h1>Drift</h1><p>ada</p><p>{OPENING}</p></main><script type=application/json>{issue}</script>\
         <script type=application/ld+json>{answers}</script>"
    ));
    let replies = "**grace** 2024-03-01\n\nTry `--reset`.\n\n**linus**\n\nOil it.";
    assert_eq!(content(&result), format!("ada\n\n{OPENING}\n\n{replies}"));
}

#[test]
fn an_article_that_is_only_in_the_pages_data_is_read() {
    let data = json!({"@type": "NewsArticle", "articleBody": format!("{OPENING}\n\n{CLOSING}")});
    let page = |body: &str| format!("<script type=application/ld+json>{data}</script>{body}");
    assert_has(read(page("<h1>Tides</h1>")), CLOSING);
    let shown = read(page(&format!("<p>{OPENING}<p>{CLOSING}")));
    assert_lacks(&shown.replacen(CLOSING, "", 1), CLOSING);
}
