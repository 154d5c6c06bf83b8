//! `harness serve`.

mod contract;
mod load;
mod safety;
mod slow_clients;

use std::path::PathBuf;

use harness_test_support::{Api, ModelServer, Response, Scratch};
use serde_json::{Value, json};

use super::{last_said, obedient, run_script};
use crate::conversations::against;
use crate::fixtures::{assert_has, picture, with_workspace};

const KEY: &str = "a-key-of-the-tests-own";

fn start(scratch: &Scratch, model: &ModelServer, flags: &[&str]) -> Api {
    Api::start(against(scratch, model, &["serve", "--port", "0"]).args(flags))
}

fn saying(text: &str) -> Value {
    json!({"messages": [{"role": "user", "content": text}]})
}

fn saying_in(root: impl serde::Serialize, text: &str) -> Value {
    json!({"workspace-root": root, "messages": saying(text)["messages"]})
}

fn names_in(folder: PathBuf) -> Vec<String> {
    let mut names: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn the_official_sdk_gets_text_an_image_a_stream_and_errors_and_repeats_no_failed_run() {
    let (scratch, model) = (with_workspace(), obedient());
    let api = Api::start(
        against(&scratch, &model, &["serve", "--port", "0", "--max-body-mib", "1"])
            .env("HARNESS_SERVE_KEY", KEY),
    );
    run_script(
        &scratch,
        &model,
        "openai_client.py",
        &[&api.url, KEY, picture(&scratch, "a.png").to_str().unwrap()],
    );
    assert_eq!(model.requests().iter().filter(|it| last_said(it) == "fail").count(), 2);
    assert!(model.requests()[1].body().to_string().contains("data:image/png"));
    assert_eq!(names_in(scratch.home.join("api-runs")).len(), 7);
}

#[test]
fn the_official_sdk_gets_each_response_format_and_a_wrong_one_starts_no_run() {
    let model =
        ModelServer::reacting(|request| match last_said(request).contains("not accepted") {
            true => Response::answer("```json\n{\"city\": \"Bern\", \"size\": null}\n```"),
            false => Response::answer("In Bern."),
        });
    let scratch = with_workspace();
    let api = start(&scratch, &model, &[]);
    run_script(&scratch, &model, "openai_formats.py", &[&api.url]);
    assert_eq!(names_in(scratch.home.join("api-runs")).len(), 5);
    assert_eq!(model.requests().len(), 2 + 2 + 2 + 1 + 4);
    assert_eq!(model.requests()[1].body()["response_format"]["json_schema"]["strict"], true);
    assert_eq!(model.requests()[5].body()["response_format"], json!({"type": "json_object"}));
}

#[test]
fn the_model_gets_a_formats_description_and_no_wrapper_rewrites_its_json() {
    let (scratch, model) = (with_workspace(), ModelServer::scripted([Response::answer("[7]")]));
    let described = json!({"description": "Ages, in years.", "schema": {"type": "array"}});
    let mut request = saying("Go.");
    request["response_format"] = json!({"type": "json_schema", "json_schema": described});
    assert_eq!(start(&scratch, &model, &["--output-wrapper"]).post(&request).answer(), "[7]");
    assert_has(model.last_request().text(), "Ages, in years.");
}
