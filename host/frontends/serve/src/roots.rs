//! Decides which folders a request may use as its `workspace-root`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use axum::http::StatusCode;
use harness_base::{Error, Result};
use harness_config::Settings;

use crate::error::ApiError;

#[derive(Debug)]
pub(crate) struct Roots {
    /// The `--allow-root` folders. All paths in this struct are canonical.
    allowed: Vec<PathBuf>,
    private: Vec<PathBuf>,
    /// The `--dir` folders, which every run can modify.
    shared: Vec<PathBuf>,
    in_use: Mutex<Vec<Weak<Path>>>,
}

impl Roots {
    pub(crate) fn new(allowed: &[PathBuf], settings: &Settings) -> Result<Self> {
        let real = |root: &PathBuf| {
            root.canonicalize().ok().filter(|it| it.is_dir()).ok_or_else(|| {
                Error::usage(format_args!("--allow-root {} is no folder", root.display()))
                    .with_hint("Name one that exists.")
            })
        };
        Ok(Self {
            allowed: allowed.iter().map(real).collect::<Result<_>>()?,
            private: settings.private_paths()?,
            shared: settings
                .dirs
                .iter()
                .filter(|(_, access)| *access == harness_fs::Access::Write)
                .map(|(path, _)| path.canonicalize())
                .collect::<Result<_, _>>()?,
            in_use: Mutex::default(),
        })
    }

    /// Returns the canonical path of `wanted` if it is allowed. Every refused path gets the same
    /// error, so that a client learns nothing about other folders.
    pub(crate) fn find(&self, wanted: &str) -> Result<PathBuf, ApiError> {
        if self.allowed.is_empty() {
            return Err(ApiError::invalid(
                "This server takes no workspace-root. Leave it out, or have the server started with --allow-root.",
            ));
        }
        // Refuse hidden folders: a workspace inside .git would expose files that are protected only
        // when the workspace is above them.
        let has_no_hidden_part =
            |inside: &Path| inside.iter().all(|name| !name.as_encoded_bytes().starts_with(b"."));
        let is_allowed = |real: &PathBuf| {
            real.is_dir()
                && self
                    .allowed
                    .iter()
                    .any(|root| real.strip_prefix(root).is_ok_and(has_no_hidden_part))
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

    /// Reserves a workspace until the result is dropped. Fails if it is above or below another
    /// active run's workspace, because the outer run could replace a folder with a symlink and so
    /// redirect the inner run.
    pub(crate) fn claim(&self, wanted: &str) -> Result<Arc<Path>, ApiError> {
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|it| it.strong_count() > 0);
        // Hold strong references, so that a run that ends during this check still counts.
        let others: Vec<_> = in_use.iter().filter_map(Weak::upgrade).collect();
        let real = Arc::<Path>::from(self.find(wanted)?);
        let typed = Path::new(wanted);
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
