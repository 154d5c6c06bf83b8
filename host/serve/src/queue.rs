//! How many requests run and wait, and how they end when the server does.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use harness::CancellationToken;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::ApiError;

/// For cancelled runs to end their processes and write their traces.
const WIND_DOWN: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub(crate) struct Queue {
    /// For those that run or wait.
    places: Arc<Semaphore>,
    slots: Arc<Semaphore>,
    max_runs: u32,
    is_closed: CancellationToken,
    /// The parent of every run's.
    cancel: CancellationToken,
}

/// The right to run, and what cancels that run.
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

    /// It is taken before the body is read, and so bounds the memory of those that wait.
    pub(crate) fn take_place(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        Arc::clone(&self.places).try_acquire_owned().map_err(|_| {
            ApiError::try_again(
                StatusCode::TOO_MANY_REQUESTS,
                "The queue is full (--max-queued-runs). Try again soon.",
            )
        })
    }

    /// In the order of asking.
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

    /// Returns once nothing runs.
    pub(crate) async fn drain(&self, grace: Duration) {
        self.is_closed.cancel();
        if tokio::time::timeout(grace, self.slots.acquire_many(self.max_runs)).await.is_err() {
            self.cancel.cancel();
            let _ = tokio::time::timeout(WIND_DOWN, self.slots.acquire_many(self.max_runs)).await;
        }
    }
}
