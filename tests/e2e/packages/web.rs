//! Registries behind a URL.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::Duration;

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch, TlsProxy, sha256};

use super::{answer, assert_refused, clone_of, publish, sh, with_registry};
use crate::fixtures::{assert_has, in_terminal, spawn};

const ARCHIVE: &str = "../registry/notes/notes-1.0.0.tar.gz";

/// BusyBox's web server, on the folder that holds the registry.
pub(super) struct StaticServer(Child, pub(super) String);

impl StaticServer {
    pub(super) fn start(scratch: &Scratch) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut child = spawn(
            Command::new("/bin/busybox")
                .args(["httpd", "-f", "-p", &address, "-h"])
                .arg(&scratch.root),
        );
        while TcpStream::connect(&address).is_err() {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(5));
        }
        Self(child, format!("http://{address}/registry"))
    }
}

impl Drop for StaticServer {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn with_notes() -> Scratch {
    let scratch = with_registry(&[("notes", "1.0.0", "")]);
    scratch.configure("");
    scratch
}

/// Serves the registry, but lets `script` change each answer. Returns the flag that names it.
fn faulty(
    scratch: &Scratch,
    script: impl Fn(&Request, Vec<u8>) -> Response + Send + Sync + 'static,
) -> (ModelServer, String) {
    let root = scratch.root.join("registry");
    let server = ModelServer::reacting(move |request| {
        script(
            request,
            fs::read(root.join(request.path.trim_start_matches("/moved").trim_start_matches('/')))
                .unwrap(),
        )
    });
    let flag = format!("--registry http://{}", server.address());
    (server, flag)
}

#[test]
fn a_static_web_server_is_a_registry_and_changed_bytes_are_refused() {
    let scratch = with_notes();
    let server = StaticServer::start(&scratch);
    let pin = ["pin", "notes", "--registry", &server.1, "--yes"];
    in_terminal(scratch.command(&pin).env("TERM", "xterm"), "").says("notes-1.0.0.tar.gz [").ok();
    assert_has(scratch.text("harness.lock"), &format!("source = \"registry+{}\"", server.1));
    publish(&scratch, "notes", "1.1.0", "").ok();

    let (bytes, clone) = (scratch.bytes(ARCHIVE), clone_of(&scratch));
    sh(&clone, "install --locked --yes").says("Downloading http://").ok();
    assert_eq!(
        clone.bytes(&format!("../home/packages/store/{}/archive.tar.gz", sha256(&bytes))),
        bytes
    );

    let mut changed = bytes.clone();
    changed[100] ^= 1;
    scratch.write(ARCHIVE, &changed);
    let (clone, words) =
        (clone_of(&scratch), format!("notes-1.0.0.tar.gz has the sha256 {}", sha256(&changed)));
    assert_refused(&clone, "install --locked --trust", &words).says(&sha256(&bytes));
    assert_refused(&clone, &format!("install notes@1.0.0 --yes --registry {}", server.1), &words);
    assert_refused(
        &clone,
        &format!("install notes --registry {}/wrong", server.1),
        "wrong/index.toml: there is no such file",
    );
    assert_refused(
        &scratch,
        &format!("publish . --registry {}", server.1),
        "cannot be written over HTTP",
    );
}

#[test]
fn what_is_stored_works_offline() {
    let scratch = Scratch::new(crate::fixtures::BINARY);
    publish(&scratch, "notes", "1.0.0", "").ok();
    publish(&scratch, "notes", "2.0.0", "").ok();
    publish(&scratch, "todo", "1.0.0", "").ok();
    let server = StaticServer::start(&scratch);
    scratch.configure(&format!("registries = ['{}/index.toml']", server.1));
    sh(&scratch, "install notes@1 --yes").ok();
    sh(&scratch, "install notes@2").ok();
    assert_refused(&scratch, "install todo --yes --offline", "it is not downloaded with --offline");
    drop(server);

    sh(&scratch, "pin notes@1").says("The stored copy of its index is used").ok();
    assert_has(sh(&scratch, "search todo --offline").ok(), "todo");
    assert_refused(&scratch, "install todo --yes", "todo-1.0.0.tar.gz: it cannot be reached");
    assert!(!sh(&scratch, "install --locked").exits(0).stderr.contains("http"));
    assert_eq!(answer(&scratch, "notes"), "1.0.0");
}

#[test]
fn a_busy_server_a_cut_download_and_a_redirect_are_got_over() {
    let scratch = with_notes();
    let (server, registry) = faulty(&scratch, |request, file| match request.number {
        0 => Response::raw(503, ""),
        1 => Response::raw(429, "").header("retry-after", "0"),
        3 => Response::raw(200, &file[..50]).then_cut(),
        4 => Response::raw(302, "").header("location", &format!("/moved{}", request.path)),
        _ => Response::raw(200, file),
    });
    sh(&scratch, &format!("install notes --yes {registry}"))
        .says("503 Service Unavailable. Retry 1 of 3")
        .says("was cut")
        .ok();
    assert_eq!(server.last_request().path, "/moved/notes/notes-1.0.0.tar.gz");
    assert_eq!(answer(&scratch, "notes"), "1.0.0");
}

#[test]
fn a_download_that_never_works_names_its_cause_and_harms_nothing() {
    type Fault = fn(Vec<u8>) -> Response;
    let scratch = with_notes();
    let faults: [(Fault, _, _); 5] = [
        (
            |file| Response::raw(200, &file[..50]).then_cut(),
            "the download was cut after 50 bytes",
            4,
        ),
        (|file| Response::raw(200, &file[..50]), "The archive is damaged", 1),
        (|_| Response::raw(403, ""), "the server answered 403 Forbidden", 1),
        (|_| Response::raw(429, "").header("retry-after", "3600"), "429 Too Many Requests", 1),
        (
            |_| Response::raw(302, "").header("location", "notes-1.0.0.tar.gz"),
            "redirects more than 10 times",
            11,
        ),
    ];
    for (fault, words, requests) in faults {
        let (server, registry) = faulty(&scratch, move |request, file| {
            if request.number == 0 { Response::raw(200, file) } else { fault(file) }
        });
        assert_refused(&scratch, &format!("install notes --yes {registry}"), words);
        assert_eq!(server.requests().len(), 1 + requests);
    }
}

#[test]
fn a_registry_that_is_down_does_not_hand_its_names_to_the_next() {
    let scratch = with_notes();
    let (_server, first) = faulty(&scratch, |_, _| Response::raw(401, ""));
    assert_refused(&scratch, &format!("install notes --yes {first} --registry ../registry"), "401");
    sh(&scratch, &format!("install notes --yes --registry ../registry {first}")).ok();
}

#[test]
fn a_registry_on_https_cannot_lead_to_http() {
    let (scratch, plain) = (with_notes(), ModelServer::reacting(|_| Response::raw(404, "")));
    let target = format!("http://{}/index.toml", plain.address());
    let secure = ModelServer::reacting(move |_| Response::raw(302, "").header("location", &target));
    let proxy = TlsProxy::to(&secure, &["registry.example"]);
    let mut install =
        scratch.command(&["install", "notes", "--yes", "--registry", "https://registry.example/"]);
    Outcome::of(proxy.apply(&mut install)).exits(1).says("which is less safe");
    assert!(plain.requests().is_empty());
}
