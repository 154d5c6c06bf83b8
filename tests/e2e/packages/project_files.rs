//! `harness.toml` and `harness.lock`, as people and merges leave them.

use std::fs;

use super::{answer, assert_refused, clone_of, sh, with_registry};
use crate::fixtures::{assert_has, make_fifo};

#[test]
fn an_edit_keeps_comments_encoding_and_line_endings() {
    let text = "\u{FEFF}# Our tools.\r\nregistries = ['../registry'] # Ours.\r\n\r\n[pins]\r\n\
        # Not 2, yet.\r\nnotes = '1'   # Ask Ops.\r\n";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for encode in [|text: &str| text.as_bytes().to_vec(), utf16] {
        let scratch =
            with_registry(&[("notes", "1.0.0", ""), ("notes", "2.0.0", ""), ("todo", "1.0.0", "")]);
        scratch.write("harness.toml", encode(text));
        sh(&scratch, "install --yes").ok();
        scratch.write(
            "harness.lock",
            encode(&format!("\u{FEFF}{}", scratch.text("harness.lock").replace('\n', "\r\n"))),
        );
        sh(&scratch, "install --locked").ok();

        sh(&scratch, "pin todo --yes").ok();
        sh(&scratch, "pin notes@2").ok();
        assert_eq!(
            scratch.bytes("harness.toml"),
            encode(&(text.replace("'1'", "\"^2\"") + "todo = \"*\"\r\n"))
        );
        sh(&scratch, "unpin todo").ok();
        assert_eq!(scratch.bytes("harness.toml"), encode(&text.replace("'1'", "\"^2\"")));
    }
}

#[test]
fn a_bad_file_names_its_cause_and_nothing_is_harmed() {
    let scratch = with_registry(&[("notes", "1.0.0", "")]);
    sh(&scratch, "pin notes --yes").ok();
    let (pins, lock) = (scratch.text("harness.toml"), scratch.text("harness.lock"));
    let conflict = "<<<<<<< HEAD\nversion = \"1.0.0\"\n=======\nversion = \"1.1.0\"\n>>>>>>> main";
    let twice = lock.clone() + &lock[lock.find("[[package]]").unwrap()..];
    for (file, text, words) in [
        (
            "harness.lock",
            lock.replacen("version = \"1.0.0\"", conflict, 1),
            "harness.lock, line 6: it has the marks of a merge conflict",
        ),
        ("harness.lock", lock.replace("format = 1", "format = 2\nnew = 1"), "Upgrade harness."),
        ("harness.lock", lock.replacen("sha256", "sha265", 1), "Did you mean `sha256`?"),
        ("harness.lock", twice, "it lists notes twice"),
        (
            "harness.lock",
            lock[..lock.find("sha256").unwrap() + 20].to_owned(),
            "delete it and run `harness install`",
        ),
        ("harness.toml", pins.replace("[pins]", "[pin]"), "Did you mean `pins`?"),
        ("harness.toml", pins.replace("registry =", "registy ="), "Did you mean `registry`?"),
        ("harness.toml", format!("format = 2\n{pins}"), "Upgrade harness."),
        ("harness.toml", "[pins]\nnotes = 1.0".to_owned(), "expected a range in quotes"),
        (
            "harness.toml",
            "[pins]\nnotes = { path = 'a', version = '1' }".to_owned(),
            "or else `path`",
        ),
        (
            "harness.toml",
            "registries = ['https://me:key@example.com']".to_owned(),
            "no user, password or query",
        ),
    ] {
        scratch.write(file, text);
        for command in ["install --yes", "pin notes --yes", "call notes"] {
            assert_refused(&scratch, command, words).exits(2);
        }
        scratch.write("harness.toml", &pins);
        scratch.write("harness.lock", &lock);
    }
    assert_eq!(answer(&scratch, "notes"), "1.0.0");

    let clone = clone_of(&scratch);
    fs::remove_file(clone.project.join("harness.toml")).unwrap();
    sh(&clone, "install --locked --yes").ok();
    assert_eq!(answer(&clone, "notes"), "1.0.0");
    fs::remove_file(scratch.project.join("harness.lock")).unwrap();
    sh(&scratch, "install --yes").ok();
    assert_eq!(scratch.text("harness.lock"), lock);
}

#[test]
fn a_link_or_a_pipe_in_a_files_place_is_not_written_or_waited_on() {
    let scratch = with_registry(&[("notes", "1.0.0", "")]);
    scratch.link("harness.toml", scratch.write("../outside.toml", "# Mine.\n"));
    assert_refused(&scratch, "pin notes --yes", "a link that leaves the project");
    assert_eq!(scratch.text("../outside.toml"), "# Mine.\n");

    fs::remove_file(scratch.project.join("harness.toml")).unwrap();
    scratch.link("harness.toml", scratch.write("conf/tools.toml", ""));
    sh(&scratch, "pin notes --yes").ok();
    assert_has(scratch.text("conf/tools.toml"), "notes =");

    fs::remove_file(scratch.project.join("harness.lock")).unwrap();
    make_fifo(&scratch.project.join("harness.lock"));
    sh(&scratch, "tools").exits(2).says("harness.lock: it is not a file");
}
