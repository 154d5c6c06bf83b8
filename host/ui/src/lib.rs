//! The chat in a browser: a server on loopback, and the page that it carries.
//!
//! The page holds no state but its draft, so a reload loses nothing. It is sent no HTML either, only
//! text and trees of known elements. Internal to `harness`: this API may change in any release.

mod api;
mod assets;
mod folders;
mod guard;
mod markup;
mod math;
mod updates;

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use harness::{Error, Result};
use harness_chat::Chat;
use tokio::net::TcpListener;

use self::guard::Guard;

/// How long the pages get to hear of the end.
const FAREWELL: Duration = Duration::from_secs(1);

/// For `/help`.
pub const KEYS: &[[&str; 2]] = &[
    ["Enter", "Send. During a turn, the message is queued"],
    ["Shift+Enter", "A new line"],
    ["Tab", "Complete a /command, a model or an @path"],
    ["Up", "Earlier messages"],
    ["Esc", "Cancel the turn"],
];

#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    port: u16,
    guard: Arc<Guard>,
}

impl Server {
    /// Port 0 takes any that is free.
    pub async fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::AddrInUse => "is in use, perhaps by another `harness ui`".to_owned(),
                _ => format!("cannot be used: {error}"),
            };
            Error::failed(format_args!(
                "port {port} {cause}\nPass another with --port, or --port 0 for any that is free."
            ))
        })?;
        Ok(Self { port: listener.local_addr()?.port(), guard: Guard::new()?.into(), listener })
    }

    /// Whoever has it can drive the chat.
    pub fn url(&self) -> String {
        self.url_with(self.guard.token())
    }

    /// Others can read a program's arguments, so the browser's address works only once.
    pub fn open_browser(&self) -> Result<()> {
        Ok(open::that_detached(self.url_with(&self.guard.issue_ticket()?))?)
    }

    /// Until the chat is closed.
    pub async fn serve(self, chat: Chat) -> Result<()> {
        let closed = |chat: Chat| async move {
            let mut changes = chat.changes();
            while !chat.view(|view| view.is_closed) && changes.changed().await.is_ok() {}
        };
        let routes = self.guard.around(assets::routes(), api::routes(chat.clone()));
        let listener = self.listener.tap_io(|stream| _ = stream.set_nodelay(true));
        tokio::select! {
            served = axum::serve(listener, routes).with_graceful_shutdown(closed(chat.clone())) => Ok(served?),
            () = async { closed(chat).await; tokio::time::sleep(FAREWELL).await } => Ok(()),
        }
    }

    fn url_with(&self, token: &str) -> String {
        format!("http://{}:{}/?token={token}", Ipv4Addr::LOCALHOST, self.port)
    }
}
