//! `/rewind`, `/fork`, and the names of conversations.

use harness_test_support::{ModelServer, Response, Scratch, Terminal};

use super::{DOWN, READY, open};
use crate::chat::{users_messages, writing_its_message};
use crate::conversations::{assert_lacks, said, shell, with_tools};
use crate::fixtures::{assert_has, with_workspace};

/// A chat with three turns, of which each writes its message into `log.txt` and into a file of that name.
fn three_turns(scratch: &Scratch, server: &ModelServer) -> Terminal {
    let chat = open(scratch, server, &[]);
    for word in ["one", "two", "three"] {
        chat.send(word).shows(&format!("Wrote {word}.")).shows(READY);
    }
    chat
}

fn files(scratch: &Scratch) -> Vec<&'static str> {
    ["one", "two", "three"].into_iter().filter(|it| scratch.project.join(it).exists()).collect()
}

#[test]
fn a_rewind_takes_back_the_conversation_and_the_files_and_loses_neither() {
    let (scratch, server) = (with_workspace(), writing_its_message());
    let chat = three_turns(&scratch, &server);
    let original = scratch.harness(&["sessions", "list", "--json"]).json()[0]["id"].take();
    let original = original.as_str().unwrap();
    chat.send("/rename my work").shows(READY).send("/rewind").shows("› three  turn 3");
    chat.press(DOWN).send("").shows("What goes back to before turn 2?").shows("3. Only the files");
    chat.send("1").shows("Rewound to before turn 2, with log.txt, three, two.").shows("› two\n──");
    assert_lacks(chat.text(), "Wrote two.");
    assert_eq!((files(&scratch), scratch.text("log.txt").as_str()), (vec!["one"], "one"));

    chat.send("more").shows("Wrote twomore.").shows(READY);
    assert_eq!(users_messages(&server.last_request()), ["one", "twomore"]);
    assert_has(scratch.harness(&["sessions", "show", "my work"]).ok(), "twomore");
    assert_has(scratch.harness(&["sessions", "show", original]).ok(), "Wrote three.");

    chat.send("/rewind 1 both").shows("Rewound to before turn 1").shows("› one\n──").hides("Wrote");
    assert_eq!(std::fs::read_dir(&scratch.project).unwrap().count(), 0);
    assert_has(scratch.harness(&["sessions", "show", "my work"]).ok(), "twomore");
}

#[test]
fn a_rewind_can_take_only_one_of_them_and_stops_at_the_users_edits() {
    let (scratch, server) = (with_workspace(), writing_its_message());
    let chat = open(&scratch, &server, &[]);
    chat.send("/rewind").shows("no message to go back to").press("\x15");
    drop(chat);
    let chat = three_turns(&scratch, &server);
    chat.send("/rewind 4").shows("has no turn 4").press("\x15");
    chat.send("/rewind 2 all").shows("\"all\" is not understood").press("\x15");

    // The later turn could be undone by itself, but nothing may be.
    scratch.write("two", "mine");
    chat.send("/rewind 2 both").shows("would overwrite your own later changes to: two");
    assert_eq!((files(&scratch).len(), scratch.text("log.txt").as_str()), (3, "three"));

    chat.shows(READY).send("/rewind 3 files").shows("Rewound log.txt, three to before turn 3.");
    chat.shows("› three\n──").shows("Wrote three.").press("\x15");
    assert_eq!(files(&scratch), ["one", "two"]);

    chat.send("/rewind 2 conversation").shows("Rewound only the conversation to before turn 2.");
    assert_eq!(scratch.text("two"), "mine");
    chat.shows("› two\n──").send("b").shows("Wrote twob.");
    assert_has(said(&server.last_request()), "keep changes that were made after it");
    assert_lacks(said(&server.last_request()), "Wrote two.");
}

#[test]
fn a_rewind_offers_to_take_back_commits_too() {
    let scratch = with_tools();
    scratch.write("../.gitconfig", "[user]\nname = a\nemail = a@example.com\n");
    let git = |script: &str| crate::conversations::by_hand(&scratch, script);
    git("git init -q; git commit -q --allow-empty -m first");
    let commit = shell("echo x > a; git add a; git commit -qm second");
    let server = ModelServer::scripted([Response::calls([commit]), Response::answer("Committed.")]);
    let chat = open(&scratch, &server, &[]);
    chat.send("Commit").shows("Committed.").shows(READY).send("/rewind 1");
    chat.shows("4. The conversation, the files and the commits").send("4").shows("Rewound to");
    assert_eq!(git("git log --format=%s; git status --short"), "first\n");
}

#[test]
fn the_advice_after_a_rewind_that_kept_a_commit_takes_back_just_that() {
    let scratch = with_tools();
    scratch.write("../.gitconfig", "[user]\nname = a\nemail = a@example.com\n");
    let git = |script: &str| crate::conversations::by_hand(&scratch, script);
    git("git init -q; git commit -q --allow-empty -m first");
    let server = ModelServer::scripted([
        Response::calls([shell("touch kept")]),
        Response::answer("Touched."),
        Response::calls([shell("echo x > a; git add a; git commit -qm second")]),
        Response::answer("Committed."),
    ]);
    let chat = open(&scratch, &server, &[]);
    chat.send("Touch").shows("Touched.").shows(READY).send("Commit").shows("Committed.");
    let id = scratch.harness(&["sessions", "list", "--json"]).json()[0]["id"].take();
    chat.shows(READY).send("/rewind 2 both").shows("--git`").shows("› Commit\n──").press("\x15");
    chat.send(&format!("/resume {}", id.as_str().unwrap())).shows("Committed.").shows(READY);
    chat.send("/rewind 2 both --git").hides("Committed.").shows("› Commit\n──");
    assert_eq!(git("git log --format=%s; git status --short"), "first\n?? kept\n");
}

#[test]
fn a_turn_that_was_undone_in_a_fork_counts_as_undone_in_the_original() {
    let (scratch, server) = (with_workspace(), writing_its_message());
    let chat = three_turns(&scratch, &server);
    chat.send("/rename trunk").shows(READY).send("/fork").shows("This is a fork").shows(READY);
    chat.send("/undo").shows("Undid turn 3").shows(READY);
    chat.send("/resume trunk").hides("This is a fork").shows(READY).send("/undo");
    chat.shows("Undid turn 2");
    assert_eq!(files(&scratch), ["one"]);
}

#[test]
fn a_fork_leaves_the_original_whole_and_both_can_be_found() {
    let (scratch, server) = (with_workspace(), writing_its_message());
    let chat = open(&scratch, &server, &[]);
    chat.send("/rename trunk").shows(READY).send("one").shows("Wrote one.").shows(READY);
    chat.send("/fork trunk").shows("has the name \"trunk\"").shows(READY);
    chat.send("/fork branch").shows("This is a fork").shows("Wrote one.");
    chat.send("walrus").shows("Wrote walrus.").shows(READY);
    assert_has(chat.written(), "Waiting for you · branch · harness");

    chat.send("/resume trunk").hides("walrus").shows("Wrote one.").shows(READY);
    chat.press("/resume WALRUS").shows("a fork: walrus").send("").shows("Wrote walrus.");
}
