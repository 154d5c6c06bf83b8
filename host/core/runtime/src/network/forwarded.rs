//! Makes a port of the user's machine reachable at the same address in a jail that has its own loopback.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, Weak};

use harness_base::lock;
use harness_jail::Loopback;
use harness_net::HostPort;
use tokio::net::{TcpListener, TcpStream};

/// The forwarded ports of a session. Each stays open for as long as a command holds it.
#[derive(Default)]
pub(super) struct ForwardedPorts(Mutex<Vec<Weak<Forward>>>);

/// A listener in a jail, whose clients are meant for the same address outside.
pub(super) struct Forward {
    loopback: Loopback,
    pub(super) address: SocketAddr,
    pub(super) listener: TcpListener,
}

impl ForwardedPorts {
    /// Forwards `address`, unless it is forwarded already. Fails if it is in use in the jail.
    pub(super) fn open(
        &self,
        loopback: &Loopback,
        address: SocketAddr,
    ) -> io::Result<Arc<Forward>> {
        let mut all = lock(&self.0);
        all.retain(|forward| forward.strong_count() > 0);
        let is_it = |it: &Arc<Forward>| it.address == address && it.loopback == *loopback;
        if let Some(forward) = all.iter().filter_map(Weak::upgrade).find(is_it) {
            return Ok(forward);
        }
        let listener = for_tokio(loopback.listen(address)?)?;
        let forward = Arc::new(Forward { loopback: loopback.clone(), address, listener });
        all.push(Arc::downgrade(&forward));
        Ok(forward)
    }

    /// Forwards each port that the jail does not use for a server of its own.
    pub(super) fn open_all(&self, loopback: &Loopback, ports: &[SocketAddr]) -> Vec<Arc<Forward>> {
        let addresses =
            ports.iter().filter(|_| loopback.is_private()).flat_map(|it| with_twin(*it));
        addresses.flat_map(|address| self.open(loopback, address)).collect()
    }
}

/// Connects to a port of the user's machine.
pub(super) async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    harness_net::connect_to_any(&with_twin(address)).await
}

/// Returns the form of an address in which it is granted.
pub(super) fn as_granted(address: SocketAddr) -> SocketAddr {
    HostPort::from(address).loopback_address().unwrap_or(address)
}

/// Returns 127.0.0.1 and ::1 for either of them, since `localhost` may be one or the other.
pub(super) fn with_twin(address: SocketAddr) -> Vec<SocketAddr> {
    let twins: [SocketAddr; 2] = [
        (Ipv6Addr::LOCALHOST, address.port()).into(),
        (Ipv4Addr::LOCALHOST, address.port()).into(),
    ];
    match twins.contains(&address) {
        true => {
            std::iter::once(address).chain(twins.into_iter().filter(|it| *it != address)).collect()
        }
        false => vec![address],
    }
}

pub(super) fn for_tokio(listener: std::net::TcpListener) -> io::Result<TcpListener> {
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}
