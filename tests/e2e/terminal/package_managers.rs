//! The user's package manager settings and caches reach commands, and their credentials do not.

use harness_test_support::{ModelServer, Outcome, Response};
use serde_json::json;

use super::{Jailed, LANDLOCK, NAMESPACES, SECRET, failed, in_both, passed};
use crate::fixtures::assert_has;

/// Prints every variable and every file of settings that a command has.
const DUMP: &str = "env; grep -Rs '' ~ $CARGO_HOME/c* ../.npmrc ../.netrc ../.config ../.m2; true";

#[test]
fn settings_carry_over_and_credentials_do_not() {
    in_both(|jail| {
        let url = |name| format!("https://me:{SECRET}@{name}.test/");
        for (path, text) in [
            (".config/pip/pip.conf", format!("\u{feff}[global]\r\nindex-url = {}\r\n", url("pip"))),
            (".config/uv/uv.toml", format!("[[index]]\nurl = '{}'", url("uv"))),
            (".npmrc", format!("# {SECRET}\nregistry={}\n_auth={SECRET}\neditor=vi", url("npm"))),
            (".yarnrc.yml", format!("npmRegistryServer: {}\nnpmAuthToken: {SECRET}", url("yarn"))),
            (".cargo/config.toml", format!("[registries.a]\nindex = '{}'", url("cargo"))),
            (".cargo/credentials.toml", format!("registry.token = '{SECRET}'")),
            (".config/go/env", format!("GOPROXY={}", url("go"))),
            (".netrc", format!("machine a.test password {SECRET}")),
            (
                ".m2/settings.xml",
                format!(
                    "<settings><servers><server><id>a</id><password>{SECRET}</password></server></servers>\
                     <mirrors><mirror><url>{}</url></mirror></mirrors></settings>",
                    url("maven")
                ),
            ),
        ] {
            jail.write(&format!("../{path}"), text);
        }
        let mut command = jail.shell_command(DUMP, &[]);
        command
            .env("COREPACK_NPM_REGISTRY", url("corepack"))
            .env("PIP_EXTRA_INDEX_URL", url("extra"));
        command
            .envs(["COREPACK_NPM_TOKEN", "CARGO_REGISTRY_TOKEN", "UV_NEW"].map(|it| (it, SECRET)));
        let outcome = Outcome::of(&mut command)
            .says(&format!("--reveal {}/.npmrc", jail.root.display()))
            .says("COREPACK_NPM_TOKEN in `pass_env`");
        assert!(!format!("{outcome:?}").contains(SECRET), "{outcome:#?}");
        for name in ["pip", "uv", "npm", "yarn", "cargo", "go", "maven", "corepack", "extra"] {
            assert_has(&outcome.stdout, &format!("https://{name}.test/"));
        }
        assert_has(outcome.stdout, "left these settings out: editor");
    });
}

#[test]
fn a_private_registry_needs_its_credential_granted_and_the_grant_gives_no_other() {
    let registry = ModelServer::reacting(|request| match request.headers.get("authorization") {
        Some(given) if given.ends_with(SECRET) => {
            Response::raw(200, r#"{"username": "me-myself"}"#)
        }
        _ => Response::raw(401, "{}"),
    });
    let address = registry.address();
    let npmrc = |token| {
        format!(
            "registry=http://{address}/\nupdate-notifier=false\n//{address}/:_authToken={token}"
        )
    };
    let jail = Jailed::new(NAMESPACES);
    let file = jail.write("../.npmrc", npmrc(SECRET));
    jail.write("../.netrc", "machine a.test password another-secret");
    let (net, file) = (["--net", address], file.to_str().unwrap());

    let revealed =
        jail.sh_with(&format!("npm whoami; {DUMP}"), &["--net", address, "--reveal", file]);
    assert!(revealed.contains("me-myself") && !revealed.contains("another-secret"), "{revealed}");
    let later = failed(jail.sh_with(&format!("{DUMP}; npm whoami"), &net));
    assert_has(later, &format!("--reveal {file}"));

    jail.write("../.npmrc", npmrc("${NPM_TOKEN}"));
    jail.configure("pass_env = ['NPM_TOKEN']");
    let passed_on = Outcome::of(jail.shell_command("npm whoami", &net).env("NPM_TOKEN", SECRET));
    assert_has(passed_on.ok(), "me-myself");
}

#[test]
fn cargo_finds_a_token_that_the_user_revealed() {
    in_both(|jail| {
        let file = jail.write("../.cargo/credentials.toml", format!("registry.token = '{SECRET}'"));
        let find = "grep -c registry.token $CARGO_HOME/credentials.toml";
        passed(jail.sh_with(find, &["--reveal", file.to_str().unwrap()]));
        jail.is_refused(find);
    });
}

#[test]
fn a_commands_own_settings_last_until_the_users_change() {
    let jail = Jailed::new(NAMESPACES);
    jail.passes("echo fund=false >~/.npmrc");
    assert_has(jail.passes("cat ~/.npmrc"), "fund=false");
    jail.write("../.npmrc", "audit=false");
    assert_has(
        jail.passes("cat ~/.npmrc ~/.npmrc.old; echo a=b >>~/.npmrc"),
        "audit=false\nfund=false",
    );
    assert_has(jail.passes("cat ~/.npmrc"), "a=b");
}

#[test]
fn any_tools_cache_is_copy_on_write_and_private_ones_stay_shut() {
    in_both(|jail| {
        jail.write("../.cache/tool/data/model", "warm\n");
        jail.write("../.cache/huggingface/hub/model", "weights\n");
        for path in ["huggingface/token", "mozilla/page", "cli/state/auth.json", "owners/mail"] {
            jail.write(&format!("../.cache/{path}"), SECRET);
        }
        jail.outside("chmod 700 ~/.cache/owners; ln -s ~/home ~/.cache/linked");
        jail.write("../home/note", SECRET);
        let before = jail.snapshot(&jail.root.join(".cache"));

        jail.passes("cd ~/.cache/tool; echo changed >>data/model; echo new >data/new");
        let printed = jail.passes("cat ~/.cache/tool/data/* ~/.cache/huggingface/hub/model");
        assert_has(printed, "warm\nchanged\nnew\nweights");
        failed(jail.sh(&format!("grep -R {SECRET} ~/.cache ../.cache")));
        jail.sh("echo planted >../.cache/tool/data/model");
        assert_eq!(jail.snapshot(&jail.root.join(".cache")), before);

        // The tool can start again once the user has deleted its cache.
        jail.outside("rm -r ~/.cache/tool");
        jail.passes("mkdir -p ~/.cache/tool/data");
    });
}

#[test]
fn a_jail_that_replaces_another_keeps_its_downloads() {
    let jail = Jailed::new(NAMESPACES);
    jail.write("../.cache/tool/model", "warm\n");
    jail.write(".env", SECRET);
    let masked = jail.project.join(".env");
    let server = ModelServer::reacting(move |request| match request.number {
        0 => Response::call("run_command", json!({"command": "echo new >~/.cache/tool/own"})),
        1 => {
            // As an editor saves it, which ends the jail's mask.
            std::fs::write(masked.with_extension("new"), SECRET).unwrap();
            std::fs::rename(masked.with_extension("new"), &masked).unwrap();
            Response::call("run_command", json!({"command": "cat ~/.cache/tool/*"}))
        }
        _ => Response::answer("Done."),
    });
    jail.run(&server, &[]).ok();
    assert_has(&server.last_request().results()[1], "warm\nnew");
}

#[test]
fn two_sessions_at_once_each_have_a_writable_cache() {
    let jail = Jailed::new(NAMESPACES);
    jail.write("../.cache/tool/model", "warm\n");
    let waits = "echo first >~/.cache/tool/own; touch started; until [ -e finished ]; do sleep 0.02; done; cat ~/.cache/tool/*";
    std::thread::scope(|scope| {
        let first = scope.spawn(|| jail.sh(waits));
        super::eventually("the first started", || jail.project.join("started").exists());
        let second =
            jail.sh("echo second >>~/.cache/tool/own; cat ~/.cache/tool/*; touch finished");
        assert_has(passed(second), "warm\nsecond");
        assert_has(passed(first.join().unwrap()), "warm\nfirst");
    });
}

#[test]
fn registries_are_the_users_indexes_and_their_download_hosts_but_not_the_projects() {
    let named = |name: &'static str| ModelServer::reacting(move |_| Response::raw(200, name));
    let [wheels, crates, scoped, planted] = ["wheels", "crates", "scoped", "planted"].map(named);
    let url = |server: &ModelServer| format!("http://{}/", server.address());
    let (link, config) =
        (format!("<a href=\"{}a.whl\">", url(&wheels)), json!({"dl": url(&crates)}));
    let index = ModelServer::reacting(move |request| match &*request.path {
        "/pip/" => Response::raw(200, link.clone()),
        "/config.json" => Response::raw(200, config.to_string()),
        _ => Response::raw(200, "index"),
    });
    let jail = Jailed::new(NAMESPACES);
    jail.write("../.npmrc", format!("@own:registry={}", url(&scoped)));
    let source =
        format!("[source]\ncrates-io.replace-with = 'a'\na.registry = 'sparse+{}'", url(&index));
    jail.write("../.cargo/config.toml", source);
    jail.write("package.json", "{}");
    jail.write(".npmrc", format!("registry={}", url(&planted)));
    let config = jail.write("pip.conf", format!("[global]\nextra-index-url = {}", url(&planted)));

    let urls = [&index, &wheels, &crates, &scoped, &planted].map(url).join(" ");
    let fetch = format!("for url in {urls}; do curl -fs --noproxy '' $url; echo; done");
    let mut command = jail.shell_command(&fetch, &["--net", "registries"]);
    command.envs(["PIP_INDEX_URL", "UV_DEFAULT_INDEX"].map(|name| (name, url(&index))));
    assert_has(
        Outcome::of(command.env("PIP_CONFIG_FILE", config)).ok(),
        "index\nwheels\ncrates\nscoped\n",
    );
    assert!(planted.requests().is_empty());
}

#[test]
fn an_index_cannot_open_a_port_on_another_host_than_its_own() {
    let database = ModelServer::reacting(|_| Response::raw(200, "database"));
    let place = database.address().replace("127.0.0.1", "localhost");
    let link = format!("<a href=\"http://{place}/a.whl\">");
    let index = ModelServer::reacting(move |_| Response::raw(200, link.clone()));
    let jail = Jailed::new(NAMESPACES);
    let fetch = format!("curl -fsS --noproxy '' http://{place}/");
    let mut command = jail.shell_command(&fetch, &["--net", "registries"]);
    let url = format!("http://{}/", index.address());
    command.envs(["PIP_INDEX_URL", "UV_DEFAULT_INDEX"].map(|name| (name, &url)));
    assert_has(failed(Outcome::of(&mut command).ok()), "The jail refused a connection");
    assert!(index.requests().iter().any(|request| request.path == "/pip/"));
    assert!(database.requests().is_empty());
}

#[test]
fn pytest_runs_in_a_read_only_project() {
    for mode in [NAMESPACES, LANDLOCK] {
        let jail = Jailed::new(mode);
        jail.write(
            "test_a.py",
            "def test_a(cache): cache.set('a/b', 1); assert cache.get('a/b', 0)",
        );
        let before = jail.snapshot(&jail.project);
        assert_has(passed(jail.sh_with("pytest -W error", &["--read-only"])), "1 passed");
        assert_eq!(jail.snapshot(&jail.project), before);
    }
}
