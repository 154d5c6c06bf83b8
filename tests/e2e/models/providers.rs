//! Which provider a name or a key leads to. Their hosts are played by a stand-in on loopback.

use std::os::unix::fs::PermissionsExt;

use harness_test_support::{
    ModelServer, Outcome, Request, Response, Scratch, SocksProxy, TlsProxy,
};
use serde_json::json;

use super::{KEY, assert_unseen, saying};
use crate::fixtures::{assert_has, checkout, with_workspace};

/// In the order in which a key picks one: the name, the key's variable, the host and the path.
const PROVIDERS: [(&str, &str, &str, &str); 7] = [
    ("anthropic", "ANTHROPIC_API_KEY", "api.anthropic.com", "/v1/messages"),
    ("openai", "OPENAI_API_KEY", "api.openai.com", "/v1/responses"),
    (
        "google",
        "GOOGLE_API_KEY",
        "generativelanguage.googleapis.com",
        "/v1beta/openai/chat/completions",
    ),
    ("openrouter", "OPENROUTER_API_KEY", "openrouter.ai", "/api/v1/chat/completions"),
    ("groq", "GROQ_API_KEY", "api.groq.com", "/openai/v1/chat/completions"),
    ("deepseek", "DEEPSEEK_API_KEY", "api.deepseek.com", "/v1/chat/completions"),
    (
        "bedrock",
        "BEDROCK_API_KEY",
        "bedrock-runtime.eu-west-3.amazonaws.com",
        "/openai/v1/chat/completions",
    ),
];

struct Cloud {
    scratch: Scratch,
    server: ModelServer,
    proxy: TlsProxy,
}

impl Cloud {
    fn new() -> Self {
        let server = saying([]);
        let proxy = TlsProxy::to(&server, &PROVIDERS.map(|(_, _, host, _)| host));
        Self { scratch: with_workspace(), server, proxy }
    }

    /// With the keys of the providers from `first` on, each of which ends in its provider's name.
    fn run(&self, first: usize, flags: &[&str]) -> Outcome {
        let mut command = self.scratch.command(&["run", "x"]);
        let keys = PROVIDERS[first..]
            .iter()
            .map(|(name, variable, ..)| (variable, format!("{KEY}{name}")));
        Outcome::of(self.proxy.apply(command.args(flags).envs(keys).env("AWS_REGION", "eu-west-3")))
    }

    fn request(&self, flags: &[&str]) -> Request {
        self.run(0, flags).ok();
        self.server.last_request()
    }

    /// The host and the model that were asked.
    fn asked(&self, flags: &[&str]) -> String {
        let request = self.request(flags);
        format!("{} {}", request.headers["host"], request.body()["model"].as_str().unwrap())
    }
}

#[test]
fn a_key_is_all_it_takes_and_the_first_in_order_is_named() {
    let cloud = Cloud::new();
    for (first, (name, variable, host, path)) in PROVIDERS.into_iter().enumerate() {
        let outcome = cloud
            .run(first, &[])
            .exits(0)
            .says(&format!("Using {name}/"))
            .says(&format!("its key is in {variable}"));
        assert_eq!(outcome.stderr.contains("There are also keys for"), name != "bedrock");
        let Request { headers, path: asked, .. } = cloud.server.last_request();
        assert_eq!((headers["host"].as_str(), asked.as_str()), (host, path));
        let keys: Vec<_> = headers.values().filter(|value| value.contains(KEY)).collect();
        assert!(matches!(keys[..], [key] if key.ends_with(name)), "{keys:?}");
    }
}

#[test]
fn a_model_is_named_by_its_provider_an_alias_or_its_table() {
    let cloud = Cloud::new();
    cloud.scratch.configure("[aliases]\nfast = 'groq/a/b:c'");
    for (name, asked) in [
        ("openrouter/anthropic/x", "openrouter.ai anthropic/x"),
        ("fast", "api.groq.com a/b:c"),
        ("opus", "api.anthropic.com claude-opus-5-5"),
        ("deepseek", "api.deepseek.com deepseek-flash"),
        ("gpt-6-luna", "api.openai.com gpt-6-luna"),
        ("claude-opus-5-6", "api.anthropic.com claude-opus-5-6"),
    ] {
        assert_eq!(cloud.asked(&["--model", name]), asked);
    }
}

#[test]
fn a_wrong_name_is_refused_with_the_valid_ones() {
    let cloud = Cloud::new();
    cloud
        .run(0, &["--model", "antropic/x"])
        .exits(2)
        .says("Did you mean anthropic?")
        .says("ollama, lmstudio, vllm, llamacpp")
        .says("sonnet, haiku");
    cloud.run(0, &["--model", "ollama"]).exits(2).says("Write it as ollama/NAME");
    cloud
        .run(1, &["--model", "sonnet"])
        .exits(2)
        .says("Set ANTHROPIC_API_KEY, or run `harness setup`");
    assert_eq!(cloud.server.requests().len(), 0);
}

#[test]
fn an_endpoint_gets_names_as_they_are_and_no_providers_key() {
    let cloud = Cloud::new();
    let (url, here) = (cloud.server.base_url(), cloud.server.address());
    let request = cloud.request(&["--base-url", &url, "--model", "openai/gpt-oss"]);
    assert!(
        request.body()["model"] == "openai/gpt-oss"
            && !request.headers.contains_key("authorization")
    );

    cloud.scratch.configure("model = 'mine'\n[aliases]\nmine = 'groq'");
    cloud.run(0, &["--base-url", &url]).exits(2).says("--base-url is not used");

    cloud.scratch.configure(&format!("base_url = '{url}'\nmodel = 'openai/gpt-oss'"));
    assert_eq!(cloud.asked(&[]), format!("{here} openai/gpt-oss"));
    assert_eq!(cloud.asked(&["--model", "gpt-6-luna"]), format!("{here} gpt-6-luna"));
    assert_eq!(cloud.asked(&["--model", "openai/x"]), "api.openai.com x");
    assert_eq!(cloud.asked(&["--model", "custom/openai/x"]), format!("{here} openai/x"));

    cloud.scratch.configure(&format!("[providers.custom]\nbase_url = '{url}'"));
    assert_eq!(cloud.asked(&["--model", "gpt-4o"]), format!("{here} gpt-4o"));
}

#[test]
fn each_row_holds_its_providers_ways() {
    let cloud = Cloud::new();
    let marks = |model| cloud.request(&["--model", model]).text().matches("cache_control").count();
    assert_eq!(
        ["openrouter/anthropic/x", "openrouter/qwen/x", "openrouter/openai/x"].map(marks),
        [2, 2, 0]
    );
    let bedrock = cloud.request(&["--model", "bedrock/x", "--reasoning", "max"]).body();
    assert_eq!(
        bedrock["messages"][0]["content"][0]["prompt_cache_breakpoint"],
        json!({"mode": "explicit"})
    );
    assert_eq!(bedrock["reasoning_effort"], "high");
}

#[test]
fn anthropics_variable_gets_its_version_added() {
    let (scratch, server) = (with_workspace(), saying([]));
    for path in ["/proxy", "/proxy/v1/", "/proxy/v1/messages"] {
        let url = format!("http://{}{path}", server.address());
        Outcome::of(
            scratch
                .command(&["run", "x"])
                .envs([("ANTHROPIC_BASE_URL", &*url), ("ANTHROPIC_API_KEY", KEY)]),
        )
        .ok();
        assert_eq!(server.last_request().path, "/proxy/v1/messages");
    }
}

#[test]
fn a_local_server_needs_no_key() {
    let (scratch, server) = (with_workspace(), saying([]));
    for (name, port) in [("ollama", 11434), ("lmstudio", 1234), ("vllm", 8000), ("llamacpp", 8080)]
    {
        let shown = scratch.harness(&["config", "--model", &format!("{name}/m")]).ok();
        assert_has(shown, &format!("\"http://localhost:{port}/v1\""));
    }
    let mut command = scratch.command(&["run", "x", "--model", "ollama/qwen:4b"]);
    Outcome::of(command.env("OLLAMA_BASE_URL", format!("http://{}", server.address()))).ok();
    let request = server.last_request();
    assert_eq!(
        (request.path.as_str(), &request.body()["model"]),
        ("/v1/chat/completions", &json!("qwen:4b"))
    );
}

#[test]
fn a_project_cannot_choose_a_provider_by_a_bare_name_without_trust() {
    let cloud = Cloud::new();
    cloud.scratch.write("harness.toml", "model = 'gpt-4o'");
    cloud.run(0, &[]).says("harness trust");
    assert!(cloud.server.requests().iter().all(|it| it.headers["host"] != "api.openai.com"));
}

#[test]
fn a_model_in_the_table_is_not_asked_about_and_a_newer_one_is_like_its_family() {
    let cloud = Cloud::new();
    for (model, max_tokens) in
        [("claude-sonnet-5-6", 128_000), ("claude-haiku-4-5-20991231", 40_000)]
    {
        let outcome = cloud.run(0, &["--model", &format!("anthropic/{model}"), "--max-cost", "1"]);
        assert!(!outcome.exits(0).stderr.contains("table"));
        assert_eq!(cloud.server.last_request().body()["max_tokens"], max_tokens);
    }
    assert_eq!(cloud.server.requests().len(), 2);

    let newer = ["--model", "anthropic/claude-sonnet-9"];
    cloud.run(0, &newer).exits(0).says("assumed to be like claude-sonnet-").says("1000000 tokens");
    assert_eq!(cloud.server.last_request().body()["max_tokens"], 128_000);
    cloud.run(0, &[&newer[..], &["--max-cost", "1"]].concat()).exits(2).says("needs a price");
    cloud.scratch.configure("context_tokens = 500000");
    assert!(!cloud.run(0, &newer).exits(0).stderr.contains("assumed"));
}

#[test]
fn claude_on_bedrock_has_a_route_of_its_own() {
    let cloud = Cloud::new();
    let claude = ["--model", "bedrock/global.anthropic.claude-sonnet-5-5"];
    let request = cloud.request(&claude);
    assert_eq!(request.headers["host"], "bedrock-runtime.eu-west-3.amazonaws.com");
    assert_eq!(request.path, "/anthropic/v1/messages");
    assert_eq!(request.headers["x-api-key"], format!("{KEY}bedrock"));
    assert_eq!(request.body()["max_tokens"], 128_000);
    assert_eq!(request.text().matches("cache_control").count(), 2);

    for (path, asked) in
        [("/vpc/openai/v1", "/vpc/anthropic/v1/messages"), ("/api/v1", "/api/v1/chat/completions")]
    {
        let url = format!("http://{}{path}", cloud.server.address());
        cloud.scratch.configure(&format!("[providers.bedrock]\nbase_url = '{url}'"));
        assert_eq!(cloud.request(&claude).path, asked);
    }
}

#[test]
fn the_manuals_rows_for_azure_and_vertex_work_as_they_are() {
    let manual = std::fs::read_to_string(checkout().join("docs/models.md")).unwrap();
    let (_, section) = manual.split_once("## Azure and Vertex AI").unwrap();
    let (scratch, server) = (with_workspace(), saying([]));
    scratch.configure(section.split("```").nth(1).unwrap().trim_start_matches("toml"));
    let gcloud = scratch.write("../bin/gcloud", format!("#!/bin/sh\necho {KEY}"));
    std::fs::set_permissions(&gcloud, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", gcloud.parent().unwrap().display());

    let vertex = "/v1/projects/my-project/locations/global/endpoints/openapi/chat/completions";
    for (model, host, route, header) in [
        ("azure/my-deployment", "my-resource.openai.azure.com", "/openai/v1/responses", "api-key"),
        (
            "foundry/claude-sonnet-5-5",
            "my-resource.services.ai.azure.com",
            "/anthropic/v1/messages",
            "x-api-key",
        ),
        ("vertex/google/gemini-3.8-flash", "aiplatform.googleapis.com", vertex, "authorization"),
    ] {
        let proxy = TlsProxy::to(&server, &[host]);
        // Only a model with a price is accepted with a limit on its cost.
        let mut command = scratch.command(&["run", "x", "--model", model, "--max-cost", "1"]);
        command.envs([
            ("AZURE_OPENAI_API_KEY", KEY),
            ("ANTHROPIC_FOUNDRY_API_KEY", KEY),
            ("PATH", &path),
        ]);
        Outcome::of(proxy.apply(&mut command)).ok();
        let request = server.last_request();
        assert_eq!((request.headers["host"].as_str(), request.path.as_str()), (host, route));
        assert_has(&request.headers[header], KEY);
    }
}

#[test]
fn anthropics_token_and_headers_go_only_to_it_and_are_masked() {
    const GATE: &str = "gate-0123456789abcdef";
    let server =
        ModelServer::reacting(|request| match request.headers.get("anthropic-workspace-id") {
            Some(_) => Response::error(400, &format!("{:?}", request.headers)),
            None => Response::error(400, "The anthropic-workspace-id header is required"),
        });
    let scratch = with_workspace();
    let harness = |arguments: &[&str], workspace| {
        Outcome::of(scratch.command(arguments).envs([
            ("ANTHROPIC_BASE_URL", &*server.base_url()),
            ("ANTHROPIC_AUTH_TOKEN", KEY),
            ("ANTHROPIC_CUSTOM_HEADERS", &format!("X-Gate-Key: {GATE}\nX-Team: a: b")),
            ("ANTHROPIC_WORKSPACE_ID", workspace),
        ]))
    };
    harness(&["run", "x"], "").fails("Set ANTHROPIC_WORKSPACE_ID.");
    let outcomes = [harness(&["run", "x"], "wrkspc_1"), harness(&["config"], "wrkspc_1").exits(0)];
    let headers = server.last_request().headers;
    let sent =
        ["authorization", "x-gate-key", "x-team", "anthropic-workspace-id"].map(|it| &headers[it]);
    assert_eq!(sent, [&format!("Bearer {KEY}"), GATE, "a: b", "wrkspc_1"]);
    assert!(!headers.contains_key("x-api-key"));
    for outcome in &outcomes {
        [KEY, GATE].iter().for_each(|secret| assert_unseen(secret, outcome, &scratch));
    }

    harness(&["run", "x", "--base-url", &server.base_url(), "--model", "m"], "wrkspc_1").exits(1);
    let headers = format!("{:?}", server.last_request().headers);
    assert!([KEY, GATE, "wrkspc"].iter().all(|it| !headers.contains(it)), "{headers}");
}

#[test]
fn a_socks_proxy_carries_the_requests() {
    let (scratch, server) = (with_workspace(), saying([]));
    let proxy = SocksProxy::to(&server);
    let mut command =
        scratch.command(&["run", "x", "--base-url", "http://model.example/v1", "--model", "m"]);
    assert_eq!(Outcome::of(command.env("ALL_PROXY", proxy.url())).ok(), "Done.\n");
    assert_eq!(proxy.tunnels(), ["me:dummy-password@model.example:80"]);
}

#[test]
fn a_token_that_is_set_for_another_program_takes_nothing_over() {
    let (scratch, server) = (with_workspace(), saying([]));
    let url = server.base_url();
    let run = |variables: &[(&str, &str)]| {
        let foreign = [
            ("ANTHROPIC_AUTH_TOKEN", "other-token"),
            ("ANTHROPIC_CUSTOM_HEADERS", "X-Gate: other"),
        ];
        Outcome::of(scratch.command(&["run", "x"]).envs(foreign).envs(variables.iter().copied()))
            .ok();
        format!("{:?}", server.last_request().headers)
    };
    let moved = [("ANTHROPIC_BASE_URL", &*url), ("OPENAI_BASE_URL", &url), ("OPENAI_API_KEY", KEY)];
    let with_openai = run(&moved);
    scratch.configure(&format!(
        "model = 'sonnet'\n[providers.anthropic]\nbase_url = '{url}'\napi_key = '{KEY}'"
    ));
    for headers in [with_openai, run(&[])] {
        assert!(headers.contains(KEY) && !headers.contains("other"), "{headers}");
    }
}
