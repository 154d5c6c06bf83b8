//! The reasons why a jail cannot start, each with its fix.

use std::io;

use crate::Kind;

/// Why a jail cannot start. It displays as the cause alone, and [`Self::hint`] gives the fix.
#[derive(Debug, thiserror::Error)]
pub enum JailError {
    #[error("no jail works here: {0}")]
    NoneWorks(String),
    #[error("the {kind} jail could not start: {cause}")]
    Failed { kind: Kind, cause: String },
    #[error("no container engine works: {0}")]
    NoEngine(String),
    #[error("a container of {image} could not start: {cause}")]
    Container { image: String, cause: String },
    #[error("with --sandbox off, nothing can hold a command to --read-only or to plan mode")]
    ReadOnlyUnjailed,
    #[error(
        "with --sandbox off or in a task's own container, nothing can hold a command to the granted paths. {0}"
    )]
    PathsUnjailed(String),
    #[error("the {0} jail cannot hold a command to the filtering proxy")]
    NoProxy(Kind),
    #[error("the jail could not be built: {0}")]
    Io(#[from] io::Error),
}

impl JailError {
    /// Tells the user how to fix the problem.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::NoneWorks(_) => {
                "Otherwise use --sandbox container with --container-image, or run commands with no jail by --sandbox off."
            }
            Self::Failed { .. } | Self::Io(_) => {
                "`harness doctor` tries it, and --sandbox picks another."
            }
            Self::NoEngine(_) => "Install or start Docker or Podman, or pick another --sandbox.",
            Self::Container { .. } => {
                "Check --container-image; the image needs /bin/sh. The setting `container_args` passes options to the engine, such as --runtime=runc."
            }
            Self::ReadOnlyUnjailed => "Leave out one of the two.",
            Self::PathsUnjailed(_) => "Otherwise use --sandbox auto.",
            Self::NoProxy(_) => "Use --sandbox auto, on Linux.",
        }
    }
}

impl From<JailError> for harness_base::Error {
    fn from(error: JailError) -> Self {
        let hint = error.hint();
        Self::from_source(error).with_hint(hint)
    }
}
