//! The user's own surroundings, and the programs that the harness runs outside the jail.

use std::env;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{Mode, OFlags};

use crate::Spec;

#[derive(Debug)]
pub(crate) struct Host {
    /// A real path.
    pub(crate) home: Option<PathBuf>,
    /// The folders on PATH that no command can have put a program in.
    pub(crate) path: Vec<PathBuf>,
}

impl Host {
    pub(crate) fn new(spec: &Spec) -> Self {
        let is_trusted = |folder: &PathBuf| {
            let mut way = folder.ancestors().map(Path::canonicalize);
            folder.is_absolute() && way.all(|real| real.is_ok_and(|real| !spec.is_planted(&real)))
        };
        let path = env::var_os("PATH").unwrap_or_default();
        let fallback = ["/usr/bin", "/bin"].map(PathBuf::from);
        let mut trusted = Vec::new();
        for folder in env::split_paths(&path).filter(is_trusted).chain(fallback) {
            if !trusted.contains(&folder) {
                trusted.push(folder);
            }
        }
        Self { home: env::home_dir().and_then(|home| home.canonicalize().ok()), path: trusted }
    }

    pub(crate) fn find(&self, program: &str) -> Option<PathBuf> {
        self.path.iter().map(|folder| folder.join(program)).find(|path| is_program(path))
    }

    /// The folder that `variable` names, or else `default` in the home. Only if it exists.
    pub(crate) fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        named.or_else(|| Some(self.home.as_ref()?.join(default))).filter(|path| path.is_dir())
    }

    /// What git prints in `folder`, if it is installed and succeeds. The repository may be hostile,
    /// so all by which a query could run a program is off.
    pub(crate) fn git(&self, folder: &Path, arguments: &[&std::ffi::OsStr]) -> Option<Vec<u8>> {
        let mut git = Command::new(self.find("git")?);
        git.args(["--no-pager", "-c", "core.fsmonitor=", "-c", "safe.directory=*"]).args(arguments);
        git.env_clear().env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
        let settings = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"];
        git.envs(settings.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
        git.env("PATH", env::join_paths(&self.path).ok()?);
        let output = git.current_dir(folder).stderr(Stdio::null()).output().ok()?;
        output.status.success().then_some(output.stdout)
    }
}

pub(super) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// Up to the first MiB of a regular file. A FIFO in its place does not hang this.
pub(super) fn read_text(path: &Path) -> Option<String> {
    let flags = OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = path.is_file().then(|| rustix::fs::open(path, flags, Mode::empty()))?.ok()?;
    let mut start = Vec::new();
    std::fs::File::from(file).take(1 << 20).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(&start).into_owned())
}

/// The paths in a folder; none if it cannot be listed.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// By name alone, following no link.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
        plain
    })
}
