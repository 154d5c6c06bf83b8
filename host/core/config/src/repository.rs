//! Finds the repository that a session may read because it started in one of its subfolders.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Returns the canonical root of the repository above `start`, if it is safe to grant unasked.
///
/// A repository at or above the user's home, as for dotfiles, would open all of their files. One
/// that somebody else owns, as in a shared temp folder, may have been planted.
pub(crate) fn enclosing(start: &Path) -> Option<PathBuf> {
    let start = start.canonicalize().ok()?;
    let root = start.ancestors().find(|folder| is_root(folder))?;
    let home = std::env::home_dir()?;
    let holds_home = home.canonicalize().unwrap_or(home).starts_with(root);
    let owner = |path: &Path| path.symlink_metadata().ok().map(|it| it.uid());
    let has_one_owner = owner(&root.join(".git")) == owner(root)
        && [owner(&start), Some(rustix::process::geteuid().as_raw())].contains(&owner(root));
    let is_in_working_tree = root != start && !start.starts_with(root.join(".git"));
    (is_in_working_tree && !holds_home && has_one_owner).then(|| root.to_owned())
}

/// Whether `folder` has a git folder, or the file that stands for one in a worktree or a submodule.
fn is_root(folder: &Path) -> bool {
    let marker = folder.join(".git");
    marker.is_file() || marker.join("HEAD").is_file()
}
