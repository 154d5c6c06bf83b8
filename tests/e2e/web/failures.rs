//! Bad URLs, statuses and redirects.

use harness_test_support::Response;
use serde_json::json;

use super::{Site, content, framed, html, redirect};
use crate::fixtures::assert_has;

#[test]
fn a_status_is_explained_and_the_sites_words_are_framed() {
    let challenge = Response::raw(503, "<html><form id=challenge-form></form>Its words");
    let cases = [
        (
            Response::raw(403, "Its words"),
            "HTTP 403. The site blocked the request. Try browser_fetch",
        ),
        (Response::raw(429, "Its words").header("retry-after", "20"), "Try again in 20 s"),
        (Response::raw(402, "Its words"), "paywall"),
        (Response::raw(404, "Its words"), "no such page"),
        (Response::raw(500, "Its words"), "The server failed"),
        (challenge, "check for robots"),
    ];
    let site = Site::numbered(cases.iter().map(|(response, _)| response.clone()));
    for (number, (_, words)) in cases.iter().enumerate() {
        let error = site.fetch(&format!("/{number}")).fails(words).stderr;
        assert_has(framed(&error.replace("\n  ", "\n")), "Its words");
    }
}

#[test]
fn ten_redirects_are_followed_and_no_more() {
    let site = Site::new(|request| match request.path[1..].parse::<usize>().unwrap() {
        0 => html("Arrived"),
        left => redirect([301, 302, 303, 307, 308][left % 5], &(left - 1).to_string()),
    });
    assert_eq!(content(&site.fetch("/10").ok()), "Arrived");
    site.fetch("/11").fails("redirects more than 10 times");
}

#[test]
fn a_redirect_loop_ends_at_its_first_turn() {
    let site = Site::numbered([redirect(302, "/1"), redirect(302, "/0")]);
    site.fetch("/0").fails("redirects in a loop");
    assert_eq!(site.server.requests().len(), 2);
}

#[test]
fn a_bad_url_is_refused_at_first_or_in_a_redirect() {
    let site = Site::numbered([redirect(302, "file:///notes.txt"), redirect(302, "http://[")]);
    site.fetch("/0").fails("Only http and https");
    site.fetch("/1").fails("redirects to a bad URL");
    let fetch = |url: &str| site.scratch.call("web_fetch", json!({"url": url}));
    fetch("some words").fails("is not a URL");
    fetch(&site.url("/0").replace("//", "//me:secret@")).fails("user name or a password");
}

#[test]
fn a_cut_body_is_an_error_and_an_empty_one_is_said() {
    let site = Site::numbered([html("<p>The start").then_cut(), html("")]);
    assert_eq!(site.fetch("/0").exits(1).stdout, "");
    assert_has(site.fetch("/1").ok(), "[The page has no text.]");
}
