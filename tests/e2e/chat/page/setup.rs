//! Setting up a model in the page.

use std::io::Read;

use harness_test_support::{Browser, Scratch};
use serde_json::json;

use super::{Chatting, Ui};
use crate::chat::{NEW_KEY, OLD_KEY, keyed_server, run_setup};
use crate::conversations::{against, answering, assert_lacks};
use crate::fixtures::{assert_has, with_workspace};

const UI: [&str; 4] = ["ui", "--port", "0", "--no-browser"];

fn type_key<'a>(page: &'a Browser, key: &str) -> &'a Browser {
    page.click("#setup-key", "").evaluate("document.activeElement.select()");
    page.write(key).press("Enter")
}

/// Checks that the key is nowhere in the page or its storage, and in no file but that of the keys.
fn assert_key_is_unseen(key: &str, page: &Browser, scratch: &Scratch) {
    let values = "[...document.querySelectorAll('input')].map((it) => it.value)";
    let all =
        format!("[document.body.outerHTML, {values}, {{...sessionStorage, ...localStorage}}]");
    assert_lacks(page.evaluate(&all).to_string() + &page.requests().concat(), key);
    let files = scratch.snapshot(&scratch.home).into_keys().filter(|it| it.is_file());
    for file in files.filter(|it| !it.ends_with("keys.toml")) {
        assert_lacks(String::from_utf8_lossy(&std::fs::read(file).unwrap()), key);
    }
}

#[test]
fn with_no_model_the_page_asks_for_one_and_shows_the_key_nowhere() {
    let (scratch, (server, accepted)) = (with_workspace(), keyed_server());
    *accepted.lock().unwrap() = NEW_KEY;
    let mut ui = Ui::of(&mut scratch.command(&UI));
    let page = Browser::open(&ui.url);
    page.as_phone().shows("#provider-list", "needs a key").press("Escape");
    page.click("#provider-list button", "custom").click("#setup-url", "").write(&server.base_url());

    type_key(&page, OLD_KEY).shows("#setup-notes", "cannot be listed");
    page.click("#setup-model-name", "").write("small").click("#setup-save", "");
    page.shows("#setup-notes.error", "Bad key: Bearer [key]");
    assert!(!scratch.home.join("keys.toml").exists());

    type_key(page.click("#setup-to-access", ""), NEW_KEY).shows("#setup-model-list", "large");
    page.click("#setup-model-list button", "large").click("#setup-save", "");
    page.shows("#setup-summary", "custom/large answers").shows("#setup-summary", "keys.toml");
    page.click("#setup-done button", "").shows("#model", "large");
    page.click("#message", "").write("Hi").click("#send", "").says("I am large.");

    page.click("#toggle-sidebar", "").click("#show-setup", "");
    page.shows("#provider-list", "its key is in");
    [OLD_KEY, NEW_KEY].iter().for_each(|key| assert_key_is_unseen(key, &page, &scratch));
    assert_eq!(json!(page.errors()), json!([]));
    assert_eq!(scratch.harness(&["run", "x"]).ok(), "I am large.\n");

    let mut printed = String::new();
    ui.interrupt();
    ui.child.stderr.take().unwrap().read_to_string(&mut printed).unwrap();
    assert_has(&printed, "the page asks for one");
    assert_lacks(&printed, "sk-");
}

#[test]
fn a_refused_key_is_replaced_in_a_terminal_or_in_the_page_with_no_restart() {
    let (scratch, (server, accepted)) = (with_workspace(), keyed_server());
    run_setup(&scratch, &server, OLD_KEY, "small");
    let ui = Ui::of(&mut scratch.command(&UI));
    let page = ui.open();
    *accepted.lock().unwrap() = NEW_KEY;
    page.send("One").says("harness setup");
    run_setup(&scratch, &server, NEW_KEY, "small");
    page.send("Two").says("I am small.");

    *accepted.lock().unwrap() = OLD_KEY;
    page.click("#pick-model", "").shows("#model-list", "small").click("#change-provider", "");
    type_key(page.click("#provider-list button", "vllm"), OLD_KEY);
    page.shows("#setup-model-list", "large").press("Enter").shows("#setup-summary", "vllm/small");
    page.press("Enter").until("document.activeElement.id === 'message'").send("Three");
    page.until("document.querySelectorAll('.reply').length === 2");
    assert_has(server.last_request().body().to_string(), "Two");
}

#[test]
fn a_choice_in_the_page_wins_over_variables_and_a_missing_key_is_asked_for() {
    let (scratch, (server, _), other) = (with_workspace(), keyed_server(), answering());
    let row =
        format!("[providers.groq]\nbase_url = '{}'\ndefault_model = 'small'", server.base_url());
    scratch.configure(&format!("model = 'groq/large'\n{row}"));
    let mut keyless = Ui::of(&mut scratch.command(&UI));
    let page = Browser::open(&keyless.url);
    page.shows("#provider-list", "groq");
    keyless.interrupt();

    let ui = Ui::of(against(&scratch, &other, &UI).env("GROQ_API_KEY", "a-wrong-one"));
    page.visit(&ui.url).shows("#figures", "jail").click("#show-setup", "");
    page.click("#provider-list button", "groq").shows("#setup-key-note", "GROQ_API_KEY");
    // A hosted provider's key goes to no address that a request names.
    page.evaluate(&format!("document.querySelector('#setup-url').value = '{}'", other.base_url()));
    type_key(&page, OLD_KEY).shows("#setup-model-list", "large").click("#setup-save", "");
    page.shows("#setup-summary", "HARNESS_MODEL is set")
        .press("Enter")
        .until("document.activeElement.id === 'message'");
    page.send("Hi").says("I am small.").shows("#model", "groq/small");
    assert!(other.requests().is_empty());
}
