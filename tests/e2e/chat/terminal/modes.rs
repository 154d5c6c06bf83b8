//! The modes `ask` and `plan`, as the user meets them.

use harness_test_support::{ModelServer, Response};

use super::{READY, SHIFT_TAB, open};
use crate::chat::{held_back, users_messages, with_two_models};
use crate::conversations::{assert_lacks, edit, last_text, said, shell, with_tools, write};
use crate::fixtures::{assert_has, with_workspace};

#[test]
fn ask_shows_each_diff_and_command_first_and_takes_a_yes_a_reason_or_a_prefix() {
    let scratch = with_tools();
    scratch.write("paint.txt", "white\n");
    let calls = [
        edit("paint.txt", "white", "red"),
        edit("paint.txt", "white", "blue"),
        shell("touch one"),
        shell("touch one two"),
        shell("touch one three; rm paint.txt"),
    ];
    let replies = calls.map(|call| Response::calls([call])).into_iter();
    let server = ModelServer::scripted(replies.chain([Response::answer("Done.")]));
    let mut chat = open(&scratch, &server, &[]);
    chat.shows("auto mode").press(SHIFT_TAB).shows("ask mode").send("Paint it");

    chat.shows("? Change \"paint.txt\"?").shows("1 - white").shows("1 + red").shows("say why not");
    assert_eq!(scratch.text("paint.txt"), "white\n");
    chat.send("yes do").shows("Type a number from 1 to 3").press("\x15");
    chat.send("I want it blue").shows("→ Deny: I want it blue").shows("1 + blue").shows("3. Deny");
    assert_has(last_text(&server.last_request()), "the user said no: I want it blue");
    assert_has(&server.last_request().results()[0], "Nothing was changed: the user refused it.");

    chat.send("1").shows("command: \"touch one\"").shows("commands that start with `touch one`");
    assert!(!scratch.project.join("one").exists());
    chat.send("2").shows("command: \"touch one three; rm paint.txt\"").shows("start with `rm`");
    chat.send("no").shows("Done.").shows(READY).press("\x04");
    chat.end();
    let exists = ["one", "two", "three"].map(|name| scratch.project.join(name).exists());
    assert_eq!((exists, scratch.text("paint.txt").as_str()), ([true, true, false], "blue\n"));

    let chat = open(&scratch, &server, &["--continue"]);
    chat.shows("ask mode").shows("→ Deny: I want it blue").shows("→ Allow once");
    assert_eq!(chat.text().matches("? Run this command?").count(), 2);
}

#[test]
fn a_script_is_asked_about_line_by_line_and_a_last_switch_of_the_mode_is_kept() {
    let scratch = with_tools();
    let script = "echo \"one\"\nin: \u{1b}[2J\n";
    let server =
        ModelServer::scripted([Response::calls([shell(script)]), Response::answer("Done.")]);
    let mut chat = open(&scratch, &server, &["--mode", "ask"]);
    chat.send("Go").shows("│ echo \"one\"\n").shows("│ in: \\u{1b}[2J\n").shows("(2 lines)");
    chat.shows(". Deny").send("no").shows("Done.").shows(READY);
    chat.press(SHIFT_TAB).shows("plan mode").press("\x04");
    chat.end();
    open(&scratch, &server, &["--continue"]).shows("Done.").shows("plan mode");
}

#[test]
fn a_plan_changes_nothing_until_it_is_accepted() {
    let scratch = with_tools();
    scratch.write("test.sh", "touch $TMPDIR/scratch && echo the tests pass");
    let server = ModelServer::scripted([
        Response::calls([write("early", "x"), shell("touch early"), shell("sh test.sh")]),
        Response::answer("First plan."),
        Response::answer("Second plan."),
        Response::calls([shell("touch late")]),
        Response::answer("Done."),
    ]);
    let chat = open(&scratch, &server, &[]);
    chat.send("/plan Add a file").shows("plan mode").shows("First plan.").shows("1. Yes, in auto");
    let results = server.last_request().results();
    assert_has(&results[0], "plan mode is read-only");
    assert_has(&results[1], "or plan mode");
    assert_has(&results[2], "exit code 0\nthe tests pass");

    chat.send("Make it shorter").shows("Second plan.").shows("1. Yes, in auto").shows("plan mode");
    chat.until("one offer", |it| it.contents().matches("Start work on this plan?").count() == 1);
    chat.send("1").shows("Done.").shows("auto mode");
    let exists = ["early", "late"].map(|name| scratch.project.join(name).exists());
    assert_eq!(exists, [false, true], "{}", chat.text());
    let last = server.last_request();
    assert_eq!(users_messages(&last), ["Add a file", "Make it shorter", "Go ahead with the plan."]);
    assert_has(said(&last), "plan mode is over");
}

#[test]
fn a_switch_holds_for_the_turn_that_is_running() {
    let scratch = with_workspace();
    let calls = [write("a", "x"), write("b", "x")].map(|call| Response::calls([call]));
    let (server, release) = held_back(calls.into_iter().chain([Response::answer("Done.")]));
    let chat = open(&scratch, &server, &[]);
    chat.send("Go").shows("Thinking").press(SHIFT_TAB).shows("ask mode");
    drop(release);
    // Plan mode also overrules a yes to a question from before it.
    chat.shows("? Change \"a\"?").shows("3. Deny").press(SHIFT_TAB).shows("plan mode").send("1");
    chat.shows("Done.").press(SHIFT_TAB).shows("auto mode");
    assert_eq!(std::fs::read_dir(&scratch.project).unwrap().count(), 0);
}

#[test]
fn a_reopened_conversation_keeps_its_model_unless_a_flag_names_one() {
    let (scratch, server) = (with_workspace(), with_two_models());
    let mut chat = open(&scratch, &server, &[]);
    chat.send("/model larger-one").shows("The model is").send("Who?").shows("I am larger-one.");
    chat.shows(READY).press("\x04");
    chat.end();

    let mut chat = open(&scratch, &server, &["--continue"]);
    chat.shows("goes on with larger-one")
        .send("And now?")
        .shows("› And now?\n\n  I am larger-one.");
    chat.shows(READY).press("\x04");
    chat.end();
    let chat = open(&scratch, &server, &["--continue", "--model", "scripted"]);
    assert_lacks(chat.send("And now?").shows("I am scripted.").text(), "goes on with");
}
