//! Turns Ctrl+C and other termination signals into a cancellation.

use std::io;
use std::sync::{Mutex, PoisonError};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// What the next signal cancels. `None` until something listens for one.
static CURRENT: Mutex<Option<CancellationToken>> = Mutex::new(None);

/// A new token, which the next SIGINT or SIGTERM sets so that the work can end cleanly. A second signal
/// does not wait for that.
pub fn on_signal() -> io::Result<CancellationToken> {
    let token = CancellationToken::new();
    if CURRENT.lock().unwrap_or_else(PoisonError::into_inner).replace(token.clone()).is_none() {
        listen()?;
    }
    Ok(token)
}

/// Listens for signals on its own thread, since a write to a full pipe can block the main one.
fn listen() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _entered = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let listen = async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            match &*CURRENT.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(token) if !token.is_cancelled() => token.cancel(),
                _ => std::process::exit(130),
            }
        }
    };
    std::thread::Builder::new().spawn(move || runtime.block_on(listen)).map(drop)
}
