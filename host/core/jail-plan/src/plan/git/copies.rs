//! Covers git's config files and hooks folders, which the view has made read-only, with private
//! copies that commands can write.

use std::io;
use std::path::{Path, PathBuf};

use harness_fs::Access;

use crate::access::Permission;
use crate::files::{entries, read_text};
use crate::plan::{InnerMount, InnerMountKind, Plan};
use crate::{Host, Kind, Spec};

/// Each copy needs a mount, and bubblewrap accepts at most 9,000 arguments.
const MAX_COPIES: usize = 160;
const NO_MOUNTS: &str = "This system lets the jail make no mounts of its own, so git's config is read-only in it, and commands such as `git branch -u` fail.";

/// The guarded paths that commands would otherwise be able to write.
#[derive(Debug, Default)]
pub(in crate::plan) struct Originals {
    configs: Vec<PathBuf>,
    hooks: Vec<PathBuf>,
}

impl Originals {
    pub(super) fn add_git_folder(&mut self, folder: &Path) {
        self.configs.extend(["config", "config.worktree"].map(|name| folder.join(name)));
        self.hooks.push(folder.join("hooks"));
    }

    /// Adds the parts of the folder in `core.hooksPath` that a hook manager generates, and so
    /// rewrites on each install. The rest may be tracked, and an edit to a copy of that would be lost.
    pub(super) fn add_hooks_path(&mut self, plan: &mut Plan, folder: &Path) {
        let Ok(folder) = folder.canonicalize() else { return };
        if plan.view.permission(&folder) != Permission::Write {
            return;
        } else if !ignores_itself(&folder) {
            let inner = entries(&folder).map(|entry| entry.path());
            return self.hooks.extend(inner.filter(|inner| ignores_itself(inner)));
        }
        // Generated hooks run the project's scripts of the same names, in the folder above. Those
        // must stay writable for a checkout, so they are only watched.
        let hooks = entries(&folder).map(|hook| hook.file_name());
        let scripts = hooks.filter(|name| !name.as_encoded_bytes().contains(&b'.'));
        plan.watched.extend(scripts.map(|name| folder.with_file_name(name)));
        folder.parent().into_iter().for_each(|parent| plan.view.pin(parent));
        self.hooks.push(folder);
    }

    /// Mounts the copies. This must run once the view has all its rules, since a copy must not show
    /// what the view hides.
    pub(in crate::plan) fn cover(self, plan: &mut Plan, spec: &Spec, host: &Host) {
        // A jail with caches of its own serves an MCP server, and nobody reviews what that changes.
        if plan.kind != Kind::Namespaces || !spec.caches.is_empty() || host.find("git").is_none() {
            return;
        }
        let configs = self.configs.into_iter().filter(|path| path.is_file());
        let hooks = self.hooks.into_iter().filter(|path| path.is_dir());
        let mut originals: Vec<_> = configs.chain(hooks).filter(|it| can_copy(plan, it)).collect();
        originals.sort_by_key(|path| (path.components().count(), path.clone()));
        originals.dedup();
        if originals.len() > MAX_COPIES {
            plan.notices.push(format!(
                "The jail copies only {MAX_COPIES} of git's config files and hooks folders, so those in deeper folders are read-only."
            ));
        }
        for real in originals.iter().take(MAX_COPIES) {
            if let Err(error) = cover_one(plan, spec, real) {
                let path = spec.display_path(real);
                plan.notices.push(format!(
                    "{path} is read-only in the jail, as it could not be copied: {error}."
                ));
            }
        }
    }
}

fn cover_one(plan: &mut Plan, spec: &Spec, real: &Path) -> io::Result<()> {
    let storage = plan.folders.persistent.join("git");
    if real.is_dir() {
        let copy = plan.git_copies.add_hooks(real, &storage)?;
        plan.view.substitute(real, copy);
        return Ok(());
    }
    // Git replaces its config by a rename, which a mount point forbids. But it first follows a
    // symlink, and then renames beside the target.
    let copy = plan.git_copies.add_config(spec, real, &storage)?;
    copy.parent().into_iter().for_each(|folder| plan.view.grant(folder, Access::Write));
    plan.inner_mounts.push(InnerMount {
        at: real.to_owned(),
        kind: InnerMountKind::Symlink(copy),
        notice_if_refused: Some(NO_MOUNTS.to_owned()),
    });
    Ok(())
}

/// Whether commands can read all of `path`, and it is neither a symlink nor a placeholder.
fn can_copy(plan: &Plan, path: &Path) -> bool {
    let mut within = plan.view.rules().filter(|(inner, _)| inner.starts_with(path));
    plan.view.permission(path) == Permission::Read
        && within.all(|(_, permission)| permission == Permission::Read)
        && !path.is_symlink()
        && !plan.leases.iter().any(|lease| lease.path() == path)
}

/// Whether a folder tells git to ignore all that it holds, as generated folders do.
fn ignores_itself(folder: &Path) -> bool {
    read_text(&folder.join(".gitignore")).is_some_and(|rules| rules.trim() == "*")
}
