//! Shipping packages to a team: private registries, signatures, and keeping up to date.

mod clones;
mod credentials;
mod docker_registry;
mod git;
mod oci;
mod oci_tokens;
mod pages;
mod signatures;
mod updates;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch};

use crate::fixtures::spawn;

const INDEX: &str = "../registry/index.toml";

/// An SSH key with no passphrase.
struct Key {
    path: String,
    public: String,
    fingerprint: String,
}

impl Key {
    fn new(scratch: &Scratch, name: &str, kind: &str) -> Self {
        let path = scratch.root.join(name).display().to_string();
        ssh_keygen(&["-q", "-N", "", "-C", name, "-t", kind, "-f", &path], b"").ok();
        let fingerprint = ssh_keygen(&["-l", "-f", &path], b"").ok();
        Self {
            public: scratch.text(&format!("{path}.pub")).trim().to_owned(),
            fingerprint: fingerprint.split(' ').nth(1).unwrap().to_owned(),
            path,
        }
    }

    fn sign(&self, content: &[u8], namespace: &str) -> String {
        ssh_keygen(&["-Y", "sign", "-n", namespace, "-f", &self.path], content).ok()
    }

    /// Checks a signature as a person would, with no help from harness.
    fn verify(&self, archive: &Path) -> Outcome {
        let allowed = format!("{}.allowed", self.path);
        fs::write(&allowed, format!("publisher {}\n", self.public)).unwrap();
        let signature = format!("{}.sig", archive.display());
        let arguments =
            ["-Y", "verify", "-f", &allowed, "-I", "publisher", "-n", "harness", "-s", &signature];
        ssh_keygen(&arguments, &fs::read(archive).unwrap())
    }
}

fn ssh_keygen(arguments: &[&str], input: &[u8]) -> Outcome {
    with_stdin(Command::new("ssh-keygen").args(arguments), input)
}

fn with_stdin(command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
    let mut child = spawn(command.stdin(Stdio::piped()));
    // A command that fails early reads none of it.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    child.wait_with_output().unwrap().into()
}

fn command(scratch: &Scratch, line: &str) -> Command {
    scratch.command(&line.split(' ').collect::<Vec<_>>())
}

fn authorization(request: &Request) -> &str {
    request.headers.get("authorization").map_or("", String::as_str)
}

fn basic(pair: &str) -> String {
    use base64::Engine;
    format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(pair))
}

/// Serves the files in `folder` to requests whose `Authorization` header is one of `accepted`.
fn private_server(folder: &Path, accepted: &[&str]) -> ModelServer {
    let (folder, accepted) =
        (folder.to_owned(), accepted.iter().map(|it| it.to_string()).collect::<Vec<_>>());
    ModelServer::reacting(move |request| {
        let sent = authorization(request);
        if !accepted.iter().any(|it| it == sent) {
            let verdict = if sent.contains("stale") { "expired" } else { "unknown" };
            return Response::raw(401, format!("{sent} is {verdict}"))
                .header("www-authenticate", "Basic realm=\"x\"");
        }
        let path = request.path.split('?').next().unwrap().trim_start_matches('/');
        fs::read(folder.join(path)).map_or(Response::raw(404, ""), |file| Response::raw(200, file))
    })
}

/// Checks that no file in the home or the project has `secret`, but for the stored keys.
#[track_caller]
fn assert_not_written(scratch: &Scratch, secret: &str) {
    let files = scratch
        .snapshot(&scratch.home)
        .into_keys()
        .chain(scratch.snapshot(&scratch.project).into_keys());
    for path in files.filter(|path| path.is_file() && !path.ends_with("keys.toml")) {
        assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(secret), "{path:?}");
    }
}
