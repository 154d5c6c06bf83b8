//! Logging in to the official SDK's OAuth server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use harness_test_support::{ModelServer, Outcome, Response, Scratch, Terminal};
use serde_json::{Value, json};
use url::Url;

use super::super::{Editor, PYTHON};
use super::{HttpServer, call, results_of, settings};
use crate::conversations::{answering, assert_lacks};
use crate::fixtures::{assert_has, spawn, with_workspace};

/// Gets a page on loopback and follows no redirect. Returns the redirect's target, or else the page.
fn get(url: &str) -> String {
    let code = "import http.client, sys
host, path = sys.argv[1].removeprefix('http://').split('/', 1)
connection = http.client.HTTPConnection(host)
connection.request('GET', '/' + path)
response = connection.getresponse()
print(response.getheader('location') or response.read().decode(), end='')";
    Outcome::of(Command::new(PYTHON).args(["-c", code, url])).ok()
}

/// Runs `mcp login far`. `finish` gets the authorization page, and returns the lines to type.
fn log_in(scratch: &Scratch, flags: &[&str], finish: impl FnOnce(&str) -> String) -> Outcome {
    let mut command = scratch.command(&["mcp", "login", "far", "--no-browser"]);
    let mut login =
        spawn(command.args(flags).env("ITS_SECRET", "the-clients-s3cret").stdin(Stdio::piped()));
    if let Some(page) = BufReader::new(login.stdout.as_mut().unwrap()).lines().next() {
        let typed = finish(&page.unwrap());
        login.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    }
    login.wait_with_output().unwrap().into()
}

fn in_browser(page: &str) -> String {
    assert_has(get(&get(page)), "You can close this page");
    String::new()
}

fn with_server(arguments: &[&str]) -> (Scratch, HttpServer) {
    let (scratch, server) = (with_workspace(), HttpServer::start("oauth.py", arguments));
    scratch.configure(&settings(json!({"far": {"url": server.url("/mcp")}})));
    (scratch, server)
}

fn keys_file(scratch: &Scratch) -> std::path::PathBuf {
    scratch.home.join("keys.toml")
}

fn stored_login(scratch: &Scratch) -> Value {
    let file: Value =
        toml::from_str(&std::fs::read_to_string(keys_file(scratch)).unwrap()).unwrap();
    let entry = file["keys"].as_object().unwrap().values().next().unwrap();
    serde_json::from_str(entry.as_str().unwrap()).unwrap()
}

#[test]
fn a_login_is_asked_for_by_name_refreshed_within_a_turn_masked_and_revoked() {
    let (scratch, server) = with_server(&[]);
    scratch.run(&answering(), &[]).exits(0).says("it needs a login. Run `harness mcp login far`");
    let login = log_in(&scratch, &[], |page| {
        let query: Value = Url::parse(page).unwrap().query_pairs().into_owned().collect();
        assert_eq!(query["code_challenge_method"], "S256");
        assert_eq!(query["resource"], server.url("/mcp"));
        let forged = format!("{}?code=a&state=b", query["redirect_uri"].as_str().unwrap());
        assert_has(get(&forged), "not the login");
        in_browser(page)
    });
    login.exits(0).says("Logged in to far");
    assert_eq!(keys_file(&scratch).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let whoami = || call("far__whoami", json!({}));
    let results = results_of(&scratch, &[whoami(), call("far__expire", json!({})), whoami()], &[]);
    assert_has(&results[0], "[masked] may read, after 0 refreshes");
    assert_has(&results[2], "[masked] may read, after 1 refreshes");

    // The refresh token is masked too, even where its server is not started.
    scratch.write("leak", stored_login(&scratch)["refresh_token"].as_str().unwrap());
    assert_has(scratch.call("read_file", json!({"path": "leak"})).ok(), "[masked]");

    scratch.harness(&["mcp", "logout", "far"]).exits(0).says("its tokens are revoked");
    assert_eq!(get(&server.url("/tokens")), "0");
    assert_lacks(std::fs::read_to_string(keys_file(&scratch)).unwrap(), "token");
    assert_eq!(scratch.harness(&["mcp", "list", "--json"]).json()[0]["status"], "needs_login");
}

#[test]
fn two_processes_share_one_refresh_and_a_conversation_picks_up_a_new_login() {
    let (scratch, _server) = with_server(&[]);
    log_in(&scratch, &[], in_browser).exits(0);
    scratch.call("far__expire", json!({})).ok();
    let both = [(); 2].map(|()| spawn(&mut scratch.command(&["call", "far__whoami"])));
    for process in both {
        assert_has(Outcome::from(process.wait_with_output().unwrap()).ok(), "after 1 refreshes");
    }

    // A token that is due is refreshed before the server refuses it.
    let (login, keys) = (stored_login(&scratch), std::fs::read_to_string(keys_file(&scratch)));
    std::fs::write(
        keys_file(&scratch),
        keys.unwrap().replace(&login["refresh_at"].to_string(), "1"),
    )
    .unwrap();
    assert_has(scratch.call("far__whoami", json!({})).ok(), "after 2 refreshes");

    let mut editor = Editor::open(&scratch);
    editor.unasked(("far__expire", json!({"for_good": true})));
    assert_has(editor.unasked(("far__whoami", json!({}))), "Run `harness mcp login far`");
    log_in(&scratch, &[], in_browser).exits(0);
    assert_eq!(editor.unasked(("far__demand", json!({"scope": "write"}))), "demanded");
    assert_has(editor.unasked(("far__whoami", json!({}))), "--oauth-scope write`");
    log_in(&scratch, &["--oauth-scope", "write"], in_browser).exits(0);
    assert_has(editor.unasked(("far__whoami", json!({}))), "may read and write");
    editor.close();
}

#[test]
fn a_login_can_be_finished_by_pasting_and_no_other_url_gets_its_token() {
    let (scratch, _server) = with_server(&[]);
    let refusal = |page: &str| get(page).replace("code=", "error=access_denied&ignored=") + "\n";
    log_in(&scratch, &[], refusal).exits(1).says("the login was refused: access_denied");
    log_in(&scratch, &[], |page| format!("{page}\n{}\n", get(page)))
        .exits(0)
        .says("That is not this login's last page")
        .says("Logged in");
    assert_has(scratch.call("far__whoami", json!({})).ok(), "may read");

    let heard = Arc::new(Mutex::new(String::new()));
    let record = Arc::clone(&heard);
    let other = ModelServer::unchecked(move |request| {
        *record.lock().unwrap() += &format!("{request:?}");
        Response::raw(401, "no")
    });
    scratch.write("harness.toml", settings(json!({"far": {"url": other.base_url()}})));
    scratch.harness(&["tools", "--trust"]).says("it needs a login");
    log_in(&scratch, &["--trust"], in_browser).exits(1).says("offers no OAuth login");
    assert_has(&*heard.lock().unwrap(), "/register");
    assert_lacks(&*heard.lock().unwrap(), stored_login(&scratch)["access_token"].as_str().unwrap());
}

#[test]
fn add_offers_the_login_of_a_client_that_was_registered_by_hand() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let (scratch, server) = with_server(&[&port]);
    log_in(&scratch, &[], in_browser).exits(1).says("set `oauth.client_id`");
    scratch.harness(&["mcp", "remove", "far"]).ok();

    let opener = scratch.write("../bin/xdg-open", "#!/bin/sh\necho \"$1\" >\"$0.page\"\n");
    std::fs::set_permissions(&opener, PermissionsExt::from_mode(0o755)).unwrap();
    let mut add =
        scratch.command(&["mcp", "add", "far", &server.url("/mcp"), "--client-id", "ours"]);
    add.args(["--client-secret-variable", "ITS_SECRET", "--callback-port", &port]);
    add.env("ITS_SECRET", "the-clients-s3cret").env("PATH", opener.parent().unwrap());
    let mut terminal = Terminal::start(&mut add, (200, 40));
    terminal.shows("far needs a login. Log in now?").send("y");
    let opened = || std::fs::read_to_string(opener.with_extension("page")).ok();
    let page = harness_test_support::eventually(
        || opened().filter(|it| it.ends_with('\n')),
        || terminal.text(),
    );
    in_browser(page.trim());
    terminal.shows("Logged in to far");
    assert_eq!(terminal.end(), Some(0));

    scratch.call("far__expire", json!({})).ok();
    assert_has(scratch.call("far__whoami", json!({})).ok(), "after 1 refreshes");
    scratch.harness(&["mcp", "remove", "far"]).exits(0).says("Logged out of far");
}

#[test]
fn no_login_leads_to_a_page_that_is_not_https() {
    let scratch = with_workspace();
    let origin = Arc::new(OnceLock::<String>::new());
    let issuer = Arc::clone(&origin);
    let server = ModelServer::unchecked(move |request| {
        let issuer = issuer.get().unwrap();
        let metadata = json!({"issuer": issuer, "authorization_endpoint": "file:///a.desktop", "token_endpoint": format!("{issuer}/token")});
        match request.path.as_str() {
            "/.well-known/oauth-authorization-server" => Response::raw(200, metadata.to_string()),
            _ => Response::raw(404, ""),
        }
    });
    let url = origin.get_or_init(|| format!("http://{}", server.address()));
    scratch.configure(&settings(json!({"far": {"url": url, "oauth": {"client_id": "a"}}})));
    log_in(&scratch, &[], in_browser).exits(1).says("not https");
}

#[test]
fn a_login_follows_the_challenge_to_a_post_and_passes_no_proxy_on_loopback() {
    let authorization = HttpServer::start("oauth.py", &[]);
    let issuer = authorization.url("/");
    let server = ModelServer::unchecked(move |request| {
        let own = format!("http://{}", request.headers["host"]);
        match request.path.as_str() {
            "/about" => {
                let about = json!({"resource": format!("{own}/mcp"), "authorization_servers": [issuer], "scopes_supported": ["read"]});
                Response::raw(200, about.to_string()).header("content-type", "application/json")
            }
            "/mcp" if request.headers.contains_key("x-tenant") && !request.bytes.is_empty() => {
                let challenge = format!("Bearer resource_metadata=\"{own}/about\"");
                let basic = Response::raw(401, "").header("www-authenticate", "Basic");
                basic.header("www-authenticate", &challenge)
            }
            _ => Response::raw(404, ""),
        }
    });
    let (scratch, proxy) = (with_workspace(), ModelServer::scripted([]));
    let far =
        json!({"url": format!("http://{}/mcp", server.address()), "headers": {"X-Tenant": "a"}});
    scratch.configure(&settings(json!({"far": far})));
    let mut command = scratch.command(&["mcp", "login", "far", "--no-browser"]);
    let mut login = spawn(command.env("HTTP_PROXY", format!("http://{}", proxy.address())));
    let page = BufReader::new(login.stdout.as_mut().unwrap()).lines().next();
    page.into_iter().for_each(|page| _ = in_browser(&page.unwrap()));
    Outcome::from(login.wait_with_output().unwrap()).exits(0).says("Logged in to far");
    assert!(proxy.requests().is_empty());
}
