//! The harness's handle on one running jail. It starts the helper processes, spawns and signals
//! commands through them, and tears the jail down when it is dropped.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use harness_base::lock;
use harness_jail_limits::{CommandLimits, JailCgroup, Watchdog};
use harness_jail_namespaces::Staging;
use harness_jail_plan::files::{FileId, entries};
use harness_jail_plan::{Mount, NetworkAccess, Permission, Plan, Variables};
use rustix::process::Signal;

use crate::caps::Caps;
use crate::confine::container::Container;
use crate::confine::seatbelt;
use crate::namespace_builder::NamespaceBuilder;
use crate::streams::Streams;
use crate::wire::{
    self, BrokerConfig, CleanupConfig, Ready, ReaperEvent, SeccompConfig, SpawnRequest,
    SupervisorConfig, SupervisorRequest,
};
use crate::{Command, JailError, Kind, ProxyUse, SHELL, Spec, helper, this_program};

/// A command can suspend a helper with SIGSTOP, which must not hang the harness too.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Jail {
    control: UnixStream,
    /// Held during a request to the supervisor, which takes more than one message.
    request_lock: Mutex<()>,
    cleanup: Mutex<Child>,
    container: Option<Container>,
    pub(crate) ready: Ready,
    /// The folder that commands see as `/`, if that is not the host's.
    pub(crate) root: Option<OwnedFd>,
    /// The file that was at each guarded path when the jail started. A mount disappears when its
    /// file is replaced, as the user's editor may do.
    guarded: Vec<(PathBuf, Option<FileId>)>,
    /// The granted home folder, if there is one, and its [`names_with_rules`] when the jail started.
    home: Option<(PathBuf, BTreeSet<OsString>)>,
    cgroup: Option<JailCgroup>,
    limits: CommandLimits,
    pub(crate) plan: Plan,
}

/// The harness's ends of a command that has started.
pub(crate) struct Spawned {
    pub(crate) reaper: UnixStream,
    pub(crate) streams: Streams,
    pub(crate) watchdog: Option<Watchdog>,
}

impl Jail {
    pub(crate) fn start(spec: &Spec, plan: Plan, session: &Path) -> Result<Self, JailError> {
        let leases = plan.leases.iter().map(|lease| lease.path()).chain([session]);
        let mut cleanup_config = CleanupConfig {
            leases: leases.map(OsString::from).collect(),
            cgroup: (plan.kind != Kind::Container).then(JailCgroup::choose).flatten(),
            ..CleanupConfig::default()
        };
        let mut setup = SupervisorConfig {
            listens: plan.network == NetworkAccess::Proxy,
            shares_root: plan.kind == Kind::Namespaces,
            ..SupervisorConfig::default()
        };
        let filter = |has_namespaces| Some(SeccompConfig { has_namespaces, exit: plan.network });
        let mut container = None;
        let mut builder = None;
        match plan.kind {
            Kind::Namespaces => {
                let staging = Staging::new(&plan.inner_mounts);
                let builder = builder.insert(NamespaceBuilder::find(spec));
                builder.configure(spec, &plan, staging, &mut cleanup_config, &mut setup);
                (setup.filter, setup.expected) = (filter(true), expected_files(&plan)?);
            }
            Kind::Landlock => {
                let rules = plan.view.rules().map(|(path, permission)| (path.into(), permission));
                (setup.filter, setup.rules) = (filter(false), Some(rules.collect()));
                setup.socket_folders =
                    [&plan.folders.temp, &plan.folders.home].map(OsString::from).into();
            }
            Kind::Seatbelt => cleanup_config.wrapper = seatbelt::wrapper(&plan, &this_program()?),
            Kind::Container => {
                cleanup_config.last = container.insert(Container::choose(spec, &plan)?).removal()
            }
            Kind::Off => {}
        }

        let (control, cleanup) = spawn_cleanup()?;
        let guarded = plan.bound_paths().map(|path| (path.to_owned(), FileId::at(path))).collect();
        let home = spec.granted_home().filter(|_| plan.kind != Kind::Off);
        let home = home.map(|home| (home.to_owned(), names_with_rules(home, plan.kind)));
        let request_lock = Mutex::default();
        let mut jail = Self {
            control,
            request_lock,
            cleanup,
            container,
            ready: Ready::default(),
            root: None,
            guarded,
            home,
            cgroup: None,
            limits: spec.command_limits,
            plan,
        };

        setup.home = std::mem::take(&mut jail.plan.home);
        jail.ready = match (jail.configure(&cleanup_config, &setup), builder) {
            // Some systems deny the supervisor its capabilities. The view is safe without inner
            // mounts, so start again with none.
            (Err(_), Some(builder)) if !setup.inner_mounts.is_empty() => {
                jail.tear_down();
                (jail.control, jail.cleanup) = spawn_cleanup()?;
                let staging = Staging::default();
                builder.configure(spec, &jail.plan, staging, &mut cleanup_config, &mut setup);
                jail.configure(&cleanup_config, &setup)?
            }
            (ready, _) => ready?,
        };
        if setup.shares_root {
            let [root] = wire::receive_descriptors(&jail.control).ok_or_else(|| jail.failure())?;
            jail.root = Some(root);
        }
        // The cleanup process holds the leases from here on. If the harness kept its own and was
        // killed, it might be the last holder, and then nothing would remove the files.
        jail.plan.leases.clear();
        jail.cgroup = cleanup_config.cgroup.filter(|cgroup| cgroup.create().is_ok());
        if let Some(container) = &mut jail.container {
            let shell = container.start(spec, &mut jail.plan)?;
            jail.plan.env.insert("SHELL".into(), shell.into());
        }
        Ok(jail)
    }

    /// Sends the helpers their settings, and waits until the supervisor is confined.
    fn configure(
        &self,
        cleanup: &CleanupConfig,
        setup: &SupervisorConfig,
    ) -> Result<Ready, JailError> {
        let sent =
            wire::send(&self.control, cleanup).and_then(|()| wire::send(&self.control, setup));
        sent.and_then(|()| wire::receive(&self.control)).map_err(|_| self.failure())
    }

    /// Receives the proxy's listener from the supervisor, and points the commands' proxy
    /// environment variables at it. Only a jail with `NetworkAccess::Proxy` has one.
    pub(crate) fn take_listener(&mut self) -> Result<TcpListener, JailError> {
        let [listener] = wire::receive_descriptors(&self.control).ok_or_else(|| self.failure())?;
        let listener = TcpListener::from(listener);
        Variables(&mut self.plan.env).set_proxy(listener.local_addr()?, true);
        Ok(listener)
    }

    /// Whether the jail is still running, and none of its guarded files has been replaced.
    pub(crate) fn is_intact(&self) -> bool {
        matches!(lock(&self.cleanup).try_wait(), Ok(None))
            && self.container.as_ref().is_none_or(Container::is_running)
            && self.guarded.iter().all(|(path, file_id)| FileId::at(path) == *file_id)
            && self
                .home
                .iter()
                .all(|(home, names)| names_with_rules(home, self.plan.kind) == *names)
    }

    /// Names what enforces the limits on commands.
    pub(crate) fn limits_mechanism(&self) -> &'static str {
        match (&self.container, self.cgroup.as_ref().map(JailCgroup::version)) {
            (Some(container), _) if container.has_limits => "container",
            (None, Some(1)) => "cgroup v1",
            (None, Some(_)) => "cgroup v2",
            (None, None) if crate::platform::HAS_RLIMITS => "rlimits",
            _ => "none",
        }
    }

    /// Opens a TCP socket in the jail's own network.
    pub(crate) fn open_socket(&self, is_ipv6: bool) -> io::Result<OwnedFd> {
        let _request = lock(&self.request_lock);
        wire::send(&self.control, &SupervisorRequest::OpenSocket { is_ipv6 })?;
        wire::receive_optional(&self.control)?.ok_or(io::ErrorKind::AddrNotAvailable.into())
    }

    /// Returns what a command's broker would be there for, or `None` if it needs none.
    fn broker_config(&self, command: &Command, caps: &Caps) -> Option<BrokerConfig> {
        let Plan { kind, network, .. } = self.plan;
        let is_landlock = kind == Kind::Landlock;
        let has_sockets =
            network != NetworkAccess::Proxy && (is_landlock || command.proxy != ProxyUse::None);
        let allows_reservations = matches!(caps, Caps::Rlimits(_));
        // Landlock itself refuses every new file in the home folder.
        let is_writable =
            |(home, _): &(PathBuf, _)| self.plan.view.permission(home) == Permission::Write;
        let guards_dotfiles = !is_landlock && self.home.as_ref().is_some_and(is_writable);
        // Standing in for /tmp slows every call on a file, so it is done only where it may be wanted.
        let mut words = command.argv.iter().chain(command.env.iter().map(|(_, value)| value));
        let names_tmp = command.terminal.is_some() || words.any(|word| word.contains("/tmp"));
        let is_needed = kind.has_proxy() && (has_sockets || allows_reservations || guards_dotfiles);
        is_needed.then_some(BrokerConfig {
            has_sockets,
            is_guard: is_landlock && network == NetworkAccess::None,
            redirects_tmp: (is_landlock && has_sockets).then_some(names_tmp),
            allows_reservations,
            guards_dotfiles,
        })
    }

    /// Starts a command, with its proxy variables set to `proxy`. `start_broker` gets the descriptor on
    /// which calls arrive, if the kernel gave one.
    pub(crate) fn spawn(
        &self,
        id: &str,
        command: &Command,
        stdout: Option<OwnedFd>,
        proxy: Option<SocketAddr>,
        start_broker: impl FnOnce(BrokerConfig, Option<OwnedFd>) -> io::Result<()>,
    ) -> io::Result<Spawned> {
        let mut env = self.plan.env.clone();
        proxy.into_iter().for_each(|proxy| Variables(&mut env).set_proxy(proxy, false));
        let may_connect = proxy.is_some() && command.proxy == ProxyUse::Open;
        if self.plan.network == NetworkAccess::None && self.plan.kind != Kind::Off && !may_connect {
            Variables(&mut env).set_offline();
        }
        let mut argv: Vec<_> = command.argv.iter().map(OsString::from).collect();
        if let Some(program) = argv.first_mut().filter(|program| *program == SHELL) {
            *program = env.get(std::ffi::OsStr::new("SHELL")).cloned().unwrap_or_default();
        }
        env.extend(command.env.iter().map(|(name, value)| (name.into(), value.into())));
        let caps = match self.container {
            Some(_) => Caps::None,
            None => Caps::new(self.cgroup.as_ref(), id, self.limits),
        };
        let request = SpawnRequest {
            argv,
            env: env.into_iter().collect(),
            workdir: self.plan.fixed_workdir.as_ref().unwrap_or(&command.workdir).into(),
            terminal: command.terminal,
            // A pseudoterminal has a path only in the /dev where it was opened.
            opens_ends: self.plan.kind == Kind::Namespaces && command.terminal.is_some(),
            has_own_stdout: stdout.is_some(),
            adopts: true,
            caps: caps.request(),
            broker: self.broker_config(command, &caps),
        };
        let request = match &self.container {
            Some(container) => container.exec(id, request),
            None => request,
        };

        let (channel, theirs) = UnixStream::pair()?;
        channel.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        channel.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let streams = (!request.opens_ends).then(|| Streams::pair(request.terminal)).transpose()?;
        let start = || {
            let request_lock = lock(&self.request_lock);
            wire::send(&self.control, &SupervisorRequest::Spawn)?;
            wire::send_descriptors(&self.control, &[theirs.as_fd()])?;
            drop((request_lock, theirs));
            wire::send(&channel, &request)?;
            let streams = match streams {
                Some((ours, theirs)) => theirs.send(&channel).map(|()| ours)?,
                None => Streams::receive(&channel)?,
            };
            stdout.map(|it| wire::send_descriptors(&channel, &[it.as_fd()])).transpose()?;
            let watchdog = caps.hand_over(&channel, self.limits)?;
            if let Some(config) = request.broker {
                start_broker(config, wire::receive_optional(&channel)?)?;
            }
            io::Result::Ok((wire::receive(&channel)?, streams, watchdog))
        };
        match start() {
            Ok((ReaperEvent::Started, streams, watchdog)) => {
                Ok(Spawned { reaper: channel, streams, watchdog })
            }
            Ok((ReaperEvent::Failed(cause), ..)) => Err(io::Error::other(cause)),
            _ => {
                self.tear_down();
                Err(io::Error::other("its jail had stopped. The next command gets a new one"))
            }
        }
    }

    /// Signals a command and all its descendants.
    pub(crate) fn signal(&self, id: &str, reaper: &UnixStream, signal: Signal) {
        if let Some(container) = &self.container {
            container.signal(id, signal);
        }
        // With a container, the reaper's only child is the engine's client.
        if self.container.is_none() || signal == Signal::KILL {
            let _ = wire::send(reaper, &signal.as_raw());
        }
    }

    /// Kills what a command left running in a container, where no reaper can track it.
    pub(crate) fn kill_leftovers(&self, id: &str) {
        self.container.iter().for_each(|container| container.signal(id, Signal::KILL));
    }

    /// Shuts the jail down, and blocks until every process in it is gone.
    pub(crate) fn tear_down(&self) {
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = lock(&self.cleanup).wait();
    }

    /// Shuts down a jail that failed to start, and builds the error from its helpers' stderr.
    fn failure(&self) -> JailError {
        let _ = self.control.shutdown(Shutdown::Both);
        let mut error_output = Vec::new();
        if let Some(stderr) = lock(&self.cleanup).stderr.take() {
            let _ = stderr.take(4096).read_to_end(&mut error_output);
        }
        let error_output = String::from_utf8_lossy(&error_output);
        let cause =
            error_output.lines().next().unwrap_or("its supervisor ended at once").to_owned();
        JailError::Failed { kind: self.plan.kind, cause }
    }
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.tear_down();
    }
}

/// Lists the entries of the home folder that each need a rule, so that a new one needs a new jail.
fn names_with_rules(home: &Path, kind: Kind) -> BTreeSet<OsString> {
    let names = entries(home).map(|entry| entry.file_name());
    names
        .filter(|name| kind == Kind::Landlock || name.as_encoded_bytes().starts_with(b"."))
        .collect()
}

/// Starts a cleanup process, and returns it with the socket that controls it.
fn spawn_cleanup() -> io::Result<(UnixStream, Mutex<Child>)> {
    let (control, theirs) = UnixStream::pair()?;
    let cleanup = std::process::Command::new(this_program()?)
        .env_clear()
        .env(helper::ROLE, helper::CLEANUP)
        .current_dir("/")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    Ok((control, cleanup.into()))
}

/// Returns the file that the supervisor must find at each guarded mount point. This check is needed
/// because bubblewrap follows symlinks, and a command in another jail could swap one in while the
/// mounts are made.
fn expected_files(plan: &Plan) -> io::Result<Vec<(OsString, FileId)>> {
    let mounts = plan.view.mounts();
    let mut expected = Vec::new();
    for at in plan.bound_paths() {
        let source = match mounts.get(at) {
            Some(Mount::Bind { source, .. }) => source.clone(),
            Some(Mount::Mask) => plan.folders.mask(),
            _ => continue,
        };
        let file_id =
            FileId::at(&source).filter(|_| source.canonicalize().is_ok_and(|real| real == source));
        let moved =
            || io::Error::other(format!("{} was replaced while the jail was built", at.display()));
        expected.push((at.into(), file_id.ok_or_else(moved)?));
    }
    Ok(expected)
}
