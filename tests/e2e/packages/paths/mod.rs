//! Packages that are limited to some paths, by their manifest, by the user or by a project's pin.

mod commands;
mod consent;
mod files;
mod mounts;
mod nested;
mod pins;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use super::sh;

/// The content of every file that no limited package may see.
const PRIVATE: &str = "not-for-this-package";
const OUTSIDE: &str = "outside the granted paths";

/// Returns the end of a manifest with these lines under `[capabilities]`.
fn asking_for(capabilities: &str) -> String {
    format!("harness = '>=0.2'\n[capabilities]\n{capabilities}\n")
}

/// Fills the project with files inside and outside `docs/` and `README.md`, and symlinks between them.
fn with_docs(scratch: Scratch) -> Scratch {
    scratch.write("README.md", "readme");
    scratch.write("docs/guide.md", "guide");
    scratch.write("docs/api/index.md", "api");
    for path in ["src/main.rs", "docs-private/plan.md", "notes.txt", "../beside/file"] {
        scratch.write(path, PRIVATE);
    }
    scratch.link("docs/to-file", "../src/main.rs");
    scratch.link("docs/to-folder", scratch.project.join("src"));
    scratch.link("to-docs", "docs");
    scratch
}

/// Calls `read_file` in a session that starts in `folder`.
fn read_from(scratch: &Scratch, folder: &str, path: &str, flags: &[&str]) -> Outcome {
    let mut command = scratch.command(&["call", "read_file", &json!({"path": path}).to_string()]);
    Outcome::of(command.args(flags).current_dir(scratch.project.join(folder)))
}

#[track_caller]
fn narrow(scratch: &Scratch, words: &str) {
    sh(scratch, &format!("grants narrow {words}")).ok();
}
