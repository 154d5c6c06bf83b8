//! Which addresses a package reaches.

use harness_test_support::{ModelServer, Outcome, Response, TlsProxy};

use super::{ANY_HOST, fetch, port_of, probe, serving, url_of};
use crate::fixtures::{assert_has, with_probe};

#[test]
fn a_private_address_is_refused_in_any_spelling_until_it_is_opened() {
    let (scratch, server) = (with_probe(ANY_HOST), serving(Response::raw(200, "inside")));
    let port = port_of(&server);
    for (host, named) in [
        ("127.0.0.1", "127.0.0.1"),
        ("LOCALHOST.", "localhost"),
        ("app.localhost", "app.localhost"),
        ("2130706433", "127.0.0.1"),
        ("0x7f.1", "127.0.0.1"),
        ("0.0.0.0", "0.0.0.0"),
        ("[::ffff:127.0.0.1]", "[::ffff:7f00:1]"),
    ] {
        fetch(&scratch, &format!("http://{host}:{port}/"), &[])
            .fails(&format!("--allow-host {named}:{port}."));
    }
    assert_eq!(server.requests().len(), 0);
    assert_has(fetch(&scratch, &url_of(&server), &[&server]).ok(), "inside");
    scratch.configure(&format!("allow_hosts = ['localhost:{port}']"));
    assert_has(fetch(&scratch, &format!("http://localhost:{port}/"), &[]).ok(), "inside");
    scratch.harness(&["tools", "--allow-host", "localhost"]).exits(2).says("is not a HOST:PORT");
}

#[test]
fn a_redirect_to_a_private_address_is_refused_at_that_hop() {
    let (scratch, inner) = (with_probe(ANY_HOST), serving(Response::raw(200, "inside")));
    for host in ["127.0.0.1", "[::ffff:127.0.0.1]"] {
        let outer = serving(
            Response::raw(302, "")
                .header("location", &format!("http://{host}:{}/", port_of(&inner))),
        );
        fetch(&scratch, &url_of(&outer), &[&outer])
            .fails("is a private address")
            .says("--allow-host");
        assert_eq!((outer.requests().len(), inner.requests().len()), (1, 0));
    }
}

#[test]
fn only_the_named_hosts_are_reached_and_naming_one_does_not_open_it() {
    let server = serving(Response::raw(200, "inside"));
    let scratch = with_probe("[capabilities]\nhosts = ['api.example']");
    fetch(&scratch, &url_of(&server), &[&server]).fails("is not among the hosts");

    let scratch = with_probe("[capabilities]\nhosts = ['127.0.0.1']");
    fetch(&scratch, &url_of(&server), &[]).fails("is a private address");
    assert_eq!(server.requests().len(), 0);
    fetch(&scratch, &url_of(&server), &[&server]).ok();
    scratch.harness(&["grants", "revoke", "probe", "hosts"]).ok();
    fetch(&scratch, &url_of(&server), &[&server]).fails("HttpRequestDenied");
}

#[test]
fn a_url_grants_its_host_only_if_the_user_set_it() {
    let [server, other] = [0, 1].map(|_| serving(Response::raw(200, "inside")));
    let url = url_of(&server);
    let scratch =
        with_probe(&format!("[settings]\nserver = {{ type = 'url', default = '{url}' }}"));
    fetch(&scratch, &url, &[]).fails("HttpRequestDenied");
    scratch.write("harness.toml", format!("[packages.probe]\nserver = '{url}'"));
    fetch(&scratch, &url, &[]).fails("HttpRequestDenied");

    scratch.configure(&scratch.text("harness.toml"));
    assert_has(fetch(&scratch, &url, &[]).ok(), "inside");
    fetch(&scratch, &url_of(&other), &[&other]).fails("is not among the hosts");
    scratch.harness(&["grants", "revoke", "probe"]).ok();
    fetch(&scratch, &url, &[]).exits(1);
    assert_eq!((server.requests().len(), other.requests().len()), (1, 0));
}

#[test]
fn the_users_proxy_is_used_but_not_for_loopback_or_to_get_around_the_guard() {
    let scratch = with_probe("[capabilities]\nhosts = ['*', 'api.example']");
    let server =
        ModelServer::reacting(|request| Response::raw(200, request.headers["host"].clone()));
    let proxy = TlsProxy::to(&server, &["api.example"]);
    let through = |url: &str| {
        let mut command = probe(&scratch, ["net.http", url, ""], &[&server]);
        Outcome::of(proxy.apply(&mut command).env("HTTP_PROXY", "http://127.0.0.1:1"))
    };
    assert!(through("https://api.example/").ok().ends_with("api.example\n"));
    through(&url_of(&server)).ok();
    through("https://10.0.0.1/").fails("is a private address");
    through("https://wiki/").fails("is a private address");
    assert_eq!(proxy.tunnels(), ["api.example:443"]);

    let stranger = TlsProxy::to(&server, &["other.example"]);
    Outcome::of(stranger.apply(&mut probe(
        &scratch,
        ["net.http", "https://api.example/", ""],
        &[],
    )))
    .fails("certificate");
}
