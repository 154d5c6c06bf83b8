//! Who can drive it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use harness_test_support::{Browser, ModelServer, Response, eventually};

use super::{Chatting, Ui};
use crate::conversations::{against, answering, assert_lacks};
use crate::fixtures::{assert_has, with_workspace};

fn request(ui: &Ui, line: &str, headers: &[String]) -> String {
    let (mut stream, mut response, body) =
        (TcpStream::connect(ui.address()).unwrap(), String::new(), r#"{"text":"Go"}"#);
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let rest = format!(
        "connection: close\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(format!("{line} HTTP/1.1\r\n{headers}{rest}").as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn bearer(url: &str) -> String {
    format!("authorization: Bearer {}", url.trim().rsplit('=').next().unwrap())
}

fn assert_each_route_is_guarded(ui: &Ui) {
    let (host, token) = (format!("host: {}", ui.address()), bearer(&ui.url));
    let reads =
        ["updates", "earlier", "history", "sessions", "folders", "packages", "setup/providers"]
            .map(|it| format!("GET /api/{it}"));
    let writes = [
        "enter",
        "send",
        "cancel",
        "choose",
        "unsent",
        "complete",
        "picture",
        "setup/models",
        "setup/save",
    ]
    .map(|it| format!("POST /api/{it}"));
    for line in reads.iter().chain(&writes) {
        let refuses = |status: &str, headers: &[&str]| {
            let headers: Vec<_> = headers.iter().map(|it| it.to_string()).collect();
            assert_has(request(ui, line, &headers), &format!("HTTP/1.1 {status}"));
        };
        refuses("401", &[&host]);
        refuses("401", &[&host, &token[..token.len() - 1]]);
        for origin in ["origin: null", "origin: http://127.0.0.1:1", "origin: https://site.example"]
        {
            refuses("403", &[&host, &token, origin]);
        }
        for host in
            ["host: site.example", "host: 127.0.0.1.site.example", "host: site.example@localhost"]
        {
            refuses("403", &[host, &token]);
        }
    }
}

#[test]
fn each_route_wants_the_token_the_own_origin_and_the_own_host() {
    let (scratch, server) = (with_workspace(), answering());
    let ui = Ui::start(&scratch, &server);
    let (host, token) = (format!("host: {}", ui.address()), bearer(&ui.url));
    assert_each_route_is_guarded(&ui);
    assert_each_route_is_guarded(&Ui::of(&mut scratch.command(&[
        "ui",
        "--port",
        "0",
        "--no-browser",
    ])));
    assert!(server.requests().is_empty());
    let page = request(&ui, "GET /", std::slice::from_ref(&host));
    assert_has(&page, "content-security-policy: default-src 'none'");
    assert_lacks(&page, &token[token.len() - 20..]);
    assert_has(request(&ui, "POST /api/send", &[host, token]), "HTTP/1.1 200");
    eventually(|| server.requests().pop(), || "a request".to_owned());
}

#[test]
fn a_page_with_no_token_says_where_to_get_one_and_another_site_gets_nowhere() {
    let (scratch, server) = (with_workspace(), answering());
    let ui = Ui::start(&scratch, &server);
    Browser::open(&format!("http://{}/", ui.address()))
        .shows("#connection", "Open the address that harness printed");

    // Even one that has come by the token.
    let site = ModelServer::reacting(|_| {
        Response::raw(200, "<p>A site").header("content-type", "text/html")
    });
    let attempt = format!(
        "fetch('http://{}/api/send', {{method: 'POST', body: '{{\"text\":\"Go\"}}', headers: {{authorization: '{}', 'content-type': 'application/json'}}}}).then(() => 'sent', () => 'refused')",
        ui.address(),
        bearer(&ui.url).trim_start_matches("authorization: ")
    );
    assert_eq!(Browser::open(&site.base_url()).evaluate(&attempt), "refused");
    assert!(server.requests().is_empty());
}

#[test]
fn the_browser_is_started_with_an_address_that_works_once() {
    let (scratch, server) = (with_workspace(), answering());
    let opener = scratch.write("../bin/xdg-open", "#!/bin/sh\necho \"$1\" > \"$HOME/opened\"\n");
    std::fs::set_permissions(&opener, PermissionsExt::from_mode(0o755)).unwrap();
    let ui = Ui::of(
        against(&scratch, &server, &["ui", "--port", "0"]).env("PATH", opener.parent().unwrap()),
    );
    let read = || {
        std::fs::read_to_string(scratch.root.join("opened")).ok().filter(|it| it.ends_with('\n'))
    };
    let opened = eventually(read, || "the browser".to_owned());
    assert_ne!(opened.trim(), ui.url);
    Browser::open(opened.trim())
        .shows("#figures", "jail")
        .reload()
        .shows("#figures", "jail")
        .send("Go")
        .says("Done.");
    for line in ["POST /api/enter", "POST /api/send"] {
        assert_has(
            request(&ui, line, &[format!("host: {}", ui.address()), bearer(&opened)]),
            "HTTP/1.1 401",
        );
    }
}

#[test]
fn a_port_in_use_and_an_unknown_model_are_told_and_a_signal_ends_it() {
    let (scratch, server) = (with_workspace(), answering());
    let mut ui = Ui::start(&scratch, &server);
    let port = ui.address().rsplit(':').next().unwrap();
    harness_test_support::Outcome::of(&mut against(&scratch, &server, &["ui", "--port", port]))
        .fails("is in use")
        .says("--port");
    scratch.harness(&["ui", "--port", "0", "--model", "opneai/x"]).exits(2).says("openai");
    assert_has(scratch.harness(&["ui", "--help"]).ok(), "[default: 8765]");

    let page = ui.open();
    ui.interrupt();
    page.shows("#connection", "harness has ended");
}
