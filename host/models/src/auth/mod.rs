//! How a request shows who sends it.

mod aws;
mod command;

use std::sync::Mutex;

use bytes::Bytes;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

pub use self::aws::AwsProfile;
use self::aws::Signer;
use self::command::TokenCommand;
use crate::{ModelError, lock};

/// A shorter one is a placeholder for a local server, and may be an ordinary word.
const SHORTEST_SECRET: usize = 8;

#[derive(Debug, Clone)]
pub enum Auth {
    None,
    /// In the named header as it is, or else as a bearer token.
    Token {
        token: Token,
        header: Option<String>,
    },
    /// SigV4, with credentials from the AWS chain.
    Aws(AwsProfile),
}

#[derive(Clone)]
pub enum Token {
    Key(String),
    /// A shell command that prints it.
    Command(String),
}

pub(crate) struct Authenticator {
    method: Method,
    /// All that was sent and must not be quoted.
    secrets: Mutex<Vec<String>>,
}

enum Method {
    None,
    Key(String, Option<HeaderName>),
    Command(TokenCommand, Option<HeaderName>),
    Aws(Box<Signer>),
}

impl Authenticator {
    /// Fails on a key or a name that no header can hold.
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

    /// `body` is what the request holds.
    pub(crate) async fn authorize(
        &self,
        request: &mut reqwest::Request,
        body: &[Bytes],
    ) -> Result<(), ModelError> {
        let (token, header) = match &self.method {
            Method::None => return Ok(()),
            Method::Aws(signer) => return signer.sign(request, body, |it| self.conceal(it)).await,
            Method::Key(key, header) => (key.clone(), header),
            Method::Command(command, header) => (command.token().await?, header),
        };
        self.conceal(&token);
        match header {
            Some(name) => request.headers_mut().insert(name, secret_value(&token)?),
            None => request
                .headers_mut()
                .insert(AUTHORIZATION, secret_value(&format!("Bearer {token}"))?),
        };
        Ok(())
    }

    /// Forgets what a server refused. False if there can be no other.
    pub(crate) async fn renew(&self) -> bool {
        match &self.method {
            Method::None | Method::Key(..) => return false,
            Method::Command(command, _) => command.forget().await,
            Method::Aws(signer) => signer.forget().await,
        }
        true
    }

    pub(crate) fn conceal(&self, secret: &str) {
        let mut secrets = lock(&self.secrets);
        if secret.len() >= SHORTEST_SECRET && !secrets.iter().any(|known| known == secret) {
            secrets.push(secret.to_owned());
        }
    }

    /// Servers quote the key that they refuse, and errors end up in logs.
    pub(crate) fn without_secrets(&self, text: &str) -> String {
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
        ModelError::permanent(
            "the name of a header has a character that no name has\nWrite it like x-api-key.",
        )
    })
}

pub(crate) fn secret_value(text: &str) -> Result<HeaderValue, ModelError> {
    let value = HeaderValue::try_from(text).ok().filter(|_| text.is_ascii());
    let mut value = value.ok_or_else(|| {
        ModelError::permanent("the key has a character that no key has\nCopy it again.")
    })?;
    value.set_sensitive(true);
    Ok(value)
}
