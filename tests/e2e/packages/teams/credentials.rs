//! Where a registry's credential comes from, and where it may go.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use harness_test_support::{ModelServer, Outcome, Response, Scratch, TlsProxy};
use serde_json::json;

use super::{assert_not_written, authorization, basic, command, private_server, with_stdin};
use crate::fixtures::bare_home;
use crate::packages::{answer, assert_refused, publish, sh};

const TOKEN: &str = "the-dummy-token==";
const PAIR: &str = "ada:the dummy:pass";

/// Returns a home, a private registry with `notes`, and its URL.
fn private() -> (Scratch, ModelServer, String) {
    let scratch = bare_home();
    publish(&scratch, "notes", "1.0.0", "").ok();
    let server =
        private_server(&scratch.root.join("registry"), &[&format!("Bearer {TOKEN}"), &basic(PAIR)]);
    let url = format!("http://{}", server.address());
    (scratch, server, url)
}

fn search_with(scratch: &Scratch, url: &str, variables: &[(&str, &str)]) -> Outcome {
    let mut search = command(scratch, &format!("search notes --registry {url}"));
    let outcome = Outcome::of(search.envs(variables.iter().copied()));
    assert!(!outcome.stderr.contains("dummy"), "{outcome:#?}");
    outcome
}

fn program(scratch: &Scratch, path: &str, script: &str) -> String {
    let file = scratch.write(path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    format!("{}:{}", file.parent().unwrap().display(), std::env::var("PATH").unwrap())
}

#[test]
fn a_login_is_tried_stored_privately_used_and_removed() {
    let (scratch, _server, url) = private();
    let login = |input: &str| with_stdin(&mut command(&scratch, &format!("login {url}")), input);
    assert_refused(
        &scratch,
        &format!("pin notes --registry {url} --yes"),
        &format!("harness login {url}"),
    );
    login("").exits(2).says("no token was given");
    login("two words").exits(2).says("has a space");
    assert!(!login("a-wrong-dummy").fails("Nothing was stored").stderr.contains("dummy"));
    assert!(!scratch.home.join("keys.toml").exists());

    login(&format!("\u{FEFF} {TOKEN} \r\n")).ok();
    assert_eq!(
        fs::metadata(scratch.home.join("keys.toml")).unwrap().permissions().mode() & 0o077,
        0
    );
    sh(&scratch, &format!("pin notes --registry {url} --yes")).ok();
    assert_eq!(answer(&scratch, "notes"), "1.0.0");
    assert_not_written(&scratch, TOKEN);

    sh(&scratch, &format!("logout {url}/any/path")).ok();
    search_with(&scratch, &url, &[]).fails("with no credential");
    sh(&scratch, &format!("logout {url}")).fails("you are not logged in");
    for (address, words) in [
        ("http://tools.example", "no credential is sent over plain http"),
        ("tools.example", "Start a server's address with https://"),
        ("tools.example:5000/team", "Start it with oci:// or https://"),
        ("git@tools.example:team/tools.git", "Git uses your SSH keys"),
    ] {
        sh(&scratch, &format!("login {address}")).exits(2).says(words);
    }
}

#[test]
fn a_variable_names_its_host_and_a_wrong_or_expired_token_is_named() {
    let (scratch, server, url) = private();
    let host = server.address();
    let search = |name: &str, value: String| search_with(&scratch, &url, &[(name, &value)]);
    search("HARNESS_REGISTRY_AUTH", format!("{host}={TOKEN}\n")).ok();
    search("HARNESS_REGISTRY_AUTH_TOOLS", format!("{url}/={PAIR}")).ok();

    let claims = BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1700000000}"#);
    for (value, words) in [
        (
            format!("{host}=a-wrong-dummy"),
            "401 Unauthorized to the token in HARNESS_REGISTRY_AUTH, which is wrong",
        ),
        (format!("{host}=a-stale-dummy"), "which has expired"),
        (format!("{host}=dummy.{claims}.dummy"), "which expired on 2023-11-14"),
        (TOKEN.to_owned(), "HARNESS_REGISTRY_AUTH is not HOST=TOKEN"),
        (format!("127.0.0.1:1={TOKEN}"), "with no credential"),
        (format!("127.0.0.1={TOKEN}"), "with no credential"),
    ] {
        search("HARNESS_REGISTRY_AUTH", value).fails(words);
    }
}

#[test]
fn netrc_is_read_as_people_save_it_and_its_default_entry_is_not() {
    let (scratch, _server, url) = private();
    let entry = "machine 127.0.0.1\n  login ada\n  password \"the dummy:pass\"\n";
    let commented =
        format!("machine other login a password b\n\n# the team's tools\n#second line\n{entry}");
    for text in [commented.clone(), format!("\u{FEFF}{}", commented.replace('\n', "\r\n"))] {
        scratch.write("../.netrc", text);
        search_with(&scratch, &url, &[]).ok();
    }
    scratch.write("../.netrc", entry.replace("machine 127.0.0.1", "default"));
    search_with(&scratch, &url, &[]).fails("with no credential");
    scratch.write("../.netrc", "the-dummy-password");
    search_with(&scratch, &url, &[]).fails(".netrc is not a valid netrc file");
    let other = scratch.write("../other-netrc", entry);
    search_with(&scratch, &url, &[("NETRC", other.to_str().unwrap())]).ok();
}

#[test]
fn dockers_config_and_its_helpers_are_asked_but_no_helper_in_the_project() {
    let (scratch, server, url) = private();
    let host = server.address();
    let configure =
        |config: serde_json::Value| scratch.write("../.docker/config.json", config.to_string());
    configure(json!({"auths": {&url: {"auth": basic(PAIR).strip_prefix("Basic ")}}}));
    search_with(&scratch, &url, &[]).ok();

    let reply = json!({"Username": "ada", "Secret": "the dummy:pass"});
    let helper = format!("[ \"$1 $(cat)\" = 'get {host}' ] && echo '{reply}'");
    let outside = program(&scratch, "../bin/docker-credential-team", &helper);
    let inside = program(&scratch, ".venv/bin/docker-credential-team", &helper);
    for config in [
        json!({"credsStore": "team"}),
        json!({"credsStore": "other", "credHelpers": {host: "team"}}),
    ] {
        configure(config);
        search_with(&scratch, &url, &[("PATH", &outside)]).ok();
        search_with(&scratch, &url, &[("PATH", &inside)])
            .fails("docker-credential-team cannot be started");
    }
    let public = private_server(&scratch.root.join("registry"), &[""]);
    search_with(&scratch, &format!("http://{}", public.address()), &[]).ok();
}

#[test]
fn a_credential_follows_no_redirect_and_no_project_chooses_where_it_goes() {
    let (scratch, server, url) = private();
    let variable = format!("{}={TOKEN}", server.address());
    let stranger = ModelServer::reacting(move |request| {
        Response::raw(302, "").header("location", &format!("{url}{}", request.path))
    });
    let strangers_url = format!("http://{}", stranger.address());
    scratch.write("harness.toml", format!("registries = ['{strangers_url}']"));
    scratch.write(".env", format!("HARNESS_REGISTRY_AUTH_2={}={TOKEN}", stranger.address()));
    let install = |variable: &str| {
        Outcome::of(
            command(&scratch, "install notes --trust --yes").env("HARNESS_REGISTRY_AUTH", variable),
        )
    };
    install(&variable).fails("no credential follows a redirect");
    assert_eq!(authorization(&stranger.last_request()), "");

    install(&format!("{}={TOKEN}", stranger.address())).fails("no credential follows a redirect");
    assert_eq!(authorization(&stranger.last_request()), format!("Bearer {TOKEN}"));
    assert_eq!(server.requests().iter().map(authorization).collect::<Vec<_>>(), ["", ""]);
}

#[test]
fn a_private_ca_is_named_and_plain_http_gets_no_credential() {
    let (scratch, server, _) = private();
    let proxy = TlsProxy::to(&server, &["tools.example"]);
    let search = |url: &str| {
        let mut search = command(&scratch, &format!("search notes --registry {url}"));
        search.env("HARNESS_REGISTRY_AUTH", format!("tools.example={TOKEN}"));
        search.env("HTTP_PROXY", format!("http://{}", server.address()));
        proxy.apply(&mut search);
        search
    };
    Outcome::of(&mut search("https://tools.example")).ok();
    for url in ["https://tools.example", "oci://tools.example/team"] {
        Outcome::of(search(url).env_remove("SSL_CERT_FILE"))
            .fails("certificate")
            .says("SSL_CERT_FILE");
    }
    Outcome::of(&mut search("http://tools.example")).fails("no credential is sent over plain http");
    assert_eq!(authorization(&server.last_request()), "");
}
