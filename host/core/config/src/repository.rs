//! Finds the repository that a session may read because it started in one of its subfolders.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use harness_fs::{LOCK_FILE, PROJECT_FILE};

/// Returns the canonical root of the repository above `start`, if it is safe to grant unasked.
///
/// A repository at or above the user's home, as for dotfiles, would open all of their files. One
/// that somebody else owns, as in a shared temp folder, may have been planted.
pub(crate) fn enclosing(start: &Path) -> Option<PathBuf> {
    let start = start.canonicalize().ok()?;
    // A damaged `.git` ends the search too, or a command could damage one to get the repository above.
    let root = nearest_marked(&start).filter(|root| is_root(root))?;
    let home = std::env::home_dir()?;
    let holds_home = home.canonicalize().unwrap_or(home).starts_with(root);
    let owner = |path: &Path| path.symlink_metadata().ok().map(|it| it.uid());
    let has_one_owner = owner(&root.join(".git")) == owner(root)
        && [owner(&start), Some(rustix::process::geteuid().as_raw())].contains(&owner(root));
    let is_in_working_tree = root != start && !start.starts_with(root.join(".git"));
    (is_in_working_tree && !holds_home && has_one_owner).then(|| root.to_owned())
}

/// Returns a notice if a nested repository keeps the settings of the one around it from applying. A
/// command could have made the nested one for that very purpose. Pins have a notice of their own.
pub(crate) fn cut_off_settings(start: &Path) -> Option<String> {
    let inner = nearest_marked(start)?;
    let home = std::env::home_dir()?;
    let outer = nearest_marked(inner.parent()?).filter(|outer| !home.starts_with(outer))?;
    let mut between = inner.ancestors().skip(1).take_while(|folder| folder.starts_with(outer));
    let above = between.find(|folder| folder.join(PROJECT_FILE).exists())?;
    (!above.join(LOCK_FILE).exists()).then(|| {
        format!(
            "The {PROJECT_FILE} of {} does not apply, as {} has a .git of its own.",
            above.display(),
            inner.display()
        )
    })
}

fn nearest_marked(start: &Path) -> Option<&Path> {
    start.ancestors().find(|folder| folder.join(".git").symlink_metadata().is_ok())
}

/// Whether `folder` has a git folder, or the file that stands for one in a worktree or a submodule.
fn is_root(folder: &Path) -> bool {
    let marker = folder.join(".git");
    marker.is_file() || marker.join("HEAD").is_file()
}
