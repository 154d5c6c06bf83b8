//! What a Python tool can do with the standard library and the SDK.

use std::process::Command;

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
        "/again" => Response::raw(307, "").header("location", "/b"),
        "/length" => Response::raw(200, request.headers["content-length"].clone()),
        "/raw" => Response::raw(302, "").header("location", "/é"),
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
            "result = http.post('https://api.example/é x', params={'q': 'a b', 'r': None}, json=[1]).json()",
            "['/%C3%A9%20x?q=a+b', 3]",
        ),
        (
            "result = http.post('https://api.example/again', data={'a': 1}, timeout=5).json()",
            "['/b', 3]",
        ),
        ("result = http.post('https://api.example/length').text", "0"),
        ("result = http.get('https://api.example/raw').json()[0]", "/%C3%A9"),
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

    scratch.write("d/kept", "");
    scratch.link("link", "d/kept");
    for code in ["import os; os.remove('link')", "import shutil; shutil.rmtree('d', True)"] {
        evaluate(&scratch, code, &[]).fails("needs the `mount` capability");
    }
    assert!(scratch.project.join("d/kept").exists());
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

/// Plain files under a mount are the reference for what `files` imitates.
#[test]
fn everyday_file_handling_gives_the_same_with_files_as_with_a_mount() {
    let code = "
import gzip, logging, os, pathlib, shutil, tokenize
from pathlib import Path
Path('archive').mkdir()
result = [Path('archive').is_dir(), os.listdir('archive'), 'archive' in os.listdir()]
for path in sorted(Path().glob('*.csv')): shutil.move(path, 'archive')
os.makedirs('deep/er', exist_ok=True)
shutil.copy('archive/a.csv', 'deep/er/')
with open('lines', 'a+') as file: file.seek(0); file.write('three')
logging.basicConfig(filename='log', format='%(message)s')
logging.error('first'); print('between', file=open('log', 'a'), flush=True); Path('log').read_text(); logging.error('last')
moved = open('draft', 'w'); moved.write('a'); moved.flush(); os.rename('draft', 'final'); moved.write('b'); moved.close()
one, two = open('shared', 'a'), open('shared', 'a')
for turn in 'ab':
    for file in one, two: file.write(turn); file.flush()
def leave_open(): gzip.open('left.gz', 'wt').write('text')
leave_open(); result.append(gzip.open('left.gz').read()); os.remove('left.gz')
result += [os.path.islink('loop'), os.path.islink('lines'), len(list(os.walk('.'))), Path('loop/lines').resolve(), os.path.exists(b'lines'), os.path.exists('a\\udcff')]
Path('empty').touch(); Path('lines').touch()
for attempt in (lambda: os.mkdir('archive'), lambda: open('archive', 'w'), lambda: os.utime('gone')):
    try: attempt()
    except OSError as error: result.append(type(error).__name__)
result += [tokenize.open('lines').read(), os.stat('lines').st_mtime_ns > 0]";
    let [imitated, real] = ["files", "mount"].map(|capability| {
        let scratch = with_evaluator(&format!("tool.harness.capabilities.{capability} = 'write'"));
        ["a.csv", "b.csv", "lines"].into_iter().for_each(|name| _ = scratch.write(name, name));
        scratch.link("loop", ".");
        let said = evaluate(&scratch, code, &[]).ok();
        let files = scratch.snapshot(&scratch.project).into_iter();
        let files = files
            .map(|(path, hash)| (path.strip_prefix(&scratch.project).unwrap().to_owned(), hash));
        (said, files.collect::<Vec<_>>())
    });
    assert_eq!(imitated, real);
    assert_eq!(real.1.len(), 12, "{real:?}");
}

#[test]
fn sqlite_sees_the_rows_that_are_still_in_the_log() {
    let scratch = with_evaluator("tool.harness.capabilities.files = 'read'");
    let fill = "import os, sqlite3
db = sqlite3.connect('a.db')
db.executescript('pragma journal_mode=wal; create table t(a); insert into t values (1); pragma wal_checkpoint(restart)')
db.executemany('insert into t values (?)', [['x' * 500]] * 99); db.commit()
db.execute('pragma cache_size=1'); db.executemany('insert into t values (?)', [['uncommitted' * 500]] * 50)
os._exit(0)";
    Outcome::of(Command::new("python3").args(["-c", fill]).current_dir(&scratch.project)).ok();
    let count = "import sqlite3; result = sqlite3.connect('a.db').execute('select count(*) from t').fetchone()";
    assert_eq!(evaluate(&scratch, count, &[]).ok(), "(100,)\n");
}

#[test]
fn ordinary_hints_and_results_work_and_an_error_says_what_to_do() {
    let scratch = with_evaluator("");
    let source = "from __future__ import annotations
import dataclasses, datetime, typing
from collections.abc import Sequence
from harness_sdk import tool
if typing.TYPE_CHECKING: from elsewhere import Thing
type Mode = typing.Literal['a', 'b']
tools = ['hammer', 'saw']
@dataclasses.dataclass
class Row:
    day: datetime.date
@tool
def rows(mode: Mode, days: Sequence[int]) -> Thing:
    'A test.'
    return [Row(datetime.date(2024, 1, day)) for day in days]
";
    scratch.write("../home/tools/rows.py", source);
    let rows = scratch.call("rows", json!({"mode": "a", "days": [2]}));
    assert_eq!(rows.exits(0).json(), json!([{"day": "2024-01-02"}]));
    for (code, words) in [
        (
            "try: {}['a']\nexcept KeyError as error: raise RuntimeError('b') from error",
            "Caused by KeyError: 'a'",
        ),
        ("import asyncio; asyncio.run(asyncio.sleep(0))", "no sockets"),
        ("import ssl", "The host speaks TLS"),
        ("open('/package/template.txt')", "`include`"),
        (
            "import os, traceback\ntry: os.environ['A']\nexcept KeyError: traceback.print_exc(); raise",
            "stderr: KeyError",
        ),
    ] {
        assert_lacks(evaluate(&scratch, code, &["-v"]).fails(words).stderr, "refused");
    }
}
