//! Connects through the user's own proxy, as `HTTPS_PROXY` and its kin name it.

use std::io;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::client::proxy::matcher::Intercept;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tower_service::Service;

use crate::HostPort;

const MAX_HEAD_BYTES: usize = 16 << 10;
const SOCKS_PORT: u16 = 1080;

/// Whether the proxy speaks SOCKS5, and so only opens tunnels.
pub(crate) fn is_socks(proxy: &Intercept) -> bool {
    matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h"))
}

/// Connects to the proxy itself.
pub(crate) async fn connect(proxy: &Intercept) -> io::Result<TcpStream> {
    let uri = proxy.uri();
    let host = uri.host().filter(|_| uri.scheme_str() == Some("http"));
    let host = host.ok_or_else(|| {
        io::Error::other("a process can go only through an http:// or socks5:// proxy")
    })?;
    TcpStream::connect(format!("{host}:{}", uri.port_u16().unwrap_or(80))).await
}

/// Returns the header line with the proxy's password, or nothing if it has none.
pub(crate) fn proxy_authorization(proxy: &Intercept) -> String {
    let password = proxy.basic_auth().and_then(|value| value.to_str().ok());
    password.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default()
}

/// Opens a tunnel to `place`. The proxy resolves its name.
pub(crate) async fn tunnel(proxy: &Intercept, place: &HostPort) -> io::Result<TcpStream> {
    if is_socks(proxy) { socks_tunnel(proxy, place).await } else { http_tunnel(proxy, place).await }
}

async fn socks_tunnel(proxy: &Intercept, place: &HostPort) -> io::Result<TcpStream> {
    let uri = |place: &dyn std::fmt::Display| {
        format!("http://{place}").parse::<Uri>().map_err(io::Error::other)
    };
    let host = proxy.uri().host().unwrap_or_default();
    let port = proxy.uri().port_u16().unwrap_or(SOCKS_PORT);
    let mut socks = SocksV5::new(uri(&format!("{host}:{port}"))?, HttpConnector::new());
    if let Some((user, password)) = proxy.raw_auth() {
        socks = socks.with_auth(user.to_owned(), password.to_owned());
    }
    Ok(socks.call(uri(place)?).await.map_err(io::Error::other)?.into_inner())
}

async fn http_tunnel(proxy: &Intercept, place: &HostPort) -> io::Result<TcpStream> {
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
