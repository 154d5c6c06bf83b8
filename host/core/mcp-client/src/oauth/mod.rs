//! OAuth for remote servers, as the MCP specification has it. rmcp speaks the protocol: discovery,
//! client registration, PKCE, the resource indicator and refreshing. This module adds the loopback
//! redirect, and keeps the tokens in the key store.
//!
//! Only `harness mcp login` starts a login, so a conversation never waits for a browser.

mod callback;
mod login;
mod tokens;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use harness_base::{Error, Result};
use harness_config::McpLogin;
use harness_net::client::{client_for, client_for_scheme, is_loopback};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, WWW_AUTHENTICATE};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, OAuthTokenResponse,
};
use serde_json::json;
use url::Url;

pub use self::login::{PendingLogin, log_out};
pub(crate) use self::tokens::Tokens;

/// A token is refreshed this many seconds before it expires, or at half its life if that is later.
const REFRESH_MARGIN: u64 = 30;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Finds the authorization server of the MCP server at `url`, which needs `headers`. Also returns
/// whether that published its endpoints, since they are otherwise only a guess.
async fn discover(
    url: &Url,
    headers: &HeaderMap,
) -> Result<(AuthorizationManager, AuthorizationMetadata, bool)> {
    require_tls(url.as_str())?;
    // This also installs the crypto provider, which rmcp's own HTTP clients need.
    let challenge = challenge_of(url, headers).await;
    // A company's authorization server often has a private address.
    let manager = AuthorizationManager::new_allowing_private_addresses(url.as_str()).await;
    let mut manager = manager.map_err(failed)?;
    // On loopback, tokens may travel in clear text, and so must not pass through a proxy.
    if is_loopback(url) {
        let direct = client_for_scheme("https").no_proxy().timeout(REQUEST_TIMEOUT).build();
        manager.with_client(direct.map_err(Error::from_source)?).map_err(failed)?;
    }
    let found =
        manager.resolve_metadata_from_challenge(challenge.as_deref()).await.map_err(failed)?;
    require_tls(&found.metadata.authorization_endpoint)?;
    require_tls(&found.metadata.token_endpoint)?;
    manager.set_metadata(found.metadata.clone());
    Ok((manager, found.metadata, found.source.is_discovered()))
}

/// Returns the server's challenge to a request with no token, which may be the only pointer to its
/// authorization server. Many servers answer only a POST with one.
async fn challenge_of(url: &Url, headers: &HeaderMap) -> Option<String> {
    let request = client_for(url).timeout(REQUEST_TIMEOUT).build().ok()?.post(url.clone());
    let request = request
        .headers(headers.clone())
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, "application/json, text/event-stream")
        .body(json!({"jsonrpc": "2.0", "id": 0, "method": "ping"}).to_string());
    let response = request.send().await.ok()?;
    let challenges = response.headers().get_all(WWW_AUTHENTICATE).iter();
    let mut texts = challenges.filter_map(|it| it.to_str().ok());
    texts.find(|it| it.to_lowercase().contains("bearer")).map(str::to_owned)
}

/// Fails unless tokens can safely be sent there. This also keeps a server from having the user's
/// desktop open anything but a web page.
fn require_tls(endpoint: &str) -> Result<Url> {
    let is_safe =
        |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
    Url::parse(endpoint).ok().filter(is_safe).ok_or_else(|| {
        Error::failed("the server or its login is at an address that is not https")
            .with_hint("OAuth needs https, except on this machine.")
    })
}

/// Returns `login` with the tokens of a response.
fn with_tokens(login: McpLogin, response: &OAuthTokenResponse) -> McpLogin {
    let response = json!(response);
    let text = |field: &str| response[field].as_str().map(str::to_owned);
    let refresh_at = |life: u64| now().saturating_add(life - REFRESH_MARGIN.min(life / 2));
    McpLogin {
        access_token: text("access_token").unwrap_or_default(),
        refresh_token: text("refresh_token"),
        refresh_at: response["expires_in"].as_u64().map(refresh_at),
        ..login
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn failed(error: AuthError) -> Error {
    let cause = std::error::Error::source(&error).map(harness_net::client::root_cause);
    let cause = cause.map(|it| format!(": {it}")).unwrap_or_default();
    Error::failed(format_args!("{:.500}{cause}", error.to_string())).with_source(error)
}
