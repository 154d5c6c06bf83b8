//! Adds a hint when the jail is the likely cause of a command's failure. The command's output is
//! matched only to explain the failure, and never to allow or deny anything.

mod limits;
mod needs;
mod noise;

use harness_jail_plan::files::without_dots;
use harness_jail_plan::{NetworkAccess, Plan, enclosing_repository};

pub(crate) use self::noise::errors_in;
use crate::{Command, Kind, ProxyUse, Spec};

/// Messages that suggest a missing network. In this list and those below, a lowercase phrase
/// matches in any case, and an error's name matches only as a whole word.
const NO_NETWORK: [&str; 20] = [
    "network is unreachable",
    "could not resolve host",
    "couldn't resolve host",
    "failure in name resolution",
    "temporary failure resolving",
    "name or service not known",
    "bad address '",
    "offline mode",
    "could not be found in registry index",
    "(from versions: none)",
    "--offline was specified",
    "network connectivity is disabled",
    "couldn't connect to server",
    "failed to connect",
    "connection refused",
    "ENETUNREACH",
    "EAI_AGAIN",
    "ENOTFOUND",
    "ENOTCACHED",
    "UnknownHostException",
];
/// The errors that mounts and seccomp cause.
const BLOCKED: [&str; 6] = [
    "read-only file system",
    "operation not permitted",
    "device or resource busy",
    "EROFS",
    "EPERM",
    "EBUSY",
];
/// The errors that Landlock causes. Ordinary file permissions cause them too.
const DENIED: [&str; 2] = ["permission denied", "EACCES"];
const MISSING: [&str; 2] = ["no such file or directory", "ENOENT"];
const PROTECTED: [&str; 4] = ["hooks", "config", "commondir", "'.git'"];
const SHARED_MEMORY: [&str; 2] = ["SemLock", "/dev/shm"];
/// Messages that suggest that a package registry wants a credential.
const UNAUTHORIZED: [&str; 10] = [
    "got 401",
    "403 forbidden",
    "E401",
    "E403",
    "ENEEDAUTH",
    "ERR_PNPM_FETCH_401",
    "unauthorized",
    "no token found",
    "authentication credentials",
    "no matching distribution",
];
/// A shell's exit code for a file that is not executable.
const NOT_EXECUTABLE: i32 = 126;

/// A command that may have failed, whatever its exit code, and the jail that it ran in.
pub(crate) struct Failure<'a> {
    pub(crate) spec: &'a Spec,
    pub(crate) plan: &'a Plan,
    pub(crate) command: &'a Command,
    pub(crate) exit_code: Option<i32>,
    /// Whether it had a cgroup, which tells for certain when a limit was reached.
    pub(crate) has_cgroup: bool,
    /// What may be errors in the tail of the command's output.
    pub(crate) printed: &'a str,
}

impl Failure<'_> {
    pub(crate) fn hints(&self) -> Vec<String> {
        // The plan does not describe the mounts of an attached container.
        if self.spec.container.attached.is_some() {
            return Vec::new();
        } else if self.plan.kind == Kind::Off || self.plan.fixed_workdir.is_some() {
            return self.limit_causes().collect();
        }
        let files = self.paths_cause().or_else(|| self.repository_cause());
        let files = files.or_else(|| self.file_cause().map(str::to_owned));
        let causes = self.network_cause().into_iter().chain(files);
        let credentials =
            self.lines_with(&UNAUTHORIZED).next().and(self.plan.withheld_credentials.clone());
        causes
            .chain(self.mask_cause())
            .chain(credentials)
            .map(|cause| format!("The jail may be the cause: {cause}"))
            .chain(self.limit_causes())
            .collect()
    }

    fn network_cause(&self) -> Option<String> {
        self.lines_with(&NO_NETWORK).next().filter(|_| self.plan.network == NetworkAccess::None)?;
        Some(match self.plan.kind.has_proxy() && self.command.proxy != ProxyUse::None {
            true => "it has no network but a proxy, for the hosts that the user allows with --net HOST, or --net registries for package indexes. For a program that ignores the proxy variables, a call can set `network`, or the user can pass --allow-net.",
            false => "this command had no network. A call that sets `network` asks the user for it, and --allow-net gives it to every command.",
        }.to_owned())
    }

    fn paths_cause(&self) -> Option<String> {
        let explanation = &self.command.paths.as_ref()?.explanation;
        let errors = [&BLOCKED[..], &DENIED, &MISSING, &["not a git repository"]].concat();
        self.lines_with(&errors).next()?;
        Some(format!("it has only a part of the project. {explanation}"))
    }

    fn repository_cause(&self) -> Option<String> {
        if self.read_only_repository().is_some() {
            return Some("outside the project, the repository is read-only.".to_owned());
        }
        self.lines_with(&["not a git repository"])
            .next()
            .filter(|_| self.spec.repository.is_none())?;
        let root = enclosing_repository(&self.spec.project)?.display();
        Some(format!(
            "the repository starts above the project. The user can grant it with --dir {root}."
        ))
    }

    /// Whether a line names a path in /tmp that does not lead to a granted folder.
    fn names_hosts_tmp(&self, line: &str) -> bool {
        let mut names = needs::words_of(line).filter_map(|word| word.strip_prefix("/tmp/"));
        names.any(|name| {
            let top = std::path::Path::new("/tmp").join(name.split('/').next().unwrap_or(name));
            !self.plan.view.rules().any(|(path, _)| path.starts_with(&top))
        })
    }

    fn names_dotfile(&self, line: &str) -> bool {
        let Self { spec, command, .. } = self;
        let is_left_out = |path: std::path::PathBuf| spec.leaves_out(&path);
        spec.granted_home().is_some()
            && needs::words_of(line).any(|it| is_left_out(without_dots(&command.workdir.join(it))))
    }

    fn file_cause(&self) -> Option<&'static str> {
        let Self { spec, plan, .. } = self;
        let mut refusals: Vec<_> = self.lines_with(&BLOCKED).collect();
        if !plan.kind.has_mounts() && self.exit_code != Some(NOT_EXECUTABLE) {
            refusals.extend(self.lines_with(&DENIED));
        }
        let mut errors =
            [&BLOCKED[..], &DENIED, &MISSING].into_iter().flat_map(|words| self.lines_with(words));
        let is_protected = |line: &&str| {
            line.contains(".git") && PROTECTED.iter().any(|name| line.contains(name))
                || harness_jail_plan::PROTECTED_FILES.iter().any(|name| line.contains(name))
        };

        Some(if errors.clone().any(|line| self.names_dotfile(line)) {
            "the dot files and dot folders in the user's home folder are hidden in it, and no new one can be made. Work in a subfolder, or the user can grant a dot folder with --dir."
        } else if plan.kind.guards_files() && !spec.read_only && refusals.iter().any(is_protected) {
            "git's hooks and settings, harness.toml and harness.lock are read-only in it. Leave those to the user."
        } else if plan.kind == Kind::Landlock
            && !refusals.is_empty()
            && self.lines_with(&SHARED_MEMORY).next().is_some()
        {
            "under Landlock, /dev/shm has only named semaphores and shared memory. `harness doctor` tells the user how to get the full jail."
        } else if plan.kind == Kind::Landlock
            && errors.clone().any(|line| self.names_hosts_tmp(line))
        {
            "under Landlock, /tmp works only for reading and writing files, in a command that names it. Use $TMPDIR, which works for everything."
        } else if errors.any(|line| self.names_outside(line)) {
            "outside the granted folders, it can read only system folders and toolchains, and write only $TMPDIR and a $HOME of its own. The user can grant a folder with --dir PATH[:ro]."
        } else if !refusals.is_empty() && spec.read_only {
            "the project is read-only (--read-only, or plan mode), so it can write only $TMPDIR and a $HOME of its own."
        } else if !refusals.is_empty() {
            "it can write only the granted folders and $TMPDIR, and cannot change hidden files, use the user's sockets or gain rights. The user can grant a folder with --dir, or pick another --sandbox."
        } else {
            return None;
        })
    }

    fn lines_with<'a>(&'a self, phrases: &'a [&str]) -> impl Iterator<Item = &'a str> + Clone {
        self.printed.lines().filter(|line| {
            let lower = line.to_lowercase();
            let words = || line.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            phrases.iter().any(|phrase| {
                lower.contains(phrase)
                    || line.contains(phrase) && words().any(|word| word == *phrase)
            })
        })
    }

    /// Whether a line names a path that commands cannot see. The result does not reveal whether
    /// that path exists.
    fn names_outside(&self, line: &str) -> bool {
        let (plan, Command { argv, workdir, .. }) = (self.plan, self.command);
        let keeps_workdir = !argv.iter().any(|word| word.contains("cd ") || word.contains("-C "));
        let words =
            line.split(|letter: char| letter.is_whitespace() || "'\"`‘’:,()".contains(letter));
        let paths =
            words.filter(|word| word.starts_with('/') || keeps_workdir && word.starts_with("../"));
        paths.map(|word| without_dots(&workdir.join(word))).any(|path| {
            let is_in = |folders: &[&str]| folders.iter().any(|folder| path.starts_with(folder));
            let is_own = is_in(&["/proc", "/dev"])
                || plan.kind == Kind::Container && !is_in(&["/home", "/root", "/Users", "/tmp"]);
            path.starts_with(&plan.folders.home) || !is_own && !plan.view.shows(&path)
        })
    }
}
