//! Starts a task's container and runs scripts in it. The container exits when its stdin closes, so
//! it never outlives the harness.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use harness_base::{Error, Result, shell_word};
use harness_runtime::shell::CommandOutcome;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::client::{Client, HOUSEKEEPING_TIMEOUT, last_lines, read_tail};
use super::config::{Environment, Healthcheck, Seconds, User, Variables};

const READY: &str = "harness-ready ";
/// The script that reports the image's shell, then waits for stdin to close. It is passed as an
/// argument to the image's entry point, as in Harbor.
const FIRST_PROCESS: &str =
    r#"echo; echo "$0$(command -v bash || echo /bin/sh)"; cat >/dev/null; exit"#;
/// Turns off git's ownership check, because the mounted files belong to the host user.
const GIT_TRUSTS_ALL: [&str; 3] = [
    "--env=GIT_CONFIG_COUNT=1",
    "--env=GIT_CONFIG_KEY_0=safe.directory",
    "--env=GIT_CONFIG_VALUE_0=*",
];
pub(super) const ROOT: Option<&User> = Some(&User::Id(0));

#[derive(Debug)]
pub(super) struct Container<'a> {
    pub(super) client: Client<'a>,
    pub(super) name: String,
    pub(super) shell: String,
    process: Child,
}

/// The parameters for starting a container.
pub(super) struct ContainerSpec<'a> {
    /// Distinguishes this container from the trial's others.
    pub(super) role: &'a str,
    pub(super) image: &'a str,
    pub(super) environment: &'a Environment,
    pub(super) has_network: bool,
    pub(super) options: Vec<String>,
}

/// A script for a container's shell.
pub(super) struct Script<'a> {
    pub(super) text: &'a str,
    pub(super) user: Option<&'a User>,
    pub(super) variables: &'a Variables,
    pub(super) timeout: Duration,
}

impl<'a> Script<'a> {
    pub(super) fn housekeeping(text: &'a str, user: Option<&'a User>) -> Self {
        static NONE: Variables = Variables::new();
        Self { text, user, variables: &NONE, timeout: HOUSEKEEPING_TIMEOUT }
    }
}

impl<'a> Container<'a> {
    /// Starts a container, and returns once it has Harbor's log folders and is healthy.
    pub(super) async fn start(client: Client<'a>, spec: ContainerSpec<'_>) -> Result<Self> {
        let ContainerSpec { role, image, environment, has_network, options } = spec;
        let name = client.name_for(role);
        let mut run = client.command(["run", "--rm", "--interactive", "--name", &name]);
        run.args((!has_network).then_some("--network=none")).args(GIT_TRUSTS_ALL).args(options);
        run.args(environment.cpus.map(|cpus| format!("--cpus={}", cpus.min(cores()))));
        run.args(environment.memory().map(|memory| format!("--memory={memory}")));
        run.args(client.env_options(&environment.env)?).args(client.engine.run_options());
        run.args(["--", image, "sh", "-c", FIRST_PROCESS, READY]).stdin(Stdio::piped());

        let mut container = Self { client, name, shell: String::new(), process: run.spawn()? };
        match container.prepare(image, environment).await {
            Ok(()) => Ok(container),
            Err(error) => {
                container.remove().await;
                Err(error)
            }
        }
    }

    pub(super) async fn run(&self, script: Script<'_>) -> Result<CommandOutcome> {
        self.client.run(&mut self.exec(&script)?, script.timeout).await
    }

    /// Runs `script` and returns its output. If the script fails, the error message starts with
    /// `failure`.
    pub(super) async fn run_checked(&self, script: Script<'_>, failure: &str) -> Result<String> {
        self.client.run_checked(&mut self.exec(&script)?, script.timeout, failure).await
    }

    /// Copies the contents of `folder` into `target`, merging them with what is there.
    pub(super) async fn upload(&self, folder: &Path, target: &str) -> Result<()> {
        let mut copy = self.client.command(["cp"]);
        copy.arg(folder.join(".")).arg(format!("{}:{target}", self.name));
        let failure = format!("{} cannot be copied into the container", folder.display());
        self.client.run_checked(&mut copy, HOUSEKEEPING_TIMEOUT, &failure).await.map(drop)
    }

    /// Copies the file or folder at `path`, if it exists, over the same path in `other`. The
    /// archive is never unpacked on the host.
    pub(super) async fn copy_to(&self, path: &str, other: &Container<'_>) -> Result<()> {
        let failure = format!("{path} cannot be copied to the verifier");
        let path = path.trim_end_matches('/');
        let parent = format!("{}/", path.rsplit_once('/').unwrap_or_default().0);
        let [quoted_path, quoted_parent] = [path, &parent].map(shell_word);
        let look = format!("if [ -e {quoted_path} ]; then echo harness-found; fi");
        if !self
            .run_checked(Script::housekeeping(&look, ROOT), &failure)
            .await?
            .contains("harness-found")
        {
            return Ok(());
        }
        let archive = tempfile::NamedTempFile::new_in(self.client.scratch)?;
        let mut pack = self.client.command(["cp", &format!("{}:{path}", self.name), "-"]);
        self.client
            .run_checked(pack.stdout(archive.reopen()?), HOUSEKEEPING_TIMEOUT, &failure)
            .await?;
        // Empty a folder rather than removing it, because it may be a mount point.
        let clear = format!(
            "mkdir -p -- {quoted_parent} && {{ [ ! -d {quoted_path} ] || rm -rf {quoted_path}/* {quoted_path}/.[!.]* {quoted_path}/..?*; }}"
        );
        other.run_checked(Script::housekeeping(&clear, ROOT), &failure).await?;
        let mut unpack = self.client.command(["cp", "-", &format!("{}:{parent}", other.name)]);
        self.client
            .run_checked(unpack.stdin(archive.reopen()?), HOUSEKEEPING_TIMEOUT, &failure)
            .await
            .map(drop)
    }

    pub(super) fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    pub(super) async fn remove(mut self) {
        drop(self.process.stdin.take());
        self.client.remove(&self.name).await;
        // A client that is still pulling the image has no container yet, so kill the client too.
        let _ = self.process.kill().await;
    }

    fn exec(&self, script: &Script<'_>) -> Result<Command> {
        let mut exec = self.client.command(["exec"]);
        exec.args(script.user.map(|user| format!("--user={user}")));
        exec.args(self.client.env_options(script.variables)?);
        exec.args([&self.name, &self.shell, "-c", script.text]);
        Ok(exec)
    }

    async fn prepare(&mut self, image: &str, environment: &Environment) -> Result<()> {
        let failure = format!("a container of {image} did not start");
        let cancel = self.client.cancel;
        let timeout = environment.build_timeout();
        let ready =
            cancel.run_until_cancelled(tokio::time::timeout(timeout, self.wait_until_ready()));
        self.shell = match ready.await.and_then(Result::ok) {
            Some(Ok(shell)) => shell,
            Some(Err(cause)) => return Err(Error::failed(format_args!("{failure}: {cause}"))),
            None => {
                return Err(Error::failed(format_args!(
                    "{failure} within {} s",
                    timeout.as_secs()
                )));
            }
        };
        let logs = "cd /; mkdir -p logs/agent logs/verifier logs/artifacts && chmod 777 logs/*";
        self.run_checked(Script::housekeeping(logs, ROOT), &failure).await?;
        match &environment.healthcheck {
            Some(check) => self.wait_until_healthy(check).await,
            None => Ok(()),
        }
    }

    /// Waits for the ready line, and returns the path of the image's shell. If stdout closes first,
    /// the error holds the last lines of stderr.
    async fn wait_until_ready(&mut self) -> Result<String, String> {
        let stderr = self.process.stderr.take();
        let stderr_tail = tokio::spawn(async {
            let mut stderr_tail = Vec::new();
            read_tail(stderr, &mut stderr_tail).await;
            stderr_tail
        });
        let mut lines = BufReader::new(self.process.stdout.take().ok_or("")?).split(b'\n');
        while let Ok(Some(line)) = lines.next_segment().await {
            if let Some(shell) = String::from_utf8_lossy(&line).strip_prefix(READY) {
                // Keep draining stdout, since the entry point may have started a server that
                // prints.
                tokio::spawn(async move { while let Ok(Some(_)) = lines.next_segment().await {} });
                return Ok(shell.trim().to_owned());
            }
        }
        Err(last_lines(&String::from_utf8_lossy(&stderr_tail.await.unwrap_or_default())))
    }

    async fn wait_until_healthy(&self, check: &Healthcheck) -> Result<()> {
        let or =
            |time: Option<Seconds>, default| time.map_or(Duration::from_secs(default), |it| it.0);
        let start = Instant::now();
        let mut failures = 0;
        loop {
            let timeout = or(check.timeout_sec, 30);
            let ended =
                self.run(Script { timeout, ..Script::housekeeping(&check.command, None) }).await?;
            if ended.exit_code == Some(0) {
                return Ok(());
            }
            failures += u32::from(start.elapsed() >= or(check.start_period_sec, 0));
            if failures >= check.retries.unwrap_or(3).max(1) {
                return Err(Error::failed(format_args!(
                    "its healthcheck {}: {}",
                    ended.describe(),
                    last_lines(&ended.output)
                )));
            }
            let pause = tokio::time::sleep(or(check.interval_sec, 5));
            self.client.cancel.run_until_cancelled(pause).await;
        }
    }
}

/// Returns the number of CPU cores. Docker refuses a `--cpus` value above it.
fn cores() -> f64 {
    std::thread::available_parallelism().map_or(1, usize::from) as f64
}
