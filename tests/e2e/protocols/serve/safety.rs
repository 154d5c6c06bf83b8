//! Who can start a run, and what a run can reach.

use base64::Engine;
use harness_test_support::{Api, Outcome};
use serde_json::json;

use super::{KEY, names_in, saying, saying_in, start};
use crate::conversations::{against, answering, assert_lacks, with_tools};
use crate::fixtures::{action, assert_has, picture, with_probe, with_workspace};
use crate::protocols::{obedient, wait_for_file};

#[test]
fn it_does_not_start_with_no_key_where_others_could_call() {
    let (scratch, model) = (with_workspace(), answering());
    let refused = |flags: &[&str], key| {
        Outcome::of(
            against(&scratch, &model, &["serve", "--port", "0"])
                .args(flags)
                .env("HARNESS_SERVE_KEY", key),
        )
        .exits(2)
    };
    refused(&["--host", "0.0.0.0"], "").says("other machines").says("HARNESS_SERVE_KEY");
    refused(&["--allow-net"], "").says("commands have the network");
    refused(&["--sandbox", "off"], "").says("commands have the network");
    refused(&[], "short").says("at least 16");
    refused(&["--allow-root", "nowhere"], "").says("is no folder");
    scratch.configure("[mcp_servers.a]\ncommand = 'true'\nnetwork = true");
    refused(&[], "").says("commands have the network");
    scratch.harness(&["serve", "--port", "0"]).exits(2).says("no model is set");
}

#[test]
fn a_key_is_checked_and_commands_never_see_it() {
    let (scratch, model) = (with_tools(), obedient());
    let file = scratch.write("the-key", format!("\u{FEFF}{KEY}\r\n"));
    let api = Api::start(
        against(
            &scratch,
            &model,
            &[
                "serve",
                "--port",
                "0",
                "--allow-net",
                "--allow-root",
                ".",
                "--key-file",
                file.to_str().unwrap(),
            ],
        )
        .env("HARNESS_SERVE_KEY", KEY),
    );
    let (body, right) = (
        saying_in(
            &scratch.project,
            "run_command {\"command\": \"env; cat /proc/*/environ the-key\"}",
        )
        .to_string(),
        format!("Bearer {KEY}"),
    );
    for wrong in ["", KEY, &right[..right.len() - 1]] {
        api.send("POST", "chat/completions", &[("authorization", wrong)], &body)
            .finish()
            .refuses(401, "key");
    }
    api.get("models", &[]).refuses(401, "key");
    assert_eq!(api.get("health", &[]).json(), json!({"status": "ok"}));
    let answer = api
        .send(
            "POST",
            "chat/completions",
            &[("authorization", &right), ("host", "agents.example")],
            &body,
        )
        .finish()
        .answer();
    assert_has(&answer, "PATH=");
    assert_lacks(answer, KEY);
}

#[test]
fn a_web_page_cannot_drive_it() {
    let (scratch, model) = (with_workspace(), answering());
    let api = start(&scratch, &model, &[]);
    for (header, status) in [
        (("origin", "https://site.example"), 403),
        (("origin", "null"), 403),
        (("host", "site.example"), 403),
        (("content-type", "text/plain"), 415),
    ] {
        api.send("POST", "chat/completions", &[header], &saying("Hi").to_string())
            .finish()
            .refuses(status, "");
    }
    let site = harness_test_support::ModelServer::reacting(|_| {
        harness_test_support::Response::raw(200, "<p>A site").header("content-type", "text/html")
    });
    let attempt = format!(
        "fetch('{}/chat/completions', {{method: 'POST', mode: 'no-cors', body: {}}}).then(() => 'sent')",
        api.url,
        json!(saying("Hi").to_string())
    );
    assert_eq!(harness_test_support::Browser::open(&site.base_url()).evaluate(&attempt), "sent");
    assert!(model.requests().is_empty());
}

#[test]
fn a_workspace_root_must_lie_beneath_an_allowed_root_and_its_files_set_nothing() {
    let (scratch, model) = (with_workspace(), obedient());
    for path in ["work/a/file", "work/a/.git/config", "work-not/file", "work/runs/old/file"] {
        scratch.write(path, "its text");
    }
    scratch.write("work/a/.env", "HARNESS_BASE_URL=http://127.0.0.1:1/v1\nHARNESS_MAX_STEPS=oops");
    scratch.link("work/out", "../work-not");
    let api = start(
        &scratch,
        &model,
        &[
            "--allow-root",
            "work",
            "--allow-root",
            "../home",
            "--api-runs-dir",
            "work/runs",
            "--trust",
        ],
    );
    let (work, read) = (scratch.project.join("work"), "read_file {\"path\": \"file\"}");
    assert_has(api.post(&saying_in(work.join("a"), read)).answer(), "its text");
    scratch.write("harness.toml", "not even TOML");
    api.post(&json!({"model": "harness--other", "messages": saying("Hi")["messages"]})).answer();
    let wrong = [
        "missing",
        "a/file",
        "a/.git",
        "out",
        "..",
        "../work-not",
        "runs",
        "runs/old",
        "../../home/packages",
    ]
    .map(|it| work.join(it));
    for root in wrong.into_iter().chain(["work/a".into()]) {
        api.post(&saying_in(root, read)).refuses(400, "cannot be used");
    }
}

#[test]
fn an_image_replaces_no_file_and_follows_no_link() {
    let (scratch, model) = (with_workspace(), answering());
    let bytes = std::fs::read(picture(&scratch, "a.png")).unwrap();
    let url = format!(
        "data:image/png;base64,{}",
        base64::engine::general_purpose::STANDARD.encode(&bytes)
    );
    ["used/inputs/images/image_000.png", "linked/a", "../elsewhere/a"]
        .iter()
        .for_each(|path| _ = scratch.write(path, "mine"));
    scratch.link("linked/inputs", "../../elsewhere");
    let api = start(&scratch, &model, &["--allow-root", "."]);
    let send = |root| {
        api.post(&json!({"workspace-root": scratch.project.join(root), "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]}))
    };
    send("used").answer();
    assert_eq!(
        (
            scratch.text("used/inputs/images/image_000.png"),
            scratch.bytes("used/inputs/images/image_001.png")
        ),
        ("mine".to_owned(), bytes)
    );
    send("linked").refuses(500, "no link");
    assert_eq!(names_in(scratch.root.join("elsewhere")), ["a"]);
}

#[test]
fn a_run_gets_neither_the_repository_around_the_server_nor_the_systems_files() {
    let (mut scratch, model) = (with_tools(), obedient());
    for file in [".git/HEAD", "app/main.js"] {
        scratch.write(file, "");
    }
    let above = scratch.write("package.json", "");
    scratch.project.push("app");
    let api = start(&scratch, &model, &["--allow-root", "."]);
    for path in [above.to_str().unwrap(), "/etc/passwd"] {
        let look = format!("read_file {}", json!({"path": path}));
        assert_has(api.post(&saying_in(&scratch.project, &look)).answer(), "outside the granted");
    }
}

#[test]
fn runs_cannot_see_each_other() {
    for (mode, runs) in
        [("namespaces", "runs"), ("landlock", "runs"), ("namespaces", "../home/api-runs")]
    {
        let (scratch, model) = (with_tools(), obedient());
        let api = start(
            &scratch,
            &model,
            &["--sandbox", mode, "--api-runs-dir", runs, "--allow-root", "."],
        );
        let shell = |script: &str| format!("run_command {}", json!({"command": script}));
        let first = api.post(&saying(&shell(
            "for at in . ~ ${TMPDIR:-/tmp}; do echo s3''cret > $at/mine; done; cat mine",
        )));
        assert_has(first.answer(), "s3cret");
        let file = scratch
            .project
            .join(runs)
            .canonicalize()
            .unwrap()
            .join(&first.headers["x-request-id"])
            .join("agent_workspace/mine");
        let looks = [
            shell(&format!("cat {} ~/mine ${{TMPDIR:-/tmp}}/mine", file.display())),
            format!("read_file {}", json!({"path": file})),
        ];
        for look in looks {
            assert_lacks(api.post(&saying(&look)).answer(), "s3cret");
            assert_lacks(api.post(&saying_in(&scratch.project, &look)).answer(), "s3cret");
        }
    }
}

#[test]
fn runs_share_no_packages_data() {
    let (scratch, model) = (with_probe("[capabilities]\ndata = true"), obedient());
    let api = start(&scratch, &model, &[]);
    let probe = |arguments| api.post(&saying(&format!("peek {arguments}"))).answer();
    assert_lacks(probe(action("wasi.write", "/data/note", "s3cret")), "Error");
    assert_has(probe(action("wasi.read", "/data/note", "")), "No such file");
}

#[test]
fn no_run_works_within_the_folder_of_another() {
    let (scratch, model) = (with_tools(), obedient());
    scratch.write("inner/a", "");
    let api = start(&scratch, &model, &["--allow-root", "."]);
    let outer = api.begin(&saying_in(
        &scratch.project,
        "run_command {\"command\": \"touch waits; until [ -e go ]; do sleep 0.1; done\"}",
    ));
    wait_for_file(&scratch, "waits");
    api.post(&saying_in(scratch.project.join("inner"), "Hi")).refuses(409, "Another run");
    api.post(&saying_in(&scratch.project, "write_file {\"path\": \"go\", \"content\": \"\"}"))
        .answer();
    outer.finish().answer();
    api.post(&saying_in(scratch.project.join("inner"), "Hi")).answer();
}
