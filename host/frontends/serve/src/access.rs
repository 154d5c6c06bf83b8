//! Authenticates requests, and rejects those that come from web pages.

use std::net::{IpAddr, SocketAddr};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use harness_base::{Error, Result};
use harness_config::Settings;
use subtle::ConstantTimeEq;

use crate::error::ApiError;

pub const KEY_VARIABLE: &str = "HARNESS_SERVE_KEY";
const MIN_KEY_LENGTH: usize = 16;

pub(crate) struct Access {
    key: Option<String>,
}

impl Access {
    /// Fails if the key is too short or malformed, or if there is no key and other machines or the
    /// agent's own commands could reach the server.
    pub(crate) fn new(
        key: Option<String>,
        address: SocketAddr,
        settings: &Settings,
    ) -> Result<Self> {
        let key = key.map(|key| key.trim().to_owned());
        let cause = match &key {
            Some(key)
                if key.len() < MIN_KEY_LENGTH || !key.bytes().all(|it| it.is_ascii_graphic()) =>
            {
                format!(
                    "the key must have at least {MIN_KEY_LENGTH} ASCII characters, and no space"
                )
            }
            None if !address.ip().is_loopback() => {
                format!("a key is needed, as other machines can reach {}", address.ip())
            }
            None if settings.commands_can_reach(address.port()) => {
                "a key is needed, as commands have the network and so could call this server"
                    .to_owned()
            }
            _ => return Ok(Self { key }),
        };
        Err(Error::usage(cause).with_hint(format_args!("Set one, and give it to clients as their API key:\n  export {KEY_VARIABLE}=$(openssl rand -hex 24)")))
    }

    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let text = |name| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let has_bearer_token = |key: &str| {
            let (scheme, given) = text(header::AUTHORIZATION).split_once(' ').unwrap_or_default();
            scheme.eq_ignore_ascii_case("bearer")
                && bool::from(given.trim().as_bytes().ct_eq(key.as_bytes()))
        };
        let (status, message) = match &self.key {
            _ if headers.contains_key(header::ORIGIN) => {
                (StatusCode::FORBIDDEN, "Web pages cannot use this server.")
            }
            Some(key) if !has_bearer_token(key) => (
                StatusCode::UNAUTHORIZED,
                "The key is missing or wrong. Send it as `Authorization: Bearer KEY`.",
            ),
            // Guard against DNS rebinding, where a web page points its own hostname at this
            // machine.
            None if !is_loopback(text(header::HOST)) => (
                StatusCode::FORBIDDEN,
                "With no key, this server answers only as localhost or by a loopback address.",
            ),
            _ => return Ok(()),
        };
        Err(ApiError::new(status, message))
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|it| {
        it.host() == "localhost"
            || it.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    })
}

impl std::fmt::Debug for Access {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Access").field("has_key", &self.key.is_some()).finish()
    }
}
