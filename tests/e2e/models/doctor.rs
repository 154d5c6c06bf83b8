//! `doctor`'s round trip with each model, and its checks of the packages' keys.

use std::fs::File;

use harness_test_support::{Dialect, ModelServer, Outcome, Response, Said, TlsProxy};
use serde_json::json;

use super::{GLOB, KEY, assert_unseen, saying, with_providers};
use crate::fixtures::{assert_has, bare_home};
use crate::web::and_web;

#[test]
fn it_sends_what_a_run_would_and_answers_a_call_without_running_it() {
    for dialect in Dialect::ALL {
        let write = r#"{"path": "made", "content": "x"}"#;
        let server = saying([Said::call("c1", "write_file", write)]);
        let scratch = with_providers(&server, &format!("model = '{}/m'", dialect.name()));
        let report = scratch.harness(&["doctor", "--json"]).exits(0).json();
        assert_eq!(report["endpoints"][0]["called_tool"], true);
        assert_has(report["notes"].to_string(), "assumed to have 128000 tokens");
        assert!(!scratch.project.join("made").exists());

        scratch.harness(&["run", "x"]).ok();
        let [first, second, run] = server.requests().try_into().unwrap();
        assert_eq!(second.exchanges(), [("call", "c1".into()), ("result", "c1".into())]);
        assert!(first.body()["tools"].is_array());
        for field in ["/tools", "/system", "/instructions", "/messages/0"] {
            let is_task = dialect == Dialect::Messages && field == "/messages/0";
            assert!(is_task || first.body().pointer(field) == run.body().pointer(field), "{field}");
        }
    }
}

#[test]
fn a_refused_result_fails_and_a_missing_call_is_pointed_out() {
    let server = ModelServer::reacting(|request| match request.body()["model"].as_str() {
        Some("silent") => Response::answer("OK"),
        _ if request.exchanges().is_empty() => {
            Dialect::Chat.stream(&Said::call("c1", "glob", GLOB))
        }
        _ => Response::error(400, "No results"),
    });
    let scratch = with_providers(&server, "model = 'chat/m'");
    assert_has(scratch.harness(&["doctor"]).exits(1).stdout, "400: No results");
    assert_has(
        scratch.harness(&["doctor", "--model", "chat/silent"]).ok(),
        "was asked to call a tool, and did not",
    );
}

#[test]
fn search_keys_are_tried_by_doctor_and_by_setup() {
    let server = ModelServer::reacting(|request| match request.headers.get("x-api-key") {
        Some(key) if key == KEY => Response::raw(200, r#"{"organic": []}"#),
        Some(_) => Response::raw(403, ""),
        None if request.path.starts_with("/search") => Response::raw(200, r#"{"results": []}"#),
        None => Response::answer("OK"),
    });
    let (scratch, proxy) = (and_web(bare_home()), TlsProxy::to(&server, &["google.serper.dev"]));
    let doctor = |key| {
        Outcome::of(proxy.apply(scratch.command(&["doctor", "--json"]).env("SERPER_API_KEY", key)))
    };
    assert_eq!(doctor("").exits(0).json()["services"], json!([]));
    let outcome = doctor(KEY).exits(0);
    let passed =
        |name| json!([{"package": "web", "name": name, "tool": "web_search", "problem": null}]);
    assert_eq!(outcome.json()["services"], passed("serper"));
    assert_unseen(KEY, &outcome, &scratch);
    assert_has(
        doctor("wrong").exits(1).json()["services"][0]["problem"].to_string(),
        "refused the key",
    );
    assert!(!scratch.home.join("sessions").exists());

    for (key, verdict) in [("wrong", "refused the key"), (KEY, "The key works.")] {
        scratch.write("../home/keys.toml", "");
        scratch.configure("");
        let answers = format!("custom\n{}\n\nm\n\n{key}\n", server.base_url());
        let input = File::open(scratch.write("../answers", answers)).unwrap();
        Outcome::of(proxy.apply(scratch.command(&["setup"]).stdin(input))).exits(0).says(verdict);
    }

    scratch.configure(&format!("[packages.web]\nsearxng_url = 'http://{}'", server.address()));
    assert_eq!(doctor("wrong").exits(0).json()["services"], passed("searxng_url"));
}

#[test]
fn a_refused_tool_fails_although_a_run_would_go_on_without_it() {
    let server = ModelServer::reacting(|request| match request.tool_names().first() {
        Some(name) if name == "read_file" => {
            Response::error(400, "tools.0.function.parameters: JSON schema is invalid")
        }
        _ => Response::answer("OK"),
    });
    let report =
        with_providers(&server, "model = 'chat/m'").harness(&["doctor", "--json"]).exits(1).json();
    assert_has(report["endpoints"][0]["problem"].to_string(), "without the tool read_file");
}
