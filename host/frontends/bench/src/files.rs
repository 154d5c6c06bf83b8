//! Copies and hashes a task's files. Symlinks are never followed, because a task may be untrusted
//! and the agent controls the project.

use std::fs::Permissions;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use harness_base::{Error, Result};
use harness_fs::Hasher;
use serde::Deserialize;
use tempfile::TempDir;
use walkdir::WalkDir;

const MAX_TASK_GIB: u64 = 4;

/// A relative path that stays inside the project.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "PathBuf")]
pub(crate) struct ProjectPath(pub(crate) PathBuf);

/// A trial's temporary folder, which contains the project. It is removed on drop.
#[derive(Debug)]
pub(crate) struct TrialDir {
    root: TempDir,
    pub(crate) project: PathBuf,
}

impl TryFrom<PathBuf> for ProjectPath {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Self, String> {
        let parts = path.components().filter(|part| *part != Component::CurDir);
        match parts.clone().all(|part| matches!(part, Component::Normal(_))) {
            true if parts.clone().next().is_some() => Ok(Self(parts.collect())),
            _ => Err(format!("{} is not a path inside the project", path.display())),
        }
    }
}

impl TrialDir {
    pub(crate) fn new() -> Result<Self> {
        // Other users must not be able to run files that a container's root user leaves here.
        let root = tempfile::Builder::new()
            .prefix("harness-trial-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let project = root.path().canonicalize()?.join("project");
        fs_err::create_dir(&project)?;
        Ok(Self { root, project })
    }

    /// Returns the folder for temporary files that are not part of the project.
    pub(crate) fn scratch(&self) -> &Path {
        self.root.path()
    }

    /// Copies the contents of `folder` over the project. Does nothing if `folder` is missing.
    pub(crate) fn overlay(&self, folder: &Path) -> io::Result<()> {
        if folder.exists() { self.copy(folder, &self.project) } else { Ok(()) }
    }

    /// Resets `path` to its state in `original`, or removes it if `original` does not have it.
    pub(crate) fn restore(
        &self,
        original: &Path,
        ProjectPath(path): &ProjectPath,
    ) -> io::Result<()> {
        let mut target = self.project.clone();
        for part in path {
            self.make_folder(&target)?;
            target.push(part);
        }
        self.set_aside(&target)?;
        let source = original.join(path);
        if let Some(link) =
            source.ancestors().skip(1).take_while(|it| *it != original).find(|it| it.is_symlink())
        {
            return Err(io::Error::other(format!(
                "`tests` has a path through the link {}\nName the files themselves.",
                link.display()
            )));
        }
        if source.symlink_metadata().is_ok() { self.copy(&source, &target) } else { Ok(()) }
    }

    fn copy(&self, source: &Path, target: &Path) -> io::Result<()> {
        for entry in WalkDir::new(source).follow_root_links(false) {
            let entry = entry?;
            let below = entry.path().strip_prefix(source).map_err(io::Error::other)?;
            let kind = entry.file_type();
            let to = target.iter().chain(below).collect::<PathBuf>();
            if kind.is_dir() {
                self.make_folder(&to)?;
                continue;
            }
            self.set_aside(&to)?;
            if kind.is_symlink() {
                fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, to)?;
            } else if kind.is_file() {
                fs_err::copy(entry.path(), &to)?;
                // A package's files are stored read-only.
                add_permissions(&to, 0o600)?;
            }
        }
        Ok(())
    }

    fn make_folder(&self, path: &Path) -> io::Result<()> {
        if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            return add_permissions(path, 0o700);
        }
        self.set_aside(path)?;
        fs_err::create_dir(path)
    }

    /// Clears `path`. A folder is moved away rather than deleted, because its contents can make a
    /// deletion fail but not a rename.
    fn set_aside(&self, path: &Path) -> io::Result<()> {
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => {
                add_permissions(path, 0o700)?;
                fs_err::rename(path, tempfile::tempdir_in(self.scratch())?.keep().join("replaced"))
            }
            Ok(_) => fs_err::remove_file(path),
            Err(_) => Ok(()),
        }
    }

    /// Removes the project now, and returns whether that worked.
    pub(crate) fn clear(&self) -> bool {
        fs_err::remove_dir_all(&self.project).is_ok() || !self.project.exists()
    }
}

impl Drop for TrialDir {
    /// If the removal fails, makes every folder writable so that `TempDir` can remove it. A
    /// read-only folder, such as Go's cache, cannot be emptied.
    fn drop(&mut self) {
        if fs_err::remove_dir_all(self.scratch()).is_err() {
            let entries = WalkDir::new(self.scratch()).into_iter().flatten();
            entries
                .filter(|it| it.file_type().is_dir())
                .for_each(|it| _ = add_permissions(it.path(), 0o700));
        }
    }
}

fn add_permissions(path: &Path, bits: u32) -> io::Result<()> {
    let mode = fs_err::metadata(path)?.permissions().mode();
    fs_err::set_permissions(path, Permissions::from_mode(mode & 0o777 | bits))
}

/// Hashes the paths and contents in a task's folder. Fails if a top-level entry is a symlink, which
/// could send any of the user's files to the model.
pub(crate) fn digest(folder: &Path) -> Result<String> {
    let mut whole = Hasher::default();
    let mut bytes = 0;
    let is_junk = |name: &std::ffi::OsStr| name == ".DS_Store" || name == "__pycache__";
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| !is_junk(entry.file_name())) {
        let entry = entry.map_err(io::Error::from)?;
        let path = entry.path();
        let kind = entry.file_type();
        let mut content = Hasher::default();
        if kind.is_symlink() && entry.depth() == 1 {
            return Err(Error::usage(format_args!("{} is a link", path.display()))
                .with_hint("Put a copy in its place: `cp -rL` copies a folder that way."));
        } else if kind.is_symlink() {
            content.update(fs_err::read_link(path)?.as_os_str().as_bytes());
        } else if kind.is_file() {
            bytes += entry.metadata().map_err(io::Error::from)?.len();
            if bytes > MAX_TASK_GIB << 30 {
                return Err(Error::usage(format_args!(
                    "{} has more than {MAX_TASK_GIB} GiB",
                    folder.display()
                ))
                .with_hint("Put large files in an image."));
            }
            io::copy(&mut fs_err::File::open(path)?, &mut content)?;
        } else {
            continue;
        }
        whole.update(path.strip_prefix(folder).unwrap_or(path).as_os_str().as_bytes());
        whole.update([0, u8::from(kind.is_symlink())]);
        whole.update(content.finish());
    }
    Ok(whole.finish().to_string())
}
