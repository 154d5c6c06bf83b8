//! The terminal front end of the chat. It draws only after a change, and lays out only what is
//! visible, so it uses no CPU while idle and does not slow down in a long conversation.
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
mod viewport;

use std::io;
use std::time::Duration;

use harness_base::Result;
use harness_chat::Chat;
use harness_loop::Status;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};

use self::app::App;
use self::keys::Flow;
pub use self::keys::KEYS;
use self::screen::Screen;

/// The minimum time between redraws caused by changes to the chat. A key press redraws at once.
const FRAME_INTERVAL: Duration = Duration::from_millis(16);
const SPINNER_STEP: Duration = Duration::from_millis(100);

/// Shows the chat, with `typed` in its input, until the user or a signal ends it. The terminal is
/// restored however it ends.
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
    let mut events = screen::events()?;
    let mut changes = chat.changes();
    let (mut app, mut results) = App::new(chat, typed);
    loop {
        changes.mark_unchanged();
        if app.sync_with_chat().is_closed {
            return Ok(Status::Done);
        }
        screen.draw(|frame| app.draw(frame))?;

        let next_frame = Instant::now() + FRAME_INTERVAL;
        let signalled = std::future::poll_fn(|context| {
            let polls = signals.iter_mut().map(|signal| signal.poll_recv(context));
            polls.into_iter().find(std::task::Poll::is_ready).unwrap_or(std::task::Poll::Pending)
        });
        tokio::select! {
            biased;
            _ = signalled => return Ok(Status::Cancelled),
            event = events.recv() => {
                // The channel closes when the terminal is gone.
                let Some(first) = event else { return Ok(Status::Cancelled) };
                for event in std::iter::once(first).chain(std::iter::from_fn(|| events.try_recv().ok())) {
                    match app.handle(event) {
                        Flow::Continue => {}
                        Flow::Redraw => screen.clear()?,
                        Flow::Suspend => screen.suspend()?,
                        Flow::Exit => return Ok(Status::Done),
                    }
                }
            }
            Some(result) = results.recv() => app.apply_result(result),
            _ = async { sleep_until(next_frame).await; changes.changed().await } => {}
            () = sleep(SPINNER_STEP), if app.is_animated() => {}
        }
    }
}
