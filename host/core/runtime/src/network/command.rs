//! Serves the connections of one command: its proxy, its forwarded ports, and its servers.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::FuturesUnordered;
use harness_base::{Answer, PermissionRequest, Privilege, lock};
use harness_command_rules::script_of;
use harness_jail::{Command, Connections, Loopback, PendingConnect, Process, SHELL, SocketEvent};
use harness_net::{Destination, ProxyRequest};
use harness_session::Activity;
use tokio::net::{TcpListener, TcpStream};

use super::forwarded::{self, Forward, for_tokio};
use super::hosts::{Answers, Stop, unreachable};
use super::{ACCEPT_RETRY, SessionNetwork};
use crate::approvals::Requester;

/// The most connections that one listener serves at once. The rest wait.
const MAX_CONNECTIONS: usize = 256;
/// The most servers of one command that are announced. A test suite may start hundreds.
const MAX_ANNOUNCED: usize = 4;
/// Dev servers try a port out before they use it, so only a server that lasts this long is offered.
const SETTLING_TIME: Duration = Duration::from_millis(300);
const NAME_CHARS: usize = 60;

pub(super) struct CommandNetwork {
    pub(super) session: Arc<SessionNetwork>,
    pub(super) process: Arc<Process>,
    command: Command,
    requester: Option<Requester>,
    /// The addresses of the forwards that this command serves.
    forwarded: Mutex<HashSet<SocketAddr>>,
    /// Stays locked while the user is asked, so that parallel connections wait for one answer.
    pub(super) answers: tokio::sync::Mutex<Answers>,
}

impl CommandNetwork {
    pub(super) fn new(
        session: Arc<SessionNetwork>,
        process: Arc<Process>,
        command: Command,
        requester: Option<Requester>,
    ) -> Self {
        Self {
            session,
            process,
            command,
            requester,
            forwarded: Mutex::default(),
            answers: Default::default(),
        }
    }

    /// Serves until the command and its descendants have ended, which withdraws any open question.
    pub(super) async fn serve(self, connections: Connections, forwards: Vec<Arc<Forward>>) {
        let Connections { loopback, proxy, mut events, .. } = connections;
        let mut jobs = FuturesUnordered::<BoxFuture<'_, ()>>::new();
        jobs.extend(proxy.map(|listener| self.serve_proxy(listener).boxed()));
        jobs.extend(forwards.into_iter().map(|forward| self.serve_forward(forward).boxed()));
        let mut ports = Vec::new();
        loop {
            tokio::select! {
                // A client that is already waiting is served even if its command has just ended.
                biased;
                Some(()) = jobs.next() => {}
                Some(event) = events.recv() => match event {
                    SocketEvent::Connecting(pending) => jobs.push(self.connect(pending, &loopback).boxed()),
                    SocketEvent::Listening(address) => {
                        if !ports.contains(&address.port()) && ports.len() < MAX_ANNOUNCED {
                            ports.push(address.port());
                            jobs.push(self.announce(address.port(), &loopback).boxed());
                        }
                    }
                },
                () = self.process.wait_until_gone() => break,
            }
        }
        drop(jobs);
        self.offer_to_remember().await;
    }

    async fn serve_proxy(&self, listener: std::net::TcpListener) {
        match for_tokio(listener) {
            Ok(listener) => accept_all(&listener, |client| self.serve_client(client)).await,
            Err(error) => {
                self.process.note(format!("Its proxy failed, so it has no network: {error}."))
            }
        }
    }

    async fn serve_client(&self, client: TcpStream) {
        let Ok(request) = ProxyRequest::read(client).await else { return };
        let connected = async {
            // Some clients send even a request for the jail's own loopback to the proxy.
            if let Some(address) = request.place.loopback_address()
                && let Some(server) = self.own_server(address.port()).await
            {
                return Ok((server, Destination::Addresses(vec![address])));
            }
            let destination = self.admit(&request).await?;
            self.record(Activity::Contacted, &request.place.to_string());
            let server = request.connect(&destination).await;
            Ok((server.map_err(|error| unreachable(&request.place, &error))?, destination))
        };
        match connected.await {
            // A broken connection is left for the client to handle.
            Ok((server, destination)) => _ = request.forward(server, &destination).await,
            Err(stop) => {
                self.report(&stop);
                match stop {
                    Stop::Refused(why) => request.refuse(&why).await,
                    Stop::Failed(why) => request.fail(&why).await,
                }
            }
        }
    }

    async fn own_server(&self, port: u16) -> Option<TcpStream> {
        let processes = Arc::clone(&self.session.processes);
        let server = tokio::task::spawn_blocking(move || processes.connect_to_server(port)).await;
        let server = server.ok()?.ok()?;
        server.set_nonblocking(true).and_then(|()| TcpStream::from_std(server)).ok()
    }

    /// Decides a direct connection to the user's loopback.
    async fn connect(&self, pending: PendingConnect, loopback: &Loopback) {
        let address = pending.address;
        if self.session.exposed.leads_inside(address.port()) {
            return;
        } else if !pending.is_own_server
            && let Err(stop) = self.admit_port(address).await
        {
            return self.report(&stop);
        } else if !loopback.is_private() {
            if !pending.is_own_server {
                self.record(Activity::Contacted, &address.to_string());
            }
            return pending.allow();
        }
        match self.session.forwarded.open(loopback, address) {
            Ok(forward) => {
                pending.allow();
                self.serve_forward(forward).await;
            }
            Err(error) => self.process.note(format!("{address} could not be forwarded: {error}.")),
        }
    }

    async fn serve_forward(&self, forward: Arc<Forward>) {
        let address = forward.address;
        if !lock(&self.forwarded).insert(address) {
            return;
        }
        let join = |client: TcpStream| {
            self.record(Activity::Contacted, &address.to_string());
            let process = Arc::clone(&self.process);
            // Another command may share the forward, so its connection must outlive this command.
            let joined = tokio::spawn(async move {
                let server = forwarded::connect(address).await.inspect_err(|error| {
                    process
                        .note(format!("{address} is allowed, but nothing answers there: {error}."));
                })?;
                harness_net::Relay::run(client, server).await
            });
            joined.map(drop)
        };
        accept_all(&forward.listener, join).await;
    }

    /// Tells of a server that the command has started, and exposes it if the user wants that.
    async fn announce(&self, port: u16, loopback: &Loopback) {
        let session = &self.session;
        if let Some(outer) = session.exposed.outer_port(port) {
            return self.show_url(port, outer);
        } else if self.command.timeout.is_some() {
            // The servers of a test run are of no interest, but one that is left running with `&` is.
            self.process.wait_for_end(Duration::MAX).await;
            if !session.processes.has_server(port) {
                return;
            }
        }
        if !loopback.is_private() {
            return self.show_url(port, port);
        }
        let privilege = Privilege::Expose(port);
        if !session.approvals.granted().contains(&privilege) {
            let question = format!(
                "{} listens on port {port}. Make it reachable from your machine?",
                self.name()
            );
            let request = self.request(question).filter(|_| session.approvals.can_ask());
            let Some(request) = request else {
                let reach = format!("listens on port {port} in the jail.");
                session.notify(format!("{} {reach} To reach it, pass {privilege}.", self.name()));
                return self
                    .process
                    .note(format!("It {reach} Only with {privilege} can the user reach it."));
            };
            self.process.note(format!(
                "It listens on port {port} in the jail. The user is offered to reach it."
            ));
            tokio::time::sleep(SETTLING_TIME).await;
            let request = request.granting(vec![privilege]).without(Answer::Once);
            if !session.processes.has_server(port)
                || !session.approvals.ask(&request).await.is_allowed()
            {
                return;
            }
        }
        match session.exposed.expose(port) {
            Ok(outer) => self.show_url(port, outer),
            Err(error) => session.notify(format!("Port {port} could not be exposed: {error}.")),
        }
    }

    fn show_url(&self, port: u16, outer: u16) {
        let url = format!("http://127.0.0.1:{outer}/");
        let moved =
            if port == outer { String::new() } else { format!(", as your port {port} is in use") };
        self.session.notify(format!("{} is reachable at {url}{moved}", self.name()));
        self.process.note(format!("The user can reach its port {port} at {url}"));
    }

    fn report(&self, stop: &Stop) {
        let (Stop::Refused(why) | Stop::Failed(why)) = stop;
        self.process.note(why.clone());
        if matches!(stop, Stop::Refused(_)) {
            self.record(Activity::Refused, why);
            if !self.session.approvals.can_ask() {
                self.session.notify(why.clone());
            }
        }
    }

    fn record(&self, activity: Activity, subject: &str) {
        let package = self.requester.as_ref().map_or("", |it| &it.asker.package);
        self.session.audit.record(package, activity, subject);
    }

    /// Builds a request about this command. Returns `None` if it comes from no tool call.
    pub(super) fn request(&self, question: String) -> Option<PermissionRequest> {
        Some(self.requester.as_ref()?.request(question, command_details(&self.command)))
    }

    /// Names the command in one short line. A request's details show all of it.
    pub(super) fn name(&self) -> String {
        let whole = command_line(&self.command.argv);
        let letters =
            whole.trim().chars().map(|it| if it.is_control() || it == '`' { ' ' } else { it });
        let mut name: String = letters.clone().take(NAME_CHARS).collect();
        name.extend(letters.skip(NAME_CHARS).take(1).map(|_| '…'));
        if name == SHELL { "the shell".to_owned() } else { format!("`{name}`") }
    }
}

/// Serves each client of `listener` with `serve`, until the future is dropped.
async fn accept_all<F: Future<Output = ()>>(
    listener: &TcpListener,
    serve: impl Fn(TcpStream) -> F,
) {
    let mut clients = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if clients.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => clients.push(serve(client)),
                Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
            },
            Some(()) = clients.next() => {}
        }
    }
}

/// Returns a command as a person would type it.
pub fn command_line(argv: &[String]) -> String {
    script_of(argv).map_or_else(|| argv.join(" "), str::to_owned)
}

/// Describes a command for a permission request. Its environment variables are shown too, since one
/// such as `BASH_ENV` can run code. All is quoted, so that no line break can push a part out of sight.
pub(crate) fn command_details(command: &Command) -> Vec<String> {
    let shown = script_of(&command.argv)
        .map_or_else(|| format!("{:?}", command.argv), |it| format!("{it:?}"));
    let variables = command.env.iter().map(|(name, value)| format!("with: {name:?} = {value:?}"));
    [format!("command: {shown}"), format!("in: {:?}", command.workdir)]
        .into_iter()
        .chain(variables)
        .collect()
}
