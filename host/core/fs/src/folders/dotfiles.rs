//! The dot files and dot folders in the user's home folder. They hold tokens, and scripts that the
//! user's shell runs, so a grant of the home folder, or of one above it, leaves them out.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::hide_patterns::HidePatterns;
use super::locate::real_path;

/// Tells which paths are dot files of the home folder. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Dotfiles {
    /// The real path of the home folder.
    home: Option<PathBuf>,
    /// The `hide` setting, which can unhide a dot file.
    hide: Arc<HidePatterns>,
    link_targets: Arc<OnceLock<Vec<PathBuf>>>,
}

impl Dotfiles {
    pub(super) fn new(home: Option<&Path>, hide: Arc<HidePatterns>) -> Self {
        let home = home.and_then(|home| home.canonicalize().ok());
        Self { home, hide, link_targets: Arc::default() }
    }

    /// Returns the real path of the home folder, if that is `folder` or lies in it.
    pub fn home_within(&self, folder: &Path) -> Option<&Path> {
        self.home.as_deref().filter(|home| home.starts_with(folder))
    }

    /// Whether a grant of `folder` leaves out the real path `path`, which need not exist. A dot folder
    /// that is granted itself, or a project inside one, is open as any other folder is.
    pub fn are_left_out(&self, folder: &Path, path: &Path) -> bool {
        self.home_within(folder).is_some() && path.ancestors().any(|above| self.is_one(above))
    }

    /// Whether the real path `path` is itself a dot file or dot folder, or what one links to.
    pub fn is_one(&self, path: &Path) -> bool {
        self.is_dot_entry(path) || self.link_targets().iter().any(|target| target == path)
    }

    /// Lists those that exist now, sorted.
    pub fn list(&self) -> Vec<PathBuf> {
        let targets = self.link_targets().iter().filter(|target| target.exists()).cloned();
        let mut all: Vec<_> = self.dot_entries().chain(targets).collect();
        all.sort();
        all
    }

    fn is_dot_entry(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| {
            name.as_encoded_bytes().starts_with(b".")
                && path.parent() == self.home.as_deref()
                && self.hide.hides(std::iter::once(Path::new(name))) != Some(false)
        })
    }

    fn dot_entries(&self) -> impl Iterator<Item = PathBuf> {
        self.home.iter().flat_map(|home| entries(home)).filter(|path| self.is_dot_entry(path))
    }

    /// Returns where the symlinks among the dot files and in `.config` lead. Many people keep the real
    /// files in a repository.
    fn link_targets(&self) -> &[PathBuf] {
        self.link_targets.get_or_init(|| {
            let Some(home) = &self.home else { return Vec::new() };
            let config = Some(home.join(".config")).filter(|config| self.is_dot_entry(config));
            let named = self.dot_entries().chain(config.into_iter().flat_map(|it| entries(&it)));
            let targets = named.filter(|path| path.is_symlink()).map(|link| real_path(&link));
            targets.filter(|target| target.starts_with(home) && target != home).collect()
        })
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
