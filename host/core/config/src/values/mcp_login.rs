//! The OAuth tokens of MCP servers. They are stored with the API keys, one entry for each URL.

use std::fs::File;
use std::path::PathBuf;

use harness_base::{Error, Result};
use harness_fs::{Digest, lock_folder};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Secrets;

/// What messages call a masked token.
const LABEL: &str = "the login to an MCP server";

/// The outcome of a login, with all that is needed to refresh it.
#[derive(Clone, Serialize, Deserialize)]
pub struct McpLogin {
    pub client_id: String,
    pub client_secret: Option<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// When to refresh the access token, in seconds since the Unix epoch.
    pub refresh_at: Option<u64>,
    pub scopes: Vec<String>,
    /// The authorization server that issued the tokens. No other gets the refresh token.
    pub issuer: Option<String>,
    pub revocation_endpoint: Option<String>,
}

/// The place of one server's login. Its name comes from the URL, so a server that takes another's
/// name in the settings does not get its tokens.
#[derive(Debug, Clone)]
pub struct LoginStore {
    secrets: Secrets,
    name: String,
    lock: PathBuf,
}

impl Secrets {
    /// Returns the place of the login to the MCP server at `url`.
    pub fn login_store(&self, url: &Url) -> LoginStore {
        let name = format!("mcp-login-{}", Digest::of(url.as_str().as_bytes()));
        let lock = self.folder().join("locks").join(&name);
        LoginStore { secrets: self.without_dotenv(), name, lock }
    }
}

impl LoginStore {
    /// Reads the login, and has its tokens masked. Fails if the key store cannot be read.
    pub fn load(&self) -> Result<Option<McpLogin>> {
        let stored = self.secrets.stored(std::slice::from_ref(&self.name))?;
        Ok(stored.and_then(|it| McpLogin::parse_and_register(&it.value)))
    }

    /// Stores the login, and returns a description of where it went.
    pub fn save(&self, login: &McpLogin) -> Result<String> {
        login.register();
        self.secrets.store(&self.name, &serde_json::to_string(login).map_err(Error::from_source)?)
    }

    pub fn remove(&self) -> Result<()> {
        self.secrets.remove(&self.name)
    }

    /// Waits until no other process changes this login, and keeps them out until the result is
    /// dropped. A refresh token may be good for only one use.
    pub fn lock(&self) -> Result<File> {
        Ok(lock_folder(&self.lock)?)
    }
}

impl McpLogin {
    /// Returns `None` if the stored key is not a login.
    pub(super) fn parse_and_register(key: &str) -> Option<Self> {
        serde_json::from_str(key).ok().inspect(Self::register)
    }

    fn register(&self) {
        let secrets = self.refresh_token.iter().chain(&self.client_secret);
        secrets.chain([&self.access_token]).for_each(|it| harness_secrets::register(LABEL, it));
    }
}

impl std::fmt::Debug for McpLogin {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("McpLogin").field("issuer", &self.issuer).finish_non_exhaustive()
    }
}
