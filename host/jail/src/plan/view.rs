//! The files that commands see. Every kind of jail is built from one [`View`].

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use harness_packaging::Access;
use serde::{Deserialize, Serialize};

const MAX_LINKS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Reach {
    None,
    Read,
    Write,
}

#[derive(Debug, Default)]
pub(crate) struct View {
    /// By real path. The innermost rule decides, and with none a path is out of reach.
    rules: BTreeMap<PathBuf, Reach>,
    /// Writable folders that must not be renamed. A mount point cannot be.
    pinned: BTreeSet<PathBuf>,
    /// What only a jail with mounts has.
    extra: BTreeMap<PathBuf, Mount>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Mount {
    Bind {
        source: PathBuf,
        writable: bool,
    },
    /// An empty folder, which lasts as long as the jail.
    Blank {
        writable: bool,
    },
    /// A stand-in for a file.
    Mask,
    Link(PathBuf),
}

/// Which file is at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    device: u64,
    pub(crate) inode: u64,
}

impl View {
    /// Where one folder is granted twice, the stricter grant holds.
    pub(crate) fn grant(&mut self, real: &Path, access: Access) {
        self.limit(real, if access == Access::Write { Reach::Write } else { Reach::Read });
    }

    pub(crate) fn limit(&mut self, real: &Path, reach: Reach) {
        let rule = self.rules.entry(real.to_owned()).or_insert(reach);
        *rule = reach.min(*rule);
    }

    /// Makes `path` readable by that name, if it exists and no rule covers it yet.
    pub(crate) fn show(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        self.note_links(path, MAX_LINKS);
        if self.rule_for(&real).is_none() {
            self.rules.insert(real, Reach::Read);
        }
    }

    pub(crate) fn mount(&mut self, at: &Path, mount: Mount) {
        self.extra.insert(at.to_owned(), mount);
    }

    pub(crate) fn pin(&mut self, folder: &Path) {
        if self.reach(folder) == Reach::Write {
            self.pinned.insert(folder.to_owned());
        }
    }

    /// A mount moves with its parent, so a command could make a new one of that name.
    pub(crate) fn pin_folders_above(&mut self, real: &Path) {
        real.ancestors().skip(1).for_each(|folder| self.pin(folder));
    }

    pub(crate) fn reach(&self, real: &Path) -> Reach {
        self.rule_for(real).unwrap_or(Reach::None)
    }

    /// Whether a path, as a command would name it, leads to something in reach.
    pub(crate) fn shows(&self, path: &Path) -> bool {
        let through_link = path.ancestors().find_map(|above| match self.extra.get(above)? {
            Mount::Link(real) => Some(real.join(path.strip_prefix(above).ok()?)),
            _ => None,
        });
        self.reach(through_link.as_deref().unwrap_or(path)) != Reach::None
    }

    /// Outer ones first.
    pub(crate) fn rules(&self) -> impl Iterator<Item = (&Path, Reach)> {
        self.rules.iter().map(|(path, reach)| (path.as_path(), *reach))
    }

    /// The paths that a writable folder holds but that have a mount of their own.
    pub(crate) fn guarded(&self) -> impl Iterator<Item = &Path> {
        let paths = self.rules.keys().chain(&self.pinned).map(PathBuf::as_path);
        paths.filter(|path| self.reach_around(path) == Reach::Write)
    }

    /// The mounts that make up the view, in the order to make them.
    pub(crate) fn mounts(&self) -> BTreeMap<PathBuf, Mount> {
        let bind = |path: &Path, writable| Mount::Bind { source: path.to_owned(), writable };
        let mut mounts = self.extra.clone();
        mounts.retain(|at, mount| !matches!(mount, Mount::Link(_)) || self.rule_for(at).is_none());
        for folder in self.pinned.iter().filter(|folder| self.reach(folder) == Reach::Write) {
            mounts.insert(folder.to_owned(), bind(folder, true));
        }
        for (path, reach) in self.rules() {
            let mount = match reach {
                Reach::None | Reach::Read if reach == self.reach_around(path) => continue,
                Reach::None if path.is_dir() => Mount::Blank { writable: false },
                Reach::None => Mount::Mask,
                Reach::Read | Reach::Write => bind(path, reach == Reach::Write),
            };
            mounts.insert(path.to_owned(), mount);
        }
        // The way to a mount beneath /tmp must not be a folder that commands can change.
        let below_temp = mounts.keys().filter_map(|at| at.strip_prefix("/tmp").ok()?.iter().next());
        let ways: Vec<_> = below_temp.map(|name| Path::new("/tmp").join(name)).collect();
        for way in ways.into_iter().filter(|way| self.rule_for(way).is_none()) {
            mounts.entry(way).or_insert(Mount::Blank { writable: false });
        }
        mounts
    }

    fn reach_around(&self, real: &Path) -> Reach {
        real.parent().map_or(Reach::None, |parent| self.reach(parent))
    }

    fn rule_for(&self, real: &Path) -> Option<Reach> {
        real.ancestors().find_map(|above| self.rules.get(above)).copied()
    }

    /// Records each link on the way to `path`, such as `/bin` or a version manager's `current`.
    fn note_links(&mut self, path: &Path, links_left: usize) {
        for step in path.ancestors().filter(|_| links_left > 0) {
            let Ok(target) = step.read_link() else { continue };
            let folder = step.parent().and_then(|parent| parent.canonicalize().ok());
            if let (Some(folder), Some(name), Ok(real)) =
                (folder, step.file_name(), step.canonicalize())
            {
                self.extra.entry(folder.join(name)).or_insert(Mount::Link(real));
                self.note_links(&folder.join(target), links_left - 1);
            }
        }
    }
}

impl Identity {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }

    /// Of a link itself.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().as_ref().map(Self::of)
    }
}
