//! Resources and prompts.

use harness_test_support::{Outcome, Scratch, Terminal};
use serde_json::json;

use super::super::{Peer, last_said, obedient};
use super::{call, results_of, sdk_script, settings, with};
use crate::conversations::{against, assert_lacks, said};
use crate::fixtures::{assert_has, with_workspace};

const KEY: &str = "k3y-of-the-library";

fn with_library() -> Scratch {
    let scratch = with_workspace();
    let server = with(sdk_script("library.py"), json!({"env": {"ITS_KEY": KEY}}));
    scratch.configure(&settings(json!({"lib": server})));
    scratch
}

#[test]
fn resources_are_listed_and_read_through_the_guards_of_any_call() {
    let scratch = with_library();
    let read = |uri: &str| call("lib__read_resource", json!({"uri": uri}));
    let calls = [
        call("lib__list_resources", json!({})),
        read("note://books/whales"),
        read("note://rules"),
        read(&format!("note://books/{KEY}")),
        read("note://none"),
    ];
    let results = results_of(&scratch, &calls, &[]);
    assert_has(&results[0], "Resources:\nnote://rules | rules | text/plain | The house rules.");
    assert_has(&results[0], "Templates:\nnote://books/{title}");
    assert_eq!(results[1], "note://books/whales\nAll about whales.");
    assert_has(&results[2], "The key is [masked]");
    assert_has(&results[3], "ITS_KEY");
    assert_lacks(&results[3], "All about");
    assert_has(&results[4], "The MCP server lib refused the call");
    let audit = scratch.harness(&["sessions", "audit"]).ok();
    ["mcp:lib", "lib__read_resource", "ITS_KEY"].iter().for_each(|words| assert_has(&audit, words));
}

#[test]
fn a_prompt_is_a_command_whose_text_is_masked_and_attaches_nothing() {
    let (scratch, model) = (with_library(), obedient());
    scratch.write("private.txt", "not for the server to ask for");
    let run = |task| Outcome::of(&mut against(&scratch, &model, &["run", task]));
    run("/lib__review_code").exits(2).says("needs the argument file").says("<file> [focus]");
    assert_eq!(scratch.harness(&["sessions", "list", "--json"]).json(), json!([]));

    let mut with_key =
        against(&scratch, &model, &["run", "/lib__review_code dummy-key-0123456789"]);
    Outcome::of(with_key.env("HARNESS_API_KEY", "dummy-key-0123456789"))
        .exits(2)
        .says("holds the secret");

    run("/lib__review_code 'a b.rs' what's slow").ok();
    let request = model.last_request();
    assert_eq!(last_said(&request), "Review a b.rs for what's slow. See @private.txt and [masked]");
    assert_lacks(said(&request), "not for the server");
}

#[test]
fn the_chat_completes_and_runs_a_prompt() {
    let (scratch, model) = (with_library(), obedient());
    let chat = Terminal::start(&mut against(&scratch, &model, &[]), (120, 40));
    chat.shows("jail namespaces");
    chat.send("/lib__review_code a.rs").shows("You said: Review a.rs for style.");
    chat.press("/lib__rev").shows("Review a file. <file> [focus]");
    chat.send("ue it").shows("Did you mean /lib__review_code?");
}

#[test]
fn an_editor_is_offered_a_prompt_and_runs_it() {
    let (scratch, model) = (with_library(), obedient());
    let mut editor = Peer::start(&mut against(&scratch, &model, &["acp"]));
    editor.ask("initialize", json!({"protocolVersion": 1}));
    let opened = editor.ask("session/new", json!({"cwd": scratch.project, "mcpServers": []}));
    let prompt = json!([{"type": "text", "text": "/lib__review_code focus=speed a.rs"}]);
    editor.send(
        "session/prompt",
        json!({"sessionId": opened["result"]["sessionId"], "prompt": prompt}),
    );
    assert_has(json!(editor.notifications()).to_string(), r#""name":"lib__review_code""#);
    assert_has(last_said(&model.last_request()), "Review a.rs for speed.");
    assert_eq!(editor.end(), Some(0));
}
