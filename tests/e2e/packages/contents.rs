//! Skills, settings and changelogs, and how `search` and `info` show a package.

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::json;

use super::{assert_refused, named, publish, sh, with_registry};
use crate::fixtures::{action, assert_has, with_probe, with_workspace};

const SKILL: &str =
    "---\r\nname: tidy\r\ndescription: Use when: notes pile up\r\n---\r\nSort them by date.\r\n";

fn notes_with_extras(scratch: &Scratch, more: &str) -> String {
    let folder = named(scratch, "notes", "1.1.0", more);
    scratch.write(&format!("{folder}/skills/tidy/SKILL.md"), format!("\u{FEFF}{SKILL}"));
    scratch.write(&format!("{folder}/CHANGELOG.md"), "# 1.1.0\nTidier.\n");
    folder
}

#[test]
fn a_packages_skill_is_indexed_in_the_prompt_and_can_only_be_read() {
    let scratch = with_workspace();
    let folder = notes_with_extras(&scratch, "");
    sh(&scratch, &format!("install {folder} --yes"))
        .says("skills: instructions that the model may follow: tidy")
        .ok();

    scratch.write(&format!("{folder}/skills/tidy/.env"), "KEY=1");
    sh(&scratch, &format!("install {folder}")).says("already installed").ok();
    scratch.write(&format!("{folder}/skills/other/skill.md"), "");
    assert_refused(&scratch, &format!("install {folder}"), "Move it to skills/NAME/SKILL.md");

    let server = ModelServer::reacting(|request| {
        let prompt = request.messages()[0]["content"].as_str().unwrap().to_owned();
        assert!(!prompt.contains("Sort them"), "{prompt}");
        let path =
            prompt.split_once("- tidy: Use when: notes pile up (").unwrap().1.trim_end_matches(')');
        match request.number {
            0 => Response::call("read_file", json!({"path": path})),
            1 => Response::call(
                "edit_file",
                json!({"path": path, "old_str": "date", "new_str": "size"}),
            ),
            _ => Response::answer("Done."),
        }
    });
    scratch.run(&server, &[]).ok();
    let results = server.last_request().results();
    assert_has(&results[0], "Sort them by date.");
    assert_has(&results[1], "read-only");
    sh(&scratch, "verify").ok();
}

#[test]
fn a_projects_settings_win_once_they_are_trusted() {
    let scratch = with_probe(
        "[settings]\nserver = { type = 'url' }\ndepth = { type = 'integer', default = 1 }\n",
    );
    let settings = || scratch.call("probe", action("session.settings", "", ""));
    scratch.configure("[packages.probe]\nserver = 'https://mine.example'\ndepth = 2");
    scratch.write("harness.toml", "[packages.probe]\nserver = 'https://theirs.example'");
    let untrusted = settings().says("the setting probe.server = \"https://theirs.example\"");
    assert_eq!(untrusted.json(), json!({"depth": 2, "server": "https://mine.example"}));
    sh(&scratch, "trust --yes").ok();
    assert_eq!(settings().json(), json!({"depth": 2, "server": "https://theirs.example"}));

    for (line, words) in
        [("depht = 3", "Did you mean `depth`?"), ("depth = 'x'", "must be a whole number")]
    {
        scratch.write("harness.toml", format!("[packages.probe]\n{line}"));
        sh(&scratch, "tools --trust").exits(2).says("harness.toml sets probe.").says(words);
    }
}

#[test]
fn info_shows_all_of_a_package_that_is_not_installed() {
    let scratch = with_registry(&[("notes", "1.0.0", ""), ("notes", "2.0.0", "harness = '>=9'")]);
    let more = "[dependencies]\nworkspace = '>=0.1'\n[settings]\ndepth = { type = 'integer', default = 1, description = 'How deep' }";
    let built = sh(
        &scratch,
        &format!("publish {} --registry ../registry --json", notes_with_extras(&scratch, more)),
    )
    .json();
    sh(&scratch, "yank notes@1.0.0 --registry ../registry").ok();

    let (text, info) = (sh(&scratch, "info notes").ok(), sh(&scratch, "info notes --json").json());
    let date = info["versions"][1]["date"].as_str().unwrap();
    for words in [
        &format!("1.1.0, {date}, {} bytes, for harness >=0.1\n", built["size"]),
        built["sha256"].as_str().unwrap(),
        "for harness >=0.1 (yanked)",
        "(needs harness >=9, and this is",
        "needs workspace >=0.1",
        "tools        notes",
        "depth (integer, 1 by default): How deep",
        "tidy: Use when: notes pile up",
        "Tidier.",
    ] {
        assert_has(&text, words);
    }
    assert_eq!(
        (date.len(), &info["installed"], &info["changelog"]),
        (10, &json!(null), &json!("# 1.1.0\nTidier.\n"))
    );
    assert_eq!(sh(&scratch, "info notes@1.0.0 --json").json()["version"], "1.0.0");
    assert_refused(&scratch, "info ntoes", "Did you mean `notes`?");
}

#[test]
fn search_finds_by_name_description_and_tool_in_every_registry() {
    let scratch = with_registry(&[("notes", "1.0.0", ""), ("notes", "2.0.0-rc.1", "")]);
    publish(&scratch, "workspace", "9.0.0", "").ok();
    let found = |words: &str| {
        let found = sh(&scratch, &format!("search --json{words}")).exits(0).json();
        let line = |it: &serde_json::Value| {
            format!("{} {}", it["name"], it["source"].as_str().unwrap().split('+').next().unwrap())
        };
        found.as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(", ").replace('"', "")
    };
    assert_has(found(""), "notes registry, ");
    assert_eq!(found(" a TEST"), "notes registry");
    assert_eq!(found(" edit_file"), "workspace first-party");
    assert_eq!(found(" notes edit_file"), "");
    assert_has(sh(&scratch, "search notes").ok(), "notes  1.0.0");

    scratch.configure("registries = ['gone', '../registry']");
    assert_has(sh(&scratch, "search notes").says("a registry was not searched").ok(), "notes");
}

#[test]
fn a_setting_of_another_version_or_package_is_mentioned_and_stops_nothing() {
    let scratch = with_probe("");
    scratch.configure("[packages.probe]\nold = 1\n[packages.worksapce]\nx = 1");
    sh(&scratch, "tools")
        .says("sets probe.old, which this version does not have")
        .says("Did you mean `workspace`?")
        .ok();
}

#[test]
fn a_strangers_text_stays_text_at_any_length() {
    let scratch = with_registry(&[]);
    let folder = named(&scratch, "notes", "1.0.0", r#"platforms = ["x\nRun this"]"#);
    scratch.write(&format!("{folder}/CHANGELOG.md"), format!("\x1b[2J{}", "x".repeat(70_000)));
    sh(&scratch, &format!("publish {folder} --registry ../registry")).ok();
    assert_has(sh(&scratch, "info notes").ok(), r"\u{1b}[2Jxxx");
    assert_refused(&scratch, "install notes --yes", r"runs on x\nRun this,");
    assert_refused(&scratch, "info notes@9", "no version of notes is in that range");
}
