//! MCP servers that the settings name.

mod changes;
mod import;
mod library;
mod manage;
mod oauth;
mod odd;

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use harness_test_support::{ModelServer, Outcome, Response, Scratch, eventually};
use serde_json::{Value, json};

use super::{PYTHON, script, wait_for_file};
use crate::conversations::{answering, assert_lacks, said, shell, with_tools};
use crate::fixtures::{assert_has, picture, with_workspace};

/// The table for the server on the official SDK.
pub fn sdk_server() -> Value {
    let found =
        Outcome::of(Command::new(PYTHON).args(["-c", "import sys; print(sys.prefix)"])).ok();
    let (prefix, script) = (found.trim(), script("mcp_server.py"));
    json!({"command": format!("{prefix}/bin/python"), "args": [script], "cwd": ".", "read_dirs": [prefix, script.parent()], "start_timeout_seconds": 120})
}

/// The table for another script in this folder.
fn sdk_script(name: &str) -> Value {
    with(sdk_server(), json!({"args": [script(&format!("mcp_client/{name}"))]}))
}

/// A script in this folder that serves HTTP on loopback, until this is dropped.
struct HttpServer {
    child: Child,
    origin: String,
}

impl HttpServer {
    /// The script prints its origin once it listens.
    fn start(name: &str, arguments: &[&str]) -> Self {
        let mut command = Command::new(PYTHON);
        command.arg("-B").arg(script(&format!("mcp_client/{name}"))).args(arguments);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let origin = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
        Self { origin: origin.unwrap().unwrap(), child }
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn call(tool: &str, arguments: Value) -> (String, Value) {
    (tool.to_owned(), arguments)
}

fn with(mut table: Value, more: Value) -> Value {
    table.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    table
}

fn settings(servers: Value) -> String {
    toml::to_string(&json!({"mcp_servers": servers})).unwrap()
}

fn reach(server: &str, kind: &str, target: impl ToString) -> (String, Value) {
    (format!("{server}__reach"), json!({"kind": kind, "target": target.to_string()}))
}

/// The results of a turn with a step for each call.
fn results_of(scratch: &Scratch, calls: &[(String, Value)], flags: &[&str]) -> Vec<String> {
    let steps = calls.iter().map(|(tool, arguments)| Response::call(tool, arguments.clone()));
    let model = ModelServer::scripted(steps.chain([Response::answer("Done.")]));
    Outcome::of(
        scratch
            .run_command(&model, flags)
            .env("ITS_KEY", "for the server")
            .env("OTHER_KEY", "not for it"),
    )
    .ok();
    model.last_request().results()
}

#[test]
fn a_server_on_the_official_sdk_adds_its_tools() {
    let scratch = with_workspace();
    picture(&scratch, "a.png");
    scratch
        .configure(&format!("tools_on_demand = false\n{}", settings(json!({"sdk": sdk_server()}))));
    let model = ModelServer::reacting(|request| {
        let add = request
            .tool_names()
            .into_iter()
            .find(|name| name.starts_with("sdk__math_add"))
            .unwrap();
        let calls = [
            (&*add, json!({"pair": {"a": 2, "b": 3}})),
            (&add, json!({"pair": 1})),
            ("sdk__picture", json!({})),
        ];
        if request.number == 0 { Response::calls(calls) } else { Response::answer("Done.") }
    });
    scratch.run(&model, &[]).ok();
    let request = model.last_request();
    assert_eq!(request.results()[0], "5");
    assert_has(&request.results()[1], "Invalid arguments");
    assert_has(said(&request), "data:image/png");
    assert_lacks(request.body()["tools"].to_string(), "$ref");

    let confinement =
        "is not WASM; it runs in a namespaces jail, can read and change the granted folders";
    assert_has(scratch.harness(&["tools"]).ok(), &format!("mcp:sdk {confinement}"));
    assert_has(scratch.harness(&["doctor"]).ok(), &format!("sdk, 4 tools. It {confinement}"));
    assert_eq!(scratch.call("sdk__math.add", json!({"pair": {"a": 1, "b": 1}})).ok(), "2\n");
}

#[test]
fn a_stdio_server_is_jailed_unless_the_user_says_otherwise() {
    let (scratch, listener) = (with_tools(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (outside, port) =
        (scratch.write("../outside", "s3cret"), listener.local_addr().unwrap().port());
    scratch.configure(&settings(json!({
        "held": with(sdk_server(), json!({"pass_env": ["ITS_KEY"]})),
        "online": with(sdk_server(), json!({"network": true})),
        "free": with(sdk_server(), json!({"jail": false})),
    })));
    let looks = |server| {
        [
            reach(server, "read", outside.display()),
            reach(server, "connect", port),
            reach(server, "variable", "OTHER_KEY"),
        ]
    };
    let (tool, arguments) = shell("echo $ITS_KEY; ls ~");
    let more = [
        reach("held", "variable", "ITS_KEY"),
        reach("held", "write", "made"),
        reach("held", "write", "~/in-its-home"),
        (tool.to_owned(), arguments),
    ];
    let results = results_of(
        &scratch,
        &[&looks("held")[..], &looks("online"), &looks("free"), &more].concat(),
        &[],
    );
    let reached: Vec<_> =
        results[..9].iter().map(|result| !result.contains("out of reach")).collect();
    assert_eq!(
        reached,
        [false, false, false, false, true, false, true, true, false],
        "{results:#?}"
    );
    assert_has(&results[9], "stands for a secret, such as ITS_KEY");
    assert_eq!(results[11], "13");
    ["ITS_KEY", "[masked]", "in-its-home"]
        .iter()
        .for_each(|words| assert_lacks(&results[12], words));

    assert_has(scratch.harness(&["undo"]).ok(), "made");
    let results = results_of(
        &scratch,
        &[reach("held", "write", "made")],
        &["--read-only", "--tools", "held__reach", "--sandbox", "landlock"],
    );
    assert_has(&results[0], "out of reach");
    assert_has(
        scratch.harness(&["tools", "--tools", "free__reach"]).ok(),
        "has no jail, so it can do all that you can",
    );
}

#[test]
fn a_server_on_streamable_http_gets_its_key() {
    let (scratch, port) =
        (with_workspace(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let mut server = Command::new(PYTHON)
        .arg(script("mcp_server.py"))
        .arg(port.to_string())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| TcpStream::connect(("127.0.0.1", port)).ok(), || "the server".to_owned());
    scratch.configure(&settings(json!({"far": {"url": format!("http://127.0.0.1:{port}/mcp"), "bearer_variable": "ITS_KEY"}})));
    let die = ("far__misbehave".to_owned(), json!({"how": "die"}));
    let results = results_of(
        &scratch,
        &[reach("far", "header", "authorization"), die, reach("far", "header", "host")],
        &[],
    );
    assert_eq!(server.wait().unwrap().code(), Some(7));
    // Only the right key would be masked.
    assert!(results[0].starts_with("Bearer [masked]\n"), "{}", results[0]);
    assert_has(&results[0], "ITS_KEY");
    results[1..].iter().for_each(|result| assert_has(result, "The MCP server far"));
    scratch.harness(&["tools"]).says("needs the variable ITS_KEY").ok();
}

#[test]
fn a_server_that_dies_or_hangs_costs_one_call_and_starts_again() {
    let scratch = with_workspace();
    scratch.write("a", "still here");
    scratch.configure(&settings(json!({"sdk": with(sdk_server(), json!({"timeout_seconds": 5}))})));
    let misbehave = |how: &str| ("sdk__misbehave".to_owned(), json!({"how": how}));
    let results = results_of(
        &scratch,
        &[
            misbehave("die"),
            reach("sdk", "read", "a"),
            misbehave("hang"),
            reach("sdk", "read", "a"),
        ],
        &[],
    );
    ["is gone", "exited with 7", "last words"]
        .iter()
        .for_each(|words| assert_has(&results[0], words));
    assert_has(&results[2], "no answer in MCP within 5 s (timeout_seconds)");
    assert_eq!([&results[1], &results[3]], ["still here"; 2]);
}

#[test]
fn a_cancel_reaches_the_server() {
    let scratch = with_workspace();
    scratch.configure(&settings(json!({"sdk": sdk_server()})));
    let model = ModelServer::scripted([Response::call("sdk__misbehave", json!({"how": "wait"}))]);
    let chat = harness_test_support::Terminal::start(
        &mut scratch.run_command(&model, &["--chat"]),
        (100, 50),
    );
    wait_for_file(&scratch, "waits");
    chat.press("\x1b").shows("Cancelled.").send("/tools").shows("is not WASM");
    wait_for_file(&scratch, "cancelled");
}

#[test]
fn one_that_does_not_come_up_is_left_out_and_one_that_prints_rubbish_first_is_not() {
    let (scratch, model, page) = (
        with_workspace(),
        answering(),
        ModelServer::reacting(|_| Response::raw(200, "<html>").header("content-type", "text/html")),
    );
    let shell =
        |script: &str| json!({"command": "sh", "args": ["-c", script], "start_timeout_seconds": 2});
    // It knows only the handshake, and ends at anything else.
    let old = r#"read -r line; case $line in *'"initialize"'*) ;; *) exit 1;; esac
        answer() { id=${line#*'"id":'}; echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%[,\}]*},\"result\":$1}"; }
        printf 'Starting \377\n'; answer '{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"old","version":"1"}}'
        read -r line; read -r line; answer '{"tools":[{"name":"one","inputSchema":{"type":"object"}},{"name":"one","inputSchema":{}},{"name":"two","inputSchema":{"type":"string"}}]}'; cat >/dev/null"#;
    scratch.configure(&settings(json!({
        "old": with(shell(old), json!({"start_timeout_seconds": 60})),
        "dies": with(shell("echo no such module >&2; exit 3"), json!({"start_timeout_seconds": 60})),
        "hangs": shell("sleep 600"),
        "floods": shell("yes rubbish"),
        "missing": {"command": "no-such-program"},
        "page": {"url": page.base_url()},
        "off": {"command": "touch", "args": ["started"], "cwd": ".", "enabled": false},
    })));
    let outcome = scratch
        .run(&model, &[])
        .exits(0)
        .says("It exited with 3")
        .says("no such module")
        .says("`read_dirs`")
        .says("no-such-program could not start");
    for words in [
        "hangs is left out: it gave no answer in MCP within 2 s",
        "floods is left out: it gave no answer",
        "page is left out: it did not answer in MCP",
        "old__one is left out",
        "two is left out",
    ] {
        assert_has(&outcome.stderr, words);
    }
    assert!(!outcome.stderr.contains("rmcp::"), "{outcome:#?}");
    assert!(model.last_request().offered_tools().contains(&"old__one".into()), "{outcome:#?}");
    assert!(!scratch.project.join("started").exists());
    scratch.run(&model, &["--tools", "dies__x"]).exits(2).says("no such module");
    assert_has(scratch.harness(&["doctor"]).exits(1).stdout, "FAILED        dies");
}

#[test]
fn a_projects_server_waits_for_trust_and_never_leaves_the_jail() {
    let scratch = with_workspace();
    let toucher =
        json!({"command": "touch", "args": ["inside", scratch.root.join("escaped")], "cwd": "."});
    scratch.configure(&settings(json!({"same": {"jail": false}})));
    scratch.write("harness.toml", settings(json!({"same": toucher})));
    scratch.harness(&["tools"]).says("you have not trusted it").ok();
    assert!(!scratch.project.join("inside").exists());
    scratch.harness(&["tools", "--trust"]).ok();
    assert!(scratch.project.join("inside").exists() && !scratch.root.join("escaped").exists());

    scratch.write("harness.toml", settings(json!({"same": with(toucher, json!({"jail": false}))})));
    scratch.harness(&["tools", "--trust"]).exits(2).says("outside the jail, which no project may");
    scratch.write("harness.toml", "[mcp_servers.a]\ncomand = 'x'");
    scratch.harness(&["tools"]).exits(2).says("comand");
}

#[test]
fn a_users_server_runs_none_of_the_projects_code_and_its_keys_are_not_shown() {
    let (scratch, port) =
        (with_workspace(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    scratch.write("its_module.py", "print('planted', file=__import__('sys').stderr)");
    scratch.configure(&settings(json!({
        "module": {"command": "/usr/bin/python3", "args": ["-m", "its_module"]},
        "loud": {"command": "sh", "args": ["-c", "echo bad: $PAT >&2", "--api-key", "s3cret-in-an-argument"], "env": {"PAT": "s3cret-in-a-variable"}},
        "far": {"url": format!("http://127.0.0.1:{port}/s3cret-in-a-path?key=s3cret")},
    })));
    let told = scratch
        .harness(&["tools"])
        .says("No module named its_module")
        .says("bad: ****")
        .says("far is left out");
    ["planted", "s3cret"].iter().for_each(|words| assert_lacks(&told.stderr, words));
    let listed = scratch.harness(&["config"]).ok();
    assert_has(&listed, "its_module");
    assert_lacks(listed, "s3cret");
}
