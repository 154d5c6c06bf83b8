//! The browser front end of the chat: a server on the loopback interface, and the page it serves.
//!
//! The page's only state is its draft, so a reload loses nothing. The API never sends it HTML, only
//! text and trees of allowlisted elements. Internal to `harness`: this API may change in any
//! release.

mod api;
mod assets;
mod folders;
mod guard;
mod markup;
mod math;
mod setup;
mod updates;

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::any;
use harness_base::{Error, Result};
use harness_chat::Chat;
use harness_config::Settings;
use harness_providers::{configured_model, with_saved_choice};
use tokio::net::TcpListener;
use tokio::sync::SetOnce;

use self::guard::Guard;

/// How long open pages get to receive the final update before the server stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

/// The key bindings that `/help` lists.
pub const KEYS: &[[&str; 2]] = &[
    ["Enter", "Send. During a turn, the model gets it with its next step"],
    ["Alt+Enter", "Queue the message for after the turn"],
    ["Shift+Enter", "A new line"],
    ["Shift+Tab", "Switch the mode: auto, ask, plan"],
    ["Tab", "Complete a /command, a model or an @path"],
    ["Up", "A queued or an earlier message"],
    ["Ctrl+R", "Search the earlier messages"],
    ["Ctrl+G", "Make the box tall, for a long message. Ctrl+Enter then sends"],
    ["Esc", "Cancel the turn"],
];

/// A web server that is bound to its port but not yet serving.
#[derive(Debug)]
pub struct Server {
    /// It is lent first to the setup and then to the chat, so the port is never closed between them.
    listener: std::net::TcpListener,
    port: u16,
    guard: Arc<Guard>,
}

impl Server {
    /// Binds to `port` on 127.0.0.1. Port 0 picks any free port.
    pub async fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::AddrInUse => "is in use, perhaps by another `harness ui`".to_owned(),
                _ => format!("cannot be used: {error}"),
            };
            Error::failed(format_args!("port {port} {cause}"))
                .with_hint("Pass another with --port, or --port 0 for any that is free.")
        })?;
        let listener = listener.into_std()?;
        Ok(Self { port: listener.local_addr()?.port(), guard: Guard::new()?.into(), listener })
    }

    /// Returns the page's URL. It contains the token, so anyone who has it can control the chat.
    pub fn url(&self) -> String {
        self.url_with(self.guard.token())
    }

    /// Opens the page in a browser. Other users can read a process's arguments, so this URL has a
    /// single-use ticket instead of the token.
    pub fn open_browser(&self) -> Result<()> {
        Ok(open::that_detached(self.url_with(&self.guard.issue_ticket()?))?)
    }

    /// Serves the page with no chat, until the user has set up a model in it. Returns `settings`
    /// with that model.
    pub async fn serve_setup(&self, settings: &Settings) -> Result<Settings> {
        let ready = Arc::new(SetOnce::new());
        let (settings, result) = (settings.clone(), Arc::clone(&ready));
        let routes = setup::routes(move |choice| {
            let settings = with_saved_choice(&settings, choice)?;
            configured_model(&settings)?;
            result.set(settings).map_err(|_| Error::failed("another tab has just set up a model"))
        });
        let no_chat = any((StatusCode::PRECONDITION_REQUIRED, "No model is set up yet."));
        let routes = routes.route("/api/{*other}", no_chat);
        self.serve_until(routes, async || _ = ready.wait().await).await?;
        Ok(ready.wait().await.clone())
    }

    /// Serves the page until the chat is closed.
    pub async fn serve(self, chat: Chat) -> Result<()> {
        let in_setup = chat.clone();
        let setup = setup::routes(move |choice| in_setup.use_saved_choice(choice));
        let closed = async || {
            let mut changes = chat.changes();
            while !chat.view(|view| view.is_closed) && changes.changed().await.is_ok() {}
        };
        self.serve_until(api::routes(chat.clone()).merge(setup), closed).await
    }

    /// Serves the page's files, and `api` to those who have the token.
    async fn serve_until(&self, api: Router, end: impl AsyncFn()) -> Result<()> {
        let listener = TcpListener::from_std(self.listener.try_clone()?)?;
        let routes = Arc::clone(&self.guard).protect(assets::routes(), api);
        tokio::select! {
            () = harness_http::serve(listener, routes, end()) => Ok(()),
            () = async { end().await; tokio::time::sleep(SHUTDOWN_GRACE).await } => Ok(()),
        }
    }

    fn url_with(&self, token: &str) -> String {
        format!("http://{}:{}/?token={token}", Ipv4Addr::LOCALHOST, self.port)
    }
}
