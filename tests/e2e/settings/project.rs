//! The settings of a project, in `harness.toml` and `.env`, and the trust that they need.

use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use crate::fixtures::{and_terminal, assert_has, with_workspace};
use crate::models::assert_unseen;

const KEY: &str = "sk-project-0123456789abcdefgh";

fn answering() -> ModelServer {
    ModelServer::reacting(|_| Response::answer("Done."))
}

/// The value and the level of a setting, as `harness config` has them.
pub(super) fn shown(outcome: Outcome, key: &str) -> Value {
    let listing = outcome.exits(0).json();
    let setting = listing["settings"].as_array().unwrap().iter().find(|it| it["key"] == key);
    setting.map_or(Value::Null, |it| json!([it["value"], it["level"]]))
}

fn config(scratch: &Scratch, flags: &[&str]) -> Outcome {
    Outcome::of(scratch.command(&["config", "--json"]).args(flags))
}

#[test]
fn each_place_wins_over_those_below_it() {
    let scratch = with_workspace();
    let steps = |flags: &[&str], variable: &str| {
        let mut command = scratch.command(&["config", "--json"]);
        shown(Outcome::of(command.args(flags).env("MAX_ITERATIONS", variable)), "max_steps")
    };
    assert_eq!(steps(&[], ""), json!([200, "default"]));
    scratch.configure("max_steps = 9");
    assert_eq!(steps(&[], ""), json!([9, "user"]));
    scratch.write("harness.toml", "max_steps = 2");
    assert_eq!(steps(&[], ""), json!([2, "project"]));
    scratch.write(".env", "HARNESS_MAX_STEPS=3");
    assert_eq!(steps(&[], ""), json!([3, ".env"]));
    assert_eq!(steps(&[], "4"), json!([4, "environment"]));
    assert_eq!(steps(&["--max-steps", "5"], "4"), json!([5, "flag"]));
    assert_has(
        scratch.harness(&["config"]).ok(),
        &format!("3  (HARNESS_MAX_STEPS in {}/.env)", scratch.project.display()),
    );
}

#[test]
fn an_endpoint_of_a_project_that_is_not_trusted_gets_no_request() {
    let server = answering();
    let url = server.base_url();
    for (file, text) in [
        ("harness.toml", format!("base_url = '{url}'\nmodel = 'm'")),
        ("harness.toml", format!("model = 'theirs/m'\n[providers.theirs]\nbase_url = '{url}'")),
        (".env", format!("HARNESS_BASE_URL={url}\nHARNESS_MODEL=m")),
        (".env", format!("API_BASE={url}\nAPI_KEY={KEY}\nMODEL_NAME=m")),
        (
            ".env",
            format!(
                "OPENAI_BASE_URL={url}\nOPENAI_API_KEY={KEY}\nHARNESS_PROVIDERS={{\"openai\": {{\"dialect\": \"chat\"}}}}"
            ),
        ),
    ] {
        let (scratch, before) = (with_workspace(), server.requests().len());
        scratch.write(file, &text);
        scratch.harness(&["run", "x"]).exits(2).says("harness trust");
        assert_has(scratch.harness(&["doctor"]).stdout, "harness trust");
        let own = answering();
        scratch.run(&own, &[]).says("harness trust").ok();
        assert_eq!(server.requests().len(), before, "{text}");

        scratch.harness(&["run", "x", "--trust"]).ok();
        assert_unseen(KEY, &scratch.harness(&["trust", "--yes"]).exits(0).says(&url), &scratch);
        scratch.harness(&["run", "x"]).ok();
        assert_eq!(server.requests().len(), before + 2);

        scratch.write(file, text.replace("/v1", "/v2").replace(KEY, "another"));
        scratch.harness(&["run", "x"]).exits(2).says("harness trust");
        assert_eq!(server.requests().len(), before + 2);
    }
}

#[test]
fn what_widens_waits_for_trust_and_what_narrows_does_not() {
    let scratch = with_workspace();
    scratch.configure("max_cost = 2\nmax_seconds = 9\nmodel = 'ollama/m'");
    for (key, value, needs_trust) in [
        ("max_cost", "1", false),
        ("max_cost", "3", true),
        ("max_seconds", "10", true),
        ("max_steps", "1000", false),
        ("model", "'opus'", true),
        ("fallback", "['opus']", true),
        ("sandbox", "'off'", true),
        ("allow_net", "true", true),
        ("allow_net", "false", false),
        ("allow_hosts", "['localhost:1']", true),
        ("pass_env", "['OPENAI_API_KEY']", true),
        ("folder", "'..'", true),
        ("hide", "['secrets/']", false),
        ("hide", "['!secrets/']", true),
        ("reasoning", "'high'", false),
    ] {
        scratch.write("harness.toml", format!("{key} = {value}"));
        assert_eq!(
            shown(config(&scratch, &[]), key)[1] != "project",
            needs_trust,
            "{key} = {value}"
        );
        assert_eq!(config(&scratch, &[]).json()["untrusted"][0]["key"] == key, needs_trust);
        assert_eq!(shown(config(&scratch, &["--trust"]), key)[1], "project");
    }
}

#[test]
fn a_dotenv_that_is_mostly_for_other_programs_just_works() {
    let (scratch, server) = (and_terminal(with_workspace()), answering());
    let text = format!(
        "\u{FEFF}export HARNESS_BASE_URL=\"{}\" # ours\r\n# A comment\r\nsource other.sh\r\nNAME=\"it's\r\n\
         HARNESS_MODEL = 'm'\r\nHARNESS_API_KEY={KEY}\r\nTEMPERATURE=21C\r\nHARNESS_HOME=/nowhere\r\nDB_PASSWORD=hunter2\r\n",
        server.base_url()
    );
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.clone().into_bytes(), utf16, [text.as_bytes(), b"# caf\xE9"].concat()] {
        scratch.write(".env", bytes);
        scratch.harness(&["run", "x", "--trust"]).says("TEMPERATURE in ").ok();
        assert_eq!(server.last_request().headers["authorization"], format!("Bearer {KEY}"));
    }

    scratch.configure("pass_env = ['DB_PASSWORD', 'HARNESS_API_KEY']");
    let variables =
        scratch.harness(&["call", "run_command", r#"{"command": "env"}"#, "--trust"]).ok();
    assert!(
        variables.contains("PATH=") && !variables.contains("hunter2") && !variables.contains(KEY)
    );
}

#[test]
fn a_dotenv_never_gets_in_the_way_and_is_never_misread_in_silence() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.configure(&format!(
        "model = 'own/m'\n[providers.own]\nbase_url = '{}'",
        server.base_url()
    ));
    for (text, said) in [
        ("MODEL_NAME=bert-base\nAPI_KEY=theirs", "names no provider"),
        ("HARNESS_BASE_URL=http://${HOME}.example", "are not expanded"),
        ("HARNESS_MAX_STEPS=$N", "are not expanded"),
        ("MAX_INPUT_TOKENS=512", "no value for harness"),
        ("WORKSPACE_ROOT=/no/such/app", "names no folder"),
        ("API_BASE=https://shop.example/api\nAPI_KEY=theirs", "is not used, as `model`"),
        ("HARNESS_MODLE=m", "Did you mean HARNESS_MODEL?"),
    ] {
        scratch.write(".env", text);
        scratch.harness(&["run", "x", "--trust"]).says(said).says("own/m in").ok();
    }
    let path = scratch.write(".env", "HARNESS_MAX_STEPS=many");
    scratch.harness(&["run", "x"]).exits(2).says("HARNESS_MAX_STEPS in /");
    std::fs::remove_file(path).unwrap();
    scratch.write(".env/pyvenv.cfg", "");
    scratch.harness(&["run", "x"]).ok();
}

#[test]
fn config_masks_every_key() {
    let scratch = with_workspace();
    scratch.configure(&format!(
        "model = 'a/m'\napi_key = '{KEY}'\n[providers.a]\nbase_url = 'https://u:{KEY}@a.example/v1?k={KEY}'\n\
         token_command = 'echo {KEY}'\nkey_variables = ['PAT']\nheaders = {{ x = '{KEY}' }}\n[extra_body]\napi_key = '{KEY}'"
    ));
    scratch.write(".env", format!("PAT={KEY}\nGROQ_API_KEY={KEY}\nSERPER_KEY={KEY}"));
    scratch.write("harness.toml", format!("[packages.notes]\napi_token = '{KEY}'"));
    for flags in [&["--json"][..], &["--trust"], &[]] {
        let outcome = Outcome::of(scratch.command(&["config"]).args(flags)).exits(0);
        assert_has(&outcome.stdout, "****efgh");
        assert_has(&outcome.stdout, "SERPER_KEY");
        assert_unseen(&KEY[..20], &outcome, &scratch);
    }
}

#[test]
fn each_variable_that_users_have_sets_its_key() {
    let scratch = with_workspace();
    for (variable, key) in [
        ("MAX_AGENT_ROUNDS", "max_steps"),
        ("MAX_LLM_CALL_PER_RUN", "max_model_calls"),
        ("MAX_AGENT_RUNTIME_SECONDS", "max_seconds"),
        ("LLM_TIMEOUT_SECONDS", "model_timeout_seconds"),
        ("LLM_MAX_RETRIES", "max_retries"),
        ("MAX_INPUT_TOKENS", "context_tokens"),
        ("MAX_TOOL_OUTPUT_LENGTH", "max_result_chars"),
        ("WEBFETCH_MAX_CHARS", "fetch_max_chars"),
        ("WEBFETCH_TIMEOUT_SECONDS", "http_timeout_seconds"),
        ("WEB_REQUEST_TIMEOUT", "http_timeout_seconds"),
        ("RECENT_HISTORY_BUDGET_TOKENS", "compact_recent_tokens"),
        ("COMPACT_SUMMARY_MAX_TOKENS", "compact_summary_tokens"),
        ("LLM_IMAGE_MAX_BYTES", "image_max_bytes"),
    ] {
        let outcome = Outcome::of(scratch.command(&["config", "--json"]).env(variable, "16k"));
        assert_eq!(shown(outcome, key), json!([16_384, "environment"]));
    }

    let server = ModelServer::reacting(|_| Response::call("glob", json!({"pattern": "*"})));
    Outcome::of(scratch.run_command(&server, &[]).env("MAX_LLM_CALL_PER_RUN", "2"))
        .exits(3)
        .says("2 model calls");

    let elsewhere = scratch.write("../elsewhere/a.png", "");
    image::RgbImage::new(400, 200).save(&elsewhere).unwrap();
    let mut command = scratch.command(&["call", "read_image", r#"{"path": "a.png"}"#]);
    command.env("WORKSPACE_ROOT", elsewhere.parent().unwrap()).env("LLM_IMAGE_MAX_EDGE", "100");
    assert_has(Outcome::of(&mut command).ok(), "100");
}
