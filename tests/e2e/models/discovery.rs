//! What is learnt about a model from its server. The servers' answers are scripted in their own
//! formats.

use std::sync::atomic::{AtomicBool, Ordering};

use harness_test_support::{Dialect, ModelServer, Outcome, Request, Response, Said, Scratch};
use serde_json::{Value, json};

use super::{KEY, saying};
use crate::fixtures::{assert_has, picture, with_workspace};

fn json_response(body: &Value) -> Response {
    Response::raw(200, body.to_string())
}

/// Gives `answer` at `route`, and otherwise says "Done."
fn describing(route: &'static str, answer: Value) -> ModelServer {
    ModelServer::reacting(move |request| match request.path == route {
        true => json_response(&answer),
        false => Dialect::of(request).stream(&Said::text("Done.")),
    })
}

/// Runs a task on the model `m` of a built-in provider, which is moved to `server`.
fn run(scratch: &Scratch, provider: &str, server: &ModelServer, more: &str) -> Outcome {
    let url = server.base_url();
    scratch.configure(&format!(
        "{more}\n[providers.{provider}]\nbase_url = '{url}'\napi_key = '{KEY}'"
    ));
    scratch.harness(&["run", "x", "--model", &format!("{provider}/m")])
}

fn paths(server: &ModelServer) -> Vec<String> {
    server.requests().into_iter().map(|request| request.path).collect()
}

fn llama_cpp(context: usize) -> Value {
    json!({"default_generation_settings": {"n_ctx": context}, "modalities": {"vision": false}})
}

fn lm_studio(instances: &Value) -> Value {
    json!({"models": [{"key": "m", "max_context_length": 32768, "loaded_instances": instances}]})
}

/// An Ollama whose model has `abilities` and up to 131,072 tokens. `chat` answers its own API.
fn ollama(
    abilities: &[&str],
    chat: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> ModelServer {
    let shown = json!({"capabilities": abilities, "model_info": {"qwen3.context_length": 131_072}});
    ModelServer::reacting(move |request| match request.path.as_str() {
        "/api/show" => json_response(&shown),
        "/api/ps" => {
            json_response(&json!({"models": [{"name": "m:latest", "context_length": 4096}]}))
        }
        "/api/chat" => chat(request),
        _ => Response::events([
            json!({"system_fingerprint": "fp_ollama", "choices": [{"delta": {"content": "From /v1."}, "finish_reason": "stop"}]}),
        ]),
    })
}

fn ollama_says(message: &Value) -> Response {
    let end = json!({"message": {}, "done": true, "prompt_eval_count": 900, "eval_count": 7});
    Response::raw(200, format!("{}\n{end}\n", json!({"message": message}))).in_pieces_of(7)
}

fn done(_: &Request) -> Response {
    ollama_says(&json!({"content": "Done."}))
}

#[test]
fn a_small_context_is_named_with_each_servers_fix() {
    let scratch = with_workspace();
    let loaded = json!([{"id": "m", "config": {"context_length": 8192}}]);
    for (provider, route, answer, fix) in [
        ("llamacpp", "/props?model=m", llama_cpp(8192), "--ctx-size 64000"),
        (
            "vllm",
            "/v1/models",
            json!({"data": [{"id": "m", "max_model_len": 8192}]}),
            "--max-model-len 64000",
        ),
        ("lmstudio", "/api/v1/models", lm_studio(&loaded), "lms load m --context-length 32768"),
    ] {
        let server = describing(route, answer);
        run(&scratch, provider, &server, "").exits(0).says("has only 8192 tokens").says(fix);
        assert_eq!(paths(&server), [route, "/v1/chat/completions"]);
        assert_has(&server.requests()[0].headers["authorization"], KEY);
    }
}

#[test]
fn a_prompt_that_cannot_fit_is_not_sent() {
    let scratch = with_workspace();
    scratch.write("AGENTS.md", "Be careful. ".repeat(1000));
    let server = describing("/props?model=m", llama_cpp(2048));
    run(&scratch, "llamacpp", &server, "").exits(3).says("--ctx-size 64000");
    assert_eq!(paths(&server), ["/props?model=m"]);
}

#[test]
fn the_users_size_wins_and_is_compared_with_the_servers() {
    let (scratch, server) = (with_workspace(), describing("/props?model=m", llama_cpp(32_768)));
    let size = || {
        let report = scratch.harness(&["doctor", "--json", "--model", "llamacpp/m"]).json();
        report["endpoints"][0]["context_tokens"].clone()
    };
    assert!(!run(&scratch, "llamacpp", &server, "").exits(0).stderr.contains("context"));
    assert_eq!(size(), 32_768);
    run(&scratch, "llamacpp", &server, "context_tokens = 100000")
        .says("is 100000, but llamacpp/m has only 32768 tokens")
        .says("--ctx-size 100000");
    assert_eq!(size(), 100_000);
}

#[test]
fn a_model_that_loads_on_its_first_request_is_asked_about_again() {
    let is_loaded = AtomicBool::new(false);
    let server = ModelServer::reacting(move |request| match request.path.as_str() {
        "/api/v1/models" if is_loaded.load(Ordering::Relaxed) => {
            json_response(&lm_studio(&json!([{"id": "m", "config": {"context_length": 12_000}}])))
        }
        "/api/v1/models" => json_response(&lm_studio(&json!([]))),
        _ if is_loaded.swap(true, Ordering::Relaxed) => Response::answer("Done."),
        _ => Response::call("glob", json!({"pattern": "*"})),
    });
    let outcome =
        run(&with_workspace(), "lmstudio", &server, "").exits(0).says("only 12000 tokens");
    assert_eq!(outcome.stderr.matches("is not loaded").count(), 1);
}

#[test]
fn a_server_that_does_not_tell_is_still_used() {
    let scratch = with_workspace();
    for provider in ["ollama", "llamacpp", "vllm", "lmstudio", "openrouter"] {
        let server = saying([]);
        run(&scratch, provider, &server, "").exits(0).says("assumed to have 128000 tokens");
        assert_eq!(paths(&server)[1..], ["/v1/chat/completions"]);
    }
}

#[test]
fn ollama_gets_a_context_to_work_in_through_its_own_api() {
    let server =
        ollama(&["tools", "vision", "thinking"], |request| match request.messages().last() {
            Some(last) if last["role"] == "tool" => done(request),
            _ => {
                let call =
                    json!({"function": {"name": "read_image", "arguments": {"path": "a.png"}}});
                ollama_says(&json!({"thinking": "Hm.", "tool_calls": [call]}))
            }
        });
    let scratch = with_workspace();
    picture(&scratch, "a.png");
    let outcome = run(&scratch, "ollama", &server, "reasoning = 'low'\ntemperature = 0.5");
    assert_eq!(outcome.says("give ollama/m 64000 tokens").ok(), "Done.\n");
    assert_eq!(paths(&server), ["/api/show", "/api/ps", "/api/chat", "/api/chat"]);

    let body = server.last_request().body();
    assert_eq!(body["options"], json!({"num_ctx": 64_000, "temperature": 0.5}));
    assert_eq!((&body["truncate"], &body["think"]), (&json!(false), &json!("low")));
    let [.., reply, result] = &server.last_request().messages()[..] else { panic!("{body}") };
    assert_eq!(reply["thinking"], "Hm.");
    assert_eq!(reply["tool_calls"][0]["function"]["arguments"], json!({"path": "a.png"}));
    assert_eq!(result["tool_call_id"], reply["tool_calls"][0]["id"]);
    assert!(result["images"][0].as_str().unwrap().starts_with("iVBOR"), "{result}");
}

#[test]
fn an_ollama_that_did_not_answer_at_first_is_asked_again_before_its_reply_is_used() {
    let server = ModelServer::reacting(|request| match request.path.as_str() {
        "/api/show" if request.number == 0 => Response::error(404, "model 'm' not found"),
        "/api/show" => json_response(&json!({"capabilities": ["tools"]})),
        "/api/chat" => done(request),
        _ => Response::events([json!({"system_fingerprint": "fp_ollama"})]),
    });
    assert_eq!(run(&with_workspace(), "ollama", &server, "").ok(), "Done.\n");
}

#[test]
fn ollama_is_used_as_the_user_says() {
    let (scratch, server) = (with_workspace(), ollama(&["tools"], done));
    run(&scratch, "ollama", &server, "context_tokens = 20000\nextra_body.options.seed = 1").ok();
    assert_eq!(server.last_request().body()["options"], json!({"seed": 1, "num_ctx": 20_000}));

    let outcome = run(&scratch, "ollama", &server, "models.'ollama/m'.dialect = 'chat'");
    assert_eq!(outcome.says("only 4096").says("OLLAMA_CONTEXT_LENGTH=64000").ok(), "From /v1.\n");
}

#[test]
fn ollama_gets_only_what_the_model_and_the_machine_can_take() {
    let server = ollama(&["completion"], |request| {
        match request.body()["options"]["num_ctx"] == 64_000 {
            true => Response::raw(
                500,
                r#"{"error":"model requires more system memory (9 GiB) than is available (6 GiB)"}"#,
            ),
            false => done(request),
        }
    });
    run(&with_workspace(), "ollama", &server, "reasoning = 'high'\nmax_retries = 0")
        .exits(0)
        .says("so ollama/m gets 32000")
        .says("has no tool calling")
        .says("has no reasoning effort high");
    let body = server.last_request().body();
    assert!(body["tools"].is_null() && body["think"].is_null(), "{body}");
}

#[test]
fn an_endpoint_is_asked_only_once_it_shows_what_it_is() {
    let (scratch, plain) = (with_workspace(), saying([]));
    assert!(!scratch.run(&plain, &[]).exits(0).stderr.contains("assumed"));
    assert_eq!(paths(&plain), ["/v1/chat/completions"]);

    let server = ollama(&["tools"], done);
    assert_eq!(scratch.run(&server, &[]).ok(), "Done.\n");
    assert_eq!(paths(&server), ["/v1/chat/completions", "/api/show", "/api/ps", "/api/chat"]);

    let server = ModelServer::reacting(|request| match request.path.starts_with("/props") {
        true => json_response(&llama_cpp(512)),
        false => {
            Response::error(400, "exceeds the available context size").header("server", "llama.cpp")
        }
    });
    scratch.run(&server, &[]).says("has only 512 tokens").says("--ctx-size 64000");
}

#[test]
fn an_endpoint_on_a_providers_port_is_asked_first_unless_that_is_turned_off() {
    let (scratch, server) = (with_workspace(), ollama(&["tools"], done));
    let row = format!("[providers.ollama]\nbase_url = '{}'", server.base_url());
    scratch.configure(&row);
    scratch.run(&server, &[]).ok();
    assert_eq!(paths(&server), ["/api/show", "/api/ps", "/api/chat"]);

    scratch.configure(&format!("{row}\n[providers.custom]\nserver_type = 'none'"));
    assert_eq!(scratch.run(&server, &[]).ok(), "From /v1.\n");
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn hosted_providers_describe_a_model_that_is_not_in_the_table() {
    let scratch = with_workspace();
    let (yes, no) = (json!({"supported": true}), json!({"supported": false}));
    let capabilities = json!({
        "thinking": {"types": {"adaptive": yes, "disabled": no}},
        "effort": {"low": yes, "medium": yes, "high": yes, "max": no},
    });
    let model =
        json!({"max_input_tokens": 2_000_000, "max_tokens": 256_000, "capabilities": capabilities});
    let server = describing("/v1/models/m", model);
    run(&scratch, "anthropic", &server, "reasoning = 'max'")
        .exits(0)
        .says("gives it 2000000 tokens");
    let body = server.last_request().body();
    assert_eq!(
        (&body["max_tokens"], &body["output_config"]["effort"]),
        (&json!(256_000), &json!("high"))
    );
    run(&scratch, "anthropic", &server, "max_output_tokens = 500").ok();
    assert_eq!(server.last_request().body()["max_tokens"], 500);

    let server =
        describing("/v1/models", json!({"data": [{"id": "m", "context_length": 300_000}]}));
    run(&scratch, "openrouter", &server, "").exits(0).says("gives it 300000 tokens");
}

#[test]
fn ollamas_options_are_merged_with_the_users_own() {
    let (scratch, server) = (with_workspace(), ollama(&["tools"], done));
    let settings = "temperature = 0.5\nextra_body.options = { seed = 1, num_ctx = 20000 }";
    assert!(!run(&scratch, "ollama", &server, settings).exits(0).stderr.contains("64000"));
    let options = json!({"num_ctx": 20_000, "temperature": 0.5, "seed": 1});
    assert_eq!(server.last_request().body()["options"], options);
}

#[test]
fn an_ollama_that_hides_its_own_api_is_warned_of() {
    let server = ModelServer::reacting(|request| match request.path.starts_with("/v1") {
        true => Response::events([
            json!({"system_fingerprint": "fp_ollama", "choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}),
        ]),
        false => Response::raw(404, ""),
    });
    let outcome = with_workspace().run(&server, &[]).says("is cut silently");
    assert_eq!(outcome.says("OLLAMA_CONTEXT_LENGTH").ok(), "Done.\n");
}

#[test]
fn a_misspelt_like_is_refused() {
    let outcome = run(&with_workspace(), "ollama", &saying([]), "models.'ollama/m'.like = 'opnai'");
    outcome.exits(2).says("names opnai, which is not in the table").says("openai");
}
