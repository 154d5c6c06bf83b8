//! Watching a turn and steering it: messages within it, live output, and its receipt.

use harness_test_support::{ModelServer, Response, Tiny};

use super::{ESC, READY, TAB, UP, open};
use crate::chat::{held_back, unfinished, users_messages};
use crate::conversations::{assert_lacks, edit, read, said, shell, with_tools, write};
use crate::fixtures::{assert_has, with_workspace};

#[test]
fn enter_reaches_the_model_with_the_next_results_and_tab_waits_for_the_end() {
    let scratch = with_workspace();
    scratch.write("a.txt", "the text of a");
    let (server, release) = held_back([
        Response::calls([read("a.txt")]),
        Response::answer("First."),
        Response::answer("Second."),
    ]);
    let mut chat = open(&scratch, &server, &[]);
    chat.send("Go")
        .shows("Enter steers")
        .press("Afterwards")
        .press(TAB)
        .shows("Queued: Afterwards");
    chat.press("A slip")
        .press(TAB)
        .shows("Queued: A slip")
        .press(UP)
        .shows("› A slip")
        .press("\x15");
    chat.send("Stop, do not touch CHANGES.md").shows("Next step: Stop, do not touch");
    drop(release);
    chat.shows("Second.").shows("› Stop, do not touch").shows(READY).press("\x04");
    chat.end();

    let [_, steered, next] = server.requests().try_into().unwrap();
    assert_eq!(users_messages(&steered), ["Go", "Stop, do not touch CHANGES.md"]);
    let roles: Vec<_> =
        steered.messages().iter().rev().take(2).map(|it| it["role"].clone()).collect();
    assert_eq!(roles, ["user", "tool"]);
    assert_eq!(users_messages(&next)[2..], ["Afterwards"]);
    assert_eq!(scratch.harness(&["sessions", "list", "--json"]).json()[0]["turns"], 2);
    open(&scratch, &server, &["--continue"]).shows("› Stop, do not touch");
}

#[test]
fn a_reply_that_was_stopped_reaches_the_model_as_interrupted_also_after_a_resume() {
    let scratch = with_workspace();
    let server = ModelServer::scripted([
        unfinished("Step 1: look. Step 2: le"),
        Response::answer("Going on."),
        unfinished("Step 3: ju"),
        Response::answer("Going on again."),
    ]);
    let mut chat = open(&scratch, &server, &[]);
    chat.send("Plan it").shows("Step 2: le").press(ESC).shows("Cancelled.");
    chat.send("do step 2").shows("Going on.").shows(READY);
    chat.send("More").shows("Step 3: ju").press("\x04");
    chat.end();
    let chat = open(&scratch, &server, &["--continue"]);
    chat.shows("Step 2: le").shows("Step 3: ju").send("do step 3").shows("Going on again.");

    let requests = server.requests();
    for (request, partial) in
        [(&requests[1], "Step 1: look. Step 2: le"), (&requests[3], "Step 3: ju")]
    {
        let messages = request.messages();
        let [reply, mark, _] = messages.last_chunk().unwrap();
        assert_eq!((&reply["role"], &reply["content"]), (&"assistant".into(), &partial.into()));
        assert_has(mark["content"].as_str().unwrap(), "was interrupted");
    }
}

#[test]
fn a_commands_output_is_live_with_a_timer_and_is_kept_after_a_stop() {
    let scratch = with_tools();
    let script = r"printf '\033[31mline %s\033[0m\n' one; until [ -e go ]; do sleep 0.05; done; printf 'line %s\n' two; sleep 600";
    let server =
        ModelServer::scripted([Response::calls([shell(script)]), Response::answer("Seen.")]);
    let chat = open(&scratch, &server, &[]);
    chat.send("Go").shows("    line one\n").until("a running timer", |screen| {
        let text = screen.contents();
        text.lines()
            .any(|it| it.contains("○ run_command") && it.ends_with(" s") && !it.ends_with(" 0 s"))
    });
    assert_lacks(chat.text(), "line two");
    scratch.write("go", "");
    chat.shows("line two").press(ESC).shows("Cancelled.").shows("✗ run_command").shows("line two");
    chat.send("What did it print?").shows("Seen.");
    assert_has(&server.last_request().results()[0], "Its output until then:\nline one\nline two");
}

#[test]
fn a_server_that_hangs_is_said_to_and_the_notice_of_a_compile_goes_away() {
    let scratch = with_workspace();
    let tiny =
        scratch.package("tiny", "0.1.0", "", &Tiny { tool: "tick", ..Tiny::default() }.component());
    crate::fixtures::install(&scratch, &tiny).ok();
    // This is only a symlink to the compiled code that all the tests share.
    std::fs::remove_file(scratch.home.join("cache")).unwrap();
    let server = ModelServer::scripted([
        Response::call("tick", serde_json::json!({})),
        Response::events([""; 0]).then_stall(),
    ]);
    let chat = open(&scratch, &server, &[]);
    chat.send("Go").shows("✓ tick").shows("nothing has arrived for");
    assert_lacks(chat.text(), "Compiling");
    chat.press(ESC).shows("Cancelled.");
    assert_has(scratch.harness(&["sessions", "show", "--json"]).ok(), "Compiling tiny");
}

#[test]
fn the_receipt_says_what_the_log_has_whatever_the_model_claims() {
    let scratch = with_tools();
    scratch.write("code.txt", "broken\n");
    let server = ModelServer::scripted([
        Response::calls([edit("code.txt", "broken", "still broken")]),
        Response::calls([shell("grep -q fixed code.txt")]),
        Response::calls([write("notes.md", "done")]),
        Response::answer("All tests pass."),
        Response::answer("No change."),
    ]);
    let mut chat = open(&scratch, &server, &[]);
    let receipt = "┃ · Changed 2 files: code.txt, notes.md (new)\n\
        ┃ ✗ Last command, exit status 1: grep -q fixed code.txt\n\
        ┃ ! Changed after it: notes.md\n";
    chat.send("Fix it").shows("All tests pass.").shows(receipt).shows(READY);
    chat.send("Thanks").shows("No change.").shows(READY);
    assert_eq!(chat.text().matches("Changed 2 files").count(), 1);
    assert_lacks(said(&server.last_request()), "Last command");
    chat.press("\x04");
    chat.end();
    open(&scratch, &server, &["--continue"]).shows(receipt);
}

#[test]
fn the_notice_of_a_first_install_goes_away_with_the_first_reply() {
    let (scratch, server) = (crate::fixtures::empty_home(), crate::conversations::answering());
    let chat = open(&scratch, &server, &[]);
    chat.shows("· Installed the default packages").send("Hi").shows("Done.").hides("Installed");
}
