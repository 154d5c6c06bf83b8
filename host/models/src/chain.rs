//! The one layer of retries, and of fallback from one model to the next.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::{ErrorKind, Model, ModelError, OnProgress, Progress, Reply, Transcript, lock};

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// While another model stands ready. Not none, as a switch loses the provider's cache.
const HASTY: Patience =
    Patience { max_retries: 2, outlasts_rate_limits: false, max_wait: Duration::from_secs(10) };

/// How long one model is tried for one reply.
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    pub max_retries: u32,
    /// Whether only `max_wait` ends the retries of a rate limit.
    pub outlasts_rate_limits: bool,
    /// Of all the waits together.
    pub max_wait: Duration,
}

/// Models in order of preference. One that takes over stays until it fails itself.
pub struct Chain {
    models: Vec<Box<dyn Model>>,
    patience: Patience,
    current: AtomicUsize,
    /// Told before the first reply.
    notices: Mutex<Vec<String>>,
}

/// A model that failed its short try, and may recover.
struct Resting {
    at: usize,
    until: Instant,
    error: ModelError,
}

impl Chain {
    pub fn new(
        first: Box<dyn Model>,
        fallbacks: Vec<Box<dyn Model>>,
        patience: Patience,
        notices: Vec<String>,
    ) -> Self {
        let models = [first].into_iter().chain(fallbacks).collect();
        Self { models, patience, current: AtomicUsize::new(0), notices: notices.into() }
    }

    fn current(&self) -> &dyn Model {
        &*self.models[self.current.load(Relaxed)]
    }
}

#[async_trait::async_trait]
impl Model for Chain {
    fn name(&self) -> &str {
        self.current().name()
    }

    fn context_tokens(&self) -> Option<usize> {
        self.current().context_tokens()
    }

    /// Each model gets a short try. Only when none answers are those waited for that may recover.
    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let notices = std::mem::take(&mut *lock(&self.notices));
        notices.iter().for_each(|notice| on_progress(Progress::Notice(notice)));

        let (first, count) = (self.current.load(Relaxed), self.models.len());
        let mut untried = (1..count).map(|step| (first + step) % count).peekable();
        let (mut at, mut resting, mut is_second_try) = (first, Vec::<Resting>::new(), false);
        loop {
            let is_hasty = (untried.peek().is_some() || !resting.is_empty()) && !is_second_try;
            let patience = if is_hasty { self.patience.at_most(HASTY) } else { self.patience };
            let model = &*self.models[at];
            let (error, why) = match retried(model, patience, transcript, on_progress).await {
                Ok(reply) => {
                    self.current.store(at, Relaxed);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            match error.kind {
                ErrorKind::RateLimit { retry_after } | ErrorKind::Transient { retry_after } => {
                    let wait = retry_after.unwrap_or_default();
                    if is_hasty && wait <= self.patience.max_wait {
                        resting.push(Resting {
                            at,
                            until: Instant::now() + wait,
                            error: error.clone(),
                        });
                    }
                }
                ErrorKind::Quota => {}
                // A wrong key or request is for the user to mend, and a fallback would hide it.
                _ if at == first => return Err(error),
                _ => {}
            }

            resting.sort_by_key(|it| std::cmp::Reverse(it.until));
            let rested = resting.pop_if(|_| untried.peek().is_none());
            let Some(next) = rested.as_ref().map(|it| it.at).or_else(|| untried.next()) else {
                return Err(why.map_or(error.clone(), |why| error.with_fix(why)));
            };
            if next != at {
                let (from, to) = (model.name(), self.models[next].name());
                on_progress(Progress::Switch { from, to, error: &error });
            }
            (at, is_second_try) = (next, rested.is_some());
            if let Some(Resting { until, error, .. }) =
                rested.filter(|it| it.until > Instant::now())
            {
                let (wait, of) = (until - Instant::now(), self.patience.max_retries);
                on_progress(Progress::Retry { attempt: 1, of, wait, error: &error });
                tokio::time::sleep(wait).await;
            }
        }
    }
}

impl Patience {
    fn at_most(self, other: Self) -> Self {
        Self {
            max_retries: self.max_retries.min(other.max_retries),
            outlasts_rate_limits: self.outlasts_rate_limits && other.outlasts_rate_limits,
            max_wait: self.max_wait.min(other.max_wait),
        }
    }
}

/// Fails with the last error and, if that might have passed, why there was no other try.
async fn retried(
    model: &dyn Model,
    patience: Patience,
    transcript: &Transcript,
    on_progress: OnProgress<'_>,
) -> Result<Reply, (ModelError, Option<String>)> {
    let Patience { max_retries, max_wait, .. } = patience;
    let (mut attempt, mut counted, mut waited) = (0_u32, 0, Duration::ZERO);
    loop {
        let error = match model.reply(transcript, on_progress).await {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        let (asked, counts) = match error.kind {
            ErrorKind::Transient { retry_after } => (retry_after, true),
            ErrorKind::RateLimit { retry_after } => (retry_after, !patience.outlasts_rate_limits),
            _ => return Err((error, None)),
        };
        let backoff = |attempt| harness_http::backoff(FIRST_WAIT, attempt);
        // A server that keeps asking for no wait is not hammered for ever.
        let least = attempt.checked_sub(max_retries).map(backoff).unwrap_or_default();
        let wait = asked.map_or_else(|| backoff(attempt), |asked| asked.max(least));
        waited = waited.saturating_add(wait);
        if counts && counted == max_retries {
            return Err((error, Some(format!("Gave up after {attempt} retries (max_retries)."))));
        } else if waited > max_wait {
            let why = format!(
                "It asks for a wait of {} s, which would pass max_wait_seconds ({}). Try again then, or set a `fallback`.",
                wait.as_secs(),
                max_wait.as_secs()
            );
            return Err((error, Some(why)));
        }
        (attempt, counted) = (attempt + 1, counted + u32::from(counts));
        on_progress(Progress::Retry { attempt, of: max_retries, wait, error: &error });
        tokio::time::sleep(wait).await;
    }
}

impl std::fmt::Debug for Chain {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.models.iter().map(|model| model.name())).finish()
    }
}
