//! The one layer of retries, around any model.

use std::time::Duration;

use crate::{ErrorKind, Model, ModelError, OnProgress, Progress, Reply, Transcript};

const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A server that asks for more has a quota that is not worth waiting for.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct Retrying<M> {
    pub model: M,
    pub max_retries: u32,
}

#[async_trait::async_trait]
impl<M: Model> Model for Retrying<M> {
    fn name(&self) -> &str {
        self.model.name()
    }

    async fn reply(
        &self,
        transcript: &Transcript,
        on_progress: OnProgress<'_>,
    ) -> Result<Reply, ModelError> {
        let mut attempt = 0;
        loop {
            let error = match self.model.reply(transcript, on_progress).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let ErrorKind::Transient { retry_after } = error.kind else { return Err(error) };
            let give_up = |why: String| {
                Err(ModelError { kind: error.kind, message: format!("{error}\n{why}") })
            };
            let wait = retry_after.unwrap_or_else(|| harness_http::backoff(FIRST_WAIT, attempt));
            if attempt == self.max_retries {
                return give_up(format!("Gave up after {attempt} retries (max_retries)."));
            } else if wait > LONGEST_WAIT {
                return give_up(format!(
                    "It asks for a wait of {} s. Try again then, or use another model.",
                    wait.as_secs()
                ));
            }
            attempt += 1;
            on_progress(Progress::Retry { attempt, of: self.max_retries, wait, error: &error });
            tokio::time::sleep(wait).await;
        }
    }
}
