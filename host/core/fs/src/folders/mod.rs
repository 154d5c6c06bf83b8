//! The granted folders, and the guard that checks every path into them.
//!
//! A path goes through two phases. First, [`Folders::locate`] resolves its symlinks, and applies
//! the rules to each component that it passes. Then the result is opened one component at a time
//! from the granted folder's file descriptor, without following symlinks. So a symlink that is
//! swapped in between the two phases makes the operation fail, and cannot redirect it.

mod added;
mod commit;
mod dotfiles;
mod error;
mod guarded_path;
mod hide_patterns;
mod host_read;
mod ignore_rules;
mod jail_files;
mod limited_mounts;
mod locate;
mod path_limit;
mod pattern_budget;
mod rules;
mod transaction;

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::fs::{Mode, OFlags};

use self::added::AddedFolders;
pub use self::commit::{FileChange, WriteRequest};
pub use self::dotfiles::Dotfiles;
pub use self::error::FileError;
pub use self::guarded_path::{FileKind, GuardedPath, Metadata};
use self::hide_patterns::HidePatterns;
pub use self::host_read::Contents;
pub use self::jail_files::JailFiles;
pub use self::limited_mounts::{CommandPaths, GuestMounts};
pub use self::path_limit::{PathLimit, Reach};
pub use self::rules::{LOCK_FILE, PROJECT_FILE};
use crate::Access;

/// Helpers for traversing a project by file descriptor, with the same rules as a tool's walk.
pub mod beneath {
    pub use super::guarded_path::{list_folder, open_file, open_folder};
    pub use super::ignore_rules::IgnoreRules;
    pub use super::rules::is_protected_name;
    pub use super::transaction::{is_temporary_name, temporary_name};
}

/// What the user granted, and what stays out of reach even inside that.
#[derive(Debug, Clone, Default)]
pub struct FoldersSpec {
    pub project: PathBuf,
    pub others: Vec<(PathBuf, Access)>,
    /// The root of the repository that the project is a subfolder of, if tools may read it.
    pub repository: Option<PathBuf>,
    /// The folders of the harness's own state. Tools can reach a part of one only if a granted
    /// folder lies strictly inside it.
    pub private: Vec<PathBuf>,
    /// Extra patterns of files to hide. They apply like a `.gitignore` in each granted folder, and
    /// in each one between the project and the repository's root.
    pub hide: Vec<String>,
    /// The user's home folder, whose dot files no grant of it includes.
    pub home: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum FoldersError {
    #[error("the folder {} cannot be opened: {source}", path.display())]
    Open { path: PathBuf, source: io::Error },
    #[error("the `hide` setting has a bad pattern: {0}")]
    Hide(#[from] ignore::Error),
    #[error("the `hide` setting has {0}")]
    HideTooLarge(String),
}

impl FoldersError {
    /// Says how the user can fix the problem.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Open { .. } => "Name a folder that exists.",
            Self::Hide(_) => "Write each as a line of a .gitignore file.",
            Self::HideTooLarge(_) => "Hide whole folders, with fewer patterns.",
        }
    }
}

/// The folders that tools may access, and the rules that apply inside them.
#[derive(Debug)]
pub struct Folders {
    project: Folder,
    others: Vec<Folder>,
    added: AddedFolders,
    /// The enclosing repository. It is readable, and yields to any other grant that covers it.
    repository: Option<Folder>,
    private: Vec<PathBuf>,
    hide: Arc<HidePatterns>,
    dotfiles: Dotfiles,
    /// The home folder, from when a granted folder holds it.
    granted_home: OnceLock<PathBuf>,
    /// The folder that the project is a copy of, if any. See [`Self::redirect_from`].
    alias: Option<PathBuf>,
    hidden_targets: OnceLock<Vec<PathBuf>>,
    written: Mutex<BTreeSet<PathBuf>>,
}

/// One granted folder, which is held open.
#[derive(Debug)]
pub struct Folder {
    /// The real path: absolute, with no symlinks.
    pub path: PathBuf,
    pub access: Access,
    descriptor: OwnedFd,
    /// Whether the harness supplies it, and not the user. See [`Folders::grant`].
    is_supplied: bool,
}

impl Folders {
    pub fn open(spec: &FoldersSpec) -> Result<Self, FoldersError> {
        let project = Folder::open(&spec.project, Access::Write)?;
        let others = spec
            .others
            .iter()
            .map(|(path, access)| Folder::open(path, *access))
            .collect::<Result<_, _>>()?;
        let repository = spec.repository.as_ref().map(|root| Folder::open(root, Access::Read));
        let hide = Arc::new(HidePatterns::new(&spec.hide)?);
        let mut folders = Self {
            added: AddedFolders::default(),
            repository: repository.transpose()?,
            private: spec.private.iter().map(|path| locate::real_path(path)).collect(),
            dotfiles: Dotfiles::new(spec.home.as_deref(), Arc::clone(&hide)),
            granted_home: OnceLock::new(),
            hide,
            alias: None,
            hidden_targets: OnceLock::new(),
            written: Mutex::default(),
            project,
            others,
        };
        folders.chosen().for_each(|folder| folders.note_grant(folder));
        // With the repository granted, a project in one of its hidden folders would be hidden too.
        if folders.folders_up_to_repository().any(|folder| folders.hides(folder)) {
            (folders.repository, folders.hidden_targets) = (None, OnceLock::new());
        }
        Ok(folders)
    }

    /// Returns the project's real path: absolute, with no symlinks.
    pub fn project(&self) -> &Path {
        &self.project.path
    }

    /// Returns the real path of the enclosing repository's root, if the session started in a
    /// subfolder and so may read all of it.
    pub fn repository(&self) -> Option<&Path> {
        self.repository.as_ref().map(|root| root.path.as_path())
    }

    /// Returns the enclosing repository, unless the user has granted all of it in some other way.
    /// Tools may ask to write there.
    pub fn implicit_repository(&self) -> Option<&Folder> {
        let is_covered = |root: &Folder| self.chosen().any(|it| root.path.starts_with(&it.path));
        self.repository.as_ref().filter(|root| !is_covered(root))
    }

    /// Grants a folder that the harness supplies, such as a skill or the saved outputs. It stays in
    /// reach under a [`PathLimit`].
    pub fn grant(&mut self, path: &Path, access: Access) -> Result<(), FoldersError> {
        let folder = Folder { is_supplied: true, ..Folder::open(path, access)? };
        self.note_grant(&folder);
        self.others.push(folder);
        Ok(())
    }

    /// Grants the folder at the real path `real` while tools may be running. This replaces any
    /// earlier grant of that very folder. Fails if the path leads through a symlink by now.
    pub fn add(&self, real: &Path, access: Access) -> Result<(), FoldersError> {
        let folder = Folder::open(real, access)?;
        if folder.path != real {
            let source = io::Error::other("it has become a symbolic link");
            return Err(FoldersError::Open { path: real.to_owned(), source });
        }
        self.note_grant(&folder);
        self.added.push(folder);
        Ok(())
    }

    fn note_grant(&self, folder: &Folder) {
        if let Some(home) = self.dotfiles.home_within(&folder.path) {
            self.granted_home.get_or_init(|| home.to_owned());
        }
    }

    /// Returns the real path of the user's home folder, if a granted folder holds it.
    pub fn granted_home(&self) -> Option<&Path> {
        self.granted_home.get().map(PathBuf::as_path)
    }

    pub fn dotfiles(&self) -> &Dotfiles {
        &self.dotfiles
    }

    /// Redirects absolute paths under `original` into the project, which is a copy of it.
    pub fn redirect_from(&mut self, original: PathBuf) {
        self.alias = Some(original);
    }

    /// Returns the real path and access of each granted folder, starting with the project.
    pub fn list(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.granted().map(|folder| (folder.path.as_path(), folder.access))
    }

    /// Returns the real paths of the harness's own state.
    pub fn private(&self) -> &[PathBuf] {
        &self.private
    }

    /// Returns the real path of `path`. Fails unless it is a folder that a tool may reach.
    pub fn folder_at(&self, path: &str) -> Result<PathBuf, FileError> {
        let guarded = self.locate(path)?;
        guarded.open_as_folder()?;
        Ok(guarded.real)
    }

    pub fn granted(&self) -> impl Iterator<Item = &Folder> {
        self.chosen().chain(self.implicit_repository())
    }

    /// Returns the granted folders without the [implicit repository](Self::implicit_repository).
    pub fn chosen(&self) -> impl Iterator<Item = &Folder> {
        let is_current = |folder: &&Folder| {
            let latest = self.added.iter().filter(|added| added.path == folder.path).last();
            latest.is_none_or(|latest| std::ptr::eq(latest, *folder))
        };
        let others = self.others.iter().chain(self.added.iter()).filter(is_current);
        std::iter::once(&self.project).chain(others)
    }

    /// Returns the project and each folder above it in the repository, if that is granted.
    fn folders_up_to_repository(&self) -> impl Iterator<Item = &Path> {
        let is_inside = |path: &&Path| self.repository().is_some_and(|root| path.starts_with(root));
        self.project().ancestors().take_while(is_inside)
    }

    /// Returns a folder of the harness's own state that is at or beneath `folder`, if there is one.
    pub fn private_within(&self, folder: &Path) -> Option<&Path> {
        self.private.iter().map(PathBuf::as_path).find(|private| private.starts_with(folder))
    }

    /// Formats a real path for a guest: relative if it is inside the project, and otherwise
    /// absolute.
    pub fn shown(&self, path: &Path) -> String {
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
            Ok(Self { path, access, descriptor, is_supplied: false })
        };
        open().map_err(|source| FoldersError::Open { path: path.to_owned(), source })
    }

    /// Returns a path for opening this folder again. It leads to the same folder even if a guest has
    /// replaced that with a symlink before this call, and on Linux even after it.
    pub fn reopening_path(&self) -> PathBuf {
        crate::platform::path_of(&self.descriptor)
    }
}
