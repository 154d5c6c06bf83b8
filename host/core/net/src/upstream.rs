//! Connects through the user's own proxy, as `HTTPS_PROXY` and its kin name it.

use std::io;

use hyper_util::client::proxy::matcher::Intercept;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::HostPort;

const MAX_HEAD_BYTES: usize = 16 << 10;

/// Connects to the proxy itself.
pub(crate) async fn connect(proxy: &Intercept) -> io::Result<TcpStream> {
    let uri = proxy.uri();
    let host = uri.host().filter(|_| uri.scheme_str() == Some("http"));
    let host =
        host.ok_or_else(|| io::Error::other("a process can go only through an http:// proxy"))?;
    TcpStream::connect(format!("{host}:{}", uri.port_u16().unwrap_or(80))).await
}

/// Returns the header line with the proxy's password, or nothing if it has none.
pub(crate) fn proxy_authorization(proxy: &Intercept) -> String {
    let password = proxy.basic_auth().and_then(|value| value.to_str().ok());
    password.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default()
}

/// Opens a `CONNECT` tunnel to `place`.
pub(crate) async fn tunnel(proxy: &Intercept, place: &HostPort) -> io::Result<TcpStream> {
    let mut stream = connect(proxy).await?;
    let password = proxy_authorization(proxy);
    stream
        .write_all(
            format!("CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{password}\r\n").as_bytes(),
        )
        .await?;

    // Read one byte at a time, since the bytes after the headers belong to the tunnel.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
        head.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&head)
        .split(' ')
        .nth(1)
        .and_then(|status| status.get(..3)?.parse::<u16>().ok())
    {
        Some(200..300) => Ok(stream),
        status => Err(io::Error::other(format!(
            "the user's proxy answered {}",
            status.unwrap_or_default()
        ))),
    }
}
