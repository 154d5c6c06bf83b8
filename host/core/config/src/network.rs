//! The settings for packages' web requests.

use std::sync::Arc;
use std::time::Duration;

use harness_base::Result;
use harness_net::{HostPort, Limits, Stub, key_host};

use crate::values::{Egress, KEYS, Layers};

#[derive(Debug, Clone)]
pub struct NetworkSettings {
    pub egress: Egress,
    /// The private addresses that the user allowed.
    pub allowed_hosts: Vec<HostPort>,
    /// The name of a secret, and a host to which the user has it sent besides its own.
    pub secret_hosts: Vec<(String, String)>,
    pub limits: Limits,
    /// What answers in place of every server, in a package's tests.
    pub stub: Option<Arc<dyn Stub>>,
}

impl NetworkSettings {
    pub(crate) fn resolve(layers: &Layers) -> Result<Self> {
        let mut allowed_hosts = Vec::new();
        for list in layers.all(&KEYS.allow_hosts)? {
            for text in &list.value {
                allowed_hosts.push(
                    text.parse()
                        .map_err(|cause| list.usage_error(format_args!("is wrong: {cause}")))?,
                );
            }
        }
        let mut secret_hosts = Vec::new();
        for list in layers.all(&KEYS.secret_hosts)? {
            for text in &list.value {
                let parts = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
                let parsed =
                    parts.and_then(|(name, host)| Some((name.trim().into(), key_host(host)?)));
                secret_hosts.push(parsed.ok_or_else(|| {
                    list.usage_error("is not of the form NAME=HOST[:PORT]").with_hint(
                        "Name one host with no `*`, as in NOTES_TOKEN=staging.example.com.",
                    )
                })?);
            }
        }
        let limits = Limits {
            response_mib: layers.value(&KEYS.max_response_mib)?.value.into(),
            timeout: Duration::from_secs(layers.value(&KEYS.http_timeout_seconds)?.value.into()),
        };
        Ok(Self {
            egress: layers.value(&KEYS.egress)?.value,
            allowed_hosts,
            secret_hosts,
            limits,
            stub: None,
        })
    }
}
