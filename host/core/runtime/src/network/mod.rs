//! The network of a session's commands: the hosts that they may reach through their proxies, the
//! user's ports that are forwarded into the jail, and the jail's ports that are exposed to the user.

mod allowlist;
mod command;
mod exposed;
mod forwarded;
mod hosts;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use harness_base::{Result, lock};
use harness_config::{Egress, Settings};
use harness_jail::{Command, Network, Process, ProcessError, Processes, ProxyUse, Spec};
use harness_net::{HostPort, OwnServers, Permit, ProxyGate};
use harness_session::{Audit, Session};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::allowlist::Allowlist;
use self::command::CommandNetwork;
pub(crate) use self::command::command_details;
pub use self::command::command_line;
use self::exposed::ExposedPorts;
use self::forwarded::ForwardedPorts;
pub(crate) use self::hosts::{privilege_for, shown};
use crate::approvals::{Approvals, Requester};

/// How long to wait after `accept` fails, as it does while file descriptors are short.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);
/// A command can make up any number of hosts. Its result still names each refusal.
const MAX_NOTICES: usize = 100;
const STRICT_IS_MOOT: &str = "--egress strict holds only for packages' requests: commands have the whole network, and can send anything anywhere. Use the jail, with --net for each host.";

/// What the commands of one session share.
pub(crate) struct SessionNetwork {
    processes: Arc<Processes>,
    approvals: Arc<Approvals>,
    allowlist: Allowlist,
    /// Whether a yes for one of a command's hosts covers no other.
    asks_for_each_host: bool,
    audit: Arc<Audit>,
    forwarded: ForwardedPorts,
    exposed: ExposedPorts,
    /// Knows the user's own proxy.
    outside: harness_net::Network,
    /// This is weak, so that a task that is about to end does not keep the session locked.
    session: Weak<Session>,
    closed: CancellationToken,
    /// The notices that the user has had, so that none is repeated.
    notices: Mutex<HashSet<String>>,
}

/// A command that has started.
pub(crate) struct Started {
    pub(crate) process: Arc<Process>,
    /// Serves its connections. This ends soon after the command and its descendants have.
    pub(crate) serving: JoinHandle<()>,
}

impl SessionNetwork {
    /// Takes the ports that are to be exposed. Fails if one is in use.
    pub(crate) fn new(
        settings: &Settings,
        spec: &Spec,
        processes: Arc<Processes>,
        approvals: Arc<Approvals>,
        session: &Arc<Session>,
    ) -> Result<Self> {
        let granted = &settings.jail.network;
        let network = Self {
            exposed: ExposedPorts::reserve(&granted.exposed_ports, spec, &processes)?,
            allowlist: Allowlist::new(granted, spec, Arc::clone(&approvals)),
            asks_for_each_host: settings.network.egress == Egress::Strict,
            audit: Arc::clone(session.audit()),
            forwarded: ForwardedPorts::default(),
            outside: harness_net::Network::new(Vec::new(), settings.network.limits),
            notices: Mutex::default(),
            processes,
            approvals,
            session: Arc::downgrade(session),
            closed: CancellationToken::new(),
        };
        let has_grants = !network.allowlist.is_empty() || !granted.exposed_ports.is_empty();
        if let Some(kind) = harness_jail::Kind::for_mode(spec.mode)
            && !kind.has_proxy()
            && has_grants
            && !network.processes.has_network()
        {
            network.notify(format!(
                "The {kind} jail cannot grant single hosts or ports, so --net and --expose do nothing there, and commands have no network."
            ));
        }
        if settings.network.egress == Egress::Strict && network.processes.has_network() {
            network.notify(STRICT_IS_MOOT.to_owned());
        }
        Ok(network)
    }

    /// Whether a command can reach any host without asking.
    pub(crate) fn has_hosts(&self) -> bool {
        !self.allowlist.is_empty()
    }

    /// Whether the user has allowed `place`, by `--net` or by a lasting answer.
    pub(crate) async fn allows(&self, place: &HostPort) -> bool {
        match place.loopback_address() {
            Some(address) => self.allowlist.has_port(address).await,
            None => self.allowlist.matches(place).await.is_some(),
        }
    }

    /// Whether one of the session's commands listens at `place`.
    pub(crate) fn is_own_server(&self, place: &HostPort) -> bool {
        place.loopback_address().is_some() && self.processes.has_server(place.port())
    }

    /// Starts a command for the package `owner`, and serves its connections. This blocks while a jail is
    /// built. Without a `requester`, the user is asked nothing.
    pub(crate) fn start(
        self: &Arc<Self>,
        owner: &str,
        mut command: Command,
        requester: Option<Requester>,
    ) -> Result<Started, ProcessError> {
        let can_ask = requester.is_some() && self.approvals.can_ask();
        command.proxy = if can_ask || self.has_hosts() { ProxyUse::Open } else { ProxyUse::Closed };

        // These are forwarded beforehand, as not every kernel can hold a `connect` up. A port that the
        // user does not use stays free for the jail's own servers.
        let mut ports = self.allowlist.named_ports();
        ports.retain(|address| {
            self.processes.is_users_port(address.port())
                && !self.exposed.leads_inside(address.port())
        });
        let forwards = match command.network == Network::Standard && !ports.is_empty() {
            true => self.forwarded.open_all(&self.processes.loopback(&command)?, &ports),
            false => Vec::new(),
        };
        let (process, connections) = self.processes.start(owner, &command)?;
        if let Some(notice) = connections.notice {
            self.notify(notice.to_owned());
        }
        let network =
            CommandNetwork::new(Arc::clone(self), Arc::clone(&process), command, requester);
        let serving =
            self.closed.clone().run_until_cancelled_owned(network.serve(connections, forwards));
        Ok(Started { process, serving: tokio::spawn(serving.map(drop)) })
    }

    /// Starts a filtered command, whose proxy applies its package's `permit`, and then the gate.
    pub(crate) fn start_filtered<G: ProxyGate + 'static>(
        &self,
        owner: &str,
        command: &Command,
        permit: Permit,
        gate_for: impl FnOnce(Arc<Process>) -> G,
    ) -> Result<Started, ProcessError> {
        let (process, connections) = self.processes.start(owner, command)?;
        let processes = Arc::downgrade(&self.processes);
        let own_servers = OwnServers::new(move |port| {
            processes.upgrade().ok_or(std::io::ErrorKind::NotConnected)?.connect_to_server(port)
        });
        let served = Arc::clone(&process);
        let gate = gate_for(Arc::clone(&process));
        let serve = async move {
            let Some(listener) = connections.proxy else { return };
            let proxy = permit.serve(listener, own_servers, gate);
            tokio::select! {
                Err(error) = proxy => served.note(format!("Its proxy failed: {error}.")),
                () = served.wait_until_gone() => {}
            }
        };
        Ok(Started { process, serving: tokio::spawn(serve) })
    }

    /// Frees the exposed ports, and withdraws any open question.
    pub(crate) fn close(&self) {
        self.closed.cancel();
        self.exposed.close();
    }

    /// Tells the user something, unless they were told so before.
    pub(crate) fn notify(&self, notice: String) {
        let mut notices = lock(&self.notices);
        if notices.len() < MAX_NOTICES
            && notices.insert(notice.clone())
            && let Some(session) = self.session.upgrade()
        {
            session.notify(notice);
        }
    }
}
