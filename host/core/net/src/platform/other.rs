//! Other systems relay a connection through a buffer, with their default congestion control.

use std::io;
use std::net::TcpStream;

pub(crate) fn stop_pacing_on_loopback(_: &TcpStream) {}

pub(crate) fn copy_in_kernel(_from: &TcpStream, _to: &TcpStream) -> Option<io::Result<()>> {
    None
}
