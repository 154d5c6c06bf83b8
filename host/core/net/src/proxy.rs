//! The filtering proxy, which is a filtered process's only route to the network. It applies the
//! same access check as the package's own requests get.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::network::{BoxError, Route};
use crate::{Error, HostPort, Permit};

const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 16 << 10;

/// The client and server connections to join, once the response to a `CONNECT` is sent.
type Tunnel = (OnUpgrade, TcpStream);

impl Permit {
    /// Serves the proxy until the future is dropped, which closes every connection. No secrets are
    /// added to proxied requests.
    pub async fn serve(
        mut self,
        listener: std::net::TcpListener,
        on_error: impl Fn(&Error) + Send + Sync + 'static,
    ) -> io::Result<Infallible> {
        self.keys.clear();
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let shared = Arc::new((self, on_error));
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            let client = listener.accept().await?.0;
            let shared = Arc::clone(&shared);
            connections.spawn(async move { shared.0.serve_one(client, &shared.1).await });
        }
    }

    async fn serve_one(&self, client: TcpStream, on_error: &(impl Fn(&Error) + Sync)) {
        let (tunnels, mut tunnel) = mpsc::unbounded_channel();
        let answer = |request| async {
            let response = self.answer(request, &tunnels).await.unwrap_or_else(|error| {
                on_error(&error);
                let mut refusal = Response::new(Bytes::from(error.to_string()));
                *refusal.status_mut() = StatusCode::BAD_GATEWAY;
                refusal
            });
            Ok::<_, Infallible>(response.map(Full::new))
        };
        // A broken connection is left for the client to handle.
        let _ = http1::Builder::new()
            .serve_connection(TokioIo::new(client), service_fn(answer))
            .with_upgrades()
            .await;
        if let Ok((upgrade, mut server)) = tunnel.try_recv()
            && let Ok(client) = upgrade.await
        {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut server).await;
        }
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        tunnels: &mpsc::UnboundedSender<Tunnel>,
    ) -> Result<Response<Bytes>, Error> {
        if request.method() == Method::CONNECT {
            let server =
                self.connect(&request.uri().to_string().parse().map_err(Error::Invalid)?).await?;
            let _ = tunnels.send((hyper::upgrade::on(&mut request), server));
            return Ok(Response::default());
        }
        request.headers_mut().remove("proxy-connection");
        self.send(request).await
    }

    pub(crate) async fn connect(&self, place: &HostPort) -> Result<TcpStream, Error> {
        let route = self.route(place, true).await?;
        let connecting = async {
            let addresses = match (self.network.proxy_for(place, true), place.address()) {
                (Some(proxy), _) => return Ok(tunnel_through(&proxy, place).await?),
                (None, Some(address)) => vec![address],
                (None, None) if route == Route::Allowlisted => {
                    return Ok(TcpStream::connect(place.to_string()).await?);
                }
                (None, None) => {
                    self.network.resolver.clone().addresses(place.host.to_string()).await?
                }
            };
            let addresses: Vec<_> =
                addresses.into_iter().map(|it| SocketAddr::new(it, place.port)).collect();
            Ok::<_, BoxError>(TcpStream::connect(addresses.as_slice()).await?)
        };
        let timeout = self.network.limits.timeout;
        let connected = tokio::time::timeout(timeout, connecting).await;
        let connected = connected
            .map_err(|_| Error::TooSlow { place: place.clone(), seconds: timeout.as_secs() })?;
        connected.map_err(|error| Error::unreachable(place, &*error))
    }
}

/// Opens a `CONNECT` tunnel to `place` through the user's own proxy.
async fn tunnel_through(proxy: &Intercept, place: &HostPort) -> io::Result<TcpStream> {
    let uri = proxy.uri();
    let host = uri.host().filter(|_| uri.scheme_str() == Some("http"));
    let host =
        host.ok_or_else(|| io::Error::other("a process can go only through an http:// proxy"))?;
    let mut stream = TcpStream::connect(format!("{host}:{}", uri.port_u16().unwrap_or(80))).await?;
    let password = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let password =
        password.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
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
