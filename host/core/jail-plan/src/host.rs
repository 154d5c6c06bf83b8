//! The user's home folder and PATH, and the programs that the harness runs outside the jail.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Spec;
use crate::files::is_program;

/// Folders in the home, each with the environment variable that moves it. The first match counts.
const RELOCATIONS: [(&str, &str); 9] = [
    (".cache/huggingface", "HF_HOME"),
    (".cache", "XDG_CACHE_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".local/share/pnpm", "PNPM_HOME"),
    (".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"),
    (".local/share", "XDG_DATA_HOME"),
    (".cargo", "CARGO_HOME"),
    (".gradle", "GRADLE_USER_HOME"),
    ("go", "GOPATH"),
];

#[derive(Debug)]
pub struct Host {
    /// The user's home folder, as a canonical path.
    pub home: Option<PathBuf>,
    /// The folders on PATH that no command can have put a program in.
    pub path: Vec<PathBuf>,
    /// Those of them that are dot folders of a granted home. Not every jail can keep commands from
    /// making such a folder, so nothing in them runs outside the jail.
    only_for_commands: Vec<PathBuf>,
}

impl Host {
    pub fn new(spec: &Spec) -> Self {
        let is_trusted = |folder: &PathBuf| folder.exists() && is_beyond_commands(spec, folder);
        let path = env::var_os("PATH").unwrap_or_default();
        let fallback = ["/usr/bin", "/bin"].map(PathBuf::from);
        let mut trusted = Vec::new();
        for folder in env::split_paths(&path).filter(is_trusted).chain(fallback) {
            if !trusted.contains(&folder) {
                trusted.push(folder);
            }
        }
        let is_dotfile =
            |it: &&PathBuf| it.ancestors().any(|above| is_granted_dotfile(spec, above));
        Self {
            home: env::home_dir().and_then(|home| home.canonicalize().ok()),
            only_for_commands: trusted.iter().filter(is_dotfile).cloned().collect(),
            path: trusted,
        }
    }

    /// Finds a program that is safe to run outside the jail.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        self.safe_folders().map(|folder| folder.join(program)).find(|path| is_program(path))
    }

    /// Prepares one of the user's programs, such as their editor, to run outside the jail. It gets a PATH
    /// with no folder that a command can write.
    pub fn command(&self, program: &str) -> Option<Command> {
        let mut command = Command::new(self.find(program)?);
        command.env("PATH", env::join_paths(self.safe_folders()).ok()?).current_dir("/");
        Some(command)
    }

    fn safe_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.path.iter().filter(|folder| !self.only_for_commands.contains(folder))
    }

    /// Whether commands have this program.
    pub(crate) fn has(&self, program: &str) -> bool {
        self.path.iter().any(|folder| is_program(&folder.join(program)))
    }

    /// Returns the folder that the environment variable names, or else `default` in the home
    /// folder. Returns `None` if that folder does not exist.
    pub fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        named.or_else(|| Some(self.home.as_ref()?.join(default))).filter(|path| path.is_dir())
    }

    /// Returns where the user has what is usually at `path` in the home folder. It need not exist.
    pub(crate) fn in_home(&self, path: &str) -> Option<PathBuf> {
        let moved = RELOCATIONS.into_iter().find_map(|(usual, variable)| {
            let inside = Path::new(path).strip_prefix(usual).ok()?;
            // GOPATH is a list, and its first folder has the cache.
            let folder = env::split_paths(&env::var_os(variable)?).next()?;
            folder.is_absolute().then(|| folder.join(inside).components().collect())
        });
        moved.or_else(|| Some(self.home.as_ref()?.join(path)))
    }

    /// Replaces a leading `~` in a setting with the home folder.
    pub(crate) fn expand_home(&self, path: &str) -> PathBuf {
        let inside = path.strip_prefix("~/").or_else(|| path.strip_prefix("${user.home}/"));
        inside
            .zip(self.home.as_ref())
            .map_or_else(|| path.into(), |(inside, home)| home.join(inside))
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

/// Whether `path` is absolute, and no command can have chosen where it leads or what is there.
pub(crate) fn is_beyond_commands(spec: &Spec, path: &Path) -> bool {
    // Commands cannot replace a dot file, though they can write the home folder above it.
    let dotfile = path.ancestors().position(|above| is_granted_dotfile(spec, above));
    let steps = path.ancestors().take(dotfile.map_or(usize::MAX, |index| index + 1));
    let mut existing = steps.filter_map(|above| above.canonicalize().ok());
    path.is_absolute() && existing.all(|real| !spec.is_untrusted(&real))
}

fn is_granted_dotfile(spec: &Spec, path: &Path) -> bool {
    let mut folders = spec.granted().map(|(it, _)| it).chain(spec.excluded.iter().map(|it| &**it));
    folders.any(|it| spec.dotfiles.home_within(it).is_some()) && spec.dotfiles.is_one(path)
}
