//! The loopback interface as a session's commands see it, and the servers that they run on it.
//!
//! A jail with namespaces has a loopback of its own. Any other jail uses the user's. A session may
//! have several jails at once, and [`Servers`] lets the commands of each reach the servers of all.

mod servers;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io};

use harness_jail_plan::NetworkAccess;
use socket2::{Domain, Socket, Type};
use tokio::sync::mpsc::UnboundedReceiver;

pub(crate) use self::servers::Servers;
use crate::Kind;
use crate::jail::Jail;

const BACKLOG: i32 = 512;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The loopback interface of one jail. It does not keep the jail running.
#[derive(Debug, Clone)]
pub struct Loopback {
    /// The jail that has this loopback to itself, or `None` if it is the user's.
    private_to: Option<Weak<Jail>>,
}

/// What the caller must serve for a command, for as long as the command or a descendant runs.
#[derive(Debug)]
pub struct Connections {
    pub loopback: Loopback,
    /// The listener that the command's proxy variables point at, if it has one.
    pub proxy: Option<TcpListener>,
    pub events: UnboundedReceiver<SocketEvent>,
    /// Tells the user what does not work, if the command could not get a broker.
    pub notice: Option<&'static str>,
}

/// Something that a command does on loopback.
#[derive(Debug)]
pub enum SocketEvent {
    /// It has started a server at this address.
    Listening(SocketAddr),
    /// It wants to connect to a server on the user's loopback, and waits for a decision.
    Connecting(PendingConnect),
}

/// A `connect` call that is held up. Dropping this refuses the connection.
pub struct PendingConnect {
    pub address: SocketAddr,
    /// Whether the server there is one of the session's own, which needs no permission.
    pub is_own_server: bool,
    pub(crate) on_decision: Option<Box<dyn FnOnce(bool) + Send + Sync>>,
}

impl PendingConnect {
    /// Lets this call and the command's later ones to the same address go on. On a private loopback,
    /// the caller must first listen at that address, and forward what arrives.
    pub fn allow(mut self) {
        self.on_decision.take().into_iter().for_each(|decide| decide(true));
    }
}

impl Drop for PendingConnect {
    fn drop(&mut self) {
        self.on_decision.take().into_iter().for_each(|decide| decide(false));
    }
}

impl fmt::Debug for PendingConnect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PendingConnect({})", self.address)
    }
}

impl Loopback {
    pub(crate) fn of(jail: &Arc<Jail>) -> Self {
        let is_private = jail.plan.kind.has_mounts() && jail.plan.network != NetworkAccess::Host;
        Self { private_to: is_private.then(|| Arc::downgrade(jail)) }
    }

    /// Whether this is apart from the user's loopback.
    pub fn is_private(&self) -> bool {
        self.private_to.is_some()
    }

    /// Listens at `address` on this loopback. Fails if it is in use there, or the jail has ended.
    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address)?;
        socket.set_reuse_address(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        Ok(socket.into())
    }

    fn is_taken(&self, address: SocketAddr) -> bool {
        let bind = |socket: Socket| {
            socket.set_reuse_address(true).and_then(|()| socket.bind(&address.into()))
        };
        self.socket(address)
            .and_then(bind)
            .is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
    }

    fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.socket(address)?;
        socket.connect_timeout(&address.into(), CONNECT_TIMEOUT)?;
        Ok(socket.into())
    }

    /// Opens a TCP socket for `address`. A socket stays in the network namespace that it was opened
    /// in, whichever process uses it.
    pub(crate) fn socket(&self, address: SocketAddr) -> io::Result<Socket> {
        match self.private_to.as_ref().map(Weak::upgrade) {
            None => Socket::new(Domain::for_address(address), Type::STREAM, None),
            Some(Some(jail)) if jail.plan.kind == Kind::Namespaces => {
                jail.open_socket(address.is_ipv6()).map(Socket::from)
            }
            Some(_) => Err(io::ErrorKind::NetworkUnreachable.into()),
        }
    }
}

impl PartialEq for Loopback {
    fn eq(&self, other: &Self) -> bool {
        self.private_to.as_ref().map(Weak::as_ptr) == other.private_to.as_ref().map(Weak::as_ptr)
    }
}

/// Returns the loopback address that a connection to `address` leads to, if it leads to one.
pub(crate) fn on_loopback(address: SocketAddr) -> Option<SocketAddr> {
    let ip = match address.ip().to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    ip.is_loopback().then(|| SocketAddr::new(ip, address.port()))
}
