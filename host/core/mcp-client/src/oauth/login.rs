//! Logging in with the authorization code flow, and logging out.

use std::time::Duration;

use futures_util::future::BoxFuture;
use harness_base::{Error, Result, blocking};
use harness_config::{LoginStore, McpLogin, McpOAuth};
use harness_net::client::client_for;
use reqwest::header::CONTENT_TYPE;
use rmcp::transport::auth::{AuthorizationRequest, AuthorizationSession};
use url::{Url, form_urlencoded};

use super::callback::Callback;
use super::{discover, failed, require_tls, with_tokens};
use crate::{Endpoint, Failure};

const REVOKE_TIMEOUT: Duration = Duration::from_secs(10);

/// A login that waits for the user to agree in a browser.
pub struct PendingLogin {
    /// The page on which the user agrees.
    pub page: Url,
    session: AuthorizationSession,
    callback: Callback,
    store: LoginStore,
    /// The login, still without its tokens.
    login: McpLogin,
}

impl PendingLogin {
    /// Finds the authorization server, and registers with it unless `options` names a client.
    /// `more_scopes` are asked for on top of the usual ones and those of the present login.
    pub fn begin<'a>(
        endpoint: &'a Endpoint,
        options: &'a McpOAuth,
        more_scopes: &'a [String],
    ) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            let store = endpoint.logins.clone().ok_or_else(|| {
                Error::usage("its settings give it a key, so it needs no login").with_hint(
                    "To log in instead, remove `bearer_variable` or the Authorization header.",
                )
            })?;
            let (mut manager, metadata, is_published) =
                discover(&endpoint.url, &endpoint.headers).await?;
            let callback = Callback::bind(options.callback_port).await.map_err(|error| {
                Error::failed(format_args!(
                    "the port for the browser's redirect cannot be opened: {error}"
                ))
                .with_hint("End the program that has it, or change `oauth.callback_port`.")
            })?;

            let mut scopes = options.scopes.clone();
            if scopes.is_empty() {
                scopes = manager.select_initial_scopes(&[]).await;
            }
            if !more_scopes.is_empty() {
                scopes.extend(store.load()?.into_iter().flat_map(|it| it.scopes));
                scopes.extend_from_slice(more_scopes);
                scopes.sort();
                scopes.dedup();
            }

            let (client_id, client_secret) = match &options.client_id {
                Some(id) => {
                    let secret = options.client_secret_variable.as_deref().map(Failure::unless_set);
                    let secret = secret
                        .transpose()
                        .map_err(|it| Error::usage(format_args!("it {}", it.cause)))?;
                    (id.clone(), secret)
                }
                None => {
                    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
                    let client =
                        manager.register_client("harness", callback.url.as_str(), &scopes).await;
                    let client = client.map_err(|error| match is_published {
                        true => failed(error).with_hint(
                            "Register a client with the service, and set `oauth.client_id`.",
                        ),
                        false => Error::failed("the server offers no OAuth login")
                            .with_hint("If it needs a key, set `bearer_variable` or `headers`."),
                    })?;
                    (client.client_id, client.client_secret)
                }
            };
            let mut request = AuthorizationRequest::new(callback.url.as_str())
                .with_initial_scope_selection()
                .with_preregistered_client(&client_id)
                .with_scopes(&scopes);
            request.client_secret = client_secret.clone();
            let session =
                AuthorizationSession::new(manager, request).await.map_err(|it| failed(it.1))?;
            let revocation_endpoint = metadata.additional_fields.get("revocation_endpoint");
            let login = McpLogin {
                client_id,
                client_secret,
                access_token: String::new(),
                refresh_token: None,
                refresh_at: None,
                scopes,
                revocation_endpoint: revocation_endpoint
                    .and_then(|it| it.as_str())
                    .map(str::to_owned),
                issuer: metadata.issuer.or(Some(metadata.token_endpoint)),
            };
            Ok(Self { page: require_tls(&session.auth_url)?, session, callback, store, login })
        })
    }

    /// Waits for the browser's redirect, and returns its URL.
    pub async fn redirect(&self) -> Result<Url> {
        Ok(self.callback.wait(|url| self.is_ours(url)).await?)
    }

    /// Returns the redirect that the user copied from a browser on another machine, if the text is
    /// that of this login.
    pub fn pasted_redirect(&self, text: &str) -> Option<Url> {
        let (_, query) = text.trim_matches(['"', '\'', ' ']).split_once('?')?;
        self.callback.url.join(&format!("?{query}")).ok().filter(|url| {
            self.is_ours(url) && parameter(url, "code").or(parameter(url, "error")).is_some()
        })
    }

    /// Exchanges the redirect's code for tokens and stores them. Returns where they went.
    pub fn finish(self, redirect: Url) -> BoxFuture<'static, Result<String>> {
        Box::pin(async move {
            if let Some(error) = parameter(&redirect, "error") {
                let cause = parameter(&redirect, "error_description").unwrap_or(error);
                return Err(Error::failed(format_args!("the login was refused: {cause:.300}")));
            }
            let tokens =
                self.session.handle_callback_url(redirect.as_str()).await.map_err(failed)?;
            let (store, login) = (self.store, with_tokens(self.login, &tokens));
            blocking(move || store.lock().and_then(|_only_us| store.save(&login))).await
        })
    }

    fn is_ours(&self, redirect: &Url) -> bool {
        parameter(redirect, "state") == parameter(&self.page, "state")
    }
}

/// Removes the stored login, and asks its authorization server to revoke the tokens. Returns
/// whether that did so, or `None` if there was no login.
pub async fn log_out(store: LoginStore) -> Result<Option<bool>> {
    let take = move || {
        let _only_us = store.lock()?;
        store.load()?.map(|login| store.remove().and(Ok(login))).transpose()
    };
    let Some(login) = blocking(take).await? else { return Ok(None) };
    let mut is_revoked = true;
    for token in login.refresh_token.iter().chain([&login.access_token]) {
        is_revoked = is_revoked && revoke(&login, token).await.is_some();
    }
    Ok(Some(is_revoked))
}

/// Revokes a token by RFC 7009.
async fn revoke(login: &McpLogin, token: &str) -> Option<()> {
    let url = require_tls(login.revocation_endpoint.as_deref()?).ok()?;
    let form = form_urlencoded::Serializer::new(String::new())
        .extend_pairs([("token", token), ("client_id", &login.client_id)])
        .extend_pairs(login.client_secret.iter().map(|secret| ("client_secret", secret)))
        .finish();
    let request = client_for(&url).timeout(REVOKE_TIMEOUT).build().ok()?.post(url);
    let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
    request.send().await.ok()?.status().is_success().then_some(())
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

impl std::fmt::Debug for PendingLogin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("PendingLogin").finish_non_exhaustive()
    }
}
