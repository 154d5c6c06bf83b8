//! Puts together the broker of one command.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use harness_jail_plan::NetworkAccess;
use tokio::sync::mpsc;

use super::temp_files::TempFiles;
use super::{DotfileGuard, SocketBroker};
use crate::Spec;
use crate::jail::Jail;
use crate::loopback::{Loopback, Servers, SocketEvent};
use crate::wire::BrokerConfig;

/// Starts answering the calls of the process `id`, which arrive on `notifier`.
pub(crate) fn start_broker(
    (spec, servers): (&Spec, &Arc<Servers>),
    jail: &Arc<Jail>,
    id: &str,
    config: BrokerConfig,
    notifier: OwnedFd,
    proxy: Option<SocketAddr>,
    events: mpsc::UnboundedSender<SocketEvent>,
) -> io::Result<()> {
    let sockets = SocketBroker {
        process: id.to_owned(),
        loopback: Loopback::of(jail),
        servers: Arc::clone(servers),
        events,
        is_guard: config.is_guard,
        has_unix_sockets: jail.ready.has_unix_sockets,
        has_network: jail.plan.network == NetworkAccess::Host,
        allowed: Mutex::new(proxy.into_iter().collect()),
    };
    let temp_files = config.redirects_tmp.map(|it| TempFiles::open(&jail.plan, it));
    let root = jail.root.as_ref().filter(|_| config.guards_dotfiles).map(OwnedFd::try_clone);
    let dotfiles = root.transpose()?.map(|root| DotfileGuard { root, spec: spec.clone() });
    super::start(notifier, sockets, temp_files.transpose()?, dotfiles)
}
