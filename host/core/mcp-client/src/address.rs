//! Where a server is, and how to say what went wrong with it.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use harness_base::shell_word;
use harness_config::{LoginStore, McpServer, McpTransport, Secrets};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use rmcp::transport::streamable_http_client::{AuthRequiredError, InsufficientScopeError};
use url::Url;

use crate::Program;

/// Shorter values, such as `true`, are not treated as secrets.
const SHORTEST_SECRET: usize = 8;

/// How to reach a server.
#[derive(Debug)]
pub enum Address {
    Program(Arc<Program>),
    Url(Box<Endpoint>),
}

/// A server on HTTP.
#[derive(Debug)]
pub struct Endpoint {
    pub url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) transport: McpTransport,
    /// Where its login is. It is `None` if the settings give the `Authorization` header.
    pub(crate) logins: Option<LoginStore>,
}

/// Why a server cannot be used.
#[derive(Debug, Clone)]
pub struct Failure {
    /// The cause, written to follow the words "the server".
    pub cause: String,
    /// Whether `harness mcp login` is the fix.
    pub needs_login: bool,
}

impl Endpoint {
    /// Reads a server's table, whose variables are expanded already.
    pub fn new(config: &McpServer, secrets: &Secrets) -> Result<Self, Failure> {
        let url = config.url.as_deref().and_then(|url| Url::parse(url).ok());
        let url = url.filter(|it| matches!(it.scheme(), "http" | "https"));
        let url = url.ok_or("has a url that starts with neither http:// nor https://.")?;
        let bearer = config.bearer_variable.as_deref().map(Failure::unless_set).transpose()?;
        let bearer =
            bearer.map(|key| (AUTHORIZATION.to_string(), format!("Bearer {}", key.trim())));
        let header = |(name, value): (String, String)| {
            let parsed = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) =
                parsed.ok_or_else(|| format!("has a header {name:?} that HTTP cannot carry."))?;
            value.set_sensitive(true);
            Ok::<_, String>((name, value))
        };
        let headers: HeaderMap = config
            .headers
            .clone()
            .into_iter()
            .chain(bearer)
            .map(header)
            .collect::<Result<_, _>>()?;
        Ok(Self {
            logins: (!headers.contains_key(AUTHORIZATION)).then(|| secrets.login_store(&url)),
            transport: config.transport.unwrap_or(McpTransport::Http),
            headers,
            url,
        })
    }
}

impl Address {
    /// Explains an error if it means that the server `name` does not accept our credentials.
    pub(crate) fn denial(&self, name: &str, error: &(dyn Error + 'static)) -> Option<Failure> {
        let Self::Url(endpoint) = self else { return None };
        let mut chain = std::iter::successors(Some(error), |&error| error.source());
        let error =
            chain.find(|it| it.is::<AuthRequiredError>() || it.is::<InsufficientScopeError>())?;
        if endpoint.logins.is_none() {
            return Some("does not accept its key. Check `bearer_variable` or `headers`.".into());
        }
        let mut command = format!("harness mcp login {name}");
        let cause = match error.downcast_ref::<InsufficientScopeError>() {
            Some(InsufficientScopeError { required_scope, .. }) => {
                let scopes = required_scope.iter().flat_map(|it| it.split_whitespace());
                command.extend(scopes.map(|it| format!(" --oauth-scope {}", shell_word(it))));
                format!("needs a login that allows more. Run `{command}` in a terminal.")
            }
            None if endpoint.headers.is_empty() => {
                format!("needs a login. Run `{command}` in a terminal.")
            }
            None => format!("needs a login or another key. Run `{command}`, or check `headers`."),
        };
        Some(Failure { cause, needs_login: true })
    }

    /// Redacts secrets from `text`. A failing server may print its key, and an error may quote a
    /// URL that has one.
    pub(crate) fn without_secrets(&self, text: String) -> String {
        let secrets: Vec<_> = match self {
            Self::Program(program) => program.env_values().collect(),
            Self::Url(endpoint) => {
                let Endpoint { url, headers, .. } = &**endpoint;
                let keys =
                    headers.values().filter_map(|it| it.to_str().ok()?.split(' ').next_back());
                keys.chain([&url[url::Position::BeforePath..]]).chain(url.password()).collect()
            }
        };
        let secrets = secrets.into_iter().filter(|it| it.len() >= SHORTEST_SECRET);
        let mut text = secrets.fold(text, |text, it| text.replace(it, "****"));
        harness_secrets::known().mask_text(&mut text);
        text
    }
}

impl Failure {
    /// Returns the value of an environment variable that the server needs.
    pub fn unless_set(variable: &str) -> Result<String, Self> {
        std::env::var(variable)
            .ok()
            .filter(|it| !it.is_empty())
            .ok_or_else(|| Self::unset(variable))
    }

    pub fn unset(variable: &str) -> Self {
        format!("needs the variable {variable}, which is not set.").into()
    }
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, needs_login: false }
    }
}

impl From<&str> for Failure {
    fn from(cause: &str) -> Self {
        cause.to_owned().into()
    }
}

pub(crate) fn timeout_message(limit: Duration, setting: &str) -> String {
    format!("gave no answer in MCP within {} s ({setting})", limit.as_secs())
}
