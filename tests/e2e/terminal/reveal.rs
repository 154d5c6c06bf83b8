//! `--reveal`, and patterns that unhide.

use harness_test_support::Outcome;
use serde_json::json;

use super::git::make_repository;
use super::{Jailed, LANDLOCK, NAMESPACES, SECRET, failed, passed, script, shell};
use crate::conversations::{assert_lacks, read};
use crate::fixtures::assert_has;
use crate::protocols::Editor;

const NEEDS_TOKEN: &str = "node --env-file=.env -e 'process.exit(process.env.TOKEN ? 0 : 1)'";

#[test]
fn commands_read_that_one_file_and_its_values_reach_neither_the_model_nor_the_disk() {
    for mode in [NAMESPACES, LANDLOCK] {
        let jail = Jailed::with_file_tools(mode);
        make_repository(&jail);
        jail.write(".env", format!("\u{FEFF}PORT=3000\r\nTOKEN=\"{SECRET}\"\r\n"));
        let kept =
            jail.write("../dotfiles/npmrc", format!("//example.com/:_authToken=npm-{SECRET}"));
        jail.link("../.npmrc", kept);
        let beside = jail.write("../.netrc", "another secret");
        let outside = jail.root.join(".npmrc").display().to_string();
        let server = script([
            shell(NEEDS_TOKEN),
            shell(&format!("head -c 28 .env; sleep 0.2; tail -c +29 .env; cat {outside} ~/.npmrc")),
            ("read_output", json!({"id": "p2", "offset": 24})),
            read(".env"),
            read("~/.npmrc"),
            shell(&format!("echo >>{outside} || cat {}", beside.display())),
            shell("git add -A && git status --porcelain"),
        ]);
        jail.run(&server, &["--reveal", ".env", "--reveal", "~/.npmrc"]).ok();
        let [worked, printed, ranged, hidden, shut, refused, staged] =
            server.last_request().results().try_into().unwrap();
        passed(worked);
        for words in ["PORT=3000", "TOKEN=\"[masked]\"", "_authToken=[masked]"] {
            assert_has(&printed, words);
        }
        assert_has(ranged, "ked]");
        assert_has(hidden, "is hidden");
        assert_has(shut, "outside the granted folders");
        failed(refused);
        assert_lacks(passed(staged), ".env");
        jail.outside("! grep -r secret-value ../home/sessions");
    }
}

#[test]
fn a_bad_path_is_refused_with_its_cause() {
    let jail = Jailed::new(NAMESPACES);
    jail.link(".env", jail.write("../.aws/credentials", SECRET));
    for (path, cause) in [
        (".env.local", "does not exist"),
        ("../.aws", "is a folder"),
        ("/dev/null", "no regular file"),
        ("../home/config.toml", "the harness's own state"),
        (".env", "links out of the granted folders"),
    ] {
        Outcome::of(&mut jail.shell_command("true", &["--reveal", path])).exits(2).says(cause);
    }
    jail.configure("reveal = ['.env.local']");
    passed(Outcome::of(&mut jail.shell_command("true", &[])).says("does not exist").ok());
}

#[test]
fn a_command_that_fails_on_a_mask_gets_a_hint_and_the_user_is_asked() {
    let jail = Jailed::with_file_tools(NAMESPACES);
    jail.write(".env", format!("TOKEN={SECRET}"));
    jail.write("tls.key", SECRET);
    jail.write("app.py", "import os; os.environ['DATABASE_URL']");
    let [named, unnamed, listed, unrelated] =
        jail.session([NEEDS_TOKEN, "python3 app.py", "ls .env", "node -e MAX_SIZE"].map(shell));
    for result in [named, unnamed] {
        assert_has(&result, "with --reveal .env.");
        assert_has(&result, "Nobody was asked");
    }
    assert_lacks(listed + &unrelated, "--reveal");

    let mut editor = Editor::open(&jail);
    let (question, result) = editor.answers(shell(NEEDS_TOKEN), "allow_in_project");
    assert_has(question, "Allow commands to read .env?");
    assert_has(result, "run the command again");
    passed(editor.unasked(shell(NEEDS_TOKEN)));
    editor.close();
    assert_has(jail.passes("cat .env"), "TOKEN=[masked]");
    jail.is_refused("grep -q dummy tls.key || echo >.env");
}

#[test]
fn a_pattern_unhides_a_file_but_a_projects_own_needs_trust() {
    let jail = Jailed::with_file_tools(NAMESPACES);
    jail.write(".env", "PLAIN=nothing to hide");
    jail.write(".env.local", SECRET);
    jail.write("harness.toml", "hide = ['!.env']");
    jail.call("read_file", json!({"path": ".env"})).fails("is hidden");
    jail.harness(&["trust", "--yes"]).ok();
    let [by_tool, by_command, other] =
        jail.session([read(".env"), shell("cat .env .env.local"), read(".env.local")]);
    assert_has(by_tool, "nothing to hide");
    assert_has(&by_command, "nothing to hide");
    assert_lacks(by_command + &other, SECRET);
}
