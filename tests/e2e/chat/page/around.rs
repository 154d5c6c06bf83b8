//! What is around the conversation: the sidebar, the pickers, and the page's looks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use harness_test_support::{Browser, ModelServer, Response};

use super::{Chatting, Ui};
use crate::chat::{question, users_messages, with_two_models};
use crate::conversations::{against, answering, read, said, turn, write};
use crate::fixtures::{assert_has, bare_home, empty_home, with_workspace};

#[test]
fn new_chat_and_past_conversations() {
    let (scratch, server) = (with_workspace(), answering());
    turn(&scratch, (0..120).map(|step| read(&format!("file-{step}-"))), &[]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.shows("#greeting", "What shall we do?")
        .send("Fresh")
        .says("Done.")
        .shows("#sessions [aria-current=true]", "Fresh");
    page.click("#sessions button", "Do the task.")
        .says("file-119-")
        .hides("#entries", "Do the task.");
    page.click("#earlier", "earlier").says("Do the task.").says("file-0-").hides("#earlier", "");
    page.click("#new-chat", "").shows("#greeting", "").send("Third").says("Done.");
    assert_eq!(users_messages(&server.last_request()), ["Third"]);
}

#[test]
fn the_model_picker_and_completion() {
    let (scratch, server) = (with_workspace(), with_two_models());
    scratch.write("src/größe.rs", "fn size");
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.click("#pick-model", "scripted")
        .shows("#model-list", "larger-one")
        .write("large")
        .press("Enter")
        // A name that is only the start of a listed one is meant as it is.
        .until("document.querySelector('#model').textContent === 'large'");
    page.click("#pick-model", "")
        .write("r-o")
        .shows("#model-list", "as typed")
        .shows("#model-list", "larger-one")
        .press("ArrowDown");
    // The row keeps the focus when the list is filled again.
    page.evaluate(
        "window.row = document.activeElement;
        document.querySelector('#model-name').dispatchEvent(new Event('input'))",
    );
    page.until("!window.row.isConnected").press("Enter").shows("#model", "larger-one");
    page.click("#message", "")
        .write("/reas")
        .shows("#completions", "how hard")
        .press("Enter")
        .holds("/reasoning ");
    page.shows("#completions [aria-selected=true]", "default")
        .press("ArrowDown")
        .press("ArrowDown")
        .press("Enter")
        .says("Reasoning is set to low");
    page.holds("")
        .write("请看@grö")
        .shows("#completions", "src/größe.rs")
        .press("Tab")
        .holds("请看@src/größe.rs ")
        .press("Enter");
    page.says("I am larger-one.");
    assert_has(said(&server.last_request()), "fn size");
    assert_eq!(server.last_request().body()["reasoning_effort"], "low");
}

#[test]
fn the_folder_picker_takes_any_unicode_name() {
    let scratch = with_workspace();
    let name = "日本語 e\u{301}🎉 100%+&#\" ";
    scratch.write(&format!("../{name}/inner/.keep"), "");
    std::fs::create_dir(scratch.root.join(OsStr::from_bytes(b"latin-\xe9"))).unwrap();
    let server = ModelServer::scripted([
        Response::calls([write("made", "here")]),
        Response::answer("Done."),
    ]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.click("#pick-folder", "~/project")
        .click("#folder-list button", "..")
        .shows("#folder-notes", "1 folder whose name is not UTF-8");
    page.click("#folder-list button", "日本語")
        .shows("#folder-list", "inner")
        .click("#use-folder", "")
        .shows("#folder", "~/日本語");
    page.send("Go").says("Done.");
    assert_eq!(scratch.text(&format!("../{name}/made")), "here");
}

#[test]
fn the_packages_view_has_versions_capabilities_and_pins() {
    let (scratch, server) = (empty_home(), answering());
    let open_view = |pin: &str| {
        let ui = Ui::start(&scratch, &server);
        let page = ui.open();
        let listed = scratch.harness(&["list", "--json"]).json();
        page.click("#show-packages", "").shows(".package", "workspace");
        for package in listed.as_array().unwrap() {
            ["name", "version", "sha256"]
                .iter()
                .for_each(|field| _ = page.shows(".package", package[field].as_str().unwrap()));
        }
        page.shows(".package dd", "run_command").shows(".package dd", "files");
        assert_eq!(page.text(".badge"), pin);
    };
    open_view("not pinned");
    scratch.harness(&["pin", "workspace", "--yes"]).ok();
    open_view("pinned");
}

#[test]
fn it_works_by_keyboard_on_a_narrow_screen_in_light_and_dark() {
    let scratch = with_workspace();
    let wide = format!(
        "{}\n\n```\n{0}\n```\n\n|{}\n|{}\n\nThe end.",
        "w".repeat(300),
        "column|".repeat(20),
        "-|".repeat(20)
    );
    let server = ModelServer::scripted([question(), Response::answer(&wide)]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    let focus_on = |key: &str, words: &str| {
        let has_it = format!(
            "document.activeElement.matches('button') && (document.activeElement.ariaLabel ?? document.activeElement.textContent).includes('{words}')"
        );
        assert!(
            (0..30).any(|_| page.press(key).evaluate(&has_it) == true),
            "no key reaches {words}"
        );
        page.press("Enter")
    };
    page.resize(360, 640, 1).hides("#new-chat", "").send("Go").shows("#choices :enabled", "blue");
    focus_on("Shift+Tab", "blue").says("The end.");
    assert_eq!(page.evaluate("[document.documentElement, document.querySelector('#scroller')].map((it) => it.scrollWidth <= 360)"), serde_json::json!([true, true]));
    focus_on("Tab", "Conversations")
        .shows("#sessions", "Go")
        .press("Enter")
        .shows("#greeting", "")
        .hides("#new-chat", "");

    let paper = || page.evaluate("getComputedStyle(document.body).backgroundColor");
    let (light, dark) = (paper(), (page.prefer("dark"), paper()).1);
    assert_ne!(light, dark);
    page.resize(1100, 800, 1).click("#theme", "").reload();
    assert_eq!(paper(), light);
}

#[test]
fn the_page_asks_before_it_works_in_the_home_folder() {
    let (scratch, server) = (bare_home(), answering());
    let flags = ["ui", "--port", "0", "--no-browser", "--folder", ".."];
    let ui = Ui::of(&mut against(&scratch, &server, &flags));
    let page = Browser::open(&ui.url);
    page.says("your whole home folder").click("#choices :enabled", "Allow");
    page.shows("#figures", "jail").send("Hi").says("Done.");
}
