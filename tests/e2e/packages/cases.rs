//! `harness test`.

use std::fs;

use harness_test_support::{ModelServer, Outcome, Scratch, Tiny, sha256};
use serde_json::json;

use super::python::{comment_block, python_home};
use super::{replace_in, sh};
use crate::fixtures::{assert_has, bare_home, checkout};

const CASES: &str = "weather.test.toml";
const MANIFEST: &str = "[tool.harness]
settings.units = { type = 'string', default = 'imperial' }
capabilities.files = 'write'
capabilities.hosts = ['api.example.com', '127.0.0.1']
capabilities.secrets.key = { env = ['WEATHER_KEY'], host = 'api.example.com', header = 'X-Key' }";
const SOURCE: &str = r#"import os
from harness_sdk import Part, ToolError, context, http, tool

@tool
def save_forecast(city: str) -> str:
    """A test."""
    assert city in open("cities.txt").read() and open("map.png", "rb").read() == b"\x89PNG"
    assert context.settings() == {"units": "metric"}
    celsius = http.get("https://api.example.com/forecast", params={"city": city}).json()["celsius"]
    open(f"{city}.txt", "w").write(f"{celsius} °C\n")
    return "Saved."

@tool
def evaluate(code: str):
    """A test."""
    return eval(code)
"#;

fn with_cases(cases: &str) -> Scratch {
    let scratch = python_home();
    scratch.write("weather.py", comment_block(MANIFEST) + SOURCE);
    scratch.write("map.png", b"\x89PNG");
    scratch.write(CASES, cases);
    scratch
}

/// A case that evaluates `code`, with `more` at its end.
fn case(code: &str, more: &str) -> String {
    format!("[[case]]\ntool = 'evaluate'\narguments.code = {code:?}\n{more}\n")
}

#[test]
fn the_manuals_case_passes_and_fails_on_each_difference() {
    let page = fs::read_to_string(checkout().join("docs/testing.md")).unwrap();
    let cases = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let scratch = with_cases(cases);
    let before = scratch.snapshot(&scratch.project);
    assert_eq!(
        sh(&scratch, "test weather.py").says("ok      saves the forecast").ok(),
        "1 passed, 0 failed.\n"
    );
    assert_eq!(scratch.snapshot(&scratch.project), before);

    for (old, new, words) in [
        ("\"Saved.\"", "\"Saved\"", "Expected the result:\n      Saved\n    Got:\n      Saved.\n"),
        ("expect.result", "expect.error", "Expected an error, and got"),
        ("expect.result = \"Saved.\"", "expect.contains = \"Lost\"", "Expected a result with"),
        ("4 °C\\n", "4 °C\\r\\n", "Expected in Oslo.txt:\n      4 °C\\r\n"),
        ("\"error.log\" = false", "\"error.log\" = true", "error.log does not exist"),
        ("\"error.log\" = false", "\"map.png\" = false", "map.png exists, and should not"),
        ("secrets = { key = \"test-key\" }", "", "its header X-Key is missing"),
        ("city=Oslo", "city=Rome", "no [[case.http]] has that URL"),
        ("json =", "method = 'POST'\njson =", "the case expects POST"),
        ("json =", "request_json = [1]\njson =", "its body is not the expected one"),
        (
            "[[case.http]]",
            "[[case.http]]\nurl = 'https://api.example.com/b'\n[[case.http]]",
            "did not request https://api.example.com/b",
        ),
        ("\"metric\"", "\"other\"", "File \"weather.py\", line 15"),
    ] {
        assert_has(cases, old);
        scratch.write(CASES, cases.replace(old, new));
        let failed =
            sh(&scratch, "test weather.py").fails(words).says("(weather.test.toml, line 3)");
        assert_eq!(failed.stdout, "0 passed, 1 failed.\n");
    }
}

#[test]
fn a_case_gets_nothing_of_the_users_and_no_network() {
    let server = ModelServer::scripted([]);
    let fetch = |url: &str| format!("http.get('{url}').text");
    let cases = [
        case("[context.settings(), os.listdir()]", "expect.result = [{ units = 'imperial' }, []]"),
        case(&fetch("https://other.example/"), "expect.error = 'is not among the hosts'"),
        case(&fetch(&server.base_url()), "expect.error = 'is a private address'"),
        case("open('.env').read()", "files.'.env' = 'A=1'\nexpect.error = 'is hidden'"),
        case(
            "' '.join(http.get('https://api.example.com/?a=1&b=2').text for _ in 'abc')",
            "expect.result = 'one two two'\nhttp = [{ url = 'https://api.example.com/?b=2&a=1', body = 'one' }, { url = 'https://api.example.com/?a=1&b=2', body = 'two' }]",
        ),
    ];
    let scratch = with_cases(&cases.concat());
    scratch.configure(&format!(
        "allow_hosts = ['{}']\npackages.weather.units = 'mine'",
        server.address()
    ));
    let tested = Outcome::of(
        scratch.command(&["test", "weather.py", "-v"]).env("WEATHER_KEY", "dummy-real-key"),
    );
    assert_eq!(tested.stderr.matches("lacked the secret key").count(), cases.len());
    assert_eq!(tested.ok(), "5 passed, 0 failed.\n");
    assert!(server.requests().is_empty());
    assert!(!scratch.home.join("sessions").exists());
}

#[test]
fn update_writes_down_what_came_and_keeps_the_rest() {
    let cases = [
        "# Mine.\n".to_owned(),
        case("'new'", "expect.result = 'old' # Stays."),
        case("'same'", "expect.contains = 'sam'"),
        case("{'a': [1, 'é']}", ""),
        case("{'a': None}", ""),
        case("{}['key']", "expect.result = 'old'"),
        case("Part('image/png', b'x')", ""),
        case(
            "[open('t', 'w').write('a\\r\\n'), open('b', 'wb').write(b'\\xff'), os.remove('gone')][0]",
            "files = { gone = '', same = '' }",
        ),
    ];
    let scratch = with_cases(&cases.concat().replace('\n', "\r\n"));
    let statuses = |flags: &str| {
        let reports = sh(&scratch, &format!("test weather.py --json{flags}")).json();
        reports
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["status"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(statuses(""), "failed passed failed failed failed failed failed");
    assert_eq!(statuses(" --update"), "updated passed updated updated updated updated updated");
    assert_eq!(statuses(""), "passed passed passed passed passed passed passed");

    let text = scratch.text(CASES);
    assert!(text.starts_with("# Mine.\r\n"), "{text}");
    assert_has(&text, "expect.result = \"new\" # Stays.\r\n");
    let written: serde_json::Value = toml::from_str(&text.replace("\r\n", "\n")).unwrap();
    let expected = written["case"].as_array().unwrap().iter().map(|case| case["expect"].clone());
    let files = json!({"b": {"sha256": sha256([0xFF])}, "t": "a\r\n", "gone": false});
    assert_eq!(
        json!(expected.skip(1).collect::<Vec<_>>()),
        json!([
            {"contains": "sam"},
            {"result": {"a": [1, "é"]}},
            {"result": "{\"a\":null}"},
            {"error": "KeyError: 'key'"},
            {"result": format!("[image/png, sha256 {}]", sha256("x"))},
            {"result": "3", "files": files},
        ])
    );

    // The error of a request that nothing answers is no behaviour of the tool's.
    let unstubbed = case("http.get('https://api.example.com/')", "");
    scratch.write(CASES, &unstubbed);
    assert_eq!((statuses(" --update"), scratch.text(CASES)), ("failed".to_owned(), unstubbed));
}

#[test]
fn a_mistake_in_the_cases_is_named_with_its_line() {
    let scratch = with_cases("");
    sh(&scratch, "test weather.py").exits(2).says("has no test cases").says(CASES);
    sh(&scratch, "test nowhere").exits(1).says("package.toml: there is no such file");
    for (cases, words) in [
        (case("1", "expcet.result = 1"), "line 4: unknown field `expcet`"),
        (
            case("1", "").replace("'evaluate'", "'evalute'"),
            "line 2: the package has no tool named \"evalute\". Did you mean `evaluate`?",
        ),
        (case("1", "settings.unit = 'a'"), "no setting named \"unit\""),
        (case("1", "settings.units = 1"), "must be a string"),
        (case("1", "secrets.WEATHER_KEY = 'a'"), "no secret named"),
        (case("1", "files.'../a' = ''"), "must be a plain path"),
        (case("1", "files.a.path = 'gone'"), "gone"),
        (case("1", "files.a = 1"), "line 4: expected text"),
        (case("1", "expect = { result = 1, error = 'a' }"), "both a result and an error"),
        (case("1", "http = [{ url = '/a' }]"), "\"/a\" is no URL"),
    ] {
        scratch.write(CASES, cases);
        sh(&scratch, "test weather.py").exits(2).says(CASES).says(words);
    }
    scratch.write(CASES, case("1", "name = 'one'\nexpect.result = 1") + &case("2", "name = 'two'"));
    assert_eq!(sh(&scratch, "test weather.py --case one").ok(), "1 passed, 0 failed.\n");
    sh(&scratch, "test weather.py --case three").exits(2).says("no case has");
}

#[test]
fn the_bytes_that_were_tested_are_published_though_no_two_builds_are_alike() {
    let scratch = bare_home();
    let build = "[build]\ncommand = \"cp ../built/$(ls ../built | head -n 1) c.wasm && rm ../built/$(ls ../built | head -n 1)\"";
    let folder = scratch.package("odd", "1.0.0", build, b"");
    for answer in ["1", "2", "3", "4"] {
        scratch.write(
            &format!("../sources/built/{answer}"),
            Tiny { answer, ..Tiny::default() }.component(),
        );
    }
    scratch.write(
        "../sources/odd-1.0.0/tests/a.toml",
        "[[case]]\ntool = 'version'\nexpect.result = '1'",
    );
    sh(&scratch, &format!("test {folder}")).ok();
    let tested = sha256(scratch.bytes("../sources/odd-1.0.0/dist/odd-1.0.0.tar.gz"));
    let published = sh(&scratch, &format!("publish {folder} --json"))
        .says("No two builds of this package are alike");
    assert_eq!(published.exits(0).json()["sha256"], tested);
    let archive = format!("publish {folder}/dist/odd-1.0.0.tar.gz --registry other --json");
    assert_eq!(sh(&scratch, &archive).exits(0).json()["sha256"], tested);

    replace_in(&scratch, "../sources/odd-1.0.0/package.toml", "1.0.0", "1.1.0");
    sh(&scratch, &format!("publish {folder}")).ok();
    sh(&scratch, "install odd --registry registry --yes").ok();
    assert_eq!(sh(&scratch, "call version").ok(), "4\n");
}

#[test]
fn a_change_outside_the_folder_is_still_published() {
    let scratch = bare_home();
    let folder = scratch.package("even", "1.0.0", "[build]\ncommand = 'cp ../shared c.wasm'", b"");
    let share =
        |answer| scratch.write("../sources/shared", Tiny { answer, ..Tiny::default() }.component());
    share("old");
    sh(&scratch, &format!("build {folder}")).ok();
    share("new");
    sh(&scratch, &format!("publish {folder}")).ok();
    sh(&scratch, "install even --registry registry --yes").ok();
    assert_eq!(sh(&scratch, "call version").ok(), "new\n");
}
