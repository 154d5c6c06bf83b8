//! Keeps one git config file and the jail's copy of it in step, by a three-way merge. The base is
//! the real file as it was at the last merge. So what differs from it in the real file is the user's
//! change, and what differs in the copy is a command's. If both changed a key, the user wins.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use harness_fs::{AtomicFile, lock_folder};
use rustix::fs::OFlags;

use super::GitReview;
use super::change::{Entries, GitConfigChange};
use super::editor::Editor;
use super::folder::{GuardedFolder, open_regular, read_limited, read_regular, remove};
use super::harmless::Harmless;
use super::lock::ConfigLock;
use crate::Spec;
use crate::files::Stamp;

#[derive(Debug, Clone)]
pub(super) struct PrivateConfig {
    folder: GuardedFolder,
    name: PathBuf,
    storage: PathBuf,
    /// The real file's stamp at the last refresh.
    real_stamp: Option<Stamp>,
    /// The copy's stamp at the last review.
    copy_stamp: Option<Stamp>,
    /// The changes that the last review withheld.
    withheld: Vec<GitConfigChange>,
}

/// A write of the harness's to a real config file.
#[derive(Debug)]
pub struct ConfigWrite {
    pub path: PathBuf,
    pub before: Stamp,
    pub after: Stamp,
    /// Whether git now reads settings or hooks from paths that running jails do not guard.
    pub adds_code_paths: bool,
}

impl PrivateConfig {
    pub(super) fn open(real: &Path, parent: &Path) -> io::Result<Self> {
        let (folder, name) =
            real.parent().zip(real.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let folder = GuardedFolder::at(folder)?;
        Ok(Self {
            storage: folder.make_storage(parent, name.as_ref())?,
            folder,
            name: name.into(),
            real_stamp: None,
            copy_stamp: None,
            withheld: Vec::new(),
        })
    }

    pub(super) fn copy(&self) -> PathBuf {
        self.storage.join("copy").join(&self.name)
    }

    /// Readies the copy for a new jail. Returns a note if it had to be reset.
    pub(super) fn prepare(&mut self, spec: &Spec) -> io::Result<Option<String>> {
        let note = self.refresh(spec)?;
        self.copy_stamp = Stamp::at(&self.copy());
        Ok(note)
    }

    /// Merges the user's changes into the copy. Returns a note if the copy had to be reset.
    pub(super) fn refresh(&mut self, spec: &Spec) -> io::Result<Option<String>> {
        let stamp = Stamp::at(&self.real());
        if stamp == std::mem::replace(&mut self.real_stamp, stamp) || stamp.is_none() {
            return Ok(None);
        }
        let Some(folder) = self.folder.open() else { return Ok(None) };
        let _other_sessions = lock_folder(&self.storage)?;
        self.merge_in(spec, &read_regular(&folder.path().join(&self.name))?)
    }

    /// Writes the harmless and the allowed changes to the real file, and adds the rest to `review`.
    pub(super) fn copy_back(
        &mut self,
        spec: &Spec,
        is_allowed: &dyn Fn(&GitConfigChange) -> bool,
        review: &mut GitReview,
    ) -> io::Result<()> {
        let stamp = Stamp::at(&self.copy());
        if stamp == self.copy_stamp && !self.withheld.iter().any(is_allowed) {
            return Ok(());
        }
        let Some(folder) = self.folder.open() else { return Ok(()) };
        let path = folder.path().join(&self.name);
        let _other_sessions = lock_folder(&self.storage)?;
        let editor = self.editor(spec);
        let real = read_regular(&path)?;
        let real_entries = editor.parse(&real)?;
        review.notes.extend(self.merge_in(spec, &real)?);
        let copy = match read_regular(&self.copy()).and_then(|copy| editor.parse(&copy)) {
            Ok(copy) => copy,
            Err(error) => {
                let _lock = self.lock_copy()?;
                self.replace_copy(&real)?;
                review.notes.push(self.reset_note(spec, &error));
                real_entries.clone()
            }
        };

        let (accepted, withheld) = self.sort_changes(real_entries, &copy, is_allowed);
        if !accepted.is_empty() {
            let edited = editor.edit(&real, &accepted)?;
            let (before, after) = overwrite(&path, &real, &edited)?;
            let adds_code_paths = accepted.iter().any(GitConfigChange::names_code_paths);
            review.writes.push(ConfigWrite { path: self.real(), before, after, adds_code_paths });
            self.save_base(&edited)?;
        }
        review.withheld.extend_from_slice(&withheld);
        (self.copy_stamp, self.withheld) = (stamp, withheld);
        Ok(())
    }

    /// Returns the changes that may be copied back, and those that may not.
    fn sort_changes(
        &self,
        mut real: Entries,
        copy: &Entries,
        is_allowed: &dyn Fn(&GitConfigChange) -> bool,
    ) -> (Vec<GitConfigChange>, Vec<GitConfigChange>) {
        let changes = GitConfigChange::between(&self.real(), &real, copy).into_iter();
        let (allowed, others): (Vec<_>, Vec<_>) = changes.partition(is_allowed);
        // Once a remote is allowed, tracking one of its branches is harmless.
        allowed.iter().for_each(|change| change.apply_to(&mut real));
        let harmless = Harmless::new(&real, copy);
        let (harmless, withheld): (Vec<_>, _) =
            others.into_iter().partition(|it| harmless.includes(it));
        ([allowed, harmless].concat(), withheld)
    }

    fn merge_in(&self, spec: &Spec, real: &[u8]) -> io::Result<Option<String>> {
        let base = fs_err::read(self.storage.join("base")).ok();
        if base.as_deref() == Some(real) && self.copy().is_file() {
            return Ok(None);
        }
        let _lock = self.lock_copy()?;
        let merged = match (base, read_regular(&self.copy())) {
            (Some(base), Ok(copy)) if base != copy => {
                let editor = self.editor(spec);
                let users = GitConfigChange::between(
                    &self.real(),
                    &editor.parse(&base)?,
                    &editor.parse(real)?,
                );
                editor.edit(&copy, &users)
            }
            (Some(_), Err(error)) => Err(error),
            _ => Ok(real.to_vec()),
        };
        self.replace_copy(merged.as_deref().unwrap_or(real))?;
        self.save_base(real)?;
        Ok(merged.err().map(|error| self.reset_note(spec, &error)))
    }

    fn lock_copy(&self) -> io::Result<ConfigLock> {
        // A command may have taken away the right to write the folder.
        rustix::fs::chmod(self.storage.join("copy"), rustix::fs::Mode::RWXU)?;
        ConfigLock::seize(&self.copy())
    }

    /// The new file is written out of the commands' reach, and a rename follows no symlink.
    fn replace_copy(&self, content: &[u8]) -> io::Result<()> {
        let new = self.storage.join("new");
        fs_err::write(&new, content)?;
        fs_err::rename(&new, self.copy())
            .or_else(|_| remove(&self.copy()).and_then(|()| fs_err::rename(&new, self.copy())))
    }

    fn save_base(&self, real: &[u8]) -> io::Result<()> {
        AtomicFile::new(&self.storage.join("base")).unsynced().write(real)
    }

    fn reset_note(&self, spec: &Spec, cause: &io::Error) -> String {
        let path = spec.display_path(&self.real());
        format!("The jail's copy of {path} was reset to the real file: {cause}.")
    }

    fn editor(&self, spec: &Spec) -> Editor {
        Editor::new(spec, self.storage.join("scratch"))
    }

    fn real(&self) -> PathBuf {
        self.folder.path.join(&self.name)
    }
}

/// Replaces the content of a real config, if it is still `old`. Returns its stamps before and after.
///
/// This writes in place. A rename, as git does it, would detach the mount that guards the file in
/// every running jail, and leave it writable there.
fn overwrite(path: &Path, old: &[u8], new: &[u8]) -> io::Result<(Stamp, Stamp)> {
    let _lock = ConfigLock::take(path)?;
    let file = open_regular(path, OFlags::RDWR)?;
    let before = Stamp::of(&file.metadata()?);
    if read_limited(&file)? != old {
        return Err(io::Error::other("it was being changed outside the jail"));
    }
    // Blank lines cover the old end, so that the file is valid between the write and the truncation.
    let mut padded = new.to_vec();
    padded.resize(new.len().max(old.len()), b'\n');
    if let Err(error) = file.write_all_at(&padded, 0) {
        // The disk may be full, but the old content still has its blocks.
        file.write_all_at(old, 0)?;
        file.set_len(old.len() as u64)?;
        return Err(error);
    }
    file.set_len(new.len() as u64)?;
    Ok((before, Stamp::of(&file.metadata()?)))
}
