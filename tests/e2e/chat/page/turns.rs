//! Turns, and what the user does during them.

use harness_test_support::{ModelServer, Response, eventually};
use serde_json::json;

use super::{Chatting, Ui};
use crate::chat::{held_back, question, unfinished, users_messages, wanting_network};
use crate::conversations::{against, edit, said, shell, turn, with_tools};
use crate::fixtures::{assert_has, picture, with_workspace};
use crate::permissions::{LABELS, outside_server};

#[test]
fn a_task_a_question_a_cancel_a_follow_up_and_an_undo() {
    let scratch = with_workspace();
    scratch.write("paint.txt", "the wall is white\n");
    let server = ModelServer::scripted([
        question(),
        Response::calls([edit("paint.txt", "white", "blue")]),
        Response::answer("It is blue now."),
        unfinished("Let me think about"),
        Response::answer("As you wish."),
    ]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.send("Paint the wall.")
        .says("Which colour?")
        .click("#choices button", "blue")
        .says("It is blue now.");
    page.shows(".call.done", "edit_file")
        .shows(".file .removed", "the wall is white")
        .shows(".file .added", "the wall is blue");
    assert_eq!(scratch.text("paint.txt"), "the wall is blue\n");

    page.send("And the door?").says("Let me think about").click("#stop", "Stop").says("Cancelled.");
    page.until("document.activeElement.id === 'message'").send("Never mind.").says("As you wish.");
    assert_eq!(
        users_messages(&server.last_request()),
        ["Paint the wall.", "And the door?", "Never mind."]
    );
    assert_eq!(server.last_request().results()[0], "blue");

    page.send("/undo").says("Undid turn 1: paint.txt.");
    assert_eq!(scratch.text("paint.txt"), "the wall is white\n");
    page.send("/exit").shows("#connection", "harness has ended");
    assert_eq!(json!(page.errors()), json!([]));
}

#[test]
fn a_reload_in_the_middle_of_a_turn_loses_nothing() {
    let scratch = with_workspace();
    let server = ModelServer::scripted([question(), unfinished("So far it")]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.send("Start")
        .says("Which colour?")
        .reload()
        .shows("#choices", "2. blue")
        .send("green")
        .says("So far it");
    page.send("Later")
        .shows("#queue", "Later")
        .write("a draft")
        .pick_files("#files", &[&picture(&scratch, "a.png")])
        .shows("#pictures li", "");

    page.reload()
        .says("Start")
        .shows(".answer", "green")
        .says("So far it")
        .shows("#queue", "Later");
    page.holds("a draft").shows("#pictures li", "").shows("#stop", "Stop");
    assert_eq!(page.evaluate("location.search"), "");
    page.press("Escape").says("Cancelled.").holds("Later\na draft");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_message_typed_during_a_turn_waits_and_a_second_tab_sees_all() {
    let (scratch, (server, release)) =
        (with_workspace(), held_back(["First.", "Second."].map(Response::answer)));
    let ui = Ui::start(&scratch, &server);
    let (page, other) = (ui.open(), ui.open());
    page.send("One")
        .shows("#activity", "Thinking")
        .write("Two")
        .press("Shift+Enter")
        .write("lines")
        .press("Enter");
    other.shows("#queue", "Two lines");
    drop(release);
    other.says("Second.").hides("#queue", "Two");
    assert_eq!(users_messages(&server.last_request()), ["One", "Two\nlines"]);
    page.holds("").press("ArrowUp").holds("Two\nlines");
}

#[test]
fn permissions_are_asked_in_place_and_long_output_is_folded() {
    let scratch = with_tools();
    let asks =
        ["touch denied", "touch once", "touch lasting", "touch unasked"].map(wanting_network);
    let server = ModelServer::scripted(
        asks.into_iter()
            .chain([Response::calls([shell("seq -f 'row %g' 20")]), Response::answer("Done.")]),
    );
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.send("Go").shows(".request", "touch denied").click("#choices button", "Deny");
    page.shows(".request", "touch once").click("#choices button", "Allow once");
    page.shows(".request", "touch lasting")
        .click("#choices button", "Allow for this conversation")
        .says("Done.");
    let made =
        ["denied", "once", "lasting", "unasked"].map(|name| scratch.project.join(name).exists());
    assert_eq!(made, [false, true, true, true]);
    page.says("row 20").hides("#entries", "row 10").click("summary", "seq -f").says("row 10");
}

#[test]
fn pictures_come_by_picker_drop_and_paste_and_a_tools_picture_is_shown() {
    let scratch = with_workspace();
    let file = picture(&scratch, "a.png");
    let server = ModelServer::scripted([
        Response::call("read_image", json!({"path": "a.png"})),
        Response::answer("Red."),
    ]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    let canvas = "(() => { const it = new OffscreenCanvas(8, 8); it.getContext('2d'); return it.convertToBlob(); })()";
    let count = |selector: &str, count: usize| {
        page.until(&format!("[...document.querySelectorAll('{selector} img')].filter((it) => it.naturalWidth).length === {count}"))
    };
    page.pick_files("#files", &[&file, &file])
        .drop_files(&[&file])
        .paste(&format!("write([new ClipboardItem({{'image/png': {canvas}}})])"));
    count("#pictures", 4).click("#pictures button", "×");
    count("#pictures", 3).click("#message", "").send("What colour?").says("Red.");
    for (selector, pictures) in [("#pictures", 0), (".user", 3), (".call", 1)] {
        count(selector, pictures);
    }
    assert_eq!(said(&server.requests()[0]).matches("data:image/png").count(), 3);
}

#[test]
fn a_second_click_allows_nothing_and_an_older_draft_answers_nothing() {
    let scratch = with_tools();
    let (server, release) =
        held_back([question(), wanting_network("touch a"), Response::answer("Done.")]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.evaluate(
        "const choices = document.querySelector('#choices');
         new MutationObserver(() => choices.firstChild?.click()).observe(choices, {childList: true})",
    );
    page.send("Go").write("Also this");
    drop(release);
    page.shows("#choices", "blue").press("Enter").shows("#queue", "Also this").send("2");
    page.click("#choices button", "Deny").says("Done.");
    assert_eq!(server.last_request().results()[0], "blue");
    assert_eq!(users_messages(&server.last_request()), ["Go", "Also this"]);
    assert!(!scratch.project.join("a").exists());
}

#[test]
fn a_cancelled_message_goes_back_to_its_own_tab_and_an_entry_changes_in_place() {
    let scratch = with_tools();
    let server = ModelServer::scripted([Response::calls([shell("sleep 600")])]);
    let ui = Ui::start(&scratch, &server);
    let (other, page) = (ui.open(), ui.open());
    page.send("Go").click(".running summary", "sleep").click("#message", "").send("Later");
    page.click("#sessions button", "Go")
        .shows("#queue", "Later")
        .evaluate("window.line = document.querySelector('summary'); 0");
    other.click("#stop", "").says("Cancelled.");
    page.holds("Later")
        .shows(".failed details[open]", "command: sleep 600")
        .until("line.isConnected");
    other.holds("");
}

#[test]
fn a_request_for_a_host_says_who_asks_and_offers_every_answer() {
    let (scratch, (_outside, arguments)) = (with_tools(), outside_server());
    let server = ModelServer::scripted([
        Response::call("run_command", arguments),
        Response::answer("Done."),
    ]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.send("Go").shows(".request", "Asked by run_command of the package terminal");
    LABELS.iter().for_each(|label| _ = page.shows("#choices", label));
    page.click("#choices button", "Always allow in this project").says("From outside.");
    assert_has(scratch.harness(&["grants"]).ok(), "Always allowed:\n--net ");
}

#[test]
fn no_control_ends_a_turn_unasked() {
    let (scratch, server) = (with_workspace(), ModelServer::scripted([unfinished("So far")]));
    turn(&scratch, [], &[]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.send("Go").says("So far").click("#new-chat", "").click("#sessions button", "Do the task.");
    page.click("#pick-folder", "").shows("#folder-list", "..").click("#use-folder", "");
    eventually(|| (page.confirmations().len() == 3).then_some(()), || "three questions".to_owned());
    page.shows("#stop", "Stop").says("So far");
    page.will_confirm().click("#use-folder", "").shows("#greeting", "").hides("#stop", "");
    page.click("#sessions button", "Go").says("Cancelled.");
    assert_eq!(page.confirmations().len(), 4);
}

#[test]
fn a_queued_message_comes_back_however_the_server_ends() {
    let (scratch, server) = (with_workspace(), ModelServer::reacting(|_| unfinished("So far")));
    let mut ui = Ui::start(&scratch, &server);
    let (page, long) = (ui.open(), "A long one. ".repeat(30));
    page.send("Go").says("So far").pick_files("#files", &[&picture(&scratch, "a.png")]);
    page.send(&long).send("Later").shows("#queue", "Later").reload().shows("#queue", "Later");
    page.write("Draft");
    ui.interrupt();
    page.shows("#connection", "has ended").holds(&format!("{long}\nLater\nDraft"));
    page.shows("#pictures li", "").hides("#queue", "Later").hides("#problem", "");

    let killed = Ui::start(&scratch, &server);
    page.visit(&killed.url).shows("#figures", "jail").send("Go").says("So far");
    page.send("Kept").shows("#queue", "Kept");
    let port = killed.address().rsplit(':').next().unwrap().to_owned();
    drop(killed);
    page.shows("#connection", "is lost").shows("#queue .copy", "Copy");
    let _next = Ui::of(&mut against(&scratch, &server, &["ui", "--port", &port, "--no-browser"]));
    page.shows("#connection", "no valid token").holds("Kept");
}
