//! `harness setup`, and `doctor`'s check of the endpoint.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use harness_test_support::{Dialect, ModelServer, Outcome, Response, Said, Scratch};
use serde_json::json;

use super::{KEY, assert_unseen};
use crate::fixtures::{assert_has, converse, with_workspace};

/// Serves the models `small` and `large` to those who have [`KEY`].
pub(super) fn server() -> ModelServer {
    ModelServer::reacting(|request| match request.body()["model"].as_str() {
        _ if !request.headers.values().any(|value| value.ends_with(KEY)) => {
            Response::error(401, "Bad key")
        }
        None => Response::raw(200, json!({"data": [{"id": "small"}, {"id": "large"}]}).to_string()),
        Some("small" | "large") => Dialect::of(request).stream(&Said::text("OK")),
        Some(_) => Response::error(404, "No such model"),
    })
}

/// With every provider that a test names moved to `server`.
pub(super) fn scratch_for(server: &ModelServer) -> Scratch {
    let scratch = with_workspace();
    let row = |name| {
        format!("[providers.{name}]\nbase_url = '{}'\ndefault_model = 'small'\n", server.base_url())
    };
    scratch.configure(&format!(
        "# Mine\nmodel = 'old' # for now\n{}",
        ["anthropic", "openai", "groq"].map(row).concat()
    ));
    scratch
}

pub(super) fn setup(scratch: &Scratch, answers: &str, variables: &[(&str, &str)]) -> Outcome {
    let input = File::open(scratch.write("../answers", answers)).unwrap();
    Outcome::of(scratch.command(&["setup"]).envs(variables.iter().copied()).stdin(input))
}

pub(super) fn config(scratch: &Scratch) -> String {
    scratch.text("../home/config.toml")
}

#[test]
fn with_no_keyring_a_checked_key_goes_to_a_private_file() {
    let server = server();
    let scratch = scratch_for(&server);
    let outcome = setup(&scratch, &format!("anthropic\r\n{KEY}\r\n\r\n"), &[])
        .exits(0)
        .says("no keyring took it");
    assert_unseen(KEY, &outcome, &scratch);
    assert_eq!(
        fs::metadata(scratch.home.join("keys.toml")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert!(
        config(&scratch).starts_with("# Mine\nmodel = \"anthropic/small\" # for now\n")
            && !config(&scratch).contains(KEY)
    );
    assert_eq!(scratch.harness(&["run", "x"]).ok(), "OK\n");
    scratch
        .harness(&["call", "read_file", r#"{"path": "home/keys.toml"}"#, "--folder", ".."])
        .fails("harness's own state");
}

#[test]
fn what_does_not_work_is_not_saved() {
    let server = server();
    let scratch = scratch_for(&server);
    let before = scratch.snapshot(&scratch.home);
    setup(&scratch, "openai\nwrong\n\n", &[]).fails("401: Bad key");
    setup(&scratch, &format!("openai\n{KEY}\nlarg\n"), &[]).fails("Use one of: large, small.");
    setup(&scratch, "opneai\n", &[]).exits(2).says("one of: anthropic, openai");
    setup(&scratch, "", &[]).exits(2).says("got no answer");
    assert_eq!(scratch.snapshot(&scratch.home), before);
}

#[test]
fn a_chain_is_offered_from_the_keys_that_are_found_and_work() {
    let server = server();
    let scratch = scratch_for(&server);
    setup(
        &scratch,
        "\n\n\ny\n",
        &[("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", "wrong"), ("GROQ_API_KEY", KEY)],
    )
    .says("fall back to openai/small, then groq/small?")
    .says("openai/small is left out")
    .ok();
    assert_has(config(&scratch), "fallback = [\"groq/small\"]");
    assert!(!scratch.home.join("keys.toml").exists());
}

#[test]
fn an_endpoint_that_was_set_by_hand_is_kept_and_gives_way() {
    let (server, scratch) = (server(), with_workspace());
    scratch.configure(
        "# Old\nbase_url = 'https://old.example/v1'\napi_key = 'old-key'\nmax_steps = 7\n",
    );
    setup(&scratch, &format!("vllm\n{}\n{KEY}\n2\n", server.base_url()), &[]).says("2. large").ok();
    scratch.harness(&["run", "x"]).says("vllm/large in").ok();
    assert_has(
        config(&scratch),
        "[providers.custom]\n# Old\nbase_url = 'https://old.example/v1'\napi_key = 'old-key'",
    );

    setup(
        &scratch,
        &format!("custom\n{}\n{KEY}\n\n", server.base_url()),
        &[("HARNESS_MODEL", "large")],
    )
    .says("HARNESS_MODEL is set, and wins")
    .ok();
    scratch.harness(&["run", "x"]).says("small in").ok();
    assert_has(config(&scratch), "# Replaced: api_key = 'old-key'");
}

#[test]
fn however_the_old_settings_were_written_nothing_is_lost_or_sent_to_the_new_server() {
    let server = server();
    let (url, key) = ("base_url = 'https://old.example'", "api_key = 'old-key'");
    for old in [
        format!("# One\nproviders.custom.{url}\nproviders.custom.{key} # Two"),
        format!("# One\nproviders = {{ custom = {{ {url}, {key} }} }} # Two"),
        format!(
            "# One\n{url}\n{key} # Two\n[providers.custom]\nbase_url = 'https://other.example'"
        ),
        format!(
            "[providers.custom] # One\n{url} # Two\ndialect = 'messages'\n[providers.custom.headers]\n{key}"
        ),
    ] {
        let scratch = with_workspace();
        scratch.configure(&format!("fallback = ['large']\n{old}"));
        setup(&scratch, &format!("custom\n{}\n{KEY}\ncustom/small\n", server.base_url()), &[]).ok();
        ["# One", "# Two", url, key].iter().for_each(|kept| assert_has(config(&scratch), kept));
        scratch.harness(&["run", "x"]).ok();
        assert_eq!(server.last_request().path, "/v1/chat/completions");
    }
    assert!(!format!("{:?}", server.requests()).contains("old-key"));
}

#[test]
fn in_a_terminal_a_key_is_not_shown_and_a_wrong_one_is_asked_for_again() {
    let server = server();
    let scratch = scratch_for(&server);
    let round = |key| [("Provider: ", "1"), ("Key: ", key), ("Model [small]: ", "")];
    let services = [("key for r.jina.ai", ""), ("key for google.serper.dev", "serper-secret")];
    let outcome = converse(
        &mut scratch.command(&["setup"]),
        &[&round("wrong-secret")[..], &round(KEY), &services].concat(),
    );
    let outcome = outcome.exits(0).says("Try again");
    assert!(!outcome.stderr.contains("-secret") && !outcome.stderr.contains(KEY), "{outcome:#?}");
    assert_has(scratch.text("../home/keys.toml"), "SERPER_API_KEY = \"serper-secret\"");
}

/// A session bus of the test's own, with GNOME's keyring on it.
struct Keyring {
    address: String,
    programs: [Child; 2],
}

impl Keyring {
    fn start(scratch: &Scratch) -> Self {
        let program = |name: &str, address: &str| {
            let mut command = Command::new(name);
            command.env_clear().envs([("HOME", &scratch.root), ("XDG_RUNTIME_DIR", &scratch.root)]);
            command
                .env("DBUS_SESSION_BUS_ADDRESS", address)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            command
        };
        // With no folder of services, so that the bus starts no keyring of its own.
        let config = scratch.write(
            "../bus.xml",
            format!(
                "<busconfig><listen>unix:path={}/bus</listen><policy context='default'>\
                 <allow own='*'/><allow send_destination='*'/><allow receive_sender='*'/></policy></busconfig>",
                scratch.root.display()
            ),
        );
        let mut bus = program("dbus-daemon", "")
            .arg("--print-address")
            .arg("--config-file")
            .arg(config)
            .spawn()
            .unwrap();
        let address = BufReader::new(bus.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let mut daemon = program("gnome-keyring-daemon", &address)
            .args(["--foreground", "--unlock", "--components=secrets"])
            .spawn()
            .unwrap();
        daemon.stdin.take().unwrap().write_all(b"password").unwrap();
        let keyring = Self { address, programs: [daemon, bus] };
        Outcome::of(program("gdbus", &keyring.address).args([
            "wait",
            "--session",
            "--timeout=120",
            "org.freedesktop.secrets",
        ]))
        .ok();
        keyring
    }
}

impl Drop for Keyring {
    fn drop(&mut self) {
        for program in &mut self.programs {
            let _ = program.kill().and_then(|()| program.wait());
        }
    }
}

#[test]
fn with_a_keyring_the_key_is_in_no_file() {
    let server = server();
    let scratch = scratch_for(&server);
    let keyring = Keyring::start(&scratch);
    let bus = [("DBUS_SESSION_BUS_ADDRESS", keyring.address.as_str())];
    setup(&scratch, &format!("openai\n{KEY}\n\n"), &bus).says("The key is in the keyring.").ok();
    assert!(!scratch.text("../home/keys.toml").contains(KEY));
    assert_eq!(Outcome::of(scratch.command(&["run", "x"]).envs(bus)).ok(), "OK\n");
    scratch
        .harness(&["run", "x"])
        .exits(2)
        .says("in the keyring cannot be read")
        .says("Unlock the keyring");
}

#[test]
fn doctor_asks_each_model_of_the_chain() {
    let server = server();
    let scratch = scratch_for(&server);
    let doctor = |flags: &[&str]| {
        let keys = [("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", "wrong")];
        Outcome::of(scratch.command(&["doctor"]).args(flags).envs(keys))
    };
    assert_has(
        doctor(&["--model", "anthropic"]).ok(),
        &format!("anthropic/small at http://{} answers", server.address()),
    );
    let report =
        doctor(&["--json", "--model", "anthropic/smal", "--fallback", "openai"]).exits(1).json();
    assert_has(report["endpoints"][0]["problem"].to_string(), "Use one of: small, large.");
    assert_has(report["endpoints"][1]["problem"].to_string(), "Check the key in OPENAI_API_KEY");
    assert_has(doctor(&[]).exits(1).stdout, "which is of no provider");
}
