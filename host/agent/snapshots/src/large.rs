//! Keeps files that are too large to read into memory, or too many to copy: by a reflink, by a
//! streamed copy, or by a hard link.
//!
//! A reflink or a hard link is made without reading the file, so it cannot be named by its SHA-256.
//! It gets an *id* instead, which is made from the file's metadata and has the form of a digest. A
//! hard link shares any later write to the file. Part of the id covers the size and the mtime, so
//! such a write shows when the object is opened.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use harness_fs::{Digest, Hasher, beneath};
use rustix::fs::{AtFlags, CWD, Stat};
use rustix::io::Errno;
use tempfile::NamedTempFile;

use crate::Store;
use crate::platform::reflink;

/// An id starts with these bytes, which no real SHA-256 does.
const ID_MARK: [u8; 8] = [0; 8];
/// The name of a copy of a git object starts with these. `harness verify` skips names with either mark.
const GIT_OBJECT_MARK: [u8; 8] = [0, 0, 0, 0, 0, 0, 0, 1];
/// Where the hash of the size and the mtime ends in an id. The rest tells files apart.
const ID_CHECK_END: usize = 16;
const CHUNK_BYTES: usize = 256 << 10;

pub(crate) fn is_id(name: Digest) -> bool {
    name.as_ref().starts_with(&ID_MARK)
}

/// Returns the id of a file's current version. It leaves out the ctime, which a new link changes.
pub(crate) fn id_of(stat: &Stat) -> Digest {
    let check = format!("{} {}.{}", stat.st_size, stat.st_mtime, stat.st_mtime_nsec);
    let identity = format!("{check} {} {}", stat.st_dev, stat.st_ino);
    let mut id = [0; 32];
    id[ID_MARK.len()..ID_CHECK_END].copy_from_slice(&Digest::of(check.as_bytes()).as_ref()[..8]);
    id[ID_CHECK_END..].copy_from_slice(&Digest::of(identity.as_bytes()).as_ref()[ID_CHECK_END..]);
    id.into()
}

/// Returns the name for a copy of the git object at `path`. It leaves out the mtime, because git touches
/// an object that it is asked to write again.
pub(crate) fn name_of_git_object(path: &Path, stat: &Stat) -> Digest {
    let identity = Digest::of(format!("{path:?} {} {}", stat.st_size, stat.st_ino).as_bytes());
    let mut name = [0; 32];
    name.copy_from_slice(identity.as_ref());
    name[..GIT_OBJECT_MARK.len()].copy_from_slice(&GIT_OBJECT_MARK);
    name.into()
}

pub(crate) fn hash(file: &File) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    io::copy(&mut BufReader::with_capacity(CHUNK_BYTES, file), &mut hasher)?;
    Ok(hasher.finish())
}

impl Store {
    /// Makes `name` a reflink of `file`, with the same mtime. Fails on most file systems.
    pub(crate) fn put_reflink(&self, file: &File, name: Digest) -> io::Result<()> {
        let staged = self.stage()?;
        reflink(file, staged.as_file())?;
        staged.as_file().set_modified(file.metadata()?.modified()?)?;
        self.commit(staged, name)
    }

    /// Copies `file`, and names the copy `name`, or else by its SHA-256. Returns that name.
    pub(crate) fn put_copy(&self, file: &File, name: Option<Digest>) -> io::Result<Digest> {
        let mut staged = self.stage()?;
        let mut hasher = Hasher::default();
        let metadata = file.metadata()?;
        // The limit ends the copy of a file that keeps growing.
        let mut reader =
            BufReader::with_capacity(CHUNK_BYTES, io::Read::take(file, metadata.len()));
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            staged.as_file_mut().write_all(chunk)?;
            let length = chunk.len();
            reader.consume(length);
        }
        staged.as_file().set_modified(metadata.modified()?)?;
        let name = name.unwrap_or_else(|| hasher.finish());
        self.commit(staged, name).map(|()| name)
    }

    /// Makes `name` a hard link to a file. Fails across file systems.
    pub(crate) fn put_link(&self, folder: &OwnedFd, file: &OsStr, name: Digest) -> io::Result<()> {
        let path = self.object(name);
        let link = || match rustix::fs::linkat(folder, file, CWD, &path, AtFlags::empty()) {
            Err(Errno::EXIST) => Ok(()),
            linked => Ok(linked?),
        };
        with_parent(&path, link)
    }

    /// Returns whether an object that is named by an id still has the content that it was kept with.
    /// One that is named by its SHA-256 is not checked.
    pub(crate) fn is_intact(&self, name: Digest) -> bool {
        !is_id(name) || self.open(name).is_ok()
    }

    /// Opens an object. One that is named by an id is checked against it.
    pub(crate) fn open(&self, name: Digest) -> io::Result<File> {
        let path = self.object(name);
        if !is_id(name) {
            return Ok(fs_err::File::open(path)?.into_parts().0);
        }
        let (file, stat) = beneath::open_file(CWD, path.as_os_str())?;
        if id_of(&stat).as_ref()[..ID_CHECK_END] != name.as_ref()[..ID_CHECK_END] {
            return Err(io::Error::other("it was kept as a hard link, and then written in place"));
        }
        Ok(file)
    }

    /// Returns the SHA-256 of what an object holds now, whatever its name.
    pub(crate) fn hash_of(&self, name: Digest) -> Option<Digest> {
        hash(&beneath::open_file(CWD, self.object(name).as_os_str()).ok()?.0).ok()
    }

    /// Fails unless the object is there and undamaged.
    pub(crate) fn verify(&self, name: Digest) -> io::Result<()> {
        let file = self.open(name)?;
        if is_id(name) || hash(&file)? == name { Ok(()) } else { Err(self.damaged(name)) }
    }

    /// Creates a temporary file where a sweep finds it, if a kill leaves it behind.
    fn stage(&self) -> io::Result<NamedTempFile> {
        let sibling = self.object([0; 32].into());
        with_parent(&sibling, || NamedTempFile::new_in(sibling.with_file_name("")))
    }

    fn commit(&self, staged: NamedTempFile, name: Digest) -> io::Result<()> {
        let path = self.object(name);
        let staged = staged.into_temp_path();
        with_parent(&path, || std::fs::rename(&staged, &path))
    }
}

/// Runs `create`, and once more after making the parent of `path` if that was missing.
fn with_parent<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs_err::create_dir_all(path.with_file_name(""))?;
            create()
        }
        created => created,
    }
}
