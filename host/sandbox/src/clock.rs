//! The time that a call has used. Waiting on a process or the user does not count.

use std::time::{Duration, Instant};

use tokio::sync::watch;

#[derive(Clone)]
pub(crate) struct Clock(watch::Sender<Reading>);

#[derive(Clone, Copy)]
struct Reading {
    used: Duration,
    /// `None` while it stands still.
    since: Option<Instant>,
}

impl Clock {
    pub(crate) fn start() -> Self {
        Self(watch::Sender::new(Reading { used: Duration::ZERO, since: Some(Instant::now()) }))
    }

    /// Stands still while `waiting` lasts.
    pub(crate) async fn pause_for<T>(&self, waiting: impl Future<Output = T>) -> T {
        // No one is woken: a pause only puts the limit off.
        self.0.send_if_modified(|reading| {
            *reading = Reading { used: reading.now(), since: None };
            false
        });
        let result = waiting.await;
        self.0.send_modify(|reading| reading.since = Some(Instant::now()));
        result
    }

    pub(crate) async fn reaches(&self, limit: Duration) {
        let mut readings = self.0.subscribe();
        let used = || self.0.borrow().now();
        while let Some(left) = limit.checked_sub(used()) {
            tokio::time::sleep(left).await;
            let _ = readings.wait_for(|reading| reading.since.is_some()).await;
        }
    }
}

impl Reading {
    fn now(&self) -> Duration {
        self.used + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
