//! Which provider a name or a key leads to. Their hosts are played by a stand-in on loopback.

use harness_test_support::{ModelServer, Outcome, Request, Scratch, TlsProxy};
use serde_json::json;

use super::{KEY, saying};
use crate::fixtures::{assert_has, with_workspace};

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
