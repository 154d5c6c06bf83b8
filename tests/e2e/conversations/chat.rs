//! Going on in a terminal, where the model can ask.

use harness_test_support::{ModelServer, Response};
use serde_json::json;

use super::{against, answering, is_for_summary, read, said, turn, write};
use crate::fixtures::{assert_has, converse, with_workspace};

#[test]
fn ask_user_is_offered_only_where_someone_can_answer() {
    let scratch = with_workspace();
    let ask = || {
        Response::call(
            "ask_user",
            json!({"question": "Which \u{1b}[2J one?", "options": ["red", "blue"]}),
        )
    };
    let script = || ModelServer::scripted([ask(), ask(), Response::answer("Done.")]);
    let server = script();
    scratch.run(&server, &[]).ok();
    assert!(!server.last_request().tool_names().contains(&"ask_user".into()));
    assert_has(&server.last_request().results()[0], "There is no tool named \"ask_user\"");

    let server = script();
    let lines = [("Your answer: ", "2"), ("Your answer: ", "green"), ("> ", "/exit")];
    converse(&mut scratch.run_command(&server, &["--chat"]), &lines)
        .says("Which \\u{1b}[2J one?")
        .ok();
    assert_eq!(server.last_request().results(), ["blue", "green"]);
    scratch.harness(&["--continue"]).exits(2).says("a chat needs a terminal");
}

#[test]
fn continue_and_resume_open_a_stored_conversation() {
    let scratch = with_workspace();
    scratch.write("../other/a", "");
    let (first, elsewhere) = (
        turn(&scratch, [read("first")], &[]),
        turn(&scratch, [read("elsewhere")], &["--folder", "../other"]),
    );
    turn(&scratch, [read("latest")], &[]);
    for (arguments, choice, words) in [
        (&["--continue"][..], None, "latest"),
        (&["--resume"], Some("2"), "first"),
        (&["--resume", &first], None, "first"),
        (&["sessions", "resume", &elsewhere], None, "elsewhere"),
    ] {
        let server = answering();
        let lines: Vec<_> = choice
            .map(|it| ("Which one", it))
            .into_iter()
            .chain([("> ", "More."), ("> ", "/exit")])
            .collect();
        assert_eq!(converse(&mut against(&scratch, &server, arguments), &lines).ok(), "Done.\n");
        assert_has(&server.last_request().results()[0], words);
    }
}

#[test]
fn undo_and_compact_work_within_a_conversation() {
    let scratch = with_workspace();
    let server = ModelServer::reacting(|request| match request.number {
        0 => Response::calls([write("made", ""), ("ask_user", json!({"question": "Why?"}))]),
        _ => Response::answer(if is_for_summary(request) { "A summary." } else { "Done." }),
    });
    let mut lines =
        ["Make it.", "An answer.", "/undo 2", "/undo", "/nothing", "/compact", "Go on.", "/exit"]
            .map(|line| ("> ", line));
    lines[1].0 = "Your answer: ";
    converse(&mut against(&scratch, &server, &[]), &lines)
        .says("so nothing is done")
        .says("Undid turn 1")
        .says("there is no command /nothing")
        .ok();
    assert!(!scratch.project.join("made").exists());
    ["Make it.", "the user answered: An answer.", "A summary.", "took back", "Go on."]
        .iter()
        .for_each(|words| assert_has(said(&server.last_request()), words));
}
