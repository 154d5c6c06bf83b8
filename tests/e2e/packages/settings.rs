//! A package's settings, given by a flag or a variable.

use harness_test_support::{Outcome, Scratch};
use serde_json::{Value, json};

use crate::fixtures::{action, assert_has, with_probe};

const SETTINGS: &str = "[settings]
server = { type = 'url' }
label = { type = 'string' }
page-size = { type = 'integer', default = 5 }
ratio = { type = 'number' }
verbose = { type = 'boolean' }
";
const LABEL: &str = "HARNESS_PACKAGES__PROBE__LABEL";

fn call(scratch: &Scratch, flags: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let arguments = action("session.settings", "", "").to_string();
    let mut command = scratch.command(&["call", "probe", &arguments]);
    Outcome::of(command.args(flags).envs(variables.iter().copied()))
}

#[test]
fn text_gets_the_declared_type_and_the_usual_precedence() {
    let scratch = with_probe(SETTINGS);
    let flags = ["--set", "probe.label=007", "--set", "probe.server=https://a.example/?b=c"];
    let variables = [
        ("HARNESS_PACKAGES__PROBE__PAGE_SIZE", "20"),
        ("HARNESS_PACKAGES__PROBE__RATIO", "0.5"),
        ("HARNESS_PACKAGES__PROBE__VERBOSE", "Yes"),
    ];
    let expected = json!({
        "label": "007", "server": "https://a.example/?b=c", "page-size": 20, "ratio": 0.5, "verbose": true,
    });
    assert_eq!(call(&scratch, &flags, &variables).json(), expected);

    let label = |flags, variables| call(&scratch, flags, variables).json()["label"].take();
    scratch.configure("packages.probe.label = 'user'");
    scratch.write("harness.toml", "packages.probe.label = 'project'");
    assert_eq!(label(&["--trust"], &[]), "project");
    scratch.write(".env", format!("{LABEL}=dotenv"));
    assert_eq!(call(&scratch, &[], &[]).says(LABEL).json()["label"], "user");
    assert_eq!(label(&["--trust"], &[]), "dotenv");
    assert_eq!(label(&["--trust"], &[(LABEL, "variable")]), "variable");
    assert_eq!(label(&["--trust", "--set", "probe.label=flag"], &[(LABEL, "variable")]), "flag");

    let mut config = scratch.command(&["config", "--json", "--set", "probe.label=flag"]);
    let listing = Outcome::of(config.env(LABEL, "variable")).json();
    let is_label = |it: &&Value| it["key"] == "packages.probe.label";
    let labels = listing["settings"].as_array().unwrap().iter().filter(is_label);
    let sources: Vec<_> = labels.map(|it| it["source"].as_str().unwrap()).collect();
    assert_eq!(sources[..2], ["--set probe.label", LABEL]);
    assert_has(sources[2], "config.toml");
}

#[test]
fn a_wrong_type_or_name_is_explained() {
    let scratch = with_probe(SETTINGS);
    for (flag, words) in [
        ("probe.page-size=many", "which must be a whole number"),
        ("probe.ratio=NaN", "which must be a number"),
        ("probe.server=staging", "which must be an http or https URL"),
        ("probe.lable=x", "Did you mean `label`?"),
        ("probe.zzz=x", "Its settings are: label, page-size"),
        ("prope.label=x", "Did you mean `probe`?"),
        ("label=x", "PACKAGE.KEY=VALUE"),
        ("probe.label", "PACKAGE.KEY=VALUE"),
    ] {
        scratch.harness(&["tools", "--set", flag]).exits(2).says(words);
    }
    let tools = |name| Outcome::of(scratch.command(&["tools"]).env(name, "maybe"));
    tools("HARNESS_PACKAGES__PROBE__VERBOSE").exits(2).says("__VERBOSE sets probe.verbose");
    tools("HARNESS_PACKAGES__PROPE__LABEL").exits(0).says("Did you mean `probe`?");
    tools("HARNESS_PACKAGES_PROBE_LABEL").exits(0).says("two underscores");
}
