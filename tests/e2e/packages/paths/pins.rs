//! What a project's pin takes from a package, for the whole team.

use serde_json::json;

use super::{OUTSIDE, narrow, read_from, sh, with_docs};
use crate::conversations::{shell, turn};
use crate::fixtures::{assert_has, empty_home};
use crate::packages::{assert_refused, clone_of, named, publish, with_registry};

#[test]
fn a_clone_gets_it_with_no_trust_and_the_users_own_narrowing_adds_to_it() {
    let scratch = empty_home();
    scratch.write("harness.toml", "[pins]\nworkspace = '*' # Files.\nterminal = '*'\n");
    sh(&scratch, "install").ok();
    let lock = scratch.text("harness.lock");
    narrow(&scratch, "workspace files=read paths=docs/ paths=README.md --project");
    sh(&scratch, "grants revoke terminal process --project").ok();
    assert_eq!(
        scratch.text("harness.toml"),
        "[pins]\nworkspace = { version = '*', narrow = [\"files=read\", \"paths=docs/\", \"paths=README.md\"] } # Files.\n\
         terminal = { version = '*', revoke = [\"process\"] }\n"
    );
    sh(&scratch, "install --locked").ok();
    assert_eq!(scratch.text("harness.lock"), lock);

    let clone = with_docs(clone_of(&scratch));
    read_from(&clone, ".", "README.md", &[]).ok();
    read_from(&clone, ".", "notes.txt", &[]).fails("`harness grants reset workspace --project`");
    clone.call("write_file", json!({"path": "docs/new", "content": ""})).fails("not change them");
    clone.call("run_command", json!({"command": "true"})).fails("was not granted");

    narrow(&clone, "workspace paths=docs/api paths=notes.txt");
    let file = clone.project.join("harness.toml");
    assert_has(
        sh(&clone, "grants workspace").ok(),
        &format!(
            "files=read paths=docs/api  (withheld: files=write, paths outside docs/api; narrowed by you and {})",
            file.display()
        ),
    );
    sh(&clone, "grants reset workspace --project").ok();
    read_from(&clone, ".", "notes.txt", &[]).ok();
    read_from(&clone, ".", "README.md", &[]).fails(OUTSIDE);
}

#[test]
fn it_is_kept_by_every_command_and_can_neither_add_a_right_nor_hide_one_from_consent() {
    let asked = "[capabilities]\nfiles = 'read'\nhosts = ['*']\n";
    let scratch = with_registry(&[("notes", "1.0.0", asked)]);
    let lint = named(&scratch, "lint", "1.0.0", asked);
    std::fs::rename(lint, scratch.project.join("lint")).unwrap();
    let words = r#"narrow = ["files=write", "mount=read", "paths=docs/", "hosts=a.example"]"#;
    let pins = format!(
        "[pins]\nlint = {{ path = 'lint', {words} }}\n[pins.notes]\nversion = '1'\n{words}\n"
    );
    scratch.write("harness.toml", pins);
    assert_refused(&scratch, "install", "not trusted");
    sh(&scratch, "install --yes").says("files: read files in the granted folders").ok();

    publish(&scratch, "notes", "2.0.0", asked).ok();
    for line in ["pin notes@2", "pin ./lint", "update", "install"] {
        sh(&scratch, &format!("{line} --yes")).ok();
    }
    assert_eq!(scratch.text("harness.toml").matches(words).count(), 2);
    let grants = sh(&scratch, "grants --json").json();
    let left = json!({"files": "read", "hosts": ["a.example"], "paths": ["docs/"]});
    assert_eq!([&grants[0]["capabilities"], &grants[1]["capabilities"]], [&left, &left]);
    assert_eq!(grants[1]["version"], "2.0.0");
}

#[test]
fn it_holds_if_a_command_wrote_it_and_in_a_subfolder_with_pins_of_its_own() {
    let scratch = with_docs(empty_home());
    scratch.write(".git/HEAD", "");
    scratch.write("src/docs/inner.md", "");
    scratch.write("harness.toml", "[pins]\nterminal = '*'\nworkspace = '*'\n");
    sh(&scratch, "install").ok();
    let edit = r#"sed -i 's|^workspace.*|workspace = { narrow = ["paths=docs/"] }|' harness.toml"#;
    turn(&scratch, [shell(edit)], &["--sandbox", "landlock"]);
    read_from(&scratch, ".", "notes.txt", &[]).fails(OUTSIDE);

    // The paths start at the pin's file, wherever the session does.
    read_from(&scratch, "docs", "guide.md", &[]).ok();
    read_from(&scratch, "src", "docs/inner.md", &[]).fails(OUTSIDE);
    scratch.write("src/harness.toml", "");
    read_from(&scratch, "src", "main.rs", &[]).fails("--project` in that folder");
}

#[test]
fn a_mistake_in_it_is_named() {
    let scratch = empty_home();
    scratch.write("harness.toml", "[pins]\nworkspace = { narrow = ['paths=docs/'] }\n");
    sh(&scratch, "install").ok();
    assert_refused(&scratch, "grants narrow workspace paths=src --project", "more than it has");
    assert_refused(&scratch, "grants reset pdf --project", "Run `harness pin pdf` first");
    for (keys, cause) in [
        ("narrow = ['path=docs/']", "Did you mean `paths`?"),
        ("narrow = ['paths=/docs']", "is absolute"),
        ("narrow = ['files']", "say files=read or files=write"),
        ("narrow = ['process=false']", "To take it away, revoke it"),
        ("revoke = ['hosts=a.example']", "only a whole capability"),
    ] {
        scratch.write("harness.toml", format!("[pins]\nworkspace = {{ {keys} }}\n"));
        assert_refused(&scratch, "tools", cause).says("harness.toml, line 2");
    }
}

#[test]
fn a_limit_on_files_for_a_package_that_runs_commands_gets_a_warning() {
    let scratch = crate::fixtures::bare_home();
    sh(&scratch, "pin terminal").ok();
    sh(&scratch, "grants revoke terminal files --project")
        .says("through `mount` or `process`")
        .ok();
    sh(&scratch, "tools").says("the pin of terminal limits `files`").ok();
    let revoked = sh(&scratch, "grants revoke terminal process --project").exits(0);
    assert!(!revoked.stderr.contains("warning"), "{revoked:#?}");
}
