//! Folding and summarising.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use harness_test_support::{Dialect, ModelServer, Outcome, Request, Response, Said, Scratch};
use serde_json::json;

use super::{
    against, answering, assert_lacks, is_for_summary, last_text, log_of, read, said, system_of,
    turn, write,
};
use crate::fixtures::{assert_has, with_workspace};

fn with_files(config: &str) -> Scratch {
    let scratch = with_workspace();
    scratch.configure(config);
    for file in 0..60 {
        scratch.write(&format!("f{file}"), format!("text of file {file}\n").repeat(200));
    }
    scratch
}

/// Reads that many files, with these words beside each call.
fn reader(
    files: usize,
    words: &str,
    summary: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> ModelServer {
    let (step, text) = (AtomicUsize::new(0), words.to_owned());
    ModelServer::reacting(move |request| {
        if is_for_summary(request) {
            return summary(request);
        }
        match step.fetch_add(1, Relaxed) {
            file if file < files => {
                let call =
                    Said::call("c", "read_file", &json!({"path": format!("f{file}")}).to_string());
                Dialect::Chat.stream(&Said {
                    text: text.clone(),
                    thought: "private reasoning",
                    ..call
                })
            }
            _ => Response::answer("Done."),
        }
    })
}

fn saved_file(stub: &str) -> String {
    fs::read_to_string(stub.split("saved in ").nth(1).unwrap().split(' ').next().unwrap()).unwrap()
}

#[test]
fn old_results_are_folded_first_and_their_stubs_name_the_saved_files() {
    let scratch = with_files("context_tokens = 16000");
    let server = reader(16, "<think>inline thought</think>Reading.", |_| {
        Response::error(400, "no summary is needed")
    });
    let outcome = scratch.run(&server, &["--json"]).exits(0);

    let compactions = outcome.events_of("compacted");
    assert!(!server.requests().iter().any(is_for_summary));
    assert_eq!(compactions[0]["reason"], "budget");
    assert!(
        (12_800..14_400).contains(&compactions[0]["tokens_before"].as_u64().unwrap()),
        "{}",
        compactions[0]["tokens_before"]
    );
    let (results, messages) = (server.last_request().results(), server.last_request().messages());
    assert!(results[0].starts_with("[Folded") && results[0].len() < 400);
    assert_eq!(saved_file(&results[0]), server.requests()[1].results()[0]);
    assert_has(&results[15], "200\ttext of file 15");
    assert_eq!(
        (&messages[1]["content"], &messages[2]["content"]),
        (&json!("Do the task."), &json!("Reading."))
    );
    assert_lacks(messages[2].to_string(), "private reasoning");
    assert_has(messages[messages.len() - 2].to_string(), "private reasoning");
}

#[test]
fn a_summary_keeps_the_task_later_instructions_recent_messages_and_changed_files() {
    let scratch = with_files("context_tokens = 8000");
    turn(&scratch, [write("made.txt", "new")], &[]);
    let server = reader(40, &"Long words. ".repeat(100), |request| {
        Response::answer(&format!("<think>Hm.</think>Summary {}.", request.number))
    });
    let outcome = Outcome::of(&mut against(
        &scratch,
        &server,
        &["run", "-c", "Never touch the {summary} tests."],
    ))
    .says("Summarised the conversation");
    assert_eq!(outcome.ok(), "Done.\n");

    let summaries: Vec<_> = server.requests().into_iter().filter(is_for_summary).collect();
    assert!(summaries.len() > 2 && summaries.iter().all(|it| it.tool_names().is_empty()));
    assert_has(last_text(&summaries[1]), &format!("Summary {}.", summaries[0].number));
    assert!(last_text(&summaries[1]).starts_with("[earlier summary]"));
    let first = server.last_request().messages()[1]["content"].as_str().unwrap().to_owned();
    assert_has(
        &first,
        "Do the task.\n</user_message>\n<user_message>\nNever touch the {summary} tests.",
    );
    assert_has(
        &first,
        &format!("<summary>\nSummary {}.\n</summary>", summaries.last().unwrap().number),
    );
    assert_has(&first, "made.txt (new)");
    assert_has(last_text(&server.last_request()), "200\ttext of file 39");

    scratch.configure("");
    let again = answering();
    scratch.run(&again, &["--continue"]).ok();
    assert!(again.last_request().messages().starts_with(&server.last_request().messages()));
}

#[test]
fn settings_bound_what_stays_whole_and_how_long_a_summary_is() {
    let first_fold = |setting: &str| {
        let scratch = with_files(&format!("context_tokens = 60000\n{setting}"));
        let server = reader(55, "", |_| Response::answer("Summary."));
        scratch.run(&server, &[]).ok();
        let mut all = server.requests().into_iter().map(|request| request.results());
        let results = all.find(|it| it.iter().any(|it| it.starts_with("[Folded"))).unwrap();
        results.iter().filter(|it| !it.starts_with("[Folded")).count()
    };
    // Each result has about 1,200 tokens.
    let kept = ["", "compact_recent_tokens = 1", "compact_recent_tokens = 9000"].map(first_fold);
    assert!(matches!(kept, [4, 1, 6..=8]), "{kept:?}");

    let scratch = with_files("context_tokens = 8000\ncompact_summary_tokens = 200");
    let long_summary = |_: &Request| Response::answer(&"Wordy. ".repeat(400));
    let server = reader(30, &"Long words. ".repeat(100), long_summary);
    scratch.run(&server, &[]).ok();
    assert_has(
        system_of(&server.requests().into_iter().find(is_for_summary).unwrap()),
        "most 100 words",
    );
    assert!((1..120).contains(&said(&server.last_request()).matches("Wordy.").count()));
}

#[test]
fn a_failed_summary_loses_nothing() {
    for failure in [
        Response::error(400, "no"),
        Response::answer(" "),
        Response::deltas([json!({"content": "Cut"})], "length"),
    ] {
        let scratch = with_files("context_tokens = 8000");
        let server = reader(40, &"Long words. ".repeat(100), move |_| failure.clone());
        scratch
            .run(&server, &[])
            .fails("the summary failed")
            .says("the conversation is kept as it was");
        let steps = server.requests().iter().filter(|it| !is_for_summary(it)).count();

        scratch.configure("");
        let again = answering();
        scratch.run(&again, &["--continue"]).ok();
        let results = again.last_request().results();
        assert_eq!(
            (results.len(), said(&again.last_request()).matches("Long words.").count()),
            (steps, steps * 100)
        );
        assert_has(saved_file(&results[0]), "200\ttext of file 0");
    }
}

#[test]
fn the_trigger_can_be_a_token_count_and_goes_by_the_providers_count() {
    let (scratch, server) = (with_files(""), reader(16, "", |_| Response::answer("Summary.")));
    let outcome = Outcome::of(
        scratch.run_command(&server, &["--json"]).env("AUTO_COMPACT_TRIGGER_TOKENS", "8k"),
    )
    .exits(0);
    assert!(
        (8192..10_000)
            .contains(&outcome.events_of("compacted")[0]["tokens_before"].as_u64().unwrap())
    );

    for (counted, compactions) in [(20_000, 0), (110_000, 1)] {
        let step = |tokens| {
            Dialect::Chat.stream(&Said {
                tokens: [tokens, 0, 5],
                ..Said::call("c", "read_file", r#"{"path": "f0"}"#)
            })
        };
        let server = ModelServer::scripted([step(1000), step(counted), Response::answer("Done.")]);
        assert_eq!(
            scratch.run(&server, &["--json"]).exits(0).events_of("compacted").len(),
            compactions
        );
    }
}

#[test]
fn a_refusal_as_too_long_is_compacted_and_tried_a_bounded_number_of_times() {
    let (scratch, step) = (with_files(""), AtomicUsize::new(0));
    let server = ModelServer::reacting(move |request| match request.bytes.len() {
        30_000.. => Response::error(400, "prompt is too long"),
        _ if is_for_summary(request) => Response::answer("Summary."),
        _ if step.fetch_add(1, Relaxed) < 30 => Response::call("read_file", read("f1").1),
        _ => Response::answer("Done."),
    });
    let outcome = scratch.run(&server, &["--json"]).exits(0);
    assert_eq!(outcome.events_of("compacted")[0]["reason"], "overflow");
    assert_eq!(server.requests().iter().filter(|it| it.bytes.len() >= 30_000).count(), 1);

    let refusing = ModelServer::reacting(|request| match is_for_summary(request) {
        true => Response::answer("Summary."),
        false => Response::error(400, "prompt is too long"),
    });
    scratch.run(&refusing, &["--continue"]).fails("even when compacted");
    assert!((2..=4).contains(&refusing.requests().iter().filter(|it| !is_for_summary(it)).count()));
}

#[test]
fn after_an_idle_hour_old_results_are_folded() {
    let (scratch, server) = (with_files(""), answering());
    let log = log_of(&scratch, &turn(&scratch, [read("f0")], &[]));
    scratch.run(&server, &["--continue"]).ok();
    assert_has(&server.last_request().results()[0], "200\ttext of file 0");

    fs::write(&log, fs::read_to_string(&log).unwrap().replace(r#""time":"20"#, r#""time":"19"#))
        .unwrap();
    let outcome = scratch.run(&server, &["--continue", "--json"]).exits(0);
    assert_eq!(outcome.events_of("compacted")[0]["reason"], "idle");
    assert_has(saved_file(&server.last_request().results()[0]), "200\ttext of file 0");
}

#[test]
fn a_message_too_long_for_the_context_is_saved_and_the_conversation_goes_on() {
    let (scratch, server) = (with_files("context_tokens = 8000"), answering());
    let task = format!("Start.\n{}End.", "a pasted line\n".repeat(8000));
    Outcome::of(&mut against(&scratch, &server, &["run", &task]))
        .says("A message is too long")
        .ok();
    let sent = last_text(&server.last_request());
    assert!(
        sent.starts_with("Start.")
            && sent.ends_with("End.")
            && server.last_request().bytes.len() < 32_000
    );
    assert_eq!(saved_file(&sent), task);
    scratch.run(&server, &["--continue"]).ok();

    scratch.configure("context_tokens = 1000");
    scratch.run(&server, &[]).exits(3).says("cannot be made to fit a context of 1000");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_long_task_is_not_cut_for_results_or_for_a_refusal_and_brings_no_summary_at_each_step() {
    let scratch = with_files("context_tokens = 16000\ncompact_at_tokens = 5000");
    scratch.write("large", "a long line of a large file\n".repeat(2000));
    let task = format!("{}the middle{}", "A rule. ".repeat(1200), "A rule. ".repeat(1200));
    let server = ModelServer::reacting(|request| match request.number {
        _ if is_for_summary(request) => Response::answer("Summary."),
        0 => Response::calls(vec![read("large"); 8]),
        1..30 => Response::call("glob", json!({"pattern": "f1*"})),
        _ => Response::answer("Done."),
    });
    Outcome::of(&mut against(&scratch, &server, &["run", &task])).ok();
    let (summaries, steps): (Vec<_>, Vec<_>) =
        server.requests().into_iter().partition(is_for_summary);
    assert!(
        steps.iter().all(|request| said(request).contains(&task)) && summaries.len() < 5,
        "{}",
        summaries.len()
    );

    let refusing = ModelServer::reacting(|_| {
        Response::error(400, "input length and `max_tokens` exceed context limit")
    });
    scratch.run(&refusing, &["--continue"]).fails("even when compacted");
    scratch.run(&server, &["--continue"]).ok();
    assert_has(said(&server.last_request()), &task);
}

#[test]
fn a_size_that_was_taken_after_a_refusal_is_not_compacted_once_its_real_count_is_known() {
    let scratch = with_files("");
    turn(&scratch, (0..8).map(|_| read("f0")), &[]);
    let server = ModelServer::reacting(|request| {
        let said = match request.number {
            0 => return Response::error(400, "prompt is too long"),
            1 => Said::call("c", "glob", r#"{"pattern": "none"}"#),
            _ => Said::text("Done."),
        };
        Dialect::Chat.stream(&Said { tokens: [request.bytes.len() as u64, 0, 5], ..said })
    });
    assert_eq!(
        scratch.run(&server, &["--continue", "--json"]).exits(0).events_of("compacted").len(),
        1
    );
}

#[test]
fn every_step_has_the_output_schema_although_a_summary_replaces_it() {
    let scratch = with_files("context_tokens = 16000");
    scratch.write("schema.json", r#"{"type": "array", "title": "the-schema"}"#);
    let server = reader(12, &"Reading on. ".repeat(500), |_| Response::answer("I read files."));
    scratch.run(&server, &["--output-schema", "schema.json"]).exits(3);
    let (summaries, steps): (Vec<_>, Vec<_>) =
        server.requests().into_iter().partition(is_for_summary);
    assert!(!summaries.is_empty());
    steps.iter().for_each(|request| assert_has(said(request), "the-schema"));
}
