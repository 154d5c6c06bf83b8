//! Checks a set of file changes against the guard and their expected hashes, then applies them.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, FlockOperation};
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;
use unicode_normalization::UnicodeNormalization;

use super::guarded_path::{self, GuardedPath};
use super::transaction::{Existing, Transaction};
use super::{FileError, Folders, PathLimit};
use crate::{Access, Digest};

const LOCK_TIMEOUT: Duration = Duration::from_millis(250);

/// One change of a commit. An expected hash is that of the file as the tool last read it.
#[derive(Debug)]
pub enum FileChange {
    /// Creates or replaces a file. If there is no expected hash, the file must not exist yet.
    Write {
        path: String,
        content: Vec<u8>,
        expected_hash: Option<String>,
        executable: Option<bool>,
    },
    /// Moves a file. If `content` is given, it also replaces the file's content.
    Rename {
        source: String,
        destination: String,
        expected_hash: String,
        content: Option<Vec<u8>>,
    },
    Remove {
        path: String,
        expected_hash: String,
    },
}

impl FileChange {
    /// Returns the paths that the change writes to.
    pub fn paths(&self) -> Vec<&str> {
        match self {
            Self::Write { path, .. } | Self::Remove { path, .. } => vec![path],
            Self::Rename { source, destination, .. } => vec![source, destination],
        }
    }
}

/// The part of a commit that lies in the enclosing repository, and so needs the user's permission.
#[derive(Debug, Default)]
pub struct WriteRequest {
    /// The real paths of the files.
    pub files: BTreeSet<PathBuf>,
    /// The real paths of the folders to ask for. None lies within another.
    pub folders: Vec<PathBuf>,
}

impl Folders {
    /// Returns what the user must allow before `changes` can be committed. It is `None` if they need
    /// nothing, or if a path is one that no answer would open.
    pub fn write_request(&self, changes: &[FileChange]) -> Option<WriteRequest> {
        let repository = self.implicit_repository()?;
        let mut request = WriteRequest::default();
        for path in changes.iter().flat_map(FileChange::paths) {
            let guarded = self.locate(path).ok().filter(|it| !it.protected)?;
            if std::ptr::eq(guarded.folder, repository) {
                request.folders.push(self.branch_of(&guarded.real)?.to_owned());
                request.files.insert(guarded.real);
            } else if guarded.folder.access == Access::Read {
                return None;
            }
        }
        request.folders.sort();
        request.folders.dedup_by(|inner, outer| inner.starts_with(outer));
        (!request.files.is_empty()).then_some(request)
    }

    /// Returns the folder to ask for so that `file` can be written: the outermost above it that
    /// does not hold the project, such as a sibling package, or else the nearest that exists.
    fn branch_of<'a>(&self, file: &'a Path) -> Option<&'a Path> {
        let mut existing = file.ancestors().skip(1).filter(|folder| folder.is_dir());
        let beside = existing.clone().take_while(|folder| !self.project().starts_with(folder));
        beside.last().or_else(|| existing.next())
    }

    /// Applies all of `changes`, or none. Returns the hash of the resulting file for each change,
    /// or `None` for a removal. `allowed` is what the user granted for this commit.
    pub fn commit(
        &self,
        changes: &[FileChange],
        allowed: &WriteRequest,
        limit: Option<&PathLimit>,
        cancel: &CancellationToken,
    ) -> Result<Vec<Option<String>>, FileError> {
        let stopped = |source| FileError::Io { path: "the commit".to_owned(), source };
        let _lock = self
            .lock_project(|| guarded_path::check_cancel(cancel).map(|()| true))
            .map_err(stopped)?;
        let mut checks = Checks {
            folders: self,
            aliases: self.protected_aliases(),
            named: BTreeSet::new(),
            allowed,
            limit,
            cancel,
        };
        let mut transaction = Transaction::default();
        let mut hashes = Vec::new();
        for change in changes {
            guarded_path::check_cancel(cancel).map_err(stopped)?;
            hashes.push(checks.stage(change, &mut transaction)?.map(|digest| digest.to_string()));
        }
        transaction.apply()?;
        self.written.lock().unwrap_or_else(PoisonError::into_inner).append(&mut checks.named);
        Ok(hashes)
    }

    /// Returns the real paths that commits have changed since this was last called.
    pub fn take_written(&self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut self.written.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Opens and locks the project's folder, so that no commit runs until the descriptor is closed.
    ///
    /// Any subprocess could hold the same lock, so after a short wait this returns without it.
    pub fn open_between_commits(&self) -> std::io::Result<OwnedFd> {
        let start = Instant::now();
        self.lock_project(|| Ok(start.elapsed() < LOCK_TIMEOUT))
    }

    /// Locks the project, so that no other commit, in any process, can run between this one's
    /// checks and its renames. Goes on without the lock if `keeps_waiting` returns false.
    fn lock_project(
        &self,
        keeps_waiting: impl Fn() -> std::io::Result<bool>,
    ) -> std::io::Result<OwnedFd> {
        let lock = guarded_path::open_folder(&self.project.descriptor, ".".as_ref())?;
        // Any other failure means that the file system has no locks, so go on without one.
        while rustix::fs::flock(&lock, FlockOperation::NonBlockingLockExclusive)
            == Err(Errno::WOULDBLOCK)
            && keeps_waiting()?
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(lock)
    }
}

struct Checks<'a> {
    folders: &'a Folders,
    aliases: Vec<PathBuf>,
    named: BTreeSet<PathBuf>,
    allowed: &'a WriteRequest,
    limit: Option<&'a PathLimit>,
    cancel: &'a CancellationToken,
}

impl<'a> Checks<'a> {
    fn stage(
        &mut self,
        change: &FileChange,
        transaction: &mut Transaction,
    ) -> Result<Option<Digest>, FileError> {
        match change {
            FileChange::Write { path, content, expected_hash: None, executable } => {
                transaction.create(&self.vacant(path)?, content, None, *executable)?;
                Ok(Some(Digest::of(content)))
            }
            FileChange::Write { path, content, expected_hash: Some(expected), executable } => {
                let guarded = self.writable(path)?;
                transaction.replace(
                    &guarded,
                    &self.existing(&guarded, expected)?,
                    content,
                    *executable,
                )?;
                Ok(Some(Digest::of(content)))
            }
            FileChange::Rename { source, destination, expected_hash, content } => {
                let source = self.removable(source)?;
                let existing = self.existing(&source, expected_hash)?;
                let destination = self.vacant(destination)?;
                let Some(content) = content else {
                    transaction.rename(&source, &existing, &destination)?;
                    return Ok(Some(existing.hash));
                };
                transaction.create(&destination, content, Some(&existing), None)?;
                transaction.remove(&source, &existing)?;
                Ok(Some(Digest::of(content)))
            }
            FileChange::Remove { path, expected_hash } => {
                let guarded = self.removable(path)?;
                transaction.remove(&guarded, &self.existing(&guarded, expected_hash)?)?;
                Ok(None)
            }
        }
    }

    fn writable(&mut self, path: &str) -> Result<GuardedPath<'a>, FileError> {
        let guarded = self.folders.locate_within(self.limit, path)?;
        if guarded.protected || self.aliases.iter().any(|alias| guarded.real.starts_with(alias)) {
            Err(FileError::Protected(path.to_owned()))
        } else if guarded.folder.access != Access::Write
            && !self.allowed.files.contains(&guarded.real)
        {
            Err(FileError::ReadOnlyFolder(guarded.shown))
        } else if path.ends_with('/') {
            Err(FileError::Invalid(format!(
                "{path} names a folder. Name a file; its folders are made as needed."
            )))
        } else if !self.named.insert(guarded.real.clone()) {
            Err(FileError::Invalid(format!("Two changes name {}. Make them one.", guarded.shown)))
        } else {
            Ok(guarded)
        }
    }

    /// Like `writable`, but also refuses a symlink, because following it would remove a file that
    /// the tool did not name.
    fn removable(&mut self, path: &str) -> Result<GuardedPath<'a>, FileError> {
        let guarded = self.writable(path)?;
        if guarded.ends_in_symlink {
            return Err(FileError::WrongKind {
                path: path.to_owned(),
                actual: "a symbolic link",
                expected: "a file to move or remove",
            });
        }
        Ok(guarded)
    }

    /// Like `writable`, but also fails if something already exists at `path`.
    fn vacant(&mut self, path: &str) -> Result<GuardedPath<'a>, FileError> {
        let guarded = self.writable(path)?;
        match guarded.open_parent().and_then(|parent| guarded.open_file_in(&parent)) {
            Ok(_) => Err(FileError::Exists(guarded.shown)),
            Err(FileError::NotFound { near: None, .. }) => Ok(guarded),
            // A name that differs in case is allowed. One that differs only in Unicode
            // normalization is refused, because it looks the same as the existing name.
            Err(FileError::NotFound { .. }) => {
                match guarded.near_match(|name| name.nfc().collect()) {
                    Some(twin) => Err(FileError::Twin { path: guarded.shown, twin }),
                    None => Ok(guarded),
                }
            }
            Err(error) => Err(error),
        }
    }

    fn existing(&self, guarded: &GuardedPath<'_>, expected: &str) -> Result<Existing, FileError> {
        let digits = expected.trim().trim_start_matches("sha256:");
        let expected: Digest = digits.parse().map_err(|_| {
            FileError::Invalid(format!(
                "The expected hash of {} is wrong: `{expected}` is not a sha256 of 64 hex digits. \
                 Read the file to get it.",
                guarded.shown
            ))
        })?;
        let parent = guarded.open_parent()?;
        let (file, stat) = guarded.open_file_in(&parent)?;
        let hash =
            guarded_path::hash_file(&file, self.cancel).map_err(|error| guarded.failed(error))?;
        if hash != expected {
            return Err(FileError::Stale(guarded.shown.clone()));
        }
        // A rename needs write permission only on the folder, so check the file's own here.
        if rustix::fs::accessat(
            &parent,
            guarded.route().1,
            rustix::fs::Access::WRITE_OK,
            AtFlags::empty(),
        ) == Err(Errno::ACCESS)
        {
            return Err(FileError::ReadOnlyFile(guarded.shown.clone()));
        }
        Ok(Existing { file, stat, hash })
    }
}
