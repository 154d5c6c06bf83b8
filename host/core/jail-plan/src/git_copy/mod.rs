//! The jail's private copies of git's config files and hooks folders.
//!
//! Commands write these freely, and the user's git never reads them. The user's changes are copied
//! in before each command. Afterwards harmless settings are copied back, and any other setting only
//! if the user allows it. Hooks are never copied back.
//!
//! The copies are kept for each project, as the jail's home is. Each has a folder there, of which
//! commands can reach only `copy`.

mod change;
mod config;
mod editor;
mod folder;
mod harmless;
mod hooks;
mod lock;
mod submodules;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub use self::change::{GitConfigChange, GitConfigGrant};
pub use self::config::ConfigWrite;
use self::config::PrivateConfig;
use self::hooks::PrivateHooks;
use self::submodules::Submodules;
use crate::{Spec, join_truncated};

const MAX_LISTED: usize = 8;

/// The private copies of one jail, or of all the jails of a session, by the path of the original.
#[derive(Debug, Clone, Default)]
pub struct GitCopies {
    configs: BTreeMap<PathBuf, PrivateConfig>,
    hooks: BTreeMap<PathBuf, PrivateHooks>,
    submodules: BTreeMap<PathBuf, Submodules>,
    /// The problems that the next review reports.
    problems: Vec<String>,
}

/// What commands did to git's settings and hooks since the last review.
#[derive(Debug, Default)]
pub struct GitReview {
    /// The changes that hold only in the jail, in each config that commands have written.
    pub withheld: Vec<GitConfigChange>,
    /// The real config files that were written.
    pub writes: Vec<ConfigWrite>,
    /// The settings and hooks of new submodules, which running jails do not guard.
    pub unguarded: Vec<PathBuf>,
    /// Notes for the user and the model.
    pub notes: Vec<String>,
}

impl GitCopies {
    /// Makes or updates the copy of a config file, and returns the path of the copy.
    pub(crate) fn add_config(
        &mut self,
        spec: &Spec,
        real: &Path,
        storage: &Path,
    ) -> io::Result<PathBuf> {
        let mut config = PrivateConfig::open(real, storage)?;
        self.problems.extend(config.prepare(spec)?);
        let copy = config.copy();
        self.configs.insert(real.to_owned(), config);
        let modules = real.with_file_name("modules");
        self.submodules.insert(modules.clone(), Submodules::new(modules));
        Ok(copy)
    }

    /// Makes or updates the copy of a hooks folder, and returns the path of the copy.
    pub(crate) fn add_hooks(&mut self, real: &Path, storage: &Path) -> io::Result<PathBuf> {
        let hooks = PrivateHooks::open(real, storage)?;
        let copy = hooks.copy();
        self.hooks.insert(real.to_owned(), hooks);
        Ok(copy)
    }

    /// Takes on the copies of a new jail. A copy that is already known keeps its state, since it may
    /// have changes that are not yet reviewed.
    pub fn adopt(&mut self, new: &Self) {
        for (real, config) in &new.configs {
            if self.configs.get(real).is_none_or(|known| known.copy() != config.copy()) {
                self.configs.insert(real.clone(), config.clone());
            }
        }
        for (real, hooks) in &new.hooks {
            if self.hooks.get(real).is_none_or(|known| known.copy() != hooks.copy()) {
                self.hooks.insert(real.clone(), hooks.clone());
            }
        }
        for (path, submodules) in &new.submodules {
            self.submodules.entry(path.clone()).or_insert_with(|| submodules.clone());
        }
        self.problems.extend_from_slice(&new.problems);
    }

    /// Copies the user's changes in. If there are none, this only reads a few time stamps.
    pub fn refresh(&mut self, spec: &Spec) {
        let failure = |real: &Path, error| {
            format!("The jail's copy of {} is out of date: {error}.", spec.display_path(real))
        };
        for (real, config) in &mut self.configs {
            let note = config.refresh(spec).unwrap_or_else(|error| Some(failure(real, error)));
            self.problems.extend(note);
        }
        for (real, hooks) in &mut self.hooks {
            self.problems.extend(hooks.refresh().err().map(|error| failure(real, error)));
        }
    }

    /// Copies back each setting that is harmless or that `is_allowed` accepts, and reports the rest.
    pub fn review(
        &mut self,
        spec: &Spec,
        is_allowed: &dyn Fn(&GitConfigChange) -> bool,
    ) -> GitReview {
        let mut review =
            GitReview { notes: std::mem::take(&mut self.problems), ..GitReview::default() };
        for (real, config) in &mut self.configs {
            if let Err(error) = config.copy_back(spec, is_allowed, &mut review) {
                review.notes.push(format!(
                    "The settings that commands changed in {} hold only in the jail for now: {error}.",
                    spec.display_path(real)
                ));
            }
        }
        for submodules in self.submodules.values_mut() {
            submodules.review(spec, &mut review);
        }
        let changed = self.hooks.values_mut().flat_map(PrivateHooks::take_changed);
        let changed: Vec<_> = changed.map(|hook| spec.display_path(&hook)).collect();
        if !changed.is_empty() {
            review.notes.push(format!(
                "These git hooks changed only in the jail: {}. To have them outside it, the user must install them there.",
                join_truncated(changed, MAX_LISTED)
            ));
        }
        review
    }
}
