//! What a Python tool can do with the standard library and the SDK.

use harness_test_support::{ModelServer, Outcome, Response, TlsProxy};
use serde_json::json;

use super::{evaluate, with_evaluator};
use crate::conversations::{assert_lacks, turn};
use crate::fixtures::assert_has;

#[test]
fn any_module_codec_or_time_zone_can_be_imported_during_a_call() {
    let scratch = with_evaluator("");
    let import_all = "
import importlib, sys
result = []
for name in sorted(sys.stdlib_module_names - {'antigravity', 'this'}):
    try:
        name.startswith('_') or importlib.import_module(name)
    except ImportError:
        result.append(name)
result = ' '.join(result)";
    let missing = "bz2 ctypes curses ensurepip fcntl grp idlelib lzma mmap msvcrt nt pty pwd pydoc_data readline \
        resource ssl syslog termios tkinter tty turtle turtledemo venv winreg winsound";
    for (code, expected) in [
        (import_all, missing),
        (
            "result = 'é日'.encode('gbk').hex(), b'\\x80'.decode('cp1252'), '日'.encode('shift_jis').hex()",
            "('a8a6c8d5', '€', '93fa')",
        ),
        (
            "import datetime, zoneinfo; result = datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo('America/New_York'))",
            "2024-07-01 00:00:00-04:00",
        ),
        ("import zoneinfo; result = 'Asia/Tokyo' in zoneinfo.available_timezones()", "True"),
        (
            "import email.mime.text, mimetypes; result = mimetypes.guess_type('a.png')[0]",
            "image/png",
        ),
    ] {
        assert_eq!(evaluate(&scratch, code, &[]).ok().trim_end(), expected);
    }
    evaluate(&scratch, "import zoneinfo; zoneinfo.ZoneInfo('Mars/Base')", &[])
        .fails("ZoneInfoNotFoundError");
}

#[test]
fn urllib_and_the_sdk_go_through_the_guard_and_get_the_secret() {
    let scratch = with_evaluator(
        "[tool.harness.capabilities]\nhosts = ['api.example', 'cdn.example']\n\
         secrets.key = { env = ['API_KEY'], host = 'api.example', header = 'X-Key' }",
    );
    let server = ModelServer::reacting(|request| match request.path.as_str() {
        "/moved" => Response::raw(302, "").header("location", "https://cdn.example/there"),
        "/away" => Response::raw(302, "").header("location", "https://other.example/"),
        "/gone" => Response::raw(404, b"caf\xE9".to_vec())
            .header("content-type", "text/plain; charset=latin-1"),
        path => Response::raw(200, json!([path, request.bytes.len()]).to_string()),
    });
    let proxy = TlsProxy::to(&server, &["api.example", "cdn.example", "other.example"]);
    let run = |code: &str| {
        let arguments =
            json!({"code": format!("from urllib.request import *\n{code}")}).to_string();
        Outcome::of(
            proxy
                .apply(&mut scratch.command(&["call", "evaluate", &arguments]))
                .env("API_KEY", "dummy-key-91c2"),
        )
    };
    for (code, expected) in [
        ("result = urlopen('https://api.example/a?b=1', timeout=5).read()", r#"b'["/a?b=1",0]'"#),
        (
            "result = urlopen(Request('https://api.example/', iter([b'a' * 9000, b'b']), method='PUT')).read()",
            r#"b'["/",9001]'"#,
        ),
        (
            "result = http.post('https://api.example/é x', params={'q': 'a b'}, json=[1]).json()",
            "['/%C3%A9%20x?q=a+b', 3]",
        ),
        (
            "got = http.get('https://api.example/gone'); result = got.status, got.ok, got.text",
            "(404, False, 'café')",
        ),
        (
            "result = http.get('https://api.example/moved', headers={'Cookie': 'a=b'}).url",
            "https://cdn.example/there",
        ),
    ] {
        assert_eq!(run(code).ok().trim_end(), expected);
    }
    let requests = server.requests();
    let (redirected, direct) = requests.split_last().unwrap();
    assert!(direct.iter().all(|request| request.headers["x-key"] == "dummy-key-91c2"));
    assert!(
        !redirected.headers.contains_key("x-key") && !redirected.headers.contains_key("cookie")
    );

    run("urlopen('https://api.example/gone')").fails("HTTP Error 404");
    run("urlopen('https://api.example/away')").fails("other.example:443 is not among the hosts");
    let refused =
        run("http.get('https://other.example/')").fails("error: Refused: other.example:443");
    assert_lacks(refused.stderr, "Traceback");
    run("http.get('file:///package/evaluate.py')").fails("not an http or https URL");
    assert!(!proxy.tunnels().iter().any(|it| it.contains("other")));
}

#[test]
fn open_works_behind_the_guard_of_files_and_undo_covers_it() {
    let scratch = with_evaluator("[tool.harness.capabilities]\nfiles = 'write'\ndata = true");
    scratch.write("old", "old");
    scratch.write("gone", "");
    scratch.write(".env", "SECRET");
    let before = scratch.snapshot(&scratch.project);
    let code = "
import os, pathlib, shutil
pathlib.Path('d').mkdir()
pathlib.Path('d/a').write_bytes(b'\\xff')
shutil.copy('d/a', 'b')
os.replace('b', 'old')
os.remove('gone')
pathlib.Path('/data/cached').write_text('kept')
open('unclosed', 'w').write('text')";
    turn(&scratch, [("evaluate", json!({"code": code}))], &[]);
    assert_eq!(
        [scratch.bytes("d/a"), scratch.bytes("old"), scratch.bytes("unclosed")],
        [b"\xff".to_vec(), b"\xff".into(), b"text".into()]
    );
    let listing = "import os; result = os.listdir(), open('/data/cached').read()";
    assert_eq!(evaluate(&scratch, listing, &[]).ok(), "(['d', 'old', 'unclosed'], 'kept')\n");
    scratch.harness(&["undo"]).exits(0);
    assert_eq!(scratch.snapshot(&scratch.project), before);

    evaluate(&scratch, "open('.env')", &[]).fails("PermissionError").says("is hidden");
    evaluate(&scratch, "open('../out', 'w').write('x')", &[]).fails("outside the granted folders");
    evaluate(&scratch, "open('new', 'w')", &["--read-only"])
        .fails("may read files but not change them");
    evaluate(&scratch, "open('/package/evaluate.py', 'w')", &[]).fails("PermissionError");
}

#[test]
fn with_a_mount_the_project_is_the_working_folder() {
    let scratch = with_evaluator("[tool.harness.capabilities]\nmount = 'write'");
    scratch.write("in", "text");
    let code = "import os; open('out', 'w').write(open('in').read()); result = os.getcwd()";
    assert_eq!(evaluate(&scratch, code, &[]).ok(), "/workspace\n");
    assert_has(scratch.text("out"), "text");
}
