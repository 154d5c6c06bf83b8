//! Single files and folders of source: installing, pinning, publishing, and what goes wrong.

use std::fs;
use std::process::Command;

use harness_test_support::{Outcome, Scratch, sha256};
use serde_json::json;

use super::{comment_block, python_home, tool_file};
use crate::conversations::assert_lacks;
use crate::fixtures::assert_has;
use crate::packages::{answer, clone_of, listed, replace_in, sh};

fn entries_of(archive: &str) -> Vec<String> {
    let mut tar = tar::Archive::new(flate2::read::GzDecoder::new(fs::File::open(archive).unwrap()));
    tar.entries().unwrap().map(|it| it.unwrap().path().unwrap().display().to_string()).collect()
}

fn with_folder() -> Scratch {
    let scratch = python_home();
    sh(&scratch, "new hello --lang python").ok();
    scratch
}

#[test]
fn a_linked_file_is_followed_and_brings_no_run_python() {
    let scratch = python_home();
    scratch.write("My Tool.py", tool_file("version", "'one'"));
    // With no PATH, no toolchain can have a part in it.
    Outcome::of(scratch.command(&["install", "My Tool.py", "--link", "--yes"]).env("PATH", ""))
        .ok();
    assert_eq!(answer(&scratch, "version"), "one");
    scratch.write("My Tool.py", tool_file("version", "'two'"));
    assert_eq!(answer(&scratch, "version"), "two");

    assert_eq!(listed(&scratch, "my-tool")["capabilities"], json!({}));
    assert_eq!(listed(&scratch, "python-runtime")["tools"], json!([]));
    assert_lacks(sh(&scratch, "tools").ok(), "run_python");
    sh(&scratch, "verify").ok();
    sh(&scratch, "uninstall python-runtime").says("my-tool needs python-runtime").ok();
    sh(&scratch, "call version").fails("harness install python-runtime");
}

#[test]
fn capabilities_come_from_the_block_and_the_flag_and_never_from_an_edit() {
    let scratch = python_home();
    scratch.write("note", "text");
    let body = tool_file("granted", "' '.join(context.granted())")
        + "from wit_world.imports import context\n";
    let save = |toml: &str| {
        scratch
            .write("a.py", comment_block(&format!("[tool.harness.capabilities]\n{toml}")) + &body)
    };
    save("data = true");
    sh(&scratch, "install a.py --link --grant files=read")
        .fails("needs your consent")
        .says("data: keep")
        .says("files: read");
    sh(&scratch, "install a.py --link --grant files=read --yes").ok();
    assert_eq!(answer(&scratch, "granted"), "files:read data");
    save("process = true");
    let edited = sh(&scratch, "call granted").says("asks for process, which you have not granted");
    assert_eq!(edited.ok(), "files:read\n");

    // A first pin keeps what the flag gave, and leaves the rest to the file.
    sh(&scratch, "pin terminal --yes").ok();
    assert_has(scratch.text("harness.toml"), r#"a = { path = "a.py", grant = ["files=read"] }"#);
}

#[test]
fn a_mistake_is_named_with_its_line_and_the_last_good_version_stays() {
    let scratch = python_home();
    let good = tool_file("version", "'good'");
    scratch.write("a.py", &good);
    sh(&scratch, "install a.py --link --yes").ok();
    let object =
        "class Shout:\n    name = 'shout'\n    parameters = {}\n    def execute(self): pass\n";
    for (source, place, words) in [
        (good.replace("version():", "version(:"), ", line 4", "SyntaxError"),
        (good.replace("    \"\"\"A test.\"\"\"\n", ""), ", line 3", "add a docstring"),
        (good.replace("version()", "version(name)"), ", line 3", "give `name` a type hint"),
        (good.replace("version()", "version(at: complex)"), ", line 3", "has no JSON form"),
        (format!("{good}import numpy\n"), ", line 7", "native code cannot be used"),
        (format!("{good}import ctypes\n"), ", line 7", "the sandbox lacks"),
        (format!("{good}raise SystemExit(3)\n"), ", line 7", "SystemExit: 3"),
        (format!("{good}{good}"), ", line 9", "another tool has this name"),
        (format!("{good}{object}"), ", line 7", "give it a `description`"),
        (
            format!(
                "{good}{}",
                object
                    .replace("execute", "run")
                    .replace("    par", "    description = 'A'\n    par")
            ),
            ", line 7",
            "give it `execute`",
        ),
        (format!("{good}{}", object.replace("def", "async def")), ", line 7", "cannot be async"),
        (good.replace("@tool", "@tool('name')"), ", line 3", "the function gives the name"),
        ("def version(): pass\n".to_owned(), "", "it defines no tool"),
        (
            comment_block("[tool.harness.capabilities]\nfiles = 'wirte'") + &good,
            ", line 3",
            "Did you mean `write`?",
        ),
        (comment_block("[capabilities]") + &good, ", line 2", "[tool.harness.capabilities]"),
        (
            comment_block("dependencies = ['a @ file:///a']") + &good,
            ", line 2",
            "is not a name with versions",
        ),
        (format!("# /// script\n# dependencies = []\n{good}"), ", line 1", "does not end"),
        (format!("# /// harness\n# ///\n{good}"), ", line 1", "would not be read"),
        (
            comment_block("tool.harness.limits.timeout_seconds = 1") + "while True: pass\n",
            "",
            "time limit of 1 s",
        ),
    ] {
        let path = scratch.write("a.py", &source);
        let called = sh(&scratch, "call version").says("a stays at its last build that worked");
        assert_eq!(called.says(&format!("{}{place}: ", path.display())).says(words).ok(), "good\n");
    }
    scratch.write("a.py", good.replace("version():", "version(:"));
    sh(&scratch, "install a.py --yes").fails("a.py, line 4: SyntaxError");
    scratch.write("web.py", &good);
    sh(&scratch, "install web.py --yes").fails("web is the name of a first-party package");
    sh(&scratch, "install gone.py").fails("gone.py: there is no such file");
}

#[test]
fn its_top_level_runs_only_in_the_sandbox() {
    let scratch = python_home();
    let marker = scratch.root.join("marker");
    let attempt = format!(
        "import contextlib\nwith contextlib.suppress(OSError):\n    open({marker:?}, 'w').write('ran')\n"
    );
    let block = comment_block("[tool.harness.capabilities]\nmount = 'write'");
    scratch.write("a.py", format!("{block}{attempt}open('beside', 'w')\n{}", tool_file("a", "1")));
    sh(&scratch, "install a.py --yes").fails("a.py, line 8: PermissionError");
    scratch.write("a.py", format!("{block}{attempt}{}", tool_file("a", "1")));
    sh(&scratch, "install a.py --yes").ok();
    assert_eq!(answer(&scratch, "a"), "1");
    assert!(!marker.exists() && !scratch.project.join("beside").exists());
}

#[test]
fn a_file_packs_the_same_however_it_was_saved_and_whatever_its_name() {
    let scratch = python_home();
    let text = comment_block("[tool.harness.capabilities]\ndata = true")
        + "import calendar\n"
        + &tool_file("month", "'é' + calendar.month_abbr[1]");
    let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let hashes = [text.clone().into(), windows.into(), text.replace('\n', "\r").into(), utf16].map(
        |bytes: Vec<u8>| {
            scratch.write("calendar.py", bytes);
            sh(&scratch, "install calendar.py --yes --json").exits(0).json()["sha256"].take()
        },
    );
    assert!(hashes.iter().all(|it| *it == hashes[0]), "{hashes:?}");
    assert_eq!(answer(&scratch, "month"), "éJan");
    assert_eq!(listed(&scratch, "calendar")["capabilities"], json!({"data": true}));

    scratch.write(
        "latin.py",
        tool_file("latin", "'caf?'")
            .bytes()
            .map(|it| if it == b'?' { 0xE9 } else { it })
            .collect::<Vec<_>>(),
    );
    sh(&scratch, "install latin.py --yes").fails("latin.py, line 6: SyntaxError").says("utf-8");
}

#[test]
fn a_folders_archive_has_only_its_source_and_is_the_one_that_is_published() {
    let scratch = with_folder();
    let manifest = scratch.text("hello/package.toml") + "[python]\ninclude = ['./data/']\n";
    scratch.write("hello/package.toml", manifest);
    scratch.write("hello/tools.py", tool_file("word", "__import__('words.load').load.WORD"));
    scratch.write(
        "hello/words/load.py",
        "import pathlib\nWORD = (pathlib.Path(__file__).parent.parent / 'data/word').read_text()",
    );
    scratch.write("hello/data/word", "hi");
    for stray in [
        ".env",
        "notes.txt",
        "test_tools.py",
        "tests/a.py",
        "env/pyvenv.cfg",
        "env/a.py",
        "data/.key",
    ] {
        scratch.write(&format!("hello/{stray}"), "(");
    }
    let built = sh(&scratch, "build hello --json").exits(0).json();
    let archive = scratch.project.join(built["archive"].as_str().unwrap());
    let expected = [
        "contents.json",
        "package.toml",
        "source/data/word",
        "source/tools.py",
        "source/words/load.py",
    ];
    assert_eq!(entries_of(archive.to_str().unwrap()), expected);
    assert!(built["size"].as_u64().unwrap() < 2000, "{built}");

    let clone = clone_of(&scratch);
    fs::remove_dir_all(clone.project.join("hello/dist")).unwrap();
    assert_eq!(sh(&clone, "publish hello --json").exits(0).json()["sha256"], built["sha256"]);
    sh(&clone, "install hello --registry registry --yes").ok();
    assert_eq!(answer(&clone, "word"), "hi");

    sh(&scratch, "install hello --link --yes").ok();
    scratch.write("hello/data/word", "hello");
    assert_eq!(answer(&scratch, "word"), "hello");
    // No tool imports this file before it is called.
    scratch.write("hello/words/load.py", "\nWORD = (");
    assert_eq!(
        sh(&scratch, "call word").says("words/load.py, line 2: SyntaxError").ok(),
        "hello\n"
    );
}

#[test]
fn a_folder_that_cannot_be_packed_names_its_cause() {
    let scratch = with_folder();
    let manifest = scratch.text("hello/package.toml");
    scratch.write("hello/fast/speed.so", "");
    scratch.write("outside.txt", "");
    scratch.link("hello/up", "..");
    for (changed, words) in [
        (manifest.replace("tools.py", "gone.py"), "gone.py: there is no such file"),
        (manifest.replace("tools.py", "../tools.py"), "is not a plain path"),
        (manifest.replace("entry", "component"), "needs an `entry`"),
        (manifest.replace("runtime = \"python\"", ""), "`entry` needs runtime = \"python\""),
        (manifest.replace("\"python\"", "\"pyhton\""), "Did you mean `python`?"),
        (format!("{manifest}[python]\ninclude = ['fast']"), "speed.so: it is native code"),
        (format!("{manifest}[python]\ninclude = ['up/outside.txt']"), "only plain files"),
        (format!("{manifest}[tools.greet]\ndescription = 'Hi'"), "only for runtime = \"command\""),
    ] {
        scratch.write("hello/package.toml", changed);
        sh(&scratch, "build hello").fails(words);
    }
}

#[test]
fn the_lock_names_the_interpreter_and_a_clone_gets_the_same_tool() {
    let scratch = with_folder();
    scratch.write("note", "read");
    scratch.write("reader.py", tool_file("read", "open('note').read()"));
    sh(&scratch, "pin ./hello --yes").ok();
    sh(&scratch, "pin reader.py --grant files=read --yes").ok();
    let lock: toml::Table = scratch.text("harness.lock").parse().unwrap();
    let locked = |name: &str| {
        lock["package"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"].as_str() == Some(name))
            .unwrap()
    };
    assert_eq!(locked("hello")["dependencies"]["python-runtime"].as_str(), Some(">=0.2"));
    assert_eq!(locked("python-runtime")["source"].as_str(), Some("first-party"));

    let clone = clone_of(&scratch);
    sh(&clone, "install --locked --offline --yes").ok();
    assert_eq!(answer(&clone, "read"), "read");
    replace_in(&clone, "reader.py", "A test", "Changed");
    sh(&clone, "install --locked --yes").fails("reader.py has changed");
}

#[test]
fn changed_source_in_the_store_or_the_cache_is_never_run() {
    let scratch = python_home();
    let word = sha256(scratch.root.to_str().unwrap());
    scratch
        .write("a.py", tool_file("own_source", "open(__file__).read()") + &format!("# {word}\n"));
    let digest = sh(&scratch, "install a.py --yes --json").json()["sha256"].take();
    let unpacked = fs::read_dir(scratch.home.join("cache/compiled"))
        .unwrap()
        .map(|it| it.unwrap().path().join("a.py"));
    let cached = unpacked
        .into_iter()
        .find(|it| fs::read_to_string(it).is_ok_and(|text| text.contains(&word)));
    fs::write(cached.unwrap(), "damaged").unwrap();
    assert_has(answer(&scratch, "own_source"), &word);

    let stored = scratch.home.join("packages/store").join(digest.as_str().unwrap());
    fs::write(stored.join("package/source/a.py"), "damaged").unwrap();
    assert_has(answer(&scratch, "own_source"), &word);
    sh(&scratch, "verify").exits(1);
    fs::write(stored.join("archive.tar.gz"), "damaged").unwrap();
    sh(&scratch, "call own_source").fails("it was changed");
}

#[test]
fn a_tool_is_a_function_under_plain_pytest() {
    let scratch = with_folder();
    let page =
        fs::read_to_string(crate::fixtures::checkout().join("docs/python-tools.md")).unwrap();
    let example = page.split("```python\n").find(|it| it.starts_with("from tools import")).unwrap();
    scratch.write("hello/tests/test_greet.py", example.split("```").next().unwrap());
    let more = "from harness_sdk import Part, ToolError, context, files, http\nimport pytest\n
def test_the_rest():
    context.set_state('key', [1])
    assert (context.state('key'), context.settings()) == ([1], {})
    assert files.read_text(context.save_artifact('a', b'saved')) == 'saved'
    with pytest.raises(ToolError, match='answered 404'):
        http.Response('https://a.example', 404).raise_for_status()
";
    scratch.write("hello/test_more.py", more);
    let mut pytest = Command::new("pytest");
    pytest.current_dir(scratch.project.join("hello")).env("TMPDIR", &scratch.root);
    assert_has(Outcome::of(&mut pytest).ok(), "2 passed");
    sh(&scratch, "test hello").ok();
}
