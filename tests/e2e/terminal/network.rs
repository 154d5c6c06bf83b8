//! The network and Unix sockets.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::sync::atomic::{AtomicBool, Ordering};

use harness::model::Content;
use harness::{CancellationToken, PermissionRequest, Permissions};
use serde_json::json;

use super::{Jailed, NAMESPACES, failed, first_output, in_both, passed, shell};
use crate::fixtures::{assert_has, in_terminal};
use crate::platform::abstract_address;

fn python(code: &str) -> String {
    format!("/usr/bin/python3 -c \"from socket import *\n{code}\"")
}

/// A server, and a command that connects to it.
fn server() -> (TcpListener, String) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    (server, python(&format!("create_connection(('127.0.0.1', {port}))")))
}

#[test]
fn there_is_none_unless_it_is_allowed() {
    in_both(|jail| {
        let (_server, connect) = server();
        assert_has(jail.is_refused(&connect), "--net 127.0.0.1:");
        passed(jail.sh_with(&connect, &["--allow-net"]));

        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let port = udp.local_addr().unwrap().port();
        let send = |text| {
            python(&format!("socket(AF_INET, SOCK_DGRAM).sendto(b'{text}', ('127.0.0.1', {port}))"))
        };
        jail.sh(&send("no"));
        passed(jail.sh_with(&send("yes"), &["--allow-net"]));
        assert_eq!(udp.recv(&mut [0; 8]).unwrap(), "yes".len());
    });
}

#[test]
fn a_call_can_ask_and_only_a_yes_gives_it() {
    in_both(|jail| {
        let (_server, connect) = server();
        let asking = json!({"command": connect, "network": true});
        let [unasked] = jail.session([("run_command", asking.clone())]);
        assert!(unasked.contains("Not run") && unasked.contains("--allow-net"), "{unasked}");

        let answering = |answer| {
            in_terminal(&mut jail.command(&["call", "run_command", &asking.to_string()]), answer)
        };
        answering("n\n").exits(1);
        passed(answering("y\n").ok());
    });
}

#[test]
fn a_later_command_reaches_a_server_of_an_earlier_one() {
    in_both(|jail| {
        let address = format!("('127.0.0.1', {})", super::ports::free_port());
        let serve = python(&format!(
            "s = create_server({address}); print('up'); s.accept()[0].send(b'hello')"
        ));
        let [.., reached] = jail.session([
            ("start_process", json!({"command": serve})),
            first_output("p1"),
            shell(&python(&format!("print(create_connection({address}).recv(9))"))),
        ]);
        assert_has(passed(reached), "hello");
    });
}

#[test]
fn the_users_unix_sockets_are_out_of_reach_even_with_the_network() {
    in_both(|jail| {
        let name = format!("harness-test-{}", fastrand::u64(..));
        let (outside, inside, datagram) =
            (jail.root.join("agent"), jail.project.join("daemon"), jail.root.join("log"));
        let _listeners = [
            UnixListener::bind(&outside).unwrap(),
            UnixListener::bind(&inside).unwrap(),
            UnixListener::bind_addr(&abstract_address(&name)).unwrap(),
        ];
        let _log = UnixDatagram::bind(&datagram).unwrap();
        for code in [
            format!("socket(AF_UNIX).connect({outside:?})"),
            format!("socket(AF_UNIX).connect({inside:?})"),
            format!("socket(AF_UNIX).connect(chr(0) + '{name}')"),
            format!("socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', {datagram:?})"),
        ] {
            let script = python(&code.replace('"', "'"));
            jail.outside(&script);
            for flags in [&[][..], &["--allow-net"]] {
                failed(jail.sh_with(&script, flags));
            }
        }
    });
}

/// This test's own binary is then the jail's helpers, with nothing in its `main` for that.
#[tokio::test]
async fn a_program_on_the_library_has_the_jail_and_is_asked() {
    struct OnlyOnce(AtomicBool);

    #[async_trait::async_trait]
    impl Permissions for OnlyOnce {
        async fn allows(&self, request: &PermissionRequest) -> bool {
            assert_has(&request.details[0], "create_connection");
            self.0.swap(false, Ordering::Relaxed)
        }
    }

    let (jail, (_server, connect)) = (Jailed::new(NAMESPACES), server());
    let agent = jail.agent().await.with_permissions(OnlyOnce(true.into()));
    for (network, expected) in [(true, "exit code 0"), (false, "exit code 1"), (true, "Not run")] {
        let arguments =
            serde_json::from_value(json!({"command": connect, "network": network})).unwrap();
        let result = agent.call("run_command", arguments, &CancellationToken::new()).await.unwrap();
        assert_has(Content::text_of(&result.content), expected);
    }
}
