//! Components that know nothing of our interface.

use std::fs;
use std::sync::LazyLock;

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::json;

use super::{assert_refused, clone_of, listed, sh};
use crate::fixtures::{assert_has, bare_home, build, checkout, picture};

pub(super) static COMPONENT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    build("tests/packages/bare");
    fs::read(checkout().join("tests/packages/bare/bare.wasm")).unwrap()
});

fn with_file() -> Scratch {
    let scratch = bare_home();
    scratch.write("Kitchen.v2.wasm", &*COMPONENT);
    scratch
}

#[test]
fn exported_functions_become_tools_and_the_rest_is_named() {
    let scratch = with_file();
    assert_refused(&scratch, "install Kitchen.v2.wasm", "no capabilities").says("pass --yes");
    sh(&scratch, "install Kitchen.v2.wasm --yes")
        .says("test:bare/text@0.2.0#[constructor]counter: it belongs to a resource")
        .says("test:bare/text@0.2.0#count: it takes or returns a resource")
        .ok();
    let mut tools: Vec<String> =
        serde_json::from_value(listed(&scratch, "kitchen-v2")["tools"].take()).unwrap();
    tools.sort();
    assert_eq!(
        tools,
        ["divide", "echo", "math.add", "read-bytes", "read-text", "text.add", "write-text"]
    );

    let tools = sh(&scratch, "tools --json").json();
    let schema = |name| {
        tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap()["parameters"]
            .clone()
    };
    assert_eq!(
        schema("math.add")["properties"],
        json!({
            "a": {"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX},
            "b": {"type": "integer", "minimum": 0, "maximum": 255},
        })
    );
    assert_eq!(schema("text.add")["required"], json!(["a"]));

    let server = ModelServer::scripted([
        Response::call("divide", json!({"a": 1, "b": 8})),
        Response::answer("Done."),
    ]);
    scratch.run(&server, &[]).ok();
    assert_eq!(server.last_request().results(), ["0.125"]);
}

#[test]
fn every_kind_of_value_goes_in_and_comes_out() {
    let scratch = with_file();
    sh(&scratch, "install Kitchen.v2.wasm --yes").ok();
    let order = json!({
        "table-number": u64::MAX, "size": "large", "toppings": ["olives"], "shapes": ["dot", {"circle": 0.1}],
        "seat": ["😀", true, -128], "notes": [null, "hot"], "paid": {"ok": 7}, "tip": 3,
    });
    assert_eq!(scratch.call("echo", json!({"order": order})).exits(0).json(), order);
    let with = |field: &str, value| {
        let mut order = order.clone();
        order[field] = value;
        scratch.call("echo", json!({"order": order}))
    };
    assert_eq!(with("paid", json!("err")).json()["paid"], "err");
    assert_eq!(with("tip", json!(null)).json()["tip"], json!(null));
    for (field, wrong) in [
        ("size", json!("huge")),
        ("seat", json!(["ab", true, 0])),
        ("seat", json!(["a", true, -129])),
        ("shapes", json!([{"circle": 1e300}])),
        ("table-number", json!(1e19)),
    ] {
        with(field, wrong).fails("Invalid arguments");
    }

    assert_eq!(scratch.call("math.add", json!({"a": i32::MAX, "b": 2.0})).ok(), "2147483649\n");
    scratch.call("math.add", json!({"a": 1, "b": 256})).fails("maximum of 255");
    assert_eq!(scratch.call("text.add", json!({"a": "x"})).ok(), "x?\n");
    assert_eq!(scratch.call("divide", json!({"a": 1, "b": 0})).ok(), "\"inf\"\n");
    scratch.call("divide", json!({"a": 0, "b": 0})).fails("That is undefined.");
}

#[test]
fn it_has_only_what_a_flag_grants() {
    let scratch = with_file();
    scratch.write("note.txt", "hello");
    let (read, write) =
        (json!({"path": "/workspace/note.txt"}), json!({"path": "/workspace/new.txt"}));
    sh(&scratch, "install Kitchen.v2.wasm --yes").ok();
    scratch.call("read-text", read.clone()).exits(1);

    assert_refused(
        &scratch,
        "install Kitchen.v2.wasm --grant mount=read",
        "NEW mount: read everything",
    );
    sh(&scratch, "install Kitchen.v2.wasm --grant mount=read --yes").ok();
    assert_eq!(scratch.call("read-text", read.clone()).ok(), "hello\n");
    scratch.call("write-text", write.clone()).fails("The function failed");

    sh(&scratch, "pin Kitchen.v2.wasm --grant mount=write --yes").ok();
    assert_has(
        scratch.text("harness.toml"),
        r#"{ path = "Kitchen.v2.wasm", grant = ["mount=write"] }"#,
    );
    let clone = clone_of(&scratch);
    sh(&clone, "install --locked --yes").says("mount: read and change").ok();
    assert_eq!(clone.call("write-text", write).ok(), "Done.\n");
    assert_eq!(clone.text("new.txt"), "written");
}

/// Returns the component with its WIT's comments in a custom section, which wit-parser writes.
fn with_docs() -> Vec<u8> {
    let wit = fs::read_to_string(checkout().join("tests/packages/bare/world.wit")).unwrap();
    let wit = (wit.replace("  export echo", "  /// Gives the order back.\n  export echo"))
        .replace("  add: func(a: s32", "  /// Adds two numbers.\n  add: func(a: s32");
    let mut resolve = wit_parser::Resolve::default();
    let package = resolve.push_str("world.wit", &wit).unwrap();
    let docs = wit_parser::PackageMetadata::extract(&resolve, package).encode().unwrap();
    let escaped: String = docs.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let section = wat::parse_str(format!("(component (@custom \"package-docs\" \"{escaped}\"))"));
    [&COMPONENT, &section.unwrap()[8..]].concat()
}

#[test]
fn it_has_its_doc_comments_binary_results_and_a_working_folder() {
    let scratch = bare_home();
    scratch.write("kitchen.wasm", with_docs());
    sh(&scratch, "install kitchen.wasm --grant mount=write --yes").ok();
    let tools = sh(&scratch, "tools").ok();
    let about = |name: &str| tools.lines().find(|it| it.starts_with(name)).unwrap();
    assert_has(about("echo"), "Gives the order back.");
    assert_has(about("math.add"), "Adds two numbers.");
    assert_has(about("text.add"), "Calls the function");

    scratch.call("write-text", json!({"path": "new.txt"})).ok();
    assert_eq!(scratch.text("new.txt"), "written");
    picture(&scratch, "a.png");
    let shown = sh(&scratch, r#"call read-bytes {"path":"a.png"} --json"#).json();
    assert_eq!(shown["content"][0]["media_type"], "image/png");
    let saved = scratch.call("read-bytes", json!({"path": "new.txt"})).ok();
    let path = saved.trim_end().strip_suffix(']').unwrap().rsplit_once(" saved in ").unwrap().1;
    assert_eq!(fs::read_to_string(path).unwrap(), "written");
}

#[test]
fn a_file_that_cannot_be_used_names_its_cause() {
    let scratch = with_file();
    let needy = r#"(component (import "acme:db/store" (instance (export "get" (func))))
        (import "wasi:keyvalue/store@0.2.0" (instance (export "open" (func)))) (import "log" (func)))"#;
    scratch.write("needy.wasm", wat::parse_str(needy).unwrap());
    scratch.write("core.wasm", wat::parse_str("(module)").unwrap());
    scratch.write("cut.wasm", &COMPONENT[..COMPONENT.len() / 2]);
    scratch.write("7.wasm", &*COMPONENT);
    for (arguments, words) in [
        (
            "needy.wasm",
            "cannot be met:\n    acme:db/store\n    wasi:keyvalue/store@0.2.0\n    log\n",
        ),
        ("core.wasm", "it is a core WebAssembly module, not a component"),
        ("cut.wasm", "cut.wasm: it is not a valid component"),
        ("gone.wasm", "gone.wasm: there is no such file"),
        ("7.wasm", "rename it"),
        ("Kitchen.v2.wasm --grant mont=read", "Did you mean `mount`?"),
        ("Kitchen.v2.wasm --grant mount", "say mount=read or mount=write"),
        ("workspace --grant mount=read", "--grant is for a bare component"),
    ] {
        assert_refused(&scratch, &format!("install {arguments} --yes"), words);
    }
}
