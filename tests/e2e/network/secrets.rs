//! A package that holds a secret's name neither sees its value nor sends it elsewhere.

use std::fs;

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch, TlsProxy};

use super::{probe, url_of};
use crate::fixtures::{assert_has, with_probe};

const KEY: &str = "dummy-key-5f1c";
const HOSTS: [&str; 3] = ["api.example", "other.example", "sub.api.example"];

fn holding(host: &str, more: &str) -> Scratch {
    with_probe(&format!(
        "[capabilities]\nhosts = ['127.0.0.1', '{}']\n\
         secrets.token = {{ env = ['UNSET', 'PROBE_KEY'], host = '{host}', header = 'Authorization', prefix = 'Bearer ' }}\n{more}",
        HOSTS.join("', '")
    ))
}

/// Redirects to what follows `/to/`, and else sends back all that it got.
fn echo() -> ModelServer {
    ModelServer::reacting(|request| match request.path.strip_prefix("/to/") {
        Some(target) => Response::raw(307, "").header("location", target),
        None => {
            let headers = format!("{:?}", request.headers);
            Response::raw(200, headers.clone()).header("x-echo", &headers).in_pieces_of(3)
        }
    })
}

fn hosts_with_key(server: &ModelServer) -> Vec<String> {
    let has_key = |request: &Request| format!("{request:?}").contains(KEY);
    server
        .requests()
        .into_iter()
        .filter(has_key)
        .map(|request| request.headers["host"].clone())
        .collect()
}

#[test]
fn it_goes_to_its_one_host_and_never_back_to_the_package() {
    let (scratch, server) = (holding("api.example", ""), echo());
    let proxy = TlsProxy::to(&server, &HOSTS);
    let try_to = |action| {
        let outcome = Outcome::of(
            proxy.apply(&mut probe(&scratch, action, &[&server])).env("PROBE_KEY", KEY),
        );
        assert!(!format!("{outcome:?}").contains(KEY), "{outcome:#?}");
        outcome
    };
    assert_has(try_to(["session.granted", "", ""]).ok(), "secrets:token");
    try_to(["session.settings", "", ""]).ok();
    try_to(["surroundings", "", ""]).ok();

    let echoed = try_to(["net.http", "https://api.example/", "Range: bytes=0-30"]).ok();
    assert_eq!(echoed.matches("Bearer [secret]").count(), 2, "{echoed}");
    assert_eq!(server.last_request().headers["authorization"], format!("Bearer {KEY}"));
    assert!(!server.last_request().headers.contains_key("range"));
    try_to(["net.http", "https://api.example/", "TRACE"]).fails("TRACE is not sent");
    try_to(["net.http", "https://api.example/", "connect"]).fails("connect is not sent");

    let to_loopback = format!("https://api.example/to/{}", url_of(&server));
    for url in [
        "https://other.example/",
        "https://sub.api.example/",
        "https://api.example:8443/",
        "https://api.example/to/https://other.example/",
        &to_loopback,
    ] {
        try_to(["net.http", url, ""]).ok();
    }
    try_to(["net.http", "https://api.example@other.example/", ""]).exits(1);
    try_to(["net.http", "https://api.example/", "Host: other.example"]).exits(1);
    assert_eq!(hosts_with_key(&server), ["api.example"; 3]);
    assert_eq!(server.requests().len(), 8);

    for file in scratch.snapshot(&scratch.home).keys().filter(|path| path.is_file()) {
        assert!(!String::from_utf8_lossy(&fs::read(file).unwrap()).contains(KEY), "{file:?}");
    }
}

#[test]
fn on_loopback_too_a_redirect_does_not_take_it_along() {
    let (bound, other) = (echo(), echo());
    let scratch = holding(bound.address(), "");
    let url = format!("{}to/{}", url_of(&bound), url_of(&other));
    Outcome::of(probe(&scratch, ["net.http", &url, ""], &[&bound, &other]).env("PROBE_KEY", KEY))
        .ok();
    assert_eq!(
        (hosts_with_key(&bound).len(), hosts_with_key(&other).len(), other.requests().len()),
        (1, 0, 1)
    );

    scratch.harness(&["grants", "revoke", "probe", "secrets"]).ok();
    Outcome::of(
        probe(&scratch, ["net.http", &url_of(&bound), ""], &[&bound]).env("PROBE_KEY", KEY),
    )
    .ok();
    assert_eq!((hosts_with_key(&bound).len(), bound.requests().len()), (1, 2));
}

#[test]
fn a_tool_that_requires_it_is_offered_once_it_is_set() {
    let scratch = holding(
        "api.example",
        "[settings]\nserver = { type = 'url' }\n[tools.peek]\nrequires_any = ['token', 'server']",
    );
    let way = "needs UNSET or PROBE_KEY in the environment, or server under [packages.probe]";
    let tools = |key| Outcome::of(scratch.command(&["tools"]).env("PROBE_KEY", key));
    assert_has(tools(" ").ok(), way);
    assert_has(tools("two\nlines").says("PROBE_KEY is not used").ok(), way);
    assert!(!tools(KEY).ok().contains(way));
    assert_has(scratch.harness(&["doctor"]).stdout, way);
}
