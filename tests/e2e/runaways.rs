//! A guest that uses up what it can is stopped, the limit is named, and the next call works.

use std::fs;

use harness_test_support::{ModelServer, Response, Scratch, Tiny};
use serde_json::{Value, json};

use crate::fixtures::{BINARY, action, assert_has, install, versioned, with_probe};
use crate::probes::Probe;

/// Makes each call in one run, with a harmless one after each.
fn assert_stopped(scratch: &Scratch, cases: &[(&str, Value, &str)]) {
    let calls = cases.iter().flat_map(|(tool, arguments, _)| {
        [(*tool, arguments.clone()), ("probe", action("session.count", "", ""))]
    });
    let server = ModelServer::scripted([Response::calls(calls), Response::answer("Still here.")]);
    assert_eq!(scratch.run(&server, &[]).ok(), "Still here.\n");
    let results = server.last_request().results();
    assert_eq!(results.len(), cases.len() * 2);
    for ((_, _, words), pair) in cases.iter().zip(results.chunks(2)) {
        assert_has(&pair[0], words);
        assert_eq!(pair[1], "1", "each call has a fresh instance");
    }
}

fn runaway<'a>(name: &str, words: &'a str) -> (&'a str, Value, &'a str) {
    ("probe", action(&format!("runaway.{name}"), "", ""), words)
}

#[test]
fn computing_sleeping_and_a_long_host_call_meet_the_time_limit() {
    let scratch = with_probe("[capabilities]\nfiles = 'read'\n[limits]\ntimeout_seconds = 2");
    fs::File::create(scratch.project.join("sparse")).unwrap().set_len(1 << 40).unwrap();
    let limit = "time limit of 2 s (timeout_seconds)";
    assert_stopped(
        &scratch,
        &[
            runaway("loop", limit),
            runaway("sleep", limit),
            ("probe", action("files.hash", "sparse", ""), limit),
        ],
    );
}

#[test]
fn each_other_runaway_meets_its_limit() {
    let cases = [
        runaway("recurse", "stack limit"),
        runaway("memory", "memory limit of 1100 MiB (memory_mib)"),
        runaway("handles", "handle limit of 512 open handles"),
        runaway("walks", "handle limit of 4 open walks"),
        runaway("stdout", "output limit of 1 MiB on stdout"),
        runaway("gigabyte", "output limit of 64 MiB"),
        runaway("state", "state would pass its limit of 4 MiB"),
        runaway("log", "limit of 16 MiB of writes to its state"),
        runaway("artifacts", "limit of 256 MiB of artifacts"),
        runaway("panic", "The tool crashed"),
        runaway("exit", "it exited with status 1"),
    ];
    assert_stopped(
        &with_probe("[capabilities]\nfiles = 'read'\n[limits]\nmemory_mib = 1100"),
        &cases,
    );
}

/// Each has a home of its own, so that only an endless wait meets the short time limit.
fn assert_has_limits(probe: Probe, others: &[(&str, Value, &str)]) {
    let slow = ["loop", "sleep"].map(|name| runaway(name, "time limit of 2 s"));
    assert_stopped(&probe.with("[limits]\ntimeout_seconds = 2"), &slow);
    assert_stopped(
        &probe.with("[capabilities]\nmount = 'read'\n[limits]\nmemory_mib = 100"),
        others,
    );
}

#[test]
fn python_has_the_same_limits() {
    let others = [
        runaway("memory", "memory limit of 100 MiB"),
        runaway("recurse", "limit"),
        runaway("handles", "handle limit of 512"),
        runaway("stdout", "output limit of 1 MiB"),
    ];
    assert_has_limits(Probe::Python, &others);
}

#[test]
fn a_core_module_has_the_same_limits() {
    let others = [
        runaway("memory", "memory limit of 100 MiB"),
        runaway("handles", "handle limit of 512"),
        runaway("stdout", "output limit of 64 MiB"),
        runaway("stderr", "output limit of 1 MiB"),
    ];
    assert_has_limits(Probe::Module, &others);
}

#[test]
fn limits_hold_over_all_of_a_components_memories_and_tables() {
    let scratch = with_probe("");
    // Each of the two stays under the limit by itself.
    let tiny = |tool, fields, code| Tiny { tool, fields, code, ..Tiny::default() }.component();
    let memories = tiny(
        "memories",
        "(memory $b 1)",
        "(drop (memory.grow (i32.const 3000))) (drop (memory.grow $b (i32.const 3000)))",
    );
    let grow = |table| format!("(drop (table.grow {table} (ref.null func) (i32.const 600000)))");
    let code = grow("$a") + &grow("$b");
    install(&scratch, &scratch.package("memories", "1.0.0", "", &memories)).ok();
    install(
        &scratch,
        &scratch.package(
            "tables",
            "1.0.0",
            "",
            &tiny("tables", "(table $a 1 funcref) (table $b 1 funcref)", &code),
        ),
    )
    .ok();
    assert_stopped(
        &scratch,
        &[("memories", json!({}), "memory limit of 256 MiB"), ("tables", json!({}), "table limit")],
    );

    let many = "(memory 1)".repeat(20);
    install(&scratch, &scratch.package("many", "1.0.0", "", &tiny("many", &many, "")))
        .fails("instance limit");
}

#[test]
fn a_schema_can_neither_crash_the_host_nor_make_it_fetch() {
    let (scratch, server) = (with_probe(""), ModelServer::scripted([]));
    let with_schema = |schema: &str| {
        scratch.package("odd", "1.0.0", "", &Tiny { schema, ..Tiny::default() }.component())
    };
    let local = scratch.write("schema.json", "{}");
    for target in [server.base_url(), format!("file://{}", local.display())] {
        install(&scratch, &with_schema(&json!({"$ref": target}).to_string()))
            .fails("not a JSON Schema");
    }
    assert_eq!(server.requests().len(), 0);

    for endless in [
        r##"{"$ref": "#"}"##,
        r##"{"allOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"anyOf": [{"$ref": "#"}]}}}"##,
    ] {
        install(&scratch, &with_schema(endless)).ok();
        assert_stopped(&scratch, &[("version", json!({}), "ok")]);
    }
}

#[test]
fn a_damaged_compile_cache_is_compiled_again() {
    let scratch = Scratch::new(BINARY);
    let cached = |version| {
        let before = fs::read_dir(scratch.home.join("cache/compiled"))
            .map_or(Vec::new(), |files| files.map(|file| file.unwrap().path()).collect());
        install(&scratch, &versioned(&scratch, "notes", version, "")).ok();
        scratch
            .snapshot(&scratch.home.join("cache/compiled"))
            .into_keys()
            .find(|path| !before.contains(path))
            .unwrap()
    };
    let (other, path) = (fs::read(cached("1.0.0")).unwrap(), cached("2.0.0"));
    let whole = fs::read(&path).unwrap();
    let mut half_written = whole.clone();
    half_written[4096..4200].fill(0);

    for damaged in [Vec::new(), whole[..whole.len() / 2].to_vec(), half_written, other] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(
            scratch.call("version", json!({})).says("Compiling notes 2.0.0").ok(),
            "2.0.0\n"
        );
        assert_eq!(scratch.call("version", json!({})).exits(0).stderr, "");
    }
}
