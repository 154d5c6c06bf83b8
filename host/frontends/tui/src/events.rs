//! Reads the terminal's events on a thread of their own.

use std::io;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use tokio::sync::mpsc;

/// The terminal's events. After the key that opens the editor, no more are read until
/// [`Self::resume`], or they would be taken from the editor.
pub(crate) struct Events {
    received: mpsc::UnboundedReceiver<Event>,
    resume: std::sync::mpsc::Sender<()>,
}

impl Events {
    pub(crate) fn start() -> io::Result<Self> {
        let (sender, received) = mpsc::unbounded_channel();
        let (resume, resumed) = std::sync::mpsc::channel();
        // The first poll starts listening for resizes, which must happen before the first frame.
        event::poll(Duration::ZERO)?;
        let read = move || {
            while let Ok(event) = event::read() {
                let pauses = is_editor_key(&event);
                if sender.send(event).is_err() || pauses && resumed.recv().is_err() {
                    return;
                }
            }
        };
        std::thread::Builder::new().spawn(read).map(|_| Self { received, resume })
    }

    /// Waits for an event, and returns all that have come. Returns none once the terminal is gone.
    pub(crate) async fn next(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        self.received.recv_many(&mut events, usize::MAX).await;
        events
    }

    pub(crate) fn resume(&self) {
        let _ = self.resume.send(());
    }
}

pub(crate) fn is_editor_key(event: &Event) -> bool {
    let key = event.as_key_event();
    key.is_some_and(|it| it.code == KeyCode::Char('g') && it.modifiers == KeyModifiers::CONTROL)
}
