//! The settings for packages' web requests.

use std::time::Duration;

use harness_base::Result;
use harness_net::{HostPort, Limits};
use serde::{Deserialize, Serialize};

use crate::values::{KEYS, Layers};

/// What happens when text that the model wrote is about to go to a host that the user has not
/// allowed, after the conversation has seen private data. The modes are in order of strictness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Egress {
    /// It is sent.
    Open,
    /// The user is asked. With nobody to ask, it is sent and reported.
    Ask,
    /// It is refused.
    Strict,
}

#[derive(Debug, Clone)]
pub struct NetworkSettings {
    pub egress: Egress,
    /// The private addresses that the user allowed.
    pub allowed_hosts: Vec<HostPort>,
    pub limits: Limits,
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
        Ok(Self { egress: layers.value(&KEYS.egress)?.value, allowed_hosts, limits })
    }
}
