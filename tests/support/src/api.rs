//! A running `harness serve`, and a client for it on bare sockets, which can send anything and hang up
//! at any time.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub struct Api {
    child: Child,
    /// The base URL.
    pub url: String,
}

/// A request that has been sent. To drop it is to hang up.
#[derive(Debug)]
pub struct Pending(TcpStream);

#[derive(Debug)]
pub struct ApiReply {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    body: String,
}

impl Api {
    pub fn start(command: &mut Command) -> Self {
        let (mut child, mut url) =
            (command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("http://127.0.0.1:"), "{:?}", child.wait_with_output());
        // A test's output shows only if it fails.
        let log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        std::thread::spawn(|| {
            log.filter(|line| !line.ends_with(": done")).for_each(|line| eprintln!("{line}"))
        });
        Self { child, url: url.trim().to_owned() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// `headers` add to the usual ones, or take their place.
    pub fn send(&self, method: &str, route: &str, headers: &[(&str, &str)], body: &str) -> Pending {
        let (address, length) = (self.url.split('/').nth(2).unwrap(), body.len().to_string());
        let usual = [
            ("host", address),
            ("connection", "close"),
            ("content-type", "application/json"),
            ("content-length", &length),
        ];
        let headers: BTreeMap<_, _> = usual.iter().chain(headers).copied().collect();
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
            .write_all(format!("{method} /v1/{route} HTTP/1.1\r\n{headers}\r\n{body}").as_bytes())
            .unwrap();
        Pending(stream)
    }

    pub fn begin(&self, request: &Value) -> Pending {
        self.send("POST", "chat/completions", &[], &request.to_string())
    }

    pub fn post(&self, request: &Value) -> ApiReply {
        self.begin(request).finish()
    }

    pub fn get(&self, route: &str, headers: &[(&str, &str)]) -> ApiReply {
        self.send("GET", route, headers, "").finish()
    }

    pub fn stop(&self) {
        rustix::process::kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    pub fn end(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

impl Pending {
    pub fn is_answered(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        (self.0.peek(&mut [0]).is_ok(), self.0.set_nonblocking(false).unwrap()).0
    }

    pub fn finish(mut self) -> ApiReply {
        let mut response = String::new();
        self.0.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").expect("a response");
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        ApiReply { status: head[9..12].parse().unwrap(), headers, body: body.to_owned() }
    }
}

impl ApiReply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    /// After checking that it is one.
    #[track_caller]
    pub fn answer(&self) -> String {
        assert_eq!(self.status, 200, "{self:#?}");
        self.json()["choices"][0]["message"]["content"].as_str().unwrap().to_owned()
    }

    /// Checks for an error of this status, with its type and these words.
    #[track_caller]
    pub fn refuses(self, status: u16, words: &str) -> Self {
        let (error, kind) = (
            self.json()["error"].take(),
            if status < 500 { "invalid_request_error" } else { "server_error" },
        );
        let has_words = error["message"].as_str().is_some_and(|message| message.contains(words));
        assert!(
            self.status == status && error["type"] == kind && has_words,
            "expected {status} and {words:?} in {self:#?}"
        );
        self
    }
}
