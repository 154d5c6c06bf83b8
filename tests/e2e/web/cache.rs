//! Only a successful read comes from the cache, and only for a while.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use harness_test_support::Response;
use serde_json::json;

use super::{Site, content, html};

fn counting() -> Site {
    Site::new(|request| html(format!("Visit {}", request.number)))
}

fn cached_files(site: &Site) -> Vec<PathBuf> {
    let files = site.scratch.snapshot(&site.scratch.home).into_keys();
    files.filter(|path| path.parent().unwrap().ends_with("pages")).collect()
}

#[test]
fn the_same_page_is_fetched_once() {
    let site = counting();
    for (path, text) in [("/a", "Visit 0"), ("/a#part", "Visit 0"), ("/a?b", "Visit 1")] {
        assert_eq!(content(&site.fetch(path).ok()), text);
    }
}

#[test]
fn a_failure_or_an_obstacle_is_fetched_again() {
    let site = Site::new(|request| match request.number {
        0 => Response::raw(500, ""),
        1 => html("<title>Just a moment...</title>"),
        _ => html("At last"),
    });
    site.fetch("/").fails("HTTP 500");
    site.fetch("/").ok();
    assert_eq!(content(&site.fetch("/").ok()), "At last");
}

#[test]
fn a_page_from_an_opened_host_is_not_served_without_the_flag() {
    let site = counting();
    site.fetch("/").ok();
    site.scratch.call("web_fetch", json!({"url": site.url("/")})).fails("--allow-host");
}

#[test]
fn stale_pages_are_fetched_again_and_removed() {
    let site = counting();
    site.fetch("/a").ok();
    site.fetch("/b").ok();
    for path in cached_files(&site) {
        let earlier = SystemTime::now() - Duration::from_secs(16 * 60);
        File::open(path).unwrap().set_modified(earlier).unwrap();
    }
    assert_eq!(content(&site.fetch("/a").ok()), "Visit 2");
    assert_eq!(cached_files(&site).len(), 1);
}

#[test]
fn a_damaged_entry_is_fetched_again() {
    let site = counting();
    site.fetch("/").ok();
    fs::write(&cached_files(&site)[0], "{\"url").unwrap();
    assert_eq!(content(&site.fetch("/").ok()), "Visit 1");
}

#[test]
fn with_no_data_folder_each_call_fetches() {
    let site = counting();
    site.scratch.harness(&["grants", "revoke", "web", "data"]).ok();
    assert_eq!(content(&site.fetch("/").ok()), "Visit 0");
    assert_eq!(content(&site.fetch("/").ok()), "Visit 1");
}
