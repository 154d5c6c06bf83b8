//! Limits how many requests run and wait at once, and drains them at shutdown.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::error::ApiError;

/// How long cancelled runs get to stop their subprocesses and write their traces.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub(crate) struct Queue {
    /// One permit for each request that is running or waiting.
    places: Arc<Semaphore>,
    /// One permit for each running request.
    slots: Arc<Semaphore>,
    max_runs: u32,
    is_closed: CancellationToken,
    /// The parent of every run's cancellation token.
    cancel: CancellationToken,
}

/// A permit to run, and the token that cancels the run.
pub(crate) struct Slot {
    pub(crate) cancel: CancellationToken,
    _held: [OwnedSemaphorePermit; 2],
}

impl Queue {
    pub(crate) fn new(max_runs: usize, max_queued: usize) -> Self {
        let [max_runs, max_queued] = [max_runs, max_queued].map(|count| count.min(1 << 24));
        Self {
            places: Semaphore::new(max_runs + max_queued).into(),
            slots: Semaphore::new(max_runs).into(),
            max_runs: max_runs as u32,
            is_closed: CancellationToken::new(),
            cancel: CancellationToken::new(),
        }
    }

    /// Reserves a place in the queue, or fails if it is full. Only a complete request may take one,
    /// or slow clients could fill the queue.
    pub(crate) fn take_place(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        Arc::clone(&self.places).try_acquire_owned().map_err(|_| {
            ApiError::try_again(
                StatusCode::TOO_MANY_REQUESTS,
                "The queue is full (--max-queued-runs). Try again soon.",
            )
        })
    }

    /// Waits for a free slot, in FIFO order. Fails if the server is shutting down.
    pub(crate) async fn wait(&self, place: OwnedSemaphorePermit) -> Result<Slot, ApiError> {
        tokio::select! {
            biased;
            () = self.is_closed.cancelled() => {}
            Ok(slot) = Arc::clone(&self.slots).acquire_owned() => {
                return Ok(Slot { cancel: self.cancel.child_token(), _held: [place, slot] });
            }
        }
        Err(ApiError::try_again(
            StatusCode::SERVICE_UNAVAILABLE,
            "The server is stopping, and this request was not run.",
        ))
    }

    /// Closes the queue and waits for the runs to finish. Cancels any that outlast `grace`.
    pub(crate) async fn drain(&self, grace: Duration) {
        self.is_closed.cancel();
        if tokio::time::timeout(grace, self.slots.acquire_many(self.max_runs)).await.is_err() {
            self.cancel.cancel();
            let _ =
                tokio::time::timeout(CANCEL_TIMEOUT, self.slots.acquire_many(self.max_runs)).await;
        }
    }
}
