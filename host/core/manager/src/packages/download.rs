//! Downloads one file from a registry's web server, with retries.

use std::time::Duration;

use harness_base::pluralize;
use harness_net::client::{backoff, retry_after, root_cause};
use reqwest::{Response, StatusCode, header};
use url::Url;

use super::{Report, Reporter};

const RETRIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const REDIRECTS: usize = 10;

/// Why a file could not be read from a registry. Each string is the cause.
pub(super) enum Failure {
    Missing,
    /// The failure may be temporary, so a cached copy may be used. The duration is the server's
    /// `Retry-After`.
    Unreachable(String, Option<Duration>),
    Refused(String),
}

pub(super) async fn download(
    url: &Url,
    max_mib: u64,
    reporter: &Reporter,
) -> Result<Vec<u8>, Failure> {
    let mut retries = 0;
    loop {
        let attempt = async { body(url, open(url.clone()).await?, max_mib, reporter).await }.await;
        (reporter.0)(Report::Downloaded);
        match attempt {
            Err(Failure::Unreachable(cause, asked))
                if retries < RETRIES && asked <= Some(LONGEST_WAIT) =>
            {
                let wait = asked.unwrap_or_else(|| backoff(FIRST_WAIT, retries));
                retries += 1;
                reporter.note(format_args!("{url}: {cause}. Retry {retries} of {RETRIES}."));
                tokio::time::sleep(wait).await;
            }
            attempt => return attempt,
        }
    }
}

/// Sends the request. Redirects are followed here, since each origin gets its own client.
async fn open(mut url: Url) -> Result<Response, Failure> {
    for _ in 0..=REDIRECTS {
        let client = harness_net::client::client_for(&url).read_timeout(READ_TIMEOUT).build();
        let client = client.map_err(|error| Failure::Refused(root_cause(&error)))?;
        let response =
            client.get(url.clone()).send().await.map_err(|error| match root_cause(&error) {
                cause if cause.contains("certificate") => Failure::Refused(cause),
                cause => Failure::Unreachable(format!("it cannot be reached: {cause}"), None),
            })?;
        let status = response.status();
        let headers = response.headers();
        let answered = format!("the server answered {status}");
        let target = headers.get(header::LOCATION).and_then(|it| url.join(it.to_str().ok()?).ok());
        match (status, target) {
            (StatusCode::OK, _) => return Ok(response),
            (StatusCode::NOT_FOUND | StatusCode::GONE, _) => return Err(Failure::Missing),
            (_, Some(target)) if status.is_redirection() => {
                if ![url.scheme(), "https"].contains(&target.scheme()) {
                    return Err(Failure::Refused(format!(
                        "it redirects to {target}, which is less safe"
                    )));
                }
                url = target;
            }
            _ if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                return Err(Failure::Unreachable(answered, retry_after(headers)));
            }
            _ => return Err(Failure::Refused(answered)),
        }
    }
    Err(Failure::Refused(format!("it redirects more than {REDIRECTS} times")))
}

async fn body(
    url: &Url,
    mut response: Response,
    max_mib: u64,
    reporter: &Reporter,
) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let total = response.content_length();
    loop {
        let received = bytes.len() as u64;
        if received.max(total.unwrap_or_default()) > max_mib << 20 {
            return Err(Failure::Refused(format!("it is larger than {max_mib} MiB")));
        }
        (reporter.0)(Report::Downloading { file: url.as_str(), received, total });
        match response.chunk().await {
            Ok(Some(piece)) => bytes.extend_from_slice(&piece),
            Ok(None) => return Ok(bytes),
            Err(error) => {
                let cause = root_cause(&error);
                let cause =
                    format!("the download was cut after {}: {cause}", pluralize(received, "byte"));
                return Err(Failure::Unreachable(cause, None));
            }
        }
    }
}
