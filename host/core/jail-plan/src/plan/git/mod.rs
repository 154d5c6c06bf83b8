//! Lets commands commit, but protects the hooks and settings through which they could make git run
//! code outside the jail, when the user next runs it.

mod copies;
mod layout;
mod settings;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

pub(super) use self::copies::Originals;
pub(super) use self::layout::repository_of;
pub use self::layout::{enclosing_repository, outside_git_folders};
use self::layout::{pointed_to, setting, shared_folder, working_tree_marker};
pub(super) use self::settings::Settings;
use super::scan::ScanResult;
use super::{Host, Mount, Plan};
use crate::Spec;
use crate::access::Permission;
use crate::files::{GIT_CODE_PATHS, entries};
use crate::lease::Lease;

/// The content of a placeholder `commondir`, which points at its own folder. Placeholders are
/// needed because a read-only mount can protect only a path that exists.
const NO_COMMONDIR: &str = "./\n";
const NO_SETTINGS: &str = "# This is here while a jail of harness runs.\n";
const MAX_GIT_FOLDERS: usize = 400;
/// A submodule's name may have slashes.
const MAX_NAME_DEPTH: usize = 8;

/// Makes the hooks and settings read-only, and returns those that private copies may cover.
pub(super) fn guard(
    plan: &mut Plan,
    spec: &Spec,
    host: &Host,
    found: &ScanResult,
) -> io::Result<Originals> {
    let mut originals = Originals::default();
    // Repositories that are build output or test data must stay removable, so they are only
    // watched.
    let (mut folders, bare): (Vec<_>, Vec<_>) =
        found.bare.iter().cloned().partition(|it| spec.is_granted(it));
    bare.iter().for_each(|folder| watch(plan, folder));
    for root in &found.repositories {
        if !spec.is_granted(root) && is_ignored(host, &found.repositories, root) {
            watch(plan, &root.join(".git"));
            continue;
        }
        folders.extend(guard_marker(plan, spec, root));
        if spec.is_granted(root) && *root != spec.project {
            Settings::read(host, root).protect(plan, &mut originals);
        }
    }
    // Watch for a new repository too, so that the user is told if a command creates one.
    for (root, _) in spec.granted().filter(|(root, _)| !root.join(".git").exists()) {
        watch(plan, &root.join(".git"));
    }

    let mut guarded = Vec::new();
    while let Some(folder) = folders.pop() {
        let is_open =
            plan.view.permission(&folder) == Permission::Write && folder.join("HEAD").exists();
        if !is_open || guarded.contains(&folder) {
            continue;
        } else if guarded.len() == MAX_GIT_FOLDERS {
            return Err(io::Error::other(format!(
                "the granted folders have over {MAX_GIT_FOLDERS} submodules and worktrees, which is more than the jail can guard"
            )));
        }
        guard_folder(plan, spec, &folder);
        originals.add_git_folder(&folder);
        for inner in ["modules", "worktrees"] {
            find_inner(plan, &folder.join(inner), &mut folders, 0);
        }
        guarded.push(folder);
    }
    Ok(originals)
}

/// Guards a `.git` file or folder, and returns the git folders that it leads to.
fn guard_marker(plan: &mut Plan, spec: &Spec, root: &Path) -> Vec<PathBuf> {
    let marker = root.join(".git");
    if marker.is_symlink() {
        plan.watched.push(marker.clone());
    }
    let Some(folder) = pointed_to(&marker, "gitdir:") else {
        return marker.canonicalize().into_iter().collect();
    };
    plan.protect(&marker);
    let Some((access, shared)) = spec.git_access(root).zip(shared_folder(spec, root, &folder))
    else {
        return vec![folder];
    };
    if !spec.covers(&shared) {
        plan.view.grant(&shared, access);
    }
    vec![shared, folder]
}

fn guard_folder(plan: &mut Plan, spec: &Spec, folder: &Path) {
    if plan.kind.has_mounts() {
        plan.view.pin(folder);
        add_placeholders(plan, spec, folder);
        // Git prunes a worktree that it cannot find.
        if let Some(marker) =
            working_tree_marker(folder).filter(|it| plan.view.permission(it) == Permission::None)
        {
            plan.view.mount(&marker, Mount::Mask);
        }
    }
    GIT_CODE_PATHS.iter().for_each(|name| plan.protect(&folder.join(name)));
    // A hook is often a symlink to a script in the project.
    for hook in entries(&folder.join("hooks")).map(|entry| entry.path()) {
        if hook.is_symlink() {
            plan.watched.extend(hook.canonicalize());
        }
    }
}

/// Creates placeholders for missing git files, so that they can be mounted read-only. Failures are
/// ignored: if the harness cannot create a file, neither can a command.
fn add_placeholders(plan: &mut Plan, spec: &Spec, folder: &Path) {
    let mut add = |name, content| {
        plan.leases.extend(Lease::placeholder(&folder.join(name), content).ok().flatten());
    };
    let shared = pointed_to(&folder.join("commondir"), "").unwrap_or_else(|| folder.to_owned());
    if setting(&shared, "worktreeconfig").is_some() {
        add("config.worktree", NO_SETTINGS);
    }
    if shared != folder {
        return;
    }
    add("config", NO_SETTINGS);
    let _ = std::fs::create_dir(folder.join("hooks"));
    // With a `commondir`, git ignores `core.bare` and `core.worktree`. A submodule finds its files
    // without the latter.
    let is_bare = setting(folder, "bare").is_some_and(|value| value == "true");
    let is_apart =
        setting(folder, "worktree").is_some() && !folder.iter().any(|name| name == "modules");
    if is_bare || is_apart {
        plan.notices.push(format!(
            "{} is bare or apart from its files, so the jail can only report, and not refuse, a new commondir there.",
            spec.display_path(folder)
        ));
    } else {
        add("commondir", NO_COMMONDIR);
    }
}

fn watch(plan: &mut Plan, folder: &Path) {
    if plan.view.permission(folder) == Permission::Write {
        plan.watched.extend(GIT_CODE_PATHS.map(|name| folder.join(name)));
    }
}

/// Collects the git folders beneath `modules` or `worktrees`, and pins the folders on the way.
fn find_inner(plan: &mut Plan, folder: &Path, found: &mut Vec<PathBuf>, depth: usize) {
    if !folder.symlink_metadata().is_ok_and(|it| it.is_dir()) || depth > MAX_NAME_DEPTH {
        return;
    }
    plan.view.pin(folder);
    if depth > 0 && folder.join("HEAD").is_file() {
        return found.push(folder.to_owned());
    }
    entries(folder).for_each(|entry| find_inner(plan, &entry.path(), found, depth + 1));
}

/// Whether the enclosing repository ignores `root`. It never ignores a submodule, which it tracks.
fn is_ignored(host: &Host, repositories: &[PathBuf], root: &Path) -> bool {
    let arguments = [OsStr::new("check-ignore"), "--quiet".as_ref(), root.as_os_str()];
    repository_of(repositories, root).is_some_and(|outer| host.git(outer, &arguments).is_some())
}
