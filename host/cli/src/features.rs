//! Which cargo feature each command needs, so that a smaller build can say what it lacks.

use std::ffi::OsStr;

use harness_base::{Error, Result};

struct Feature {
    name: &'static str,
    is_built: bool,
    commands: &'static [&'static str],
}

const FEATURES: [Feature; 5] = [
    Feature {
        name: "agent",
        is_built: cfg!(feature = "agent"),
        commands: &[
            "run", "research", "batch", "undo", "redo", "sessions", "prompt", "demo", "setup",
            "config", "doctor", "embed",
        ],
    },
    Feature { name: "ui", is_built: cfg!(feature = "ui"), commands: &["ui"] },
    Feature { name: "serve", is_built: cfg!(feature = "serve"), commands: &["serve"] },
    Feature { name: "acp", is_built: cfg!(feature = "acp"), commands: &["acp"] },
    Feature { name: "bench", is_built: cfg!(feature = "bench"), commands: &["bench"] },
];

/// Returns the feature that `command` needs, if this build was made without it.
pub fn missing_for(command: &str) -> Option<&'static str> {
    FEATURES.iter().find(|it| !it.is_built && it.commands.contains(&command)).map(|it| it.name)
}

/// Fails if the first argument names a command that was left out. This comes before the arguments are
/// parsed, so that nobody has to get them right just to learn that.
pub fn require_command(first_argument: Option<&OsStr>) -> Result<()> {
    let command = first_argument.and_then(OsStr::to_str).unwrap_or_default();
    match missing_for(command) {
        Some(feature) => Err(left_out(&format!("`harness {command}`"), feature)),
        None => Ok(()),
    }
}

/// The error for a part of the program that this build lacks.
pub fn left_out(what: &str, feature: &str) -> Error {
    Error::usage(format_args!(
        "{what} is not in this build, as it needs the cargo feature `{feature}`"
    ))
    .with_hint(format_args!(
        "Install harness-cli again with `--features {feature}`, or with its default features."
    ))
}
