//! Debian's `docker-registry` on loopback, with a password, and `oras` as another client of it.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use harness_test_support::{Outcome, Scratch};
use tempfile::TempDir;

use super::{command, with_stdin};

pub const PASSWORD: &str = "open sesame 7";
/// The user `ci`, with that password hashed by bcrypt at its lowest cost.
const HTPASSWD: &str = "ci:$2y$04$kmXyxzky3Ay1hybidHCEwuIf3fYUmy/3cAlEH.kIPkff.YV0rhsQq";

pub struct DockerRegistry {
    server: Child,
    folder: TempDir,
    pub host: String,
    /// The namespace that the tests use, as harness takes it.
    pub address: String,
}

impl DockerRegistry {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let config = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: data}}}}\nhttp: {{addr: '{host}'}}\n\
             auth: {{htpasswd: {{realm: tests, path: htpasswd}}}}\n"
        );
        let config = config.replace(": data", &format!(": {}/data", folder.path().display()));
        fs::write(folder.path().join("config.yml"), config).unwrap();
        fs::write(folder.path().join("htpasswd"), HTPASSWD).unwrap();
        let mut serve = Command::new("docker-registry");
        serve.args(["serve", "config.yml"]).current_dir(folder.path());
        let mut server = serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while TcpStream::connect(&host).is_err() {
            assert_eq!(server.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(5));
        }
        Self { server, folder, address: format!("oci://{host}/team/tools"), host }
    }

    pub fn log_in(&self, scratch: &Scratch) {
        let mut login = command(scratch, &format!("login {} --username ci", self.address));
        with_stdin(&mut login, format!("{PASSWORD}\n")).says("Logged in to 127.0.0.1:").ok();
    }

    /// Runs `oras` in the scratch's project, with its home. `REPO` stands for the namespace.
    pub fn oras(&self, scratch: &Scratch, line: &str) -> String {
        let line = line.replace("REPO", self.address.trim_start_matches("oci://"));
        let mut oras = Command::new("oras");
        oras.args(line.split(' ')).args([
            "--plain-http",
            "--username",
            "ci",
            "--password",
            PASSWORD,
        ]);
        oras.current_dir(&scratch.project).env_clear().env("HOME", &scratch.root);
        Outcome::of(oras.env("PATH", std::env::var_os("PATH").unwrap())).exits(0).stdout
    }

    /// Returns the file in which the server keeps a blob.
    pub fn blob(&self, sha256: &str) -> PathBuf {
        let blobs = self.folder.path().join("data/docker/registry/v2/blobs/sha256");
        blobs.join(Path::new(&sha256[..2])).join(sha256).join("data")
    }
}

impl Drop for DockerRegistry {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}
