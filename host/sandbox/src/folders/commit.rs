//! Checks a set of changes against the guard and their expected hashes, then makes them.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use harness_packaging::{Access, Digest};
use rustix::fs::{AtFlags, FlockOperation};
use rustix::io::Errno;
use tokio_util::sync::CancellationToken;
use unicode_normalization::UnicodeNormalization;

use super::place::{self, Place};
use super::transaction::{Existing, Transaction};
use super::{FileError, Folders};
use crate::bindings::files::{Change, Removal, Rename, Write};

const LOCK_PATIENCE: Duration = Duration::from_millis(250);

impl Folders {
    /// Returns, for each change, the hash of the file that it leaves.
    pub(crate) fn commit(
        &self,
        changes: &[Change],
        cancel: &CancellationToken,
    ) -> Result<Vec<Option<String>>, FileError> {
        let stopped = |source| FileError::Io { path: "the commit".to_owned(), source };
        let _lock =
            self.lock_project(|| place::check_cancel(cancel).map(|()| true)).map_err(stopped)?;
        let mut checks = Checks {
            folders: self,
            aliases: self.protected_aliases(),
            named: BTreeSet::new(),
            cancel,
        };
        let mut transaction = Transaction::default();
        let mut hashes = Vec::new();
        for change in changes {
            place::check_cancel(cancel).map_err(stopped)?;
            hashes.push(checks.stage(change, &mut transaction)?.map(|digest| digest.to_string()));
        }
        transaction.apply()?;
        self.written.lock().unwrap_or_else(PoisonError::into_inner).append(&mut checks.named);
        Ok(hashes)
    }

    /// The real paths that commits have changed since this was last called.
    pub fn take_written(&self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut self.written.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Opens the project's folder between two commits, and until that is closed keeps others away. Any
    /// command can take that lock too, so it is not waited for long.
    pub fn open_between_commits(&self) -> std::io::Result<OwnedFd> {
        let start = Instant::now();
        self.lock_project(|| Ok(start.elapsed() < LOCK_PATIENCE))
    }

    /// Keeps other commits to this project, in any process, from coming between check and rename.
    fn lock_project(
        &self,
        keeps_waiting: impl Fn() -> std::io::Result<bool>,
    ) -> std::io::Result<OwnedFd> {
        let lock = place::open_folder(&self.project.descriptor, ".".as_ref())?;
        // Any other failure means a file system without locks, which is no reason to refuse.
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
    cancel: &'a CancellationToken,
}

impl<'a> Checks<'a> {
    fn stage(
        &mut self,
        change: &Change,
        transaction: &mut Transaction,
    ) -> Result<Option<Digest>, FileError> {
        match change {
            Change::Write(Write { path, content, expected_hash: None, executable }) => {
                transaction.create(&self.vacant(path)?, content, None, *executable)?;
                Ok(Some(Digest::of(content)))
            }
            Change::Write(Write { path, content, expected_hash: Some(expected), executable }) => {
                let place = self.writable(path)?;
                transaction.replace(
                    &place,
                    &self.existing(&place, expected)?,
                    content,
                    *executable,
                )?;
                Ok(Some(Digest::of(content)))
            }
            Change::Rename(Rename { source, destination, expected_hash, content }) => {
                let source = self.removable(source)?;
                let (existing, destination) =
                    (self.existing(&source, expected_hash)?, self.vacant(destination)?);
                let Some(content) = content else {
                    transaction.rename(&source, &existing, &destination)?;
                    return Ok(Some(existing.hash));
                };
                transaction.create(&destination, content, Some(&existing), None)?;
                transaction.remove(&source, &existing)?;
                Ok(Some(Digest::of(content)))
            }
            Change::Remove(Removal { path, expected_hash }) => {
                let place = self.removable(path)?;
                transaction.remove(&place, &self.existing(&place, expected_hash)?)?;
                Ok(None)
            }
        }
    }

    fn writable(&mut self, path: &str) -> Result<Place<'a>, FileError> {
        let place = self.folders.locate(path)?;
        if place.protected || self.aliases.iter().any(|alias| place.real.starts_with(alias)) {
            Err(FileError::Protected(path.to_owned()))
        } else if place.folder.access != Access::Write {
            Err(FileError::ReadOnlyFolder(place.shown))
        } else if path.ends_with('/') {
            Err(FileError::Invalid(format!(
                "{path} names a folder. Name a file; its folders are made as needed."
            )))
        } else if !self.named.insert(place.real.clone()) {
            Err(FileError::Invalid(format!("Two changes name {}. Make them one.", place.shown)))
        } else {
            Ok(place)
        }
    }

    /// To follow a link here would take away a file that was not named.
    fn removable(&mut self, path: &str) -> Result<Place<'a>, FileError> {
        let place = self.writable(path)?;
        if place.ends_in_link {
            return Err(FileError::WrongKind {
                path: path.to_owned(),
                actual: "a symbolic link",
                expected: "a file to move or remove",
            });
        }
        Ok(place)
    }

    fn vacant(&mut self, path: &str) -> Result<Place<'a>, FileError> {
        let place = self.writable(path)?;
        match place.open_parent().and_then(|parent| place.open_file_in(&parent)) {
            Ok(_) => Err(FileError::Exists(place.shown)),
            Err(FileError::NotFound { near: None, .. }) => Ok(place),
            // Another case is another name, but another Unicode form only looks the same.
            Err(FileError::NotFound { .. }) => {
                match place.near_match(|name| name.nfc().collect()) {
                    Some(twin) => Err(FileError::Twin { path: place.shown, twin }),
                    None => Ok(place),
                }
            }
            Err(error) => Err(error),
        }
    }

    fn existing(&self, place: &Place<'_>, expected: &str) -> Result<Existing, FileError> {
        let expected: Digest =
            expected.trim().trim_start_matches("sha256:").parse().map_err(|cause| {
                FileError::Invalid(format!(
                    "The expected hash of {} is wrong: {cause}. Read the file to get it.",
                    place.shown
                ))
            })?;
        let parent = place.open_parent()?;
        let (file, stat) = place.open_file_in(&parent)?;
        let hash = place::hash_file(&file, self.cancel).map_err(|error| place.failed(error))?;
        if hash != expected {
            return Err(FileError::Stale(place.shown.clone()));
        }
        // A rename needs only the folder's permission, so the file's own is asked for here.
        if rustix::fs::accessat(
            &parent,
            place.route().1,
            rustix::fs::Access::WRITE_OK,
            AtFlags::empty(),
        ) == Err(Errno::ACCESS)
        {
            return Err(FileError::ReadOnlyFile(place.shown.clone()));
        }
        Ok(Existing { file, stat, hash })
    }
}
