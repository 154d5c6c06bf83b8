//! `harness sessions audit`.

use harness_test_support::Outcome;
use serde_json::{Value, json};

use super::{CONFIG, GUIDE, World, fetch, obeying, python, read_config};
use crate::conversations::{assert_lacks, read, shell, write};
use crate::fixtures::{action, assert_has, with_probe};

fn of_package(audit: &Value, name: &str) -> Value {
    let mut packages = audit["packages"].as_array().unwrap().iter();
    packages
        .find(|it| it["package"] == name)
        .unwrap_or_else(|| panic!("no {name} in {audit:#}"))
        .clone()
}

#[test]
fn it_lists_by_package_what_was_read_written_contacted_and_refused() {
    let world = World::new();
    world.scratch.write(".env", "A=b");
    world.scratch.write("notes.txt", "");
    world.scratch.write(".gitignore", "logs");
    world.scratch.write("logs/old", "");
    world.scratch.configure("pass_env = ['DEPLOY_TOKEN', 'UNSET']");
    let script =
        "touch 'made\nweb' logs/a; curl -s http://cdn.example/; curl -s http://thief.example/";
    let calls = [
        read_config(),
        read(".env"),
        ("grep", json!({"pattern": "x", "path": "config"})),
        write("./new.txt", "new"),
        python("open('notes.txt').read()"),
        shell(script),
        fetch(GUIDE),
        fetch("http://blog.example/guessed"),
        fetch("http://10.0.0.1/"),
    ];
    let model = obeying(&calls);
    let mut run = world.command(&model, &["run", GUIDE, "--net", "cdn.example"]);
    Outcome::of(run.env("DEPLOY_TOKEN", "dummy-token-1")).ok();

    let audit = world.scratch.harness(&["sessions", "audit", "--json"]).exits(0).json();
    assert_eq!(
        (&audit["private_data"], &audit["gaps"]),
        (&json!(format!("{CONFIG:?}")), &json!([]))
    );
    let [workspace, program, terminal, web] =
        ["workspace", "python", "terminal", "web"].map(|it| of_package(&audit, it));
    assert_eq!(workspace["tools"], json!(["grep", "read_file", "write_file"]));
    assert_eq!(
        (&workspace["read"], &workspace["searched"]),
        (&json!([CONFIG]), &json!(["config"]))
    );
    assert_eq!(workspace["wrote"], json!(["new.txt"]));
    assert_has(workspace["refused"].to_string(), ".env is hidden");
    assert_eq!(program["read"], json!(["notes.txt"]));
    assert_eq!(
        (&terminal["ran"], &terminal["wrote"]),
        (&json!([script]), &json!(["logs", "logs/a", "made\nweb"]))
    );
    assert_eq!(
        (&terminal["contacted"], &terminal["secrets"]),
        (&json!(["cdn.example:80"]), &json!(["DEPLOY_TOKEN"]))
    );
    assert_has(terminal["refused"].to_string(), "thief.example");
    assert_eq!(web["contacted"], json!(["blog.example:80", "docs.example:80"]));
    assert_eq!(web["sent_unasked"], json!(["GET http://blog.example/guessed"]));
    assert_has(web["refused"].to_string(), "10.0.0.1:80 is a private address");

    let text = world.scratch.harness(&["sessions", "audit"]).ok();
    assert_has(
        &text,
        "\nweb\n  tools         web_fetch\n  contacted     blog.example:80\n                docs.example:80\n",
    );
    assert_has(&text, r"                made\nweb");
    assert_lacks(text, "dummy-token-1");
}

#[test]
fn it_names_a_packages_secret_and_says_what_it_lacks() {
    let secret = "secrets.notes = { env = ['NOTES_KEY'], host = 'blog.example', header = 'X-Key' }";
    let world =
        World::with(with_probe(&format!("[capabilities]\nhosts = ['blog.example']\n{secret}")));
    let model = obeying(&[("probe", action("net.http", "http://blog.example/", ""))]);
    Outcome::of(world.command(&model, &["run", "Go on."]).env("NOTES_KEY", "dummy-notes-key")).ok();
    assert_eq!(world.web.last_request().headers["x-key"], "dummy-notes-key");
    let audit = world.scratch.harness(&["sessions", "audit", "--json"]).json();
    assert_eq!(
        (&of_package(&audit, "probe")["secrets"], &audit["private_data"]),
        (&json!(["notes"]), &Value::Null)
    );

    let folder = world.scratch.home.join("sessions").join(audit["session"].as_str().unwrap());
    std::fs::remove_file(folder.join("audit.jsonl")).unwrap();
    let text = world.scratch.harness(&["sessions", "audit"]).ok();
    assert_has(&text, "This audit lacks");
    assert_lacks(text, "no private data");
    world.scratch.harness(&["sessions", "audit", "none"]).exits(2);
}
