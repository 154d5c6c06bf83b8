//! Measures a call's running time for its timeout. Time spent waiting for a process, another tool
//! or the user does not count.

use std::time::{Duration, Instant};

use tokio::sync::watch;

#[derive(Clone)]
pub(crate) struct Clock(watch::Sender<State>);

#[derive(Clone, Copy)]
struct State {
    used: Duration,
    /// When the clock last started. This is `None` while it is paused.
    since: Option<Instant>,
    /// Several requests can wait at once.
    pauses: usize,
}

/// Ends a pause when it is dropped, as a guest can also abandon what it waits for.
struct Pause<'a>(&'a Clock);

impl Clock {
    pub(crate) fn start() -> Self {
        Self(watch::Sender::new(State {
            used: Duration::ZERO,
            since: Some(Instant::now()),
            pauses: 0,
        }))
    }

    /// Pauses the clock until `waiting` completes.
    pub(crate) async fn pause_for<T>(&self, waiting: impl Future<Output = T>) -> T {
        // Waiters are not woken, because a pause can only postpone the timeout.
        self.0.send_if_modified(|state| {
            *state = State { used: state.total(), since: None, pauses: state.pauses + 1 };
            false
        });
        let _pause = Pause(self);
        waiting.await
    }

    /// Waits until the running time exceeds `limit`.
    pub(crate) async fn reaches(&self, limit: Duration) {
        let mut states = self.0.subscribe();
        let used = || self.0.borrow().total();
        while let Some(left) = limit.checked_sub(used()) {
            tokio::time::sleep(left).await;
            let _ = states.wait_for(|state| state.since.is_some()).await;
        }
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| {
            state.pauses -= 1;
            state.since = (state.pauses == 0).then(Instant::now);
        });
    }
}

impl State {
    fn total(&self) -> Duration {
        self.used + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
