//! A process whose only way out is the host's proxy.

use std::net::UdpSocket;
use std::os::unix::net::UnixListener;

use harness_test_support::{Outcome, Response, TlsProxy};

use super::{port_of, probe, serving, url_of};
use crate::fixtures::{assert_has, with_probe};

const MODES: [&str; 2] = ["namespaces", "landlock"];
const MANIFEST: &str = "[capabilities]\nprocess = true\nhosts = ['*', 'api.example']\n\
    secrets.key = { env = ['KEY'], host = '127.0.0.1', header = 'X-Key' }";

#[test]
fn it_meets_the_guard_has_no_other_way_out_and_sees_no_granted_folder() {
    for mode in MODES {
        let scratch = with_probe(MANIFEST);
        let [opened, shut] = [0, 1].map(|_| serving(Response::raw(200, "inside")));
        let run = |script: &str| {
            let mut command = probe(&scratch, ["process.filtered", script, ""], &[&opened]);
            Outcome::of(command.args(["--sandbox", mode, "--allow-net"]).env("KEY", "dummy")).ok()
        };
        for option in ["", "--proxytunnel"] {
            assert_has(run(&format!("curl -s {option} {}", url_of(&opened))), "inside");
            assert!(!opened.last_request().headers.contains_key("x-key"));
            assert_has(
                run(&format!("curl -s {option} {}", url_of(&shut))),
                &format!("--allow-host {}", shut.address()),
            );
        }

        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        udp.set_nonblocking(true).unwrap();
        let python = |code: String| format!("/usr/bin/python3 -c \"from socket import *; {code}\"");
        for script in [
            format!("curl -s --noproxy '*' {}", url_of(&shut)),
            python(format!(
                "socket().sendto(b'GET / HTTP/1.0\\r\\n\\r\\n', MSG_FASTOPEN, ('127.0.0.1', {}))",
                port_of(&shut)
            )),
            python(format!(
                "socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))",
                udp.local_addr().unwrap().port()
            )),
        ] {
            assert_has(run(&format!("{script}; echo tried")), "tried");
        }
        assert!(shut.requests().is_empty() && udp.recv(&mut [0]).is_err());

        let socket = UnixListener::bind(scratch.root.join("user.sock")).unwrap();
        let connect = python(
            format!(
                "socket(AF_UNIX).connect({:?})",
                socket.local_addr().unwrap().as_pathname().unwrap()
            )
            .replace('"', "'"),
        );
        assert_has(run(&format!("{connect} || echo refused")), "refused");

        let note = scratch.write("note.txt", "private");
        assert_eq!(run(&format!("touch own && ls && cat {} 2>/dev/null", note.display())), "own\n");
        assert_eq!(
            scratch
                .snapshot(&scratch.home.join("cache/jail/running"))
                .keys()
                .filter(|path| path.ends_with("own"))
                .count(),
            0
        );
    }
}

#[test]
fn it_goes_on_through_the_users_proxy() {
    let (scratch, server) = (with_probe(MANIFEST), serving(Response::raw(200, "outside")));
    let proxy = TlsProxy::to(&server, &["api.example"]);
    let mut command =
        probe(&scratch, ["process.filtered", "curl -sS --insecure https://api.example/", ""], &[]);
    assert_eq!(Outcome::of(proxy.apply(&mut command)).ok(), "outside\n");
    assert_eq!(proxy.tunnels(), ["api.example:443"]);
}

#[test]
fn it_is_refused_with_no_hosts_or_in_a_jail_that_cannot_hold_it() {
    let action = ["process.filtered", "true", ""];
    Outcome::of(&mut probe(&with_probe("[capabilities]\nprocess = true"), action, &[]))
        .fails("needs the `hosts` capability");
    Outcome::of(probe(&with_probe(MANIFEST), action, &[]).args(["--container-image", "any"]))
        .fails("cannot hold a command to the filtering proxy");
}
