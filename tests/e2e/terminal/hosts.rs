//! The network by host: `--net`, the proxy, and its questions.
//!
//! No name here resolves. Each test runs a stand-in for the user's own proxy, which answers for any host
//! and records what it was asked for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use harness_test_support::{ModelServer, Outcome, Response, SocksProxy, Terminal, sha256};
use serde_json::json;

use super::{Jailed, NAMESPACES, failed, first_output, in_both, passed, script, shell};
use crate::chat::terminal::READY;
use crate::conversations::against;
use crate::fixtures::{assert_has, converse};

const PROMPT: &str = "[y/N]";

pub struct Web {
    address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Web {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web =
            Self { address: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
        let heads = Arc::clone(&web.heads);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let heads = Arc::clone(&heads);
                std::thread::spawn(move || answer(client, &heads));
            }
        });
        web
    }

    pub fn behind<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let proxy = format!("http://me:dummy-password@{}", self.address);
        command.env("http_proxy", &proxy).env("https_proxy", proxy)
    }

    /// The method and the target of each request.
    fn asked(&self) -> Vec<String> {
        let heads = self.heads.lock().unwrap();
        heads.iter().map(|head| head.split(" HTTP/").next().unwrap().to_owned()).collect()
    }
}

/// Keeps the connection open after a response, as real proxies do.
fn answer(mut client: TcpStream, heads: &Mutex<Vec<String>>) {
    let mut input = BufReader::new(client.try_clone().unwrap());
    loop {
        let lines =
            input.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head = lines.collect::<Vec<_>>().join("\n");
        let response = match head.split(' ').next() {
            None | Some("") => return,
            Some("CONNECT") => "HTTP/1.1 200 OK\r\n\r\n",
            _ => "HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\nhello\n",
        };
        heads.lock().unwrap().push(head);
        let _ = client.write_all(response.as_bytes());
    }
}

/// Fetches through a tunnel, as for HTTPS.
fn tunnel(host: &str) -> String {
    format!("curl -fsSp http://{host}:443/")
}

fn run(jail: &Jailed, web: &Web, script: &str, flags: &[&str]) -> String {
    Outcome::of(web.behind(&mut jail.shell_command(script, flags))).ok()
}

#[test]
fn a_granted_host_is_reached_and_no_other() {
    in_both(|jail| {
        let web = Web::start();
        let flags = ["--net", "a.example", "--net", "*.b.example", "--net", "c.example:443"];
        let allowed = ["a.example", "x.y.b.example", "c.example"].map(tunnel).join(" && ");
        let printed = passed(run(
            jail,
            &web,
            &format!("{allowed} && curl -fsS http://a.example/p?q && env"),
            &flags,
        ));
        assert_eq!(printed.matches("hello").count(), 4);
        assert!(!printed.contains("dummy-password"), "{printed}");
        assert_has(web.heads.lock().unwrap().last().unwrap(), "Proxy-Authorization: Basic");
        assert_eq!(web.asked().last().unwrap(), "GET http://a.example/p?q");

        let reached = web.asked().len();
        let others = ["x.a.example:80", "b.example:80", "c.example:80", "a.example.org:80"];
        let fetches =
            others.map(|host| format!("curl -fs http://{host}/ || curl -fsp http://{host}/"));
        let refused = failed(run(jail, &web, &fetches.join(" || "), &flags));
        for host in others {
            assert_has(
                &refused,
                &format!("{host}. Nobody was asked. The user can allow it with --net {host}."),
            );
        }
        assert_eq!(web.asked().len(), reached);
    });
}

#[test]
fn a_command_goes_through_the_users_socks_proxy() {
    let server = ModelServer::reacting(|request| Response::raw(200, format!("{}\n", request.path)));
    let (jail, proxy) = (Jailed::new(NAMESPACES), SocksProxy::to(&server));
    let script = format!("{} && curl -fsS http://a.example/plain", tunnel("a.example"));
    let mut command = jail.shell_command(&script, &["--net", "a.example"]);
    assert_has(passed(Outcome::of(command.env("ALL_PROXY", proxy.url())).ok()), "/\n/plain");
    assert_eq!(proxy.tunnels(), [443, 80].map(|it| format!("me:dummy-password@a.example:{it}")));
}

#[test]
fn a_second_request_cannot_ride_on_an_allowed_one() {
    let (jail, web) = (Jailed::new(NAMESPACES), Web::start());
    let requests = r"GET http://a.example/ HTTP/1.1\r\n\r\nGET http://b.example/ HTTP/1.1\r\n\r\n";
    let script = format!(
        "exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{requests}' >&3; timeout 1 cat <&3"
    );
    assert_eq!(run(&jail, &web, &script, &["--net", "a.example"]).matches("hello").count(), 1);
    assert_eq!(web.asked(), ["GET http://a.example/"]);
}

#[test]
fn a_refusal_names_the_host_whatever_the_exit_status() {
    in_both(|jail| {
        let silenced = format!("{} 2>/dev/null | tail -3", tunnel("files.example"));
        let outcome = Outcome::of(&mut jail.shell_command(&silenced, &[]));
        let result = outcome.says("--net files.example").ok();
        assert_has(
            passed(result),
            "The jail refused a connection to files.example. Nobody was asked.",
        );
    });
}

#[test]
fn a_wildcard_does_not_lead_to_a_private_network() {
    let (jail, web) = (Jailed::new(NAMESPACES), Web::start());
    let fetch = tunnel("db.corp.internal");
    assert_has(
        failed(run(&jail, &web, &fetch, &["--net", "*.corp.internal"])),
        "on a private network",
    );
    assert!(web.asked().is_empty());
    passed(run(&jail, &web, &fetch, &["--net", "db.corp.internal"]));
}

#[test]
fn one_answer_covers_the_command_and_its_hosts_can_be_remembered() {
    in_both(|jail| {
        let web = Web::start();
        let both = format!("{} && {}", tunnel("index.example"), tunnel("files.example"));
        let answering = |answers: &[&str]| {
            let turns: Vec<_> = answers.iter().map(|answer| (PROMPT, *answer)).collect();
            converse(web.behind(&mut jail.shell_command(&both, &[])), &turns)
        };
        let denied = answering(&["n"]).says("to connect to index.example?").says("command: \"curl");
        assert_has(failed(denied.ok()), "The user said no");
        assert!(web.asked().is_empty());

        let once = answering(&["y", "n"]).says("connected to index.example, files.example.");
        assert_has(passed(once.ok()), "it connected to files.example");
        failed(run(jail, &web, &both, &[]));

        // The second answer of the offer is "Always allow in this project".
        passed(answering(&["y", "2"]).says("Let other commands connect to").ok());
        passed(run(jail, &web, &both, &[]));
        failed(run(jail, &web, &tunnel("third.example"), &[]));
        jail.write("../other/file", "");
        failed(run(jail, &web, &both, &["--folder", "../other"]));
    });
}

#[test]
fn a_command_that_shares_anothers_answer_must_ask_for_its_next_host() {
    let (jail, web) = (Jailed::new(NAMESPACES), Web::start());
    let (first, other) = (tunnel("a.example"), tunnel("b.example"));
    // The file `go` holds the second command back until the first one's question is open. It then
    // prints its CONNECT line, which shows that it is waiting for the same answer.
    let second = format!(
        "until [ -e go ]; do sleep 0.1; done; {first} -v 2>&1 | grep --line-buffered CONNECT; {other}"
    );
    let server = script([
        ("start_process", json!({"command": first})),
        ("start_process", json!({"command": second})),
        first_output("p2"),
    ]);
    let chat = Terminal::start(web.behind(&mut against(&jail, &server, &[])), (240, 50));
    chat.shows(READY).send("Start both.").shows("to connect to a.example?");
    jail.write("go", "");
    chat.shows("Done.").shows("2. Allow for this conversation").send("2");
    chat.shows("to connect to b.example?");
    assert_eq!(web.asked().iter().filter(|it| it.starts_with("CONNECT")).count(), 2);
}

#[test]
fn a_yes_for_the_web_covers_neither_your_machine_nor_your_network() {
    let (jail, web) = (Jailed::new(NAMESPACES), Web::start());
    let own = ModelServer::reacting(|_| Response::raw(200, "private"));
    let script = format!(
        "{} && {{ {} || curl -fsS --noproxy '' http://{}/; }}",
        tunnel("a.example"),
        tunnel("wiki.internal"),
        own.address()
    );
    let turns = ["y", "n", "n"].map(|answer| (PROMPT, answer));
    let outcome = converse(web.behind(&mut jail.shell_command(&script, &[])), &turns);
    failed(outcome.says("on a private network?").says("a server on your machine?").ok());
    assert_eq!(web.asked()[0], "CONNECT a.example:443");
    assert!(web.asked().len() == 2 && own.requests().is_empty());
}

#[test]
fn the_time_that_the_user_takes_to_answer_does_not_count() {
    let (jail, web) = (Jailed::new(NAMESPACES), Web::start());
    let arguments = json!({"command": tunnel("a.example"), "timeout_seconds": 4}).to_string();
    let mut command = jail.command(&["call", "run_command", &arguments]);
    let terminal = Terminal::start(web.behind(&mut command), (120, 30));
    terminal.shows(PROMPT);
    std::thread::sleep(std::time::Duration::from_secs(5));
    terminal.send("y").shows("exit code 0");
}

#[test]
fn a_background_process_and_a_check_have_the_same_hosts() {
    let (jail, web) = (Jailed::new(NAMESPACES), Web::start());
    let server = script([
        ("start_process", json!({"command": tunnel("a.example")})),
        first_output("p1"),
        ("run_command", json!({"command": tunnel("a.example"), "network": true})),
        shell("echo offline: $CARGO_NET_OFFLINE."),
    ]);
    let check = tunnel("b.example");
    let flags = ["--net", "a.example", "--net", "b.example", "--until", &check];
    Outcome::of(web.behind(&mut jail.run_command(&server, &flags))).says("The check passes").ok();
    let [_, background, habit, offline] = server.last_request().results().try_into().unwrap();
    assert_has(background, "hello");
    assert_has(passed(habit), "only the hosts that --net allows");
    assert_has(offline, "offline: .");
}

#[test]
fn a_download_arrives_as_it_was_sent() {
    let body: Vec<u8> = (0..3_000_000).map(|_| fastrand::u8(..)).collect();
    let sent = body.clone();
    let server = ModelServer::reacting(move |_| {
        Response::raw(200, sent.clone()).header("content-encoding", "gzip")
    });
    in_both(|jail| {
        jail.configure("max_response_mib = 1");
        let url = format!("http://{}/", server.address());
        let script = format!(
            "for way in \"--noproxy ''\" \"-p --noproxy ''\" ''; do eval curl -fsS $way {url} | sha256sum; done"
        );
        let printed = passed(jail.sh_with(&script, &["--net", server.address()]));
        assert_eq!(printed.matches(&sha256(&body)).count(), 3, "{printed}");
    });
}

#[test]
fn a_malformed_host_is_an_error_that_says_what_to_write() {
    let jail = Jailed::new(NAMESPACES);
    for (host, words) in [
        ("https://a.example/simple", "Give a host alone"),
        ("*", "--allow-net"),
        ("a.*.example", "is not a host"),
        ("", "is not a host"),
        ("a.example:http", "bad port"),
        ("a.example:0", "bad port"),
        ("a.example,b.example", "is a list"),
        ("5432", "127.0.0.1:5432"),
        ("localhost", "port by port"),
        ("*.10.0.0.1", "Only a name"),
    ] {
        Outcome::of(&mut jail.shell_command("touch ran", &["--net", host]))
            .exits(2)
            .says("--net")
            .says(words);
    }
    jail.configure("net = ['a example']");
    Outcome::of(&mut jail.shell_command("touch ran", &[])).exits(2).says("`net` in");
    assert!(!jail.project.join("ran").exists());
}

#[test]
fn a_project_cannot_grant_itself_a_host() {
    let (jail, web) = (Jailed::new(NAMESPACES), Web::start());
    jail.write("harness.toml", "net = ['a.example']");
    failed(run(&jail, &web, &tunnel("a.example"), &[]));
    passed(run(&jail, &web, &tunnel("a.example"), &["--trust"]));
}
