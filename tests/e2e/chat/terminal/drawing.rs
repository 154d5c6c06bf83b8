//! What is on the screen.

use harness_test_support::{ModelServer, Response, Terminal};
use vt100::Color;

use super::{CTRL_O, PAGE_UP, READY, SIZE, cell_of, open};
use crate::chat::unfinished;
use crate::conversations::{against, assert_lacks, edit, read, shell, with_tools, write};
use crate::fixtures::{assert_has, with_workspace};

const MARKDOWN: &str = "# Plan\n\nUse **bold**, `code` and [a link](https://example.com/a).\n\n\
    1. first\n   - inner\n2. second\n\n> quoted\n\n| Name | Cost |\n|---|--:|\n| 日本 | 5 |\n| tea | 120 |\n\n\
    ```toml\nname = \"text\" # remark\n";

#[test]
fn markdown_is_set_while_it_streams() {
    let (scratch, server) = (with_workspace(), ModelServer::scripted([unfinished(MARKDOWN)]));
    let chat = open(&scratch, &server, &[]);
    chat.send("Go").shows(
        "  Plan\n\n  Use bold, code and a link (https://example.com/a).\n\n  1. first\n     • inner\n  2. second\n\n  ┃ quoted\n\n\
         \x20 Name  Cost\n  ────  ────\n  日本     5\n  tea    120\n\n    name = \"text\" # remark\n",
    );
    assert!(cell_of(&chat, "bold").bold() && !cell_of(&chat, "Use").bold());
    assert_eq!(cell_of(&chat, "\"text\"").fgcolor(), Color::Idx(2));
}

#[test]
fn long_output_is_folded_and_a_diff_has_colours() {
    let scratch = with_tools();
    scratch.write("a.txt", "old line\nunseen line\n".to_owned() + &"-\n".repeat(8) + "last of a\n");
    let calls = [read("a.txt"), edit("a.txt", "old", "new"), shell("seq -f 'row %g' 20; exit 3")];
    let server = ModelServer::scripted([Response::calls(calls), Response::answer("Done.")]);
    let chat = open(&scratch, &server, &[]);
    chat.send("Go")
        .shows("Done.")
        .shows("✗ run_command seq")
        .shows("row 20")
        .shows("more lines (Ctrl+O)");
    let line =
        chat.text().lines().find(|line| line.contains("✓ read_file a.txt")).unwrap().to_owned();
    assert!(line.contains("s · ") && line.ends_with(" lines"), "{line}");
    ["row 10", "last of a"].iter().for_each(|words| assert_lacks(chat.text(), words));
    assert_eq!(
        ["- old line", "+ new line"].map(|it| cell_of(&chat, it).fgcolor()),
        [1, 2].map(Color::Idx)
    );
    chat.press(CTRL_O).shows("row 10").press(PAGE_UP).shows("last of a").shows("More below");
    chat.press(CTRL_O).hides("row 10").hides("More below");
}

#[test]
fn escape_codes_from_anywhere_are_shown_as_text() {
    const CODES: &str = "\x1b]0;title\x07\x1b[5m\u{9b}7m\u{202e}";
    let scratch = with_tools();
    scratch.write(&format!("file{CODES}"), CODES);
    let calls = [
        write("made", CODES),
        shell("cat file*"),
        ("ask_user", serde_json::json!({"question": CODES, "options": [CODES]})),
    ];
    let reply =
        format!("{CODES} &#27;[5m `{CODES}`\n```sh\n{CODES}\n```\n| {CODES} |\n|-|\nThe end.");
    let server = ModelServer::scripted([Response::calls(calls), Response::answer(&reply)]);
    let chat = open(&scratch, &server, &["--model", &format!("m{CODES}")]);
    chat.press("@fil")
        .shows("file\\u{1b}]0;title")
        .send("\t")
        .shows("1. \\u{1b}]0;title\\u{7}")
        .send("1");
    chat.shows("The end.").shows("1 + \\u{1b}]0;title").press(CTRL_O).shows("command: cat file*");
    let mut written = chat.written();
    for state in ["Working", "Needs your answer", "Waiting for you"] {
        let title = format!("{state} · project · harness");
        written = written.replace(&format!("\x1b]0;{title}\x07"), "");
        written = written.replace(&format!("\x1b]9;{title}\x1b\\\x07"), "");
    }
    for code in ["\x1b]", "\x07", "\x1b[5m", "\u{9b}", "\u{202e}"] {
        assert!(!written.contains(code), "{code:?} reached the terminal");
    }
}

#[test]
fn no_color_leaves_out_every_colour() {
    let scratch = with_workspace();
    let server =
        ModelServer::scripted([Response::calls([write("made", "x")]), Response::answer(MARKDOWN)]);
    let chat = Terminal::start(against(&scratch, &server, &[]).env("NO_COLOR", "1"), SIZE);
    chat.shows(READY).send("Go").shows("# remark").shows("1 + x");
    let screen = chat.screen();
    let mut cells = (0..SIZE.1).flat_map(|row| (0..SIZE.0).map(move |column| (row, column)));
    assert!(
        cells.all(|(row, column)| screen.cell(row, column).unwrap().fgcolor() == Color::Default)
    );
    assert!(cell_of(&chat, "bold").bold());
}

#[test]
fn text_is_set_anew_at_each_size_with_wide_characters_as_two_columns() {
    let scratch = with_workspace();
    let server = ModelServer::scripted([Response::answer(&format!(
        "{}\n\n{}end",
        "漢".repeat(30),
        "- ".repeat(40)
    ))]);
    let chat = open(&scratch, &server, &[]);
    chat.send("Go").shows(&"漢".repeat(30)).shows("end").press("字字");
    chat.until("the cursor after two wide characters", |screen| screen.cursor_position().1 == 6);
    chat.resize(41, 30).shows(&format!("\n  {}\n  {}\n", "漢".repeat(19), "漢".repeat(11)));
    chat.resize(10, 3)
        .shows("Too small")
        .resize(16, 6)
        .shows("› 字字")
        .resize(100, 50)
        .shows(&"漢".repeat(30));
    assert_has(chat.text(), "› 字字");
}
