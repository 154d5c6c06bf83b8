//! What every download has in common: retries, a size limit, progress, and running beside others.

use std::error::Error;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::stream::FuturesOrdered;
use futures_util::{Stream, StreamExt};
use harness_base::pluralize;
use harness_net::client::{backoff, root_cause};
use tokio::sync::Semaphore;

use crate::Report;
use crate::context::Context;
use crate::failure::Failure;

pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(30);
const RETRIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const MOST_AT_ONCE: usize = 16;

/// Runs several of the futures at a time, and returns their results in order, or else the first error.
pub async fn concurrently<T, E>(
    futures: Vec<impl Future<Output = Result<T, E>>>,
) -> Result<Vec<T>, E> {
    let places = Semaphore::new(MOST_AT_ONCE);
    let mut running = FuturesOrdered::new();
    for future in futures {
        running.push_back(async {
            let _place = places.acquire().await;
            future.await
        });
    }
    let mut results = Vec::new();
    while let Some(result) = running.next().await {
        results.push(result?);
    }
    Ok(results)
}

/// Counts as a download until it is dropped.
struct Download<'a>(&'a Context);

impl Context {
    /// Makes `attempt` again while it fails in a way that may pass. `what` names it for the user.
    pub(crate) async fn with_retries<T, Attempt: Future<Output = Result<T, Failure>>>(
        &self,
        what: &str,
        attempt: impl Fn() -> Attempt,
    ) -> Result<T, Failure> {
        self.require_network()?;
        let mut retries = 0;
        loop {
            match attempt().await {
                Err(Failure::Unreachable { mut cause, retry_after })
                    if retries < RETRIES && retry_after <= Some(LONGEST_WAIT) =>
                {
                    let wait = retry_after.unwrap_or_else(|| backoff(FIRST_WAIT, retries));
                    retries += 1;
                    harness_secrets::known().mask_text(&mut cause);
                    self.reporter
                        .note(format_args!("{what}: {cause}. Retry {retries} of {RETRIES}."));
                    tokio::time::sleep(wait).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Collects the body of a response, and reports its progress.
    pub(crate) async fn receive<Piece: AsRef<[u8]>, Cut: Error + 'static>(
        &self,
        file: &str,
        total: Option<u64>,
        max_mib: u64,
        body: impl Stream<Item = Result<Piece, Cut>>,
    ) -> Result<Vec<u8>, Failure> {
        let _download = Download::start(self);
        let mut body = pin!(body);
        let mut bytes = Vec::new();
        loop {
            let received = bytes.len() as u64;
            if received.max(total.unwrap_or_default()) > max_mib << 20 {
                return Err(Failure::refused(format_args!("it is larger than {max_mib} MiB")));
            }
            self.reporter.report(Report::Downloading { file, received, total });
            match body.next().await {
                Some(Ok(piece)) => bytes.extend_from_slice(piece.as_ref()),
                None => return Ok(bytes),
                Some(Err(error)) => {
                    return Err(Failure::unreachable(format_args!(
                        "the download was cut after {}: {}",
                        pluralize(received, "byte"),
                        root_cause(&error)
                    )));
                }
            }
        }
    }
}

impl<'a> Download<'a> {
    fn start(context: &'a Context) -> Self {
        context.downloads.fetch_add(1, Ordering::Relaxed);
        Self(context)
    }
}

impl Drop for Download<'_> {
    fn drop(&mut self) {
        if self.0.downloads.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.0.reporter.report(Report::Downloaded);
        }
    }
}
