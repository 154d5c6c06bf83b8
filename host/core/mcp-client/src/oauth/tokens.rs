//! Keeps a login's access token fresh, in step with other processes that use the same login.

use std::sync::Arc;
use std::time::Duration;

use harness_base::{Error, Result, blocking};
use harness_config::{LoginStore, McpLogin};
use reqwest::header::HeaderMap;
use rmcp::transport::auth::{
    AuthError, CredentialStore, InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde_json::json;
use tokio::sync::Mutex;
use url::Url;

use super::{discover, failed, now, with_tokens};
use crate::Endpoint;

/// How long a request waits for the refresh of a token that has not been refused yet.
const EARLY_REFRESH_WAIT: Duration = Duration::from_secs(5);

/// The access token of one server.
#[derive(Debug)]
pub(crate) struct Tokens {
    /// The name of the server in the settings.
    name: String,
    url: Url,
    headers: HeaderMap,
    store: LoginStore,
    /// The login as it was last read, which saves a visit to the keyring for each request.
    login: Mutex<Option<McpLogin>>,
}

impl Tokens {
    pub(crate) fn new(name: &str, endpoint: &Endpoint, store: LoginStore) -> Self {
        Self {
            name: name.to_owned(),
            url: endpoint.url.clone(),
            headers: endpoint.headers.clone(),
            store,
            login: Mutex::default(),
        }
    }

    /// Returns the token to send, or `None` if the user is not logged in.
    pub(crate) async fn current(self: &Arc<Self>) -> Option<String> {
        let mut cached = self.login.lock().await;
        if cached.is_none() {
            // A faulty key store is reported only once the server turns out to need a token.
            *cached = self.load().await.ok().flatten();
        }
        let login = cached.clone()?;
        drop(cached);
        let token = Some(login.access_token.clone());
        if !is_due(&login) {
            return token;
        }
        // If an early refresh fails or is slow, the old token may still do.
        match tokio::time::timeout(EARLY_REFRESH_WAIT, self.replace(token.clone())).await {
            Ok(Ok(Some(newer))) => Some(newer),
            _ => token,
        }
    }

    /// Returns a token other than `old`, or `None` if that takes a new login. With no `old`, it
    /// only reads the key store again.
    pub(crate) async fn replace(self: &Arc<Self>, old: Option<String>) -> Result<Option<String>> {
        let tokens = Arc::clone(self);
        // The task outlives a cancelled call, since the server may have retired the refresh token
        // by then, and the new one must be stored.
        let task = tokio::spawn(async move {
            let renewed = tokens.renew(old.as_deref()).await?;
            let mut cached = tokens.login.lock().await;
            *cached = renewed;
            Ok(cached
                .as_ref()
                .map(|it| it.access_token.clone())
                .filter(|it| Some(it) != old.as_ref()))
        });
        task.await.map_err(Error::from_source)?
    }

    async fn renew(&self, old: Option<&str>) -> Result<Option<McpLogin>> {
        let store = self.store.clone();
        let _only_us = match old {
            Some(_) => blocking(move || store.lock()).await?,
            None => return self.load().await,
        };
        let Some(login) = self.load().await? else { return Ok(None) };
        // Another process may have refreshed it, or the user may have logged in again.
        if login.refresh_token.is_none() || (Some(&*login.access_token) != old && !is_due(&login)) {
            return Ok(Some(login));
        }
        let renewed = self.refresh(login).await.map_err(|error| {
            error
                .context("its login could not be refreshed")
                .with_hint(format_args!("If that goes on, run `harness mcp login {}`", self.name))
        })?;
        let (store, saved) = (self.store.clone(), renewed.clone());
        blocking(move || store.save(&saved)).await?;
        Ok(Some(renewed))
    }

    /// Exchanges the refresh token. If that is refused for good, the login is returned without it.
    async fn refresh(&self, login: McpLogin) -> Result<McpLogin> {
        let tokens = json!({"token_type": "bearer", "access_token": login.access_token, "refresh_token": login.refresh_token});
        let tokens = serde_json::from_value(tokens).map_err(Error::from_source)?;
        let credentials = StoredCredentials::new(
            login.client_id.clone(),
            Some(tokens),
            login.scopes.clone(),
            None,
        );
        let in_memory = InMemoryCredentialStore::new();
        in_memory.save(credentials.with_issuer(login.issuer.clone())).await.map_err(failed)?;

        let (mut manager, ..) = discover(&self.url, &self.headers).await?;
        let mut client = OAuthClientConfig::new(&login.client_id, self.url.as_str());
        client.client_secret = login.client_secret.clone();
        manager.set_credential_store(in_memory);
        manager.configure_client(client).map_err(failed)?;
        match manager.refresh_token().await {
            Ok(response) => Ok(with_tokens(login, &response)),
            Err(error) if is_for_good(&error) => Ok(McpLogin { refresh_token: None, ..login }),
            // The server names another issuer now. That may pass, so the refresh token is kept.
            Err(AuthError::AuthorizationRequired) => Ok(login),
            Err(error) => Err(failed(error)),
        }
    }

    async fn load(&self) -> Result<Option<McpLogin>> {
        let store = self.store.clone();
        blocking(move || store.load()).await
    }
}

fn is_due(login: &McpLogin) -> bool {
    login.refresh_token.is_some() && login.refresh_at.is_some_and(|at| at <= now())
}

/// Whether the authorization server no longer knows the refresh token, or our client.
fn is_for_good(error: &AuthError) -> bool {
    match error {
        AuthError::TokenRefreshRejected(_) => true,
        AuthError::TokenRefreshFailed(cause) => {
            cause.contains("invalid_client") || cause.contains("unauthorized_client")
        }
        _ => false,
    }
}
