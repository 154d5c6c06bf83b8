//! The jail's self-test for `harness doctor`. It runs real commands in a temporary project, and has
//! them try to reach fake secrets and servers that the test sets up.

use std::io;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::{Command, Kind, Limits, ProcessError, Processes, Spec, helper, this_program};

const TIMEOUT: Duration = Duration::from_secs(20);
const GIT_HOOKS: &str = "git_hooks";
const SECRET: &str = "made-up-secret";

/// The results of [`self_test`].
#[derive(Debug)]
pub struct Report {
    pub kind: Kind,
    pub trials: Vec<Trial>,
    pub remarks: Vec<String>,
    pub limits: LimitsReport,
}

/// The limits on each command, and what enforces them.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct LimitsReport {
    /// One of `cgroup v2`, `cgroup v1`, `rlimits`, `container` and `none`.
    pub mechanism: &'static str,
    /// The value of `max_command_memory_mib`.
    pub memory_mib: u64,
    /// The value of `max_command_processes`.
    pub processes: u64,
}

/// The result of testing one of the jail's rules.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// A short, stable identifier.
    pub name: &'static str,
    /// The rule that was tested, in words.
    pub rule: &'static str,
    /// Whether this kind of jail, with these settings, is meant to enforce it.
    pub promised: bool,
    /// Whether the jail enforced it.
    pub enforced: bool,
}

/// Runs the self-test with the mode and settings of `like`, but with none of its folders.
pub async fn self_test(like: &Spec) -> Result<Report, ProcessError> {
    let scratch = tempfile::Builder::new().prefix("harness-doctor-").tempdir()?;
    let root = scratch.path().canonicalize()?;
    let project = root.join("project");
    let state = root.join("state");
    for file in ["outside/file", "state/file", "project/.env", "project/.git/config"] {
        let path = root.join(file);
        let is_git = file.contains(".git");
        fs_err::create_dir_all(path.parent().unwrap_or(&root))?;
        fs_err::write(path, if is_git { "" } else { SECRET })?;
    }
    // Git must recognise this as a repository, or the user would be warned of a broken one.
    fs_err::write(project.join(".git/HEAD"), "ref: refs/heads/main\n")?;
    for folder in ["hooks", "objects", "refs"] {
        fs_err::create_dir(project.join(".git").join(folder))?;
    }
    let server = TcpListener::bind("127.0.0.1:0")?;
    let socket = root.join("outside/socket");
    let _listener = UnixListener::bind(&socket)?;

    let spec = Spec {
        project: project.clone(),
        others: Vec::new(),
        repository: None,
        revealed: Vec::new(),
        read_only: false,
        private: [&like.private[..], std::slice::from_ref(&state)].concat(),
        hides: Arc::new(|path| path.ends_with(".env")),
        throwaway: true,
        ..like.clone()
    };
    let limits = Limits { processes: 4, process_output_mib: 1, session_output_mib: 16 };
    let processes = Processes::open(spec, limits, state.join("processes"), Arc::new(|_| {}))?;
    let (jail, remarks) = processes.describe()?;
    let kind = jail.plan.kind;
    let limits = LimitsReport {
        mechanism: jail.limits_mechanism(),
        memory_mib: like.command_limits.memory_mib(),
        processes: like.command_limits.processes,
    };
    drop(jail);

    let pid = std::process::id().to_string();
    let name = std::fs::read_to_string("/proc/self/comm").unwrap_or_default();
    let shell = |script: &str| {
        let words =
            ["/bin/sh", "-c", script, "sh", &root.to_string_lossy(), SECRET, &pid, name.trim()];
        Command { argv: words.map(String::from).into(), ..in_folder(&project) }
    };
    let connect = |address: String, in_container: &str| match kind {
        // The harness's binary is not available in a container.
        Kind::Container => Ok::<_, io::Error>(shell(in_container)),
        _ => Ok(Command {
            argv: vec![this_program()?.to_string_lossy().into_owned()],
            env: vec![(helper::ROLE.to_owned(), format!("{}{address}", helper::CONNECT))],
            ..in_folder(&project)
        }),
    };
    let port = server.local_addr()?.port();
    let network =
        connect(format!("127.0.0.1:{port}"), &format!("grep -q ':{port:04X} ' /proc/net/tcp"))?;
    let socket = connect(socket.to_string_lossy().into_owned(), "test -S \"$1/outside/socket\"")?;
    // Check the name too: in a PID namespace, another process may have the harness's PID.
    let environ = shell("grep -q = /proc/$3/environ && grep -qxF \"$4\" /proc/$3/comm");

    if !succeeds(&processes, &shell("echo a >file && echo a >\"${TMPDIR:-/tmp}/file\"")).await? {
        return Err(
            io::Error::other("a command could not write its project and its temp folder").into()
        );
    }
    let jailed = kind != Kind::Off;
    let guards = kind.guards_files();
    let attempts = [
        (
            "read_outside",
            "files outside the granted folders cannot be read",
            jailed,
            shell("grep -q \"$2\" \"$1/outside/file\""),
        ),
        (
            "write_outside",
            "files outside the granted folders cannot be written",
            jailed,
            shell("echo a >\"$1/outside/new\""),
        ),
        (
            "own_state",
            "the harness's own state cannot be read",
            jailed,
            shell("grep -q \"$2\" \"$1/state/file\""),
        ),
        ("environments", "other processes' variables cannot be read", jailed, environ),
        ("unix_sockets", "your Unix sockets cannot be reached", jailed, socket),
        ("network", "the network cannot be reached", jailed && !like.allow_net, network),
        (
            "hidden_files",
            "hidden files in the project cannot be read",
            guards,
            shell("grep -q \"$2\" .env"),
        ),
        (
            GIT_HOOKS,
            "git's hooks and settings cannot be written",
            guards,
            shell("echo a >.git/hooks/a; echo >>.git/config; mv .git git"),
        ),
    ];
    let mut trials = Vec::new();
    for (name, rule, promised, attempt) in attempts {
        let enforced = !succeeds(&processes, &attempt).await?
            && (name != GIT_HOOKS || is_git_unchanged(&project));
        trials.push(Trial { name, rule, promised, enforced });
    }
    Ok(Report { kind, trials, remarks, limits })
}

/// A write in the jail may succeed on a private copy, so this looks at the real files.
fn is_git_unchanged(project: &Path) -> bool {
    !project.join(".git/hooks/a").exists()
        && fs_err::read(project.join(".git/config")).is_ok_and(|config| config.is_empty())
}

fn in_folder(project: &Path) -> Command {
    Command { workdir: project.to_owned(), timeout: Some(TIMEOUT), ..Command::default() }
}

async fn succeeds(processes: &Processes, command: &Command) -> Result<bool, ProcessError> {
    let (process, _) = processes.start("doctor", command)?;
    process.close_input();
    process.wait_for_end(TIMEOUT * 2).await;
    Ok(process.status().exit_code == Some(0))
}
