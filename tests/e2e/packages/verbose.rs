//! What `harness call` shows a tool's author.

use harness_test_support::{ModelServer, Outcome, Response};
use serde_json::json;

use super::python::{evaluate, python_home, with_evaluator};
use super::{replace_in, sh};
use crate::conversations::assert_lacks;
use crate::fixtures::{action, and_terminal, assert_has};
use crate::probes::Probe;

#[test]
fn a_failure_has_its_traceback_and_only_verbose_shows_what_was_printed() {
    let scratch = python_home();
    sh(&scratch, "new hello --lang python").ok();
    scratch.write("hello/lookup.py", "def find(key):\n    return {}[key]\n");
    let body = "print('out\\x1b[2J'); print('err', file=__import__('sys').stderr)\n    return __import__('lookup').find(name)";
    replace_in(&scratch, "hello/tools.py", "return f\"Hello, {name}!\"", body);
    sh(&scratch, "install hello --yes").ok();

    let traceback = "error: KeyError: 'Ada'\n  Traceback (most recent call last):\n    File \"tools.py\", line 10, in greet\n      \
        return __import__('lookup').find(name)\n    File \"lookup.py\", line 2, in find\n      return {}[key]\n";
    assert_eq!(scratch.call("greet", json!({"name": "Ada"})).exits(1).stderr, traceback);
    let verbose = sh(&scratch, r#"call greet {"name":"Ada"} --verbose"#).fails(traceback);
    assert_has(&verbose.stderr, "greet, of hello 0.1.0:\n  stdout: out");
    assert_has(&verbose.stderr, "\n  stderr: err\nerror");
    assert_lacks(verbose.stderr, "\x1b");
}

#[test]
fn the_line_that_it_gives_for_each_refusal_allows_the_call() {
    let server = ModelServer::reacting(|_| Response::raw(200, "hi"));
    let url = format!("http://{}/a", server.address());
    for (name, target, used) in [
        ("files.read", "a", "files: read a".to_owned()),
        ("files.create", "b", "files: change b".to_owned()),
        ("process.run", "true", "process: run sh -c true".to_owned()),
        ("tools.call", "glob", "tools: call glob".to_owned()),
        ("net.http", &url, format!("hosts: GET {url}")),
    ] {
        let value = if name == "tools.call" { r#"{"pattern": "*"}"# } else { "" };
        let call = |more: &str| {
            let scratch = and_terminal(Probe::Component.with(more));
            scratch.write("a", "");
            let arguments = action(name, target, value).to_string();
            scratch.harness(&["call", "probe", &arguments, "-v", "--allow-host", server.address()])
        };
        let refused = call("")
            .fails(&format!("refused {used}\n    To allow it, put this under [capabilities]"));
        let line = refused.stderr.lines().find_map(|it| it.strip_prefix("      ")).unwrap();
        call(&format!("[capabilities]\n{line}")).says(&format!("used {used}")).ok();
    }
}

#[test]
fn a_refusal_that_no_line_would_lift_says_what_would() {
    let scratch = Probe::Component.with("[capabilities]\nfiles = 'write'\nhosts = ['a.example']");
    let verbose = |tool: &str, name: &str, target: &str| {
        scratch.harness(&["call", tool, &action(name, target, "").to_string(), "-v"])
    };
    scratch.write(".env", "");
    assert_lacks(
        verbose("probe", "files.read", ".env").fails("read .env\n    .env is hidden").stderr,
        "To allow it",
    );
    verbose("peek", "files.create", "a").fails("this tool is marked read-only");
    verbose("probe", "net.http", "https://b.example/")
        .fails(r#"hosts = ["a.example", "b.example"]"#);
    sh(&scratch, "grants revoke probe files").ok();
    verbose("probe", "files.read", "a").fails("harness grants reset probe");
}

#[test]
fn a_single_file_and_a_command_get_advice_of_their_own() {
    let secret = "[tool.harness.capabilities]\nhosts = ['127.0.0.1']\nsecrets.key = { env = ['MY_KEY'], host = '127.0.0.1', header = 'X-Key' }";
    let scratch = with_evaluator(secret);
    let refused = evaluate(&scratch, "open('a')", &["-v"])
        .fails("[tool.harness.capabilities]")
        .says("# files = \"read\"");
    assert_eq!(
        refused.says("lacked the secret key: set MY_KEY").stderr.matches("refused").count(),
        1
    );

    let server = ModelServer::reacting(|_| Response::raw(200, "hi"));
    let arguments =
        json!({"code": format!("http.get('http://{}/')", server.address())}).to_string();
    let mut call =
        scratch.command(&["call", "evaluate", &arguments, "-v", "--allow-host", server.address()]);
    let sent = Outcome::of(call.env("MY_KEY", "dummy-key-77aa"))
        .says("used secrets: send key to 127.0.0.1");
    assert_lacks(sent.exits(0).stderr, "dummy-key");

    for (more, line) in
        [("", "mount = \"read\""), ("[capabilities]\nmount = 'read'", "mount = \"write\"")]
    {
        let arguments = action("wasi.write", "a", "").to_string();
        Probe::Module.with(more).harness(&["call", "probe", &arguments, "-v"]).fails(line);
    }
}
