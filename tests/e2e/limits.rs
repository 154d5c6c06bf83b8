//! Input past the limits of size and nesting, each under a cap on memory and CPU time.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use harness_test_support::{ModelServer, Outcome, Response, Scratch};
use serde_json::json;

use crate::conversations::{answering, script_against};
use crate::fixtures::{assert_has, bare_home, with_workspace};

/// Not `-v`, since wasmtime reserves much address space that it never uses.
const CAPS: &str = "ulimit -c 0; ulimit -d 1048576; ulimit -t 30";
const CONFIG: &str = "../home/config.toml";
const SKILL: &str = ".agents/skills/a/SKILL.md";
const RUN: &str = "run Hi";
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

/// What is in the project before a run.
enum Given {
    Nothing,
    /// A sparse file of 8 GiB.
    Huge(&'static str),
    /// The same, with these bytes at its start.
    HugeWith(&'static str, &'static [u8]),
    Saved(&'static str, Vec<u8>),
}

use Given::{Huge, HugeWith, Nothing, Saved};

fn saved(path: &'static str, content: impl Into<Vec<u8>>) -> Given {
    Saved(path, content.into())
}

fn make_huge(path: &Path) {
    File::options().write(true).open(path).unwrap().set_len(8 << 30).unwrap();
}

fn nested(before: &str, after: &str) -> String {
    format!("{before}{}{}{after}\n", "[".repeat(100_000), "]".repeat(100_000))
}

/// It unpacks to `start` and 257 MiB of zeros.
fn bomb(start: &[u8]) -> Vec<u8> {
    let (mut gzip, zeros) = (GzEncoder::new(Vec::new(), Compression::fast()), vec![0; 1 << 20]);
    gzip.write_all(start).unwrap();
    (0..257).for_each(|_| gzip.write_all(&zeros).unwrap());
    gzip.finish().unwrap()
}

/// One pixel, on a square canvas of this size.
fn gif(edge: u16) -> Vec<u8> {
    let rest = b"\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    [&b"GIF89a"[..], &edge.to_le_bytes()[..], &edge.to_le_bytes()[..], &rest[..]].concat()
}

/// Runs the binary with `line`, as a shell reads it. Says how it ended, if not as expected.
fn mismatch(
    (scratch, server): (&Scratch, &ModelServer),
    line: &str,
    status: i32,
    words: &str,
) -> Option<String> {
    let mut command =
        script_against(scratch, server, &["sh"], &format!("{CAPS}; exec \"$0\" {line}"));
    command.env("HARNESS_MAX_RETRIES", "0");
    let Outcome { code, stderr, .. } = Outcome::of(&mut command);
    (code != Some(status) || !stderr.contains(words))
        .then(|| format!("`{line}`: expected {status} and {words:?}, got {code:?}:\n{stderr:.600}"))
}

#[track_caller]
fn assert_none(mismatches: impl IntoIterator<Item = String>) {
    let all: Vec<_> = mismatches.into_iter().collect();
    assert!(all.is_empty(), "{}", all.join("\n"));
}

/// Each case has a command line, its exit status, and words on its stderr.
#[track_caller]
fn check(cases: Vec<(Given, &str, i32, &str)>) {
    let server = answering();
    assert_none(cases.into_iter().filter_map(|(given, line, status, words)| {
        let scratch = bare_home();
        match given {
            Nothing => {}
            Huge(path) => make_huge(&scratch.write(path, "")),
            HugeWith(path, start) => make_huge(&scratch.write(path, start)),
            Saved(path, content) => _ = scratch.write(path, content),
        }
        mismatch((&scratch, &server), line, status, words)
    }));
}

#[test]
fn endless_input_is_refused() {
    let token = saved(CONFIG, "token_command = 'cat /dev/zero'");
    check(vec![
        (Nothing, "run - </dev/zero", 2, "it is larger than 16 MiB"),
        (Nothing, "call read_file - </dev/zero", 2, "it is larger than 16 MiB"),
        (Nothing, "setup </dev/zero", 1, "an answer has more than 64 KiB"),
        (Nothing, "acp </dev/zero", 1, "a message has more than 80 MiB"),
        (Nothing, "embed </dev/zero", 1, "a message has more than 80 MiB"),
        (Nothing, "serve --port 0 --key-file /dev/zero", 2, "it is larger than 64 KiB"),
        (token, RUN, 1, "`token_command` printed more than 64 KiB"),
        (Nothing, "run Hi --role-prompt-file /dev/zero", 2, "is larger than 128 KiB"),
        (Nothing, "run Hi --images /dev/zero", 2, "is not a picture"),
        (Nothing, "batch /dev/zero", 2, "it is larger than 256 MiB"),
        (Nothing, "bench /dev/zero", 2, "it is larger than 256 MiB"),
        (Nothing, "bench mini-swe --task-list /dev/zero", 2, "it is larger than 256 MiB"),
        (Nothing, "bench compare /dev/zero /dev/zero", 1, "it is not a file of at most"),
    ]);
}

#[test]
fn a_huge_file_is_refused_or_only_its_start_is_read() {
    let (prose, too_large) = ("word ".repeat(40_000), "it is not a file of at most");
    let skill = format!("---\nname: a\ndescription: b\n---\n{prose}");
    // Parsed, a list like this takes many times its size.
    let wide = format!("a = [{}]", "1,".repeat(1 << 20));
    check(vec![
        (Huge(CONFIG), RUN, 2, too_large),
        (Huge("harness.toml"), RUN, 2, too_large),
        (saved("harness.toml", wide), RUN, 2, "it is not a file of at most 1 MiB"),
        (Huge("harness.lock"), RUN, 2, too_large),
        (Huge("../home/keys.toml"), RUN, 2, "keys.toml cannot be read"),
        (Huge(".env"), RUN, 0, ".env is not read: it has over 1 MiB"),
        (Huge("AGENTS.md"), RUN, 0, "AGENTS.md is left out, as it is not text"),
        (saved("AGENTS.md", prose.as_str()), RUN, 0, "Only the first 128 KiB of AGENTS.md"),
        (Huge(SKILL), RUN, 0, "SKILL.md is left out, as it is not text"),
        (saved(SKILL, skill), RUN, 0, "Only the first 128 KiB of .agents/skills/a/SKILL.md"),
        (Huge("a.txt"), "run 'See @a.txt'", 0, "the model gets only its name"),
        (saved("a.txt", prose), "run 'See @a.txt'", 0, "Only the first 100000 bytes of @a.txt"),
        (HugeWith("a.png", PNG), "run Hi --images a.png", 2, "is larger than the 25 MiB"),
        (Huge("a.wasm"), "install ./a.wasm --yes", 1, "not a file of at most 256 MiB"),
        (Huge("a.tar.gz"), "install ./a.tar.gz --yes", 1, "not a file of at most 256 MiB"),
        (Huge("a/package.toml"), "install ./a --yes", 1, too_large),
        (Huge("a/index.toml"), "install notes --registry ./a", 1, "at most 16 MiB"),
        (Huge("a/bench.toml"), "bench a --control untouched", 1, "has more than 4 GiB"),
    ]);
}

#[test]
fn a_small_file_that_unpacks_to_much_is_refused() {
    let mut long_name = tar::Header::new_gnu();
    long_name.set_entry_type(tar::EntryType::GNULongName);
    long_name.set_size(1 << 30);
    long_name.set_cksum();
    let (install, too_much) = ("install ./a.tar.gz --yes", "unpacks to more than 256 MiB");
    check(vec![
        (saved("a.tar.gz", bomb(&[])), install, 1, too_much),
        (saved("a.tar.gz", bomb(long_name.as_bytes())), install, 1, too_much),
        (saved("a.gif", gif(u16::MAX)), "run Hi --images a.gif", 2, "more than 64 megapixels"),
        (saved("a.gif", gif(11_264)), "run Hi --images a.gif", 2, "more than 64 megapixels"),
    ]);
}

#[test]
fn deep_nesting_is_refused() {
    let (toml, too_deep) = (|path| saved(path, nested("a = ", "")), "line 1: cannot recurse");
    let task = || saved("a.jsonl", nested(r#"{"task": "a", "answer": "#, "}"));
    check(vec![
        (toml(CONFIG), RUN, 2, too_deep),
        (toml("harness.toml"), RUN, 2, too_deep),
        (saved("harness.toml", "a.".repeat(100_000) + "a = 1"), RUN, 2, too_deep),
        (toml("harness.lock"), RUN, 2, too_deep),
        (toml("a/package.toml"), "install ./a --yes", 1, too_deep),
        (toml("a/index.toml"), "install notes --registry ./a", 1, too_deep),
        (saved("a", nested(r#"{"path": "#, "}")), "call read_file - <a", 2, "recursion limit"),
        (task(), "batch a.jsonl", 2, "line 1: it is not JSON"),
        (task(), "bench a.jsonl", 2, "line 1: it is not JSON"),
    ]);
}

#[test]
fn a_reply_that_is_endless_or_too_deep_is_stopped() {
    let endless = |status, kind| {
        Response::raw(status, "x".repeat(1 << 16)).header("content-type", kind).endlessly()
    };
    let deep_call = |arguments: String| {
        let function = json!({"name": "read_file", "arguments": arguments});
        let delta = json!({"tool_calls": [{"index": 0, "id": "a", "function": function}]});
        Response::deltas([delta], "tool_calls")
    };
    let just_too_deep = format!(r#"{{"path": {}{}}}"#, "[".repeat(70), "]".repeat(70));
    let many_calls = Response::calls((0..1001).map(|at| ("read_file", json!({"path": at}))));
    let cases = [
        (endless(200, "text/event-stream"), 1, "the reply passed 128 MiB"),
        (endless(200, "application/json"), 1, "the reply passed 128 MiB"),
        (endless(500, "application/json"), 1, "answered 500"),
        (Response::events([nested(r#"{"choices": "#, "}")]), 1, "recursion limit"),
        (deep_call(nested(r#"{"path": "#, "}")), 0, "recursion limit"),
        (deep_call(just_too_deep), 0, "nested more than 64 deep"),
        (many_calls, 1, "the reply has more than 1000 calls"),
    ];
    assert_none(cases.into_iter().filter_map(|(reply, status, words)| {
        let server = ModelServer::scripted([reply, Response::answer("Done.")]);
        mismatch((&bare_home(), &server), RUN, status, words)
    }));
}

#[test]
fn a_log_or_a_file_of_results_with_a_huge_or_deep_line_is_named() {
    let (scratch, server) = (bare_home(), answering());
    scratch.run(&server, &[]).ok();
    let sessions = fs::read_dir(scratch.home.join("sessions")).unwrap();
    let log = sessions.map(|it| it.unwrap().path().join("log.jsonl")).find(|it| it.exists());
    let (log, place) = (log.unwrap(), (&scratch, &server));
    let whole = fs::read_to_string(&log).unwrap();

    fs::write(&log, whole.clone() + &nested(r#"{"type":"notice","x":"#, "}")).unwrap();
    let deep = mismatch(place, "run --continue Hi", 1, "recursion limit");
    fs::write(&log, whole).unwrap();
    make_huge(&log);
    let huge = mismatch(place, "run --continue Hi", 1, "it is longer than 256 MiB");
    scratch.write("tasks", "Hi");
    make_huge(&scratch.write("results", ""));
    let results = mismatch(place, "batch tasks --output results", 2, "its line 1 is no result");
    assert_none([deep, huge, results].into_iter().flatten());
}

/// `count` lines of `pattern`, each with its number for the `N`.
fn patterns(pattern: &str, count: usize) -> String {
    (0..count).map(|number| pattern.replace('N', &number.to_string()) + "\n").collect()
}

#[test]
fn an_ignore_file_that_would_take_much_to_compile_is_refused_and_nothing_counts_as_unignored() {
    let server = answering();
    let search = r#"call grep '{"pattern": "needle"}'"#;
    for (text, cause) in [
        (patterns("aN*b*.txt", 55_000), "has more than 4000 patterns with wildcards"),
        (patterns("N", 100_000), "has more than 20000 patterns"),
        (patterns(&format!("N{}", "*a".repeat(400)), 1000), "bytes of patterns with wildcards"),
        ("{".repeat(100_000), "has a pattern of more than 1024 bytes"),
        ("#\n".repeat(1 << 20) + "ignored", "is larger than 1 MiB"),
    ] {
        let scratch = with_workspace();
        scratch.write(".gitignore", text);
        let write = r#"call write_file '{"path": "new", "content": ""}'"#;
        let cases = [(search, 1), (write, 0), (RUN, 0)];
        assert_none(
            cases
                .iter()
                .filter_map(|(line, status)| mismatch((&scratch, &server), line, *status, cause)),
        );
    }

    // The limits hold for the files of nested folders together, and for the user's global one.
    let scratch = with_workspace();
    let search = || scratch.call("grep", json!({"pattern": "needle"})).ok();
    for folder in [".", "inner"] {
        scratch.write(&format!("{folder}/.gitignore"), patterns("N/*", 3000));
        scratch.write(&format!("{folder}/file"), "needle");
    }
    let found = search();
    assert!(found.starts_with("file") && !found.contains("inner/file"), "{found}");
    assert_has(
        found,
        "inner/.gitignore has more than 4000 patterns with wildcards, with the other",
    );
    scratch.write("../.config/git/ignore", patterns("aN*b*.txt", 55_000));
    assert_has(search(), "1 not searched, as ");
}

#[test]
fn settings_and_commands_that_multiply_their_input_are_refused() {
    let hide = |pattern: &str, count| {
        let lines = patterns(pattern, count);
        saved("harness.toml", format!("hide = {:?}", lines.lines().collect::<Vec<_>>()))
    };
    let literal = "k".repeat(44) + "N";
    let repeating = saved(".harness/commands/a.md", "$ARGUMENTS".repeat(13_000));
    check(vec![
        (hide("aN*b*.txt", 55_000), RUN, 2, "`hide` setting has more than 4000 patterns"),
        (hide(&literal, 19_000), RUN, 2, "`hide` setting has more than 4000 patterns"),
        (hide(&literal, 3000), RUN, 2, "`hide` setting has more than 131072 bytes"),
        (repeating, r#"run "/a $(printf %100000d 0 | tr ' ' a)""#, 2, "to more than 16 MiB"),
    ]);
}

/// A component with one function that copies its locals within nested loops. The compiler's work grows
/// with the square of `size`.
fn hard_to_compile(size: usize) -> Vec<u8> {
    let copies: String =
        (0..size).rev().map(|at| format!("local.get {at} local.set {} ", at + 1)).collect();
    let (locals, starts, ends) =
        ("i32 ".repeat(size), "loop ".repeat(size), "local.get 0 br_if 0 end ".repeat(size));
    let function = format!("(func (param i32) (local {locals}) {starts} {copies} {ends})");
    wat::parse_str(format!("(component (core module {function}))")).unwrap()
}

#[test]
fn a_component_that_takes_too_much_memory_or_time_to_compile_is_refused() {
    let install = "install ./a.wasm --yes";
    check(vec![(
        saved("a.wasm", hard_to_compile(10_000)),
        install,
        1,
        "limit of 1024 MiB of memory",
    )]);

    // The compiler's own limit on time is minutes, so this gives it a lower one to inherit.
    let scratch = bare_home();
    scratch.write("a.wasm", hard_to_compile(1500));
    let script = format!("ulimit -S -t 1; exec \"$0\" {install}");
    Outcome::of(&mut script_against(&scratch, &answering(), &["sh"], &script))
        .fails("limit of 1 s of CPU time");
}

#[test]
fn compiling_works_with_sigchld_ignored_and_through_the_dynamic_loader() {
    let seven = r#"(component
        (core module $m (func (export "f") (result i32) i32.const 7))
        (core instance $i (instantiate $m))
        (func (export "seven") (result u32) (canon lift (core func $i "f"))))"#;
    let valid = wat::parse_str(seven).unwrap();
    let invalid = wat::parse_str(seven.replace("i32.const", "i64.const")).unwrap();
    for starter in ["env --ignore-signal=CHLD", "$(ldd $0 | grep -o '/[^ ]*/ld-[^ ]*')"] {
        let (scratch, server) = (bare_home(), answering());
        let install = |component: &[u8]| {
            scratch.write("a.wasm", component);
            let script = format!("by={starter:?} && exec $by \"$0\" install ./a.wasm --yes");
            Outcome::of(&mut script_against(&scratch, &server, &["sh"], &script))
        };
        install(&invalid).fails("not a valid component").says("type mismatch");
        install(&valid).ok();
        assert_has(scratch.call("seven", json!({})).ok(), "7");
    }
}
