//! Gives a new process its proxy and its broker.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use harness_jail_plan::NetworkAccess;
use tokio::sync::mpsc;

use super::Processes;
use crate::jail::{Jail, Spawned};
use crate::loopback::{Connections, Loopback};
use crate::wire::BrokerConfig;
use crate::{Command, ProxyUse, platform};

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
                let session = (&*self.spec, &self.servers);
                platform::start_broker(session, jail, id, config, notifier, proxy_address, sender)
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
}
