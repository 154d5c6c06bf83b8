//! Staying in control from the page: steering, modes, rewinding, live output, and habits.

use harness_test_support::{ModelServer, Response};
use serde_json::json;

use super::{Chatting, Ui};
use crate::chat::{held_back, question, unfinished, users_messages, writing_its_message};
use crate::conversations::{edit, is_sub_agents, last_text, read, said, shell, with_tools, write};
use crate::fixtures::{assert_has, with_workspace};

#[test]
fn a_message_steers_or_is_queued_and_a_hang_and_a_stopped_reply_are_told() {
    let scratch = with_workspace();
    scratch.write("a.txt", "text");
    let (server, release) = held_back([
        Response::calls([read("a.txt")]),
        Response::answer("First."),
        unfinished("Half of a rep"),
        Response::answer("Going on."),
    ]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.send("Go")
        .shows("#send", "Steer")
        .write("Afterwards")
        .click("#queue-message", "")
        .holds("");
    page.write("A slip").press("Alt+Enter").shows("#queue", "Queued: A slip").holds("");
    page.press("ArrowUp")
        .holds("A slip")
        .hides("#queue", "A slip")
        .write(", mended")
        .press("Enter");
    page.shows("#queue", "Next step: A slip, mended").shows("#elapsed", "nothing has arrived for");
    drop(release);
    page.says("Half of a rep")
        .click("#stop", "")
        .says("Cancelled.")
        .send("Go on")
        .says("Going on.");

    let requests = server.requests();
    assert_eq!(users_messages(&requests[1]), ["Go", "A slip, mended"]);
    assert_eq!(last_text(&requests[2]), "Afterwards");
    assert_has(said(&requests[3]), "Half of a rep");
    assert_eq!(json!(page.errors()), json!([]));
}

#[test]
fn a_plan_is_accepted_into_ask_mode_and_the_work_ends_with_a_receipt() {
    let scratch = with_tools();
    scratch.write("paint.txt", "white\n");
    let script = "echo li''ve; until [ -e ../project/.go ]; do sleep 0.05; done; exit 2";
    let server = ModelServer::scripted([
        Response::calls([write("early", "x")]),
        Response::answer("My plan."),
        Response::calls([edit("paint.txt", "white", "red")]),
        Response::calls([edit("paint.txt", "white", "blue")]),
        Response::calls([shell(script)]),
        Response::answer("All tests pass."),
    ]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    let has_mode =
        |mode: &str| page.until(&format!("document.querySelector('#mode').value === '{mode}'"));
    page.press("Shift+Tab");
    has_mode("ask").press("Shift+Tab");
    has_mode("plan").send("Paint it").says("plan mode is read-only");
    page.click("#choices button", "ask before each change");
    has_mode("ask").shows(".proposed .added", "red").shows("#choices", "Deny").send("Blue, please");
    page.shows(".answer", "Deny: Blue, please").shows(".proposed .added", "blue");
    assert_eq!(scratch.text("paint.txt"), "white\n");
    page.click("#choices button", "Allow once")
        .says("Run this command?")
        .click("#choices button", "Allow once");

    page.shows(".running .preview", "live");
    page.until("/^[1-9]/.test(document.querySelector('.running .timer')?.textContent)");
    scratch.write(".go", "");
    page.shows(".receipt", "paint.txt").shows(".receipt .bad", "exit status 2").hides(".timer", "");
    assert_has(said(&server.last_request()), "the user said no: Blue, please");
    assert!(!scratch.project.join("early").exists());

    page.evaluate("const mode = document.querySelector('#mode'); mode.value = 'auto'; mode.dispatchEvent(new Event('change'))");
    page.until("document.body.dataset.mode === 'auto'")
        .send("/status")
        .shows(".report", "auto: changes");
    assert_eq!(json!(page.errors()), json!([]));
}

#[test]
fn a_message_is_rewound_to_and_conversations_are_forked_named_and_searched() {
    let (scratch, server) = (with_workspace(), writing_its_message());
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    for word in ["one", "walrus"] {
        page.send(word).says(&format!("Wrote {word}.")).hides("#stop", "");
    }
    page.click(".user ~ .user .rewind", "").says("Changed since: log.txt, walrus");
    page.click("#choices button", "The conversation and the files")
        .holds("walrus")
        .hides("#entries", "Wrote walrus");
    assert_eq!(
        (scratch.text("log.txt").as_str(), scratch.project.join("walrus").exists()),
        ("one", false)
    );

    page.write("es").press("Enter").says("Wrote walruses.").hides("#stop", "");
    page.send("/fork <b>mine</b>").says("This is a fork").shows("#sessions", "<b>mine</b>");
    page.until("document.title === 'Waiting for you · <b>mine</b> · harness'");
    page.click("#session-query", "").write("wrote WALRUS.").hides("#sessions", "mine");
    page.click("#sessions button", "Wrote walrus.")
        .says("Undid turn 2")
        .hides("#entries", "walruses");
}

#[test]
fn nothing_typed_is_lost_to_a_closed_tab_a_search_or_a_stray_escape() {
    let (scratch, server) = (with_workspace(), ModelServer::scripted([unfinished("So far")]));
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    let asks_to_stay = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))";
    page.send("Go").says("So far").holds("");
    assert_eq!(page.evaluate(asks_to_stay), false);
    page.click("#session-query", "").press("Escape").click("#message", "");
    page.send("A slip").click("#queue button", "Edit").holds("A slip").shows("#stop", "");
    assert_eq!(page.evaluate(asks_to_stay), true);

    page.write(", unsent").press("Ctrl+r").write("go").press("Enter").holds("Go");
    page.reload().says("So far").click("#message", "").press("Ctrl+r").write("unsent");
    page.press("Enter").holds("A slip, unsent").hides("#entries", "Cancelled.");
}

#[test]
fn a_command_of_the_users_replaces_a_newer_built_in_one_but_not_its_button() {
    let (scratch, server) = (with_workspace(), writing_its_message());
    scratch.write(".claude/commands/rewind.md", "mine");
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.send("/rewind").says("Wrote mine.").hides("#stop", "");
    page.click(".rewind", "").says("Your message: mine");
    page.click("#choices button", "The conversation and the files").holds("mine");
    assert!(!scratch.project.join("mine").exists());
}

#[test]
fn own_commands_copying_reviews_the_history_and_notifications_work_there_too() {
    let scratch = with_tools();
    let server =
        ModelServer::reacting(|request| match (is_sub_agents(request), request.results().len()) {
            (true, _) => Response::answer("**Looks** fine."),
            (false, 0) => question(),
            (false, 1) => Response::calls([write("new", "x")]),
            (false, _) => Response::answer("Written."),
        });
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.clipboard("writeText('')");
    page.evaluate(
        "window.notified = [];
         window.Notification = class { static permission = 'granted'; constructor(it) { notified.push(it) } }",
    );
    page.send("!seq 41 42").shows(".users.done", "41\n42").hides("#stop", "");
    page.evaluate("document.hasFocus = () => false; notified.length = 0");
    page.press("Ctrl+g").write("Write").press("Enter").write("it").press("Ctrl+Enter").holds("");
    page.until("document.title.startsWith('Needs your answer')").click("#choices button", "blue");
    page.says("Written.").until("notified.at(-1).startsWith('Waiting for you')");
    assert_has(page.evaluate("notified.join()").to_string(), "Needs your answer · project");
    assert_has(said(&server.last_request()), r"41\n42");
    assert_eq!(users_messages(&server.last_request()).last().unwrap(), "Write\nit");

    page.send("/review")
        .says("Looks fine.")
        .hides("#stop", "")
        .send("/copy")
        .shows("#remark", "Copied");
    assert_eq!(page.clipboard("readText()"), "**Looks** fine.");
    page.press("Ctrl+r").write("SEQ").press("Enter").holds("!seq 41 42");
    assert_eq!(json!(page.errors()), json!([]));
}
