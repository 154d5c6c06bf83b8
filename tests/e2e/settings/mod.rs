//! `config.toml`, the environment and the flags.

mod moving_over;
mod project;
mod tool_written;

use harness_test_support::{ModelServer, Outcome, Response};
use serde_json::json;

use crate::fixtures::{action, assert_has, empty_home, with_probe, with_workspace};

#[test]
fn with_no_model_it_says_how_to_set_one_and_does_nothing() {
    let scratch = empty_home();
    let before = scratch.snapshot(&scratch.root);
    assert_eq!(
        scratch
            .harness(&["run", "x"])
            .exits(2)
            .says("no model is set")
            .says("export HARNESS_BASE_URL=")
            .stdout,
        ""
    );
    scratch.harness(&["run", "x", "--model", "m"]).exits(2).says("no endpoint is set");
    scratch
        .harness(&["run", "x", "--model", "m", "--base-url", "localhost:1"])
        .exits(2)
        .says("--base-url is not an http or https URL");
    assert_eq!(scratch.snapshot(&scratch.root), before);
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let (scratch, server) =
        (with_workspace(), ModelServer::reacting(|_| Response::answer("Done.")));
    scratch.configure(&format!(
        "\u{FEFF}model = 'file'\r\nbase_url = '{}/chat/completions/'\r\napi_key = 'k'\r\n",
        server.base_url()
    ));
    scratch.harness(&["run", "x"]).ok();
    Outcome::of(scratch.command(&["run", "x"]).env("HARNESS_MODEL", "variable")).ok();
    Outcome::of(scratch.command(&["run", "x", "--model", "flag"]).env("HARNESS_MODEL", "variable"))
        .ok();

    let models: Vec<_> =
        server.requests().iter().map(|request| request.body()["model"].clone()).collect();
    assert_eq!(models, ["file", "variable", "flag"]);
    let request = server.last_request();
    assert_eq!(
        (request.path.as_str(), request.headers["authorization"].as_str()),
        ("/v1/chat/completions", "Bearer k")
    );
}

#[test]
fn a_bad_setting_names_where_it_was_set() {
    let scratch = with_workspace();
    for (config, words) in [
        ("\nmax_stpes = 3", "config.toml, line 2: unknown field `max_stpes`"),
        ("max_stpes = 3", "Did you mean `max_steps`?"),
        ("max_steps = 'many'", "config.toml, line 1: invalid type"),
        ("max_steps = 0", "`max_steps` in /"),
        ("format = 7", "Upgrade harness"),
        ("hide = ['a[']", "`hide` setting has a bad pattern"),
        ("extra_tools = ['nope']", "There is no tool named \"nope\""),
        ("[providers.a]\n\nbase_ulr = ''", "line 3: unknown field `base_ulr`"),
        ("reasoning = 'hihg'", "Did you mean `high`?"),
        ("[providers]\nopenai = 'sk-key'", "line 2: invalid type: a string, expected"),
        ("[pins]", "Move them to a project"),
        ("[packages.workspace]\nimage_max_egde = 1", "Did you mean `image_max_edge`?"),
        ("[packages.workspace]\nimage_max_edge = 'big'", "must be a whole number"),
    ] {
        scratch.configure(config);
        scratch.call("glob", json!({"pattern": "*"})).exits(2).says(words);
    }
    assert!(!scratch.home.join("sessions").exists());
}

#[test]
fn wrong_usage_exits_with_2() {
    let (scratch, server) = (with_workspace(), ModelServer::scripted([]));
    scratch
        .run(&server, &["--folder", "missing"])
        .exits(2)
        .says("the folder missing cannot be opened");
    scratch
        .run(&server, &["--max-steps", "0"])
        .exits(2)
        .says("--max-steps is wrong: 0 is less than 1");
    scratch.run(&server, &["--tools", "grpe"]).exits(2).says("Did you mean grep?");
    scratch.harness(&["call", "nope"]).exits(2).says("There is no tool named");
    scratch.harness(&["call", "grep", "{pattern}"]).exits(2).says("not a JSON object");
    scratch
        .harness(&["run", " ", "--model", "m", "--base-url", &server.base_url()])
        .exits(2)
        .says("the task is empty");
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn flags_choose_the_tools_that_are_offered() {
    let (scratch, server) =
        (with_workspace(), ModelServer::reacting(|_| Response::answer("Done.")));
    let offered = |flags: &[&str]| {
        scratch.run(&server, flags).ok();
        server.last_request().offered_tools().join(" ")
    };
    let usual = "read_file write_file edit_file apply_patch glob grep";
    assert_eq!(
        offered(&[]),
        format!("{usual} load_tools call_tool read_image edit_notebook spawn_agent send_agent")
    );
    assert_eq!(
        offered(&["--extra-tool", "str_replace_editor"]),
        format!(
            "{usual} str_replace_editor load_tools call_tool read_image edit_notebook spawn_agent send_agent"
        )
    );
    assert_eq!(offered(&["--tools", "grep,str_replace_editor"]), "grep str_replace_editor");
    assert_eq!(offered(&["--tools", ""]), "");
    assert!(server.last_request().body().get("tools").is_none());

    assert_has(
        scratch.harness(&["tools"]).ok(),
        "Not offered: it needs --extra-tool str_replace_editor",
    );
    let tools = scratch.harness(&["tools", "--json"]).json();
    assert_eq!(
        (&tools[0]["name"], &tools[0]["read_only"], &tools[0]["parameters"]["required"]),
        (&json!("read_file"), &json!(true), &json!(["path"]))
    );
}

#[test]
fn a_package_gets_its_own_settings_and_a_tool_can_require_one() {
    let scratch = with_probe(
        "[settings]\nserver = { type = 'url' }\nsize = { type = 'integer', default = 3 }\n[tools.peek]\nrequires_any = ['server']",
    );
    let settings = action("session.settings", "", "");
    assert_eq!(scratch.call("probe", settings.clone()).json(), json!({"size": 3}));
    scratch
        .call("peek", settings.clone())
        .exits(2)
        .says("peek needs server under [packages.probe]");

    scratch.configure("[packages.probe]\nserver = 'https://notes.example'\n[packages.workspace]\nimage_max_edge = 9");
    assert_eq!(
        scratch.call("peek", settings).json(),
        json!({"size": 3, "server": "https://notes.example"})
    );
}

#[test]
fn without_harness_home_the_platforms_folders_are_used() {
    let scratch = empty_home();
    Outcome::of(scratch.command(&["install", "workspace"]).env_remove("HARNESS_HOME")).ok();
    assert!(scratch.root.join(".local/share/harness/packages/installed.toml").exists());
    scratch.write("../.config/harness/config.toml", "max_steps = 0");
    Outcome::of(scratch.command(&["tools"]).env_remove("HARNESS_HOME"))
        .exits(2)
        .says(".config/harness/config.toml");
}
