//! The terminal front end of the chat. It draws only after a change, and lays out only what is
//! visible, so it uses no CPU while idle and does not slow down in a long conversation.
//!
//! Internal to `harness`: this API may change in any release.

mod app;
mod clipboard;
mod editor;
mod events;
mod frame;
mod history;
mod input;
mod keys;
mod layout;
mod menu;
mod platform;
mod screen;
mod search;
mod theme;
mod viewport;

use std::io;
use std::task::Poll;
use std::time::Duration;

use harness_base::{Result, blocking};
use harness_chat::Chat;
use harness_loop::Status;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until};

use self::app::{App, BackgroundResult};
use self::events::{Events, is_editor_key};
use self::keys::Flow;
pub use self::keys::KEYS;
use self::screen::Screen;

/// The minimum time between redraws caused by changes to the chat. A key press redraws at once.
const FRAME_INTERVAL: Duration = Duration::from_millis(16);
const SPINNER_STEP: Duration = Duration::from_millis(100);

/// How the terminal chat starts.
#[derive(Debug)]
pub struct Start<'a> {
    /// The text that the input starts with.
    pub typed: &'a str,
    /// Whether the bell rings when the agent starts to wait for the user.
    pub has_bell: bool,
}

/// Shows the chat until the user or a signal ends it. However it ends, the terminal is restored, and
/// what is left in the input becomes an unsent message of the chat's.
pub async fn run(chat: Chat, start: Start<'_>) -> Result<Status> {
    let (mut app, results) = App::new(chat, start);
    let status = show(&mut app, results).await;
    app.keep_draft();
    status
}

async fn show(app: &mut App, mut results: UnboundedReceiver<BackgroundResult>) -> Result<Status> {
    let mut from_outside = listen([SignalKind::terminate(), SignalKind::hangup()])?;
    let keyboard_signals = [SignalKind::interrupt(), SignalKind::quit()];
    let mut from_keyboard = listen(keyboard_signals)?;
    let mut screen = Screen::enter()?;
    let mut events = Events::start()?;
    let mut changes = app.chat.changes();
    loop {
        changes.mark_unchanged();
        if app.sync_with_chat().is_closed {
            return Ok(Status::Done);
        }
        screen.draw(|frame| app.draw(frame))?;
        screen.set_title(&app.snapshot.title)?;
        if app.take_bell() {
            screen.notify(&app.snapshot.title)?;
        }

        let next_frame = Instant::now() + FRAME_INTERVAL;
        let pressed = tokio::select! {
            biased;
            () = any_of(&mut from_outside) => return Ok(Status::Cancelled),
            () = any_of(&mut from_keyboard) => return Ok(Status::Cancelled),
            pressed = events.next() => pressed,
            Some(result) = results.recv() => {
                app.apply_result(result);
                continue;
            }
            _ = async { sleep_until(next_frame).await; changes.changed().await } => continue,
            () = sleep(SPINNER_STEP), if app.is_animated() => continue,
        };
        if pressed.is_empty() {
            return Ok(Status::Cancelled);
        }
        for event in pressed {
            let has_paused_events = is_editor_key(&event);
            match app.handle(event) {
                Flow::Continue => {}
                Flow::Redraw => screen.clear()?,
                Flow::Suspend => screen.suspend()?,
                Flow::Copy(text) => screen.copy(&text)?,
                Flow::Edit => {
                    let (chat, draft) = (app.chat.clone(), app.input.text());
                    let editing = blocking(move || editor::edit(&chat, &draft));
                    app.take_edited(screen.lend_to(editing).await?);
                    // A Ctrl+C in the editor was meant for it alone.
                    from_keyboard = listen(keyboard_signals)?;
                }
                Flow::Exit => return Ok(Status::Done),
            }
            if has_paused_events {
                events.resume();
            }
        }
    }
}

fn listen([first, second]: [SignalKind; 2]) -> io::Result<[Signal; 2]> {
    Ok([signal(first)?, signal(second)?])
}

async fn any_of(signals: &mut [Signal]) {
    std::future::poll_fn(|context| {
        let has_come = signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
        if has_come { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}
