//! Serves routes over HTTP, and bounds what idle and slow clients can hold.
//!
//! A connection counts as idle until a handler [keeps](Connection::keep_until_answered) it, which it
//! does for a request that it has accepted. When too many are idle, the oldest is closed, so a new
//! client always gets its turn. Internal to `harness`: this API may change in any release.

mod idle;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::idle::Connection;
use self::idle::IdleConnections;

const MAX_IDLE: u64 = 1024;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// Proxies commonly reuse a connection for 60 or 75 s, and answer 502 if it closes as they do.
const TIMEOUTS: HeaderTimeouts =
    HeaderTimeouts { first: Duration::from_secs(20), next: Duration::from_secs(75 + 20) };

/// How long a connection has until a request's headers must be complete.
#[derive(Clone, Copy)]
struct HeaderTimeouts {
    /// From the connection's start.
    first: Duration,
    /// From the last response.
    next: Duration,
}

/// Serves until `stop` is ready, and then until the open requests are answered. Each request has its
/// [`Connection`] as an extension.
pub async fn serve(listener: TcpListener, routes: Router, stop: impl Future<Output = ()>) {
    // Idle connections must leave file descriptors for the work itself.
    let open_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let max_idle = MAX_IDLE.min(open_files / 2) as usize;
    serve_within(listener, routes, stop, max_idle, TIMEOUTS).await;
}

async fn serve_within(
    mut listener: TcpListener,
    routes: Router,
    stop: impl Future<Output = ()>,
    max_idle: usize,
    timeouts: HeaderTimeouts,
) {
    let idle = Arc::new(IdleConnections::new(max_idle));
    let stopping = CancellationToken::new();
    let mut tasks = JoinSet::new();
    let mut stop = std::pin::pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(_) = tasks.join_next() => {}
            // Unlike tokio's, this `accept` waits out an error such as a lack of file descriptors.
            (stream, _) = Listener::accept(&mut listener) => {
                tasks.spawn(answer(stream, idle.admit(), timeouts, routes.clone(), stopping.clone()));
                // A burst of connections must not evict one whose request has not been read yet.
                tokio::task::yield_now().await;
            }
        }
    }
    drop(listener);
    stopping.cancel();
    while tasks.join_next().await.is_some() {}
}

/// Answers the requests of one connection.
async fn answer(
    stream: TcpStream,
    connection: Connection,
    timeouts: HeaderTimeouts,
    routes: Router,
    stopping: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeouts.next).max_buf_size(MAX_HEADER_BYTES);
    let evicted = connection.evicted();
    let has_request = CancellationToken::new();
    let first_request = tokio::time::timeout(timeouts.first, has_request.clone().cancelled_owned());
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<Incoming>| {
        has_request.cancel();
        request.extensions_mut().insert(connection.clone());
        let answering = connection.idle_on_drop();
        let response = routes.call(request);
        async move {
            // The body owns the guard, so a stream keeps its connection until it ends.
            let holding = move |error| (&answering, error).1;
            response.await.map(|response| response.map(|body| body.map_err(holding)))
        }
    });
    let mut serving = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = &mut serving => return,
        () = evicted.cancelled() => return,
        Err(_) = first_request => return,
        () = stopping.cancelled() => serving.as_mut().graceful_shutdown(),
    }
    let _ = serving.await;
}

#[cfg(test)]
mod tests {
    use axum::Extension;
    use axum::routing::get;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::sync::Notify;

    use super::*;

    const REQUEST: &str = "GET / HTTP/1.1\r\nhost: a\r\n\r\n";

    async fn start(
        routes: Router,
        max_idle: usize,
        timeouts: HeaderTimeouts,
    ) -> impl AsyncFn(&str) -> TcpStream {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve_within(listener, routes, std::future::pending(), max_idle, timeouts));
        async move |sent: &str| {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(sent.as_bytes()).await.unwrap();
            stream
        }
    }

    /// Returns all that the server sends before it closes the connection.
    async fn rest_of(mut stream: TcpStream) -> String {
        let mut text = String::new();
        let reading =
            tokio::time::timeout(Duration::from_secs(60), stream.read_to_string(&mut text));
        let _closed_or_reset = reading.await.unwrap();
        text
    }

    #[tokio::test]
    async fn silence_slow_headers_and_an_unused_keep_alive_time_out_but_a_slow_answer_does_not() {
        let timeout = Duration::from_millis(300);
        let slow = async move || (tokio::time::sleep(2 * timeout).await, "late").1;
        let timeouts = HeaderTimeouts { first: timeout, next: timeout };
        let connect = start(Router::new().route("/", get(slow)), 10, timeouts).await;
        let (silent, partial, whole) =
            (connect("").await, connect("GET /").await, connect(REQUEST).await);
        assert_eq!(rest_of(silent).await, "");
        assert_eq!(rest_of(partial).await, "");
        assert!(rest_of(whole).await.ends_with("late"));
    }

    #[tokio::test]
    async fn a_connection_that_has_had_a_response_outlasts_a_silent_one() {
        let timeouts = HeaderTimeouts { first: Duration::from_millis(300), ..TIMEOUTS };
        let connect = start(Router::new().route("/", get(async || "answer")), 10, timeouts).await;
        let mut used = connect(REQUEST).await;
        assert_eq!(used.read_u8().await.unwrap(), b'H');
        for _ in 0..2 {
            assert_eq!(rest_of(connect("").await).await, "");
        }
        used.write_all(b"GET / HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n").await.unwrap();
        assert_eq!(rest_of(used).await.matches("answer").count(), 2);
    }

    #[tokio::test]
    async fn the_oldest_idle_connection_makes_room_and_a_kept_one_only_once_it_is_answered() {
        let (is_kept, may_answer) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let signals = (Arc::clone(&is_kept), Arc::clone(&may_answer));
        let keep = async move |Extension(connection): Extension<Connection>| {
            connection.keep_until_answered();
            signals.0.notify_one();
            signals.1.notified().await;
            "answer"
        };
        let never = Duration::from_secs(600);
        let timeouts = HeaderTimeouts { first: never, next: never };
        let connect = start(Router::new().route("/", get(keep)), 1, timeouts).await;
        let mut kept = connect(REQUEST).await;
        is_kept.notified().await;
        let (older, newer) = (connect("GET").await, connect("").await);
        assert_eq!(rest_of(older).await, "");

        may_answer.notify_one();
        assert_eq!(kept.read_u8().await.unwrap(), b'H');
        assert_eq!(rest_of(newer).await, "");
        let _newest = connect("").await;
        assert!(rest_of(kept).await.ends_with("answer"));
    }
}
