//! `harness ui`, in Chromium.

mod access;
mod around;
mod bad_input;
mod control;
mod phone;
mod setup;
mod text;
mod turns;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use harness_test_support::{Browser, ModelServer, Scratch};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::conversations::against;
use crate::fixtures::spawn;

/// The running server.
pub struct Ui {
    child: Child,
    pub url: String,
}

impl Ui {
    pub fn start(scratch: &Scratch, server: &ModelServer) -> Self {
        Self::of(&mut against(scratch, server, &["ui", "--port", "0", "--no-browser"]))
    }

    fn of(command: &mut Command) -> Self {
        let (mut child, mut url) = (spawn(command), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("http://127.0.0.1:"), "{:?}", child.wait_with_output());
        Self { child, url: url.trim().to_owned() }
    }

    /// Once it is ready for a message.
    pub fn open(&self) -> Browser {
        let page = Browser::open(&self.url);
        page.shows("#figures", "jail").until("document.querySelector('#stop').hidden");
        page
    }

    /// Presses Ctrl+C, and waits until it has ended well.
    fn interrupt(&mut self) {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }

    /// Such as `127.0.0.1:4000`.
    fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// What the tests do on the page, beyond clicks and keys.
pub trait Chatting {
    fn send(&self, text: &str) -> &Self;
    /// Waits until the message box has just this.
    fn holds(&self, text: &str) -> &Self;
    /// Waits until the conversation has these words.
    fn says(&self, words: &str) -> &Self;
}

impl Chatting for Browser {
    #[track_caller]
    fn send(&self, text: &str) -> &Self {
        self.holds("").write(text).press("Enter").holds("")
    }

    #[track_caller]
    fn holds(&self, text: &str) -> &Self {
        self.until(&format!("document.querySelector('#message').value === {}", json!(text)))
    }

    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        self.shows("#entries", words)
    }
}
