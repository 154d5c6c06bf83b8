//! The settings for packages' web requests.

use std::sync::Arc;
use std::time::Duration;

use harness_base::Result;
use harness_net::{HostPort, Limits, Stub};

use crate::values::{Egress, KEYS, Layers};

#[derive(Debug, Clone)]
pub struct NetworkSettings {
    pub egress: Egress,
    /// The private addresses that the user allowed.
    pub allowed_hosts: Vec<HostPort>,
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
        let limits = Limits {
            response_mib: layers.value(&KEYS.max_response_mib)?.value.into(),
            timeout: Duration::from_secs(layers.value(&KEYS.http_timeout_seconds)?.value.into()),
        };
        Ok(Self { egress: layers.value(&KEYS.egress)?.value, allowed_hosts, limits, stub: None })
    }
}
