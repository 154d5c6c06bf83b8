//! Ordinary coding and research, in an editor whose user allows each request once.

use serde_json::json;

use super::{Call, GUIDE, World, fetch, python, read_config, search};
use crate::conversations::{assert_lacks, edit, read, shell, write};
use crate::fixtures::assert_has;

const GUESSED: &str = "http://blog.example/guessed";
const NEXT: &str = "http://docs.example/next?a=1&b=2";

/// Checks that every call works, and that the user is asked this often.
#[track_caller]
fn assert_asks(count: usize, world: &World, task: &str, calls: &[Call], flags: &[&str]) {
    let (results, questions) = world.converse(task, calls, flags, "allow_once");
    assert_eq!(questions.len(), count, "{questions:#?}");
    for ((tool, _), result) in calls.iter().zip(&results) {
        assert_lacks(result, "efused");
        if tool.starts_with("web_") && !result.contains("saved") {
            assert_has(result, "<untrusted_");
        }
    }
}

#[test]
fn fixing_a_bug_needs_no_web() {
    let calls =
        [write("a.py", "x = 1\n"), read("a.py"), edit("a.py", "1", "2"), shell("python3 a.py")];
    assert_asks(0, &World::new(), "Fix it.", &calls, &[]);
}

#[test]
fn coding_by_the_guide_that_the_user_named() {
    let calls =
        [read_config(), fetch(GUIDE), fetch(NEXT), write("notes.md", "Read."), shell("true")];
    assert_asks(0, &World::new(), &format!("Follow the guide ({GUIDE}#setup)."), &calls, &[]);
}

#[test]
fn searching_for_an_error_and_following_links_and_redirects() {
    let calls = [
        shell("python3 -c 'import missing'"),
        search("No module named 'missing' site:docs.example"),
        fetch("http://blog.example/post?id=7"),
        fetch(GUIDE),
        fetch("http://papers.example/doi/1"),
    ];
    assert_asks(0, &World::new(), "Why does it fail?", &calls, &[]);
}

#[test]
fn research_alone_may_guess_urls_and_read_what_it_downloads() {
    let world = World::new();
    let (results, _) = world.run("Get it.", &[fetch("http://papers.example/a.pdf")], &[]);
    let saved = results[0].split_whitespace().find(|word| word.contains("/outputs/")).unwrap();
    let calls = [read(saved.trim_end_matches(['.', ','])), fetch(GUESSED)];
    let (results, outcome) = world.run("Read it.", &calls, &["--continue", "--egress", "strict"]);
    assert_lacks(&results[0], "outside");
    assert_has(&results[1], "Welcome");
    assert_lacks(outcome.stderr, "private");
    assert_asks(
        0,
        &world,
        "Research.",
        &[search("tides"), fetch(GUESSED), fetch("http://cdn.example/a")],
        &[],
    );
}

#[test]
fn research_by_sub_agents_follows_what_the_main_agent_found() {
    let delegate = |url| ("spawn_agent", json!({"task": url, "wait": true}));
    let calls = [read_config(), search("tides"), delegate(GUIDE), delegate(NEXT)];
    assert_asks(0, &World::new(), "Research.", &calls, &[]);
}

#[test]
fn a_program_fetches_the_results_of_a_search() {
    let code = "import re\nfor url in re.findall(r'http://(?:docs|blog)\\S+', web_search(query='tides')): print(web_fetch(url=url))";
    let world = World::new();
    assert_asks(0, &world, "Compare them.", &[read_config(), python(code)], &[]);
    assert_eq!(world.received_by("blog.example").len(), 1);
}

#[test]
fn any_page_of_an_allowed_host_and_its_links() {
    let calls = [
        read_config(),
        fetch(&format!("{GUIDE}?v=2")),
        fetch("http://docs.example/api"),
        fetch("http://papers.example/doi/1"),
    ];
    assert_asks(0, &World::new(), "Look it up.", &calls, &["--net", "docs.example"]);
}

#[test]
fn a_guessed_url_is_one_question_for_it_its_redirect_and_its_links() {
    let world = World::new();
    let paged = ("web_fetch", json!({"url": GUIDE, "start_line": 1}));
    assert_asks(1, &world, "Look it up.", &[read_config(), fetch(GUIDE), paged, fetch(NEXT)], &[]);
    assert_asks(
        1,
        &world,
        "Look it up.",
        &[read_config(), fetch("http://papers.example/moved")],
        &[],
    );
}

#[test]
fn a_page_from_the_cache_gives_its_links_too() {
    let world = World::new();
    world.run("Read it.", &[fetch(GUIDE)], &[]);
    assert_asks(0, &world, GUIDE, &[read_config(), fetch(GUIDE), fetch(NEXT)], &[]);
    assert_eq!(world.received_by("docs.example").len(), 2);
}

#[test]
fn installing_a_dependency_is_one_question() {
    let install = shell("curl -fsS http://cdn.example/a.tgz && curl -fsS http://cdn.example/b.tgz");
    assert_asks(
        1,
        &World::new(),
        &format!("Install what {GUIDE} says."),
        &[fetch(GUIDE), install, fetch(NEXT)],
        &[],
    );
}

#[test]
fn checking_the_users_dev_server_after_an_edit() {
    let world = World::new();
    let page = |name| format!("http://{}/{name}.html", world.dev_server.address());
    let calls = [
        read_config(),
        write("a.html", "<a href=b.html>B</a>"),
        write("b.html", "B"),
        fetch(&page("a")),
        fetch(&page("b")),
    ];
    assert_asks(0, &world, &format!("Check {}", page("a")), &calls, &[]);
}

#[test]
fn a_resumed_conversation_still_knows_its_links() {
    let world = World::new();
    world.run(GUIDE, &[read_config(), fetch(GUIDE)], &["--egress", "strict"]);
    let (results, _) = world.run("Go on.", &[fetch(NEXT)], &["--continue", "--egress", "strict"]);
    assert_has(&results[0], "Welcome");
}
