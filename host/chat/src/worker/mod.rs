//! The agent's thread. It takes what is queued in order, and meanwhile answers the commands that
//! need not wait.

mod conversation;
mod reports;

use std::convert::Infallible;
use std::sync::Arc;

use harness::{CancellationToken, Error, Result};
use tokio::sync::watch;

use self::conversation::Conversation;
use self::reports::Reports;
use crate::commands::Timing;
use crate::shared::Shared;
use crate::{Entry, Message, Start};

/// As much as a main thread has, which the agent otherwise runs on.
const STACK_BYTES: usize = 8 << 20;

/// Gets the last remarks, once the session is closed.
pub(crate) type Farewell = watch::Receiver<Option<Vec<String>>>;

struct Worker {
    shared: Arc<Shared>,
    reports: Reports,
}

pub(crate) fn spawn(
    shared: Arc<Shared>,
    Start { session, keys, after_turn, .. }: Start,
) -> Result<Farewell> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (farewell, remarks) = watch::channel(None);
    let work = move || {
        let worker = Worker { reports: Reports::new(Arc::clone(&shared), keys), shared };
        let mut conversation = Conversation::new(Arc::clone(&worker.shared), after_turn);
        farewell.send_replace(Some(runtime.block_on(async {
            tokio::select! {
                () = worker.serve(&mut conversation, session) => conversation.close(),
                never = worker.list_models() => match never {},
            }
        })));
        // A cancelled compile may still hold a thread.
        runtime.shutdown_background();
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?;
    Ok(remarks)
}

impl Worker {
    async fn serve(&self, conversation: &mut Conversation, session: Option<String>) {
        let cancel = self.shared.read().cancel.clone();
        conversation.begin(session.as_deref(), &cancel).await;
        while let Some((message, cancel)) = self.next().await {
            let outcome = match message.timing() {
                Timing::AtOnce => self.reports.answer(&message.text),
                // What is asked meanwhile is meant for the conversation that comes of it.
                Timing::Interrupts => conversation.perform(&message, &cancel).await,
                Timing::Queued => tokio::select! {
                    biased;
                    outcome = conversation.perform(&message, &cancel) => outcome,
                    never = self.answer_meanwhile() => match never {},
                },
            };
            if let Err(error) = outcome {
                self.give_up(message, &error);
            }
        }
    }

    /// `None` once the chat is closed.
    async fn next(&self) -> Option<(Message, CancellationToken)> {
        loop {
            let next = self.shared.change(|state| {
                state.view.work = None;
                Some((state.view.queue.pop_front()?, state.begin_work("Working")))
            });
            if self.shared.read().view.is_closed {
                return None;
            } else if next.is_some() {
                return next;
            }
            self.shared.wake.notified().await;
        }
    }

    async fn answer_meanwhile(&self) -> Infallible {
        loop {
            self.shared.wake.notified().await;
            while let Some(message) = self.shared.change(|state| {
                let at = state.view.queue.iter().position(|it| it.timing() == Timing::AtOnce)?;
                state.view.queue.remove(at)
            }) {
                if let Err(error) = self.reports.answer(&message.text) {
                    self.shared.say(Entry::error(error));
                }
            }
        }
    }

    /// A message that could not be sent goes back to the user, and so does what counted on it.
    fn give_up(&self, message: Message, error: &Error) {
        self.shared.change(|state| {
            state.view.push(Entry::error(error));
            state.view.unsent.extend(Some(message).filter(Message::is_turn));
            // After a cancel, the queue has only what was sent since.
            if !state.cancel.is_cancelled() {
                state.interrupt();
            }
        });
    }

    /// A server is asked only when the user looks for a model, and then once.
    async fn list_models(&self) -> Infallible {
        let mut asked = None;
        loop {
            self.shared.wants_models.notified().await;
            let settings = self.shared.project().model_settings;
            if asked.replace(Arc::clone(&settings)).is_some_and(|it| Arc::ptr_eq(&it, &settings)) {
                continue;
            }
            // Not every server has a list, and any name can still be typed.
            let served = settings.served_models().await.unwrap_or_default();
            self.shared.change(|state| {
                state.served_models = served;
                state.view.completions_revision += 1;
            });
        }
    }
}

/// Also after a panic, so that no front end waits for ever.
impl Drop for Worker {
    fn drop(&mut self) {
        self.shared.change(|state| state.view.is_closed = true);
    }
}
