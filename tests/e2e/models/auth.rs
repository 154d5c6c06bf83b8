//! Keys, headers and tokens from a command.

use harness_test_support::{ModelServer, Outcome, Response};
use serde_json::json;

use super::{KEY, assert_unseen, saying};
use crate::fixtures::with_workspace;

#[test]
fn a_users_own_provider_has_its_key_in_a_named_header() {
    let (scratch, server) = (with_workspace(), saying([]));
    scratch.configure(&format!(
        "[providers.azure]\nbase_url = '{}?api-version=1'\nkey_variables = ['AZURE_KEY']\nauth_header = 'api-key'\ndefault_model = 'm'\nheaders = {{ x-team = 'a' }}",
        server.base_url()
    ));
    Outcome::of(scratch.command(&["run", "x"]).env("AZURE_KEY", KEY)).says("Using azure/m").ok();
    let request = server.last_request();
    assert_eq!(request.path, "/v1/chat/completions?api-version=1");
    let header = |name| request.headers.get(name).map(String::as_str);
    assert_eq!(["api-key", "x-team", "authorization"].map(header), [Some(KEY), Some("a"), None]);
}

#[test]
fn a_commands_token_is_kept_until_it_is_refused() {
    let server = ModelServer::scripted([
        Response::call("glob", json!({"pattern": "*"})),
        Response::error(401, "Expired"),
        Response::error(401, "Not token-number-2 either"),
    ]);
    let scratch = with_workspace();
    scratch.configure("token_command = 'echo >> runs; echo token-number-$(wc -l < runs)'");
    let outcome = scratch
        .run(&server, &[])
        .fails("Not [key] either")
        .says("Check the key in `token_command`");
    assert_unseen("token-number", &outcome, &scratch);
    let sent: Vec<_> =
        server.requests().iter().map(|it| it.headers["authorization"].clone()).collect();
    assert_eq!(sent, [1, 1, 2].map(|number| format!("Bearer token-number-{number}")));
    assert!(!scratch.project.join("runs").exists());

    scratch.configure("token_command = 'echo Sign in first >&2; exit 3'");
    scratch.run(&server, &[]).fails("`token_command` failed (exit status: 3): Sign in first");
}

#[test]
fn no_project_can_name_a_command_even_if_it_is_trusted() {
    let (scratch, server) = (with_workspace(), saying([]));
    for (file, text) in [
        (".env", "HARNESS_TOKEN_COMMAND=touch ran"),
        ("harness.toml", "token_command = 'touch ran'"),
        ("harness.toml", "[providers.custom]\ntoken_command = 'touch ran'"),
        ("harness.toml", "[models.'*']\ntoken_command = 'touch ran'"),
        (".env", r#"HARNESS_MODELS='{"*": {"token_command": "touch ran"}}'"#),
    ] {
        let path = scratch.write(file, text);
        scratch.run(&server, &["--trust"]).exits(2).says("your own config.toml");
        std::fs::remove_file(path).unwrap();
    }
    assert!(!scratch.root.join("ran").exists() && server.requests().is_empty());
}

#[test]
fn a_key_goes_only_with_its_own_endpoint() {
    let (scratch, server) = (with_workspace(), saying([]));
    let url = server.base_url();
    let sent = |variables: &[(&str, &str)]| {
        Outcome::of(
            scratch.command(&["run", "x"]).env("MODEL_NAME", "m").envs(variables.iter().copied()),
        )
        .ok();
        server.last_request().headers.get("authorization").cloned().unwrap_or_default()
    };
    assert_eq!(sent(&[("API_BASE", &url), ("API_KEY", "a"), ("MODEL_API_KEY", "b")]), "Bearer a");
    let whole = format!("{url}/chat/completions");
    assert_eq!(
        sent(&[("MODEL_ENDPOINT", &whole), ("API_KEY", "a"), ("MODEL_API_KEY", "b")]),
        "Bearer b"
    );
    assert_eq!(sent(&[("HARNESS_BASE_URL", &url), ("API_KEY", "a")]), "");
    for table in ["", "[providers.custom]", "[models.m]"] {
        scratch
            .configure(&format!("{table}\nbase_url = 'https://models.example/v1'\napi_key = 'c'"));
        assert_eq!(sent(&[("HARNESS_BASE_URL", &url)]), "");
    }
    scratch.configure("[models.'groq/m']\napi_key = 'c'");
    assert_eq!(sent(&[("HARNESS_BASE_URL", &url), ("HARNESS_MODEL", "groq/m")]), "");

    let mut command = scratch.command(&["run", "x", "--model", "m", "--base-url", &url]);
    Outcome::of(command.env("API_BASE", "https://models.example/v1").env("API_KEY", "a")).ok();
    assert!(!server.last_request().headers.contains_key("authorization"));
}

#[test]
fn no_key_is_in_the_most_detailed_diagnostics() {
    let server = ModelServer::reacting(|request| {
        Response::error(401, &format!("{} {:?}", request.path, request.headers))
    });
    let scratch = with_workspace();
    scratch.configure(&format!("[providers.custom]\nheaders = {{ x-other = 'Token {KEY}2' }}"));
    let url = format!("{}?key={KEY}3", server.base_url());
    let mut command = scratch.run_command(&server, &["--base-url", &url]);
    let outcome =
        Outcome::of(command.env("HARNESS_API_KEY", format!("{KEY}1")).env("HARNESS_LOG", "trace"));
    assert_unseen(KEY, &outcome.fails("Bearer [key]").says("DEBUG"), &scratch);
}
