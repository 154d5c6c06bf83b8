//! The chat in a terminal. It draws only when something has changed, and only what is on the screen,
//! so it costs nothing while idle and no more in a long conversation.
//!
//! Internal to `harness`: this API may change in any release.

mod app;
mod frame;
mod history;
mod input;
mod keys;
mod layout;
mod menu;
mod screen;
mod theme;
mod window;

use std::io;
use std::time::Duration;

use harness::{Result, Status};
use harness_chat::Chat;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};

use self::app::App;
use self::keys::Flow;
pub use self::keys::KEYS;
use self::screen::Screen;

/// The least time between two frames that no key asked for.
const FRAME: Duration = Duration::from_millis(16);
const SPINNER_STEP: Duration = Duration::from_millis(100);

/// Shows the chat, with `typed` in its input, until the user or a signal ends it. However it ends, the
/// terminal is as it was.
pub async fn run(chat: Chat, typed: &str) -> Result<Status> {
    let mut signals = [
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::interrupt(),
        SignalKind::quit(),
    ]
    .map(signal)
    .into_iter()
    .collect::<io::Result<Vec<_>>>()?;
    let mut screen = Screen::enter()?;
    let (mut events, mut changes) = (screen::events()?, chat.changes());
    let (mut app, mut findings) = App::new(chat, typed);
    loop {
        changes.mark_unchanged();
        if app.catch_up().is_closed {
            return Ok(Status::Done);
        }
        screen.draw(|frame| app.draw(frame))?;

        let next_frame = Instant::now() + FRAME;
        let signalled = std::future::poll_fn(|context| {
            let polls = signals.iter_mut().map(|signal| signal.poll_recv(context));
            polls.into_iter().find(std::task::Poll::is_ready).unwrap_or(std::task::Poll::Pending)
        });
        tokio::select! {
            biased;
            _ = signalled => return Ok(Status::Cancelled),
            event = events.recv() => {
                // With none, the terminal is gone.
                let Some(first) = event else { return Ok(Status::Cancelled) };
                for event in std::iter::once(first).chain(std::iter::from_fn(|| events.try_recv().ok())) {
                    match app.handle(event) {
                        Flow::Go => {}
                        Flow::Redraw => screen.clear()?,
                        Flow::Suspend => screen.suspend()?,
                        Flow::Leave => return Ok(Status::Done),
                    }
                }
            }
            Some(finding) = findings.recv() => app.take(finding),
            _ = async { sleep_until(next_frame).await; changes.changed().await } => {}
            () = sleep(SPINNER_STEP), if app.is_spinning() => {}
        }
    }
}
