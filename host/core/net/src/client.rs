//! The setup and retry helpers that all of the harness's HTTP clients share, whether for packages,
//! models, registries or MCP.

use std::iter;
use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// Returns a client builder for the origin of `url`. The client follows no redirects, never retries
/// by itself, and uses no proxy for loopback.
pub fn client_for(url: &Url) -> reqwest::ClientBuilder {
    let builder = client_for_scheme(url.scheme());
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

/// Like [`client_for`], but for any host with this scheme, and with no exception for loopback.
pub fn client_for_scheme(scheme: &str) -> reqwest::ClientBuilder {
    // An error means that the embedding program has already installed its own crypto provider.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds in seconds anywhere"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("harness/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT);
    if scheme == "http" {
        // Loading the system's certificates would take longer than all the rest of start-up.
        builder = builder.tls_certs_only([]);
    }
    builder
}

/// Returns the message of the innermost error in a chain of sources.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Returns the delay that a server asks for. It reads the `Retry-After-Ms` that some servers add,
/// or else `Retry-After` as seconds, possibly fractional, or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |name, scale: f64| {
        Duration::try_from_secs_f64(text(name)?.parse::<f64>().ok()? * scale).ok()
    };
    let until_date = || {
        let date = httpdate::parse_http_date(text("retry-after")?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(until_date)
}

/// Returns the delay before a retry, which doubles with each attempt up to a cap. The jitter keeps
/// runs that failed together from retrying together.
pub fn backoff(first: Duration, attempt: u32) -> Duration {
    first
        .saturating_mul(2_u32.saturating_pow(attempt))
        .min(LONGEST_BACKOFF)
        .mul_f64(0.75 + fastrand::f64() / 4.0)
}

/// Whether the URL names this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}
