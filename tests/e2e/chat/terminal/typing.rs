//! The input: lines, pastes, history and completion.

use harness_test_support::{ModelServer, Response};

use super::{CTRL_C, DOWN, READY, UP, open};
use crate::chat::users_messages;
use crate::conversations::{assert_lacks, last_text, said};
use crate::fixtures::{assert_has, with_workspace};

fn numbering() -> ModelServer {
    ModelServer::reacting(|request| Response::answer(&format!("Answer {}.", request.number)))
}

#[test]
fn lines_and_pastes_arrive_as_they_were_given() {
    let (scratch, server) = (with_workspace(), numbering());
    let chat = open(&scratch, &server, &[]);
    // Ctrl+J, Alt+Enter, and Shift+Enter as kitty's protocol has it.
    chat.press("a\nb\x1b\rc\x1b[13;2u").paste("d\r\n\t日本\r").send("e").shows("Answer 0.");
    assert_eq!(last_text(&server.last_request()), "a\nb\nc\nd\n\t日本\ne");

    let (long, coloured) = ("a line\n".repeat(300), "\x1b[31mred [Paste 1: 300 lines]");
    chat.press("See ")
        .paste(&long)
        .shows("See [Paste 1: 300 lines]")
        .paste(coloured)
        .paste(&long)
        .press("\x7f")
        .send("!");
    chat.shows("Answer 1.").shows("more lines (Ctrl+O)");
    assert_eq!(last_text(&server.last_request()), format!("See {long}{coloured}!"));
}

#[test]
fn a_paste_of_5_mb_is_refused_and_what_was_typed_stays() {
    let (scratch, server) = (with_workspace(), numbering());
    let chat = open(&scratch, &server, &[]);
    chat.press("Read this: ").paste(&"0123456789".repeat(500_000));
    chat.shows("nothing was pasted: 5.0 MB of text is more than the 1 MiB")
        .shows("Save it in the project");
    chat.send("or not").shows("Answer 0.");
    assert_eq!(last_text(&server.last_request()), "Read this: or not");
}

#[test]
fn the_history_has_earlier_conversations_and_keeps_the_draft() {
    let (scratch, server) = (with_workspace(), numbering());
    scratch.run(&server, &[]).ok();
    let chat = open(&scratch, &server, &[]);
    chat.send("Today")
        .shows("Answer 1.")
        .press("cleared")
        .press(CTRL_C)
        .shows(READY)
        .press("a draft");
    chat.press(UP).shows("› cleared").press(UP).press(UP).shows("› Do the task.");
    chat.press(DOWN).press(DOWN).press(DOWN).send("!").shows("Answer 2.");
    assert_eq!(users_messages(&server.last_request()), ["Today", "a draft!"]);
}

#[test]
fn commands_and_paths_are_completed() {
    let (scratch, server) = (with_workspace(), numbering());
    for (path, text) in [
        ("src/größe.rs", "fn size"),
        ("my notes.md", "a note"),
        (".env", "KEY=1"),
        (".gitignore", "out\n"),
        ("out/junk", ""),
    ] {
        scratch.write(path, text);
    }
    let chat = open(&scratch, &server, &[]);
    chat.press("/")
        .shows("Switch to another model")
        .send("sta")
        .shows("none until your first message");
    chat.press("Read @").shows("my notes.md").shows("src/größe.rs");
    [".env", "junk"].iter().for_each(|name| assert_lacks(chat.text(), name));
    chat.press("GRÖ\tand @notes\r")
        .shows("› Read @src/größe.rs and @\"my notes.md\"")
        .send("")
        .shows("Attached file: my notes.md")
        .shows("Answer 0.");
    ["fn size", "a note"].iter().for_each(|words| assert_has(said(&server.last_request()), words));
}

#[test]
fn a_file_that_is_no_picture_is_told() {
    let (scratch, server) = (with_workspace(), numbering());
    scratch.write("photo.png", b"\x89PNG\r\n\x1a\n and no more");
    let chat = open(&scratch, &server, &[]);
    chat.send("See @photo.png")
        .shows("@photo.png is not attached, as it cannot be decoded")
        .shows("› See @photo.png");
}

#[test]
fn enter_rewrites_no_word_and_no_edit_is_lost_in_silence() {
    let (scratch, server) = (with_workspace(), numbering());
    scratch.write("override.rs", "");
    let chat = open(&scratch, &server, &[]);
    chat.send("Add @Override")
        .shows("Answer 0.")
        .press("See @override.rs now\x1b[D\x1b[D\x1b[D\x1b[D\x1b[D")
        .send("")
        .shows("Answer 1.");
    chat.press(UP)
        .press("!")
        .press(DOWN)
        .press(UP)
        .paste(&"line\n".repeat(30))
        .press("\x17")
        .shows("no longer in the message");
    chat.send("\x1f").shows("Answer 2.");
    let sent = users_messages(&server.last_request());
    assert_eq!(sent[0], "Add @Override");
    assert_has(sent[1].to_string(), "See @override.rs now");
    assert_has(sent[2].to_string(), "See @override.rs now!line\\nline");
}
