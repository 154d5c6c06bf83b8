//! Copies bytes both ways between two TCP connections.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use tokio::sync::mpsc;

use crate::platform;

const BUFFER_BYTES: usize = 64 << 10;

/// Two connections that are joined until both sides have closed.
///
/// The copying has threads of its own, so that a download does not compete with the async runtime. It
/// goes on if this is dropped, because what a client sent just before it exited must still arrive.
#[derive(Debug)]
pub struct Relay {
    /// Closes when both threads have ended.
    running: mpsc::Receiver<()>,
}

impl Relay {
    pub fn start(client: TcpStream, server: TcpStream) -> io::Result<Self> {
        for stream in [&client, &server] {
            stream.set_nonblocking(false)?;
            stream.set_nodelay(true)?;
            platform::stop_pacing_on_loopback(stream);
        }
        let (client, server) = (Arc::new(client), Arc::new(server));
        let (alive, running) = mpsc::channel(1);
        for (from, to) in [(Arc::clone(&client), Arc::clone(&server)), (server, client)] {
            let alive = alive.clone();
            std::thread::Builder::new().spawn(move || {
                // After an error, the other direction must end too.
                let how = if copy(&from, &to).is_ok() { Shutdown::Write } else { Shutdown::Both };
                let _ = to.shutdown(how);
                drop(alive);
            })?;
        }
        Ok(Self { running })
    }

    /// Joins two connections of the async runtime, and waits until both have closed.
    pub async fn run(
        client: tokio::net::TcpStream,
        server: tokio::net::TcpStream,
    ) -> io::Result<()> {
        Self::start(client.into_std()?, server.into_std()?)?.running.recv().await;
        Ok(())
    }
}

/// Copies until `from` ends. Most connections carry little, and need no more than a buffer.
fn copy(from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    loop {
        let length = rustix::io::retry_on_intr(|| rustix::io::read(from, &mut buffer[..]))?;
        if length == 0 {
            return Ok(());
        }
        to.write_all(&buffer[..length])?;
        if length == BUFFER_BYTES
            && let Some(outcome) = platform::copy_in_kernel(from, to)
        {
            return outcome;
        }
    }
}
