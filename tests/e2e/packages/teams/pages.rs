//! The web pages that `publish` writes, in a real browser.

use harness_test_support::{Browser, sha256};
use serde_json::json;

use super::Key;
use crate::fixtures::{assert_has, bare_home};
use crate::packages::web::StaticServer;
use crate::packages::{answer, named, publish, replace_in, sh};

const MARKUP: &str = "</pre><script>document.title=\"run\"</script><img src=x> &amp;";

#[test]
fn they_describe_each_package_and_its_text_stays_text() {
    let scratch = bare_home();
    let key = Key::new(&scratch, "release", "ed25519");
    publish(&scratch, "notes", "1.0.0", "").ok();
    let folder = named(
        &scratch,
        "notes",
        "1.1.0+b7",
        "harness = '>=0.2'\n[capabilities]\nhosts = ['<b>x</b>']",
    );
    replace_in(&scratch, &format!("{folder}/package.toml"), "A test", MARKUP);
    scratch.write(&format!("{folder}/CHANGELOG.md"), format!("## 1.1.0\n{MARKUP}"));
    let archive =
        sh(&scratch, &format!("publish {folder} --registry ../registry --sign {}", key.path)).ok();
    let bytes = scratch.bytes(archive.trim());
    scratch.harness(&["yank", "notes@1.0.0", "--registry", "../registry", "--reason", MARKUP]).ok();

    let server = StaticServer::start(&scratch);
    let browser = Browser::open(&format!("{}/", server.1));
    browser.shows("li", MARKUP).click("a", "notes").shows("h1", "1.1.0+b7");
    let page = browser.text("main");
    for words in
        ["send web requests to <b>x</b>", ">=0.2", &sha256(&bytes), &key.fingerprint, "Published"]
    {
        assert_has(&page, words);
    }
    // They are the description, the changelog and the reason for the yank.
    assert_eq!(page.matches(MARKUP).count(), 3);
    let injected = "[document.title, document.querySelectorAll('main :is(script, img, b)').length]";
    assert_eq!(browser.evaluate(injected), json!(["notes", 0]));
    assert_eq!(browser.errors(), Vec::<serde_json::Value>::new());

    browser.shows(".command", &server.1);
    sh(
        &scratch,
        &format!("{} --yes", browser.text(".command").trim().trim_start_matches("harness ")),
    )
    .ok();
    assert_eq!(answer(&scratch, "notes"), "1.1.0+b7");
    let download = browser.evaluate("document.querySelector('a[href$=\".tar.gz\"]').href");
    assert_eq!(download, format!("{}/notes/notes-1.1.0+b7.tar.gz", server.1));
}

#[test]
fn an_owners_own_page_stays_and_a_registry_without_pages_gets_them_all() {
    let scratch = bare_home();
    let exists = |path: &str| scratch.root.join("registry").join(path).exists();
    sh(
        &scratch,
        &format!(
            "publish {} --registry ../registry --no-pages",
            named(&scratch, "old", "1.0.0", "")
        ),
    )
    .ok();
    sh(&scratch, "yank old@1.0.0 --registry ../registry").ok();
    assert!(!exists("index.html") && !exists("old/index.html"));

    scratch.write("../registry/index.html", "Ours");
    publish(&scratch, "notes", "1.0.0", "").says("index.html was not made by harness").ok();
    assert_eq!(scratch.text("../registry/index.html"), "Ours");
    assert!(exists("old/index.html") && exists("notes/index.html"));
}
