//! Tools that call tools: the `tools` capability, and the committed archive of the `python` package.

use std::fs::File;
use std::process::Command;

use flate2::read::GzDecoder;
use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::{Value, json};

use crate::conversations::{assert_lacks, with_tools};
use crate::fixtures::{action, assert_has, checkout, empty_home, install, with_probe};
use crate::probes::compile_interpreter;

pub fn with_python() -> Scratch {
    compile_interpreter();
    let scratch = with_tools();
    scratch.harness(&["install", "python", "--yes", "--offline"]).ok();
    scratch
}

/// One turn with a step for each program. Returns what the model got for each.
fn run<const N: usize>(
    scratch: &Scratch,
    programs: [&str; N],
    flags: &[&str],
) -> ([String; N], Outcome) {
    let steps = programs.map(|code| Response::call("run_python", json!({"code": code})));
    let server = ModelServer::scripted(steps.into_iter().chain([Response::answer("Done.")]));
    let outcome = scratch.run(&server, &[flags, &["--json"]].concat()).exits(0);
    (server.requests()[N].results().try_into().unwrap(), outcome)
}

#[test]
fn python_is_not_a_default_and_has_the_library_for_data_work() {
    assert_lacks(empty_home().harness(&["tools"]).ok(), "run_python");
    let cases = [
        ("import json, re; json.dumps(re.findall(r'\\d+', 'a1 b22'))", r#"["1", "22"]"#),
        ("import csv, io; list(csv.reader(io.StringIO('a,\"b,c\"')))", "[['a', 'b,c']]"),
        ("import datetime as d; d.datetime.strptime('29 Feb 2024', '%d %b %Y').weekday()", "3"),
        ("from decimal import Decimal as D; print(D('0.1') + D('0.2'))", "0.3"),
        ("import statistics; statistics.median([1, 5, 2])", "2"),
        ("import sqlite3; sqlite3.connect(':memory:').execute('select 6 * 7').fetchone()", "(42,)"),
        (
            "'é日'.encode('utf-16').decode('utf-16').encode('gbk').hex(), b'\\x80'.decode('cp1252')",
            "('a8a6c8d5', '€')",
        ),
        (
            "import gzip, hashlib; hashlib.sha256(gzip.decompress(gzip.compress(b''))).hexdigest()[:8]",
            "e3b0c442",
        ),
        ("import xml.etree.ElementTree as E; E.fromstring('<a b=\"1\"/>').get('b')", "1"),
        ("x = 1", "The program ended, and printed nothing."),
    ];
    let scratch = with_python();
    assert_eq!(run(&scratch, cases.map(|it| it.0), &[]).0, cases.map(|it| it.1));
    let ([first, second], _) = run(&scratch, ["import random; random.random()"; 2], &[]);
    assert_ne!(first, second);
}

#[test]
fn a_program_calls_tools_as_the_model_would() {
    let scratch = with_python();
    (0..100).for_each(|n| _ = scratch.write(&format!("data/{n}.txt"), format!("value {n}\n")));
    let programs = [
        "sum('value 9' in read_file(f'data/{n}.txt') for n in range(100))",
        "write_file('a.txt', 'one'); print('two', file=open('b.txt', 'w')); run_command('echo 3 >c.txt')\nopen('c.txt').read()",
    ];
    let ([counted, written], outcome) = run(&scratch, programs, &[]);
    assert_eq!([counted, written], ["11", "3"]);
    assert_eq!(["a.txt", "b.txt"].map(|it| scratch.text(it)), ["one", "two\n"]);
    let calls = outcome.events_of("call_started");
    assert_eq!(calls.iter().filter(|it| it["parent"] == calls[0]["id"]).count(), 100);

    scratch.harness(&["undo"]).exits(0);
    assert!(["a.txt", "b.txt", "c.txt"].iter().all(|it| !scratch.project.join(it).exists()));
    scratch.harness(&["sessions", "replay"]).exits(0);
}

#[test]
fn files_work_as_in_any_python() {
    let scratch = with_python();
    scratch.write("d/old.txt", "\u{FEFF}a\r\n");
    scratch.write("d/.env", "");
    let make = "import sqlite3; sqlite3.connect('x.db').executescript('pragma journal_mode=wal; create table t as select 7')";
    Outcome::of(Command::new("python3").args(["-c", make]).current_dir(&scratch.project)).ok();
    let cases = [
        (
            "open('d/old.txt', 'w').write('b\\n'); print('c', file=open('d/old.txt', 'a')); open('d/old.txt', 'rb').read()",
            r"b'b\nc\n'",
        ),
        (
            "import os, json; os.makedirs('d/e'); json.dump([1], open('d/e/j', 'w')); '[1]' in read_file('d/e/j')",
            "True",
        ),
        ("import os; list(os.walk('d'))", "[('d', ['e'], ['old.txt']), ('d/e', [], ['j'])]"),
        (
            "import glob, pathlib; glob.glob('d/*.txt'), [str(it) for it in pathlib.Path().rglob('j') if it.is_file()]",
            "(['d/old.txt'], ['d/e/j'])",
        ),
        (
            "import os, pathlib; os.path.relpath('d/e'), pathlib.Path('d/e/j').resolve().read_text()",
            "('d/e', '[1]')",
        ),
        (
            "try:\n with open('../out', 'w') as f: f.write('x')\nexcept OSError: print('refused')",
            "refused",
        ),
        ("import sqlite3; sqlite3.connect('x.db').execute('select * from t').fetchall()", "[(7,)]"),
        (
            "import sqlite3; len(sqlite3.connect(':memory:').execute('with n(i) as (select 1 union all select i + 1 from n limit 200000) select i from n order by random()').fetchall())",
            "200000",
        ),
        ("import functools\n@functools.cache\ndef f(n): return n and f(n - 1)\nf(900)", "0"),
    ];
    assert_eq!(run(&scratch, cases.map(|it| it.0), &[]).0, cases.map(|it| it.1));
    let ([failed], _) =
        run(&scratch, ["a = open('bin', 'wb'); a.write(b'\\xff'); open('d/old.txt').close()"], &[]);
    assert_has(failed, "only UTF-8 text: 'bin'");
}

#[test]
fn a_program_has_no_more_than_was_granted() {
    let scratch = with_python();
    scratch.write("../outside", "SECRET");
    scratch.write(".env", "SECRET");
    let programs = [
        "read_file('../outside')",
        "open('../outside').read()",
        "open('.env').read()",
        "import _io; _io.FileIO('/etc/passwd').read()",
        "import _socket; _socket.socket()",
        "write_file('new', '')",
        "run_python('1')",
    ];
    let (results, _) = run(&scratch, programs, &["--tools", "run_python,read_file"]);
    for result in results {
        assert_has(&result, "Traceback");
        assert_lacks(result, "SECRET");
    }
    let ([read, written], _) =
        run(&scratch, ["6 * 7", "open('new', 'w').close()"], &["--read-only"]);
    assert_eq!(read, "42");
    assert_has(written, "read-only");
    assert!(!scratch.project.join("new").exists());
}

#[test]
fn facts_last_as_long_as_the_conversation() {
    let scratch = with_python();
    let programs =
        ["facts['n'] = [1, {'a': None}]; facts['f'] = len; other = 1; 1 / 0", "facts", "other"];
    let ([failed, kept, other], _) = run(&scratch, programs, &[]);
    assert_has(failed, "facts['f'] was not saved");
    assert_eq!(kept, "{'n': [1, {'a': None}]}");
    assert_has(other, "NameError");
    let server = ModelServer::scripted([
        Response::call("run_python", json!({"code": "facts"})),
        Response::answer("Done."),
    ]);
    scratch.run(&server, &["--continue"]).ok();
    assert_eq!(server.requests()[1].results().pop().unwrap(), kept);
    assert_eq!(run(&scratch, ["facts"], &[]).0, ["{}"]);
}

#[test]
fn a_mistake_is_a_short_traceback_and_a_runaway_is_stopped() {
    let scratch = with_python();
    // The same source, with less time than its own manifest's minute.
    let archive = File::open(checkout().join("registry/python/python-0.2.0.tar.gz")).unwrap();
    tar::Archive::new(GzDecoder::new(archive)).unpack(scratch.root.join("quick")).unwrap();
    let manifest = scratch.text("../quick/package.toml").replace("seconds = 60", "seconds = 5");
    scratch.write("../quick/source/package.toml", manifest);
    install(&scratch, "../quick/source").ok();
    let programs = [
        "print(1\n",
        "import json\ndef load():\n    return json.loads('{')\nprint('before')\nload()",
        "def f(): f()\nf()",
        "import numpy",
        "while True: pass",
        "hog = []\nwhile True: hog.append(bytearray(1 << 26))",
        "6 * 7",
    ];
    let ([syntax, raised, deep, missing, endless, hog, after], _) = run(&scratch, programs, &[]);
    assert_has(syntax, "SyntaxError");
    assert_has(
        &raised,
        "before\nTraceback (most recent call last):\n  line 5, in <module>\n    load()\n  line 3, in load\n",
    );
    assert_eq!(raised.lines().count(), 7, "{raised}");
    assert!(deep.contains("RecursionError") && deep.lines().count() < 20, "{deep}");
    assert_has(missing, "no pip");
    assert_has(endless, "5 s");
    assert_has(hog.to_lowercase(), "memory");
    assert_eq!(after, "42");
}

#[test]
fn a_package_calls_only_the_tools_that_it_was_granted() {
    let scratch = with_probe("[capabilities]\ntools = ['read_file', 'write_file', 'spawn_agent']");
    scratch.write("a", "text");
    let through = |own: &str, tool: &str, arguments: Value| {
        scratch.call(own, action("tools.call", tool, &arguments.to_string()))
    };
    through("probe", "read_file", json!({"path": "a"})).ok();
    through("peek", "read_file", json!({"path": "a"})).ok();
    through("probe", "read_file", json!({"name": "a"})).fails("path");
    let new = json!({"path": "b", "content": ""});
    for (own, tool) in
        [("peek", "write_file"), ("probe", "glob"), ("probe", "spawn_agent"), ("probe", "probe")]
    {
        through(own, tool, new.clone()).fails("is not among the tools");
    }
    assert!(!scratch.project.join("b").exists());
    through("probe", "write_file", new).ok();
    assert!(scratch.project.join("b").exists());

    let component = scratch.bytes("../sources/probe-0.1.0/c.wasm");
    install(&scratch, &scratch.package("probe", "0.2.0", "", &component)).ok();
    through("probe", "read_file", json!({"path": "a"})).fails("was not granted");
}
