//! Rate limits, and one model taking over from another.

use harness_test_support::{Dialect, ModelServer, Request, Response, Said};
use serde_json::json;

use super::{GLOB, run_in, with_providers};

fn at_once(status: u16) -> Response {
    Response::error(status, "Not now").header("retry-after", "0")
}

fn done(request: &Request) -> Response {
    Dialect::of(request).stream(&Said::text("Done."))
}

/// The first letter of each request's dialect.
fn asked(server: &ModelServer) -> String {
    server.requests().iter().map(|request| Dialect::of(request).name().remove(0)).collect()
}

#[test]
fn a_rate_limit_is_waited_out_beyond_the_retries_of_other_failures() {
    let server =
        ModelServer::reacting(
            |request| if request.number < 7 { at_once(429) } else { done(request) },
        );
    run_in(&with_providers(&server, ""), Dialect::Chat, &[]).says("Retry 7 in").ok();

    let server = ModelServer::reacting(|_| at_once(429));
    run_in(&with_providers(&server, "max_wait_seconds = 1"), Dialect::Chat, &[])
        .fails("max_wait_seconds (1)");
    let server = ModelServer::reacting(|_| at_once(503));
    run_in(&with_providers(&server, ""), Dialect::Chat, &[]).fails("Gave up after 5 retries");
}

#[test]
fn geminis_wait_is_read_from_its_body_and_a_daily_quota_is_not_waited_for() {
    let limit = |quota: &str| {
        let details = json!([{"violations": [{"quotaId": quota}]}, {"retryDelay": "0.125s"}]);
        Response::raw(
            429,
            json!([{"error": {"code": 429, "message": "Quota", "details": details}}]).to_string(),
        )
    };
    let server = ModelServer::scripted([limit("RequestsPerMinute"), limit("RequestsPerDay")]);
    let retries = run_in(&with_providers(&server, ""), Dialect::Chat, &["--json"])
        .exits(1)
        .events_of("retry");
    assert_eq!(retries.iter().map(|retry| &retry["wait_ms"]).collect::<Vec<_>>(), [125]);
}

#[test]
fn on_a_quota_or_an_outage_the_next_model_takes_over_mid_turn_and_stays() {
    let server = ModelServer::reacting(|request| match (Dialect::of(request), request.number) {
        (dialect, 0 | 5) => dialect.stream(&Said::call("", "glob", GLOB)),
        (Dialect::Chat, _) => Response::error(402, "No credit"),
        (Dialect::Messages, _) => at_once(529),
        _ => done(request),
    });
    let scratch = with_providers(&server, "fallback = ['chat/m', 'messages/m', 'responses/m']");
    let outcome = run_in(&scratch, Dialect::Chat, &["--json"]).exits(0);
    assert_eq!(asked(&server), "ccmmmrr");
    let switches: Vec<_> = outcome
        .events_of("model_switched")
        .iter()
        .map(|it| json!([it["from"], it["to"]]))
        .collect();
    assert_eq!(switches, [json!(["chat/m", "messages/m"]), json!(["messages/m", "responses/m"])]);
    assert_eq!(server.last_request().exchanges().len(), 4);
    let models =
        outcome.turn_result()["models"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(models, ["chat/m", "responses/m"]);
}

#[test]
fn when_no_model_answers_the_one_that_will_recover_is_waited_for() {
    let server = ModelServer::reacting(|request| match Dialect::of(request) {
        Dialect::Chat if request.number < 7 => at_once(429),
        Dialect::Chat => done(request),
        _ => Response::error(401, "Bad key"),
    });
    run_in(&with_providers(&server, ""), Dialect::Chat, &["--fallback", "messages/m"])
        .says("Switching from chat/m to messages/m: the model's server answered 429")
        .says("Switching from messages/m to chat/m: the model's server answered 401")
        .ok();
    assert_eq!(asked(&server), "cccmcccc");
}

#[test]
fn a_wrong_key_is_not_hidden_by_a_fallback_and_a_missing_one_only_drops_it() {
    let server = ModelServer::reacting(|_| Response::error(401, "Bad key"));
    let scratch = with_providers(&server, "fallback = ['groq', 'messages/m']");
    run_in(&scratch, Dialect::Chat, &[])
        .fails("Check the key")
        .says("The fallback groq is left out");
    run_in(&scratch, Dialect::Chat, &["--fallback", "grok/x"]).exits(2).says("Did you mean groq?");
    assert_eq!(asked(&server), "c");
}

#[test]
fn of_two_limited_models_the_one_that_is_free_sooner_is_waited_for() {
    let server = ModelServer::reacting(|request| match (Dialect::of(request), request.number) {
        (Dialect::Chat, 0) => Response::error(429, "Soon").header("retry-after", "1"),
        (Dialect::Chat, _) => done(request),
        _ => Response::error(429, "Much later").header("retry-after", "3000"),
    });
    run_in(
        &with_providers(&server, "max_retries = 0"),
        Dialect::Chat,
        &["--fallback", "messages/m"],
    )
    .ok();
    assert_eq!(asked(&server), "cmc");
}
