//! Linux's ways to relay a connection faster.

use std::io;
use std::net::TcpStream;

use rustix::io::retry_on_intr;
use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, splice};

/// BBR, the congestion control of many systems, paces packets with timers, which only costs time on
/// loopback. Reno does not, and any user may choose it.
pub(crate) fn stop_pacing_on_loopback(stream: &TcpStream) {
    if stream.peer_addr().is_ok_and(|peer| peer.ip().is_loopback()) {
        let _ = rustix::net::sockopt::set_tcp_congestion(stream, "reno");
    }
}

/// Copies until `from` ends. Returns `None`, with nothing copied, if the caller must do that itself.
pub(crate) fn copy_in_kernel(from: &TcpStream, to: &TcpStream) -> Option<io::Result<()>> {
    io::pipe().ok().map(|pipe| splice_all(from, pipe, to))
}

/// Moves the bytes through a pipe, so that they never leave the kernel.
fn splice_all(
    from: &TcpStream,
    (outlet, inlet): (io::PipeReader, io::PipeWriter),
    to: &TcpStream,
) -> io::Result<()> {
    const PIPE_BYTES: usize = 1 << 20;

    // This fails once the user's pipes have used up their quota, and a small pipe works too.
    let _ = fcntl_setpipe_size(&inlet, PIPE_BYTES);
    loop {
        let flags = SpliceFlags::MOVE;
        let mut left = retry_on_intr(|| splice(from, None, &inlet, None, PIPE_BYTES, flags))?;
        if left == 0 {
            return Ok(());
        }
        while left > 0 {
            left -= retry_on_intr(|| splice(&outlet, None, to, None, left, flags))?;
        }
    }
}
