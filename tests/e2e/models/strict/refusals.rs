//! What the user and the model learn when a provider refuses something, and how the turn goes on.

use harness_test_support::{Dialect, Request, Response, Said, StrictServer};
use serde_json::json;

use super::{Setup, images, lab};
use crate::fixtures::assert_has;

const IMAGES: [&str; 2] = ["--tools", "lab__images"];

/// A strict server with one more rule, which gives a refusal or `None`.
fn refusing(
    script: impl IntoIterator<Item = Said>,
    rule: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static,
) -> Setup {
    let script = std::sync::Mutex::new(Vec::from_iter(script).into_iter());
    let server = StrictServer::reacting(move |request| {
        let next = || script.lock().unwrap().next().unwrap_or(Said::text("Done."));
        rule(request).unwrap_or_else(|| Dialect::of(request).stream(&next()))
    });
    Setup::new(server, "")
}

fn has_images(request: &Request, widths: &[u32]) -> Vec<bool> {
    widths.iter().map(|width| request.text().contains(&lab::png(*width))).collect()
}

#[test]
fn a_refused_tool_is_named_and_left_out_also_after_a_resume() {
    for dialect in Dialect::ALL {
        let setup = Setup::saying([images("a", &[9])]);
        let tools = ["--tools", "lab__broken,lab__broken_too,lab__images"];
        for flags in [&tools[..], &[tools[0], tools[1], "--continue"]] {
            let outcome = setup
                .run(dialect, flags)
                .says(
                    "goes on without the tool lab__broken, because the model's server answered 400",
                )
                .says("goes on without the tool lab__broken_too, because");
            assert_eq!(outcome.ok(), "Done.\n");
        }
        // Each run learns of each tool once, however many steps it has.
        assert_eq!((setup.server.refused().len(), setup.server.requests().len()), (4, 3));
        let request = setup.server.last_request();
        assert_eq!(request.body()["tools"].as_array().unwrap().len(), 1);
        assert_has(request.text(), "refused their definitions: lab__broken, lab__broken_too.");
    }
}

#[test]
fn a_tool_is_found_although_the_refusal_does_not_say_which() {
    let setup = refusing([], |request| {
        let refusal = Response::error(500, "JSON schema conversion failed: Unrecognized schema");
        request.text().contains(r#""tags""#).then_some(refusal)
    });
    let outcome =
        setup.run(Dialect::Chat, &["--tools", "lab__any,lab__loose,lab__odata,lab__images"]);
    assert_eq!(outcome.says("without the tool lab__loose, because").ok(), "Done.\n");
    assert_eq!(setup.server.last_request().tool_names().len(), 3);
}

#[test]
fn tools_beyond_the_servers_limit_are_named_and_left_out() {
    let setup = Setup::saying([]);
    let names: Vec<_> = (0..lab::FILLERS).map(|number| format!("lab__filler{number}")).collect();
    let outcome = setup.run(Dialect::Chat, &["--tools", &names.join(",")]).exits(0);
    let sent = setup.server.last_request().tool_names();
    assert_eq!(sent.len(), 128);
    for name in names.iter().filter(|name| !sent.contains(name)) {
        assert_has(&outcome.stderr, &format!("the tool {name},"));
    }
}

#[test]
fn a_damaged_image_is_named_and_only_it_is_left_out_also_after_a_resume() {
    for dialect in Dialect::ALL {
        let setup = Setup::saying([images("a", &[7, 0]), images("b", &[9])]);
        for flags in [&IMAGES[..], &[IMAGES[0], IMAGES[1], "--continue"]] {
            let notice = r#"goes on without image 2 from lab__images {"widths":[7,0]}, because"#;
            assert_eq!(setup.run(dialect, flags).says(notice).ok(), "Done.\n");
            let request = setup.server.last_request();
            assert_eq!(has_images(&request, &[7, 0, 9]), [true, false, true]);
            assert_has(request.text(), "An image is left out here");
        }
        assert_eq!(setup.server.refused().len(), 2);
    }
}

#[test]
fn an_image_is_found_by_its_path_even_if_that_is_wrong() {
    for (part, requests) in [(1, 3), (2, 5)] {
        let setup = refusing([images("a", &[7, 8, 9])], move |request| {
            let path = format!("messages.2.content.0.tool_result.content.{part}.image.source");
            has_images(request, &[8])[0].then(|| Response::error(400, &format!("{path}: No")))
        });
        let outcome = setup.run(Dialect::Messages, &IMAGES).says("without image 2 from").exits(0);
        assert_eq!(outcome.stderr.matches("goes on without").count(), 1);
        assert_eq!(has_images(&setup.server.last_request(), &[7, 8, 9]), [true, false, true]);
        assert_eq!(setup.server.requests().len(), requests);
    }
}

#[test]
fn an_image_that_is_refused_inside_a_stream_is_found_by_trial() {
    let setup = refusing([images("a", &[7, 8, 9])], |request| {
        let error = json!({"code": "image_content_policy_violation", "message": "Not allowed."});
        let failed = json!({"type": "response.failed", "response": {"error": error}});
        has_images(request, &[7])[0].then(|| Response::events([failed]))
    });
    setup.run(Dialect::Responses, &IMAGES).says("without image 1 from").says("Not allowed.").ok();
    assert_eq!(has_images(&setup.server.last_request(), &[7, 8, 9]), [false, true, true]);
}

#[test]
fn a_server_that_takes_few_images_gets_the_newest() {
    let setup = refusing([images("a", &[6, 7, 8, 9])], |request| {
        let refusal = Response::error(400, "At most 1 image(s) may be provided in one request.");
        (request.text().matches("data:image").count() > 1).then_some(refusal)
    });
    setup.run(Dialect::Chat, &IMAGES).says("image 3 from").ok();
    assert_eq!(
        has_images(&setup.server.last_request(), &[6, 7, 8, 9]),
        [false, false, false, true]
    );
}

#[test]
fn nothing_is_blamed_if_leaving_it_out_does_not_help() {
    let setup = refusing([images("a", &[7, 8])], |request| {
        (request.number > 0).then(|| Response::error(400, "Could not process image"))
    });
    let outcome = setup.run(Dialect::Messages, &IMAGES).fails("Could not process image");
    assert!(!outcome.stderr.contains("goes on without"), "{outcome:#?}");
    assert!(setup.server.requests().len() < 8);
}

#[test]
fn a_refused_field_names_its_setting() {
    for dialect in Dialect::ALL {
        let setup = Setup::new(StrictServer::saying([]), "[extra_body]\ncolour = 'red'");
        let fix = format!("Change the setting `extra_body.colour` for {}/m", dialect.name());
        setup.run(dialect, &IMAGES).fails(&fix);
    }
    let setup = refusing([], |_| Some(Response::error(400, "max_tokens: must be at least 16")));
    setup.run(Dialect::Messages, &IMAGES).fails("Change the setting `max_output_tokens`");
}

#[test]
fn a_limit_on_output_that_is_too_high_becomes_the_models_own() {
    for (dialect, field, refusal) in [
        (
            Dialect::Chat,
            "max_tokens",
            "max_tokens is too large: 128000. This model supports at most 64000 completion tokens, whereas you provided 128000.",
        ),
        (
            Dialect::Messages,
            "max_tokens",
            "max_tokens: 128000 > 64000, which is the maximum allowed number of output tokens for claude-haiku-4-5-20251001",
        ),
    ] {
        let server = StrictServer::reacting(move |request| match request.body()[field] == 64000 {
            true => dialect.stream(&Said::text("Done.")),
            false => Response::error(400, refusal),
        });
        let setup = Setup::new(server, "max_output_tokens = 128000\ncontext_tokens = 1000000");
        setup.run(dialect, &IMAGES).says("refuses a `max_output_tokens` over 64000").ok();
    }
}
