//! Writes files atomically: a reader sees either the old content or the new, never a partial write.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes a temporary file beside the target, and renames it into place. Missing parent folders are
/// created.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct AtomicFile<'a> {
    path: &'a Path,
    is_private: bool,
    is_synced: bool,
    may_replace: bool,
}

impl<'a> AtomicFile<'a> {
    /// Prepares to write `path`. By default, a new file's mode follows the umask, and a replaced
    /// file keeps its mode.
    pub fn new(path: &'a Path) -> Self {
        Self { path, is_private: false, is_synced: true, may_replace: true }
    }

    /// Makes the file readable only by this user, from the moment that it is created.
    pub fn private(self) -> Self {
        Self { is_private: true, ..self }
    }

    /// Skips `fsync`, which makes the write much faster. A power cut can then leave the file empty.
    pub fn unsynced(self) -> Self {
        Self { is_synced: false, ..self }
    }

    /// Makes the write fail with [`io::ErrorKind::AlreadyExists`] if the file is there.
    pub fn only_if_new(self) -> Self {
        Self { may_replace: false, ..self }
    }

    /// Fails if no file can be made in the folder, which must exist. It leaves nothing behind.
    pub fn check_folder(self) -> io::Result<()> {
        tempfile::tempfile_in(self.folder()).map(drop)
    }

    /// Writes the file. If this fails, the old content is still in place.
    pub fn write(self, content: &[u8]) -> io::Result<()> {
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
        };
        self.stage_and_rename(content).map_err(named)
    }

    fn folder(self) -> &'a Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    fn stage_and_rename(self, content: &[u8]) -> io::Result<()> {
        let folder = self.folder();
        let mode = Permissions::from_mode(if self.is_private { 0o600 } else { 0o666 });
        let create = || tempfile::Builder::new().permissions(mode.clone()).tempfile_in(folder);
        let staged =
            create().or_else(|_| fs_err::create_dir_all(folder).and_then(|()| create()))?;
        if !self.is_private
            && let Ok(old) = self.path.metadata()
        {
            staged.as_file().set_permissions(old.permissions())?;
        }
        staged.as_file().write_all(content)?;
        if self.is_synced {
            staged.as_file().sync_all()?;
        }
        let renamed = match self.may_replace {
            true => staged.persist(self.path),
            false => staged.persist_noclobber(self.path),
        };
        renamed.map(drop).map_err(|failed| failed.error)
    }
}

/// Waits for an exclusive lock on `folder`, which lasts until the returned file is dropped.
pub fn lock_folder(folder: &Path) -> io::Result<File> {
    fs_err::create_dir_all(folder)?;
    let lock = fs_err::File::open(folder)?.into_parts().0;
    lock.lock()?;
    Ok(lock)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_file_keeps_its_mode_unless_it_is_private() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/file");
        let mode = || path.metadata().unwrap().permissions().mode() & 0o777;
        AtomicFile::new(&path).write(b"one").unwrap();
        std::fs::set_permissions(&path, Permissions::from_mode(0o754)).unwrap();
        AtomicFile::new(&path).write(b"two").unwrap();
        assert_eq!(mode(), 0o754);
        AtomicFile::new(&path).private().write(b"three").unwrap();
        assert_eq!(mode(), 0o600);

        let refused = AtomicFile::new(&path).only_if_new().write(b"four").unwrap_err();
        assert_eq!(refused.kind(), io::ErrorKind::AlreadyExists);
        assert_eq!(std::fs::read(&path).unwrap(), b"three");
        assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);
    }
}
