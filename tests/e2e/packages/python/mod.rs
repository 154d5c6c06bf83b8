//! Tools in Python, with no build.

mod dependencies;
mod drop_ins;
mod library;
mod source;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use super::sh;
use crate::fixtures::bare_home;
use crate::probes::compile_interpreter;

const EVALUATOR: &str = r#"from harness_sdk import context, http, tool

@tool
def evaluate(code: str) -> str:
    """Run code, and give what it assigns to `result`."""
    names = dict(globals())
    exec(code, names)
    return str(names.get("result"))
"#;

/// A home with nothing installed, whose cache has the interpreter.
pub fn python_home() -> Scratch {
    compile_interpreter();
    bare_home()
}

/// The source of one tool with no parameters, which returns the expression `result`.
pub fn tool_file(name: &str, result: &str) -> String {
    format!(
        "from harness_sdk import tool\n\n@tool\ndef {name}():\n    \"\"\"A test.\"\"\"\n    return {result}\n"
    )
}

/// Puts TOML into the comment block of a single file.
pub fn comment_block(toml: &str) -> String {
    let lines: String = toml.lines().map(|line| format!("# {line}\n")).collect();
    format!("# /// script\n{lines}# ///\n")
}

/// Has `evaluate.py` linked, with `toml` in its comment block.
pub fn with_evaluator(toml: &str) -> Scratch {
    let scratch = python_home();
    scratch.write("../evaluate.py", comment_block(toml) + EVALUATOR);
    sh(&scratch, "install ../evaluate.py --link --yes").ok();
    scratch
}

pub fn evaluate(scratch: &Scratch, code: &str, flags: &[&str]) -> Outcome {
    scratch.harness(&[&["call", "evaluate", &json!({"code": code}).to_string()], flags].concat())
}
