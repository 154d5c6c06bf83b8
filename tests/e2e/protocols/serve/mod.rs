//! `harness serve`.

mod contract;
mod load;
mod safety;
mod slow_clients;

use std::path::PathBuf;

use harness_test_support::{Api, ModelServer, Scratch};
use serde_json::{Value, json};

use super::{last_said, obedient, run_script};
use crate::conversations::against;
use crate::fixtures::{picture, with_workspace};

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
