//! `harness research`.

use std::sync::Barrier;

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch};
use serde_json::json;

use super::{against, answering, assert_lacks, is_sub_agents, last_text, said, system_of};
use crate::fixtures::{assert_has, with_workspace};
use crate::web::and_web;

/// Its search finds `/found`, and each page links to `/linked`.
fn web() -> (Scratch, ModelServer) {
    web_for(and_web(with_workspace()))
}

fn web_for(scratch: Scratch) -> (Scratch, ModelServer) {
    let site = ModelServer::reacting(|request| {
        let found = format!("http://{}/found", request.headers["host"]);
        match request.path.as_str() {
            "/missing" => Response::raw(404, ""),
            "/moved" => Response::raw(302, "").header("location", "/landed"),
            path if path.contains("q=") => Response::raw(
                200,
                json!({"results": [{"title": "Found", "url": found, "content": "Words."}]})
                    .to_string(),
            ),
            _ => Response::raw(200, "<title>Page</title><p>See <a href='/linked'>more</a>.</p>")
                .header("content-type", "text/html"),
        }
    });
    scratch.configure(&format!("[packages.web]\nsearxng_url = 'http://{}'", site.address()));
    (scratch, site)
}

fn research(scratch: &Scratch, site: &ModelServer, model: &ModelServer) -> Outcome {
    Outcome::of(&mut against(
        scratch,
        model,
        &["research", "Why tides?", "--allow-host", site.address()],
    ))
}

fn is_for_split(request: &Request) -> bool {
    system_of(request).starts_with("Split")
}

#[test]
fn four_parts_run_at_once_and_the_answer_cites_only_what_was_fetched_or_found() {
    cites_only_what_was_fetched_or_found(web());
}

#[test]
fn so_it_does_with_the_released_package_that_declares_no_sources() {
    let scratch = with_workspace();
    scratch.harness(&["install", "web@=0.1.0"]).exits(0);
    cites_only_what_was_fetched_or_found(web_for(scratch));
}

#[test]
fn a_declared_source_reaches_no_model_and_holds_for_a_cached_page() {
    let (scratch, site) = web();
    let root = format!("http://{}", site.address());
    let arguments = json!({"url": format!("{root}/moved")});
    let fetched = scratch
        .harness(&["call", "web_fetch", &arguments.to_string(), "--allow-host", site.address()])
        .ok();
    assert!(!fetched.contains("harness.sources") && !fetched.contains("/moved"), "{fetched}");

    // The host now sees no request, so only the package can say where the redirect led.
    let cited = format!("See {root}/landed, not {root}/linked.");
    let model = ModelServer::reacting(move |request| match request.results().as_slice() {
        _ if is_for_split(request) => Response::answer(r#"["Moon?"]"#),
        [] => Response::call("web_fetch", arguments.clone()),
        _ => Response::answer(&cited),
    });
    let answer = research(&scratch, &site, &model).ok();
    assert_eq!(answer, format!("See {root}/landed, not [unverified source removed].\n"));
    assert_eq!(site.requests().iter().filter(|it| it.path == "/landed").count(), 1);
}

fn cites_only_what_was_fetched_or_found((scratch, site): (Scratch, ModelServer)) {
    let (root, all) = (format!("http://{}", site.address()), Barrier::new(4));
    let cited = format!(
        "[A]({root}/page#part), {root}/found/, <{root}/landed>. Not [B]({root}/linked), {root}/missing or https://example.org/made-up."
    );
    let model = ModelServer::reacting(move |request| {
        let fetch = |path| ("web_fetch", json!({"url": format!("{root}{path}")}));
        match request.results().as_slice() {
            _ if is_for_split(request) => Response::answer(
                "```json\n[\"Moon?\", \"Sun?\", \"Wind?\", \"Coast?\", \"Fifth?\"]\n```",
            ),
            _ if !is_sub_agents(request) => Response::answer(&cited),
            [] => match (all.wait(), said(request).contains("Wind?")) {
                (_, true) => Response::error(400, "this branch breaks"),
                _ => Response::calls([
                    ("web_search", json!({"query": "https://example.org/made-up"})),
                    fetch("/page"),
                    fetch("/moved"),
                    fetch("/missing"),
                ]),
            },
            _ => Response::answer("A finding, from https://example.org/invented."),
        }
    });
    let answer =
        research(&scratch, &site, &model).says("Taken out, as no call fetched or found them").ok();

    let expected = "[A](/page#part), /found/, </landed>. Not B [unverified source removed], [unverified source removed] or [unverified source removed].\n\nNot researched to the end:\n- Wind? (";
    assert_has(answer.replace(&format!("http://{}", site.address()), ""), expected);
    assert_has(&answer, "this branch breaks");
    let merge = last_text(&model.last_request());
    assert_eq!(merge.matches("A finding, from [unverified source removed].").count(), 3, "{merge}");
    assert_lacks(&merge, "Fifth?");
    let branch = model.requests().into_iter().find(is_sub_agents).unwrap();
    assert!(
        branch.tool_names().contains(&"web_fetch".into())
            && !branch.offered_tools().contains(&"write_file".into())
    );

    let again = answering();
    scratch.run(&again, &["--continue"]).ok();
    assert_eq!(again.last_request().messages()[3]["content"], answer.trim_end());
}

#[test]
fn if_the_split_fails_the_question_is_researched_whole() {
    let (scratch, site) = web();
    for failure in [Response::answer("I cannot."), Response::error(400, "no")] {
        let model = ModelServer::scripted([failure, Response::answer("The moon.")]);
        assert_eq!(research(&scratch, &site, &model).says("researched whole").ok(), "The moon.\n");
        assert_has(last_text(&model.last_request()), "Research this: Why tides?");
    }
    let failing = ModelServer::scripted([]);
    assert_eq!(
        research(&scratch, &site, &failing).fails("no part of the research found anything").stdout,
        ""
    );
}

#[test]
fn if_the_merge_fails_the_findings_are_the_answer() {
    let (scratch, site) = web();
    let model =
        ModelServer::scripted([r#"["Moon?", "Sun?"]"#, "Pull.", "Pull."].map(Response::answer));
    let outcome = research(&scratch, &site, &model).fails("the answer is incomplete");
    assert_eq!(outcome.stdout, "## Moon?\n\nPull.\n\n## Sun?\n\nPull.\n");
}

#[test]
fn at_the_step_limit_the_answer_is_incomplete() {
    let (scratch, site) = web();
    scratch.configure("max_steps = 1");
    let model = ModelServer::scripted([
        Response::answer("[]"),
        Response::call("glob", json!({"pattern": "*"})),
        Response::answer("So far."),
    ]);
    assert_has(research(&scratch, &site, &model).exits(3).says("incomplete").stdout, "So far.");
}
