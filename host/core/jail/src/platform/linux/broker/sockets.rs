//! Answers a command's `connect` and `listen` calls.
//!
//! With namespaces, the broker notices servers, joins the loopbacks of the session's jails, and holds a
//! connection up while the user is asked.
//!
//! Under Landlock, which cannot tell one address from another, it is the guard. It then makes each
//! call itself, on its own copy of the arguments, so that a command cannot change them after the check.

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

use harness_base::lock;
use rustix::io::Errno;
use socket2::{Socket, Type};
use tokio::sync::mpsc::UnboundedSender;

use crate::loopback::{Loopback, PendingConnect, Servers, SocketEvent, on_loopback};
use crate::platform::linux::notify::{Call, Reply};

const MAX_ADDRESS_BYTES: usize = size_of::<libc::sockaddr_in6>();
const LOOPBACK_DEVICE: &[u8] = b"lo";

pub(crate) struct SocketBroker {
    pub(crate) process: String,
    pub(crate) loopback: Loopback,
    pub(crate) servers: Arc<Servers>,
    pub(crate) events: UnboundedSender<SocketEvent>,
    /// Whether the broker is all that keeps the command off the network.
    pub(crate) is_guard: bool,
    /// Whether the jail itself limits what a Unix socket can connect to.
    pub(crate) has_unix_sockets: bool,
    /// Whether the command has the host's network, and so need not ask.
    pub(crate) has_network: bool,
    /// The addresses that need no further decision: the proxy's, and those that were allowed.
    pub(crate) allowed: Mutex<HashSet<SocketAddr>>,
}

/// A `connect` call, with the broker's copies of its arguments.
struct Attempt {
    socket: Socket,
    address: SocketAddr,
}

impl SocketBroker {
    /// Returns the reply to a call that the broker has no business with, or cannot inspect.
    fn give_up(&self, error: io::Error) -> Reply {
        if self.is_guard { Reply::Done(Err(error)) } else { Reply::Proceed }
    }

    pub(super) fn listen(&self, call: &Call) -> Reply {
        self.start_listening(call).unwrap_or_else(|error| self.give_up(error))
    }

    fn start_listening(&self, call: &Call) -> io::Result<Reply> {
        let socket = Socket::from(call.descriptor(0)?);
        let backlog = call.argument(1) as i32;
        let Some(address) = socket.local_addr()?.as_socket() else {
            return Ok(if self.is_guard {
                Reply::done(socket.listen(backlog))
            } else {
                Reply::Proceed
            });
        };
        if self.is_guard {
            keep_on_loopback(&socket)?;
            // With SO_REUSEPORT, it could otherwise take connections that are meant for the user.
            if self.servers.is_users(address.port()) {
                return Err(Errno::ADDRINUSE.into());
            }
        }
        socket.listen(backlog)?;
        // A socket that had no port has one now.
        let address = socket.local_addr()?.as_socket().unwrap_or(address);
        self.servers.add(
            &self.process,
            &self.loopback,
            address,
            rustix::fs::fstat(&socket)?.st_ino,
        );
        let _ = self.events.send(SocketEvent::Listening(address));
        Ok(Reply::done(Ok(())))
    }

    pub(super) fn connect(self: &Arc<Self>, call: Call) {
        let attempt = match self.inspect(&call) {
            Ok(Some(attempt)) => attempt,
            Ok(None) => return call.reply(Reply::Proceed),
            Err(error) => return call.reply(self.give_up(error)),
        };
        let Some(address) = on_loopback(attempt.address) else {
            return call.reply(self.give_up(Errno::NETUNREACH.into()));
        };
        if lock(&self.allowed).contains(&address) {
            return self.complete(call, attempt);
        }
        let is_users = || self.servers.is_users(address.port());
        let reply = match self.servers.find(address.port()) {
            Some(loopback) if loopback == self.loopback => return self.complete(call, attempt),
            _ if self.has_network && is_users() => Reply::Proceed,
            Some(loopback) if loopback.is_private() => {
                let moved = move_to(&loopback, &call, &attempt);
                moved.map_or_else(|error| self.give_up(error), |()| Reply::Proceed)
            }
            Some(_) => return self.hold(call, attempt, address, true),
            None if is_users() => return self.hold(call, attempt, address, false),
            None => self.give_up(Errno::CONNREFUSED.into()),
        };
        call.reply(reply);
    }

    /// Copies the arguments of a call. Returns `None` for a Unix socket that may connect.
    fn inspect(&self, call: &Call) -> io::Result<Option<Attempt>> {
        let bytes = call.memory(1, (call.argument(2) as usize).min(MAX_ADDRESS_BYTES))?;
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
        let ip = match i32::from(libc::sa_family_t::from_ne_bytes(*family)) {
            libc::AF_UNIX if self.has_unix_sockets => return Ok(None),
            libc::AF_INET => {
                rest.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|it| (*it).into())
            }
            libc::AF_INET6 => {
                rest.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|it| (*it).into())
            }
            _ => return Err(Errno::PERM.into()),
        };
        let (ip, port): (IpAddr, _) = ip.zip(rest.first_chunk()).ok_or(Errno::INVAL)?;
        let socket = Socket::from(call.descriptor(0)?);
        if socket.r#type()? != Type::STREAM {
            return Err(Errno::PERM.into());
        }
        Ok(Some(Attempt { socket, address: SocketAddr::new(ip, u16::from_be_bytes(*port)) }))
    }

    /// Lets an allowed call go through.
    fn complete(&self, call: Call, Attempt { socket, address }: Attempt) {
        if !self.is_guard {
            return call.reply(Reply::Proceed);
        }
        let may_block = !socket.nonblocking().unwrap_or(false);
        let connect = move || {
            call.reply(Reply::done(
                keep_on_loopback(&socket).and_then(|()| socket.connect(&address.into())),
            ));
        };
        // The server may need the broker before it can accept.
        if may_block { drop(std::thread::spawn(connect)) } else { connect() }
    }

    /// Leaves the call waiting, and hands the decision to whoever serves the command.
    fn hold(
        self: &Arc<Self>,
        call: Call,
        attempt: Attempt,
        address: SocketAddr,
        is_own_server: bool,
    ) {
        let broker = Arc::clone(self);
        let on_decision = move |is_allowed: bool| {
            if !is_allowed {
                return call.reply(Reply::Done(Err(Errno::CONNREFUSED.into())));
            }
            // The port of one of the session's servers may be the user's by the next time.
            lock(&broker.allowed).extend((!is_own_server).then_some(address));
            broker.complete(call, attempt);
        };
        let pending =
            PendingConnect { address, is_own_server, on_decision: Some(Box::new(on_decision)) };
        let _ = self.events.send(SocketEvent::Connecting(pending));
    }
}

/// Binds a socket to the loopback device, so that even a server at 0.0.0.0 is out of other machines'
/// reach. Undoing that takes a capability that no command has.
fn keep_on_loopback(socket: &Socket) -> io::Result<()> {
    match socket.device()? {
        None => socket.bind_device(Some(LOOPBACK_DEVICE)),
        Some(device) if device == LOOPBACK_DEVICE => Ok(()),
        Some(_) => Err(Errno::NETUNREACH.into()),
    }
}

/// Replaces the command's socket with a like one on the loopback of another jail.
fn move_to(
    loopback: &Loopback,
    call: &Call,
    Attempt { socket, address }: &Attempt,
) -> io::Result<()> {
    // Some programs call `connect` again to learn how the first call ended.
    if socket.local_addr()?.as_socket().is_some_and(|own| own.port() != 0) {
        return Ok(());
    }
    let moved = loopback.socket(*address)?;
    moved.set_nonblocking(socket.nonblocking()?)?;
    moved.set_tcp_nodelay(socket.tcp_nodelay()?)?;
    call.replace_descriptor(0, &moved)
}
