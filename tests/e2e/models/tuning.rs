//! Reasoning effort, caching, context sizes and cost.

use harness_test_support::{Dialect, ModelServer, Outcome, Response, Said};
use serde_json::{Value, json};

use super::{GLOB, run_in, saying, with_providers};
use crate::fixtures::assert_has;

fn fields(body: &Value, names: &[&str]) -> Value {
    names.iter().filter_map(|name| Some((*name, body.get(name)?.clone()))).collect()
}

#[test]
fn an_effort_is_asked_for_in_each_providers_way() {
    use Dialect::{Chat, Messages, Responses};

    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    for (dialect, row, effort, expected) in [
        (Chat, "", "xhigh", json!({"reasoning_effort": "xhigh"})),
        (Chat, "", "off", json!({"reasoning_effort": "none"})),
        (Chat, "efforts = ['low', 'high']", "max", json!({"reasoning_effort": "high"})),
        (Chat, "efforts = []", "max", json!({})),
        (Chat, "reasoning_style = 'nested'", "low", json!({"reasoning": {"effort": "low"}})),
        (Chat, "reasoning_style = 'switch'", "off", json!({"thinking": {"type": "disabled"}})),
        (Messages, "", "max", json!({"thinking": adaptive, "output_config": {"effort": "max"}})),
        (Messages, "", "off", json!({"thinking": {"type": "disabled"}})),
        (
            Messages,
            "reasoning_style = 'budget'",
            "max",
            json!({"thinking": {"type": "enabled", "budget_tokens": 24000}}),
        ),
        (Responses, "", "high", json!({"reasoning": {"effort": "high", "summary": "auto"}})),
    ] {
        let server = saying([]);
        let scratch = with_providers(&server, &format!("[models.'{}/m']\n{row}", dialect.name()));
        let outcome = run_in(&scratch, dialect, &["--reasoning", effort]).exits(0);
        let names = ["reasoning_effort", "reasoning", "thinking", "output_config"];
        assert_eq!(fields(&server.last_request().body(), &names), expected);
        assert_eq!(outcome.stderr.contains("has no reasoning effort"), row.contains("efforts"));
    }
}

#[test]
fn what_a_server_refuses_is_changed_once_and_remembered() {
    use Dialect::{Chat, Messages, Responses};

    for (dialect, refusal, gone, come) in [
        (Chat, "Unknown field reasoning_effort", "reasoning_effort", "stream"),
        (Messages, "adaptive thinking is not supported on this model", "adaptive", "budget_tokens"),
        (Messages, "This model does not support effort level 'low'", "effort", "stream"),
        (Messages, "`temperature` is deprecated", "temperature", "effort"),
        (Responses, "Verify to get reasoning summaries", "summary", "effort"),
        (Responses, "Unsupported parameter: 'reasoning.effort'", "effort", "stream"),
    ] {
        let script =
            [Said::call("c", "glob", GLOB), Said::text("Done.")].map(|it| dialect.stream(&it));
        let server =
            ModelServer::scripted([Response::error(400, refusal)].into_iter().chain(script));
        run_in(&with_providers(&server, "temperature = 1"), dialect, &["--reasoning", "low"]).ok();
        let has = |words| {
            server.requests().iter().map(|it| it.text().contains(words)).collect::<Vec<_>>()
        };
        assert_eq!((has(gone), &has(come)[1..]), (vec![true, false, false], &[true, true][..]));
    }
}

#[test]
fn another_models_calls_get_what_gemini_and_deepseek_demand() {
    for demand in ["thought_signature", "reasoning_content"] {
        let server = ModelServer::reacting(move |request| match request.number {
            0 => Response::call("glob", json!({"pattern": "*"})),
            _ if request.text().contains(demand) => Response::answer("Done."),
            _ => Response::error(400, &format!("A call is missing its {demand}")),
        });
        assert_eq!(run_in(&with_providers(&server, ""), Dialect::Chat, &[]).ok(), "Done.\n");
    }
}

#[test]
fn the_system_prompt_and_the_last_message_are_marked_for_the_cache() {
    let (short, long) = (json!({"type": "ephemeral"}), json!({"type": "ephemeral", "ttl": "1h"}));
    for (cache, mark) in [("5m", short), ("1h", long), ("off", Value::Null)] {
        for (dialect, system) in
            [(Dialect::Messages, "/system/0"), (Dialect::Chat, "/messages/0/content/0")]
        {
            let server = saying([Said::call("c", "glob", GLOB)]);
            let scratch =
                with_providers(&server, "[models.'chat/*']\ncache_marks = 'cache_control'");
            run_in(&scratch, dialect, &["--cache", cache]).ok();
            let request = server.last_request();
            let system = request.body().pointer(system).cloned().unwrap_or_default();
            let last = request.messages().pop().unwrap();
            assert_eq!(
                (&system["cache_control"], &last["content"][0]["cache_control"]),
                (&mark, &mark)
            );
            assert_eq!(
                request.text().matches("cache_control").count(),
                if mark.is_null() { 0 } else { 2 }
            );
        }
    }
}

#[test]
fn a_model_has_its_own_context_size() {
    let server = ModelServer::reacting(|request| match request.number % 2 {
        0 => Response::call("read_file", json!({"path": "big.txt"})),
        _ => Response::answer("Done."),
    });
    let scratch = with_providers(
        &server,
        "context_tokens = 64000\n[models.'chat/small']\ncontext_tokens = 2000",
    );
    scratch.write("big.txt", "some words in a line\n".repeat(300));
    let seen = ["chat/small", "chat/large"].map(|model| {
        scratch.harness(&["run", "x", "--model", model]).ok();
        server.last_request().results()[0].len()
    });
    assert!(seen[0] <= 2000 && seen[1] > 6300, "{seen:?}");
}

#[test]
fn tokens_and_cost_are_counted_for_each_model_of_a_conversation() {
    let server =
        saying(vec![Said { tokens: [3_000_000, 2_000_000, 500_000], ..Said::text("Done.") }; 3]);
    let price = "[models.'messages/m']\nprice = { input = 2, output = 10, cache_read = 0.25 }";
    let scratch = with_providers(&server, price);
    let first = run_in(&scratch, Dialect::Messages, &["--json"]).exits(0).turn_result();
    assert_eq!(first["usage"]["cost"], 7.5);
    let session = first["session"].as_str().unwrap();
    run_in(&scratch, Dialect::Messages, &["--session", session])
        .says("1 step, 3000000 tokens in (2000000 from the cache) and 500000 out, $7.5000")
        .says("messages/m in this conversation, 6000000 tokens in");

    let last =
        run_in(&scratch, Dialect::Chat, &["--json", "--session", session]).exits(0).turn_result();
    let models = &last["models"];
    assert_eq!(
        (&models["messages/m"]["cost"], &models["messages/m"]["cached_tokens"]),
        (&json!(15.0), &json!(4_000_000))
    );
    assert_eq!((&models["chat/m"], last["usage"].get("cost")), (&last["usage"], None));
}

#[test]
fn a_providers_own_figure_for_the_cost_is_taken() {
    for (is_byok, cost) in [(false, 0.25), (true, 3.25)] {
        let usage = json!({"prompt_tokens": 1, "cost": 0.25, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 3}});
        let server = ModelServer::scripted([Response::events([
            json!({"choices": [{"finish_reason": "stop"}], "usage": usage}),
        ])]);
        let scratch = with_providers(&server, "[models.'chat/m']\nreports_cost = true");
        assert_eq!(
            run_in(&scratch, Dialect::Chat, &["--json", "--max-cost", "9"]).turn_result()["usage"]
                ["cost"],
            cost
        );
    }
}

#[test]
fn max_cost_ends_the_turn_and_is_never_passed_in_silence() {
    let step = |tokens| Said { tokens, ..Said::call("c", "glob", GLOB) };
    let price = "[models.'chat/m']\nprice = { input = 1, output = 1 }";
    let server = saying(vec![step([400_000, 0, 0]); 9]);
    let scratch = with_providers(&server, price);
    run_in(&scratch, Dialect::Chat, &["--max-cost", "1"]).exits(3).says("$1, having spent $1.2000");
    run_in(&scratch, Dialect::Messages, &["--max-cost", "1"])
        .exits(2)
        .says("needs a price for messages/m");
    run_in(&scratch, Dialect::Chat, &["--max-cost", "0"])
        .exits(2)
        .says("--max-cost is wrong: 0.0 is less than");
    run_in(&scratch, Dialect::Chat, &["--max-cost", "NaN"]).exits(2).says("--max-cost is wrong");
    assert_eq!(server.requests().len(), 3);

    let uncounted = with_providers(&saying([step([0; 3])]), price);
    run_in(&uncounted, Dialect::Chat, &["--max-cost", "1"])
        .exits(3)
        .says("did not say what its reply cost");
}

#[test]
fn the_variables_that_users_have_set_the_request() {
    let server = saying([]);
    let scratch = with_providers(&server, "");
    let variables = [
        ("TEMPERATURE", "0.5"),
        ("TOP_P", "1"),
        ("PRESENCE_PENALTY", "-0.25"),
        ("LLM_MAX_OUTPUT_TOKENS", "2k"),
    ];
    Outcome::of(scratch.command(&["run", "x", "--model", "chat/m"]).envs(variables)).ok();
    assert_has(
        server.last_request().text(),
        r#""temperature":0.5,"top_p":1.0,"stream_options":{"include_usage":true},"presence_penalty":-0.25,"max_tokens":2048}"#,
    );
}

#[test]
fn the_demo_is_free() {
    let scratch = crate::fixtures::empty_home();
    scratch.configure("max_cost = 1");
    assert_eq!(scratch.harness(&["demo", "--json"]).exits(0).turn_result()["usage"]["cost"], 0.0);
}
