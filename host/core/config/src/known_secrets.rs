//! Tells the masking which secrets the settings hold or name.

use harness_secrets::{register, register_variable};
use serde_json::Value;

use crate::Settings;
use crate::values::model_row::parse_headers;
use crate::values::{KEYS, McpServer};

impl Settings {
    /// Registers every provider's key, whether or not it is in use, and what is passed to commands
    /// and MCP servers. The keyring is not opened: a key from there is registered when it is read.
    pub fn register_secrets(&self) {
        let values = |key| self.layers.values_of(key).map(|set| &set.value);
        let tables = values(KEYS.providers.name).chain(values(KEYS.models.name));
        let rows: Vec<_> = tables.filter_map(Value::as_object).flat_map(|it| it.values()).collect();
        let keys = values(KEYS.api_key.name).chain(rows.iter().map(|row| &row["api_key"]));
        keys.filter_map(Value::as_str).for_each(|key| register(KEYS.api_key.name, key));
        for (name, value) in rows.iter().filter_map(|row| row["headers"].as_object()).flatten() {
            register_variable(name, value.as_str().unwrap_or_default());
        }

        let variables = rows.iter().filter_map(|row| row["headers_variable"].as_str());
        for headers in variables.filter_map(|name| self.secrets.variable(&[name.to_owned()])) {
            parse_headers(&headers.value).for_each(|(name, value)| register_variable(name, value));
        }

        let of_providers = rows.iter().filter_map(|row| row["key_variables"].as_array()).flatten();
        let of_servers = self.mcp_servers.values().flat_map(|it| {
            it.bearer_variable
                .as_deref()
                .into_iter()
                .chain(it.oauth.client_secret_variable.as_deref())
        });
        for name in of_providers.filter_map(Value::as_str).chain(of_servers) {
            std::env::var(name).iter().for_each(|value| register(name, value));
        }
        self.secrets.register_all();

        let servers = || self.mcp_servers.values();
        for name in servers().flat_map(McpServer::variable_names).chain(self.jail.pass_env.clone())
        {
            std::env::var(&name).iter().for_each(|value| register_variable(&name, value));
        }
        for server in servers().map(|it| it.expanded().unwrap_or_else(|_| it.clone())) {
            server
                .env
                .iter()
                .chain(&server.headers)
                .for_each(|(name, value)| register_variable(name, value));
        }
        harness_jail::register_revealed(&self.revealed);
    }
}
