//! What the host does for a tool with `uses`: what it may reach, and how its calls are shown.

use harness_config::{Home, Options, Settings};
use harness_runtime::Catalog;
use harness_test_support::{ModelServer, Outcome, Response, Terminal};
use serde_json::{Value, json};

use super::{Call, calling, results, site_for, with_researchharness};
use crate::conversations::{against, is_sub_agents, system_of, turn};
use crate::fixtures::assert_has;
use crate::probes::compile_interpreter;

fn write(path: &str) -> Call {
    ("Write", json!({"path": path, "content": "new\n", "overwrite": true}))
}

fn read(path: &str) -> Call {
    ("Read", json!({"path": path}))
}

fn bash(command: &str) -> Call {
    ("Bash", json!({"command": command}))
}

#[test]
fn the_model_its_steps_and_its_trace_have_only_the_wrappers() {
    let scratch = with_researchharness();
    let calls = [
        bash("echo made > $TMPDIR/a; echo made > a; exit 1"),
        read("/tmp/a"),
        ("run_command", json!({"command": "touch direct"})),
    ];
    let model = calling(calls.clone());
    let outcome =
        scratch.run(&model, &["--tools", "Read,Bash", "--trace-dir", "../traces"]).exits(0);

    let request = model.last_request();
    assert_eq!(request.tool_names(), ["Read", "Bash"]);
    assert_has(system_of(&request), "Commands run in");
    assert_has(&request.results()[1], "content:\nmade");
    assert_has(&request.results()[2], "There is no tool named \"run_command\"");
    assert!(!scratch.project.join("direct").exists());
    assert_has(&outcome.stderr, "✗ Bash echo made");
    assert!(!outcome.stderr.contains("read_file"), "{}", outcome.stderr);

    let files = scratch.snapshot(&scratch.root.join("traces"));
    let trace = files.keys().find(|it| it.extension().is_some_and(|it| it == "jsonl")).unwrap();
    let trace = std::fs::read_to_string(trace).unwrap();
    let rows = trace.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let rows = rows.filter(|row| row["role"] == "tool");
    let traced: Vec<_> =
        rows.map(|row| json!([row["tool_names"][0], row["tool_arguments"][0]])).collect();
    assert_eq!(traced, calls.map(|call| json!(call)));
}

#[test]
fn undo_replay_and_the_audit_see_the_calls_beneath() {
    let scratch = with_researchharness();
    scratch.write("a", "old\n");
    let session = turn(&scratch, [write("a"), read("a")], &["--tools", "Read,Write"]);
    // A replay also finds a package that was only added to its run, and so is in no record.
    std::fs::remove_file(scratch.home.join("packages/installed.toml")).unwrap();
    let replay = scratch.harness(&["sessions", "replay", &session]).says("Ran 4 calls again");
    assert_eq!(replay.ok(), "No result differs.\n");
    let audit = scratch.harness(&["sessions", "audit", "--json"]).json();
    let mut packages = audit["packages"].as_array().unwrap().iter();
    assert_eq!(packages.find(|it| it["package"] == "workspace").unwrap()["wrote"], json!(["a"]));
    scratch.harness(&["undo"]).ok();
    assert_eq!(scratch.text("a"), "old\n");
}

#[test]
fn read_only_and_the_modes_hold() {
    let scratch = with_researchharness();
    for (flags, refusal) in [
        (["--read-only"].as_slice(), "read-only"),
        (&["--mode", "plan"], "plan mode is read-only"),
        (&["--mode", "ask"], "needs the user's approval"),
    ] {
        let model = calling([write("a"), bash("touch b")]);
        scratch.run(&model, &[&["--tools", "Write,Bash"], flags].concat());
        let request = model.last_request();
        assert_has(&request.results()[0], refusal);
        assert_eq!(request.tool_names().contains(&"Write".into()), flags != ["--read-only"]);
        assert!(scratch.snapshot(&scratch.project).is_empty(), "{flags:?}");
    }
}

#[test]
fn a_call_says_what_its_tool_lacks() {
    let scratch = with_researchharness();
    scratch.harness(&["uninstall", "pdf"]).ok();
    scratch
        .harness(&[
            "grants",
            "narrow",
            "researchharness",
            "tools=web_search",
            "tools=read_pdf",
            "tools=ask_user",
        ])
        .ok();
    let [keyless, missing, revoked, unasked] = results(
        &scratch,
        [
            ("WebSearch", json!({"query": "tides"})),
            ("ReadPDF", json!({"path": "a.pdf"})),
            bash("touch a"),
            ("AskUser", json!({"question": "Which?"})),
        ],
        &[],
    );
    assert_has(keyless, "[WebSearch] web_search needs SERPER_API_KEY");
    assert_has(missing, "`harness install pdf`");
    assert_has(revoked, "`harness grants reset researchharness`");
    assert_has(unasked, "[AskUser] Nobody can be asked");
    assert!(!scratch.project.join("a").exists());
}

#[test]
fn the_chat_asks_through_wrappers_and_shows_each_once() {
    let scratch = with_researchharness();
    let question = json!({"question": "Which colour?", "context": "For the logo."});
    let model = calling([("AskUser", question), bash("echo $((6 * 7))th")]);
    let flags = ["--chat", "--tools", "AskUser,Bash", "--mode", "ask"];
    let chat = Terminal::start(&mut scratch.run_command(&model, &flags), (100, 50));
    chat.shows("For the logo.").shows("Your answer").send("green");
    chat.shows("Run this command?").shows("1. Allow once").send("1").shows("Done.");
    let results = model.last_request().results();
    assert_eq!(results, ["[AskUser] User answer:\ngreen", "exit_code: 0\nstdout:\n42th"]);
    assert_eq!(chat.text().matches("42th").count(), 1, "{}", chat.text());
}

#[test]
fn research_cites_what_a_sub_agents_wrappers_found() {
    let scratch = with_researchharness();
    let site = site_for(&scratch);
    let root = format!("http://{}", site.address());
    let answer = format!("See {root}/found, {root}/read and {root}/invented now.");
    let fetch = json!({"url": format!("{root}/read")});
    let model = ModelServer::reacting(move |request| match request.results().len() {
        _ if !is_sub_agents(request) => Response::answer("[\"Why?\"]"),
        0 => {
            Response::calls([("WebSearch", json!({"query": "tides"})), ("WebFetch", fetch.clone())])
        }
        _ => Response::answer(&answer),
    });
    let arguments = ["research", "Why?", "--tools", "WebSearch,WebFetch,Bash"];
    let mut command = against(&scratch, &model, &arguments);
    let said = Outcome::of(command.args(["--allow-host", site.address()])).ok();
    assert_eq!(
        said,
        format!("See {root}/found, {root}/read and [unverified source removed] now.\n")
    );
    assert_eq!(model.last_request().tool_names(), ["WebSearch", "WebFetch"]);
}

#[tokio::test]
async fn a_task_that_forbids_the_web_has_no_wrapper_of_it() {
    let scratch = with_researchharness();
    let mut options = Options::default();
    options.home = Some(Home::at(&scratch.home).unwrap());
    options.folder = Some(scratch.project.clone());
    options.tools = Some(["WebFetch", "ScholarSearch", "Read"].map(String::from).into());
    let settings = Settings::load(options).unwrap().without_web();
    let catalog = Catalog::load(&settings, &[]).await.unwrap();
    let within_reach = catalog.tools().iter().filter(|tool| tool.is_within_reach());
    assert_eq!(within_reach.map(|it| it.name.as_str()).collect::<Vec<_>>(), ["Read", "read_file"]);
}

#[test]
fn a_program_can_call_a_wrapper_and_not_the_tool_beneath() {
    compile_interpreter();
    let scratch = with_researchharness();
    scratch.harness(&["install", "python", "--offline"]).ok();
    let program = |code: &str| ("run_python", json!({"code": code}));
    let calls = [
        program("print(Bash(command='touch wrapped'), sorted(tools))"),
        program("run_command(command='touch direct')"),
        bash("ls"),
    ];
    let [wrapped, direct, files] = results(&scratch, calls, &[]);
    assert_has(wrapped, "exit_code: 0 ['Bash']");
    assert_has(direct, "run_command");
    assert_eq!(files, "exit_code: 0\nstdout:\nwrapped");
}
