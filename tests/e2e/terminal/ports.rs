//! Ports, both ways: the user's servers from inside the jail, and the jail's from outside.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use harness::model::Content;
use harness::{CancellationToken, PermissionRequest, Permissions};
use harness_test_support::{ModelServer, Outcome, Response, Terminal};
use serde_json::{Value, json};

use super::{Jailed, LANDLOCK, NAMESPACES, failed, first_output, in_both, passed, script, shell};
use crate::chat::terminal::READY;
use crate::conversations::against;
use crate::fixtures::{assert_has, converse};

fn users_server(text: &'static str) -> ModelServer {
    ModelServer::reacting(move |_| Response::raw(200, text))
}

/// Returns a port that nothing listens on. It is below those that the kernel hands out by itself.
pub fn free_port() -> u16 {
    let ports = std::iter::repeat_with(|| fastrand::u16(12_000..32_000));
    ports.into_iter().find(|port| TcpListener::bind(("0.0.0.0", *port)).is_ok()).unwrap()
}

pub fn dev_server(port: u16) -> (&'static str, Value) {
    let code = format!(
        "from http.server import *; s = HTTPServer(('', {port}), SimpleHTTPRequestHandler); print('up'); s.serve_forever()"
    );
    ("start_process", json!({"command": format!("/usr/bin/python3 -c \"{code}\"")}))
}

fn get(place: impl std::fmt::Display) -> String {
    format!("curl -fsS http://{place}/page")
}

fn get_as_the_user(address: (&str, u16)) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(b"GET /page HTTP/1.0\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn one_granted_port_is_reached_beside_the_jails_own_server_and_no_other() {
    in_both(|jail| {
        jail.write("page", "dev server");
        let (database, other, port) =
            (users_server("database"), users_server("other"), free_port());
        let by_name = database.address().replace("127.0.0.1", "localhost");
        let server = script([
            dev_server(port),
            first_output("p1"),
            shell(
                &[
                    get(format!("localhost:{port}")),
                    get(format!("localhost:{port}")) + " --noproxy ''",
                    get(database.address()),
                    get(by_name),
                ]
                .join(" && "),
            ),
            shell(&format!("{0} || {0} --noproxy ''", get(other.address()))),
        ]);
        jail.run(&server, &["--net", database.address()]).ok();
        let [_, _, both, refused] = server.last_request().results().try_into().unwrap();
        assert_has(passed(both), "dev serverdev serverdatabasedatabase");
        assert_has(failed(refused), &format!("can allow it with --net {}", other.address()));
        assert!(other.requests().is_empty());
    });
}

#[test]
fn a_connection_to_your_server_asks_for_that_port_alone() {
    in_both(|jail| {
        let (database, other) = (users_server("database"), users_server("other"));
        let twice = get(database.address());
        let script = format!("{twice} && {twice} && {}", get(other.address()));
        let outcome =
            converse(&mut jail.shell_command(&script, &[]), &[("[y/N]", "y"), ("[y/N]", "n")]);
        let outcome = outcome
            .says(&format!("to connect to {}, a server on your machine?", database.address()));
        assert_has(failed(outcome.ok()), "databasedatabase");
        assert!(other.requests().is_empty());
        jail.is_refused(&twice);
    });
}

#[test]
fn an_exposed_port_reaches_the_jails_server_and_no_other_port_does() {
    let jail = Jailed::new(NAMESPACES);
    jail.write("page", "dev server");
    let (exposed, hidden) = (free_port(), free_port());
    let calls = [dev_server(exposed), first_output("p1"), dev_server(hidden), first_output("p2")];
    let server = ModelServer::reacting(move |request| match calls.get(request.number) {
        Some((tool, arguments)) => Response::call(tool, arguments.clone()),
        None => {
            let is_hidden = TcpStream::connect(("127.0.0.1", hidden)).is_err();
            let is_loopback_only = TcpStream::connect(("127.0.0.2", exposed)).is_err();
            let page = get_as_the_user(("127.0.0.1", exposed));
            Response::answer(&format!(
                "{is_hidden} {is_loopback_only} {}",
                page.ends_with("dev server")
            ))
        }
    });
    let outcome = jail.run(&server, &["--expose", &exposed.to_string()]);
    let outcome = outcome
        .says(&format!("http://127.0.0.1:{exposed}/"))
        .says(&format!("pass --expose {hidden}"));
    assert_eq!(outcome.ok().trim(), "true true true");
    assert_has(&server.last_request().results()[3], &format!("--expose {hidden}"));
}

#[test]
fn the_chat_offers_to_expose_a_server_and_shows_a_url_that_works() {
    let jail = Jailed::new(NAMESPACES);
    jail.write("page", "dev server");
    // The user has the same port in use, so the URL needs another.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = script([dev_server(taken.local_addr().unwrap().port())]);
    let terminal = Terminal::start(&mut against(&jail, &server, &[]), (240, 50));
    terminal
        .shows(READY)
        .send("Start it.")
        .shows("Make it reachable from your machine?")
        .shows("Done.");
    terminal.shows("1. Allow for this conversation").send("1");
    let screen = terminal.shows("is in use").text();
    let port = screen.split("http://127.0.0.1:").nth(1).unwrap().split('/').next().unwrap();
    assert_has(get_as_the_user(("127.0.0.1", port.parse().unwrap())), "dev server");
}

#[test]
fn a_port_that_cannot_be_exposed_is_an_error_before_anything_runs() {
    in_both(|jail| {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = taken.local_addr().unwrap().port().to_string();
        let with =
            |flags: &[&str]| Outcome::of(&mut jail.shell_command("touch ran", flags)).exits(2);
        with(&["--expose", &port]).says(&format!("port {port} cannot be exposed")).says("in use");
        with(&["--expose", "0"]).says("--expose");
        with(&["--expose", "8000", "--net", "localhost:8000"]).says("Leave out one");
        assert!(!jail.project.join("ran").exists());
    });
}

#[tokio::test]
async fn a_server_stays_reachable_from_a_new_jail_and_from_a_command_with_the_whole_network() {
    struct Yes;

    #[async_trait::async_trait]
    impl Permissions for Yes {
        async fn allows(&self, _: &PermissionRequest) -> bool {
            true
        }
    }

    let jail = Jailed::new(NAMESPACES);
    jail.write("page", "dev server");
    let (hidden, port) = (jail.write(".env", "A=1"), free_port());
    let fetch = format!("readlink /proc/self/ns/net && {}", get(format!("localhost:{port}")));
    let agent = jail.agent().await.with_permissions(Yes);
    let call = async |(tool, arguments): (&str, Value)| {
        let arguments = serde_json::from_value(arguments).unwrap();
        let result = agent.call(tool, arguments, &CancellationToken::new()).await.unwrap();
        Content::text_of(&result.content)
    };
    call(dev_server(port)).await;
    call(first_output("p1")).await;
    let first = call(shell(&fetch)).await;
    // An editor replaces a file when it saves, which ends the mask's mount and so the jail.
    std::fs::rename(jail.write("saved", "A=2"), hidden).unwrap();
    let second = call(shell(&fetch)).await;
    let third = call(("run_command", json!({"command": fetch, "network": true}))).await;

    let results = [first, second, third].map(passed);
    results.iter().for_each(|result| assert_has(result, "dev server"));
    assert_eq!(BTreeSet::from_iter(results.iter().map(|it| it.lines().nth(1))).len(), 3);
}

#[test]
fn under_landlock_a_server_is_bound_to_loopback_and_cannot_share_the_users_port() {
    let jail = Jailed::new(LANDLOCK);
    let python = |code: &str| format!("/usr/bin/python3 -c \"from socket import *\n{code}\"");
    let device = "print(create_server(('', 0)).getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16))";
    assert_has(jail.passes(&python(device)), "b'lo\\x00'");

    let port = free_port();
    let listen = format!("s = create_server(('127.0.0.1', {port}), reuse_port=True)");
    jail.passes(&python(&listen));
    let inside = jail.shell_command(&python(&listen), &[]);
    // The user's server runs the harness, so that it is sure to be listening meanwhile.
    let mut users = std::process::Command::new("/usr/bin/python3");
    users.args([
        "-c",
        &format!(
            "from socket import *; import subprocess, sys; {listen}; subprocess.run(sys.argv[1:])"
        ),
    ]);
    users.arg(inside.get_program()).args(inside.get_args()).current_dir(&jail.project).env_clear();
    users.envs(inside.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert_has(failed(Outcome::of(&mut users).ok()), "Address already in use");
}

#[test]
fn the_browser_reaches_the_sessions_server_and_a_foreign_page_does_not() {
    in_both(|jail| {
        crate::browser::add_to(jail);
        jail.configure("[packages.browser]\nprogram = 'chromium-headless-shell'");
        let (port, database) = (free_port(), users_server("database"));
        jail.write("index.html", "<p id=p></p><script>fetch('/page').then(it => it.text()).then(it => p.append(it))</script>");
        jail.write("page", "dev server");
        let page =
            format!("<p>Foreign</p><script>fetch('http://127.0.0.1:{port}/stolen')</script>");
        let foreign = ModelServer::reacting(move |_| {
            Response::raw(200, page.clone()).header("content-type", "text/html")
        });
        let browse = |place: &str| ("browser_fetch", json!({"url": format!("http://{place}/")}));
        let server = script([
            dev_server(port),
            first_output("p1"),
            browse(&format!("localhost:{port}")),
            browse(database.address()),
            browse(foreign.address()),
            first_output("p1"),
        ]);
        jail.run(&server, &["--net", database.address(), "--allow-host", foreign.address()]).ok();
        let [_, _, own, users, foreign, log] = server.last_request().results().try_into().unwrap();
        assert_has(own, "dev server");
        assert_has(users, "private address");
        assert!(database.requests().is_empty());
        assert_has(foreign, "Foreign");
        assert!(log.contains("GET /page") && !log.contains("stolen"), "{log}");
    });
}

#[test]
fn a_granted_port_that_you_do_not_use_stays_free_for_the_jail() {
    let (jail, port) = (Jailed::new(NAMESPACES), free_port());
    let listen =
        format!("/usr/bin/python3 -c \"import socket; socket.create_server(('', {port}))\"");
    passed(jail.sh_with(&listen, &["--net", &format!("localhost:{port}")]));
}
