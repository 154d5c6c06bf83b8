//! The probe, in each form that a package's code can have.

use std::fs;
use std::process::Command;
use std::sync::{LazyLock, Once};

use harness_test_support::{Outcome, Scratch};

use crate::fixtures::{PROBE, bare_home, checkout, install, with_probe, with_workspace};

const COMMAND_TOOLS: &str = "
[tools.probe]
description = 'Try an action.'
parameters = { type = 'object' }
[tools.peek]
description = 'Try an action, while claiming to be read-only.'
parameters = { type = 'object' }
read_only = true
";

pub static MODULE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let mut clang = Command::new("clang");
    clang.args(["--target=wasm32-wasi", "-O1", "-Isdk/c", "sdk/c/json.c"]);
    clang.args(["tests/packages/probe/twins/probe.c", "-o"]).arg(folder.path().join("probe.wasm"));
    Outcome::of(clang.current_dir(checkout())).ok();
    fs::read(folder.path().join("probe.wasm")).unwrap()
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    Component,
    Python,
    /// A component that runs as a command.
    Command,
    /// A command that is a preview 1 core module. It has only the actions that WASI allows.
    Module,
}

impl Probe {
    /// Returns a home with this probe, and with `more` at the end of its manifest.
    pub fn with(self, more: &str) -> Scratch {
        let command = |wasm: &[u8]| {
            let scratch = with_workspace();
            let more = format!("runtime = 'command'\n{more}\n{COMMAND_TOOLS}");
            install(&scratch, &scratch.package("probe", "0.1.0", &more, wasm)).ok();
            scratch
        };
        match self {
            Self::Component => with_probe(more),
            Self::Command => command(&fs::read(&*PROBE).unwrap()),
            Self::Module => command(&MODULE),
            Self::Python => {
                compile_interpreter();
                let scratch = with_workspace();
                let source = fs::read(checkout().join("tests/packages/probe/twins/probe.py"));
                scratch.write("../probe/probe.py", source.unwrap());
                let about =
                    "name = 'probe'\nversion = '0.1.0'\ndescription = 'A test'\nharness = '>=0.2'";
                let manifest =
                    format!("[package]\n{about}\nruntime = 'python'\nentry = 'probe.py'\n{more}");
                scratch.write("../probe/package.toml", manifest);
                install(&scratch, "../probe").ok();
                scratch
            }
        }
    }
}

/// Fills the shared cache, so that tests which start together do not each compile the interpreter.
pub fn compile_interpreter() {
    static COMPILED: Once = Once::new();
    COMPILED.call_once(|| {
        let scratch = bare_home();
        install(&scratch, "python").ok();
        scratch.call("run_python", serde_json::json!({"code": "1"})).ok();
    });
}
