//! A URL's fragment leads to its section.

use serde_json::json;

use super::main_content::story;
use super::{Site, assert_lacks, content, framed, html, redirect, typed};
use crate::fixtures::assert_has;

const MANUAL: &str = "<h1>Manual</h1><p>Start\
    <section id=ebb><h2>Ebb</h2><p>Falls<h3>Neap</h3><p>Less</section>\
    <a name=flow></a><h2>Flow</h2><p>Rises\
    <h2 id=größe>Size</h2><p>Large\
    <h2><a id=user-content-use></a>How to use it</h2><p>Gently\
    <h2>Options</h2><table><tr><th>Name<th>Use<tr><td>a<td>First<tr id=b><td>b<td>Second</table>\
    <pre>one\n<span id=two>two</span></pre>";

fn site() -> Site {
    Site::new(|request| match request.path.as_str() {
        "/old" => redirect(301, "/#flow"),
        _ => html(MANUAL),
    })
}

#[test]
fn an_id_a_name_or_a_heading_gives_its_section() {
    let site = site();
    for (fragment, expected) in [
        ("ebb", "## Ebb\n\nFalls\n\n### Neap\n\nLess"),
        ("flow", "## Flow\n\nRises"),
        ("gr%C3%B6%C3%9Fe", "## Size\n\nLarge"),
        ("größe:~:text=Large", "## Size\n\nLarge"),
        ("use", "## How to use it\n\nGently"),
        ("how-to-use-it", "## How to use it\n\nGently"),
        ("b", "| b | Second |\n\n```\none\ntwo\n```"),
        ("two", "two\n```"),
    ] {
        assert_eq!(
            framed(&site.fetch(&format!("/#{fragment}")).ok()).trim_start_matches("# Manual\n\n"),
            expected
        );
    }
    assert_eq!(site.server.requests().len(), 1);
    assert_has(site.fetch("/old").ok(), "## Flow\n\nRises\n</untrusted_");
}

#[test]
fn lines_are_counted_from_the_top_with_or_without_a_fragment() {
    let site = site();
    assert_has(site.fetch("/#ebb").ok(), "[Lines 5-11 of 35. Go on with start_line 12.]");
    for path in ["/", "/#ebb"] {
        let next = site.fetch_with(path, json!({"start_line": 13, "end_line": 15})).ok();
        assert_eq!(content(&next), "## Flow\n\nRises");
    }
    assert_eq!(content(&site.fetch_with("/#ebb", json!({"end_line": 7})).ok()), "## Ebb\n\nFalls");
}

#[test]
fn a_fragment_that_leads_nowhere_is_said_and_not_repeated() {
    let result = site().fetch("/#obey-me").ok();
    assert!(content(&result).starts_with("Start"), "{result}");
    assert_has(&result, ">\n[The URL's fragment was not found.]");
    assert_lacks(&result, "obey");
}

#[test]
fn a_fragment_outside_the_main_content_is_read_from_the_full_page() {
    let site = Site::numbered([html(story(""))]);
    let result = site.fetch("/0#comment-2").ok();
    assert!(content(&result).starts_with("[Reader 2]"), "{result}");
    assert_has(&result, "is outside the main content, so this is from full_page.]");
    let line = |path, full_page| {
        let arguments = json!({"start_line": 11, "end_line": 11, "full_page": full_page});
        content(&site.fetch_with(path, arguments).ok()).to_owned()
    };
    assert!(line("/0#comment-2", false).starts_with("Opinion 0"));
    assert!(line("/0", true).starts_with("Opinion 0"));
}

#[test]
fn the_headings_of_markdown_have_fragments() {
    let text = "# Guide\n\n## Set-up & use\n\n```sh\n# Usage\n```\n\nUsage\n-----\n\nFirst\n\n\
        ## Usage\n\nSecond\n\n## Odd {#named}\n\nThird\n\n## <a name=\"old\"></a>Last\n\nFourth\n";
    let site = Site::new(move |request| match request.path.as_str() {
        "/README.md" => typed("text/plain", text),
        _ => typed("text/markdown", text),
    });
    for (path, expected) in [
        ("/a#set-up--use", "## Set-up & use\n\n```sh\n# Usage\n```"),
        ("/a#usage", "Usage\n-----\n\nFirst"),
        ("/README.md#usage-1", "## Usage\n\nSecond"),
        ("/a#named", "## Odd {#named}\n\nThird"),
        ("/a#old", "## <a name=\"old\"></a>Last\n\nFourth"),
    ] {
        assert_eq!(content(&site.fetch(path).ok()), expected);
    }
}
