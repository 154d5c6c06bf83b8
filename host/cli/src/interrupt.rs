//! Ctrl+C and its kin.

use std::io;

use harness::CancellationToken;
use tokio::signal::unix::{SignalKind, signal};

/// A token that the first SIGINT or SIGTERM sets, so that the turn can end cleanly. A second signal
/// does not wait for that.
pub fn on_signal() -> io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if cancel.is_cancelled() {
                std::process::exit(130);
            }
            cancel.cancel();
        }
    });
    Ok(token)
}
