//! The loopback listener to which the browser is redirected at the end of a login.

use std::io;
use std::net::Ipv4Addr;
use std::num::NonZeroU16;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const RECEIVED: (&str, &str) = ("200 OK", "You can close this page, and go back to the terminal.");
const UNEXPECTED: (&str, &str) = ("404 Not Found", "This is not the login that harness waits for.");

#[derive(Debug)]
pub(super) struct Callback {
    listener: TcpListener,
    pub(super) url: Url,
}

impl Callback {
    /// Listens on `port`, or on any that is free.
    pub(super) async fn bind(port: Option<NonZeroU16>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.map_or(0, u16::from))).await?;
        // A fixed port belongs to a client that was registered by hand, and such forms, like
        // other agents, expect `localhost`.
        let host = if port.is_some() { "localhost" } else { "127.0.0.1" };
        let url = format!("http://{host}:{}/callback", listener.local_addr()?.port());
        Ok(Self { listener, url: url.parse().map_err(io::Error::other)? })
    }

    /// Returns the URL of the first request that `is_expected`. A browser also opens connections
    /// that it never uses, so they are all served at once.
    pub(super) async fn wait(&self, is_expected: impl Fn(&Url) -> bool) -> io::Result<Url> {
        let mut requests = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => requests.push(self.serve(accepted?.0, &is_expected)),
                Some(served) = requests.next() => if let Some(url) = served {
                    return Ok(url);
                },
            }
        }
    }

    async fn serve(
        &self,
        mut stream: TcpStream,
        is_expected: &impl Fn(&Url) -> bool,
    ) -> Option<Url> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let request_line = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = self.url.join(request_line.split(' ').nth(1)?).ok().filter(is_expected);
        let (status, text) = if url.is_some() { RECEIVED } else { UNEXPECTED };
        let response = format!(
            "HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{text}",
            text.len()
        );
        // The login goes on even if the browser has gone.
        let _ = stream.write_all(response.as_bytes()).await;
        url
    }
}
