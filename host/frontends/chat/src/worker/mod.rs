//! The worker thread, which runs the agent. It handles queued messages in order, and during a turn
//! also answers the commands that need not wait.

mod conversation;
mod opening;
mod reports;
mod rewind;

use std::convert::Infallible;
use std::sync::Arc;

use harness_base::{Error, Result};
use harness_providers::served_models;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::conversation::Conversation;
use self::reports::Reports;
use crate::commands::Timing;
use crate::shared::Shared;
use crate::{ChatOptions, Entry, Message};

/// Matches the stack of a main thread, where the agent runs outside a chat.
const STACK_BYTES: usize = 8 << 20;

/// Receives the warnings from closing the session. It holds `None` until the session is closed.
pub(crate) type CloseWarnings = watch::Receiver<Option<Vec<String>>>;

struct Worker {
    shared: Arc<Shared>,
    reports: Reports,
}

pub(crate) fn spawn(
    shared: Arc<Shared>,
    ChatOptions { session, keys, traces, .. }: ChatOptions,
) -> Result<CloseWarnings> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (sender, close_warnings) = watch::channel(None);
    let work = move || {
        let worker = Worker { reports: Reports::new(Arc::clone(&shared), keys), shared };
        let mut conversation = Conversation::new(Arc::clone(&worker.shared), traces);
        sender.send_replace(Some(runtime.block_on(async {
            tokio::select! {
                () = worker.serve(&mut conversation, session) => conversation.close(),
                never = worker.list_models() => match never {},
            }
        })));
        // Do not wait for blocking tasks: a cancelled compilation may still be running.
        runtime.shutdown_background();
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?;
    Ok(close_warnings)
}

impl Worker {
    async fn serve(&self, conversation: &mut Conversation, session: Option<String>) {
        let cancel = self.shared.lock().cancel.clone();
        conversation.begin(session.as_deref(), &cancel).await;
        let mut was_busy = false;
        while let Some((message, cancel)) = self.next(&mut was_busy).await {
            let outcome = match message.timing() {
                Timing::AtOnce => self.reports.answer(&message.text).await,
                // Commands typed meanwhile must wait, as they are for the new conversation.
                Timing::Interrupts => conversation.perform(&message, &cancel).await,
                Timing::Queued => tokio::select! {
                    biased;
                    outcome = conversation.perform(&message, &cancel) => outcome,
                    never = self.answer_during_turn() => match never {},
                },
            };
            // Someone who has just cancelled, or sent a quick command, is there already.
            let can_be_slow = message.is_turn() || message.command().is_none();
            was_busy = !cancel.is_cancelled() && (was_busy || can_be_slow);
            if let Err(error) = outcome {
                self.report_failure(message, &error);
            }
        }
    }

    /// Waits for the next queued message. If there is none and the agent `was_busy`, calls for the user's
    /// attention first. Returns `None` once the chat is closed.
    async fn next(&self, was_busy: &mut bool) -> Option<(Message, CancellationToken)> {
        loop {
            let next = self.shared.change(|state| {
                state.view.work = None;
                let Some(message) = state.view.queue.pop_front() else {
                    state.view.calls_for_attention += u64::from(std::mem::take(was_busy));
                    return None;
                };
                Some((message, state.begin_work("Working")))
            });
            if self.shared.lock().view.is_closed {
                return None;
            } else if next.is_some() {
                return next;
            }
            self.shared.wake.notified().await;
        }
    }

    async fn answer_during_turn(&self) -> Infallible {
        loop {
            self.shared.wake.notified().await;
            while let Some(message) = self.shared.change(|state| {
                let at = state.view.queue.iter().position(|it| it.timing() == Timing::AtOnce)?;
                state.view.queue.remove(at)
            }) {
                if let Err(error) = self.reports.answer(&message.text).await {
                    self.shared.push_entry(Entry::error(error));
                }
            }
        }
    }

    /// Shows the error, and returns the message to the user along with the queued messages that may
    /// depend on it.
    fn report_failure(&self, message: Message, error: &Error) {
        self.shared.change(|state| {
            state.view.push(Entry::error(error));
            state.view.unsent.extend(Some(message).filter(Message::is_turn));
            // After a cancel, the queue holds only messages sent since, so keep them.
            if !state.cancel.is_cancelled() {
                state.interrupt();
            }
        });
    }

    /// Fetches the provider's model list when the user looks for a model, and only once for the
    /// same settings.
    async fn list_models(&self) -> Infallible {
        let mut asked = None;
        loop {
            self.shared.wants_models.notified().await;
            let settings = self.shared.project().model_settings;
            if asked.replace(Arc::clone(&settings)).is_some_and(|it| Arc::ptr_eq(&it, &settings)) {
                continue;
            }
            // Ignore a failure: not every server lists its models, and any name can be typed.
            let served = served_models(&settings).await.unwrap_or_default();
            self.shared.change(|state| {
                state.served_models = served;
                state.view.completions_revision += 1;
            });
        }
    }
}

/// Closes the chat even after a panic, so that no front end waits forever.
impl Drop for Worker {
    fn drop(&mut self) {
        self.shared.change(|state| state.view.is_closed = true);
    }
}
