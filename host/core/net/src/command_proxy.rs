//! One connection to a command's proxy. The proxy reads the head of the first request, and after that
//! only passes bytes on, so a download has no size limit and arrives exactly as it was sent.
//!
//! Whether the connection is allowed is the caller's decision.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use http::Uri;
use hyper_util::client::proxy::matcher::Intercept;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::address::{Zone, is_local_name};
use crate::upstream::{self, is_socks, proxy_authorization};
use crate::{HostPort, Network, Relay};

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;
/// How long one address gets before the next is tried, and how long the last one gets.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(3);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Headers that are about the connection to the proxy, or that the proxy writes itself.
const NOT_FORWARDED: [&str; 5] =
    ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];

/// A client that waits for the proxy's answer.
#[derive(Debug)]
pub struct ProxyRequest {
    pub place: HostPort,
    client: TcpStream,
    /// The request to pass on, or `None` for a `CONNECT`.
    plain: Option<PlainRequest>,
    /// What the client sent after the head.
    early_bytes: Vec<u8>,
}

#[derive(Debug)]
struct PlainRequest {
    method: String,
    uri: Uri,
    headers: Vec<(String, Vec<u8>)>,
}

/// Where a connection would go.
#[derive(Debug)]
pub enum Destination {
    Addresses(Vec<SocketAddr>),
    /// The user's own proxy, which resolves the name.
    UsersProxy(Box<Intercept>),
}

impl ProxyRequest {
    /// Reads a request's head. Fails if the client hangs up, or does not speak to a proxy.
    pub async fn read(mut client: TcpStream) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(4096);
        while bytes.len() < MAX_HEAD_BYTES && client.read_buf(&mut bytes).await? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut head = httparse::Request::new(&mut headers);
            match head.parse(&bytes) {
                Ok(httparse::Status::Partial) => {}
                Ok(httparse::Status::Complete(length)) => {
                    let Some((place, plain)) = understand(&head) else { break };
                    return Ok(Self { place, client, plain, early_bytes: bytes[length..].into() });
                }
                Err(_) => break,
            }
        }
        let text = "This proxy takes CONNECT HOST:PORT, and requests for whole http:// URLs.";
        respond(client, "400 Bad Request", text).await;
        Err(io::ErrorKind::InvalidData.into())
    }

    /// Looks the place up. Call this only once the place is allowed, since a DNS query carries data.
    pub async fn resolve(&self, network: &Network) -> io::Result<Destination> {
        match network.proxy_for(&self.place, self.plain.is_none()) {
            Some(proxy) => Ok(Destination::UsersProxy(proxy.into())),
            None => {
                let addresses = tokio::net::lookup_host(self.place.to_string()).await?;
                Ok(Destination::Addresses(addresses.collect()))
            }
        }
    }

    /// Returns the closest zone that the connection might lead to.
    pub fn zone(&self, destination: &Destination) -> Zone {
        let closest = |addresses: &mut dyn Iterator<Item = IpAddr>| addresses.map(Zone::of).max();
        let known = match destination {
            Destination::Addresses(addresses) => closest(&mut addresses.iter().map(SocketAddr::ip)),
            Destination::UsersProxy(_) => closest(&mut self.place.address().into_iter()),
        };
        known.unwrap_or(if is_local_name(&self.place.host()) {
            Zone::Private
        } else {
            Zone::Public
        })
    }

    /// Opens the connection that [`Self::forward`] needs.
    pub async fn connect(&self, destination: &Destination) -> io::Result<TcpStream> {
        let connecting = async {
            match destination {
                Destination::Addresses(addresses) => connect_to_any(addresses).await,
                Destination::UsersProxy(proxy) if self.plain.is_some() && !is_socks(proxy) => {
                    upstream::connect(proxy).await
                }
                Destination::UsersProxy(proxy) => upstream::tunnel(proxy, &self.place).await,
            }
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connecting).await?
    }

    pub async fn refuse(self, why: &str) {
        respond(self.client, "403 Forbidden", why).await;
    }

    pub async fn fail(self, why: &str) {
        respond(self.client, "502 Bad Gateway", why).await;
    }

    /// Joins the client to the server, until both have closed.
    pub async fn forward(
        mut self,
        mut server: TcpStream,
        destination: &Destination,
    ) -> io::Result<()> {
        match (&self.plain, destination) {
            (None, _) => {
                self.client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?
            }
            (Some(plain), Destination::UsersProxy(proxy)) if !is_socks(proxy) => {
                // The user's proxy would take a second request for any host, so it gets only this one.
                let Some(length) = plain.body_length() else {
                    let text = "Through the user's proxy, a plain request needs a Content-Length.";
                    respond(self.client, "411 Length Required", text).await;
                    return Ok(());
                };
                server.write_all(&plain.head(Some(proxy))).await?;
                let (client_input, mut client_output) = self.client.split();
                let (mut server_input, mut server_output) = server.split();
                let mut body = self.early_bytes.as_slice().chain(client_input).take(length);
                let upload = tokio::io::copy(&mut body, &mut server_output);
                let download = async {
                    tokio::io::copy(&mut server_input, &mut client_output).await?;
                    client_output.shutdown().await
                };
                return tokio::join!(upload, download).1;
            }
            (Some(plain), _) => server.write_all(&plain.head(None)).await?,
        }
        server.write_all(&self.early_bytes).await?;
        Relay::run(self.client, server).await
    }
}

impl PlainRequest {
    fn header(&self, wanted: &str) -> impl Iterator<Item = &[u8]> {
        let named = self.headers.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(wanted));
        named.map(|(_, value)| value.as_slice())
    }

    /// Returns `None` unless the length is known beyond doubt.
    fn body_length(&self) -> Option<u64> {
        match self.header("content-length").collect::<Vec<_>>()[..] {
            _ if self.header("transfer-encoding").next().is_some() => None,
            [] => Some(0),
            [length] => str::from_utf8(length).ok()?.trim().parse().ok(),
            _ => None,
        }
    }

    /// Writes the head for the server, or for the user's proxy. It asks for the connection to be
    /// closed after the response, because the client's next request may be for another host.
    fn head(&self, proxy: Option<&Intercept>) -> Vec<u8> {
        let Self { method, uri, headers } = self;
        let host =
            uri.authority().map_or("", |it| it.as_str().rsplit('@').next().unwrap_or_default());
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let origin = proxy.map(|_| format!("http://{host}")).unwrap_or_default();
        let mut head = format!(
            "{method} {origin}{}{query} HTTP/1.1\r\nHost: {host}\r\nConnection: {}\r\n{}",
            uri.path(),
            if self.header("upgrade").next().is_some() { "upgrade, close" } else { "close" },
            proxy.map(proxy_authorization).unwrap_or_default(),
        )
        .into_bytes();
        for (name, value) in headers {
            if !NOT_FORWARDED.iter().any(|dropped| name.eq_ignore_ascii_case(dropped)) {
                head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
            }
        }
        head.extend(b"\r\n");
        head
    }
}

fn understand(head: &httparse::Request<'_, '_>) -> Option<(HostPort, Option<PlainRequest>)> {
    let (method, target) = head.method.zip(head.path)?;
    if method == "CONNECT" {
        return Some((target.parse().ok()?, None));
    }
    let uri = target.parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("http"))?;
    let place = format!("{}:{}", uri.host()?, uri.port_u16().unwrap_or(80)).parse().ok()?;
    let headers = head.headers.iter().map(|it| (it.name.to_owned(), it.value.to_owned())).collect();
    Some((place, Some(PlainRequest { method: method.to_owned(), uri, headers })))
}

/// Connects to the first of these addresses that answers.
pub async fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or(io::ErrorKind::AddrNotAvailable)?;
    for address in others {
        if let Ok(Ok(stream)) =
            tokio::time::timeout(ATTEMPT_TIMEOUT, TcpStream::connect(address)).await
        {
            return Ok(stream);
        }
    }
    TcpStream::connect(last).await
}

/// Sends a last response. A client that has gone needs none, so errors are ignored.
async fn respond(mut client: TcpStream, status: &str, text: &str) {
    let length = text.len() + 1;
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{text}\n"
    );
    let _ = client.write_all(response.as_bytes()).await;
    let _ = client.shutdown().await;
    // Closing with unread input would reset the connection, and the client might miss the response.
    let _ =
        tokio::time::timeout(ATTEMPT_TIMEOUT, tokio::io::copy(&mut client, &mut tokio::io::sink()))
            .await;
}
