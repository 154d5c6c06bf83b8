//! Retries failed requests, and falls back from one model to the next. No other layer retries.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use harness_base::{lock, pluralize};

use crate::{ErrorKind, Model, ModelError, OnProgress, Progress, Reply, Transcript};

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// The policy while another model is available. It still allows some retries, because switching
/// models loses the provider's prompt cache.
const QUICK_RETRIES: RetryPolicy =
    RetryPolicy { max_retries: 2, waits_out_rate_limits: false, max_wait: Duration::from_secs(10) };

/// Limits the retries of one model for one reply.
#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    pub max_retries: u32,
    /// Whether rate limits are retried until `max_wait` is used up, regardless of `max_retries`.
    pub waits_out_rate_limits: bool,
    /// The limit on the sum of all waits.
    pub max_wait: Duration,
}

/// A list of models in order of preference. A fallback that takes over stays in use until it fails
/// too.
pub struct Chain {
    models: Vec<Box<dyn Model>>,
    policy: RetryPolicy,
    current: AtomicUsize,
    /// Notices that are reported to the user before the first reply.
    notices: Mutex<Vec<String>>,
}

/// A model that used up its quick retries, and can be tried again after `until`.
struct Cooldown {
    at: usize,
    until: Instant,
    error: ModelError,
}

impl Chain {
    pub fn new(
        first: Box<dyn Model>,
        fallbacks: Vec<Box<dyn Model>>,
        policy: RetryPolicy,
        notices: Vec<String>,
    ) -> Self {
        let models = [first].into_iter().chain(fallbacks).collect();
        Self { models, policy, current: AtomicUsize::new(0), notices: notices.into() }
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

    async fn prepare(&self, on_progress: OnProgress<'_>) {
        self.current().prepare(on_progress).await;
    }

    /// Tries each model with a few quick retries. If none answers, waits for the models that may
    /// recover, and tries them again under the full retry policy.
    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let notices = std::mem::take(&mut *lock(&self.notices));
        notices.iter().for_each(|notice| on_progress(Progress::Notice(notice)));

        let first = self.current.load(Relaxed);
        let count = self.models.len();
        let mut untried = (1..count).map(|step| (first + step) % count).peekable();
        let mut at = first;
        let mut cooling_down = Vec::<Cooldown>::new();
        let mut is_second_try = false;
        loop {
            let is_quick = (untried.peek().is_some() || !cooling_down.is_empty()) && !is_second_try;
            let policy = if is_quick { self.policy.at_most(QUICK_RETRIES) } else { self.policy };
            let model = &*self.models[at];
            let (error, why) =
                match reply_with_retries(model, policy, transcript, on_progress).await {
                    Ok(reply) => {
                        self.current.store(at, Relaxed);
                        return Ok(reply);
                    }
                    Err(failure) => failure,
                };
            match error.kind {
                ErrorKind::RateLimit { retry_after } | ErrorKind::Transient { retry_after } => {
                    let wait = retry_after.unwrap_or_default();
                    if is_quick && wait <= self.policy.max_wait {
                        cooling_down.push(Cooldown {
                            at,
                            until: Instant::now() + wait,
                            error: error.clone(),
                        });
                    }
                }
                ErrorKind::Quota => {}
                // The user must fix a wrong key or request, and a fallback would hide the problem.
                _ if at == first => return Err(error),
                _ => {}
            }

            cooling_down.sort_by_key(|it| std::cmp::Reverse(it.until));
            let cooled_down = cooling_down.pop_if(|_| untried.peek().is_none());
            let Some(next) = cooled_down.as_ref().map(|it| it.at).or_else(|| untried.next()) else {
                return Err(why.map_or(error.clone(), |why| error.with_hint(why)));
            };
            if next != at {
                let (from, to) = (model.name(), self.models[next].name());
                on_progress(Progress::Switch { from, to, error: &error });
            }
            (at, is_second_try) = (next, cooled_down.is_some());
            if let Some(Cooldown { until, error, .. }) =
                cooled_down.filter(|it| it.until > Instant::now())
            {
                let wait = until - Instant::now();
                let of = self.policy.max_retries;
                on_progress(Progress::Retry { attempt: 1, of, wait, error: &error });
                tokio::time::sleep(wait).await;
            }
        }
    }
}

impl RetryPolicy {
    fn at_most(self, other: Self) -> Self {
        Self {
            max_retries: self.max_retries.min(other.max_retries),
            waits_out_rate_limits: self.waits_out_rate_limits && other.waits_out_rate_limits,
            max_wait: self.max_wait.min(other.max_wait),
        }
    }
}

/// Asks one model, with retries. Fails with the last error and, if that error was retryable, with
/// the reason for giving up.
async fn reply_with_retries(
    model: &dyn Model,
    policy: RetryPolicy,
    transcript: &Transcript,
    on_progress: OnProgress<'_>,
) -> Result<Reply, (ModelError, Option<String>)> {
    let RetryPolicy { max_retries, max_wait, .. } = policy;
    let mut attempt = 0_u32;
    let mut counted = 0;
    let mut waited = Duration::ZERO;
    loop {
        let error = match model.reply(transcript, on_progress).await {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        let (asked, counts) = match error.kind {
            ErrorKind::Transient { retry_after } => (retry_after, true),
            ErrorKind::RateLimit { retry_after } => (retry_after, !policy.waits_out_rate_limits),
            _ => return Err((error, None)),
        };
        let backoff = |attempt| harness_net::client::backoff(FIRST_WAIT, attempt);
        // Back off after `max_retries`, even if the server keeps asking for an immediate retry.
        let least = attempt.checked_sub(max_retries).map(backoff).unwrap_or_default();
        let wait = asked.map_or_else(|| backoff(attempt), |asked| asked.max(least));
        waited = waited.saturating_add(wait);
        if counts && counted == max_retries {
            let retries = pluralize(attempt, "retry");
            return Err((error, Some(format!("Gave up after {retries} (max_retries)."))));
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
