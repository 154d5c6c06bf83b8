//! Whole conversations, of which every request must be accepted.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use harness_test_support::{Dialect, Request, Said, StrictServer};
use serde_json::json;

use super::{Setup, call, images, lab};
use crate::fixtures::{assert_has, picture};

/// Makes three tests of each function that takes a dialect.
macro_rules! in_each_dialect {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use harness_test_support::Dialect;

            #[test]
            fn chat() {
                super::$name(Dialect::Chat);
            }

            #[test]
            fn messages() {
                super::$name(Dialect::Messages);
            }

            #[test]
            fn responses() {
                super::$name(Dialect::Responses);
            }
        }
    )*};
}

in_each_dialect!(
    default_tools,
    tools_on_demand,
    root_alternatives,
    old_drafts,
    loose_schemas,
    odd_names,
    a_huge_image,
    many_wide_images,
    over_a_hundred_images,
    reasoning,
    text_beside_calls,
    compaction,
    switching_models,
);

/// Adds reasoning, except in chat completions, where OpenAI's types have no place for it.
fn thinking(dialect: Dialect, said: Said) -> Said {
    Said { thought: if dialect == Dialect::Chat { "" } else { "Hm." }, ..said }
}

fn count_images(request: &Request) -> usize {
    // These are how a PNG and a JPEG start in base64.
    ["iVBORw0KGgo", "/9j/"].iter().map(|start| request.text().matches(start).count()).sum()
}

fn default_tools(dialect: Dialect) {
    let setup = Setup::saying([]);
    setup.scratch.configure(&super::providers_at(&setup.server));
    setup.accepted(dialect, &["--tools", "read_pdf"]);
    picture(&setup.scratch, "a.png");
    setup.accepted(dialect, &["--cache", "1h", "--reasoning", "high", "--images", "a.png"]);
    assert_has(setup.server.last_request().text(), "run_command");
}

fn tools_on_demand(dialect: Dialect) {
    let setup = Setup::saying([
        call("a", "load_tools", json!({"names": ["lab__any", "lab__broken"]})),
        call("b", "call_tool", json!({"name": "lab__any", "arguments": {"url": "b"}})),
        images("c", &[9000]),
    ]);
    setup.accepted(dialect, &[]);
    assert_has(setup.server.last_request().text(), r#"Got {\"url\":\"b\"}"#);
    assert_eq!(count_images(&setup.server.last_request()), 1);
}

fn root_alternatives(dialect: Dialect) {
    let both = json!({"path": "a", "url": "b"});
    let setup =
        Setup::saying([call("a", "lab__any", json!({"url": "b"})), call("b", "lab__one", both)]);
    setup.accepted(dialect, &["--tools", "lab__any,lab__one,lab__all"]);
    let sent = setup.server.last_request().text();
    assert_has(&sent, "Give one of these sets of parameters: (path), (url).");
    assert_has(&sent, r#"Got {\"url\":\"b\"}"#);
    // The original schema still decides what is valid.
    assert_has(&sent, "Invalid arguments");
}

fn old_drafts(dialect: Dialect) {
    Setup::saying([]).accepted(dialect, &["--tools", "lab__draft4"]);
}

fn loose_schemas(dialect: Dialect) {
    let setup = Setup::saying([call("a", "lab__loose", json!({"tags": [1], "when": "now"}))]);
    setup.accepted(dialect, &["--tools", "lab__loose"]);
    assert_has(setup.server.last_request().text(), "Got {");
}

fn odd_names(dialect: Dialect) {
    let server = StrictServer::reacting(move |request| {
        let text = request.text();
        let top = text.find("_top_").map_or("$top", |at| &text[at..at + 13]);
        let said = if request.number == 0 {
            call("a", "lab__odata", json!({top: 5}))
        } else {
            Said::text("Done.")
        };
        dialect.stream(&said)
    });
    let setup = Setup::new(server, "");
    setup.accepted(dialect, &["--tools", "lab__odata,lab__dotted.name"]);
    let mut to_lab = setup.lab.requests().into_iter().map(|it| it.body());
    let called = to_lab.find(|it| it["method"] == "tools/call").unwrap();
    assert_eq!(called["params"]["arguments"], json!({"$top": 5}));
}

fn a_huge_image(dialect: Dialect) {
    let setup = Setup::saying([images("a", &[8000, 9000])]);
    setup
        .accepted(dialect, &["--tools", "lab__images"])
        .says(r#"image 2 from lab__images {"widths":[8000,9000]} is scaled down from 9000×2"#);
    // The session has the original, as one from an earlier release would.
    setup.accepted(dialect, &["--tools", "lab__images", "--continue"]);
    let request = setup.server.last_request();
    assert_eq!(count_images(&request), 2);
    assert_has(request.text(), &lab::png(8000));
    assert_has(request.text(), "An image here is scaled down from 9000×2");
}

fn many_wide_images(dialect: Dialect) {
    let setup =
        Setup::saying([images("a", &[2001; 8]), images("b", &[9; 8]), images("c", &[9; 5])]);
    setup.accepted(dialect, &["--tools", "lab__images"]);
    let has_original = |request: &Request| request.text().contains(&lab::png(2001));
    let requests = setup.server.requests();
    assert_eq!(requests.iter().map(has_original).collect::<Vec<_>>(), [false, true, true, false]);
    assert_eq!(count_images(&requests[3]), 21);
}

fn over_a_hundred_images(dialect: Dialect) {
    let ids = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m"];
    let calls = ids.into_iter().flat_map(|id| images(id, &[1; 8]).calls).collect();
    let script = [Said { calls, ..Said::default() }, images("n", &[7])];
    let setup = Setup::new(StrictServer::saying(script), "context_tokens = 1000000");
    let outcome = setup.accepted(dialect, &["--tools", "lab__images"]);
    assert_eq!(outcome.stderr.matches("The oldest 50 images are left out").count(), 1);
    let request = setup.server.last_request();
    assert_eq!(count_images(&request), 55);
    assert_has(request.text(), &lab::png(7));
}

fn reasoning(dialect: Dialect) {
    let script = [call("a", "lab__filler0", json!({})), Said::text("Done.")];
    let setup = Setup::saying(script.map(|said| thinking(dialect, said)));
    setup.accepted(dialect, &["--tools", "lab__filler0"]);
    setup.accepted(dialect, &["--tools", "lab__filler0", "--continue"]);
    let signatures = setup.server.last_request().text().matches("signed:Hm.").count();
    assert_eq!(signatures, if dialect == Dialect::Chat { 0 } else { 2 });
}

/// Also blank text, a result with no content, and the last request at the limit on steps.
fn text_beside_calls(dialect: Dialect) {
    let with_text = |text: &str, id| Said { text: text.to_owned(), ..images(id, &[]) };
    let setup = Setup::saying([with_text("Looking.", "a"), with_text("\n\n", "b")]);
    setup.run(dialect, &["--tools", "lab__images", "--max-steps", "2"]);
    setup.accepted(dialect, &["--tools", "lab__images", "--continue"]);
    assert_has(setup.server.requests()[2].text(), "tool_choice");
}

fn compaction(dialect: Dialect) {
    const IDS: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
    let steps = AtomicUsize::new(0);
    let server = StrictServer::reacting(move |request| {
        let is_for_summary = request.body()["tools"].is_null();
        let step = if is_for_summary { None } else { IDS.get(steps.fetch_add(1, Relaxed)) };
        let said = step.map_or(Said::text("Done."), |id| Said {
            text: "Words. ".repeat(500),
            ..images(id, &[9])
        });
        dialect.stream(&thinking(dialect, said))
    });
    let setup = Setup::new(server, "context_tokens = 12000");
    let outcome = setup.accepted(dialect, &["--tools", "lab__images"]);
    outcome.says("Summarised the conversation");
    assert!(setup.server.requests().iter().any(|it| it.text().contains("Folded to save room")));
}

/// Starts in one dialect, and goes through the others and back.
fn switching_models(first: Dialect) {
    let order: Vec<_> =
        Dialect::ALL.into_iter().cycle().skip_while(|it| *it != first).take(4).collect();
    // Each id is one that the dialect which makes it accepts, and that another refuses.
    let turn = |(dialect, is_first): (Dialect, bool)| {
        let id = match dialect {
            _ if !is_first => "last",
            Dialect::Chat => "functions.images:0",
            Dialect::Messages => "toolu_0123456789012345678901234567890123456789",
            Dialect::Responses => "call|0",
        };
        [images(id, &[9000]), Said::text("Done.")].map(|said| thinking(dialect, said))
    };
    let setup = Setup::saying(order.iter().copied().zip([true, true, true, false]).flat_map(turn));
    setup.accepted(first, &["--tools", "lab__images"]);
    for dialect in &order[1..] {
        setup.accepted(*dialect, &["--tools", "lab__images", "--continue"]);
    }
    assert_eq!(count_images(&setup.server.last_request()), 4);
}
