//! Who took a right from a package, and how it is given back.

use std::path::PathBuf;

use harness_fs::PROJECT_FILE;
use harness_packaging::PackageName;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Narrower {
    User,
    /// A pin in this `harness.toml`. If that is not the nearest, a file in a subfolder replaces its other keys.
    Pin {
        file: PathBuf,
        is_nearest: bool,
    },
}

impl Narrower {
    /// Returns `user`, or the path of the pin's file.
    pub(super) fn name(&self) -> String {
        match self {
            Self::User => "user".to_owned(),
            Self::Pin { file, .. } => file.display().to_string(),
        }
    }

    /// Returns a sentence for the model with the command that lifts this narrowing.
    pub(super) fn advice(&self, name: &PackageName) -> String {
        let reset = format!("harness grants reset {name}");
        match self {
            Self::User => format!("The user narrowed {name}, and can undo that with `{reset}`."),
            Self::Pin { is_nearest: true, .. } => {
                format!(
                    "{PROJECT_FILE} narrows {name}. The user can undo that with `{reset} --project`."
                )
            }
            Self::Pin { file, .. } => format!(
                "{} narrows {name}. The user can undo that with `{reset} --project` in that folder.",
                file.display()
            ),
        }
    }
}
