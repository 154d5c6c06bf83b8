//! Scratch homes with packages in them. Components are built from source, once a run, and every
//! test shares one compile cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use harness_test_support::{Outcome, Scratch};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_harness");

static WORKSPACE: LazyLock<PathBuf> = LazyLock::new(|| build("packages/workspace"));
static TERMINAL: LazyLock<PathBuf> = LazyLock::new(|| build("packages/terminal"));
static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    build("tests/packages/probe");
    checkout().join("tests/packages/probe/probe.wasm")
});

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn shared_home() -> PathBuf {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("shared-home");
    fs::create_dir_all(home.join("cache")).unwrap();
    home
}

fn build(folder: &str) -> PathBuf {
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
    install(&scratch, &package(&scratch, "probe", "0.1.0", more, &fs::read(&*PROBE).unwrap())).ok();
    scratch
}

/// The arguments for the probe's tools.
pub fn action(action: &str, target: &str, value: &str) -> Value {
    json!({"action": action, "target": target, "value": value})
}

pub fn install(scratch: &Scratch, package: &str) -> Outcome {
    scratch.harness(&["install", package, "--yes"])
}

/// Makes a package folder beside the project, and returns its path.
pub fn package(
    scratch: &Scratch,
    name: &str,
    version: &str,
    more: &str,
    component: &[u8],
) -> String {
    let folder = format!("../sources/{name}-{version}");
    let range = if more.contains("harness =") { "" } else { "harness = '>=0.1'\n" };
    let about = format!(
        "name = '{name}'\nversion = '{version}'\ndescription = 'A test'\ncomponent = 'c.wasm'\n{range}"
    );
    scratch.write(&format!("{folder}/package.toml"), format!("[package]\n{about}{more}"));
    scratch.write(&format!("{folder}/c.wasm"), component).parent().unwrap().display().to_string()
}

/// A package whose one tool, `version`, answers with the package's version.
pub fn versioned(scratch: &Scratch, name: &str, version: &str, more: &str) -> String {
    package(scratch, name, version, more, &Tiny { answer: version, ..Tiny::default() }.component())
}

pub fn spawn(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn make_fifo(path: &Path) {
    rustix::fs::mknodat(rustix::fs::CWD, path, rustix::fs::FileType::Fifo, 0o600.into(), 0)
        .unwrap();
}

/// A component of one tool, written in WAT to do what no compiler would.
pub struct Tiny<'a> {
    pub interface: &'a str,
    pub tool: &'a str,
    pub schema: &'a str,
    pub answer: &'a str,
    /// Added to the component, to its core module, and to the start of its call.
    pub imports: &'a str,
    pub fields: &'a str,
    pub code: &'a str,
}

impl Default for Tiny<'_> {
    fn default() -> Self {
        Self {
            interface: "1.0.0",
            tool: "version",
            schema: "{}",
            answer: "ok",
            imports: "",
            fields: "",
            code: "",
        }
    }
}

impl Tiny<'_> {
    pub fn component(&self) -> Vec<u8> {
        let Self { interface, tool, schema, answer, imports, fields, code } = *self;
        let escape =
            |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>();
        let words = |words: &[usize]| {
            escape(&words.iter().flat_map(|&word| (word as u32).to_le_bytes()).collect::<Vec<_>>())
        };
        let data = [
            (0, words(&[8, 1, 256, tool.len(), 0, 0, 1024, schema.len(), 0, 0])),
            (64, words(&[0, 76, 1, 128, 10, 512, answer.len()])),
            (128, "text/plain".to_owned()),
            (256, escape(tool.as_bytes())),
            (512, escape(answer.as_bytes())),
            (1024, escape(schema.as_bytes())),
        ];
        let data: String = data
            .iter()
            .map(|(at, bytes)| format!(r#"(data (i32.const {at}) "{bytes}")"#))
            .collect();
        let options = r#"(memory $memory) (realloc $realloc)"#;
        wat::parse_str(format!(
            r#"(component {imports}
              (core module $module
                (memory (export "memory") 1) {fields} {data}
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 32768)
                (func (export "list") (result i32) i32.const 0)
                (func (export "call") (param i32 i32 i32 i32) (result i32) {code} i32.const 64))
              (core instance $core (instantiate $module))
              (alias core export $core "memory" (core memory $memory))
              (alias core export $core "realloc" (core func $realloc))
              (type $tool (record (field "name" string) (field "description" string)
                (field "parameters" string) (field "hints" (list string))))
              (type $part (record (field "media-type" string) (field "data" (list u8))))
              (func $list (result (list $tool)) (canon lift (core func $core "list") {options}))
              (func $call (param "name" string) (param "arguments" string)
                (result (result (list $part) (error string))) (canon lift (core func $core "call") {options}))
              (instance $provider (export "tool" (type $tool)) (export "part" (type $part))
                (export "list-tools" (func $list)) (export "call" (func $call)))
              (export "harness:tools/provider@{interface}" (instance $provider)))"#
        ))
        .unwrap()
    }
}

/// Checks that `text` has these words, and shows it if not.
#[track_caller]
pub fn assert_has(text: impl AsRef<str>, words: &str) {
    assert!(text.as_ref().contains(words), "expected {words:?} in:\n{}", text.as_ref());
}
