//! Finds the user's credential for a registry.
//!
//! Every source binds a credential to a host, and none is read from a project. So whichever address a
//! project names, that host gets only what the user meant for it.

mod docker;
mod netrc;
mod variables;

use std::fmt;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use harness_base::{Error, Result, shell_word};
use harness_config::Secrets;
use harness_net::client::is_loopback;
use harness_packaging::Location;
use reqwest::RequestBuilder;
use url::{Position, Url};

use crate::failure::Failure;
use crate::subprocess::Programs;

/// A token, or a user's name and password.
#[derive(Clone)]
pub struct Credential {
    pub(crate) user: Option<String>,
    pub(crate) secret: String,
    /// Where it was found, in words that follow "the token".
    origin: String,
}

/// What a registry is sent to identify the user.
#[derive(Clone)]
pub(crate) struct Auth {
    pub(crate) root: Location,
    pub(crate) credential: Option<Credential>,
    /// Why a credential that the user may have is not sent.
    obstacles: Vec<String>,
}

/// Looks in each source in turn. One that cannot be read is passed over, since a public registry must
/// work all the same.
pub(crate) fn find(root: Location, keys: &Secrets, programs: &Programs) -> Auth {
    let server = match protected_server(&root) {
        Ok(server) => server,
        Err(error) => return Auth::without_credential(root, error.message().to_owned()),
    };
    let sources: [&dyn Fn() -> Result<Option<Credential>>; 4] = [
        &|| variables::find(&server),
        &|| stored(&server, keys),
        &|| netrc::find(&server),
        &|| docker::find(&server, programs),
    ];
    let mut obstacles = Vec::new();
    let mut note = |error: Error| obstacles.push(error.message().to_owned());
    let credential = sources.iter().find_map(|find| find().map_err(&mut note).ok()?);
    Auth { root, credential, obstacles }
}

/// Returns the server of a registry, unless others could read a credential on its way there.
pub(crate) fn protected_server(root: &Location) -> Result<Url> {
    match root.server() {
        Some(server) if server.scheme() == "https" || is_loopback(&server) => Ok(server),
        Some(_) => Err(Error::usage("no credential is sent over plain http")
            .with_hint("Use the registry's https address.")),
        None if matches!(root, Location::Git(_)) => {
            Err(Error::usage(format_args!("{root} is not reached over https"))
                .with_hint("Git uses your SSH keys for an SSH address, so it needs no login."))
        }
        None => Err(Error::usage(format_args!("{root} is a folder, which needs no login"))
            .with_hint("Start a server's address with https:// or oci://.")),
    }
}

/// Returns the host, with its port unless that is the scheme's own.
pub(crate) fn host_of(server: &Url) -> &str {
    &server[Position::BeforeHost..Position::AfterPort]
}

/// Whether `written`, a host or a URL, names this server.
fn names_server(written: &str, server: &Url) -> bool {
    let address = written.split_once("://").map_or(written, |(_, address)| address);
    let url = Url::parse(&format!("{}://{address}", server.scheme()));
    url.is_ok_and(|url| host_of(&url) == host_of(server))
}

/// Returns the name of a server's credential among the user's stored keys.
pub(crate) fn key_name(server: &Url) -> String {
    format!("registry:{}", host_of(server))
}

fn stored(server: &Url, keys: &Secrets) -> Result<Option<Credential>> {
    let key = keys.stored(&[key_name(server)])?;
    key.map(|key| Credential::parse(&key.value, "from `harness login`")).transpose()
}

impl Credential {
    /// Creates a credential that the user just gave. With no user, `secret` is a token. Fails if it could
    /// not be sent.
    pub fn given(user: Option<&str>, secret: &str) -> Result<Self> {
        Self::new(user.unwrap_or_default(), secret, "that you gave")
    }

    fn new(user: &str, secret: &str, origin: impl Into<String>) -> Result<Self> {
        let user = (!user.is_empty()).then(|| user.to_owned());
        let credential = Self { user, secret: secret.to_owned(), origin: origin.into() };
        let problem = match &credential.user {
            _ if secret.is_empty() => Some("is empty"),
            Some(user) if user.contains(':') => Some("has a `:` in its user's name"),
            None if !secret.bytes().all(|it| it.is_ascii_graphic()) => {
                Some("has a space, or a letter that is not ASCII")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(Error::usage(format_args!("{credential} {problem}"))
                .with_hint("Give a token alone, or a password with --username."));
        }
        for form in [secret, &credential.encoded()] {
            harness_secrets::register("a registry's credential", form);
        }
        Ok(credential)
    }

    /// Parses `TOKEN`, `:TOKEN` or `USER:PASSWORD`.
    fn parse(text: &str, origin: impl Into<String>) -> Result<Self> {
        let (user, secret) = text.split_once(':').unwrap_or(("", text));
        Self::new(user, secret, origin)
    }

    /// Returns the text that [`Self::parse`] reads.
    pub(crate) fn to_stored(&self) -> String {
        format!("{}:{}", self.user.as_deref().unwrap_or_default(), self.secret)
    }

    /// Returns the credential as HTTP's Basic scheme encodes it. A token gets the name that git's
    /// servers accept with one.
    pub(crate) fn encoded(&self) -> String {
        BASE64_STANDARD.encode(format!(
            "{}:{}",
            self.user.as_deref().unwrap_or("oauth2"),
            self.secret
        ))
    }

    pub(crate) fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.user {
            Some(user) => request.basic_auth(user, Some(&self.secret)),
            None => request.bearer_auth(&self.secret),
        }
    }

    /// Returns when the secret expired, if it is a JSON Web Token that says so.
    fn expiry(&self) -> Option<jiff::Timestamp> {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(self.secret.split('.').nth(1)?).ok()?;
        let seconds = serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_i64()?;
        jiff::Timestamp::from_second(seconds).ok().filter(|end| *end < jiff::Timestamp::now())
    }
}

/// Names the credential, and never shows it.
impl fmt::Display for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.user.is_some() { "password" } else { "token" };
        write!(formatter, "the {kind} {}", self.origin)
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Auth {
    pub(crate) fn with_credential(root: Location, credential: Credential) -> Self {
        Self { root, credential: Some(credential), obstacles: Vec::new() }
    }

    pub(crate) fn without_credential(root: Location, why: String) -> Self {
        Self { root, credential: None, obstacles: vec![why] }
    }

    /// Explains that the registry would not let the user in. `said` is the server's own account, which
    /// is not quoted, since it may repeat the credential.
    pub(crate) fn denied(&self, answered: &str, said: &str) -> Failure {
        let root = shell_word(&self.root.to_string());
        let Some(credential) = &self.credential else {
            let reasons: String = self.obstacles.iter().map(|why| format!("; {why}")).collect();
            let server = protected_server(&self.root);
            return Failure::Denied {
                cause: format!("{answered} to a request with no credential{reasons}"),
                fix: match &server {
                    Ok(server) => format!(
                        "Run `harness login {root}`, or set {}={}=TOKEN. For a password, give USER:PASSWORD there.",
                        variables::PREFIX,
                        host_of(server)
                    ),
                    Err(error) => error.hint().unwrap_or_default().to_owned(),
                },
            };
        };
        let verdict = match credential.expiry() {
            Some(end) => format!("which expired on {}", end.strftime("%Y-%m-%d at %H:%M UTC")),
            None if said.to_lowercase().contains("expired") => "which has expired".to_owned(),
            None => "which is wrong, has expired or lacks the right to this".to_owned(),
        };
        // A variable comes before a login, which would thus not help.
        let fix = match credential.origin.contains(variables::PREFIX) {
            true => "Correct that variable, or unset it.".to_owned(),
            false => format!("Get one that works, and run `harness login {root}`."),
        };
        Failure::Denied { cause: format!("{answered} to {credential}, {verdict}"), fix }
    }
}
