//! `Options::first_party_packages`, which adds a package to one run.

use harness::{Agent, CancellationToken, Home, Options, Result, Settings};
use harness_test_support::Scratch;
use serde_json::json;

use crate::fixtures::{assert_has, empty_home, install, versioned};

async fn start(scratch: &Scratch, package: &str, tool: &str) -> Result<Agent> {
    let mut options = Options::default();
    options.home = Some(Home::at(&scratch.home)?);
    options.folder = Some(scratch.project.clone());
    options.first_party_packages = vec![package.to_owned()];
    options.tools = Some(vec![tool.to_owned()]);
    Agent::start(&Settings::load(options)?, |_| {}).await
}

#[test]
fn several_runs_start_at_once_and_later_ones_do_not_see_the_package() {
    let scratch = empty_home();
    scratch.write("a", "one\n");
    let read = async || {
        let agent = start(&scratch, "researchharness", "Read").await.unwrap();
        let arguments = json!({"path": "a"}).as_object().unwrap().clone();
        let result = agent.call("Read", arguments, &CancellationToken::new()).await.unwrap();
        assert_has(format!("{result:?}"), "content:\\none");
    };
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(read()));
        }
    });
    assert!(!scratch.harness(&["list"]).ok().contains("researchharness"));
    scratch.call("Read", json!({"path": "a"})).exits(2).says("There is no tool named \"Read\"");
}

#[tokio::test]
async fn an_installed_copy_wins_and_an_unknown_name_is_refused() {
    let scratch = empty_home();
    install(&scratch, &versioned(&scratch, "researchharness", "9.0.0", "")).ok();
    let shadowed = start(&scratch, "researchharness", "Read").await.unwrap_err();
    assert_has(shadowed.to_string(), "There is no tool named \"Read\"");
    let unknown = start(&scratch, "research", "version").await.unwrap_err().to_string();
    assert_has(&unknown, "there is no first-party package named \"research\"");
    assert_has(&unknown, "researchharness");
}
