//! Authenticates requests, and redacts the secrets from error messages.

#[cfg_attr(not(feature = "aws"), path = "no_aws.rs")]
mod aws;
mod command;

use std::sync::Mutex;

use bytes::Bytes;
use harness_base::lock;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use self::aws::Signer;
use self::command::TokenCommand;
use crate::ModelError;

/// A shorter key is not redacted: it is a placeholder for a local server, and may be an ordinary
/// word.
const MIN_SECRET_BYTES: usize = 8;

/// How requests to an endpoint are authenticated.
#[derive(Debug, Clone)]
pub enum Auth {
    None,
    /// Sends the token unchanged in `header`, or as a bearer token if no header is named.
    Token {
        token: Token,
        header: Option<String>,
    },
    /// Signs with SigV4, using the AWS credential provider chain.
    Aws(AwsProfile),
}

/// The AWS settings of a provider. Unset values come from the AWS environment variables and files.
#[derive(Debug, Clone, Default)]
pub struct AwsProfile {
    pub name: Option<String>,
    pub region: Option<String>,
    pub service: String,
}

#[derive(Clone)]
pub enum Token {
    Key(String),
    /// A shell command that prints the token.
    Command(String),
}

/// Adds credentials to requests, and remembers them so that they can be redacted.
pub(crate) struct Authenticator {
    method: Method,
    /// Every secret that was sent, and so must be redacted from errors.
    secrets: Mutex<Vec<String>>,
}

enum Method {
    None,
    Key(String, Option<HeaderName>),
    Command(TokenCommand, Option<HeaderName>),
    Aws(Box<Signer>),
}

impl Authenticator {
    /// Fails if the key or the header's name is not valid in an HTTP header.
    pub(crate) fn new(auth: Auth) -> Result<Self, ModelError> {
        let method = match auth {
            Auth::None => Method::None,
            Auth::Aws(profile) => Method::Aws(Box::new(Signer::new(profile))),
            Auth::Token { token, header } => {
                let header = header.as_deref().map(header_name).transpose()?;
                match token {
                    Token::Key(key) => secret_value(&key).map(|_| Method::Key(key, header))?,
                    Token::Command(line) => Method::Command(TokenCommand::new(line), header),
                }
            }
        };
        Ok(Self { method, secrets: Mutex::default() })
    }

    /// Adds the credentials to `request`. `body` must be the request's body, which SigV4 signs.
    pub(crate) async fn authorize(
        &self,
        request: &mut reqwest::Request,
        body: &[Bytes],
    ) -> Result<(), ModelError> {
        let (token, header) = match &self.method {
            Method::None => return Ok(()),
            Method::Aws(signer) => {
                return signer.sign(request, body, |it| self.register_secret(it)).await;
            }
            Method::Key(key, header) => (key.clone(), header),
            Method::Command(command, header) => (command.token().await?, header),
        };
        self.register_secret(&token);
        match header {
            Some(name) => request.headers_mut().insert(name, secret_value(&token)?),
            None => request
                .headers_mut()
                .insert(AUTHORIZATION, secret_value(&format!("Bearer {token}"))?),
        };
        Ok(())
    }

    /// Discards cached credentials that the server rejected. Returns false if they cannot be
    /// renewed.
    pub(crate) async fn renew(&self) -> bool {
        match &self.method {
            Method::None | Method::Key(..) => return false,
            Method::Command(command, _) => command.clear_cache().await,
            Method::Aws(signer) => signer.clear_cache().await,
        }
        true
    }

    pub(crate) fn register_secret(&self, secret: &str) {
        harness_secrets::register("the model's key", secret);
        let mut secrets = lock(&self.secrets);
        if secret.len() >= MIN_SECRET_BYTES && !secrets.iter().any(|known| known == secret) {
            secrets.push(secret.to_owned());
        }
    }

    /// Replaces every known secret, because servers quote a rejected key and errors end up in logs.
    pub(crate) fn redact(&self, text: &str) -> String {
        lock(&self.secrets)
            .iter()
            .fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Token").finish_non_exhaustive()
    }
}

pub(crate) fn header_name(name: &str) -> Result<HeaderName, ModelError> {
    name.parse().map_err(|_| {
        ModelError::permanent("the name of a header has a character that no name has")
            .with_hint("Write it like x-api-key.")
    })
}

pub(crate) fn secret_value(text: &str) -> Result<HeaderValue, ModelError> {
    let value = HeaderValue::try_from(text).ok().filter(|_| text.is_ascii());
    let mut value = value.ok_or_else(|| {
        ModelError::permanent("the key has a character that no key has").with_hint("Copy it again.")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

/// A region becomes part of a hostname, so it may hold only letters, digits and hyphens.
fn is_region_name(region: &str) -> bool {
    region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
