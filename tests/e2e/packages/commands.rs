//! WASI commands as tools: a preview 1 module in C, and a component in Rust.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use super::{assert_refused, sh};
use crate::fixtures::{action, assert_has, bare_home, checkout, install, picture};
use crate::probes::{MODULE, Probe};

/// A plain `fn main`, which prints the file that the one string on its stdin names.
pub static MAIN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let source = r#"fn main() -> std::io::Result<()> {
        let input = std::io::read_to_string(std::io::stdin())?;
        match input.split('"').nth(3) {
            Some(path) => println!("{}", std::fs::read_to_string(path)?.split_whitespace().count()),
            None => println!("It got {input}"),
        }
        Ok(())
    }"#;
    fs::write(folder.path().join("main.rs"), source).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--target", "wasm32-wasip2", "-O", "--out-dir"]).arg(folder.path());
    Outcome::of(rustc.arg(folder.path().join("main.rs")).current_dir(checkout())).ok();
    fs::read(folder.path().join("main.wasm")).unwrap()
});

fn call(scratch: &Scratch, name: &str, target: &str, value: &str) -> Outcome {
    scratch.call("probe", action(name, target, value))
}

#[test]
fn a_rust_main_is_refused_until_it_has_the_manuals_manifest() {
    let scratch = bare_home();
    scratch.write("words/words.wasm", &*MAIN);
    assert_refused(&scratch, "install words/words.wasm --yes", "it is a WASI command")
        .says("runtime = \"command\"");

    let page = fs::read_to_string(checkout().join("docs/authoring.md")).unwrap();
    let manifest =
        page.split("```toml\n").find(|it| it.starts_with("[package]\nname = \"words\"")).unwrap();
    scratch.write("words/package.toml", manifest.split("```").next().unwrap());
    install(&scratch, "./words").ok();
    scratch.write("docs/a.txt", "one two three");
    for path in ["docs/a.txt", "./docs/../docs/a.txt", "/workspace/docs/a.txt"] {
        assert_eq!(scratch.call("count_words", json!({"path": path})).ok(), "3\n");
    }
    scratch.call("count_words", json!({"path": "gone"})).fails("No such file");
    scratch.call("count_words", json!({})).fails("Invalid arguments");
}

#[test]
fn it_gets_its_name_its_settings_and_a_working_folder() {
    let scratch = Probe::Module.with(
        "[capabilities]\nmount = 'write'\n[settings]\nword = { type = 'string', default = 'é' }",
    );
    let surroundings = scratch.call("peek", action("surroundings", "", "")).ok();
    assert_eq!(surroundings, "peek\nPWD=/workspace\nHARNESS_SETTINGS={\"word\":\"é\"}\n");
    call(&scratch, "wasi.write", "new", "text").ok();
    assert_eq!(scratch.text("new"), "text");
    scratch.call("peek", action("wasi.write", "new", "other")).exits(1);

    // A result may be larger than what other tools may print.
    let long = "x".repeat(3 << 20);
    scratch.write("long", &long);
    assert!(call(&scratch, "wasi.read", "long", "").ok().trim_end() == long);
    picture(&scratch, "a.png");
    assert_has(call(&scratch, "wasi.read", "a.png", "").ok(), "[A picture, image/png.");
    scratch.write("binary", [0xFF, 0]);
    assert_has(
        call(&scratch, "wasi.read", "binary", "").ok(),
        "2 bytes of application/octet-stream",
    );
}

#[test]
fn any_status_but_zero_is_an_error_with_stderr_as_its_message() {
    let scratch = Probe::Module.with("");
    for status in ["1", "125", "255", "-1"] {
        call(&scratch, "exit", status, "Try again.").fails("error: Try again.\n");
    }
    call(&scratch, "exit", "3", "").fails("exited with status 3, and printed nothing");
    assert_eq!(call(&scratch, "exit", "0", "Only a remark.").ok().trim(), "");
    call(&scratch, "trap", "", "").fails("The tool crashed");
}

#[test]
fn a_manifest_or_a_file_that_does_not_fit_names_its_cause() {
    let scratch = bare_home();
    let tool = "runtime = 'command'\n[tools.a]\ndescription = 'A test.'\n";
    let module = |text| wat::parse_str(text).unwrap();
    for (more, wasm, words) in [
        ("", MODULE.clone(), "runtime = \"command\""),
        ("runtime = 'command'", MODULE.clone(), "needs a [tools.NAME]"),
        ("runtime = 'command'\n[tools.a]", MODULE.clone(), "[tools.a] needs a `description`"),
        (&format!("{tool}parameters.name.type = 'string'"), MODULE.clone(), "type = \"object\""),
        (
            &format!("{tool}parameters = {{ type = 'object', required = 1 }}"),
            MODULE.clone(),
            "not a JSON Schema",
        ),
        (tool, module("(module)"), "it is not a WASI command"),
        (tool, module("(component)"), "it is not a WASI command"),
        (
            tool,
            module(r#"(module (import "gojs" "debug" (func)))"#),
            "cannot be met:\n    gojs.debug",
        ),
    ] {
        assert_refused(
            &scratch,
            &format!("install {} --yes", scratch.package("a", "1.0.0", more, &wasm)),
            words,
        );
    }
    let needy =
        scratch.package("a", "1.0.0", &format!("{tool}[capabilities]\nfiles = 'read'"), &MODULE);
    sh(&scratch, &format!("build {needy}")).says("files=read, which a core module cannot use").ok();
}
