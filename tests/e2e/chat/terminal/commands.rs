//! The slash commands. The page has the same table.

use std::process::Command;

use harness_test_support::{ModelServer, Outcome, Response, Terminal};

use super::{CTRL_C, DOWN, READY, SIZE, open};
use crate::chat::{counted, users_messages, with_two_models};
use crate::conversations::{
    against, answering, assert_lacks, is_for_summary, last_text, read, said, shell, turn,
    with_tools, write,
};
use crate::fixtures::{assert_has, bare_home, with_workspace};

#[test]
fn help_and_tools_list_all_there_is() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.write(
        ".harness/commands/review.md",
        "---\ndescription: Look it over\n---\nReview $ARGUMENTS.",
    );
    let chat = open(&scratch, &server, &[]);
    chat.send("/help").shows("Look it over").shows("Unfold or fold");
    for name in "model reasoning cache status compact new clear resume undo diff tools skill research cancel help exit".split(' ') {
        assert_has(chat.text(), &format!("  /{name} "));
    }
    chat.send("/tools")
        .shows("read_file (workspace)")
        .shows("needs --extra-tool str_replace_editor");
    assert!(server.requests().is_empty() && !scratch.home.join("sessions").exists());
    chat.send("/review the cart").shows("Done.");
    assert_eq!(last_text(&server.last_request()), "Review the cart.");
}

#[test]
fn a_wrong_command_says_why_and_stays_in_the_input() {
    let (scratch, server) = (with_workspace(), answering());
    let chat = open(&scratch, &server, &[]);
    for (typed, words) in [
        ("/modle x", "Did you mean /model or /mode?"),
        ("/undo 2", "takes only --git and --partly"),
        ("/cache forever", "one of: 5m, 1h, off"),
        ("/skill ", "there are no skills"),
        ("/skill cook it", "there is no skill \"cook\""),
        ("/zzz now", "there is no command /zzz"),
    ] {
        chat.send(typed)
            .shows(words)
            .shows(&format!("› {}", typed.trim()))
            .hides("Esc cancels")
            .press(CTRL_C)
            .shows(READY);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn the_model_and_its_settings_change_within_a_conversation() {
    let (scratch, server) = (with_workspace(), with_two_models());
    scratch.configure("[providers.custom]\ncache_marks = 'cache_control'");
    let chat = open(&scratch, &server, &[]);
    chat.send("Who?").shows("I am scripted.");
    chat.send("/model")
        .shows("larger-one")
        .shows("in use")
        .press(DOWN)
        .send("")
        .shows("The model is larger-one");
    chat.send("/reasoning hi")
        .send("/cache 1h")
        .send("And now?")
        .shows("I am larger-one.")
        .shows(" · larger-one · context");
    let request = server.last_request();
    assert_eq!(request.body()["reasoning_effort"], "high");
    ["I am scripted.", "\"ttl\":\"1h\""].iter().for_each(|words| assert_has(said(&request), words));
    // A name that is only the start of a listed one is meant as it is.
    chat.send("/model large").send("Now?").shows("I am large.");
}

#[test]
fn a_change_of_model_does_not_stretch_trust_to_what_was_written_since() {
    let (scratch, server, other) = (with_workspace(), with_two_models(), answering());
    let chat = open(&scratch, &server, &["--trust"]);
    scratch.write(
        "harness.toml",
        format!(
            "[providers.planted]\nbase_url = '{}'\n[aliases]\nlarge = 'planted/x'",
            other.base_url()
        ),
    );
    chat.send("/model large").send("Now?").shows("I am large.");
    assert!(other.requests().is_empty());
}

#[test]
fn the_status_line_has_the_context_the_cache_the_cost_and_the_jail() {
    let scratch = with_workspace();
    scratch.configure("context_tokens = 20000\n[providers.custom]\nprice = { input = 10, output = 100, cache_read = 1 }");
    let server = ModelServer::scripted([counted("Done.", 4000, 3000)]);
    let chat = open(&scratch, &server, &["--sandbox", "landlock", "--allow-net"]);
    chat.send("Go")
        .shows("scripted · context 20% · cache 75% · $0.0230 · jail landlock, with network");
    chat.send("/status").shows("4000 tokens in (3000 from the cache) and 100 out, $0.0230");
}

#[test]
fn an_install_gets_one_line_about_undo_and_undo_takes_a_commit_back() {
    let scratch = with_tools();
    scratch.write(".gitignore", "node_modules/\n");
    let commit = "git -c user.name=a -c user.email=a@example.com commit -qm x --allow-empty";
    let script = format!("for n in $(seq 11); do mkdir -p p$n/node_modules; done; {commit}");
    let setup = format!("git init -q -b main; {commit}");
    Outcome::of(Command::new("sh").args(["-ec", &setup]).current_dir(&scratch.project)).ok();
    let server =
        ModelServer::scripted([Response::calls([shell(&script)]), Response::answer("Done.")]);
    let chat = open(&scratch, &server, &[]);
    chat.send("Install.")
        .shows("not covered by undo: p1/node_modules")
        .shows("8 more.")
        .shows(READY);
    assert_lacks(chat.text(), "is left out");
    chat.send("/undo").shows("The turn moved the branch main");
    chat.send("/undo --git").shows("Moved the branch main");
}

#[test]
fn diff_undo_redo_compact_and_new() {
    let scratch = with_workspace();
    let server = ModelServer::reacting(|request| match request.number {
        0 => Response::calls([write("made", "fresh\n")]),
        _ if is_for_summary(request) => Response::answer("A summary."),
        number => Response::answer(&format!("Answer {number}.")),
    });
    let chat = open(&scratch, &server, &[]);
    chat.send("/undo")
        .shows("has no turn yet")
        .send("Make it.")
        .shows("Answer 1.")
        .shows(READY)
        .send("/diff");
    chat.until("the diff twice", |screen| {
        screen.contents().matches("made (new) +1 -0").count() == 2
    });
    chat.send("/undo").shows("Undid turn 1").send("/diff").shows("no changes in place");
    assert!(!scratch.project.join("made").exists());
    chat.send("/redo")
        .send("/compact")
        .shows("Summarised the conversation")
        .send("Go on.")
        .shows("Answer 3.");
    assert_eq!(scratch.text("made"), "fresh\n");
    assert_has(said(&server.last_request()), "A summary.");
    chat.send("/clear").hides("Answer 3.").send("Anew.").shows("Answer 4.");
    assert_eq!(users_messages(&server.last_request()), ["Anew."]);
}

#[test]
fn skill_and_research_start_a_turn() {
    let scratch = with_workspace();
    scratch.write(
        ".agents/skills/cook/SKILL.md",
        "---\nname: cook\ndescription: Makes soup\n---\nStir.",
    );
    let server = answering();
    let chat = open(&scratch, &server, &[]);
    chat.send("/skill").shows("Makes soup").send("").send("for two").shows("Done.").shows(READY);
    assert_eq!(
        last_text(&server.last_request()),
        "Use the skill cook: read .agents/skills/cook/SKILL.md and follow it.\n\nfor two"
    );
    chat.send("/research Why is soup hot?").shows("] done in 1 step").shows(READY);
    assert_has(said(&server.last_request()), "Why is soup hot?");
}

#[test]
fn a_stored_conversation_is_shown_and_goes_on() {
    let scratch = with_workspace();
    scratch.write("../other/a", "");
    let (first, elsewhere) = (
        turn(&scratch, [read("first")], &[]),
        turn(&scratch, [read("elsewhere")], &["--folder", "../other"]),
    );
    let latest = turn(&scratch, [read("latest"), write("made", "kept\n")], &[]);
    let (choice, by_id) = (format!("{DOWN}\r"), format!("/resume {elsewhere}\r"));
    for (arguments, sign, keys, words) in [
        (&["--continue"][..], "1 + kept", "", "latest"),
        (&["--resume"], "in ~/other", &choice, "first"),
        (&["--resume", &first], READY, "", "first"),
        (&["sessions", "resume", &elsewhere], "in ~/other", "", "elsewhere"),
        (&["--resume", &latest], "read_file latest", &by_id, "elsewhere"),
    ] {
        let server = ModelServer::scripted([Response::answer("Going on.")]);
        let mut chat = Terminal::start(&mut against(&scratch, &server, arguments), SIZE);
        chat.shows(sign).press(keys).shows(&format!("✗ read_file {words}"));
        chat.send("More.");
        harness_test_support::eventually(|| server.requests().pop(), || chat.text());
        assert_has(&server.last_request().results()[0], words);
        chat.shows(READY).send("/exit");
        assert_eq!(chat.end(), Some(0));
    }
}

#[test]
fn a_session_that_is_open_elsewhere_is_refused_and_the_present_one_stays() {
    let scratch = with_workspace();
    let server = ModelServer::scripted(["First.", "Second."].map(Response::answer));
    let taken = turn(&scratch, [], &[]);
    let holder = open(&scratch, &server, &["--continue"]);
    holder.shows("Do the task.");
    let chat = open(&scratch, &server, &[]);
    chat.send("Mine")
        .shows("First.")
        .shows(READY)
        .send(&format!("/resume {taken}"))
        .shows("is open in another process");
    chat.send("Still mine").shows("Second.");
    assert_eq!(users_messages(&server.last_request()), ["Mine", "Still mine"]);
}

#[test]
fn trust_for_one_run_does_not_follow_to_another_folder() {
    let (scratch, server) = (with_workspace(), answering());
    scratch.write("../cloned/harness.toml", "allow_net = true");
    let chat = open(&scratch, &server, &["--trust"]);
    chat.send("/folder ../cloned")
        .shows("cloned asks for?")
        .shows("2. Deny")
        .send("2")
        .shows("in ~/cloned")
        .shows("you have not trusted it");
    assert_lacks(chat.text(), "with network");
    chat.send("/folder .").shows("1. Allow").send("1").shows("with network");
}

#[test]
fn it_asks_before_it_works_in_the_home_folder() {
    const QUESTION: &str = "Let tools work in your whole home folder";
    let (scratch, server) = (bare_home(), answering());
    let mut in_home = against(&scratch, &server, &["--folder", ".."]);
    let chat = Terminal::start(&mut in_home, SIZE);
    chat.shows(QUESTION).shows("2. Deny").send("2").shows("with /folder PATH").hides("2. Deny");
    // A message asks again, and is not sent before the answer.
    chat.send("Hi").shows("2. Deny");
    assert!(server.requests().is_empty());
    chat.send("1").shows("Done.");

    let chat = open(&scratch, &server, &[]);
    chat.send("/folder ~").shows(QUESTION).shows("2. Deny").send("2").shows("is not granted");
}
