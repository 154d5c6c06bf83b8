//! The `workspace` package's tools, through `harness call`.

mod edit;
mod editor;
mod encodings;
mod formats;
mod habits;
mod notebooks;
mod patch;
mod picture;
mod read;
mod search;

use std::os::unix::fs::PermissionsExt;

use harness_test_support::{Outcome, Scratch};
use serde_json::Value;

/// Returns a function that calls tools, always in the same session.
fn in_one_session(scratch: &Scratch) -> impl Fn(&str, Value) -> Outcome {
    let first = scratch.harness(&["call", "glob", r#"{"pattern": "*"}"#, "--json"]).json();
    let session = first["session"].as_str().unwrap().to_owned();
    move |tool, arguments| {
        scratch.harness(&["call", tool, &arguments.to_string(), "--session", &session])
    }
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn mode(scratch: &Scratch, path: &str) -> u32 {
    scratch.project.join(path).metadata().unwrap().permissions().mode() & 0o7777
}

fn set_mode(scratch: &Scratch, path: &str, mode: u32) {
    std::fs::set_permissions(scratch.project.join(path), PermissionsExt::from_mode(mode)).unwrap();
}
