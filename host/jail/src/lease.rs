//! A file or folder that is removed when the last process to hold it lets go.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use crate::plan::{Identity, entries};

#[derive(Debug)]
pub(crate) struct Lease {
    path: PathBuf,
    /// Has a shared lock.
    held: File,
}

impl Lease {
    /// Joins those that hold `path`.
    pub(crate) fn take(path: &Path) -> io::Result<Self> {
        let held = hold(path)?;
        Ok(Self { path: path.to_owned(), held })
    }

    /// A file with this content, made if need be. `None` if another file has the name.
    pub(crate) fn placeholder(path: &Path, content: &str) -> io::Result<Option<Self>> {
        loop {
            if path.symlink_metadata().is_err() {
                // By rename, since git must never find it empty.
                let mut staged = tempfile::Builder::new()
                    .make_in(path.parent().unwrap_or(path), |path| File::create_new(path))?;
                staged.write_all(content.as_bytes())?;
                match staged.persist_noclobber(path).map_err(io::Error::from) {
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

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let is_last = self.held.unlock().is_ok() && self.held.try_lock().is_ok();
        if is_last && is_at(&self.held, &self.path) && fs::remove_file(&self.path).is_err() {
            remove_tree(&self.path);
        }
    }
}

fn hold(path: &Path) -> io::Result<File> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    file.lock_shared()?;
    // Its last holder may have removed it while this waited.
    if is_at(&file, path) { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
}

fn is_at(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|held| Identity::at(path) == Some(Identity::of(&held)))
}

/// Go's cache, for one, has folders that their owner cannot write.
fn remove_tree(path: &Path) {
    if fs::remove_dir_all(path).is_ok() {
        return;
    }
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = rustix::fs::chmod(&folder, Mode::RWXU);
        let inner =
            entries(&folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(inner.map(|entry| entry.path()));
    }
    let _ = fs::remove_dir_all(path);
}
