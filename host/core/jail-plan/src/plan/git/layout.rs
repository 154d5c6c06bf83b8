//! Locates the parts of a git repository by reading its files, without running git.

use std::path::{Path, PathBuf};

use crate::Spec;
use crate::files::read_text;

/// Returns the innermost repository that contains `path`.
pub(in crate::plan) fn repository_of<'a>(
    repositories: &'a [PathBuf],
    path: &Path,
) -> Option<&'a Path> {
    let holders = repositories.iter().filter(|root| path.starts_with(root) && *root != path);
    holders.max_by_key(|root| root.as_os_str().len()).map(PathBuf::as_path)
}

/// Returns the root of the repository above `folder`, unless `folder` is a root itself.
pub fn enclosing_repository(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists()).filter(|root| *root != folder)
}

/// If the project's git folder is outside it and commands may commit there, returns the folder with
/// the objects and refs, and the one with the project's `HEAD`. They differ for a linked worktree.
pub fn outside_git_folders(spec: &Spec) -> Option<[PathBuf; 2]> {
    let root = spec.repository.as_ref().unwrap_or(&spec.project);
    let marker = root.join(".git");
    match pointed_to(&marker, "gitdir:") {
        Some(own) => Some([shared_folder(spec, root, &own)?, own]),
        None => (*root != spec.project).then(|| [marker.clone(), marker]),
    }
}

/// Returns the outside git folder that a linked worktree or a submodule needs in order to commit.
/// Anyone can write a `.git` file, so the git folder must point back at the worktree.
pub(super) fn shared_folder(spec: &Spec, root: &Path, folder: &Path) -> Option<PathBuf> {
    if spec.is_untrusted(folder) {
        return None;
    } else if working_tree_marker(folder) == Some(root.join(".git")) {
        let above = folder.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
        return (pointed_to(&folder.join("commondir"), "")? == above).then(|| above.to_owned());
    }
    (folder.join(setting(folder, "worktree")?).canonicalize().ok()? == root)
        .then(|| folder.to_owned())
}

/// Returns the `.git` file of a linked worktree, if that and its git folder point at each other.
pub(super) fn working_tree_marker(folder: &Path) -> Option<PathBuf> {
    let marker = pointed_to(&folder.join("gitdir"), "")?;
    (pointed_to(&marker, "gitdir:")? == folder).then_some(marker)
}

/// Reads a pointer file such as `commondir`, and returns the canonical path that follows `prefix`.
pub(super) fn pointed_to(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.parent()?.join(read_text(file)?.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

/// Reads a setting from a git folder's `config`. It parses only the plain `name = value` form, so
/// it suits only settings that git itself writes.
pub(super) fn setting(folder: &Path, name: &str) -> Option<String> {
    let settings = read_text(&folder.join("config"))?;
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    pairs
        .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim().to_owned())
}
