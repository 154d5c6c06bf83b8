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
}

impl Clock {
    pub(crate) fn start() -> Self {
        Self(watch::Sender::new(State { used: Duration::ZERO, since: Some(Instant::now()) }))
    }

    /// Pauses the clock until `waiting` completes.
    pub(crate) async fn pause_for<T>(&self, waiting: impl Future<Output = T>) -> T {
        // Waiters are not woken, because a pause can only postpone the timeout.
        self.0.send_if_modified(|state| {
            *state = State { used: state.total(), since: None };
            false
        });
        let result = waiting.await;
        self.0.send_modify(|state| state.since = Some(Instant::now()));
        result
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

impl State {
    fn total(&self) -> Duration {
        self.used + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
