//! Turns a [`PathLimit`] into what can be mounted for a guest or for its commands.
//!
//! A mount needs something to mount. So a granted path is left out while it is missing, hidden or a
//! symlink, except that a missing folder is created for a call that may write.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Mode;
use tempfile::TempDir;

use super::guarded_path::open_folder;
use super::{FileError, FileKind, Folder, Folders, GuardedPath, PathLimit};
use crate::Access;
use crate::paths::as_relative;

/// The most that is copied for one call, so that its single files can be mounted.
const MAX_COPIED_MIB: u64 = 64;
/// A guest picks a mount by how a path is spelt, and an older C library misses it for `./docs`. It then
/// finds this file in the mount point, which keeps the folder from seeming empty.
const MISSED_MOUNT: &str = "NOT-LISTED-OPEN-THIS-FOLDER-BY-ITS-ABSOLUTE-PATH";

/// All that a limited command gets of the granted folders. Commands with equal values can share a jail.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommandPaths {
    /// Identifies the limit, whichever of its paths exist at the moment.
    pub key: String,
    /// The real paths of the files and folders. Where they nest, the inner one's access holds.
    pub real: Vec<(PathBuf, Access)>,
    /// See [`PathLimit::explanation`].
    pub explanation: String,
}

/// All that a limited guest gets of the granted folders.
#[derive(Debug)]
pub struct GuestMounts {
    pub folders: Vec<Folder>,
    /// Stands in for the project, unless that is granted whole. WASI mounts only folders, so this
    /// has a copy of each granted file, and a mount point for each granted folder.
    pub outline: Option<TempDir>,
}

impl Folders {
    /// `access` is the most that the command may do in the project.
    pub fn paths_for_command(&self, limit: &PathLimit, access: Access) -> CommandPaths {
        let present = self.present(limit, access);
        let mut real: Vec<_> = present.iter().map(|it| (it.path.real.clone(), it.access)).collect();
        real.extend(self.beside(limit).map(|folder| (folder.path.clone(), folder.access)));
        let key = limit.paths.iter().map(|path| as_relative(path).to_string_lossy() + "\0");
        CommandPaths {
            key: format!("paths\0{}", key.collect::<String>()),
            real,
            explanation: limit.explanation(),
        }
    }

    /// `access` is that of the guest's `mount`. Fails if a path cannot be opened, or the single
    /// files are too large to copy.
    pub fn mounts_for_guest(
        &self,
        limit: &PathLimit,
        access: Access,
    ) -> Result<GuestMounts, FileError> {
        let failed = |source| FileError::Io { path: "the granted paths".to_owned(), source };
        let is_whole = limit.paths.includes(Path::new(""));
        let outline = (!is_whole).then(private_folder).transpose().map_err(failed)?;
        let mut folders = Vec::new();
        let mut room = MAX_COPIED_MIB << 20;
        for Present { path, access, is_folder } in self.present(limit, access) {
            let stand_in = outline.as_ref().map(|root| root.path().join(&path.shown));
            if is_folder {
                stand_in.iter().try_for_each(|it| create_mount_point(it)).map_err(failed)?;
                let descriptor = path.open_as_folder()?;
                folders.push(Folder { path: path.real, access, descriptor, is_supplied: false });
            } else if let Some(stand_in) = stand_in {
                room -= copy(&path, &stand_in, room)?;
            }
        }
        for folder in self.beside(limit) {
            let descriptor = folder.descriptor.try_clone().map_err(failed)?;
            folders.push(Folder { path: folder.path.clone(), descriptor, ..*folder });
        }
        Ok(GuestMounts { folders, outline })
    }

    /// Returns the granted paths that can be mounted now.
    fn present(&self, limit: &PathLimit, most: Access) -> Vec<Present<'_>> {
        let aliases = self.protected_aliases();
        let find = |name: &str| {
            let path = self.locate(name).ok()?;
            if path.real != self.project().join(as_relative(name)) {
                return None;
            }
            let is_protected = path.protected || aliases.iter().any(|it| path.real.starts_with(it));
            let access = if is_protected { Access::Read } else { path.folder.access };
            if name.ends_with('/') && access.min(most) == Access::Write {
                create_folder(&path).ok()?;
            }
            let kind = path.metadata().ok()?.kind;
            let is_folder = kind == FileKind::Folder;
            (is_folder || kind == FileKind::File).then_some(Present { path, access, is_folder })
        };
        limit.paths.iter().filter_map(find).collect()
    }

    /// Returns the other granted folders that `limit` includes: the skills, the saved outputs, and
    /// any `--dir` within its paths.
    fn beside(&self, limit: &PathLimit) -> impl Iterator<Item = &Folder> {
        self.chosen().skip(1).filter(|folder| match folder.path.strip_prefix(self.project()) {
            Ok(relative) if limit.paths.includes(relative) => true,
            _ => folder.is_supplied && !self.project().starts_with(&folder.path),
        })
    }
}

/// A granted path that exists, and leads through no symlink.
struct Present<'a> {
    path: GuardedPath<'a>,
    access: Access,
    is_folder: bool,
}

fn private_folder() -> io::Result<TempDir> {
    let mode = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().prefix("harness-mount-").permissions(mode).tempdir()
}

fn create_mount_point(path: &Path) -> io::Result<()> {
    fs_err::create_dir_all(path)?;
    fs_err::write(path.join(MISSED_MOUNT), "")
}

/// Creates a folder and those above it, unless they exist. It follows no symlink.
fn create_folder(path: &GuardedPath<'_>) -> io::Result<()> {
    let (above, last) = path.route();
    let mut parent = path.folder.descriptor.try_clone()?;
    for name in above.chain([last]) {
        // If this fails for any other reason than that the folder exists, so does opening it.
        let _ = rustix::fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777));
        parent = open_folder(&parent, name)?;
    }
    Ok(())
}

/// Copies a file of at most `room` bytes, and returns its size.
fn copy(from: &GuardedPath<'_>, to: &Path, room: u64) -> Result<u64, FileError> {
    let (file, stat) = from.open_file_in(&from.open_parent()?)?;
    if stat.st_size.unsigned_abs() > room {
        return Err(FileError::Invalid(format!(
            "{} cannot be mounted, as single files are copied for that, up to {MAX_COPIED_MIB} MiB in all. The user can grant its folder instead.",
            from.shown
        )));
    }
    let write = || {
        to.parent().into_iter().try_for_each(fs_err::create_dir_all)?;
        io::copy(&mut io::Read::take(file, room), &mut fs_err::File::create(to)?)
    };
    write().map_err(|source| FileError::Io { path: from.shown.clone(), source })
}
