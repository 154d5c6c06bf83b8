//! The user's home folder and PATH, and the programs that the harness runs outside the jail.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Spec;
use crate::files::is_program;

#[derive(Debug)]
pub struct Host {
    /// The user's home folder, as a canonical path.
    pub home: Option<PathBuf>,
    /// The folders on PATH that no command can have put a program in.
    pub path: Vec<PathBuf>,
}

impl Host {
    pub fn new(spec: &Spec) -> Self {
        let is_trusted = |folder: &PathBuf| {
            let mut ancestors = folder.ancestors().map(Path::canonicalize);
            folder.is_absolute()
                && ancestors.all(|real| real.is_ok_and(|real| !spec.is_untrusted(&real)))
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

    pub fn find(&self, program: &str) -> Option<PathBuf> {
        self.path.iter().map(|folder| folder.join(program)).find(|path| is_program(path))
    }

    /// Returns the folder that the environment variable names, or else `default` in the home
    /// folder. Returns `None` if that folder does not exist.
    pub fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        named.or_else(|| Some(self.home.as_ref()?.join(default))).filter(|path| path.is_dir())
    }

    /// Runs git in `folder` and returns its stdout, or `None` if git is missing or fails. The
    /// repository may be hostile, so every feature by which a query could run a program is off.
    pub fn git(&self, folder: &Path, arguments: &[&std::ffi::OsStr]) -> Option<Vec<u8>> {
        let output = self.git_command(folder)?.args(arguments).output().ok()?;
        output.status.success().then_some(output.stdout)
    }

    /// Prepares git as [`Self::git`] runs it, for a caller that adds the arguments and runs it.
    pub fn git_command(&self, folder: &Path) -> Option<Command> {
        let mut git = Command::new(self.find("git")?);
        git.args(["--no-pager", "-c", "core.fsmonitor=", "-c", "safe.directory=*"]);
        git.env_clear().env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
        let settings = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"];
        git.envs(settings.into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
        git.env("PATH", env::join_paths(&self.path).ok()?);
        git.current_dir(folder).stdin(Stdio::null()).stderr(Stdio::null());
        Some(git)
    }
}
