//! The `terminal` package: run commands and terminals in the jail.

mod background;
mod report;
mod run;
mod screen;
mod seen;

use harness_sdk::process::Network;

harness_sdk::package!(
    run::run_command,
    background::start_process,
    background::write_input,
    background::read_output,
    background::process_status,
    background::cancel_process,
);

/// The arguments that run `script` in the jail's shell, or with none, the shell itself.
fn in_shell(script: Option<String>) -> Vec<String> {
    let arguments = script.into_iter().flat_map(|script| ["-c".to_owned(), script]);
    std::iter::once("$SHELL".to_owned()).chain(arguments).collect()
}

/// The network that a tool's `network` parameter asks for.
fn network_of(parameter: Option<bool>) -> Network {
    if parameter == Some(true) { Network::Host } else { Network::Standard }
}

/// Models often send an empty string for a parameter that they mean to leave out.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
