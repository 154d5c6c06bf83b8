//! The settings for packages' web requests.

use std::time::Duration;

use harness_net::{Limits, Network, Place};

use super::{KEYS, Layers};
use crate::Result;

#[derive(Debug, Clone)]
pub(crate) struct NetworkSettings {
    opened: Vec<Place>,
    limits: Limits,
}

impl NetworkSettings {
    pub(super) fn resolve(layers: &Layers) -> Result<Self> {
        let mut opened = Vec::new();
        for list in layers.all(&KEYS.allow_hosts)? {
            for text in &list.value {
                opened.push(
                    text.parse().map_err(|cause| list.refuse(format_args!("is wrong: {cause}")))?,
                );
            }
        }
        let limits = Limits {
            response_mib: layers.value(&KEYS.max_response_mib)?.value.into(),
            timeout: Duration::from_secs(layers.value(&KEYS.http_timeout_seconds)?.value.into()),
        };
        Ok(Self { opened, limits })
    }

    pub(crate) fn network(&self) -> Network {
        Network::new(self.opened.clone(), self.limits)
    }
}
