//! Shared ownership of a file or folder across processes. Each holder has a shared file lock, and
//! the last one to drop its lease removes the path.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use harness_fs::{AtomicFile, remove_tree};
use rustix::fs::{Mode, OFlags};

use crate::files::{FileId, entries};

#[derive(Debug)]
pub struct Lease {
    path: PathBuf,
    /// The open file, which holds the shared lock.
    held: File,
}

impl Lease {
    /// Takes a lease on an existing `path`, alongside any other holders.
    pub fn take(path: &Path) -> io::Result<Self> {
        let held = hold(path)?;
        Ok(Self { path: path.to_owned(), held })
    }

    /// Leases a file with this content, creating it if needed. Returns `None` if a different file
    /// is already at `path`.
    pub fn placeholder(path: &Path, content: &str) -> io::Result<Option<Self>> {
        loop {
            if path.symlink_metadata().is_err() {
                // The write is atomic, since git must never find the file empty.
                match AtomicFile::new(path).only_if_new().unsynced().write(content.as_bytes()) {
                    Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                        return Err(error);
                    }
                    _ => {}
                }
            }
            let held = match hold(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(_) => return Ok(None),
                Ok(held) => held,
            };
            let mut found = Vec::new();
            let _ = (&held).take(content.len() as u64 + 1).read_to_end(&mut found);
            let is_ours = found == content.as_bytes();
            return Ok(is_ours.then(|| Self { path: path.to_owned(), held }));
        }
    }

    /// Creates a folder in `parent`, and leases it.
    pub fn new_folder(parent: &Path) -> io::Result<Self> {
        // Folders left by a kill or a power cut have no holder, so taking and dropping a lease
        // removes them.
        entries(parent).for_each(|left| drop(Self::take(&left.path())));
        loop {
            let made = tempfile::Builder::new().prefix("").tempdir_in(parent)?.keep();
            match Self::take(&made) {
                // Another session has just removed the new folder as a leftover, so try again.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                lease => return lease,
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let is_last = self.held.unlock().is_ok() && self.held.try_lock().is_ok();
        if is_last && is_at(&self.held, &self.path) {
            let _ = remove_tree(&self.path);
        }
    }
}

fn hold(path: &Path) -> io::Result<File> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    file.lock_shared()?;
    // The last holder may have removed the file while this call waited for the lock.
    if is_at(&file, path) { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
}

fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|held| FileId::at(path) == Some(FileId::of(&held)))
}
