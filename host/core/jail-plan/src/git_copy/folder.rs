//! Reaches a guarded folder from outside the jail. A command can rename the folders above it, and
//! leave a symlink that leads anywhere, so its path alone cannot be trusted.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use harness_fs::Digest;
use rustix::fs::{Mode, OFlags};

use crate::files::{FileId, make_folder};

const MAX_FILE_MIB: u64 = 16;

#[derive(Debug, Clone)]
pub(super) struct GuardedFolder {
    pub(super) path: PathBuf,
    id: FileId,
}

/// An open folder. Paths through it stay valid whatever is renamed.
pub(super) struct OpenFolder(File);

impl GuardedFolder {
    /// Notes which folder is at a canonical path. Fails if a symlink is on the way.
    pub(super) fn at(path: &Path) -> io::Result<Self> {
        let open = OpenFolder::at(path)?;
        if open.path().read_link()? != path {
            return Err(io::Error::other("its folder was replaced"));
        }
        Ok(Self { path: path.to_owned(), id: FileId::of(&open.0.metadata()?) })
    }

    /// Opens the folder. Returns `None` if it is no longer at its path.
    pub(super) fn open(&self) -> Option<OpenFolder> {
        let open = OpenFolder::at(&self.path).ok()?;
        (FileId::of(&open.0.metadata().ok()?) == self.id).then_some(open)
    }

    /// Creates the folder in `parent` that holds the copy of this folder's entry `name`. A new clone
    /// at the same path gets another, and so starts afresh.
    pub(super) fn make_storage(&self, parent: &Path, name: &Path) -> io::Result<PathBuf> {
        let born = fs_err::metadata(&self.path)?.created().ok();
        let identity = format!("\0{} {born:?}", self.id.inode);
        let key = [self.path.join(name).as_os_str().as_bytes(), identity.as_bytes()].concat();
        let storage = make_folder(&parent.join(&Digest::of(&key).to_string()[..16]))?;
        make_folder(&storage.join("copy"))?;
        Ok(storage)
    }
}

impl OpenFolder {
    fn at(path: &Path) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(path, flags, Mode::empty())?.into()))
    }

    pub(super) fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// Opens a regular file. Fails on a symlink, and does not hang on a FIFO.
pub(super) fn open_regular(path: &Path, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a file")) }
}

pub(super) fn read_regular(path: &Path) -> io::Result<Vec<u8>> {
    read_limited(&open_regular(path, OFlags::RDONLY)?)
}

pub(super) fn read_limited(file: &File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    if file.take(MAX_FILE_MIB << 20).read_to_end(&mut content)? as u64 == MAX_FILE_MIB << 20 {
        return Err(io::Error::other(format!("it has {MAX_FILE_MIB} MiB or more")));
    }
    Ok(content)
}

/// Removes whatever is at `path`, without following a symlink.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs_err::remove_dir_all(path),
        Ok(_) => fs_err::remove_file(path),
        Err(_) => Ok(()),
    }
}
