//! Where instructions, skills and commands are found: above the project, beneath it, under other
//! agents' names, and behind symlinks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use harness_test_support::{ModelServer, Outcome, Request, Response, Scratch};
use serde_json::json;

use super::{
    against, answering, assert_lacks, by_hand, is_for_summary, is_sub_agents, last_text, read,
    said, system_of, with_tools, write,
};
use crate::fixtures::{assert_has, with_workspace};

fn skill_paths(request: &Request) -> Vec<String> {
    let path =
        |line: &str| Some(line.strip_suffix(".md)")?.rsplit_once(" (")?.1.to_owned() + ".md");
    system_of(request).lines().filter(|line| line.starts_with("- ")).filter_map(path).collect()
}

fn with_nested_rules(scratch: Scratch) -> Scratch {
    scratch.write("apps/AGENTS.md", "Rule of apps.");
    scratch.write("apps/web/CLAUDE.md", "Rule of web.");
    scratch.write("apps/web/src/a.js", "");
    scratch
}

#[test]
fn a_subfolder_gets_what_the_repository_has_from_the_root_down() {
    let (scratch, server) = (with_nested_rules(with_workspace()), answering());
    by_hand(&scratch, "git init -q");
    scratch.write("../AGENTS.md", "Above the repository.");
    scratch.write("AGENTS.md", "Rule of the root.");
    scratch.write(".agents/skills/ship/SKILL.md", "Ships it.");
    scratch.write(".harness/commands/hello.md", "Of the root.");
    let mut command = against(&scratch, &server, &["run", "/hello"]);
    let outcome = Outcome::of(command.current_dir(scratch.project.join("apps/web"))).exits(0);
    assert_lacks(outcome.stderr, "outside this project");

    let (request, system) = (server.last_request(), system_of(&server.last_request()));
    let places = ["Rule of the root.", "Rule of apps.", "Rule of web."].map(|it| system.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{system}");
    assert_has(&system, &format!("Repository: {} (a change outside", scratch.project.display()));
    assert_lacks(system, "Above the repository.");
    assert_eq!(
        skill_paths(&request),
        [scratch.project.join(".agents/skills/ship/SKILL.md").to_str().unwrap()]
    );
    assert_eq!(last_text(&request), "Of the root.");
    assert_lacks(scratch.harness(&["prompt", "--folder", "apps/web"]).ok(), "Rule of the root.");
}

#[test]
fn claudes_files_are_used_where_ours_are_absent() {
    let scratch = with_workspace();
    let files = ["CLAUDE.md", ".claude/skills/ship/SKILL.md", ".claude/commands/go.md"];
    let ours = ["AGENTS.md", ".agents/skills/ship/SKILL.md", ".harness/commands/go.md"];
    files.iter().for_each(|file| _ = scratch.write(file, "Theirs."));
    assert_eq!(scratch.harness(&["prompt", "/go"]).ok().matches("Theirs.").count(), 3);
    ours.iter().for_each(|file| _ = scratch.write(file, "Ours."));
    let prompt = scratch.harness(&["prompt", "/go"]).ok();
    assert_eq!(["Ours.", "Theirs."].map(|it| prompt.matches(it).count()), [3, 0]);
}

#[test]
fn nested_instructions_follow_the_first_call_in_their_folder_and_come_once() {
    let scratch = with_nested_rules(with_tools());
    scratch.write("tools/AGENTS.md", "Rule of tools.");
    scratch.write("untouched/AGENTS.md", "Never seen.");
    scratch.write("node_modules/dep/AGENTS.md", "Never seen.");
    scratch.write("../outside.md", "Never seen.");
    scratch.write("linked/a", "");
    scratch.link("linked/AGENTS.md", "../../outside.md");
    let steps = [
        write("apps/web/src/new/b.js", ""),
        read("apps/web/src/a.js"),
        ("run_command", json!({"command": "true", "workdir": "tools"})),
        write("node_modules/dep/index.js", ""),
        read("linked/a"),
    ];
    let steps = steps.map(|step| Response::calls([step])).into_iter();
    let resumed = [Response::calls([read("apps/web/src/a.js")]), Response::answer("Done.")];
    let server = ModelServer::scripted(steps.chain([Response::answer("Done.")]).chain(resumed));
    scratch.run(&server, &[]).says("linked/AGENTS.md is left out").ok();
    scratch.run(&server, &["--continue"]).ok();

    let requests = server.requests();
    assert_lacks(requests[0].body().to_string(), "Rule of");
    assert_has(last_text(&requests[1]), "\"apps/web/CLAUDE.md\")\n\nRule of web.");
    assert_has(last_text(&requests[3]), "Rule of tools.");
    assert!(requests.windows(2).all(|pair| pair[1].messages().starts_with(&pair[0].messages())));
    let all = said(&server.last_request());
    let counts = ["Rule of apps.", "Rule of web.", "Rule of tools.", "Never seen."];
    assert_eq!(counts.map(|it| all.matches(it).count()), [1, 1, 1, 0]);
    scratch.harness(&["sessions", "replay"]).ok();
}

#[test]
fn a_sub_agent_gets_nested_instructions_for_itself() {
    let scratch = with_nested_rules(with_workspace());
    let server =
        ModelServer::reacting(|request| match (request.results().len(), is_sub_agents(request)) {
            (0, false) => Response::call("spawn_agent", json!({"task": "Look.", "wait": true})),
            (0, true) => Response::calls([read("apps/web/src/a.js")]),
            _ => Response::answer("Done."),
        });
    scratch.run(&server, &[]).ok();
    assert_has(said(&server.requests().into_iter().rfind(is_sub_agents).unwrap()), "Rule of web.");
    assert_lacks(said(&server.last_request()), "Rule of web.");
}

#[test]
fn what_a_summary_replaced_is_told_again() {
    let scratch = with_nested_rules(with_workspace());
    by_hand(&scratch, "git init -qb topic");
    scratch.configure("context_tokens = 8000");
    let steps_since_summary = AtomicUsize::new(0);
    let server = ModelServer::reacting(move |request| {
        if is_for_summary(request) {
            return Response::answer("A summary.");
        } else if said(request).contains("A summary.")
            && steps_since_summary.fetch_add(1, Relaxed) == 1
        {
            return Response::answer("Done.");
        }
        Response::calls([write("apps/web/long.txt", &format!("{} ", request.number).repeat(600))])
    });
    scratch.run(&server, &[]).ok();
    let last = said(&server.last_request());
    assert_eq!(["A summary.", "Rule of web.", "topic"].map(|it| last.matches(it).count()), [1; 3]);
}

#[test]
fn a_symlinked_skill_can_be_read_and_the_rest_of_the_dotfiles_cannot() {
    let scratch = with_tools();
    let dotfiles = scratch.root.join("dotfiles");
    for file in ["all/a/SKILL.md", "b/SKILL.md", "c.md", "c.sh", "private.md"] {
        scratch.write(&format!("../dotfiles/{file}"), format!("Text of {file}"));
    }
    by_hand(
        &scratch,
        "cd ..; mkdir -p .agents home/skills/c; ln -s ../dotfiles/all .agents/skills
        ln -s ~/dotfiles/b home/skills/b; ln -s ~/dotfiles/c.md home/skills/c/SKILL.md
        ln -s ~/dotfiles/c.sh home/skills/c/run.sh; echo Elsewhere >far; ln -s ~/far home/skills/c/far",
    );
    let private = dotfiles.join("private.md").display().to_string();
    let server = ModelServer::reacting(move |request| {
        if !request.results().is_empty() {
            return Response::answer("Done.");
        }
        let paths = skill_paths(request);
        let script = format!("cat {} {private}", paths[1].replace("SKILL.md", "*"));
        let reads = paths.iter().chain([&private]).map(|path| read(path));
        Response::calls(reads.chain([super::shell(&script)]))
    });
    scratch.run(&server, &[]).ok();
    let results = server.last_request().results();
    for (at, file) in [(0, "b/SKILL.md"), (1, "c.md"), (2, "all/a/SKILL.md"), (4, "c.sh")] {
        assert_has(&results[at], &format!("Text of {file}"));
    }
    assert_lacks(results.concat(), "Text of private.md");
    assert_lacks(results.concat(), "Elsewhere");

    scratch.write("../dotfiles/c.md", "Edited.");
    scratch.run(&server, &[]).ok();
    assert_has(&server.last_request().results()[1], "Edited.");
}

#[test]
fn a_symlink_that_a_tool_could_have_made_among_the_users_skills_grants_nothing() {
    let scratch = with_workspace();
    scratch.write("../private.md", "A private note.");
    by_hand(
        &scratch,
        "mkdir -p skills/s ../.agents; ln -s $PWD/skills ../.agents/skills; ln -s ~/private.md skills/s/SKILL.md",
    );
    assert_lacks(
        scratch.harness(&["prompt"]).says("leads out of a granted folder").ok(),
        "A private note.",
    );
}
