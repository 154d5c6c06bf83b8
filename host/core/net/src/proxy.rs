//! The filtering proxy, which is a filtered process's only route to the network. It applies the
//! same access check as the package's own requests get, and also leads to the session's own servers.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::network::{BoxError, Route};
use crate::own_servers::{self, OwnServers};
use crate::{Error, HostPort, Permit, ProxyGate, upstream};

const MAX_CONNECTIONS: usize = 128;

/// The connections to join, once the response to a `CONNECT` is sent.
struct Tunnel {
    client: OnUpgrade,
    server: TcpStream,
    closed: CancellationToken,
}

impl Permit {
    /// Serves the proxy until the future is dropped, which closes every connection. No secrets are
    /// added to proxied requests.
    pub async fn serve(
        mut self,
        listener: std::net::TcpListener,
        own_servers: OwnServers,
        gate: impl ProxyGate + 'static,
    ) -> io::Result<Infallible> {
        self.keys.clear();
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let shared = Arc::new((self, own_servers, gate));
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            let client = listener.accept().await?.0;
            let shared = Arc::clone(&shared);
            connections.spawn(async move {
                let (permit, own_servers, gate) = &*shared;
                permit.serve_one(client, own_servers, gate).await;
            });
        }
    }

    async fn serve_one(&self, client: TcpStream, own_servers: &OwnServers, gate: &impl ProxyGate) {
        let (tunnels, mut tunnel) = mpsc::unbounded_channel();
        let answer = |request| async {
            let response =
                self.answer(request, own_servers, gate, &tunnels).await.unwrap_or_else(|error| {
                    gate.note_error(&error);
                    let mut refusal = Response::new(Either::Left(Full::from(error.to_string())));
                    *refusal.status_mut() = StatusCode::BAD_GATEWAY;
                    refusal
                });
            Ok::<_, Infallible>(response)
        };
        // A broken connection is left for the client to handle.
        let _ = http1::Builder::new()
            .serve_connection(TokioIo::new(client), service_fn(answer))
            .with_upgrades()
            .await;
        if let Ok(Tunnel { client, mut server, closed }) = tunnel.try_recv()
            && let Ok(mut client) = client.await.map(TokioIo::new)
        {
            tokio::select! {
                // Nothing more may pass once it is closed.
                biased;
                () = closed.cancelled() => {}
                _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
            }
        }
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        own_servers: &OwnServers,
        gate: &impl ProxyGate,
        tunnels: &mpsc::UnboundedSender<Tunnel>,
    ) -> Result<Response<Either<Full<Bytes>, Incoming>>, Error> {
        if request.method() == Method::CONNECT {
            let place = request.uri().to_string().parse().map_err(Error::Invalid)?;
            let (server, closed) = match own_servers.connect(&place, &request).await {
                Some(server) => {
                    gate.note_own_server(&place);
                    (server, CancellationToken::new())
                }
                None => {
                    self.check(&place)?;
                    let closed = gate.admit_tunnel(&place).await.map_err(Error::Withheld)?;
                    (self.connect(&place).await?, closed)
                }
            };
            let _ =
                tunnels.send(Tunnel { client: hyper::upgrade::on(&mut request), server, closed });
            return Ok(Response::new(Either::Left(Full::default())));
        }
        request.headers_mut().remove("proxy-connection");
        let place = request.uri().to_string().parse().ok().and_then(|url| HostPort::of(&url));
        if let Some(place) = place
            && let Some(server) = own_servers.connect(&place, &request).await
        {
            gate.note_own_server(&place);
            let response = own_servers::send(server, request).await;
            return Ok(response
                .map_err(|error| Error::unreachable(&place, &*error))?
                .map(Either::Right));
        }
        Ok(self.send(request, gate).await?.map(|body| Either::Left(Full::new(body))))
    }

    pub(crate) async fn connect(&self, place: &HostPort) -> Result<TcpStream, Error> {
        let route = self.route(place, true).await?;
        let connecting = async {
            let addresses = match (self.network.proxy_for(place, true), place.address()) {
                (Some(proxy), _) => return Ok(upstream::tunnel(&proxy, place).await?),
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
        let connecting = async { connecting.await.map_err(|it| Error::unreachable(place, &*it)) };
        self.within_timeout(place, connecting).await
    }
}
