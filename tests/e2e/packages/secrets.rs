//! Storing a package's secret, binding it to another host, and learning that it is missing.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;

use harness_test_support::{ModelServer, Outcome, Response, Scratch, Terminal};
use serde_json::json;

use super::{assert_refused, sh};
use crate::fixtures::{action, assert_has, with_probe};

const KEY: &str = "dummy-key-5f1c";
const STAGING_KEY: &str = "dummy-staging-key-77aa";
const SET: &str = "`harness secret set PROBE_KEY`";

/// Answers `/private` only to a request with a key, and anything else to anyone.
fn api() -> ModelServer {
    ModelServer::reacting(|request| {
        let is_stranger = !request.headers.contains_key("authorization");
        Response::raw(if is_stranger && request.path == "/private" { 401 } else { 200 }, "notes")
    })
}

fn with_secret(host: &str) -> Scratch {
    with_probe(&format!(
        "[capabilities]\nhosts = ['127.0.0.1']\nfiles = 'read'\n\
         secrets.token = {{ env = ['PROBE_KEY'], host = '{host}', header = 'Authorization' }}\n\
         [settings]\nserver = {{ type = 'url', default = 'http://{host}' }}\n\
         mirror = {{ type = 'url', default = 'https://mirror.example' }}"
    ))
}

fn set(scratch: &Scratch, arguments: &str, value: &str) -> Outcome {
    let stdin = File::open(scratch.write("../value", value)).unwrap();
    Outcome::of(scratch.command(&["secret", "set"]).args(arguments.split(' ')).stdin(stdin))
}

/// Fetches `path` with the setting `key` pointed at `server`. Also returns the key that it got.
fn fetch(
    scratch: &Scratch,
    (key, server): (&str, &ModelServer),
    path: &str,
    flags: &[&str],
) -> (Outcome, Option<String>) {
    let url = format!("http://{}", server.address());
    let arguments = action("net.http", &format!("{url}{path}"), "").to_string();
    let setting = format!("probe.{key}={url}");
    let outcome =
        scratch.harness(&[&["call", "probe", &arguments, "--set", &setting], flags].concat());
    (outcome, server.last_request().headers.get("authorization").cloned())
}

#[test]
fn a_missing_one_is_named_and_a_stored_one_is_sent_and_masked() {
    let server = api();
    let scratch = with_secret(server.address());
    let get = |path| fetch(&scratch, ("server", &server), path, &[]);
    assert_has(sh(&scratch, "secret list").ok(), SET);
    assert_has(sh(&scratch, "doctor").stdout, SET);
    assert_has(get("/private").0.says(SET).stdout, SET);
    let (harmless, _) = get("/public");
    assert!(!format!("{harmless:?}").contains("secret"), "{harmless:#?}");

    set(&scratch, "probe.token", &format!("\u{FEFF} {KEY} \r\n")).says("Stored PROBE_KEY").ok();
    let keys = scratch.home.join("keys.toml");
    assert_eq!(keys.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let (outcome, sent) = get("/private");
    assert_eq!((sent.as_deref(), outcome.ok().contains("secret")), (Some(KEY), false));
    let row = json!({
        "name": "PROBE_KEY", "package": "probe", "secret": "token", "host": server.address(), "source": keys,
    });
    assert_eq!(sh(&scratch, "secret list --json").json(), json!([row]));
    scratch.write("leak.txt", KEY);
    let model = ModelServer::scripted([
        Response::call("read_file", json!({"path": "leak.txt"})),
        Response::answer("Done."),
    ]);
    scratch.run(&model, &[]).ok();
    assert_has(&model.last_request().results()[0], "[masked]");

    sh(&scratch, "secret remove PROBE_KEY").ok();
    assert_eq!(get("/private").1, None);
    let mut terminal =
        Terminal::start(&mut scratch.command(&["secret", "set", "PROBE_KEY"]), (200, 24));
    terminal.shows("PROBE_KEY, for").send_secret(KEY).shows("Stored");
    assert_eq!(terminal.end(), Some(0));
    assert!(!terminal.written().contains(KEY));
    assert_eq!(get("/private").1.as_deref(), Some(KEY));
}

#[test]
fn only_the_user_binds_it_to_a_staging_server() {
    let (production, staging) = (api(), api());
    let scratch = with_secret(production.address());
    let get = |path, flags: &[&str]| fetch(&scratch, ("server", &staging), path, flags);
    let host = staging.address();
    let command = format!("`harness secret set PROBE_KEY --host {host}`");
    set(&scratch, "PROBE_KEY", KEY).ok();

    let (outcome, sent) = get("/public", &[]);
    assert_eq!((sent, outcome.says(&command).ok().contains("secret")), (None, false));
    assert_has(get("/private", &[]).0.stdout, &command);
    let setting = format!("probe.server=http://{host}");
    assert_has(scratch.harness(&["doctor", "--set", &setting]).stdout, &command);
    let (unrelated, _) = fetch(&scratch, ("mirror", &staging), "/private", &[]);
    assert!(!format!("{unrelated:?}").contains("secret"), "{unrelated:#?}");

    let binding = format!("PROBE_KEY={host}");
    assert_eq!(get("/private", &["--secret-host", &binding]).1.as_deref(), Some(KEY));
    let misspelt = binding.replace("KEY", "KYE");
    scratch.harness(&["tools", "--secret-host", &misspelt]).says("Did you mean `PROBE_KEY`?").ok();
    scratch.write("harness.toml", format!("secret_hosts = ['{binding}']"));
    let (untrusted, sent) = get("/private", &[]);
    assert_eq!((sent, untrusted.says("secret_hosts").code), (None, Some(0)));
    assert_eq!(get("/private", &["--trust"]).1.as_deref(), Some(KEY));

    set(&scratch, &format!("PROBE_KEY --host http://{host}/api"), STAGING_KEY).ok();
    assert_eq!(get("/private", &[]).1.as_deref(), Some(STAGING_KEY));
    assert_eq!(fetch(&scratch, ("server", &production), "/", &[]).1.as_deref(), Some(KEY));
    assert_has(sh(&scratch, "secret list").ok(), host);
    sh(&scratch, &format!("secret remove probe.token --host {host}")).ok();
    assert_eq!(get("/private", &[]).1, None);
    assert_has(scratch.text("../home/keys.toml"), KEY);
}

#[test]
fn bad_input_stores_nothing_and_logins_are_out_of_reach() {
    let server = api();
    let scratch = with_probe(&format!(
        "[capabilities.secrets.token]\nenv = ['registry:a.example', 'PROBE_KEY']\nhost = '{}'\n\
         header = 'Authorization'\n[settings]\nserver = {{ type = 'url' }}",
        server.address()
    ));
    scratch.write("../home/keys.toml", format!("format = 1\nkeys.'registry:a.example' = '{KEY}'"));
    assert_eq!(fetch(&scratch, ("server", &server), "/", &[]).1, None);
    assert!(!sh(&scratch, "secret list").ok().contains("registry"));
    for (line, words) in [
        ("secret set PROBE_KEY", "the value is empty"),
        ("secret set PROBE_KYE", "Did you mean PROBE_KEY?"),
        ("secret set token", "Did you mean probe.token?"),
        ("secret set PROBE_KEY --host *.example.com", "Name one host"),
        ("secret remove PROBE_KEY", "no value is stored"),
        ("secret remove registry:a.example", "no value is stored"),
        ("tools --secret-host PROBE_KEY", "NAME=HOST[:PORT]"),
    ] {
        assert_refused(&scratch, line, words);
    }
    for line in [format!("secret set PROBE_KEY {KEY}"), format!("secret set PROBE_KEY={KEY}")] {
        assert!(!assert_refused(&scratch, &line, "command line").stderr.contains(KEY));
    }
    set(&scratch, "PROBE_KEY", "two\nlines").exits(2).says("one line");
    set(&scratch, "NOTES_API_KEY", KEY).says("no package here asks for NOTES_API_KEY").ok();
}
