//! Sets up the OCI client for one host, and puts its errors into our terms.

use std::collections::BTreeSet;
use std::sync::Mutex;

use harness_base::lock;
use harness_net::client::{client_for, client_for_scheme, is_loopback};
use http_auth::parser::ChallengeParser;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::{Response, StatusCode, header};
use url::{Host, Url};

use crate::credentials::Auth;
use crate::failure::Failure;
use crate::transfer::READ_TIMEOUT;

/// The most of a server's own words that an error quotes.
const MAX_QUOTE_CHARS: usize = 200;

pub(super) struct Connection {
    pub(super) client: Client,
    pub(super) credential: RegistryAuth,
    auth: Auth,
    /// Whether the registry has a token service, at which a password is exchanged for a token.
    issues_tokens: bool,
    /// What the client has got a token for. It renews those by itself.
    scopes: Mutex<BTreeSet<(String, RegistryOperation)>>,
}

impl Connection {
    /// Asks the registry how to log in. That request has no credential.
    pub(super) async fn open(host: &str, mut auth: Auth) -> Result<Self, Failure> {
        // The OCI client panics on what this reports, such as a system with no certificates.
        client_for_scheme("https").build().map_err(|error| Failure::of_request(&error))?;
        let greeting = greet(host).await?;
        let server = greeting.url();
        let token_service = token_service(&greeting);
        if greeting.status().is_redirection() {
            // The OCI client would follow it, and give the password to any token service named there.
            let why = "it redirects elsewhere, and no credential follows a redirect".to_owned();
            auth = Auth::without_credential(auth.root, why);
        } else if let Some(service) =
            token_service.as_ref().filter(|it| !may_get_credential(it, server))
        {
            let origin = service.origin().ascii_serialization();
            let why = format!("its token service is at {origin}, where its credential does not go");
            auth = Auth::without_credential(auth.root, why);
        }
        let is_local = is_loopback(server);
        let config = ClientConfig {
            protocol: if server.scheme() == "http" {
                ClientProtocol::Http
            } else {
                ClientProtocol::Https
            },
            // Not every registry takes a blob in chunks.
            use_monolithic_push: true,
            connect_timeout: Some(READ_TIMEOUT),
            user_agent: concat!("harness/", env!("CARGO_PKG_VERSION")),
            // A proxy that is used for no host is the only way to turn the system's proxies off.
            http_proxy: is_local.then(|| server.to_string()),
            no_proxy: is_local.then(|| "*,0.0.0.0/0,::/0".to_owned()),
            // This also bounds the time of an upload.
            read_timeout: Some(READ_TIMEOUT * 10),
            ..ClientConfig::default()
        };
        let credential =
            auth.credential.clone().map_or(RegistryAuth::Anonymous, |it| match it.user {
                Some(user) => RegistryAuth::Basic(user, it.secret),
                None => RegistryAuth::Bearer(it.secret),
            });
        let client = Client::try_from(config).map_err(Failure::refused)?;
        client.store_auth_if_needed(host, &credential).await;
        Ok(Self {
            client,
            credential,
            auth,
            issues_tokens: token_service.is_some(),
            scopes: Mutex::default(),
        })
    }

    /// Gets a token for the repository, the first time. The client would do that by itself,
    /// but would hide why it failed.
    pub(super) async fn log_in(
        &self,
        repository: &Reference,
        operation: RegistryOperation,
    ) -> Result<(), Failure> {
        let scope = (repository.repository().to_owned(), operation);
        if self.issues_tokens && !lock(&self.scopes).contains(&scope) {
            let token = self.client.auth(repository, &self.credential, operation).await;
            token.map_err(|error| self.explain(error))?;
            lock(&self.scopes).insert(scope);
        }
        Ok(())
    }

    /// Whether [`Self::log_in`] shows that the credential is good.
    pub(super) fn checks_at_login(&self) -> bool {
        self.issues_tokens && matches!(self.credential, RegistryAuth::Basic(..))
    }

    pub(super) fn explain(&self, error: OciDistributionError) -> Failure {
        use OciDistributionError as Error;
        use OciErrorCode as Code;

        match error {
            Error::UnauthorizedError { .. } => self.of_status(401, ""),
            Error::AuthenticationFailure(said) => {
                self.auth.denied("its token service said no", &said)
            }
            Error::ServerError { code, message, .. } => self.of_status(code, &message),
            Error::ImageManifestNotFoundError(_) => Failure::Missing,
            Error::RegistryError { envelope, .. } => {
                let status = match envelope.errors.first().map(|error| &error.code) {
                    Some(Code::BlobUnknown | Code::ManifestUnknown | Code::NameUnknown) => 404,
                    Some(Code::NotFound | Code::NameInvalid) => 404,
                    Some(Code::Unauthorized) => 401,
                    Some(Code::Denied) => 403,
                    Some(Code::Toomanyrequests) => 429,
                    _ => 400,
                };
                self.of_status(status, &envelope.to_string())
            }
            Error::RequestError(error) => match error.status() {
                Some(status) => self.of_status(status.as_u16(), ""),
                None => Failure::of_request(&error),
            },
            other => Failure::refused(quote(&other.to_string())),
        }
    }

    fn of_status(&self, code: u16, said: &str) -> Failure {
        let status = StatusCode::from_u16(code).map_or(code.to_string(), |it| it.to_string());
        let answered = format!("the server answered {status}");
        match code {
            404 => Failure::Missing,
            401 | 403 => self.auth.denied(&answered, said),
            _ if said.trim().is_empty() => Failure::of_status(code, answered, None),
            _ => Failure::of_status(code, format!("{answered}: {}", quote(said)), None),
        }
    }
}

/// Requests the root of the registry's API. Only a registry on this machine may use plain http.
async fn greet(host: &str) -> Result<Response, Failure> {
    let request = async |scheme: &str| {
        let url: Url = format!("{scheme}://{host}/v2/").parse().map_err(Failure::refused)?;
        let client = client_for(&url).read_timeout(READ_TIMEOUT).build();
        let sent = async { client?.get(url).send().await };
        sent.await.map_err(|error| Failure::of_request(&error))
    };
    let is_local = format!("https://{host}").parse().is_ok_and(|url| is_loopback(&url));
    // A server that wants TLS answers a plain request with 400, or hangs up.
    let plain = if is_local { request("http").await.ok() } else { None };
    let response = match plain.filter(|it| it.status() != StatusCode::BAD_REQUEST) {
        Some(response) => response,
        None => request("https").await?,
    };
    match response.status() {
        StatusCode::NOT_FOUND => Err(Failure::refused("that host is no OCI registry")),
        status if status.is_server_error() => {
            Err(Failure::unreachable(format_args!("the server answered {status}")))
        }
        _ => Ok(response),
    }
}

fn token_service(greeting: &Response) -> Option<Url> {
    let header = greeting.headers().get(header::WWW_AUTHENTICATE)?.to_str().ok()?;
    let mut challenges = ChallengeParser::new(header).flatten();
    let bearer = challenges.find(|it| it.scheme.eq_ignore_ascii_case("bearer"))?;
    let (_, realm) = bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case("realm"))?;
    realm.to_unescaped().parse().ok()
}

/// A registry's password goes to the token service that the registry names. That must be on its own host,
/// or in the domain above it, as `auth.example.com` is for `registry.example.com`.
fn may_get_credential(service: &Url, registry: &Url) -> bool {
    let is_protected = service.scheme() == "https" || is_loopback(service);
    let is_relative = match (service.host(), registry.host()) {
        (Some(Host::Domain(service)), Some(Host::Domain(registry))) => {
            let parent = registry.split_once('.').map(|(_, parent)| parent);
            let domain = parent.filter(|parent| parent.contains('.')).unwrap_or(registry);
            format!(".{service}").ends_with(&format!(".{domain}"))
        }
        (service, registry) => service == registry,
    };
    is_protected && (is_relative || (is_loopback(service) && is_loopback(registry)))
}

/// Masks known secrets before it shortens the text, so that no part of one is left.
fn quote(said: &str) -> String {
    let mut said = said.to_owned();
    harness_secrets::known().mask_text(&mut said);
    said.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_QUOTE_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_goes_only_to_a_token_service_in_the_registrys_domain() {
        for (service, registry, may) in [
            ("https://example.com/token", "https://example.com", true),
            ("https://example.com/token", "https://registry.example.com", true),
            ("https://auth.example.com", "https://registry.example.com:5000", true),
            ("http://127.0.0.1:1", "http://localhost:2", true),
            ("http://auth.example.com", "https://registry.example.com", false),
            ("https://other.com", "https://example.com", false),
            ("https://notexample.com", "https://registry.example.com", false),
            ("http://127.0.0.1:1", "https://registry.example.com", false),
        ] {
            let [service, registry] = [service, registry].map(|it| it.parse().unwrap());
            assert_eq!(may_get_credential(&service, &registry), may, "{service}");
        }
    }
}
