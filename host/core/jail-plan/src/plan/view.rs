//! The files that commands see. Every kind of jail is built from one [`View`].

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use harness_fs::Access;

use crate::access::Permission;

const MAX_LINKS: usize = 40;

/// The access that commands have to each path, and the mounts that provide it.
#[derive(Debug, Default)]
pub struct View {
    /// The rules, by canonical path. The innermost rule wins, and a path with none is inaccessible.
    rules: BTreeMap<PathBuf, Permission>,
    /// The paths among the rules that are only left out of a grant, as if they lay outside it.
    left_out: BTreeSet<PathBuf>,
    /// Writable folders that must not be renamed. Each becomes a mount point, which prevents that.
    pinned: BTreeSet<PathBuf>,
    /// Additional mounts, which apply only in a kind of jail that has mounts.
    extra: BTreeMap<PathBuf, Mount>,
    /// Read-only folders, each with the writable copy that commands get in its place.
    substitutes: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mount {
    Bind {
        source: PathBuf,
        writable: bool,
    },
    /// An empty, read-only folder.
    EmptyFolder,
    /// A read-only placeholder that covers a file.
    Mask,
    Symlink(PathBuf),
}

impl View {
    /// Grants access to a folder. If it is granted twice, the stricter grant wins.
    pub fn grant(&mut self, real: &Path, access: Access) {
        self.limit(
            real,
            if access == Access::Write { Permission::Write } else { Permission::Read },
        );
    }

    /// Adds a rule for a canonical path. If the path already has one, the stricter rule wins.
    pub fn limit(&mut self, real: &Path, permission: Permission) {
        if self.left_out.remove(real) {
            self.rules.remove(real);
        }
        let rule = self.rules.entry(real.to_owned()).or_insert(permission);
        *rule = permission.min(*rule);
    }

    /// Takes a canonical path out of the granted folder that it lies in. Later rules can still show it.
    pub(crate) fn leave_out(&mut self, real: &Path) {
        self.rules.insert(real.to_owned(), Permission::None);
        self.left_out.insert(real.to_owned());
    }

    /// Makes a canonical path read-only, even if a rule denies it.
    pub fn reveal(&mut self, real: &Path) {
        self.left_out.remove(real);
        self.rules.insert(real.to_owned(), Permission::Read);
    }

    /// Makes `path` readable by that name, if it exists and no rule covers it yet.
    pub fn show(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        self.note_links(path, MAX_LINKS);
        if self.rule_for(&real).is_none() {
            self.reveal(&real);
        }
    }

    /// Recreates the symlinks on the way to `path`, and gives no access to where they lead.
    pub(crate) fn keep_symlinks_to(&mut self, path: &Path) {
        self.note_links(path, MAX_LINKS);
    }

    pub fn mount(&mut self, at: &Path, mount: Mount) {
        self.extra.insert(at.to_owned(), mount);
    }

    /// Mounts a writable `copy` in place of the read-only folder `real`.
    pub fn substitute(&mut self, real: &Path, copy: PathBuf) {
        self.substitutes.insert(real.to_owned(), copy);
    }

    pub fn pin(&mut self, folder: &Path) {
        if self.permission(folder) == Permission::Write {
            self.pinned.insert(folder.to_owned());
        }
    }

    /// Pins every ancestor of `real`. A mount moves when its parent is renamed, so a command could
    /// otherwise create a new, unprotected file at the same path.
    pub fn pin_folders_above(&mut self, real: &Path) {
        real.ancestors().skip(1).for_each(|folder| self.pin(folder));
    }

    pub fn permission(&self, real: &Path) -> Permission {
        self.rule_for(real).unwrap_or(Permission::None)
    }

    /// Whether a path, as a command would name it, leads to something accessible.
    pub fn shows(&self, path: &Path) -> bool {
        let through_link = path.ancestors().find_map(|above| match self.extra.get(above)? {
            Mount::Symlink(real) => Some(real.join(path.strip_prefix(above).ok()?)),
            _ => None,
        });
        self.permission(through_link.as_deref().unwrap_or(path)) != Permission::None
    }

    /// Returns the rules, each folder before the paths inside it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Permission)> {
        self.rules.iter().map(|(path, permission)| (path.as_path(), *permission))
    }

    /// Returns the paths inside a writable folder that have a rule of their own or are pinned.
    pub fn guarded(&self) -> impl Iterator<Item = &Path> {
        let paths = self.rules.keys().chain(&self.pinned).map(PathBuf::as_path);
        paths.filter(|path| self.parent_permission(path) == Permission::Write)
    }

    /// Returns the mounts that make up the view, in the order in which to make them.
    pub fn mounts(&self) -> BTreeMap<PathBuf, Mount> {
        let bind = |path: &Path, writable| Mount::Bind { source: path.to_owned(), writable };
        let mut mounts = self.extra.clone();
        mounts
            .retain(|at, mount| !matches!(mount, Mount::Symlink(_)) || self.rule_for(at).is_none());
        for folder in
            self.pinned.iter().filter(|folder| self.permission(folder) == Permission::Write)
        {
            mounts.insert(folder.to_owned(), bind(folder, true));
        }
        for (path, permission) in self.rules() {
            let mount = match permission {
                _ if self.left_out.contains(path) && mounts.contains_key(path) => continue,
                Permission::None | Permission::Read
                    if permission == self.parent_permission(path) =>
                {
                    continue;
                }
                Permission::None if path.is_dir() => Mount::EmptyFolder,
                Permission::None => Mount::Mask,
                Permission::Read | Permission::Write => bind(path, permission == Permission::Write),
            };
            mounts.insert(path.to_owned(), mount);
        }
        for (real, copy) in &self.substitutes {
            mounts.insert(real.clone(), Mount::Bind { source: copy.clone(), writable: true });
        }
        // The folders that lead to a mount beneath /tmp must not be writable by commands.
        let below_temp = mounts.keys().filter_map(|at| at.strip_prefix("/tmp").ok()?.iter().next());
        let parents: Vec<_> = below_temp.map(|name| Path::new("/tmp").join(name)).collect();
        for parent in parents.into_iter().filter(|parent| self.rule_for(parent).is_none()) {
            mounts.entry(parent).or_insert(Mount::EmptyFolder);
        }
        mounts
    }

    fn parent_permission(&self, real: &Path) -> Permission {
        real.parent().map_or(Permission::None, |parent| self.permission(parent))
    }

    fn rule_for(&self, real: &Path) -> Option<Permission> {
        let (path, rule) = real.ancestors().find_map(|above| self.rules.get_key_value(above))?;
        (!self.left_out.contains(path)).then_some(*rule)
    }

    /// Records each symlink on the way to `path`, such as `/bin` or a version manager's `current`.
    fn note_links(&mut self, path: &Path, links_left: usize) {
        for step in path.ancestors().filter(|_| links_left > 0) {
            let Ok(target) = step.read_link() else { continue };
            let folder = step.parent().and_then(|parent| parent.canonicalize().ok());
            if let (Some(folder), Some(name), Ok(real)) =
                (folder, step.file_name(), step.canonicalize())
            {
                self.extra.entry(folder.join(name)).or_insert(Mount::Symlink(real));
                self.note_links(&folder.join(target), links_left - 1);
            }
        }
    }
}
