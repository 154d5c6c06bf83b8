//! How a chat starts and ends.

use std::process::Command;

use harness_test_support::{ModelServer, Response, Terminal};
use rustix::process::Signal;

use super::{CTRL_C, READY, SIZE, open};
use crate::chat::with_two_models;
use crate::conversations::{against, answering, shell, with_tools};
use crate::fixtures::{BINARY, with_workspace};

#[test]
fn with_no_terminal_it_points_to_run() {
    let scratch = with_workspace();
    for arguments in [&[][..], &["--continue"], &["run", "Go", "--chat"]] {
        scratch
            .harness(arguments)
            .exits(2)
            .says("a chat needs a terminal")
            .says("harness run TASK");
    }
}

#[test]
fn the_first_start_leads_through_setup() {
    let (scratch, server) = (with_workspace(), with_two_models());
    let chat = Terminal::start(&mut scratch.command(&[]), SIZE);
    chat.shows("No model is set yet")
        .shows("Provider")
        .send("custom")
        .shows("Base URL")
        .send(&server.base_url());
    chat.shows("Key (Enter for none)").send_secret("").shows("Model [scripted]").send("");
    for service in ["jina", "serper"] {
        chat.shows(service).send_secret("");
    }
    chat.shows(READY);
    chat.send("Who?").shows("I am scripted.");
}

#[test]
fn however_it_ends_the_terminal_is_restored_and_the_turn_is_stored_as_cancelled() {
    let scratch = with_tools();
    let server = ModelServer::reacting(|_| Response::calls([shell("sleep 600")]));
    type End = fn(&Terminal) -> &Terminal;
    let ends: [(End, _); 5] = [
        (|chat| chat.signal(Signal::TERM), 130),
        (|chat| chat.signal(Signal::HUP), 130),
        (|chat| chat.press("\x04"), 0),
        (|chat| chat.send("/exit"), 0),
        (
            |chat| {
                chat.press(CTRL_C).shows(READY).press(CTRL_C).shows("again to leave").press(CTRL_C)
            },
            0,
        ),
    ];
    for (end, status) in ends {
        let mut chat = open(&scratch, &server, &[]);
        end(chat.send("Go").shows("○ run_command"));
        assert_eq!(chat.end(), Some(status));
        assert_eq!(
            scratch.harness(&["sessions", "list", "--json"]).json()[0]["status"],
            "cancelled"
        );
    }
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_until_fg() {
    let (scratch, server) = (with_workspace(), answering());
    let (harness, mut shell) = (against(&scratch, &server, &[]), Command::new("bash"));
    shell
        .arg("--norc")
        .env_clear()
        .envs(harness.get_envs().map(|(name, value)| (name, value.unwrap())));
    let chat = Terminal::start(
        shell.current_dir(&scratch.project).env("PS1", "shell> ").env("PROGRAM", BINARY),
        SIZE,
    );
    chat.shows("shell>")
        .send("\"$PROGRAM\"")
        .shows(READY)
        .press("a draft")
        .shows("› a draft")
        .press("\x1a")
        .shows("Stopped");
    assert!(!chat.screen().alternate_screen());
    chat.send("fg").shows("› a draft").send("").shows("Done.");
}
