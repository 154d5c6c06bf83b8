//! Ctrl+C and its kin.

use std::io;

use harness::CancellationToken;
use tokio::signal::unix::{SignalKind, signal};

/// A token that the first SIGINT or SIGTERM sets, so that the turn can end cleanly. A second signal
/// does not wait for that. They are heard on a thread of their own, since a full pipe blocks ours.
pub fn on_signal() -> io::Result<CancellationToken> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _entered = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let token = CancellationToken::new();
    let cancel = token.clone();
    let listen = async move {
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
    };
    std::thread::Builder::new().spawn(move || runtime.block_on(listen))?;
    Ok(token)
}
