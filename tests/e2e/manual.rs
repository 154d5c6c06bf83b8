//! What helps a user find their way: completions, help, and the manual's references.

use std::fs;
use std::process::Command;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use crate::conversations::{assert_lacks, with_tools};
use crate::fixtures::{BINARY, assert_has, checkout};

#[test]
fn bash_completes_commands_flags_and_values() {
    let scratch = Scratch::new(BINARY);
    let script = scratch.write("harness.bash", scratch.harness(&["completions", "bash"]).ok());
    let complete = r#"source "$0"; COMP_WORDS=(harness "$@") COMP_CWORD=$#
        _harness harness "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in
        [("sess", "sessions"), ("run --max-st", "--max-steps"), ("run --sandbox l", "landlock")]
    {
        let outcome = Outcome::of(
            Command::new("bash").args(["-c", complete]).arg(&script).args(typed.split(' ')),
        );
        assert_eq!(outcome.ok().trim(), offered);
    }
    assert_has(scratch.harness(&["undo", "--help"]).ok(), "Examples:\n  harness undo");
}

#[test]
fn each_test_that_the_page_on_security_names_is_there() {
    let tests = Outcome::of(Command::new(std::env::current_exe().unwrap()).arg("--list")).ok();
    let page = fs::read_to_string(checkout().join("docs/security.md")).unwrap();
    let named: Vec<_> = page.split('`').skip(1).step_by(2).filter(|it| it.contains("::")).collect();
    let missing: Vec<_> = named.iter().filter(|it| !tests.contains(*it)).collect();
    assert!(named.len() > 10 && missing.is_empty(), "{missing:?}");
}

#[test]
fn each_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let pages = fs::read_dir(checkout().join("docs")).unwrap().map(|it| it.unwrap().path());
    let mut broken = Vec::new();
    for page in
        pages.filter(|it| it.extension().unwrap() == "md").chain([checkout().join("README.md")])
    {
        let text = fs::read_to_string(&page).unwrap();
        let prose = text.split('`').step_by(2).collect::<String>();
        for link in prose
            .split("](")
            .skip(1)
            .filter_map(|it| Some(it.split_once(')')?.0))
            .filter(|it| !it.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = |line: &str| {
                let words = line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
                line.starts_with('#')
                    && words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
                        == anchor
            };
            if !target.exists()
                || !(anchor.is_empty()
                    || fs::read_to_string(target).unwrap().lines().any(has_anchor))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_new_users_slips_are_explained() {
    let scratch = with_tools();
    scratch.write("docs/a.md", "");
    scratch.harness(&["fix the bug"]).exits(2).says("harness run");
    scratch.harness(&["new", "a", "--folder", "docs"]).exits(2).says("unexpected argument");
    assert_has(scratch.call("glob", json!({"pattern": "docs"})).ok(), "docs/** lists its files");
    scratch.call("read_file", json!({"path": "docs"})).fails("use glob");
    assert_lacks(
        scratch.call("grep", json!({"pattern": "f("})).fails("unclosed group").stderr,
        "(?:",
    );
    assert_eq!(
        scratch.harness(&["call", "run_command", r#"{"command": "false"}"#, "--json"]).json()["failed"],
        true
    );

    scratch.write(".git/HEAD", "");
    scratch.write("AGENTS.md", b"caf\xE9");
    scratch.write(".agents/skills/none/SKILL.md", "");
    scratch.harness(&["prompt"]).says("AGENTS.md is not UTF-8").says("as it is empty");
    for file in [".agents/skills/lower/skill.md", ".agents/skills/notepad/SKILL.md.txt"] {
        scratch.write(file, "Do it.");
        scratch.harness(&["prompt"]).says(&format!("{file} is left out. Name the file SKILL.md."));
    }
    scratch.harness(&["prompt", "--folder", "docs"]).says("is outside this project");
    for (file, text, cause) in [
        ("a.json", "[{\"task\": \"a\"},\n\"b\"]", "one JSON array"),
        ("a.csv", "id,task", "a table is not read"),
        ("a.jsonl", r#"{"task": "a", "image": "a.png"}"#, "`images` is a list"),
    ] {
        scratch.write(file, text);
        scratch.harness(&["batch", file]).exits(2).says(cause);
    }
    for (config, cause) in [
        ("```toml", "Markdown fence"),
        ("model\u{A0}= 'a'", "no-break space"),
        ("model = “a”", "curly quotes"),
    ] {
        scratch.configure(config);
        scratch.harness(&["config"]).exits(2).says(cause);
    }
}
