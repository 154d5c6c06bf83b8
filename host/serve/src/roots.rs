//! The folders that a request may name as its `workspace-root`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use axum::http::StatusCode;
use harness::{Error, Result, Settings};

use crate::error::ApiError;

#[derive(Debug)]
pub(crate) struct Roots {
    /// All real paths.
    allowed: Vec<PathBuf>,
    private: Vec<PathBuf>,
    /// Those that every run can change.
    shared: Vec<PathBuf>,
    in_use: Mutex<Vec<Weak<Path>>>,
}

impl Roots {
    pub(crate) fn new(allowed: &[PathBuf], settings: &Settings) -> Result<Self> {
        let real = |root: &PathBuf| {
            root.canonicalize().ok().filter(|it| it.is_dir()).ok_or_else(|| {
                Error::usage(format_args!(
                    "--allow-root {} is no folder\nName one that exists.",
                    root.display()
                ))
            })
        };
        Ok(Self {
            allowed: allowed.iter().map(real).collect::<Result<_>>()?,
            private: settings.private_paths()?,
            shared: settings
                .options()
                .dirs
                .iter()
                .map(|it| it.canonicalize())
                .collect::<Result<_, _>>()?,
            in_use: Mutex::default(),
        })
    }

    /// Its real path. One answer is for all that is refused, so a client learns nothing of other folders.
    pub(crate) fn find(&self, wanted: &str) -> Result<PathBuf, ApiError> {
        if self.allowed.is_empty() {
            return Err(ApiError::invalid(
                "This server takes no workspace-root. Leave it out, or have the server started with --allow-root.",
            ));
        }
        // In a folder such as .git, what is protected from above would be open.
        let is_open =
            |inside: &Path| inside.iter().all(|name| !name.as_encoded_bytes().starts_with(b"."));
        let is_allowed = |real: &PathBuf| {
            real.is_dir()
                && self.allowed.iter().any(|root| real.strip_prefix(root).is_ok_and(is_open))
                && !self.private.iter().any(|private| real.starts_with(private))
                && !self.shared.iter().any(|shared| real.starts_with(shared) && real != shared)
        };
        let real = Some(Path::new(wanted))
            .filter(|it| it.is_absolute())
            .and_then(|it| it.canonicalize().ok());
        real.filter(is_allowed).ok_or_else(|| {
            ApiError::invalid(format_args!(
                "workspace-root {wanted:?} cannot be used. It must be the absolute path of a folder that exists beneath one of the server's --allow-root folders, and not a hidden one, the server's own, or one within a --dir that all runs can change."
            ))
        })
    }

    /// For as long as the result is held. A run could put a link in the place of a folder within its own,
    /// and so lead another run out. So none works within another's.
    pub(crate) fn claim(&self, wanted: &str) -> Result<Arc<Path>, ApiError> {
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|it| it.strong_count() > 0);
        // Held, so that one which ends meanwhile still counts.
        let others: Vec<_> = in_use.iter().filter_map(Weak::upgrade).collect();
        let (real, typed) = (Arc::<Path>::from(self.find(wanted)?), Path::new(wanted));
        let is_nested = |other: &Arc<Path>| {
            *other != real
                && (real.starts_with(other) || other.starts_with(&real) || typed.starts_with(other))
        };
        if others.iter().any(is_nested) {
            return Err(ApiError::try_again(
                StatusCode::CONFLICT,
                "Another run works in a folder above or within this workspace-root. Try again when it has ended.",
            ));
        }
        in_use.push(Arc::downgrade(&real));
        Ok(real)
    }
}
