//! Lets a filtered process, such as a browser, reach the servers that the session's commands run.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use harness_base::lock;
use http::{Method, Request, Response};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::HostPort;
use crate::network::BoxError;

type Connect = dyn Fn(u16) -> io::Result<std::net::TcpStream> + Send + Sync;

/// One process's way to the session's servers.
pub struct OwnServers {
    connect: Arc<Connect>,
    /// The ports of those that the process has visited.
    visited: Mutex<HashSet<u16>>,
}

impl OwnServers {
    /// `connect` opens a connection to the session's server at a port, and may block.
    pub fn new(
        connect: impl Fn(u16) -> io::Result<std::net::TcpStream> + Send + Sync + 'static,
    ) -> Self {
        Self { connect: Arc::new(connect), visited: Mutex::default() }
    }

    /// Connects to `place` if the session has a server there.
    pub(crate) async fn connect<B>(
        &self,
        place: &HostPort,
        request: &Request<B>,
    ) -> Option<TcpStream> {
        let port = place.loopback_address()?.port();
        if !self.admits(port, request) {
            return None;
        }
        let connect = Arc::clone(&self.connect);
        let server = tokio::task::spawn_blocking(move || connect(port)).await.ok()?.ok()?;
        lock(&self.visited).insert(port);
        server.set_nonblocking(true).and_then(|()| TcpStream::from_std(server)).ok()
    }

    /// A page from the web must not reach a dev server, which serves the project's source. A browser
    /// says in `Sec-Fetch-Site` and `Referer` which page made a request, and no page can forge those.
    fn admits<B>(&self, port: u16, request: &Request<B>) -> bool {
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        let visited = lock(&self.visited);
        let is_own_page = |url: &str| {
            let page = url.parse().ok().and_then(|url| HostPort::of(&url)?.loopback_address());
            page.is_some_and(|page| visited.contains(&page.port()))
        };
        match header("sec-fetch-site") {
            // A tunnel, as for a WebSocket, does not say which page wants it.
            _ if request.method() == Method::CONNECT => visited.contains(&port),
            Some("none") => true,
            Some("same-origin") => visited.contains(&port),
            _ => header("referer").or(header("origin")).is_some_and(is_own_page),
        }
    }
}

/// Sends a request that was addressed to the proxy. The response is streamed.
pub(crate) async fn send(
    server: TcpStream,
    mut request: Request<Incoming>,
) -> Result<Response<Incoming>, BoxError> {
    *request.uri_mut() = request.uri().path_and_query().map_or("/", |it| it.as_str()).parse()?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(server)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?)
}

impl fmt::Debug for OwnServers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OwnServers").finish_non_exhaustive()
    }
}
