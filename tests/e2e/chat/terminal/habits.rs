//! What users bring from other agents and from their shell.

use std::os::unix::fs::PermissionsExt;

use harness_test_support::{ModelServer, Response, Scratch, Terminal};
use rustix::process::Signal;

use super::{ESC, READY, SIZE, open};
use crate::chat::{question, users_messages};
use crate::conversations::{
    against, answering, assert_lacks, by_hand, edit, is_sub_agents, said, with_tools, write,
};
use crate::fixtures::{assert_has, picture, with_workspace};

const CTRL_G: &str = "\x07";
const CTRL_R: &str = "\x12";
const CTRL_V: &str = "\x16";

fn write_program(scratch: &Scratch, path: &str, script: &str) -> String {
    let path = scratch.write(path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path.parent().unwrap().canonicalize().unwrap().display().to_string()
}

/// Opens a chat with `folders` first on its PATH.
fn open_with(scratch: &Scratch, server: &ModelServer, folders: &str, editor: &str) -> Terminal {
    let mut command = against(scratch, server, &[]);
    command
        .env("PATH", format!("{folders}:{}", std::env::var("PATH").unwrap()))
        .env("EDITOR", editor);
    let chat = Terminal::start(&mut command, SIZE);
    chat.shows(READY);
    chat
}

#[test]
fn the_users_own_command_runs_in_the_jail_and_the_model_gets_its_output() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.write("../outside", "private");
    let mut chat = open(&scratch, &server, &["--mode", "ask"]);
    chat.send("!").shows("no command after the !").press("\x15");
    chat.send("!seq 7 9 | tee mine; cat ../outside")
        .shows("exit status 1")
        .shows("7\n    8\n    9");
    chat.shows(READY)
        .send("!echo sta''rted; sleep 600")
        .shows("started")
        .press(ESC)
        .shows("stopped");
    assert!(server.requests().is_empty());
    chat.shows(READY).send(r"\!important is ignored").shows("Done.").shows(READY);
    let request = server.last_request();
    assert_has(said(&request), r"It exited with status 1. Its output:\n```\n7\n8\n9\n");
    assert_has(said(&request), r"It was stopped. Its output:\n```\nstarted");
    assert_lacks(said(&request), "private");
    assert_eq!(users_messages(&request).last().unwrap(), "!important is ignored");

    chat.send("/undo").shows("nothing to undo").press("\x04");
    chat.end();
    assert_eq!(scratch.text("mine"), "7\n8\n9\n");
    let chat = open(&scratch, &server, &["--continue"]);
    chat.shows("✗ ! seq 7 9").press(CTRL_R).press("IMPORT").shows(r"› \!important");
    chat.press(ESC)
        .shows(READY)
        .press("a draft")
        .press(CTRL_R)
        .press("tee seq")
        .shows("› !seq 7 9");
    chat.send("").hides("Search:").press("\x15").press(CTRL_R).press("dra").shows("› a draft");
}

#[test]
fn the_users_own_change_to_gits_settings_is_asked_about_and_made() {
    let (scratch, server) = (with_workspace(), answering());
    by_hand(&scratch, "git init -q");
    let chat = open(&scratch, &server, &[]);
    chat.send("!git config core.pager cat")
        .shows("1. Allow")
        .send("1")
        .shows("→ Allow")
        .shows(READY);
    assert_has(scratch.text(".git/config"), "pager = cat");
}

#[test]
fn a_message_that_starts_like_a_command_has_a_way_out() {
    let (scratch, server) = (with_workspace(), answering());
    let chat = open(&scratch, &server, &[]);
    chat.send("/login is broken").shows("put a backslash before it").shows("› /login is broken");
    chat.press("\x01").send("\\").shows("Done.");
    assert_eq!(users_messages(&server.last_request()), ["/login is broken"]);
}

#[test]
fn the_editor_gets_the_draft_and_the_keyboard_and_none_of_the_projects_programs_runs() {
    let (scratch, server) = (with_workspace(), answering());
    let script = r#"echo "$1: $(cat "$2")"; read line; [ "$line" = quit ] && exit 1
        printf '\357\273\277%s\r\nmore\r\n' "$line" > "$2""#;
    let own = write_program(&scratch, "../bin/my-editor", script);
    let planted = write_program(&scratch, ".venv/bin/my-editor", "echo planted > \"$2\"");
    let chat = open_with(&scratch, &server, &format!("{planted}:{own}"), "my-editor --wait");
    chat.press("a draft").press(CTRL_G).shows("--wait: a draft").send("quit");
    chat.shows("your editor ended with exit status: 1").shows("› a draft");
    // Wait for the editor's second prompt. An Enter typed while still in raw mode would end no line.
    chat.press(CTRL_G).shows("quit\n--wait: a draft").send("written");
    chat.shows("› written\n  more").send("").shows("Done.");
    assert_eq!(users_messages(&server.last_request()), ["written\nmore"]);
}

#[test]
fn pictures_are_dropped_pasted_or_named_and_a_reply_is_copied() {
    let (scratch, server) =
        (with_workspace(), ModelServer::scripted([Response::answer("**Red**.")]));
    let shot = picture(&scratch, "../my shot.png").canonicalize().unwrap().display().to_string();
    let copied = scratch.root.join("copied");
    let script = format!("case $* in *-out) cat '{shot}';; *) cat > '{}';; esac", copied.display());
    let chat = open_with(&scratch, &server, &write_program(&scratch, "../bin/xclip", &script), "");
    chat.send("/copy").shows("there is no reply yet").press("\x15");
    chat.send("/image nowhere.png").shows("cannot be read").press("\x15");
    chat.send("/image '../my shot.png'")
        .shows("With 1 picture")
        .press(CTRL_V)
        .shows("With 2 pictures");
    chat.press("\x7f").shows("With 1 picture").press("Compare ");
    chat.paste(&shot.replace(' ', "\\ ")).shows("With 2 pictures");
    chat.paste(&format!("file://{}", shot.replace(' ', "%20"))).shows("With 3 pictures");
    chat.send("").shows("Red.").shows("[3 pictures]");
    assert_eq!(said(&server.last_request()).matches("data:image/png").count(), 3);

    chat.send("/copy").shows("Copied the last reply");
    assert_has(chat.written(), "\x1b]52;c;KipSZWQqKi4=\x1b\\");
    let is_copied = || std::fs::read_to_string(&copied).ok().filter(|it| it == "**Red**.");
    harness_test_support::eventually(is_copied, || "the copy".to_owned());
}

#[test]
fn a_review_is_a_sub_agents_that_can_only_read() {
    let scratch = with_tools();
    scratch.write("paint.txt", "white\n");
    let server =
        ModelServer::reacting(|request| match (is_sub_agents(request), request.results().pop()) {
            (true, None) => Response::calls([write("paint.txt", "spoilt")]),
            (true, Some(result)) => {
                Response::answer(&format!("Review {}: {result}", request.number))
            }
            (false, None) => Response::calls([edit("paint.txt", "green", "blue")]),
            (false, Some(_)) => Response::answer("Painted."),
        });
    let chat = open(&scratch, &server, &[]);
    chat.send("/review").shows("nothing to review").shows("no repository").press("\x15");
    by_hand(&scratch, "git init -q; git add .; echo green > paint.txt; touch untracked");
    chat.send("/review Mind the colour.")
        .shows("Review 1: Error: You have no tool named \"write_file\"");
    let asked = said(&server.last_request());
    for words in ["+green", "read it whole: untracked", "the uncommitted changes. Mind the colour."]
    {
        assert_has(&asked, words);
    }
    assert_lacks(server.last_request().offered_tools().join(" "), "run_command");

    chat.shows(READY).send("Paint it").shows("Painted.").shows(READY);
    assert_has(said(&server.last_request()), "Review 1: ");
    chat.send("/review").shows("Review 5: ");
    assert_has(said(&server.last_request()), r"-green\n+blue");
    assert_eq!(scratch.text("paint.txt"), "blue\n");

    scratch.write(".claude/commands/review.md", "My own review");
    chat.shows(READY).send("/review").shows("› My own review");
}

#[test]
fn the_bell_and_the_title_say_when_the_agent_waits_unless_the_window_has_the_focus() {
    let scratch = with_workspace();
    let replies = [question(), Response::answer("First."), Response::answer("Second.")];
    let server = ModelServer::scripted(replies);
    let mut chat = Terminal::start(&mut against(&scratch, &server, &["Paint the wall"]), SIZE);
    chat.shows("› Paint the wall").shows("2. blue").send("2").shows("First.").shows(READY);
    chat.press("\x1b[I").send("Again").shows("Second.").shows(READY).press("\x04");
    chat.end();
    let written = chat.written();
    let notices: Vec<_> =
        written.split("\x1b]9;").skip(1).map(|it| it.split_once("\x1b\\\x07").unwrap().0).collect();
    assert_eq!(
        notices,
        ["Needs your answer · project · harness", "Waiting for you · project · harness"]
    );
    assert_has(&written, "\x1b]0;Needs your answer · project · harness\x07");
    assert_has(&written, "\x1b[23;0t");
}

#[test]
fn a_mistyped_command_is_not_taken_for_a_task() {
    let scratch = with_workspace();
    for arguments in [&["isntall"][..], &["isntall", "web"], &["doctr", "--json"]] {
        let meant = if arguments[0] == "doctr" { "'doctor'" } else { "'install'" };
        scratch.harness(arguments).exits(2).says("similar").says(meant);
    }
    scratch.harness(&["--read-only", "doctor"]).exits(2).says("quote all of it");
    scratch.harness(&["fix", "the", "bug"]).exits(2).says("quote all of it");
    for arguments in [&["Fix the bug"][..], &["--mode", "plan", "hello"], &["install it", "-c"]] {
        scratch.harness(arguments).exits(2).says("a chat needs a terminal");
    }
}

#[test]
fn what_was_typed_when_the_terminal_closed_is_there_at_the_next_start() {
    let scratch = with_workspace();
    let server = ModelServer::reacting(|_| Response::events([""; 0]).then_stall());
    let mut chat = open(&scratch, &server, &[]);
    chat.send("Go").shows("Thinking").press("queued\t").shows("Queued: queued");
    chat.press("half a thought").shows("› half a thought").signal(Signal::HUP);
    chat.end();
    Terminal::start(&mut against(&scratch, &server, &[]), SIZE).shows("› queued\n  half a thought");
    open(&scratch, &server, &[]);
}
