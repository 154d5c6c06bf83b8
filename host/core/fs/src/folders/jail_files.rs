//! Lets a tool read what commands can read beyond the granted folders, such as the session's `/tmp`
//! and the toolchains.
//!
//! Paths are resolved and opened beneath the jail's own root, so `/tmp` is never the host's.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode};

use super::guarded_path::{GuardedPath, open_folder};
use super::locate::{Resolved, resolve};
use super::{FileError, Folder, Folders, rules};
use crate::Access;

/// What these hold depends on who reads them, and the harness is not in the jail.
const KERNEL_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// The files that a jail's commands can read.
#[derive(Debug)]
pub struct JailFiles {
    root: Folder,
    /// Whether commands can read a path and what is beneath it. The innermost rule wins.
    rules: BTreeMap<PathBuf, bool>,
    /// The hidden files that commands can read because git tracks them.
    tracked: BTreeSet<PathBuf>,
    /// What `~` means to commands.
    home: PathBuf,
    /// The folder that stands in for `/tmp`, in a jail that has no mounts.
    temp: Option<PathBuf>,
    is_root_user: bool,
}

impl JailFiles {
    /// `root` is the folder that commands see as `/`.
    pub fn new(
        root: OwnedFd,
        rules: BTreeMap<PathBuf, bool>,
        tracked: BTreeSet<PathBuf>,
        home: PathBuf,
        temp: Option<PathBuf>,
    ) -> Self {
        let root =
            Folder { path: "/".into(), access: Access::Read, descriptor: root, is_supplied: false };
        Self {
            root,
            rules,
            tracked,
            home,
            temp,
            is_root_user: rustix::process::geteuid().is_root(),
        }
    }

    /// Whether commands can read the real path `path`, given that they can reach its folder.
    pub fn shows(&self, path: &Path) -> bool {
        let rule = path.ancestors().find_map(|above| self.rules.get(above));
        rule == Some(&true) && !is_kernels(path) && !self.needs_privilege(path)
    }

    /// Replaces a leading `~` or `/tmp` with what it means to commands.
    fn expand(&self, path: &Path) -> PathBuf {
        let in_home = path.strip_prefix("~").ok().map(|inside| self.home.join(inside));
        // A project or a toolchain may lie in the host's /tmp.
        let top: PathBuf = path.iter().take(3).collect();
        let is_hosts =
            || top != Path::new("/tmp") && self.rules.keys().any(|it| it.starts_with(&top));
        let in_temp =
            self.temp.as_ref().zip(path.strip_prefix("/tmp").ok()).filter(|_| !is_hosts());
        in_home.or(in_temp.map(|(temp, inside)| temp.join(inside))).unwrap_or_else(|| path.into())
    }

    /// Whether the harness could open `path` only by root's right to ignore a file's mode, which
    /// commands do not have.
    fn needs_privilege(&self, path: &Path) -> bool {
        let is_shut = |stat: rustix::fs::Stat| {
            let is_folder = FileType::from_raw_mode(stat.st_mode) == FileType::Directory;
            let needed = if is_folder { Mode::XOTH } else { Mode::ROTH };
            stat.st_uid != 0 && !Mode::from_raw_mode(stat.st_mode).contains(needed)
        };
        let inside = path.strip_prefix("/").unwrap_or(path);
        self.is_root_user
            && rustix::fs::statat(&self.root.descriptor, inside, AtFlags::SYMLINK_NOFOLLOW)
                .is_ok_and(is_shut)
    }

    /// Reads a symlink, and follows none on the way, since an absolute one would leave the jail.
    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        let mut parent = self.root.descriptor.try_clone().ok()?;
        for name in path.parent()?.iter().skip(1) {
            parent = open_folder(&parent, name).ok()?;
        }
        let target = rustix::fs::readlinkat(&parent, path.file_name()?, Vec::new()).ok()?;
        Some(OsString::from_vec(target.into_bytes()).into())
    }
}

impl Folders {
    /// Resolves a path that [`Self::locate`] refused, as a command would, for reading only. Returns
    /// `None` if the refusal stands.
    pub fn locate_in_jail<'a>(
        &'a self,
        jail: &'a JailFiles,
        path: &str,
    ) -> Option<Result<GuardedPath<'a>, FileError>> {
        let route = jail.expand(Path::new(path));
        let mut passes_hidden = false;
        let visit = |passed: &Path, _| {
            passes_hidden |= self.hides_by_name(passed);
            match is_kernels(passed) || self.hide_setting_says(passed) == Some(true) {
                true => Err(FileError::Outside(path.to_owned())),
                false => Ok(()),
            }
        };
        let Resolved { real, ends_in_symlink, .. } =
            resolve(self.project(), &route, |link| jail.read_link(link), visit).ok()?;
        if passes_hidden && !jail.tracked.contains(&real) {
            return None;
        }
        let folder = match self.folder_of(&real).filter(|_| !self.leaves_out(&real)) {
            Some(folder) => Some(folder).filter(|it| !self.is_private_in(it, &real))?,
            None if real.ancestors().any(|above| jail.needs_privilege(above)) => return None,
            None => Some(&jail.root).filter(|_| jail.shows(&real))?,
        };
        let guarded = GuardedPath {
            shown: self.shown(&real),
            protected: real.iter().any(rules::is_protected_name),
            folders: self,
            folder,
            real,
            ends_in_symlink,
        };
        Some(match guarded.metadata() {
            Err(FileError::NotFound { .. }) if self.leaves_out(&guarded.real) => return None,
            // The host may well have such a file, as in its own /tmp.
            Err(FileError::NotFound { .. }) if guarded.is_in(jail) => {
                Err(FileError::NotInJail(path.to_owned()))
            }
            _ => Ok(guarded),
        })
    }
}

impl GuardedPath<'_> {
    /// Whether the path is opened beneath the root of `jail`, and not in a granted folder.
    pub fn is_in(&self, jail: &JailFiles) -> bool {
        std::ptr::eq(self.folder, &jail.root)
    }
}

fn is_kernels(path: &Path) -> bool {
    KERNEL_FOLDERS.iter().any(|folder| path.starts_with(folder))
}
