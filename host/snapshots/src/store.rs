//! Versions of files and listings of folders, each in a file named by its sha256.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use harness_agent::{Sha256, Version, write_whole};

use crate::tree::{Folder, Index};

const OBJECTS_FOLDER: &str = "objects";
const INDEXES_FOLDER: &str = "indexes";

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
}

/// What a sweep must leave.
#[derive(Debug, Default)]
pub struct Needs {
    pub projects: Vec<PathBuf>,
    pub snapshots: Vec<Sha256>,
    pub versions: Vec<Version>,
}

impl Store {
    /// Nothing is made until something is kept.
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub(crate) fn put(&self, content: &[u8]) -> io::Result<Sha256> {
        let sha256 = Sha256::of(content);
        let path = self.object(sha256);
        // A power cut can leave a file empty.
        if path.metadata().map_or(true, |kept| kept.len() != content.len() as u64) {
            write_whole(&path, content)?;
        }
        Ok(sha256)
    }

    pub(crate) fn get(&self, sha256: Sha256) -> io::Result<Vec<u8>> {
        let path = self.object(sha256);
        let content = fs_err::read(&path)?;
        if Sha256::of(&content) != sha256 {
            return Err(io::Error::other(format!("the copy in {} is damaged", path.display())));
        }
        Ok(content)
    }

    /// Where the latest listing of a project is, with the times by which a change is noticed.
    pub(crate) fn index_of(&self, project: &Path) -> PathBuf {
        let name = Sha256::of(project.as_os_str().as_bytes());
        self.root.join(INDEXES_FOLDER).join(name.to_string())
    }

    /// Until the file is dropped, nothing is swept.
    pub(crate) fn hold(&self) -> io::Result<File> {
        let lock = self.open_root()?;
        // Only a file system with no locks fails.
        let _ = lock.lock_shared();
        Ok(lock)
    }

    /// Removes all that `needs` does not name, and returns the bytes freed. `None` if a turn is
    /// under way.
    pub fn sweep<E: From<io::Error>>(
        &self,
        needs: impl FnOnce() -> Result<Needs, E>,
    ) -> Result<Option<u64>, E> {
        let lock = self.open_root()?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        let Needs { projects, snapshots, versions } = needs()?;
        let mut needed: HashSet<_> = versions.iter().filter_map(content_of).collect();
        let mut seen = HashSet::new();
        snapshots.into_iter().try_for_each(|tree| self.mark(tree, &mut seen, &mut needed))?;
        let indexes: HashSet<_> = projects.iter().map(|project| self.index_of(project)).collect();
        for index in indexes.iter().filter_map(|path| Index::read(path)) {
            index.root.mark(&mut needed);
        }

        let mut unneeded = files_in(&self.root.join(INDEXES_FOLDER));
        unneeded.retain(|path| !indexes.contains(path));
        let needed: HashSet<_> = needed.into_iter().map(|sha256| self.object(sha256)).collect();
        let objects =
            files_in(&self.root.join(OBJECTS_FOLDER)).into_iter().flat_map(|it| files_in(&it));
        unneeded.extend(objects.filter(|path| !needed.contains(path)));
        let remove = |path: PathBuf| {
            let size = fs_err::metadata(&path)?.len();
            fs_err::remove_file(path).map(|()| size)
        };
        Ok(Some(unneeded.into_iter().map(remove).sum::<io::Result<_>>()?))
    }

    /// Fails on a listing that is there and cannot be read, as what it needs is then unknown.
    fn mark(
        &self,
        tree: Sha256,
        seen: &mut HashSet<Sha256>,
        needed: &mut HashSet<Sha256>,
    ) -> io::Result<()> {
        if !seen.insert(tree) || !self.object(tree).try_exists()? {
            return Ok(());
        }
        needed.insert(tree);
        for (_, version, inner) in Folder::listing(self, tree)? {
            needed.extend(content_of(&version));
            inner.map(|inner| self.mark(inner, seen, needed)).transpose()?;
        }
        Ok(())
    }

    /// Only for this user, as it holds copies of their files.
    fn open_root(&self) -> io::Result<File> {
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.root);
        made.and_then(|()| File::open(&self.root)).map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.root.display()))
        })
    }

    fn object(&self, sha256: Sha256) -> PathBuf {
        let name = sha256.to_string();
        self.root.join(OBJECTS_FOLDER).join(&name[..2]).join(&name[2..])
    }
}

pub(crate) fn content_of(version: &Version) -> Option<Sha256> {
    match version {
        Version::File { sha256, .. } | Version::Link { sha256 } => Some(*sha256),
        Version::Folder { .. } | Version::Unkept(_) => None,
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
