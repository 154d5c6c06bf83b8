//! One Docker or Podman container for a jail, and an `exec` in it for each command. The image needs
//! only a POSIX shell and its usual tools.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::{Resource, Signal, getgid, getrlimit, getuid};

use crate::plan::{Host, Mount, Plan};
use crate::wire::{Exit, Order};
use crate::{JailError, Spec, lock};

/// It names the shell, then lasts as long as its input does, and so no longer than the harness.
const FIRST_PROCESS: &str = "command -v bash || echo /bin/sh; cat >/dev/null; exit";
const EXEC: &str = include_str!("container-exec.sh");
const SIGNAL: &str = include_str!("container-signal.sh");
/// By this variable, a command's processes are told from the others'.
const MARK: &str = "HARNESS_PROCESS";
/// What a package manager needs as root. None reaches past the mounts.
const CAPABILITIES: [&str; 6] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"];

/// Open files, and processes. Podman lowers its own limit to the kernel's, which is at least this.
const MAX_RESOURCES: u64 = 32_768;

#[derive(Debug)]
pub(crate) struct Container {
    engine: PathBuf,
    is_podman: bool,
    name: String,
    client: Option<Mutex<Child>>,
}

impl Container {
    /// Picks an engine that answers. Nothing is started yet.
    pub(crate) fn choose(spec: &Spec, plan: &Plan) -> Result<Self, JailError> {
        let host = Host::new(spec);
        let names =
            spec.container.engine.as_deref().map_or(vec!["docker", "podman"], |it| vec![it]);
        let mut causes = Vec::new();
        for name in names {
            let Some(engine) = host.find(name) else {
                causes.push(format!("{name} is not on PATH"));
                continue;
            };
            let version = Command::new(&engine).arg("version").stdin(Stdio::null()).output()?;
            if version.status.success() {
                let is_podman = String::from_utf8_lossy(&version.stdout).contains("Podman");
                let unique = plan.places.given.file_name().unwrap_or_default().to_string_lossy();
                let name = format!("harness-{}-{unique}", std::process::id());
                return Ok(Self { engine, is_podman, name, client: None });
            }
            causes.push(format!("{name}: {}", String::from_utf8_lossy(&version.stderr).trim()));
        }
        Err(JailError::NoEngine(causes.join("; ")))
    }

    /// Returns the path of the image's shell.
    pub(crate) fn start(&mut self, spec: &Spec, plan: &Plan) -> Result<String, JailError> {
        let mut said = tempfile::tempfile_in(&plan.places.given)?;
        let mut run = Command::new(&self.engine);
        run.args(["run", "--rm", "--interactive", "--name", &self.name]);
        run.args(["--network", if plan.exit == Exit::Host { "host" } else { "none" }]);
        run.args(["--security-opt", "no-new-privileges", "--cap-drop", "ALL"]);
        run.args(CAPABILITIES.map(|name| format!("--cap-add={name}")));
        if self.is_podman {
            // As root it would ask for more than this process may have.
            for (name, resource) in [("nofile", Resource::Nofile), ("nproc", Resource::Nproc)] {
                let most = getrlimit(resource).maximum.unwrap_or(u64::MAX).min(MAX_RESOURCES);
                run.arg(format!("--ulimit={name}={most}:{most}"));
            }
            // Its root is the user. A proxy's address may hold a password.
            run.args(["--user=0:0", "--http-proxy=false", "--security-opt", "label=disable"]);
        } else if !getuid().is_root() {
            run.arg(format!("--user={}:{}", getuid().as_raw(), getgid().as_raw()));
            run.arg("--env=HOME=/tmp");
        }
        for (at, mount) in plan.view.mounts() {
            run.args(mount_option(plan, &at, mount)?);
        }
        run.args(&spec.container.arguments).args(["--entrypoint", "/bin/sh", "--"]);
        run.args([&spec.container.image, "-c", FIRST_PROCESS]).process_group(0);
        run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(said.try_clone()?);

        let mut client = lock(self.client.insert(run.spawn()?.into()));
        let mut shell = String::new();
        if let Some(output) = &mut client.stdout {
            BufReader::new(output.take(4096)).read_line(&mut shell)?;
        }
        if shell.is_empty() {
            client.wait()?;
            said.rewind()?;
            let (image, cause) = (spec.container.image.clone(), io::read_to_string(said)?);
            return Err(JailError::Container { image, cause: cause.trim().to_owned() });
        }
        Ok(shell.trim().to_owned())
    }

    pub(crate) fn is_running(&self) -> bool {
        self.client.as_ref().is_some_and(|client| matches!(lock(client).try_wait(), Ok(None)))
    }

    /// What to run on the host, so that `inside` runs in the container.
    pub(crate) fn exec(&self, id: &str, inside: Order) -> Order {
        let mut words: Vec<OsString> = vec!["exec".into(), "--interactive".into()];
        words.extend(inside.terminal.map(|_| "--tty".into()));
        words.extend(["--workdir".into(), inside.workdir]);
        for (name, value) in inside.env.into_iter().chain([(MARK.into(), id.into())]) {
            words.push([OsStr::new("--env"), &name, &value].join(OsStr::new("=")));
        }
        words.extend([&self.name, "/bin/sh", "-c", EXEC, "sh"].map(OsString::from));
        words.extend(inside.argv);
        Order {
            terminal: inside.terminal,
            has_own_stdout: inside.has_own_stdout,
            ..self.order(words)
        }
    }

    /// After a KILL, it returns once the processes are gone.
    pub(crate) fn signal(&self, id: &str, signal: Signal) {
        let (mark, number) = (format!("{MARK}={id}"), signal.as_raw().to_string());
        let words = ["exec", &self.name, "/bin/sh", "-c", SIGNAL, "sh", &mark, &number];
        if let Some(mut command) = self.order(words.map(OsString::from).into()).command() {
            let _ = command.process_group(0).stdin(Stdio::null()).output();
        }
    }

    pub(crate) fn removal(&self) -> Order {
        let at_once = self.is_podman.then_some("--time=0");
        let words = ["rm", "--force"].into_iter().chain(at_once).chain([self.name.as_str()]);
        self.order(words.map(OsString::from).collect())
    }

    /// The engine gets the user's variables, which may say where its server is.
    fn order(&self, words: Vec<OsString>) -> Order {
        let argv = [vec![self.engine.clone().into()], words].concat();
        Order { argv, env: std::env::vars_os().collect(), workdir: "/".into(), ..Order::default() }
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
        // Podman would copy what it covers into a tmpfs. The engine makes mount points in this.
        Mount::Blank { .. } => (tempfile::tempdir_in(&plan.places.given)?.keep(), true),
        Mount::Mask => (plan.places.mask(), false),
        Mount::Link(_) => return Ok(None),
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
