//! Lets a filtered process, such as a browser, reach the servers that the session's commands run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, io};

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
    /// Whether the process has gone to one of them of its own accord.
    is_visiting: AtomicBool,
}

impl OwnServers {
    /// `connect` opens a connection to the session's server at a port, and may block.
    pub fn new(
        connect: impl Fn(u16) -> io::Result<std::net::TcpStream> + Send + Sync + 'static,
    ) -> Self {
        Self { connect: Arc::new(connect), is_visiting: AtomicBool::new(false) }
    }

    /// Connects to `place` if the session has a server there.
    ///
    /// A page from the web must not reach a dev server, which serves the project's source. So the first
    /// request must be one that no page made, which browsers show by `Sec-Fetch-Site`.
    pub(crate) async fn connect<B>(
        &self,
        place: &HostPort,
        request: &Request<B>,
    ) -> Option<TcpStream> {
        let port = place.loopback_address()?.port();
        let site = request.headers().get("sec-fetch-site");
        let is_typed =
            request.method() != Method::CONNECT && site.is_some_and(|site| site == "none");
        if !is_typed && !self.is_visiting.load(Ordering::Relaxed) {
            return None;
        }
        let connect = Arc::clone(&self.connect);
        let server = tokio::task::spawn_blocking(move || connect(port)).await.ok()?.ok()?;
        self.is_visiting.store(true, Ordering::Relaxed);
        server.set_nonblocking(true).and_then(|()| TcpStream::from_std(server)).ok()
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
