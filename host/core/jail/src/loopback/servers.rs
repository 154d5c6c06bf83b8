//! Tracks which ports a session's commands listen on, and tells their servers from the user's.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::sync::Mutex;

use harness_base::lock;

use super::{Loopback, on_loopback};

/// The most sockets that are remembered for one port, as of a server with many workers.
const MAX_SOCKETS: usize = 256;
/// The state of a listening socket in `/proc/net/tcp`.
const LISTENING: &str = "0A";

/// The session's servers, by port. If several jails use one port, the latest server counts.
#[derive(Debug, Default)]
pub(crate) struct Servers {
    by_port: Mutex<HashMap<u16, Server>>,
    /// The loopback of the latest command whose servers are unknown, because it has no broker.
    unwatched: Mutex<Option<Loopback>>,
}

#[derive(Debug, Clone)]
struct Server {
    /// The id of the process that started it.
    process: String,
    loopback: Loopback,
    address: SocketAddr,
    /// The inodes of its listening sockets, oldest first.
    sockets: Vec<u64>,
}

impl Servers {
    #[allow(dead_code, reason = "only a broker calls this, and only Linux has one")]
    pub(crate) fn add(&self, process: &str, loopback: &Loopback, address: SocketAddr, inode: u64) {
        let mut by_port = lock(&self.by_port);
        let mut sockets = by_port.remove(&address.port()).map(|it| it.sockets).unwrap_or_default();
        sockets.drain(..sockets.len().saturating_sub(MAX_SOCKETS));
        sockets.push(inode);
        let server =
            Server { process: process.to_owned(), loopback: loopback.clone(), address, sockets };
        by_port.insert(address.port(), server);
    }

    #[allow(dead_code, reason = "only a broker calls this, and only Linux has one")]
    pub(crate) fn remove_all_of(&self, process: &str) {
        lock(&self.by_port).retain(|_, server| server.process != process);
    }

    pub(crate) fn note_unwatched(&self, loopback: &Loopback) {
        *lock(&self.unwatched) = Some(loopback.clone()).filter(Loopback::is_private);
    }

    /// Returns the loopback on which the session has a server at `port`.
    pub(crate) fn find(&self, port: u16) -> Option<Loopback> {
        let is_ours = |server: &Server| {
            server.loopback.is_private() || {
                // The server may have ended, and one of the user's may have the port now.
                let listening = listening_on_host(port);
                !listening.is_empty() && listening.iter().all(|it| server.sockets.contains(it))
            }
        };
        let server = lock(&self.by_port).get(&port).cloned();
        server.filter(is_ours).map(|server| server.loopback)
    }

    /// Whether a server is still at `port`. It finds out without disturbing that server with a client.
    pub(crate) fn is_listening(&self, port: u16) -> bool {
        let server = lock(&self.by_port).get(&port).cloned();
        server.is_some_and(|Server { loopback, address, .. }| loopback.is_taken(address))
    }

    /// Whether a server that is not the session's listens at `port` on the user's loopback.
    pub(crate) fn is_users(&self, port: u16) -> bool {
        let listening = listening_on_host(port);
        let by_port = lock(&self.by_port);
        listening
            .iter()
            .any(|inode| by_port.get(&port).is_none_or(|it| !it.sockets.contains(inode)))
    }

    /// Connects to the session's server at `port`, whichever loopback address it listens at.
    pub(crate) fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let refused = || io::Error::from(io::ErrorKind::ConnectionRefused);
        let loopback = self.find(port).or_else(|| lock(&self.unwatched).clone());
        let loopback = loopback.ok_or_else(refused)?;
        let known = lock(&self.by_port).get(&port).and_then(|it| on_loopback(it.address));
        let usual: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let mut addresses = known.into_iter().chain(usual.map(|ip| SocketAddr::new(ip, port)));
        addresses.find_map(|address| loopback.connect(address).ok()).ok_or_else(refused)
    }
}

/// Returns the inode of each TCP socket that listens at `port` outside the jails' own networks.
fn listening_on_host(port: u16) -> Vec<u64> {
    let suffix = format!(":{port:04X}");
    let mut inodes = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open) {
        for line in BufReader::new(table).lines().map_while(Result::ok).skip(1) {
            let fields: Vec<_> = line.split_whitespace().collect();
            // Listening sockets come first, and the rest of the table is slow to read.
            let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else { break };
            inodes.extend(inode.parse::<u64>().ok().filter(|_| local.ends_with(&suffix)));
        }
    }
    inodes
}
