//! Resolves the folders and hidden files that flags, settings and saved answers grant.

use std::path::{Path, PathBuf};

use harness_base::{Error, Privilege, Result};
use harness_fs::{Access, Folders};
use harness_jail::RevealedFile;

use crate::Settings;
use crate::values::{KEYS, Level, Origin};

/// Splits `PATH[:ro]`. The path may start with `~`, and is otherwise relative to `base`.
pub fn parse_dir(text: &str, base: &Path) -> (PathBuf, Access) {
    match text.strip_suffix(":ro") {
        Some(path) => (expand(path, base), Access::Read),
        None => (expand(text, base), Access::Write),
    }
}

fn expand(text: &str, base: &Path) -> PathBuf {
    match (Path::new(text).strip_prefix("~"), std::env::home_dir()) {
        (Ok(inside), Some(home)) => home.join(inside),
        _ => base.join(text),
    }
}

impl Settings {
    /// Adds the folders of the `dir` setting and of saved answers to `dirs`. One that is gone is
    /// skipped with a notice.
    pub(crate) fn add_configured_dirs(&mut self) -> Result<()> {
        for list in self.layers.all(&KEYS.dir)? {
            for text in &list.value {
                let base = self.base_of(&list.origin);
                let (path, access) = parse_dir(text, base);
                let problem = if !path.is_dir() || text.is_empty() {
                    "is no folder, so it is not granted"
                } else if adds_symlink(&path, base) {
                    "leads through a symlink, so it is not granted. Name the real folder"
                } else {
                    self.dirs.push((path, access));
                    continue;
                };
                self.notices.push(format!("{} names {text:?}, which {problem}.", list.origin));
            }
        }
        let read_only = self.dirs.iter().filter(|(_, access)| *access == Access::Read);
        let read_only: Vec<_> = read_only.flat_map(|(path, _)| path.canonicalize()).collect();
        for privilege in &self.saved_privileges {
            let Privilege::Dir(path) = privilege else { continue };
            if !path.is_dir() || !is_real(path) {
                self.notices.push(stale_grant(privilege));
            } else if !read_only.iter().any(|folder| path.starts_with(folder)) {
                self.dirs.push((path.clone(), Access::Write));
            }
        }
        Ok(())
    }

    /// Finds the files that commands may read although they are hidden. Fails on a bad `--reveal`.
    /// A setting may be meant for other projects or clones, so there a bad path is only a notice.
    pub(crate) fn add_revealed_files(&mut self) -> Result<()> {
        let lists = self.layers.all(&KEYS.reveal)?;
        let is_reveal = |privilege: &&Privilege| matches!(privilege, Privilege::Reveal(_));
        let saved: Vec<_> = self.saved_privileges.iter().filter(is_reveal).cloned().collect();
        if lists.is_empty() && saved.is_empty() {
            return Ok(());
        }
        let folders = self.open_folders()?;
        for list in lists {
            let is_flag = list.origin.level == Level::Flag;
            for text in &list.value {
                let mut path = expand(text, self.base_of(&list.origin));
                if is_flag && !path.exists() && Path::new(text).exists() {
                    path = text.into();
                }
                let refuse = |why| list.usage_error(format_args!("names {text:?}, which {why}"));
                match revealed_file(&path, &folders) {
                    Ok(Some(file)) => self.revealed.push(file),
                    Ok(None) => self.notices.push(format!("{}.", refuse("is not hidden".into()))),
                    Err(why) if is_flag => return Err(with_fix(refuse(why))),
                    Err(why) => self.notices.push(format!("{}.", refuse(why))),
                }
            }
        }
        for privilege in &saved {
            let Privilege::Reveal(path) = privilege else { continue };
            match revealed_file(path, &folders) {
                Ok(file) if is_real(path) => self.revealed.extend(file),
                _ => self.notices.push(stale_grant(privilege)),
            }
        }
        Ok(())
    }

    /// Drops the folders and files of saved answers, which were given for the user's own sessions.
    pub(crate) fn drop_saved_paths(&mut self) {
        for privilege in &self.saved_privileges {
            match privilege {
                Privilege::Dir(saved) if !self.options.dirs.contains(saved) => {
                    self.dirs.retain(|(path, access)| path != saved || *access == Access::Read);
                }
                Privilege::Reveal(saved) => self.revealed.retain(|file| file.path != *saved),
                _ => {}
            }
        }
        self.saved_privileges.retain(|it| !matches!(it, Privilege::Dir(_) | Privilege::Reveal(_)));
    }

    /// Returns the folder that a relative path starts from: that of the `harness.toml` that names
    /// it, or else the project.
    fn base_of<'a>(&'a self, origin: &Origin) -> &'a Path {
        if origin.level == Level::Project { &self.project.pins_folder } else { &self.folder }
    }
}

/// Checks that `path` can be revealed. Returns `None` if commands can read it anyway. The error is
/// a phrase that follows "which".
fn revealed_file(path: &Path, folders: &Folders) -> Result<Option<RevealedFile>, String> {
    let real = path.canonicalize().map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => "does not exist".to_owned(),
        _ => format!("cannot be opened: {error}"),
    })?;
    let is_kernels = ["/dev", "/proc", "/sys"].iter().any(|folder| real.starts_with(folder));
    if folders.private().iter().any(|private| real.starts_with(private)) {
        return Err("is part of the harness's own state".to_owned());
    } else if !real.is_file() || is_kernels {
        return Err(format!("is {}", if real.is_dir() { "a folder" } else { "no regular file" }));
    }
    let named = std::path::absolute(path).map_err(|error| error.to_string())?;
    let is_granted = |path: &Path| folders.folder_of(path).is_some();
    // A stranger's repository or a command could have put such a link there.
    let is_granted_link = |step: &Path| step.is_symlink() && is_granted(&with_real_parent(step));
    if !is_granted(&real) && named.ancestors().any(is_granted_link) {
        return Err(format!("links out of the granted folders, to {}", real.display()));
    }
    let is_open = is_granted(&real) && !real.ancestors().any(|above| folders.hides(above));
    let path = with_real_parent(&named);
    let is_hidden_link = path != real && folders.hides(&path);
    Ok((!is_open || is_hidden_link).then_some(RevealedFile { path, real }))
}

/// Resolves every component of an absolute path but the last.
fn with_real_parent(path: &Path) -> PathBuf {
    let parent = path.parent().and_then(|parent| parent.canonicalize().ok());
    parent.zip(path.file_name()).map_or_else(|| path.to_owned(), |(parent, name)| parent.join(name))
}

fn with_fix(error: Error) -> Error {
    error.with_hint("Name the file that commands need, such as .env or ~/.npmrc.")
}

/// Whether `path` has a symlink beyond those of `base` and of the home. A command of an earlier session
/// could have put it there.
fn adds_symlink(path: &Path, base: &Path) -> bool {
    let home = std::env::home_dir().unwrap_or_default();
    let added = path.ancestors().filter(|step| !base.starts_with(step) && !home.starts_with(step));
    // A trailing slash would hide a symlink, and collecting the components drops it.
    added.map(|step| step.components().collect::<PathBuf>()).any(|step| step.is_symlink())
}

/// Whether a saved path still has no symlink in it. A command could have swapped one in.
fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

fn stale_grant(privilege: &Privilege) -> String {
    format!("Your saved grant {privilege} is skipped, as that is gone or has become a link.")
}
