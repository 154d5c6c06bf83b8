//! A home and a project of one test's own, and the binary run in them with an empty environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::ModelServer;

#[derive(Debug)]
pub struct Scratch {
    binary: PathBuf,
    /// Holds `home` and `project`. Whatever else is put in it is outside both.
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    _folder: TempDir,
}

/// How a run of the binary ended. Its checks show all of it when they fail.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Scratch {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let folder = tempfile::Builder::new().prefix("harness-test-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("project"));
        [&home, &project].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        Self { binary: binary.into(), root, home, project, _folder: folder }
    }

    /// Writes a file, with its folders, at a path relative to the project.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.canonicalize().unwrap()
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.project.join(path)).unwrap();
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.project.join(path)).unwrap()
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8(self.bytes(path)).unwrap()
    }

    /// Makes a package folder beside the project, and returns its path.
    pub fn package(&self, name: &str, version: &str, more: &str, component: &[u8]) -> String {
        let folder = format!("../sources/{name}-{version}");
        let range = if more.contains("harness =") { "" } else { "harness = '>=0.1'\n" };
        let about = format!(
            "name = '{name}'\nversion = '{version}'\ndescription = 'A test'\ncomponent = 'c.wasm'\n{range}"
        );
        self.write(&format!("{folder}/package.toml"), format!("[package]\n{about}{more}"));
        self.write(&format!("{folder}/c.wasm"), component).parent().unwrap().display().to_string()
    }

    pub fn configure(&self, config: &str) {
        fs::write(self.home.join("config.toml"), config).unwrap();
    }

    /// Every file and folder beneath `folder`, with each file's hash. No link is followed.
    pub fn snapshot(&self, folder: &Path) -> BTreeMap<PathBuf, String> {
        let mut found = BTreeMap::new();
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, kind) = (entry.path(), entry.file_type().unwrap());
            if kind.is_dir() {
                found.extend(self.snapshot(&path));
            }
            found.insert(
                path.clone(),
                if kind.is_file() { sha256(fs::read(path).unwrap()) } else { String::new() },
            );
        }
        found
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).current_dir(&self.project).stdin(Stdio::null()).env_clear();
        // Left unset, these would lead to the machine's own keyring and metadata service.
        command
            .env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/no-bus", self.root.display()));
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command
            .env("HARNESS_HOME", &self.home)
            .env("HOME", &self.root)
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    pub fn harness(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Outcome {
        self.harness(&["call", tool, &arguments.to_string()])
    }

    /// `harness run` against `server`.
    pub fn run_command(&self, server: &ModelServer, flags: &[&str]) -> Command {
        let mut command = self.command(&["run", "Do the task."]);
        command
            .args(flags)
            .env("HARNESS_BASE_URL", server.base_url())
            .env("HARNESS_MODEL", "scripted");
        command
    }

    pub fn run(&self, server: &ModelServer, flags: &[&str]) -> Outcome {
        Outcome::of(&mut self.run_command(server, flags))
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Its stdout, after checking that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    /// Checks for status 1 and these words on stderr.
    #[track_caller]
    pub fn fails(self, words: &str) -> Self {
        self.exits(1).says(words)
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "expected {words:?} on stderr of {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    /// The lines of `--json`.
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// The last event, after checking that it is the turn's result.
    #[track_caller]
    pub fn turn_result(&self) -> Value {
        self.events()
            .pop()
            .filter(|last| last["type"] == "turn_result")
            .unwrap_or_else(|| panic!("no turn_result in {self:#?}"))
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}
