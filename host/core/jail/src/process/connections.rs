//! Gives a new process its proxy and its broker.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use harness_jail_plan::NetworkAccess;
use tokio::sync::mpsc;

use super::Processes;
use crate::jail::{Jail, Spawned};
use crate::loopback::{Connections, Loopback, SocketEvent};
use crate::wire::BrokerConfig;
use crate::{Command, ProxyUse};

const NO_GUARD: &str = "The kernel refuses seccomp's user notifications here, so under Landlock commands have no loopback, proxy or /dev/shm.";
const NO_HELPER: &str = "The kernel refuses seccomp's user notifications here, so you are not asked about ports. Grant them with --net 127.0.0.1:PORT and --expose PORT.";
const NO_DOTFILE_GUARD: &str = "The kernel refuses seccomp's user notifications here, so commands can add new dot files to your home folder, and you are not asked about ports.";

impl Processes {
    /// Spawns a command. `jails_proxy` is the listener of a filtered command, whose jail opens its own.
    pub(super) fn spawn_connected(
        &self,
        jail: &Arc<Jail>,
        id: &str,
        command: &Command,
        stdout: Option<OwnedFd>,
        jails_proxy: Option<TcpListener>,
    ) -> io::Result<(Spawned, Connections)> {
        let loopback = Loopback::of(jail);
        // Each command has a proxy of its own, so that a connection shows which command made it.
        let wants_proxy = command.proxy != ProxyUse::None
            && jail.plan.network == NetworkAccess::None
            && jail.plan.kind.has_proxy();
        let proxy = wants_proxy.then(|| loopback.listen((Ipv4Addr::LOCALHOST, 0).into()));
        let proxy = proxy.transpose().map_err(|error| {
            io::Error::other(format!("its proxy could not listen on loopback: {error}"))
        })?;
        let proxy_address = proxy.as_ref().map(TcpListener::local_addr).transpose()?;

        let (sender, events) = mpsc::unbounded_channel();
        let mut notice = None;
        let start_broker = |config: BrokerConfig, notifier: Option<OwnedFd>| match notifier {
            Some(notifier) => {
                self.start_broker(jail, id, (config, notifier), proxy_address, sender)
            }
            None => {
                if config.has_sockets && jail.plan.network != NetworkAccess::Host {
                    self.servers.note_unwatched(&loopback);
                    notice = Some(if config.is_guard { NO_GUARD } else { NO_HELPER });
                }
                if config.guards_dotfiles {
                    notice = Some(NO_DOTFILE_GUARD);
                }
                Ok(())
            }
        };
        let spawned = jail.spawn(id, command, stdout, proxy_address, start_broker)?;
        Ok((spawned, Connections { loopback, proxy: jails_proxy.or(proxy), events, notice }))
    }

    #[cfg(target_os = "linux")]
    fn start_broker(
        &self,
        jail: &Arc<Jail>,
        id: &str,
        (config, notifier): (BrokerConfig, OwnedFd),
        proxy: Option<SocketAddr>,
        events: mpsc::UnboundedSender<SocketEvent>,
    ) -> io::Result<()> {
        use crate::broker::temp_files::TempFiles;
        use crate::broker::{self, DotfileGuard, SocketBroker};

        let sockets = SocketBroker {
            process: id.to_owned(),
            loopback: Loopback::of(jail),
            servers: Arc::clone(&self.servers),
            events,
            is_guard: config.is_guard,
            has_unix_sockets: jail.ready.has_unix_sockets,
            has_network: jail.plan.network == NetworkAccess::Host,
            allowed: std::sync::Mutex::new(proxy.into_iter().collect()),
        };
        let temp_files = config.redirects_tmp.map(|it| TempFiles::open(&jail.plan, it));
        let root = jail.root.as_ref().filter(|_| config.guards_dotfiles).map(OwnedFd::try_clone);
        let dotfiles = root
            .transpose()?
            .map(|root| DotfileGuard { root, spec: crate::Spec::clone(&self.spec) });
        broker::start(notifier, sockets, temp_files.transpose()?, dotfiles)
    }

    #[cfg(not(target_os = "linux"))]
    fn start_broker(
        &self,
        _: &Arc<Jail>,
        _: &str,
        _: (BrokerConfig, OwnedFd),
        _: Option<SocketAddr>,
        _: mpsc::UnboundedSender<SocketEvent>,
    ) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
