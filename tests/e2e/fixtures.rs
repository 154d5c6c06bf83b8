//! Scratch homes with packages in them. Components are built from source, once a run, and every
//! test shares one compile cache.

use std::ffi::OsString;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;

use harness_test_support::{Outcome, Scratch, Tiny, open_pty};
use rustix::termios::{self, LocalModes};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_harness");

/// A variable of the real environment is passed on if its name has one of these in it: a toolchain
/// needs them to find itself and its registry.
const TOOLCHAIN_VARIABLES: &[&str] = &[
    "CARGO_HOME",
    "CARGO_HTTP_",
    "CARGO_NET_",
    "CARGO_REGISTRIES_",
    "RUSTUP_",
    "NPM_CONFIG_",
    "PIP_",
    "PYENV_",
    "_PROXY",
    "_CERT",
    "_CA_",
];

static WORKSPACE: LazyLock<PathBuf> = LazyLock::new(|| build("packages/workspace"));
static TERMINAL: LazyLock<PathBuf> = LazyLock::new(|| build("packages/terminal"));
pub static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    build("tests/packages/probe");
    checkout().join("tests/packages/probe/probe.wasm")
});

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The variables of the real environment that a toolchain needs.
pub fn toolchain_variables() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_uppercase();
        name == "HOME" || TOOLCHAIN_VARIABLES.iter().any(|piece| name.contains(piece))
    })
}

fn shared_home() -> PathBuf {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("shared-home");
    fs::create_dir_all(home.join("cache")).unwrap();
    home
}

pub fn build(folder: &str) -> PathBuf {
    let mut command = Command::new(BINARY);
    Outcome::of(
        command.arg("build").arg(checkout().join(folder)).env("HARNESS_HOME", shared_home()),
    )
    .ok()
    .trim()
    .into()
}

/// Nothing is installed yet.
pub fn empty_home() -> Scratch {
    let scratch = Scratch::new(BINARY);
    std::os::unix::fs::symlink(shared_home().join("cache"), scratch.home.join("cache")).unwrap();
    scratch
}

/// The default packages count as uninstalled, so that a test has only those that it installs.
pub fn bare_home() -> Scratch {
    let scratch = empty_home();
    let index = fs::read_to_string(checkout().join("registry/index.toml")).unwrap();
    let defaults = &index.parse::<toml::Table>().unwrap()["default"];
    scratch
        .write("../home/packages/installed.toml", format!("format = 1\nuninstalled = {defaults}"));
    scratch
}

pub fn with_workspace() -> Scratch {
    let scratch = bare_home();
    scratch.harness(&["install", WORKSPACE.to_str().unwrap(), "--yes"]).ok();
    scratch
}

pub fn and_terminal(scratch: Scratch) -> Scratch {
    scratch.harness(&["install", TERMINAL.to_str().unwrap(), "--yes"]).ok();
    scratch
}

/// Has the probe too, with `more` at the end of its manifest.
pub fn with_probe(more: &str) -> Scratch {
    let scratch = with_workspace();
    install(&scratch, &scratch.package("probe", "0.1.0", more, &fs::read(&*PROBE).unwrap())).ok();
    scratch
}

/// The arguments for the probe's tools.
pub fn action(action: &str, target: &str, value: &str) -> Value {
    json!({"action": action, "target": target, "value": value})
}

pub fn install(scratch: &Scratch, package: &str) -> Outcome {
    scratch.harness(&["install", package, "--yes"])
}

/// A package whose one tool, `version`, answers with the package's version.
pub fn versioned(scratch: &Scratch, name: &str, version: &str, more: &str) -> String {
    scratch.package(name, version, more, &Tiny { answer: version, ..Tiny::default() }.component())
}

pub fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Runs a command with stdin and stderr on a terminal, where `keys` are typed.
pub fn in_terminal(command: &mut Command, keys: &str) -> Outcome {
    on_terminal(command, |terminal, _| terminal.write_all(keys.as_bytes()).unwrap())
}

/// The same, but each line is typed only once its prompt is on the screen.
pub fn converse(command: &mut Command, turns: &[(&str, &str)]) -> Outcome {
    on_terminal(command, |terminal, screen| {
        for (prompt, line) in turns {
            let (seen, mut byte) = (screen.len(), [0]);
            while !String::from_utf8_lossy(&screen[seen..]).contains(prompt) {
                if terminal.read_exact(&mut byte).is_err() {
                    return;
                }
                screen.extend(byte);
            }
            // What is typed before the echo is off gets shown, or dropped.
            let echoes =
                || termios::tcgetattr(&*terminal).unwrap().local_modes.contains(LocalModes::ECHO);
            let is_secret = prompt.to_lowercase().contains("key");
            for _ in (0..6000).take_while(|_| is_secret && echoes()) {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
            writeln!(terminal, "{line}").unwrap();
        }
    })
}

fn on_terminal(command: &mut Command, user: impl FnOnce(&mut fs::File, &mut Vec<u8>)) -> Outcome {
    let (mut terminal, other_side) = open_pty();
    let theirs = || other_side.try_clone().unwrap();
    let child = command.stdin(theirs()).stderr(theirs()).stdout(Stdio::piped()).spawn().unwrap();
    // The screen ends only once our copies of the other side are closed too.
    command.stdin(Stdio::null()).stderr(Stdio::null());
    drop(other_side);
    let mut screen = Vec::new();
    user(&mut terminal, &mut screen);
    let _ = terminal.read_to_end(&mut screen);
    Outcome::from(Output { stderr: screen, ..child.wait_with_output().unwrap() })
}

pub fn make_fifo(path: &Path) {
    Outcome::of(Command::new("mkfifo").args(["-m", "600"]).arg(path)).exits(0);
}

/// Checks that `text` has these words, and shows it if not.
#[track_caller]
pub fn assert_has(text: impl AsRef<str>, words: &str) {
    assert!(text.as_ref().contains(words), "expected {words:?} in:\n{}", text.as_ref());
}

pub fn picture(scratch: &Scratch, name: &str) -> PathBuf {
    let path = scratch.project.join(name);
    image::RgbImage::from_pixel(40, 30, image::Rgb([200, 30, 30])).save(&path).unwrap();
    path
}
