//! The variables, provider names and habits that users bring from other harnesses.

use harness_test_support::{ModelServer, Outcome, Response};
use serde_json::{Value, json};

use super::project::shown;
use crate::conversations::{answering, said, with_tools};
use crate::fixtures::{assert_has, picture, with_workspace};

#[test]
fn a_general_name_is_read_only_beside_api_base() {
    let scratch = with_workspace();
    for (variable, key) in [
        ("MAX_ROUNDS", "max_steps"),
        ("MAX_RUNTIME_SECONDS", "max_seconds"),
        ("TIMEOUT_SECONDS", "model_timeout_seconds"),
        ("MAX_OUTPUT_TOKENS", "max_output_tokens"),
        ("MAX_RETRIES", "max_retries"),
        ("COMPACT_TRIGGER_TOKENS", "compact_at_tokens"),
    ] {
        let mut command = scratch.command(&["config", "--json"]);
        assert_eq!(shown(Outcome::of(command.env(variable, "forever")), key)[1], "default");
        command.env(variable, "16k").env("API_BASE", "http://localhost:1/v1");
        assert_eq!(shown(Outcome::of(&mut command), key), json!([16_384, "environment"]));
    }
}

#[test]
fn other_names_of_providers_work_unless_an_endpoint_may_serve_such_a_model() {
    let (scratch, server) = (with_workspace(), answering());
    let row = |name| {
        format!(
            "[providers.{name}]\nbase_url = '{}/{name}'\nserver_type = 'none'\n",
            server.base_url()
        )
    };
    scratch.configure(&["lmstudio", "llamacpp"].map(row).concat());
    for (name, provider) in [
        ("local", "lmstudio"),
        ("lm-studio", "lmstudio"),
        ("llama-cpp", "llamacpp"),
        ("llama.cpp", "llamacpp"),
    ] {
        scratch.harness(&["run", "Hi", "--model", &format!("{name}/qwen")]).ok();
        assert_eq!(server.last_request().path, format!("/v1/{provider}/chat/completions"));
        assert_eq!(server.last_request().body()["model"], "qwen");
    }
    scratch.configure(&format!("base_url = '{}'", server.base_url()));
    scratch.harness(&["run", "Hi", "--model", "local/qwen"]).ok();
    assert_eq!(server.last_request().body()["model"], "local/qwen");
}

#[test]
fn a_sampling_parameter_can_be_omitted_wherever_it_is_set() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.configure("temperature = 0.5\n[models.'*']\ntop_p = 0.9\npresence_penalty = 1.5");
    let mut command = scratch.run_command(&server, &[]);
    Outcome::of(command.env("OMIT_GENERATE_PARAMS", "temperature, top_p")).ok();
    let sent = ["temperature", "top_p", "presence_penalty"]
        .map(|it| server.last_request().body()[it].clone());
    assert_eq!(sent, [Value::Null, Value::Null, json!(1.5)]);
}

#[test]
fn the_timeout_for_code_is_that_of_commands() {
    let scratch = with_tools();
    let mut command = scratch.command(&["call", "run_command", r#"{"command": "sleep 600"}"#]);
    let outcome = Outcome::of(command.env("CODE_EXECUTION_TIMEOUT", "1"));
    assert_has(outcome.stdout, "stopped after 1 s");
}

#[test]
fn images_are_copied_into_a_workspace_root_and_never_through_a_symlink() {
    let scratch = with_workspace();
    let server = ModelServer::reacting(|_| Response::answer("A chart."));
    let image = picture(&scratch, "Q3 chart.png");
    let run = |flags: &[&str]| {
        scratch.run(&server, &[flags, &["--images", image.to_str().unwrap()]].concat())
    };

    run(&[]).ok();
    assert!(!scratch.project.join("inputs").exists());
    run(&["--workspace-root", "work"]).ok();
    let copy = "inputs/images/image_000_Q3_chart.png";
    assert_eq!(scratch.bytes(&format!("work/{copy}")), std::fs::read(&image).unwrap());
    assert_has(said(&server.last_request()), copy);

    run(&["--workspace-root", "kept", "--read-only"]).exits(0).says("not copied");
    scratch.link("kept/inputs", &scratch.root);
    run(&["--workspace-root", "kept"]).fails("must be a writable folder, and no link");
    assert!(!scratch.root.join("images").exists());
}
