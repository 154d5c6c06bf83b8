//! A site's own Markdown is used where it offers that.

use harness_test_support::Response;
use serde_json::json;

use super::pages::{CLOSING, OPENING, article};
use super::{Site, assert_lacks, content, html, typed};
use crate::fixtures::assert_has;

#[test]
fn markdown_is_asked_for_first_and_html_for_what_it_lacks() {
    let site = Site::new(|request| match request.headers["accept"].starts_with("text/markdown,") {
        true => typed("text/markdown; charset=utf-8", "The *site's* own"),
        false => html(article("", "<h2 id=x7>Method</h2>")),
    });
    assert_eq!(content(&site.fetch("/").ok()), "The *site's* own");
    assert_has(site.fetch_with("/", json!({"full_page": true})).ok(), "All rights reserved");
    assert_eq!(content(&site.fetch("/#x7").ok()), format!("## Method\n\n{CLOSING}"));
    assert_eq!(content(&site.fetch("/#nowhere").ok()), "The *site's* own");
    assert_eq!(site.server.requests().len(), 2);
}

#[test]
fn a_link_to_markdown_is_followed_if_it_has_the_pages_text() {
    let site = Site::new(|request| match request.path.as_str() {
        "/whole.md" => typed("text/markdown", format!("{OPENING}\n\n_Own_ {CLOSING}")),
        "/summary.md" => typed("text/markdown", "_Own_ words on tides"),
        "/gone.md" => Response::raw(404, ""),
        path => {
            // The same server by another name is another origin.
            let elsewhere = format!(
                "http://{}/whole",
                request.headers["host"].replace("127.0.0.1", "localhost")
            );
            let target = if path == "/elsewhere" { &elsewhere } else { path };
            html(article(
                &format!("<link rel=alternate type=text/markdown href='{target}.md'>"),
                "",
            ))
        }
    });
    assert_eq!(content(&site.fetch("/whole").ok()), format!("{OPENING}\n\n_Own_ {CLOSING}"));
    for path in ["/summary", "/gone", "/elsewhere"] {
        assert_eq!(content(&site.fetch(path).ok()), format!("{OPENING}\n\n{CLOSING}"));
    }
    assert_lacks(&site.fetch_with("/whole", json!({"full_page": true})).ok(), "_Own_");
}
