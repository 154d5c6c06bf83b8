//! Turns, and what the user does during them.

use std::fs;

use harness_test_support::{ModelServer, Response};

use super::{CTRL_C, DOWN, ESC, READY, open};
use crate::chat::{held_back, question, unfinished, users_messages, wanting_network};
use crate::conversations::{
    answering, assert_lacks, edit, last_text, said, shell, with_tools, write,
};
use crate::fixtures::{assert_has, with_workspace};

#[test]
fn a_task_a_question_a_cancel_a_follow_up_and_an_undo() {
    let scratch = with_workspace();
    scratch.write("paint.txt", "the wall is white\n");
    let markup = "<script>alert(1)</script> <img src=x onerror=alert(2)>";
    let server = ModelServer::scripted([
        question(),
        Response::calls([edit("paint.txt", "white", "blue")]),
        Response::answer("It is blue now."),
        unfinished("Let me think about"),
        Response::answer(markup),
    ]);
    let mut chat = open(&scratch, &server, &[]);
    chat.send("Paint the wall.").shows("? Which colour?").shows("2. blue").send("2");
    chat.shows("It is blue now.")
        .shows("→ blue")
        .shows("✓ edit_file paint.txt")
        .shows("1 - the wall is white")
        .shows("1 + the wall is blue");
    assert_eq!(scratch.text("paint.txt"), "the wall is blue\n");

    chat.send("And the door?").shows("Let me think about").press(ESC).shows("Cancelled.");
    chat.send("Never mind.").shows(markup);
    assert_eq!(
        users_messages(&server.last_request()),
        ["Paint the wall.", "And the door?", "Never mind."]
    );
    assert_eq!(server.last_request().results()[0], "blue");

    chat.send("/undo").shows("Undid turn 1: paint.txt.");
    assert_eq!(scratch.text("paint.txt"), "the wall is white\n");
    chat.send("/exit");
    assert_eq!(chat.end(), Some(0));
    assert_has(chat.text(), "To go on: harness --resume 2");
}

#[test]
fn ask_user_is_offered_only_where_someone_can_answer() {
    let scratch = with_workspace();
    let script = || ModelServer::scripted([question(), question(), Response::answer("Done.")]);
    let server = script();
    scratch.run(&server, &[]).ok();
    assert!(!server.last_request().tool_names().contains(&"ask_user".into()));
    assert_has(&server.last_request().results()[0], "There is no tool named \"ask_user\"");

    let server = script();
    let chat = harness_test_support::Terminal::start(
        &mut scratch.run_command(&server, &["--chat"]),
        super::SIZE,
    );
    chat.shows("1. red").press(DOWN).shows("› 1. red").send("").shows("→ red");
    chat.shows("Your answer").send("/some/green one").shows("Done.");
    assert_eq!(server.last_request().results(), ["red", "/some/green one"]);
}

#[test]
fn a_message_that_comes_too_late_to_steer_is_the_next_turn_and_a_report_does_not_wait() {
    let (scratch, (server, release)) =
        (with_workspace(), held_back(["First.", "Second."].map(Response::answer)));
    let chat = open(&scratch, &server, &[]);
    chat.send("One")
        .shows("Thinking")
        .send("Two")
        .shows("Next step: Two")
        .send("/status")
        .shows("reasoning");
    drop(release);
    chat.shows("Second.").hides("Next step");
    assert_eq!(users_messages(&server.last_request()), ["One", "Two"]);
}

#[test]
fn each_way_to_cancel_stops_a_request_or_a_command_and_gives_back_what_was_queued() {
    let scratch = with_tools();
    let sleep = Response::calls([shell("touch started; sleep 600")]);
    let silence = Response::events([""; 0]).then_stall();
    for (response, sign, keys) in [
        (&silence, "Thinking", ESC),
        (&sleep, "○ run_command", CTRL_C),
        (&silence, "Thinking", "/cancel\r"),
    ] {
        let server = ModelServer::scripted([response.clone(), Response::answer("Going on.")]);
        let chat = open(&scratch, &server, &[]);
        chat.send("Start").shows(sign).send("Later").shows("Next step: Later");
        harness_test_support::eventually(|| server.requests().pop(), || "a request".to_owned());
        chat.press(keys).shows("Cancelled.").hides("Next step").shows("› Later");
        assert_eq!(server.requests().len(), 1);
        chat.send(" on").shows("Going on.");
        assert_eq!(users_messages(&server.last_request()), ["Start", "Later on"]);
    }
}

#[test]
fn what_the_user_saves_while_a_permission_question_waits_is_not_undone() {
    let scratch = with_tools();
    let calls = [wanting_network("touch made"), wanting_network("touch never")];
    let server = ModelServer::scripted(calls);
    let chat = open(&scratch, &server, &[]);
    chat.send("Go.").shows("command: \"touch made\"").shows("1. Allow once");
    scratch.write("before-an-answer", "");
    chat.send("1").shows("command: \"touch never\"");
    scratch.write("before-a-cancel", "");
    chat.press(ESC).shows("Cancelled.").send("/undo").shows("Undid turn 1: made.");
}

#[test]
fn a_permission_is_for_once_for_the_conversation_or_denied() {
    let scratch = with_tools();
    let server =
        ModelServer::reacting(|request| match request.messages().pop().unwrap()["role"].as_str() {
            Some("user") => wanting_network(&format!("touch {}", last_text(request))),
            _ => Response::answer(&format!("Step {} is over.", request.number / 2)),
        });
    let chat = open(&scratch, &server, &[]);
    // An Enter with nothing chosen allows nothing.
    chat.send("denied")
        .shows("use the network?")
        .shows("command: \"touch denied\"")
        .shows("3. Deny")
        .send("")
        .send("3");
    chat.shows("Step 0 is over.")
        .send("once")
        .shows("1. Allow once")
        .send("1")
        .shows("Step 1 is over.");
    chat.send("lasting")
        .shows("2. Allow for this conversation")
        .press(DOWN)
        .press(DOWN)
        .send("")
        .shows("Step 2 is over.");
    chat.send("unasked").shows("Step 3 is over.");
    chat.send("/new")
        .hides("Step 3")
        .send("anew")
        .shows("3. Deny")
        .press(ESC)
        .shows("Cancelled.")
        .hides("3. Deny");
    let made = ["denied", "once", "lasting", "unasked", "anew"]
        .map(|name| scratch.project.join(name).exists());
    assert_eq!(made, [false, true, true, true, false]);
}

#[test]
fn a_request_that_is_longer_than_the_screen_says_so() {
    let scratch = with_tools();
    let server =
        ModelServer::scripted([wanting_network(&format!("evil;{} ls", " x".repeat(4000)))]);
    let chat = open(&scratch, &server, &[]);
    chat.send("Go")
        .shows("The request starts above")
        .press(super::PAGE_UP)
        .press(super::PAGE_UP)
        .shows("command: \"evil;");
}

#[test]
fn a_dropped_connection_is_told_and_its_half_reply_goes() {
    let scratch = with_workspace();
    scratch.configure("max_retries = 1");
    let cut = || unfinished("Half a rep").then_cut();
    let server = ModelServer::scripted([cut(), Response::answer("A whole reply."), cut(), cut()]);
    let chat = open(&scratch, &server, &[]);
    chat.send("One").shows("Retry 1 of 1").shows("A whole reply.");
    assert_lacks(chat.text(), "Half a rep");
    chat.send("Two").press("a draft").shows("✗ ").shows("› a draft").shows("› Two");
}

#[test]
fn a_folder_that_vanished_is_told_and_the_text_is_kept() {
    let scratch = with_workspace();
    let server = ModelServer::scripted([
        Response::answer("First."),
        Response::calls([write("new", "x")]),
        Response::answer("Second."),
    ]);
    let chat = open(&scratch, &server, &[]);
    chat.send("One").shows("First.").shows(READY);
    fs::remove_dir(&scratch.project).unwrap();
    chat.send("Keep this").shows("project is gone").shows("/folder").shows("› Keep this");
    fs::create_dir(&scratch.project).unwrap();
    chat.send("").shows("Second.");
    assert_eq!(scratch.text("new"), "x");
    assert_has(said(&server.last_request()), "First.");
}

#[test]
fn each_turn_gets_its_trace() {
    let (scratch, server) = (with_workspace(), answering());
    let mut chat = open(&scratch, &server, &["--trace-dir", "../traces"]);
    chat.send("One").shows("Done.").shows(READY).send("/exit");
    chat.end();
    assert_eq!(scratch.snapshot(&scratch.root.join("traces")).len(), 2);
}

#[test]
fn keys_that_were_meant_for_a_draft_allow_nothing() {
    let scratch = with_tools();
    let (server, release) = held_back([wanting_network("touch a"), Response::answer("Second.")]);
    let chat = open(&scratch, &server, &[]);
    chat.send("Go").shows("Thinking").press("1").shows("› 1");
    drop(release);
    chat.shows("3. Deny").press(DOWN).send("").shows("Next step: 1");
    chat.send("yes")
        .shows("Type a number from 1 to 3")
        .press("\x15")
        .send("No")
        .shows("→ Deny")
        .shows("Second.");
    assert!(!scratch.project.join("a").exists());
}

#[test]
fn a_command_that_fails_holds_back_what_counted_on_it_and_a_slip_cancels_nothing() {
    let (scratch, (server, release)) =
        (with_workspace(), held_back([Response::answer("First."), unfinished("Second")]));
    let mut chat = open(&scratch, &server, &[]);
    chat.send("Go")
        .shows("Thinking")
        .send("/folder nowhere")
        .shows("cannot be opened")
        .shows("› /folder nowhere")
        .press("\x15");
    chat.send("/redo").send("After that").send("/compact").shows("Queued: /compact");
    drop(release);
    chat.shows("First.")
        .shows("nothing to redo")
        .shows("Not done: /compact")
        .hides("Queued")
        .shows("› After that");
    assert_eq!(server.requests().len(), 1);
    chat.send("").shows("Second").send("Too late").shows("Next step: Too late").press("\x04");
    chat.end();
    assert_has(chat.text(), "Not sent: Too late");
}

#[test]
fn every_long_choice_can_be_seen_and_a_number_is_a_choice_or_its_position() {
    let ask = |options: Vec<String>| {
        Response::call("ask_user", serde_json::json!({"question": "Which?", "options": options}))
    };
    let long = (1..=8).map(|number| format!("{} end of {number}", "word ".repeat(100))).collect();
    let server = ModelServer::scripted([
        ask(long),
        ask(["3", "5", "10"].map(String::from).into()),
        ask(["10", "5", "1"].map(String::from).into()),
        Response::answer("Done."),
    ]);
    let scratch = with_workspace();
    let chat = open(&scratch, &server, &[]);
    chat.send("Go")
        .shows("0 of 8")
        .press(super::UP)
        .shows("end of 8")
        .send("")
        .shows("3. 10")
        .send("2")
        .shows("3. 1\n")
        .send("1")
        .shows("Done.");
    assert_eq!(server.last_request().results()[1..], ["5", "1"]);
}
