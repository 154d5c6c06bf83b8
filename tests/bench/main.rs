//! The speed benchmark: `scripts/bench`. It runs the release binary with a warm cache against a
//! scripted model on loopback, prints each figure beside its target, and fails if one is missed.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    reason = "a benchmark should stop where its set-up fails"
)]

mod agent;
mod articles;
mod chat;
mod commands;
mod first;
mod flood;
mod measure;
mod packages;
mod pdf;
mod peers;
mod proxy;
mod python;
mod scale;
mod search;
mod serve;
mod sessions;
mod tables;
mod teams;
mod tokens;

use std::env;
use std::process::{Command, ExitCode};

use harness_test_support::Scratch;
use serde_json::json;

type Part = fn(&Scratch) -> Vec<measure::Figure>;

const PARTS: [(&str, Part); 23] = [
    ("peers", peers::figures),
    ("library", peers::library::figures),
    ("first", first::figures),
    ("tokens", tokens::figures),
    ("scale", scale::figures),
    ("glob", search::glob),
    ("answer", agent::one_answer),
    ("steps", agent::hundred_steps),
    ("commands", commands::figures),
    ("proxy", proxy::figures),
    ("long", sessions::long),
    ("undo", sessions::undo),
    ("chat", chat::figures),
    ("flood", flood::figures),
    ("serve", serve::figures),
    ("packages", packages::figures),
    ("teams", teams::figures),
    ("python", python::warm_calls),
    ("authoring", python::authoring),
    ("grep", search::grep),
    ("articles", articles::figures),
    ("pdf", pdf::book),
    ("tables", tables::figures),
];

fn main() -> ExitCode {
    let are_met = match env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(name) => run(&name),
        None => !PARTS.map(|(name, _)| run_apart(name)).contains(&false),
    };
    if are_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(name: &str) -> bool {
    let Some((_, part)) = PARTS.iter().find(|(it, _)| *it == name) else {
        eprintln!("The parts are: {}.", PARTS.map(|(name, _)| name).join(", "));
        return false;
    };
    let scratch = measure::new_home();
    scratch.call("glob", json!({"pattern": "*"})).ok();
    let figures = part(&scratch);
    figures.iter().for_each(|figure| println!("{figure}"));
    figures.iter().all(measure::Figure::is_met)
}

/// So that the memory which one part leaves behind does not count in the next one's figures.
fn run_apart(name: &str) -> bool {
    Command::new(env::current_exe().unwrap()).arg(name).status().unwrap().success()
}
