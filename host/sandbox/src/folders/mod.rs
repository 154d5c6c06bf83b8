//! The granted folders, and the guard on every path into them.
//!
//! A path goes through two phases. [`Folders::locate`] follows its links by name, and applies the
//! rules to each place that it passes. The result is then opened one name at a time from the
//! granted folder's descriptor, following no link. So a link that is swapped in between the two
//! phases makes the operation fail, and cannot redirect it.

mod commit;
mod error;
mod host_read;
mod ignore_rules;
mod locate;
mod place;
mod rules;
mod sieve;
mod transaction;
mod walk;
mod walker;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use harness_packaging::Access;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{Mode, OFlags};

pub(crate) use self::error::FileError;
pub use self::host_read::Contents;
pub use self::walk::Walk;

/// What it takes to go through a project as a walk does.
pub mod beneath {
    pub use super::ignore_rules::IgnoreRules;
    pub use super::place::{open_file, open_folder};
    pub use super::rules::is_protected_name;
    pub use super::transaction::{is_temporary_name, temporary_name};
}

/// What the user granted, and what stays out of reach even inside that.
#[derive(Debug, Clone, Default)]
pub struct FoldersSpec {
    pub project: PathBuf,
    pub others: Vec<(PathBuf, Access)>,
    /// The harness's own state. Only a granted folder strictly inside one of these opens a part of it.
    pub private: Vec<PathBuf>,
    /// More hidden files, as lines of a `.gitignore` in each granted folder.
    pub hide: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum FoldersError {
    #[error("the folder {} cannot be opened: {source}\nName a folder that exists.", path.display())]
    Open { path: PathBuf, source: io::Error },
    #[error(
        "the `hide` setting has a bad pattern: {0}\nWrite each as a line of a .gitignore file."
    )]
    Hide(#[from] ignore::Error),
}

#[derive(Debug)]
pub struct Folders {
    project: Folder,
    others: Vec<Folder>,
    private: Vec<PathBuf>,
    hide: Gitignore,
    alias: Option<PathBuf>,
    hidden_targets: OnceLock<Vec<PathBuf>>,
    written: Mutex<BTreeSet<PathBuf>>,
}

#[derive(Debug)]
pub(crate) struct Folder {
    /// Absolute, with no link in it.
    pub(crate) path: PathBuf,
    pub(crate) access: Access,
    descriptor: OwnedFd,
}

impl Folders {
    pub fn open(spec: &FoldersSpec) -> Result<Self, FoldersError> {
        let project = Folder::open(&spec.project, Access::Write)?;
        let others = spec
            .others
            .iter()
            .map(|(path, access)| Folder::open(path, *access))
            .collect::<Result<_, _>>()?;
        let mut hide = GitignoreBuilder::new("");
        hide.case_insensitive(true)?.allow_unclosed_class(false);
        for pattern in &spec.hide {
            hide.add_line(None, pattern)?;
        }
        Ok(Self {
            private: spec.private.iter().map(|path| locate::real_path(path)).collect(),
            hide: hide.build()?,
            alias: None,
            hidden_targets: OnceLock::new(),
            written: Mutex::default(),
            project,
            others,
        })
    }

    /// Absolute, with no link in it.
    pub fn project(&self) -> &Path {
        &self.project.path
    }

    /// Grants one more folder.
    pub fn grant(&mut self, path: &Path, access: Access) -> Result<(), FoldersError> {
        self.others.push(Folder::open(path, access)?);
        Ok(())
    }

    /// Has absolute paths into `original` lead into the project, which is a copy of it.
    pub fn stand_in_for(&mut self, original: PathBuf) {
        self.alias = Some(original);
    }

    /// The real path of each granted folder, the project first.
    pub fn list(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.granted().map(|folder| (folder.path.as_path(), folder.access))
    }

    /// The real paths of the harness's own state.
    pub fn private(&self) -> &[PathBuf] {
        &self.private
    }

    /// The real path of a folder that a tool may reach.
    pub(crate) fn folder_at(&self, path: &str) -> Result<PathBuf, FileError> {
        let place = self.locate(path)?;
        place.open_as_folder()?;
        Ok(place.real)
    }

    pub(crate) fn granted(&self) -> impl Iterator<Item = &Folder> {
        std::iter::once(&self.project).chain(&self.others)
    }

    /// A part of the harness's own state at or beneath `folder`.
    pub(crate) fn private_within(&self, folder: &Path) -> Option<&Path> {
        self.private.iter().map(PathBuf::as_path).find(|private| private.starts_with(folder))
    }

    /// How a guest names the real path `path`.
    fn shown(&self, path: &Path) -> String {
        match path.strip_prefix(self.project()) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            Ok(inside) => inside.to_string_lossy().into_owned(),
            Err(_) => path.to_string_lossy().into_owned(),
        }
    }
}

impl Folder {
    fn open(path: &Path, access: Access) -> Result<Self, FoldersError> {
        let open = || {
            let path = path.canonicalize()?;
            let descriptor =
                rustix::fs::open(&path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
            Ok(Self { path, access, descriptor })
        };
        open().map_err(|source| FoldersError::Open { path: path.to_owned(), source })
    }

    /// A path to this very folder, even if a guest has since put a link where it was.
    pub(crate) fn reopening_path(&self) -> PathBuf {
        if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", self.descriptor.as_raw_fd()).into()
        } else {
            self.path.clone()
        }
    }
}
