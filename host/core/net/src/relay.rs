//! Copies bytes both ways between two TCP connections.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use tokio::sync::mpsc;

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

/// Moves the bytes through a pipe, so that they never leave the kernel.
#[cfg(target_os = "linux")]
fn copy(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    use rustix::io::retry_on_intr;
    use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, splice};

    const SMALL_PIPE_BYTES: usize = 64 << 10;
    const LARGE_PIPE_BYTES: usize = 1 << 20;

    let (outlet, inlet) = io::pipe()?;
    let mut is_large = false;
    loop {
        let flags = SpliceFlags::MOVE;
        let mut left = retry_on_intr(|| splice(from, None, &inlet, None, LARGE_PIPE_BYTES, flags))?;
        if left == 0 {
            return Ok(());
        }
        // A user's pipes share a quota, so only a connection that needs a large one gets it.
        if !is_large && left >= SMALL_PIPE_BYTES {
            is_large = true;
            let _ = fcntl_setpipe_size(&inlet, LARGE_PIPE_BYTES);
        }
        while left > 0 {
            left -= retry_on_intr(|| splice(&outlet, None, to, None, left, flags))?;
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn copy(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    io::copy(&mut from, &mut to).map(drop)
}
