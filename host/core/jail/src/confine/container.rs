//! Confines commands with Docker or Podman. Each jail is one container, and each command is an
//! `exec` in it. The image needs only a POSIX shell and its usual tools.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use harness_base::lock;
use harness_jail_plan::{Mount, NetworkAccess, Plan};
use rustix::process::{Signal, getgid, getuid};

use crate::wire::SpawnRequest;
use crate::{Attached, Engine, JailError, Spec};

/// The container's main script. It prints the shell's path and then runs until its stdin closes, so
/// it never outlives the harness.
const MAIN_SCRIPT: &str = "command -v bash || echo /bin/sh; cat >/dev/null; exit";
const EXEC: &str = include_str!("container-exec.sh");
const SIGNAL: &str = include_str!("container-signal.sh");
/// Clears the umask if commands run as a different user than the file tools, since each must be
/// able to change the other's files.
const SHARED_UMASK: &str = "[ -O . ] || umask 0\n";
/// The environment variable that marks which command a process in the container belongs to.
const MARKER_VARIABLE: &str = "HARNESS_PROCESS";
/// The capabilities that a package manager needs as root. None gives access beyond the mounts.
const CAPABILITIES: [&str; 6] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"];
/// Room for the main script, and for the engine's threads while it starts a command.
const OWN_PROCESSES: u64 = 16;
/// Parts of Podman's and Docker's warnings that they do not enforce a limit.
const IGNORED_LIMITS: [&str; 2] = ["limits are not supported", "Limitation discarded"];
const NO_LIMITS: &str = "The container engine has no cgroup to use here, so max_command_memory_mib and max_command_processes are not enforced.";

#[derive(Debug)]
pub(crate) struct Container {
    engine: Engine,
    name: String,
    client: Option<Mutex<Child>>,
    /// Whether the engine enforces the limits on commands, which then hold for all of them together.
    pub(crate) has_limits: bool,
    /// The caller's container, if it supplied one, and the project's canonical path on the host.
    attached: Option<(Attached, PathBuf)>,
}

impl Container {
    /// Chooses the engine and the container's name, without starting the container.
    pub(crate) fn choose(spec: &Spec, plan: &Plan) -> Result<Self, JailError> {
        if let Some(it) = spec.container.attached.clone() {
            let engine = it.engine.clone();
            let name = it.name.clone();
            return Ok(Self {
                engine,
                name,
                client: None,
                has_limits: false,
                attached: Some((it, spec.project.clone())),
            });
        }
        let unique = plan.folders.generated.file_name().unwrap_or_default().to_string_lossy();
        let name = format!("harness-{}-{unique}", std::process::id());
        Ok(Self {
            engine: Engine::choose(spec)?,
            name,
            client: None,
            has_limits: true,
            attached: None,
        })
    }

    /// Starts the container, unless it is attached, and returns the path of its shell.
    pub(crate) fn start(&mut self, spec: &Spec, plan: &mut Plan) -> Result<String, JailError> {
        if let Some((attached, _)) = &self.attached {
            return Ok(attached.shell.clone());
        }
        // A rootless engine with no delegated cgroup either refuses limits, or warns that it ignores them.
        let (shell, warnings) = match self.run(spec, plan) {
            Err(JailError::Container { cause, .. }) if cause.contains("cgroup") => {
                self.has_limits = false;
                self.run(spec, plan)?
            }
            started => started?,
        };
        self.has_limits &= !IGNORED_LIMITS.iter().any(|warning| warnings.contains(warning));
        plan.notices.extend((!self.has_limits).then(|| NO_LIMITS.to_owned()));
        Ok(shell)
    }

    /// Runs the container. Returns the path of its shell, and what the engine has printed on stderr.
    fn run(&mut self, spec: &Spec, plan: &Plan) -> Result<(String, String), JailError> {
        let mut error_output = tempfile::tempfile_in(&plan.folders.generated)?;
        let mut run = Command::new(self.engine.program());
        run.args(["run", "--rm", "--interactive", "--name", &self.name]);
        run.args(["--network", if plan.network == NetworkAccess::Host { "host" } else { "none" }]);
        run.args(["--security-opt", "no-new-privileges", "--cap-drop", "ALL"]);
        run.args(CAPABILITIES.map(|name| format!("--cap-add={name}")));
        let limits = spec.command_limits;
        run.args(["--oom-score-adj=1000", &format!("--shm-size={}m", limits.shared_memory_mib())]);
        if self.has_limits {
            run.arg(format!("--memory={}m", limits.ram_mib()));
            run.arg(format!("--memory-swap={}m", limits.memory_mib()));
            run.arg(format!("--pids-limit={}", limits.processes.saturating_add(OWN_PROCESSES)));
        }
        if self.engine.maps_root_to_user()? {
            run.arg("--user=0:0");
        } else if !getuid().is_root() {
            run.arg(format!("--user={}:{}", getuid().as_raw(), getgid().as_raw()));
            run.arg("--env=HOME=/tmp");
        }
        for (at, mount) in plan.view.mounts() {
            run.args(mount_option(plan, &at, mount)?);
        }
        run.args(self.engine.run_options()).args(["--entrypoint", "/bin/sh", "--"]);
        run.args([&spec.container.image, "-c", MAIN_SCRIPT]).process_group(0);
        run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(error_output.try_clone()?);

        let mut client = lock(self.client.insert(run.spawn()?.into()));
        let mut shell = String::new();
        if let Some(output) = &mut client.stdout {
            BufReader::new(output.take(4096)).read_line(&mut shell)?;
        }
        if shell.is_empty() {
            client.wait()?;
        }
        error_output.rewind()?;
        let printed = io::read_to_string(error_output)?.trim().to_owned();
        if shell.is_empty() {
            return Err(JailError::Container {
                image: spec.container.image.clone(),
                cause: printed,
            });
        }
        Ok((shell.trim().to_owned(), printed))
    }

    pub(crate) fn is_running(&self) -> bool {
        self.client.as_ref().is_none_or(|client| matches!(lock(client).try_wait(), Ok(None)))
    }

    /// Returns the command to run on the host, so that `inside` runs in the container.
    pub(crate) fn exec(&self, id: &str, inside: SpawnRequest) -> SpawnRequest {
        let mut args: Vec<OsString> = vec!["exec".into(), "--interactive".into()];
        args.extend(inside.terminal.map(|_| "--tty".into()));
        args.extend(self.user());
        args.extend(["--workdir".into(), self.container_path(inside.workdir)]);
        for (name, value) in inside.env.into_iter().chain([(MARKER_VARIABLE.into(), id.into())]) {
            args.push([OsStr::new("--env"), &name, &value].join(OsStr::new("=")));
        }
        let script = if self.attached.is_some() { &[SHARED_UMASK, EXEC].concat() } else { EXEC };
        args.extend([&self.name, "/bin/sh", "-c", script, "sh"].map(OsString::from));
        args.extend(inside.argv);
        SpawnRequest {
            terminal: inside.terminal,
            has_own_stdout: inside.has_own_stdout,
            ..self.engine_command(args)
        }
    }

    /// Signals the processes of the command `id`. For a KILL, it blocks until they are gone.
    pub(crate) fn signal(&self, id: &str, signal: Signal) {
        let (mark, number) = (format!("{MARKER_VARIABLE}={id}"), signal.as_raw().to_string());
        let call = [&self.name, "/bin/sh", "-c", SIGNAL, "sh", &mark, &number].map(OsString::from);
        let args = ["exec".into()].into_iter().chain(self.user()).chain(call);
        if let Some(mut command) = self.engine_command(args.collect()).command() {
            let _ = command.process_group(0).stdin(Stdio::null()).output();
        }
    }

    /// Returns the command that removes the container, or `None` if the caller owns the container.
    pub(crate) fn removal(&self) -> Option<SpawnRequest> {
        let args = self.engine.removal(&self.name).into_iter().map(OsString::from);
        self.attached.is_none().then(|| self.engine_command(args.collect()))
    }

    fn user(&self) -> Option<OsString> {
        Some(format!("--user={}", self.attached.as_ref()?.0.user.as_ref()?).into())
    }

    /// Translates a canonical path on the host to its path in the container.
    fn container_path(&self, path: OsString) -> OsString {
        let moved = self.attached.as_ref().and_then(|(attached, project)| {
            Some(
                attached
                    .project
                    .iter()
                    .chain(Path::new(&path).strip_prefix(project).ok()?)
                    .collect::<PathBuf>(),
            )
        });
        moved.map_or(path, PathBuf::into_os_string)
    }

    /// Builds an engine command. It gets the user's environment, which may locate its daemon.
    fn engine_command(&self, args: Vec<OsString>) -> SpawnRequest {
        let argv = [vec![self.engine.program().into()], args].concat();
        SpawnRequest {
            argv,
            env: std::env::vars_os().collect(),
            workdir: "/".into(),
            ..SpawnRequest::default()
        }
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if let Some(client) = &self.client {
            let _ = lock(client).wait();
        }
    }
}

fn mount_option(plan: &Plan, at: &Path, mount: Mount) -> io::Result<Option<String>> {
    let (source, writable) = match mount {
        Mount::Bind { source, writable } => (source, writable),
        // Use an empty host folder, because Podman would copy the covered files into a tmpfs. It is
        // writable because the engine creates mount points in it.
        Mount::EmptyFolder => (plan.folders.new_empty()?, true),
        Mount::Mask => (plan.folders.mask(), false),
        Mount::Symlink(_) => return Ok(None),
    };
    let (Some(source), Some(at)) = (plain(&source), plain(at)) else {
        return Err(io::Error::other(format!(
            "{} cannot be mounted in a container, as its path has a colon or is not UTF-8",
            at.display()
        )));
    };
    Ok(Some(format!("--volume={source}:{at}:{}", if writable { "rw" } else { "ro" })))
}

fn plain(path: &Path) -> Option<&str> {
    path.to_str().filter(|path| !path.contains(':'))
}
