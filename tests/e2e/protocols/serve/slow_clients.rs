//! Clients that connect and then send little or nothing.

use std::io::Write;
use std::net::TcpStream;

use harness_test_support::{Api, Pending, eventually};

use super::{saying, start};
use crate::conversations::{answering, script_against};
use crate::fixtures::bare_home;

fn begin_body(api: &Api, start: &str) -> Pending {
    api.send("POST", "chat/completions", &[("content-length", "4000000")], start)
}

#[test]
fn a_request_is_answered_while_300_clients_have_each_sent_one_byte_of_a_body() {
    let (scratch, model) = (bare_home(), answering());
    let api = start(&scratch, &model, &[]);
    let slow: Vec<_> = (0..300).map(|_| begin_body(&api, "{")).collect();
    assert_eq!(api.post(&saying("Hi")).answer(), "Done.");
    assert!(!slow.iter().any(Pending::is_answered));
}

#[test]
fn idle_connections_cannot_use_up_the_file_descriptors() {
    let (scratch, model) = (bare_home(), answering());
    let script = "ulimit -n 200; exec \"$0\" serve --port 0";
    let api = Api::start(&mut script_against(&scratch, &model, &["sh"], script));
    let connect = |number: usize| {
        let mut stream = TcpStream::connect(api.url.split('/').nth(2).unwrap()).unwrap();
        stream.write_all([&b""[..], b"POST /v1/chat"][number % 2]).unwrap();
        stream
    };
    let _idle: Vec<_> = (0..150).map(connect).collect();
    let _slow: Vec<_> = (0..150).map(|_| begin_body(&api, "{")).collect();
    assert_eq!(api.post(&saying("Hi")).answer(), "Done.");
}

#[test]
fn when_bodies_fill_their_memory_a_large_one_is_refused_and_a_small_one_answered() {
    let (scratch, model) = (bare_home(), answering());
    let api = start(&scratch, &model, &["--max-body-mib", "4"]);
    let most = " ".repeat(3_900_000);
    let mut stalled: Vec<_> = (0..9).map(|_| begin_body(&api, &most)).collect();
    let refused =
        eventually(|| stalled.iter().position(Pending::is_answered), || "a refusal".to_owned());
    let refusal = stalled.remove(refused).finish().refuses(429, "--max-body-mib");
    assert_eq!(refusal.headers["x-should-retry"], "true");
    assert_eq!(api.post(&saying(&"Hi ".repeat(10_000))).answer(), "Done.");
}

#[test]
fn smaller_bodies_that_have_stalled_make_room_for_a_larger_one() {
    let (scratch, model) = (bare_home(), answering());
    let api = start(&scratch, &model, &["--max-body-mib", "4"]);
    let part = " ".repeat(900_000);
    let stalled: Vec<_> = (0..50).map(|_| begin_body(&api, &part)).collect();
    eventually(|| stalled.iter().position(Pending::is_answered), || "a refusal".to_owned());
    let body = " ".repeat(3_000_000) + &saying("Hi").to_string();
    let length = [("content-length", &*body.len().to_string())];
    assert_eq!(api.send("POST", "chat/completions", &length, &body).finish().answer(), "Done.");
}

#[test]
fn a_body_takes_no_more_memory_than_its_length() {
    let (scratch, model) = (bare_home(), answering());
    let api = start(&scratch, &model, &["--max-body-mib", "4"]);
    let (length, most) = ([("content-length", "2200001")], " ".repeat(2_200_000));
    let arriving: Vec<_> =
        (0..15).map(|_| api.send("POST", "chat/completions", &length, &most)).collect();
    assert_eq!(api.post(&saying("Hi")).answer(), "Done.");
    assert!(!arriving.iter().any(Pending::is_answered));
}

#[test]
fn headers_are_bounded() {
    let (scratch, model) = (bare_home(), answering());
    let api = start(&scratch, &model, &[]);
    assert_eq!(api.get("health", &[("x-large", &"a".repeat(60_000))]).status, 200);
    let mut stream = TcpStream::connect(api.url.split('/').nth(2).unwrap()).unwrap();
    stream.write_all(b"GET /v1/health HTTP/1.1\r\nx-large: ").unwrap();
    assert!((0..10_000).any(|_| stream.write_all(&[b'a'; 10_000]).is_err()));
}
