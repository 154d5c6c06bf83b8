//! Gives a new process its proxy and its broker.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use harness_jail_plan::NetworkAccess;

use super::Processes;
use crate::jail::{Jail, Spawned};
use crate::loopback::{Connections, Loopback};
use crate::wire::BrokerRole;
use crate::{Command, ProxyUse};

const NO_GUARD: &str = "The kernel refuses seccomp's user notifications here, so under Landlock commands have no loopback and no proxy.";
const NO_HELPER: &str = "The kernel refuses seccomp's user notifications here, so you are not asked about ports. Grant them with --net 127.0.0.1:PORT and --expose PORT.";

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

        let mut spawned = jail.spawn(id, command, stdout, proxy_address)?;
        #[cfg_attr(not(target_os = "linux"), allow(unused_variables, reason = "no broker sends"))]
        let (sender, events) = tokio::sync::mpsc::unbounded_channel();
        let notice = match jail.broker_role(command).filter(|_| spawned.notifier.is_none()) {
            _ if jail.plan.network == NetworkAccess::Host => None,
            Some(BrokerRole::Guard) => Some(NO_GUARD),
            Some(BrokerRole::Helper) => Some(NO_HELPER),
            None => None,
        };
        match spawned.notifier.take() {
            #[cfg(target_os = "linux")]
            Some(notifier) => crate::loopback::broker::Broker {
                process: id.to_owned(),
                loopback: loopback.clone(),
                servers: Arc::clone(&self.servers),
                events: sender,
                is_guard: jail.broker_role(command) == Some(BrokerRole::Guard),
                has_unix_sockets: jail.ready.has_unix_sockets,
                has_network: jail.plan.network == NetworkAccess::Host,
                allowed: std::sync::Mutex::new(proxy_address.into_iter().collect()),
            }
            .start(crate::confine::notify::Notifier::new(notifier))?,
            _ if wants_proxy => self.servers.note_unwatched(&loopback),
            _ => {}
        }
        Ok((spawned, Connections { loopback, proxy: jails_proxy.or(proxy), events, notice }))
    }
}
