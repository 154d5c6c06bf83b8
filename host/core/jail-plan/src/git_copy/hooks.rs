//! The jail's copy of a hooks folder. An entry that the user changes replaces the jail's own, and
//! nothing is ever copied back.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use harness_fs::{Digest, lock_folder};
use rustix::fs::OFlags;

use super::folder::{GuardedFolder, open_regular, read_regular, remove};
use crate::files::{Stamp, entries, make_folder};

const MAX_DEPTH: usize = 8;

/// For each entry of a folder, stamps that differ once anything in it has changed.
type Versions = BTreeMap<OsString, Vec<Stamp>>;

#[derive(Debug, Clone)]
pub(super) struct PrivateHooks {
    folder: GuardedFolder,
    storage: PathBuf,
    /// The real entries at the last refresh.
    real_versions: Option<Versions>,
    /// The copy's entries at the last review.
    copy_versions: Versions,
}

impl PrivateHooks {
    pub(super) fn open(real: &Path, parent: &Path) -> io::Result<Self> {
        let folder = GuardedFolder::at(real)?;
        let storage = folder.make_storage(parent, Path::new(""))?;
        let mut hooks =
            Self { folder, storage, real_versions: None, copy_versions: Versions::new() };
        hooks.refresh()?;
        hooks.copy_versions = versions(&hooks.copy(), 0);
        Ok(hooks)
    }

    pub(super) fn copy(&self) -> PathBuf {
        self.storage.join("copy")
    }

    /// Copies in each entry that the user has added, changed or removed.
    pub(super) fn refresh(&mut self) -> io::Result<()> {
        let Some(folder) = self.folder.open() else { return Ok(()) };
        let real = versions(&folder.path(), MAX_DEPTH);
        if self.real_versions.replace(real.clone()).as_ref() == Some(&real) {
            return Ok(());
        }
        let _other_sessions = lock_folder(&self.storage)?;
        // For each entry that was copied, a symlink here holds the digest of its version.
        let copied = make_folder(&self.storage.join("copied"))?;
        for gone in entries(&copied).filter(|entry| !real.contains_key(&entry.file_name())) {
            remove(&self.copy().join(gone.file_name()))?;
            remove(&gone.path())?;
        }
        for (name, version) in &real {
            let digest = PathBuf::from(Digest::of(format!("{version:?}").as_bytes()).to_string());
            let record = copied.join(name);
            if record.read_link().is_ok_and(|recorded| recorded == digest) {
                continue;
            }
            // The new entry is made out of the commands' reach, and a rename follows no symlink.
            let (new, copy) = (self.storage.join("new"), self.copy().join(name));
            remove(&new)?;
            copy_tree(&folder.path().join(name), &new, MAX_DEPTH)?;
            remove(&copy)?;
            fs_err::rename(&new, &copy)?;
            remove(&record)?;
            symlink(digest, record)?;
        }
        Ok(())
    }

    /// Returns the real paths of the hooks that commands have made differ since the last call.
    pub(super) fn take_changed(&mut self) -> Vec<PathBuf> {
        let copy = self.copy();
        let before = std::mem::replace(&mut self.copy_versions, versions(&copy, 0));
        let now = &self.copy_versions;
        let Some(real) = (before != *now).then(|| self.folder.open()).flatten() else {
            return Vec::new();
        };
        let names: BTreeSet<_> = before.keys().chain(now.keys()).collect();
        let changed = names.into_iter().filter(|name| {
            before.get(*name) != now.get(*name)
                && content(&copy.join(name)) != content(&real.path().join(name))
        });
        changed.map(|name| self.folder.path.join(name)).collect()
    }
}

fn versions(folder: &Path, depth: usize) -> Versions {
    let version = |entry: std::fs::DirEntry| {
        let path = entry.path();
        // Git never runs a sample, so it is not worth a system call after each command.
        let is_sample = path.extension().is_some_and(|extension| extension == "sample");
        let mut stamps = Vec::from_iter((!is_sample).then(|| Stamp::at(&path)).flatten());
        if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            stamps.extend(versions(&path, depth - 1).into_values().flatten());
        }
        (entry.file_name(), stamps)
    };
    entries(folder).map(version).collect()
}

/// Returns a file's bytes or a symlink's target.
fn content(path: &Path) -> Option<Vec<u8>> {
    let target = || path.read_link().map(|target| target.into_os_string().into_encoded_bytes());
    read_regular(path).or_else(|_| target()).ok()
}

fn copy_tree(from: &Path, to: &Path, depth: usize) -> io::Result<()> {
    let found = from.symlink_metadata()?;
    if found.is_symlink() {
        symlink(from.read_link()?, to)
    } else if found.is_dir() {
        let depth = depth.checked_sub(1).ok_or(io::Error::other("its folders are too deep"))?;
        fs_err::create_dir(to)?;
        entries(from).try_for_each(|it| copy_tree(&it.path(), &to.join(it.file_name()), depth))
    } else {
        let mut new = std::fs::File::create_new(to)?;
        io::copy(&mut open_regular(from, OFlags::RDONLY)?, &mut new)?;
        new.set_permissions(PermissionsExt::from_mode(found.permissions().mode() & 0o777))
    }
}
