//! The library, as another program uses it: real packages, with functions and a model of the test's own.

#![allow(clippy::unwrap_used, reason = "a test should stop where its set-up fails")]

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness::model::{
    Content, Message, Model, ModelError, OnProgress, Reply, ToolCall, Transcript,
};
use harness::{Agent, Builder, CancellationToken, Event, Function, Home, Status, Task};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Makes these calls, a step each, and then answers with all that it was told.
struct Scripted(Vec<(&'static str, Value)>);

#[harness::async_trait]
impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn reply(&self, sent: &Transcript, _: OnProgress<'_>) -> Result<Reply, ModelError> {
        let result = |message: &Message| match message {
            Message::ToolResult(result) => Some(Content::text_of(&result.content)),
            _ => None,
        };
        let results: Vec<_> = sent.messages().iter().filter_map(result).collect();
        let Some((name, arguments)) = self.0.get(results.len()).filter(|_| !sent.forbids_calls())
        else {
            let told = json!({"system": sent.system(), "tools": sent.tools(), "results": results});
            return Ok(Reply::new(told.to_string(), Vec::new()));
        };
        let (id, arguments) = (results.len().to_string(), arguments.as_object().unwrap().clone());
        Ok(Reply::new("", vec![ToolCall::new(id, *name, arguments)]))
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Number {
    /// What is to be halved.
    number: u32,
}

fn half() -> Function {
    Function::new("half", "Halves a number.", async |Number { number }| match number {
        0 => panic!("a fault of the function's own"),
        _ if number % 2 == 1 => Err("That is odd.".into()),
        _ => Ok((number / 2).to_string()),
    })
}

fn builder(root: &Path) -> Builder {
    let (home, cache) =
        (root.join("home"), Path::new(env!("CARGO_TARGET_TMPDIR")).join("shared-home/cache"));
    [&home, &cache, &root.join("project")]
        .iter()
        .for_each(|folder| std::fs::create_dir_all(folder).unwrap());
    let _ = std::os::unix::fs::symlink(cache, home.join("cache"));
    Agent::builder()
        .folder(root.join("project"))
        .options(|options| options.home = Some(Home::at(&home).unwrap()))
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_has_its_role_exactly_its_tools_and_a_function_and_runs_on_any_thread() {
    let (root, calls) = (TempDir::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let seen = Arc::clone(&calls);
    let building = builder(root.path())
        .role_prompt("Be exact.")
        .tools(&["write_file"])
        .function(half())
        .on_event(move |event| {
            if let Event::CallFinished { result, .. } = event {
                seen.lock().unwrap().push(result.is_error);
            }
        });
    let halve = |number: Value| ("half", json!({"number": number}));
    let model = Scripted(vec![
        halve(json!(8)),
        halve(json!(3)),
        halve(json!(0)),
        halve(json!("x")),
        ("write_file", json!({"path": "made", "content": "x"})),
        ("read_file", json!({"path": "made"})),
    ]);
    let turn = async move {
        building.build().await.unwrap().run(&model, "Go", &CancellationToken::new()).await
    };
    let result = tokio::spawn(turn).await.unwrap();

    let told: Value = serde_json::from_str(&result.answer).unwrap();
    assert!(told["system"].as_str().unwrap().contains("Be exact."));
    assert_eq!(
        told["tools"].as_array().unwrap().iter().map(|it| &it["name"]).collect::<Vec<_>>(),
        ["write_file", "half"]
    );
    assert_eq!(
        told["tools"][1]["parameters"]["properties"]["number"]["description"],
        "What is to be halved."
    );
    assert_eq!(told["results"].as_array().unwrap()[..3], ["4", "That is odd.", "half crashed."]);
    assert_eq!(*calls.lock().unwrap(), [false, true, true, true, false, true]);

    let mut agent = builder(root.path()).resume(result.session).build().await.unwrap();
    assert_eq!(agent.undo(false).unwrap().changed[0].path, "made");
}

#[tokio::test]
async fn limits_hold_and_stop_a_function_that_never_ends() {
    let (root, cancel) = (TempDir::new().unwrap(), CancellationToken::new());
    let wait = Function::with_schema("wait", "Waits.", json!({"type": "object"}), |_: Value| {
        std::future::pending()
    });
    let mut agent = builder(root.path())
        .function(wait)
        .max_time(Duration::from_millis(10))
        .build()
        .await
        .unwrap();
    assert_eq!(
        agent.run(&Scripted(vec![("wait", json!({}))]), "Go", &cancel).await.status,
        Status::Limit
    );

    let mut agent =
        builder(root.path()).function(half().read_only()).max_steps(2).build().await.unwrap();
    let result = agent.run(&Scripted(vec![("half", json!({"number": 2})); 9]), "Go", &cancel).await;
    assert_eq!((result.status, result.steps), (Status::Limit, 3));
}

#[tokio::test]
async fn a_bad_or_clashing_tool_fails_when_the_agent_is_built() {
    let root = TempDir::new().unwrap();
    let named = |name, about, schema| {
        Function::with_schema(name, about, schema, async |_: Value| Ok(String::new()))
    };
    let (object, start) = (json!({"type": "object"}), || builder(root.path()));
    for (builder, words) in [
        (start().function(named("a b", "x", object.clone())), "bad name"),
        (start().function(named("a", " ", object.clone())), "no description"),
        (
            start().function(Function::new("a", "x", async |_: u32| Ok(String::new()))),
            "takes no object",
        ),
        (
            start().function(named("a", "x", json!({"type": "object", "required": 3}))),
            "invalid schema",
        ),
        (start().function(named("grep", "x", object.clone())), "a tool of workspace"),
        (start().tools(&[]).function(named("ask_user", "x", object.clone())), "a tool of harness"),
        (start().function(half()).function(half()), "a tool of program"),
        (start().tools(&["read_fil"]), "Did you mean read_file?"),
        (start().max_steps(0), "less than 1"),
    ] {
        let error = builder.build().await.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    assert!(!root.path().join("home/sessions").exists());
    // With the package's own left out, the name is free.
    let agent = start().tools(&[]).function(named("grep", "x", object)).build().await.unwrap();
    assert!(
        !agent.call("grep", Default::default(), &CancellationToken::new()).await.unwrap().is_error
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_with_a_schema_gets_a_matching_answer_or_none() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Told {
        results: Vec<String>,
    }

    let (root, cancel) = (TempDir::new().unwrap(), CancellationToken::new());
    let mut agent = builder(root.path()).tools(&[]).function(half()).build().await.unwrap();
    let model = Scripted(vec![("half", json!({"number": 8}))]);
    let task = Task::from("Halve 8.").with_output_schema(schemars::schema_for!(Told)).unwrap();
    let answer = agent.run(&model, task, &cancel).await.answer;
    assert_eq!(serde_json::from_str::<Told>(&answer).unwrap().results, ["4"]);

    let task = Task::from("Again.").with_output_schema(schemars::schema_for!(Number)).unwrap();
    let result = agent.run(&model, task, &cancel).await;
    assert_eq!((result.limit, &*result.answer), (Some(harness::event::StopCause::Schema), ""));
    assert_eq!(agent.run(&model, "In any form.", &cancel).await.status, Status::Done);

    let error = Task::from("Go.").with_output_schema(json!({"type": "text"})).unwrap_err();
    assert_eq!(error.kind(), harness::ErrorKind::Usage);
}
