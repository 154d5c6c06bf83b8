//! The settings that decide which jail commands run in, and what they may access.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_fs::{Access, CommandPaths, Dotfiles};
use harness_jail_limits::CommandLimits;
use serde::{Deserialize, Serialize};

/// A callback that shows a notice to the user.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// The settings from which a session's jails are built.
#[derive(Clone)]
pub struct Spec {
    pub mode: Mode,
    /// The project folder, as a canonical path.
    pub project: PathBuf,
    /// The other granted folders, as canonical paths.
    pub others: Vec<(PathBuf, Access)>,
    /// The enclosing repository, if it is among `others` only because the project is a subfolder of
    /// it. Its files are read-only, but commands can commit.
    pub repository: Option<PathBuf>,
    /// Folders that are granted to the session but left out of this jail.
    pub excluded: Vec<PathBuf>,
    /// All that this jail gets of the granted folders, if its commands are limited to some paths.
    pub paths: Option<CommandPaths>,
    /// Whether all granted folders are read-only.
    pub read_only: bool,
    /// The canonical paths of the harness's own state, which commands must not access.
    pub private: Vec<PathBuf>,
    /// Tells whether the last component of a canonical path is hidden from commands, like `.env`.
    pub hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    /// What a grant of the home folder leaves out.
    pub dotfiles: Dotfiles,
    /// The hidden files that commands may read.
    pub revealed: Vec<RevealedFile>,
    /// Where jails keep their homes and temp folders. It lies within `private`.
    pub storage: PathBuf,
    /// Whether the project is temporary, so that no caches are kept for it.
    pub throwaway: bool,
    /// A cache key: a project's jails share a home and caches only if their keys are equal. It is
    /// empty for ordinary commands.
    pub caches: String,
    pub allow_net: bool,
    /// Whether it is known that no proxy will let commands download anything.
    pub is_offline: bool,
    /// The names of extra environment variables to pass from the user to commands.
    pub pass_env: Vec<String>,
    pub container: ContainerSpec,
    pub command_limits: CommandLimits,
}

/// A file with secrets that commands may read, and whose values are masked in their output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RevealedFile {
    /// The path that programs look for. Only its last component may be a symlink.
    pub path: PathBuf,
    /// The canonical path.
    pub real: PathBuf,
}

/// Which jail to run commands in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// The strongest jail that works on this machine.
    #[default]
    Auto,
    /// Linux namespaces, with no fallback.
    Namespaces,
    /// Landlock with seccomp.
    Landlock,
    /// A Docker or Podman container.
    Container,
    /// No jail at all.
    Off,
}

/// The kind of jail that a [`Mode`] resolves to on this machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Namespaces,
    Landlock,
    Seatbelt,
    Container,
    Off,
}

/// The settings for [`Mode::Container`].
#[derive(Debug, Clone, Default)]
pub struct ContainerSpec {
    pub image: String,
    /// The engine's program. The default is the first of Docker and Podman that works.
    pub engine: Option<String>,
    /// Extra arguments for the engine's `run` command.
    pub arguments: Vec<String>,
    /// An existing container to use instead of starting one.
    pub attached: Option<Attached>,
}

/// A container that the caller runs. What commands can reach in it is the caller's choice.
#[derive(Debug, Clone)]
pub struct Attached {
    pub engine: crate::Engine,
    pub name: String,
    /// The path at which the project is mounted in the container.
    pub project: PathBuf,
    pub shell: String,
    /// The user that commands run as. The default is the image's user.
    pub user: Option<String>,
    pub has_network: bool,
}

/// The limits on a session's processes and on their stored output.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The most processes that may run at once.
    pub processes: usize,
    pub process_output_mib: u64,
    pub session_output_mib: u64,
}

impl Spec {
    /// Returns the spec of a jail that has only `paths`, if those are given. It gets a home of its own.
    #[must_use]
    pub fn limited_to(&self, paths: Option<&CommandPaths>) -> Self {
        let mut spec = self.clone();
        if let Some(paths) = paths {
            spec.revealed.retain(|file| paths.real.iter().any(|it| file.real.starts_with(&it.0)));
            (spec.caches, spec.paths) = (paths.key.clone(), Some(paths.clone()));
        }
        spec
    }

    /// Whether the harness decides which files commands reach.
    pub fn confines_files(&self) -> bool {
        self.mode != Mode::Off && self.container.attached.is_none()
    }

    /// Returns the granted folders, the project first, each with the access that commands get.
    pub fn granted(&self) -> impl Iterator<Item = (&Path, Access)> {
        let most = if self.read_only { Access::Read } else { Access::Write };
        let others = self.others.iter().map(move |(path, access)| (&**path, most.min(*access)));
        std::iter::once((&*self.project, most)).chain(others)
    }

    /// Returns the access that commands get to the git folder of `root`, if that is a granted folder.
    /// Git's history has every file, so a limit to some paths leaves it out.
    pub fn git_access(&self, root: &Path) -> Option<Access> {
        let follows = if self.repository.as_deref() == Some(root) { &self.project } else { root };
        let granted = self.granted().find(|(folder, _)| *folder == follows);
        granted.map(|(_, access)| access).filter(|_| self.paths.is_none())
    }

    /// Whether a canonical path is one of the granted folders.
    pub fn is_granted(&self, path: &Path) -> bool {
        self.granted().any(|(folder, _)| folder == path)
    }

    /// Whether a canonical path is a granted folder or part of one.
    pub fn covers(&self, path: &Path) -> bool {
        self.granted().any(|(folder, _)| self.includes(folder, path))
    }

    /// Returns the user's home folder, if a granted folder holds it.
    pub fn granted_home(&self) -> Option<&Path> {
        self.granted().find_map(|(folder, _)| self.dotfiles.home_within(folder))
    }

    /// Whether a canonical path lies in a granted folder, but is among the dot files that it leaves out.
    pub fn leaves_out(&self, path: &Path) -> bool {
        self.granted().any(|(folder, _)| path.starts_with(folder)) && !self.covers(path)
    }

    fn includes(&self, folder: &Path, path: &Path) -> bool {
        path.starts_with(folder) && !self.dotfiles.are_left_out(folder, path)
    }

    /// Whether a command may have written the file at a canonical path, either in this session or
    /// in one that was not read-only.
    pub fn is_untrusted(&self, path: &Path) -> bool {
        let mut writable = self.others.iter().filter(|(_, access)| *access == Access::Write);
        self.includes(self.repository.as_ref().unwrap_or(&self.project), path)
            || self.excluded.iter().any(|to| self.includes(to, path))
            || writable.any(|(to, _)| self.includes(to, path))
    }

    /// Formats a path for the user: relative to the project if it is inside it.
    pub fn display_path(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.project).ok();
        inside.filter(|inside| *inside != "").unwrap_or(path).display().to_string()
    }
}

impl Kind {
    /// Returns the kind that `mode` selects, or `None` if that depends on what works on this machine.
    pub fn for_mode(mode: Mode) -> Option<Self> {
        match mode {
            Mode::Off => Some(Self::Off),
            Mode::Container => Some(Self::Container),
            Mode::Landlock => Some(Self::Landlock),
            Mode::Namespaces => Some(Self::Namespaces),
            Mode::Auto => crate::platform::HAS_SEATBELT.then_some(Self::Seatbelt),
        }
    }

    /// Whether this kind of jail can give its commands a proxy, and single ports of the user's.
    pub fn has_proxy(self) -> bool {
        matches!(self, Self::Namespaces | Self::Landlock)
    }

    /// Whether this kind of jail can mount something over a single file.
    pub fn has_mounts(self) -> bool {
        matches!(self, Self::Namespaces | Self::Container)
    }

    /// Whether this kind of jail can protect a single file inside a writable folder.
    pub fn guards_files(self) -> bool {
        self.has_mounts() || self == Self::Seatbelt
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::Container => "container",
            Self::Off => "off",
        })
    }
}

impl fmt::Debug for Spec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Spec").field("mode", &self.mode).finish_non_exhaustive()
    }
}
