//! What clients of ResearchHarness count on, and what goes beyond it.

use base64::Engine;
use harness_test_support::{ModelServer, Response};
use serde_json::{Value, json};

use super::{names_in, saying, saying_in, start};
use crate::conversations::{answering, said};
use crate::fixtures::{assert_has, picture, with_workspace};
use crate::protocols::{last_said, obedient};

fn rows(path: std::path::PathBuf) -> Vec<Value> {
    std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn image(url: &str) -> Value {
    json!({"type": "image_url", "image_url": {"url": url}})
}

fn data_url(bytes: &[u8]) -> String {
    format!("data:image/png;base64,{}", base64::engine::general_purpose::STANDARD.encode(bytes))
}

#[test]
fn a_label_picks_the_model() {
    let (scratch, model) = (with_workspace(), answering());
    let api = start(&scratch, &model, &[]);
    for (given, label, backend) in [
        (json!(null), "RH", "scripted"),
        (json!("RH"), "RH", "scripted"),
        (json!("harness"), "harness", "scripted"),
        (json!("RH--other"), "RH--other", "other"),
        (json!("harness--a/b--c"), "harness--a/b--c", "a/b--c"),
    ] {
        let reply = api.post(&json!({"model": given, "messages": saying("Hi")["messages"]}));
        assert_eq!((reply.answer(), &reply.json()["model"]), ("Done.".to_owned(), &json!(label)));
        assert_eq!(model.last_request().body()["model"], backend);
    }
}

#[test]
fn each_run_has_a_folder_with_its_workspace_and_its_traces() {
    let (scratch, model) = (with_workspace(), obedient());
    let role = scratch.write("role.md", "Be brief.");
    let api = start(
        &scratch,
        &model,
        &["--api-runs-dir", "runs", "--role-prompt-file", role.to_str().unwrap()],
    );
    std::fs::write(role, "Changed by a run.").unwrap();
    let reply = api.post(&saying("write_file {\"path\": \"made\", \"content\": \"x\"}"));
    let name = &names_in(scratch.project.join("runs"))[0];
    let (run, parts) = (
        scratch.project.join("runs").join(name),
        name.split('_').map(str::len).collect::<Vec<_>>(),
    );
    assert_eq!((&parts[..3], &reply.headers["x-request-id"]), (&[3, 8, 6][..], name));
    assert_eq!(names_in(run.join("agent_workspace")), ["made"]);
    assert_has(model.last_request().messages()[0].to_string(), "Be brief.");

    let files = names_in(run.join("agent_trace"));
    assert!(
        files.len() == 3
            && files[1].starts_with("session_state_")
            && files[2].starts_with("trace_"),
        "{files:?}"
    );
    let events = rows(run.join("agent_trace/api_trace.jsonl"));
    let names: Vec<_> = events.iter().map(|row| row["event"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        [
            "workspace_selection",
            "model_selection",
            "input_wrapper",
            "agent_result",
            "output_wrapper"
        ]
    );
    assert!(events.iter().all(|row| row["timestamp"].is_u64() && row["payload"].is_object()));
    assert_eq!(events[3]["payload"]["result_text"], reply.answer());
    assert_eq!(
        rows(events[3]["payload"]["trace_path"].as_str().unwrap().into()).pop().unwrap()["termination"],
        "result"
    );
    let health = json!({"status": "ok", "api_runs_dir": scratch.project.join("runs"), "input_wrapper": false, "output_wrapper": false, "max_concurrent_runs": 32, "extra_tools": []});
    assert_eq!(api.get("health", &[]).json(), health);
}

#[test]
fn earlier_messages_are_real_history_and_a_clients_text_attaches_no_file() {
    let (scratch, model) = (with_workspace(), answering());
    let (api, url) = (
        start(&scratch, &model, &[]),
        data_url(&std::fs::read(picture(&scratch, "a.png")).unwrap()),
    );
    let messages = json!([
        {"role": "system", "content": "Speak French."},
        {"role": "user", "content": [{"type": "text", "text": "One"}, image(&url)]},
        {"role": "assistant", "content": "Un"},
        {"role": "user", "content": "/two @inputs/images/image_000.png"},
    ]);
    api.post(&json!({"messages": messages})).answer();
    let sent = model.last_request().messages();
    assert_eq!(
        sent.iter().map(|it| it["role"].as_str().unwrap()).collect::<Vec<_>>(),
        ["system", "user", "assistant", "user"]
    );
    assert_has(sent[0].to_string(), "Speak French.");
    assert_eq!(
        sent[1]["content"],
        json!([{"type": "text", "text": "One\n[An image is saved at inputs/images/image_000.png]"}, image(&url)])
    );
    assert_eq!(sent[2]["content"], "Un");
    assert_has(sent[3]["content"].as_str().unwrap(), "/two @inputs");

    let session = scratch.harness(&["sessions", "list", "--json"]).json()[0]["id"].take();
    assert_has(scratch.harness(&["sessions", "show", session.as_str().unwrap()]).ok(), "> Un");
}

#[test]
fn the_wrappers_part_the_format_from_the_task_and_put_it_back() {
    let scratch = with_workspace();
    let plan = "```json\n{\"agent_instruction\": \"Add 2 and 2.\", \"output_contract\": \"one digit\"}\n```";
    let model = ModelServer::scripted([plan, "It is four.", "4", "No JSON."].map(Response::answer));
    let api =
        start(&scratch, &model, &["--no-input-wrapper", "--input-wrapper", "--output-wrapper"]);
    let reply =
        api.post(&json!({"messages": saying("2+2, as a digit")["messages"], "max_tokens": "9"}));
    assert_eq!(reply.answer(), "4");
    let requests = model.requests();
    assert_has(said(&requests[0]), "2+2, as a digit");
    assert_eq!(last_said(&requests[1]), "Add 2 and 2.\n\nThe answer's format: one digit");
    ["It is four.", "one digit"].iter().for_each(|words| assert_has(said(&requests[2]), words));
    let shapes: Vec<_> = requests
        .iter()
        .map(|it| (it.tool_names().is_empty(), it.body()["max_tokens"].as_u64()))
        .collect();
    assert_eq!(shapes, [(true, None), (false, None), (true, Some(9))]);
    let events = rows(
        scratch
            .home
            .join("api-runs")
            .join(&reply.headers["x-request-id"])
            .join("agent_trace/api_trace.jsonl"),
    );
    assert_eq!(events[2]["payload"]["input_plan"]["output_contract"], "one digit");
    api.post(&saying("Again")).refuses(500, "input wrapper gave no JSON");
}

#[test]
fn a_limit_is_a_length_if_there_is_an_answer_and_else_an_error() {
    let (scratch, model) = (with_workspace(), obedient());
    let reply =
        start(&scratch, &model, &["--max-steps", "1"]).post(&saying("glob {\"pattern\": \"*\"}"));
    assert_eq!(reply.json()["choices"][0]["finish_reason"], "length");
    let silent = ModelServer::scripted([Response::answer("")]);
    start(&scratch, &silent, &[]).post(&saying("Hi")).refuses(500, "The run failed");
    start(&scratch, &model, &["--max-seconds", "1"])
        .post(&saying("stall"))
        .refuses(500, "The run failed");
}

#[test]
fn bad_input_is_refused_with_its_cause_and_leaves_nothing() {
    let (scratch, model) = (with_workspace(), answering());
    let api = start(&scratch, &model, &[]);
    let parts =
        |part: Value| json!({"messages": [{"role": "user", "content": [part]}]}).to_string();
    let with = |field: &str, value: Value| {
        json!({field: value, "messages": saying("Hi")["messages"]}).to_string()
    };
    let mistaken = ["workspace_root", "workspace-dir", "workspace_dir", "workspace"]
        .map(|field| (with(field, json!("/")), "Write workspace-root"));
    let others = [
        ("{\"messages\": [".to_owned(), "not JSON"),
        ("[".repeat(100_000), "not JSON"),
        ("\"text\"".to_owned(), "request is wrong"),
        ("{}".to_owned(), "messages"),
        (json!({"messages": []}).to_string(), "no text and no image"),
        (json!({"messages": [{"role": "tool", "content": "x"}]}).to_string(), "messages[0].role"),
        (with("model", json!("scripted")), "harness--NAME"),
        (with("model", json!("RH--")), "harness--NAME"),
        (with("n", json!(2)), "n must be 1"),
        (with("max_tokens", json!("many")), "max_tokens"),
        (saying_in(&scratch.project, "Hi").to_string(), "--allow-root"),
        (parts(json!({"type": "input_audio"})), "input_audio"),
        (parts(image(&format!("{}/a.png", model.base_url()))), "must be a data URL"),
        (parts(image("data:image/svg+xml;base64,AAAA")), "PNG, JPEG"),
        (parts(image("data:image/png;base64,!")), "not base64"),
        (parts(image(&data_url(b"only text"))), "not a picture"),
        (parts(image(&data_url(&vec![0; (25 << 20) + 1]))), "at most 25 MiB"),
    ];
    for (body, words) in others.into_iter().chain(mistaken) {
        api.send("POST", "chat/completions", &[], &body).finish().refuses(400, words);
    }
    api.send("POST", "chat/completions", &[], &" ".repeat(65 << 20))
        .finish()
        .refuses(413, "--max-body-mib");
    api.get("chat/completions", &[]).refuses(405, "POST /v1/chat/completions");
    api.get("responses", &[]).refuses(404, "no such route");
    assert!(model.requests().is_empty() && names_in(scratch.home.join("api-runs")).is_empty());
    assert_eq!(api.post(&saying("Hi")).answer(), "Done.");
}

#[test]
fn workspace_root_as_a_flag_makes_the_folder() {
    let (scratch, model) = (
        with_workspace(),
        ModelServer::scripted([
            Response::calls([crate::conversations::write("a", "b")]),
            Response::answer("Done."),
        ]),
    );
    scratch.run(&model, &["--workspace-root", "new/deep"]).ok();
    assert_eq!(scratch.text("new/deep/a"), "b");
}
