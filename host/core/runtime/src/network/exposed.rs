//! Makes a server in the jail reachable on the user's loopback.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::sync::{Arc, Mutex, Weak};

use harness_base::{Error, Result, lock};
use harness_jail::{Kind, Processes, Spec};

/// The ports that this program holds for `--expose`. Its sessions share them, since an editor or a
/// batch runs several with the same settings.
static RESERVED: Mutex<Vec<Weak<Entrance>>> = Mutex::new(Vec::new());

/// The exposed ports of one session.
pub(super) struct ExposedPorts {
    processes: Weak<Processes>,
    by_inner_port: Mutex<HashMap<u16, Arc<Entrance>>>,
}

/// A port of the user's machine that leads into the jail. It is closed when it is dropped.
struct Entrance {
    listener: TcpListener,
    outer_port: u16,
    sessions: Arc<Mutex<Vec<Weak<Processes>>>>,
}

impl ExposedPorts {
    /// Takes the ports of `--expose` at once, so that one in use is an error before any work is done.
    pub(super) fn reserve(ports: &[u16], spec: &Spec, processes: &Arc<Processes>) -> Result<Self> {
        let exposed =
            Self { processes: Arc::downgrade(processes), by_inner_port: Mutex::default() };
        // In any other jail, a server listens on the user's loopback itself, or cannot be reached.
        let has_own_loopback = !ports.is_empty()
            && !processes.has_network()
            && harness_jail::predict_kind(spec) == Kind::Namespaces;
        for &port in ports {
            let taken = match has_own_loopback {
                true => Entrance::shared(port).map(|entrance| exposed.add(port, entrance)),
                false => bind(port).map(drop),
            };
            taken.map_err(|error| {
                Error::usage(format_args!("port {port} cannot be exposed: {error}"))
                    .with_hint("Stop what uses it on this machine, or give --expose another port.")
                    .with_source(error)
            })?;
        }
        Ok(exposed)
    }

    /// Exposes a port, and returns the user's port for it: the same one, unless that is in use.
    pub(super) fn expose(&self, port: u16) -> io::Result<u16> {
        if let Some(outer_port) = self.outer_port(port) {
            return Ok(outer_port);
        }
        let entrance = Entrance::open(bind(port).or_else(|_| bind(0))?, port)?;
        let outer_port = entrance.outer_port;
        self.add(port, entrance);
        Ok(outer_port)
    }

    pub(super) fn outer_port(&self, port: u16) -> Option<u16> {
        Some(lock(&self.by_inner_port).get(&port)?.outer_port)
    }

    /// Whether a port of the user's machine leads into the jail.
    pub(super) fn leads_inside(&self, outer_port: u16) -> bool {
        lock(&self.by_inner_port).values().any(|entrance| entrance.outer_port == outer_port)
    }

    pub(super) fn close(&self) {
        lock(&self.by_inner_port).clear();
    }

    fn add(&self, port: u16, entrance: Arc<Entrance>) {
        let mut sessions = lock(&entrance.sessions);
        sessions.retain(|session| session.strong_count() > 0);
        sessions.push(self.processes.clone());
        drop(sessions);
        lock(&self.by_inner_port).insert(port, entrance);
    }
}

impl Entrance {
    fn shared(port: u16) -> io::Result<Arc<Self>> {
        let mut reserved = lock(&RESERVED);
        reserved.retain(|entrance| entrance.strong_count() > 0);
        let known = reserved.iter().filter_map(Weak::upgrade).find(|it| it.outer_port == port);
        known.map_or_else(
            || Self::open(bind(port)?, port).inspect(|it| reserved.push(Arc::downgrade(it))),
            Ok,
        )
    }

    /// Joins each client to the server that the latest session has at `inner_port` by then. With no
    /// server, it hangs up.
    fn open(listener: TcpListener, inner_port: u16) -> io::Result<Arc<Self>> {
        let entrance = Self {
            outer_port: listener.local_addr()?.port(),
            listener: listener.try_clone()?,
            sessions: Arc::default(),
        };
        let sessions = Arc::clone(&entrance.sessions);
        std::thread::Builder::new().spawn(move || {
            loop {
                let client = match listener.accept() {
                    Ok((client, _)) => client,
                    // The listener has been shut down.
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                    Err(_) => {
                        std::thread::sleep(super::ACCEPT_RETRY);
                        continue;
                    }
                };
                let sessions: Vec<_> =
                    lock(&sessions).iter().rev().filter_map(Weak::upgrade).collect();
                if let Some(server) =
                    sessions.iter().find_map(|it| it.connect_to_server(inner_port).ok())
                {
                    let _ = harness_net::Relay::start(client, server);
                }
            }
        })?;
        Ok(entrance.into())
    }
}

impl Drop for Entrance {
    /// Frees the port at once, and makes the thread's `accept` fail.
    fn drop(&mut self) {
        let _ = socket2::SockRef::from(&self.listener).shutdown(Shutdown::Both);
    }
}

fn bind(port: u16) -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}
