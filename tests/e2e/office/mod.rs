//! The `office` package, on small files that the tests write.

mod bad_input;
mod excel;
mod powerpoint;
mod word;
mod writer;

use std::path::PathBuf;
use std::sync::LazyLock;

use harness_test_support::{Outcome, Scratch};
use serde_json::{Value, json};

use self::writer::Archive;
use crate::fixtures::{bare_home, build, install};
use crate::pdf::Reading;

static OFFICE: LazyLock<PathBuf> = LazyLock::new(|| {
    let archive = build("packages/office");
    // Compiles the component here, once, and not in every test that starts meanwhile.
    let scratch = bare_home();
    install(&scratch, archive.to_str().unwrap()).ok();
    call(&scratch, &Archive::document("").bytes(), json!({})).ok();
    archive
});

fn with_office() -> Scratch {
    let scratch = bare_home();
    install(&scratch, OFFICE.to_str().unwrap()).ok();
    scratch
}

/// The file's name has no extension, since only its content may count.
fn call(scratch: &Scratch, bytes: &[u8], mut arguments: Value) -> Outcome {
    scratch.write("file", bytes);
    arguments["path"] = "file".into();
    scratch.call("read_office", arguments)
}

fn read_with(archive: &Archive, arguments: Value) -> Reading {
    Reading::of(call(&with_office(), &archive.bytes(), arguments))
}

fn read(archive: &Archive) -> Reading {
    read_with(archive, json!({}))
}
